-- What is particular to reading workbooks. conformance_spec.lua has what all formats share.

local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"
local workbook = require "spec.files.workbook"

local function read(book, options)
  return files.read("xlsx", workbook.file(book), options)
end

local function refuses(book, options, ...)
  return files.refuses("xlsx", workbook.file(book), options, "parse", ...)
end

local function styled(style, value)
  return ('<c s="%d"><v>%s</v></c>'):format(style, value)
end

files.describe_with("xlsx", "a workbook that LibreOffice has saved", function()
  local SAVED = support.read(support.root .. "/spec/files/workbooks/orders.xlsx")

  it("gives its dates, percentages, long numbers and results, below a merged title and round empty rows", function()
    assert.same({ {
      { Id = 1, Day = "2026-03-04", Sent = "2026-03-04T10:30:15", Rebate = 0.125, Barcode = 123456789012345,
        Account = "12345678901234567890", Zip = "01067", Total = 0.3, Label = "é1", Paid = true, row = 4 },
      { Id = 2, Day = "1900-02-28", Sent = "2026-03-05T00:00:00", Rebate = 0.07, Barcode = 4006381333931,
        Account = "007", Zip = "80331", Total = 19.9, Paid = false, row = 6 },
    }, {} }, { files.load("xlsx", SAVED, { sheet = "Orders", source = { line = "row" } }) })
  end)

  it("gives them the types of `columns`", function()
    local items = files.read("xlsx", SAVED, { sheet = 1, decimal = ",",
      columns = { day = "timestamp", rebate = "decimal", barcode = "string", zip = "integer" } })
    assert.same({ day = "2026-03-04T00:00:00", rebate = rebatch.decimal "0.125", barcode = "123456789012345",
      zip = 1067 }, items[1])
  end)

  it("names the sheet and the cell of an error, unless that is listed in `null`", function()
    local err = files.refuses("xlsx", SAVED, { sheet = "Faults" }, "parse", 'sheet "Faults", cell B2', "#DIV/0!")
    assert.is_nil(err.fatal)
    assert.same({ { id = 1 }, { id = 2, share = 0.25 } }, files.read("xlsx", SAVED, { sheet = 2, null = "#DIV/0!" }))
  end)
end)

files.describe_with("xlsx", "readers.xlsx", function()
  it("tells dates and times by their style, in both epochs", function()
    local book = { { { "a", "b", "c", "d", "e", "f" },
      { styled(1, 46085), styled(1, 46085.5), styled(2, 0.4375), styled(3, 1.5), styled(4, 3), styled(1, 59) } },
      formats = { 14, "h:mm AM/PM", "[h]:mm", '[Red]0 "days"' } }
    assert.same({ { a = "2026-03-04", b = "2026-03-04T12:00:00", c = "10:30:00", d = "36:00:00", e = 3,
      f = "1900-02-28" } }, read(book))
    book.properties = '<workbookPr date1904="1"/>'
    assert.equal("2030-03-05", read(book)[1].a)
    refuses({ { { "a" }, { styled(1, 60) } }, formats = { 14 } }, {}, "cell A2", "#DATE!")
    refuses({ { { "a" }, { styled(1, 46085.5) } }, formats = { 14 } }, { columns = { a = "date" } }, "cell A2")
  end)

  it("gives a decimal the 15 digits that a spreadsheet shows, and a float all", function()
    local book = { { { "n" }, { "<c><v>0.30000000000000004</v></c>" }, { "<c><v>1.5E-7</v></c>" },
      { "<c><v>12345678901234567890</v></c>" } } }
    assert.same({ { n = 0.1 + 0.2 }, { n = 1.5e-7 }, { n = "12345678901234567890" } }, read(book))
    local decimal = rebatch.decimal
    assert.same({ { n = decimal "0.3" }, { n = decimal "0.00000015" }, { n = decimal "12345678901234567890" } },
      read(book, { columns = { n = "decimal" } }))
  end)

  it("treats a type that guides inference as it does a declared one", function()
    local book = { { { "n", "day" }, { "<c><v>0.30000000000000004</v></c>", styled(1, 46085) }, { 5, "25/03/2026" } },
      formats = { 14 } }
    local types = { n = "decimal", day = { "date", format = "%d/%m/%Y" } }
    local items = { { n = rebatch.decimal "0.3", day = "2026-03-04" }, { n = rebatch.decimal "5", day = "2026-03-25" } }
    assert.same(items, read(book, { columns = types }))
    assert.same(items, read(book, { columns = "infer", infer = { types = types } }))
    assert.equal(0.1 + 0.2, read(book, { columns = "infer" })[1].n)
  end)

  it("gives shared, rich and escaped text as it is shown, and places sparse cells", function()
    assert.same({ { a = "x\r_x0041_", c = 'a, "b"\nc' }, { b = "12" } }, read {
      '<row r="2"><c r="A2" t="s"><v>0</v></c><c t="str"><v>b</v></c><c t="str"><v>c</v></c></row>'
        .. '<row r="9"><c r="A9" t="s"><v>1</v></c><c r="C9" t="s"><v>2</v></c></row>'
        .. '<row r="10"><c r="B10" t="str"><f>T(12)</f><v>12</v></c></row>',
      strings = "<si><t>a</t><rPh><t>ah</t></rPh></si><si><t>x_x000D__x005F_x0041_</t></si>"
        .. '<si><r><t>a, "b"\n</t></r><r><t>c</t></r></si>' })
  end)

  it("makes a bad record of a formula with no result, and of a cell with no heading", function()
    refuses({ { { "a" }, { "<c><f>1+1</f></c>" } } }, {}, "cell A2", "no stored result")
    local rows = { { "a" } }
    for index = 2, 200 do
      rows[index] = { index, index == 200 and "stray" or nil }
    end
    assert.is_nil(refuses({ rows }, {}, "cell B200", "no heading").fatal)
  end)

  it("takes a formula's 0 for a result, unless the workbook has yet to be calculated", function()
    local book = { { { "a", "b", "c" }, { 0, "<c><f>1+1</f><v>2</v></c>", "<c><f>A2*2</f><v>0</v></c>" } } }
    assert.same({ { a = 0, b = 2, c = 0 } }, read(book))
    book.properties = '<calcPr calcId="124519" fullCalcOnLoad="1"/>'
    refuses(book, {}, "cell C2", "no stored result")
  end)

  it("takes the only sheet that shows anything, and else lists them", function()
    local rows, hidden = { { "a" }, { 1 } }, { { "b" }, { 2 }, hidden = true }
    assert.same({ { a = 1 } }, read { {}, hidden, rows })
    assert.same({ { b = 2 } }, read({ rows, hidden }, { sheet = "s2" }))
    refuses({ rows, rows }, {}, 'several sheets; set `sheet` to one of "S1", "S2"')
    refuses({ rows }, { sheet = "Other" }, 'no sheet "Other"')
    refuses({ {} }, {}, "is empty")
  end)

  it("doubts a header that looks like a title or a record", function()
    local function load(rows, options)
      return files.load("xlsx", workbook.file { rows }, options)
    end
    local titled = { { "Printed", 2026 }, { "a", "b", "c" }, { 1, 2, 3 } }
    assert.matches("set skip_lines = 1", select(2, load(titled))[1])
    assert.same({ { { a = 1, b = 2, c = 3 } }, {} }, { load(titled, { skip_lines = 1 }) })
    assert.same({ { { c = 3 } }, {} }, { load(titled, { columns = { c = "integer" } }) })
    assert.matches("holds more than text", select(2, load { { 1, "x" }, { 2, "y" } })[1])
    assert.same({ { { n = 1, s = "x" } }, {} }, { load({ { 1, "x" } }, { header = { "n", "s" } }) })
  end)

  it("doubts rows above the header that may be records", function()
    local function warnings(rows, options)
      return table.concat(select(2, files.load("xlsx", workbook.file { rows }, options)))
    end
    local noted = { { "name" }, { "Ada" }, { "Bob", "left" }, { "Cy", "new" } }
    assert.matches("line 3: .* 2 rows above it .*skip_lines = 2", warnings(noted))
    assert.matches("skip_lines = 2", warnings(noted, { header = true }))
    assert.matches("skip_lines = 2", warnings({ { "id" }, { 1 }, { 2, "x" }, { 3, "y" } }, { header = true }))
    assert.equal(3, #files.load("xlsx", workbook.file { noted }, { skip_lines = 0, header = true }))
    assert.equal("", warnings { { "Staff" }, {}, { "name", "note" }, { "Cy", "new" } })
    assert.equal("", warnings { { "Staff" }, { 2026 }, { "name", "age" }, { "Cy", 30 } })
    local sorted, typed = { { "Ada", 1 }, { "name", "n" }, { "Zoe", 2 } }, { name = "string", n = "integer" }
    assert.matches("row 1 .*skip_lines = 1", warnings(sorted, { columns = typed }))
    assert.equal("", warnings(sorted, { columns = typed, skip_lines = 1 }))
  end)

  it("doubts a title of two cells or above one column, and a header among the records", function()
    local function load(rows, options)
      local items, warnings = files.load("xlsx", workbook.file { rows }, options)
      return #items .. " " .. table.concat(warnings)
    end
    assert.matches("skip_lines = 1", load { { "Sales", "today" }, { "a", "b", "c" }, { "d", "e", "f" } })
    assert.matches("skip_lines = 2", load { { "Report" }, {}, { "email" }, { "a@x" } })
    local twice = { { "id", "n" }, { "a", "b" }, { "id", "n" }, { "c", "d" } }
    assert.matches("^3 .*line 3: this row repeats", load(twice))
    assert.equal("2 ", load(twice, { repeated_header = "skip" }))
    assert.equal("3 ", load(twice, { repeated_header = "keep" }))
    assert.matches("has the names", load(twice, { header = { "id", "n" } }))
    assert.matches("has the names", load(twice, { header = false, columns = { "id", "n" } }))
    twice[3] = { "n", "id" }
    assert.matches("another order", load(twice, { repeated_header = "skip" }))
  end)

  it("keeps the zeros that a format pads with, and takes a sum of hours for no date", function()
    assert.same({ { a = "012345678", b = "01067", c = "36:00:00", d = 5, e = 7 } }, read {
      { { "a", "b", "c", "d", "e" },
        { styled(1, 12345678), styled(2, 1067), styled(3, 1.5), styled(4, 5), styled(5, 7) } },
      formats = { "000\\-00\\-0000", "[$-407]00000;-00000", "hh:mm", "Standard", "00.00" } })
    assert.same({ { a = "2026-03-04" } }, read({ { { "a" }, { styled(1, 46085) } }, formats = { 22 } },
      { columns = "infer", infer = { types = { a = "date" } } }))
  end)

  it("reads once what a workbook spells twice", function()
    local function either(choice, fallback)
      return ("<mc:AlternateContent><mc:Choice>%s</mc:Choice><mc:Fallback>%s</mc:Fallback></mc:AlternateContent>")
        :format(choice, fallback)
    end
    local text = '<c t="inlineStr"><v>x</v><is><t>x</t></is></c>'
    local parts = workbook.parts { { { "a", "b" }, { styled(1, 46085), text } }, formats = { 14 } }
    parts["xl/styles.xml"] = parts["xl/styles.xml"]:gsub('<xf numFmtId="0"/>', either("%0", "%0"))
    assert.same({ { a = "2026-03-04", b = "x" } }, files.read("xlsx", workbook.zip(parts)))
  end)

  it("does not go on with another `sheet`", function()
    local rows = { { "a" }, { 1 }, { 2 } }
    support.write("in", workbook.file { rows, rows })
    local step = { chunk = 1, processor = files.fail_at(2), writer = function() end,
      reader = rebatch.readers.xlsx { path = "in", sheet = 1 } }
    files.fails(step, "planted")
    step.reader = rebatch.readers.xlsx { path = "in", sheet = 2 }
    files.fails(step, "reader_not_restartable", "sheet")
  end)

  it("commits nothing of a damaged file", function()
    local rows = { { "a" } }
    for index = 2, 9000 do
      rows[index] = { index }
    end
    local bytes = workbook.file { rows }
    for _, damaged in ipairs { bytes:sub(1, -200), bytes:sub(1, -3001) .. "\0\0\0" .. bytes:sub(-2997) } do
      local writer, kept = files.collector()
      files.reset()
      files.fails({ chunk = 10, reader = rebatch.readers.xlsx { path = support.write("in", damaged) },
        writer = writer }, "io", "damaged workbook")
      assert.same({}, kept)
    end
  end)

  it("refuses xls and ods by name, with the way to convert them", function()
    support.write("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    local ods = support.run "zip -q -0 -X ods.zip mimetype && cat ods.zip".out
    for name, bytes in pairs { xls = "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", ods = ods } do
      for _, path in ipairs { "a." .. name, "a.xlsx" } do
        local _, err = pcall(files.items, rebatch.readers.file { path = support.write(path, bytes) })
        assert.matches(" an .*" .. name .. ".*soffice %-%-convert%-to xlsx", err.message)
      end
    end
    files.refuses("xlsx", "id,name\n", {}, "parse", "not an xlsx workbook")
  end)

  it("meets its limits under a cap on memory", function()
    local function refusal(parts)
      support.write("in", workbook.zip(parts))
      return files.read_capped('xlsx { path = "in", max_strings_bytes = 4000000, max_expansion = 20 }', 64)
    end
    local long = ("<si><t>%s</t></si>"):format(("x"):rep(1000000))
    local shared = '<c t="s"><v>0</v></c>'
    for words, book in pairs {
      ["nest over 200 deep"] = { ("<a>"):rep(1000000) },
      ["`max_strings_bytes`"] = { {}, strings = long:rep(5) },
      ["a row is over 16 MiB"] = { "<row>" .. shared:rep(1000) .. "</row>", strings = long },
      ["over 20 times its size"] = { "<row><c t='str'><v>a</v></c></row>" .. ("<row>" .. shared .. "</row>"):rep(9000),
        strings = long:gsub("x+", ("x"):rep(20000)) },
      ["out of order"] = { '<row r="99999999999"/>' },
    } do
      assert.matches(words, refusal(workbook.parts(book)), 1, true)
    end
    local parts = workbook.parts { {} }
    parts["xl/texts.xml"] = '<!DOCTYPE sst [<!ENTITY e SYSTEM "in">]><sst><si><t>&e;</t></si></sst>'
    assert.matches("it has a DOCTYPE", refusal(parts))
  end)
end)

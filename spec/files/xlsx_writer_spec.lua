-- What is particular to writing workbooks. `make test-libreoffice` has LibreOffice read one too.

local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local decimal = rebatch.decimal

local function step_of(items, options)
  options.path = options.path or "out.xlsx"
  files.reset()
  return { reader = rebatch.readers.list(items), writer = rebatch.writers.xlsx(options) }
end

local function write(items, options)
  return assert(files.run(step_of(items, options or {}))).warnings
end

local function read(options)
  options.path = options.path or "out.xlsx"
  return files.items(rebatch.readers.xlsx(options))
end

local function xpath(expression)
  local result = support.run("unzip -p out.xlsx xl/worksheets/sheet1.xml | sed 's/ xmlns=\"[^\"]*\"//' | "
    .. support.command { "xmllint", "--xpath", expression, "-" })
  assert.equal("", result.err)
  return (result.out:gsub("\n$", ""))
end

-- Each value, what reading its cell gives, and what LibreOffice saves of it as CSV, where text is in quotes.
local CELLS = {
  { "=1+1", "=1+1", '"=1+1"' }, { "007", "007", '"007"' }, { " é ", " é ", '" é "' },
  { "2026-03-04", "2026-03-04", '"2026-03-04"' }, { "_x0041_", "_x0041_", '"_x0041_"' },
  { "<r>a</r>", "<r>a</r>", '"<r>a</r>"' }, { "a\nb", "a\nb", '"a\nb"' }, { "#N/A", "#N/A", '"#N/A"' },
  { 999999999999999, 999999999999999, "999999999999999" },
  { 1234567890123456, "1234567890123456", '"1234567890123456"' },
  { decimal "19.90", 19.9, "19.90" }, { decimal "99999999999999.99", "99999999999999.99", '"99999999999999.99"' },
  { -0.25, -0.25, "-0.25" }, { true, true, "TRUE" },
}

local function cells_as(index)
  local items = {}
  for row, cell in ipairs(CELLS) do
    items[row] = { v = cell[index] }
  end
  return items
end

local TIMES = { { v = "2026-03-04" }, { v = "2026-03-04T10:30:15" }, { v = "2026-03-04T10:30:15Z" },
  { v = "1899-12-31" }, { v = "soon" } }

files.describe_with("xlsx", "writers.xlsx", function()
  it("keeps text as text, and so a number that a cell cannot hold", function()
    write(cells_as(1))
    assert.same(cells_as(2), read {})
    assert.equal("0 inlineStr 4", xpath "concat(count(//f), ' ', //c[@r='A2']/@t, ' ', count(//c/v))")
  end)

  it("keeps every character", function()
    local items = { { v = "a\0\r\27\u{FFFF}" }, { v = "<r>" .. ("&"):rep(4980) .. "\27</r>" } }
    write(items)
    assert.same(items, read {})
  end)

  it("writes a float of 17 digits as text and says so, unless it may round", function()
    local LARGEST = "1.7976931348623157e+308"
    local items = { { v = 0.1 + 0.2 }, { v = 1 / 3 }, { v = tonumber(LARGEST) }, { v = 5e-324 } }
    local warnings = write(items)
    assert.matches("^[^|]*round_floats = true[^|]*$", table.concat(warnings, "|"))
    assert.same({ { v = "0.30000000000000004" }, items[2], { v = LARGEST }, items[4] }, read {})
    assert.same({}, write(items, { round_floats = false }))
    assert.same({}, write(items, { round_floats = true }))
    assert.same({ { v = 0.3 }, items[2], { v = LARGEST }, items[4] }, read {})
  end)

  it("warns of an item that makes an empty row", function()
    assert.matches("an empty row", write { { v = 1 }, {} }[1])
  end)

  it("writes dates as dates, where a cell can hold them", function()
    write(TIMES, { dates = { "v" } })
    assert.same(TIMES, read {})
    assert.equal("46085 2", xpath "concat(//c[@r='A2']/v, ' ', count(//c/v))")
    files.reset()
    assert(files.run { writer = rebatch.writers.xlsx { path = "out.xlsx" },
      reader = rebatch.readers.csv { path = support.write("in", "day\n2026-03-05\n"), columns = { day = "date" } } })
    assert.equal("46086", xpath "string(//c[@r='A2']/v)")
  end)

  it("writes parts, with a header and a footer that have their totals", function()
    local function totals(part) return { "sum", part.totals.id } end
    write(files.numbered(3), { path = "{part}.xlsx", sheet = "Ids", max_items = 2, totals = { "id" },
      columns = { "name", "id" }, header_totals = true, header = totals, footer = "end" })
    local options = { path = "1.xlsx", sheet = "Ids", header = { "a", "b" } }
    assert.same({ { a = "sum", b = 3 }, { a = "né1", b = 1 }, { a = "né2", b = 2 }, { a = "end" } }, read(options))
    options.path = "2.xlsx"
    assert.same({ { a = "sum", b = 3 }, { a = "né3", b = 3 }, { a = "end" } }, read(options))
  end)

  it("writes a header for no items", function()
    write({}, { columns = { "a", "b" } })
    assert.equal("ab", xpath "string(//sheetData)")
  end)

  it("refuses what a cell or a sheet cannot hold", function()
    for words, value in pairs { ["32,767 characters"] = ("x"):rep(32768), ["not UTF-8"] = "\xE9", table = { 1 } } do
      files.fails(step_of({ { a = value } }, {}), "encoding", 'column "a"', words)
    end
    local step = step_of({ { a = 1 }, { a = 2, b = 3 } }, {})
    step.chunk = 1
    files.fails(step, "encoding", '"b"', "`columns`")
    step = step_of({}, {})
    step.chunk = 50000
    step.reader = rebatch.readers.csv { path = support.write("in", ("a\n"):rep(1 + 1048576)) }
    files.fails(step, "io", "over 1048575 items", "`max_items`")
    assert.error_matches(function() step_of({}, { sheet = "a/b" }) end, '"sheet"')
    assert.error_matches(function() step_of({}, { encoding = "cp1252" }) end, '"encoding"')
  end)

  it("publishes nothing if the library's own files are cut short, and then goes on", function()
    support.write("in.csv", "a\n" .. ("x\n"):rep(30000))
    support.write("job.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "j", steps = { { name = "s", chunk = 20000,
        reader = rebatch.readers.csv { path = "in.csv" }, writer = rebatch.writers.xlsx { path = "out.xlsx" } } } }]])
    local run = support.command { support.rebatch, "run", "job.lua", "--repo", "repo.db" }
    local result = support.run("trap '' XFSZ; ulimit -f 1500; " .. run)
    assert.matches("out.xlsx could not be assembled", result.out .. result.err)
    assert.is_false(support.exists "out.xlsx")
    assert.equal(0, support.run(run).status)
    assert.equal(30000, #read {})
  end)

  local it_with_libreoffice = os.getenv "REBATCH_LIBREOFFICE" and it or pending

  it_with_libreoffice("writes what #libreoffice shows as it was", function()
    local items, expected = cells_as(1), { '"v","at"' }
    local times = { "2026-03-04", "2026-03-04 10:30:15", '"2026-03-04T10:30:15Z"', '"1899-12-31"', '"soon"' }
    for row, cell in ipairs(CELLS) do
      items[row].at, expected[row + 1] = (TIMES[row] or {}).v, cell[3] .. "," .. (times[row] or "")
    end
    write(items, { columns = { "v", "at" }, dates = { "at" } })
    local result = support.run [[soffice "-env:UserInstallation=file://$PWD/profile" --headless \
      --convert-to 'csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,true,true,true' out.xlsx]]
    assert.equal(0, result.status, result.err)
    assert.equal(table.concat(expected, "\n") .. "\n", support.read "out.csv")
  end)
end)

-- `layouts`, writers.fixed, and the writers' `encoding`.

local component = require "rebatch.component"
local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local readers, writers, decimal = rebatch.readers, rebatch.writers, rebatch.decimal

local function step_to(format, items, options)
  files.reset()
  return { chunk = 1, reader = readers.list(items),
    writer = writers[format](component.merge({ path = "out" }, options)) }
end

local function written(...)
  assert(files.run(step_to(...)))
  return support.read "out"
end

describe("layouts", function()
  files.in_scratch_folder()

  local FIXED = { D = { id = { 2, 4, "integer" } }, DX = { id = { 3, 4 } }, T = { count = { 2, 4, "integer" } } }
  local CSV = { H = { "kind", "bank" }, D = { "kind", { name = "id", type = "integer" }, "note" } }

  it("are not written where a longer name would claim the record", function()
    local layouts = { D = { id = { 2, 4 } }, DX = { id = { 3, 4 } } }
    assert.equal("DY1 \n", written("fixed", { { layout = "D", id = "Y1" } }, { layouts = layouts }))
    files.fails(step_to("fixed", { { layout = "D", id = "X1" } }, { layouts = layouts }), "encoding", 'with "DX"')
  end)

  it("of fixed width go by the longest name that starts the record, with or without line ends", function()
    local items = { { layout = "D", id = 1 }, { layout = "DX", id = "02" }, { layout = "T", count = 2 } }
    assert.same({ items, {} }, { files.load("fixed", "D001\nDX02\n\nT002\n", { layouts = FIXED }) })
    assert.same(items, files.read("fixed", "D001DX02T002", { layouts = FIXED, record_length = 4 }))
    files.refuses("fixed", "D001\nZ002\n", { layouts = FIXED }, "parse", "line 2", '"Z002"', "`layouts`")
  end)

  it("of CSV go by the first field, also as a spreadsheet saves it", function()
    local items = { { layout = "H", kind = "H", bank = "a" }, { layout = "D", kind = "D", id = 1 } }
    assert.same({ items, {} }, { files.load("csv", "H,a\nD,1,\n", { layouts = CSV }) })
    assert.same(items, files.read("csv", '"H";"a";;\r\n D ;1;;\r\n', { layouts = CSV }))
    files.refuses("csv", "H,a\nDX,1,b\n", { layouts = CSV }, "parse", "line 2", '"DX"')
    files.refuses("csv", "H,a,b\n", { layouts = CSV }, "parse", "expected 2 fields, found 3", 'layout "H"')
    files.refuses("csv", "D,1\n", { layouts = CSV }, "parse", "expected 3 fields, found 2")
  end)

  it("resume at each record, and keep `source`", function()
    for failing = 1, 3 do
      local writer, kept = files.collector()
      local step = { chunk = 1, processor = files.fail_at(failing), writer = writer,
        reader = readers.csv { path = support.write("in", "H;a\nD;1;x,y\nH;b\n"), layouts = CSV,
          source = { line = "at" } } }
      files.reset()
      files.fails(step, "planted")
      assert(files.run(step))
      assert.same({ { layout = "H", kind = "H", bank = "a", at = 1 },
        { layout = "D", kind = "D", id = 1, note = "x,y", at = 2 }, { layout = "H", kind = "H", bank = "b", at = 3 } },
        kept)
    end
  end)

  it("are checked when they are defined", function()
    for words, options in pairs {
      ["not both"] = { layouts = CSV, columns = { "a" } }, ["has no `header`"] = { layouts = CSV, header = true },
      ["need an order"] = { layouts = { H = { a = "string" } } }, ["is taken"] = { layouts = { H = { "layout" } } },
      ["text that starts"] = { layouts = { { "a" } } }, ["is empty"] = { layouts = {} },
    } do
      assert.error_matches(function() readers.csv(component.merge({ path = "in" }, options)) end, words, 1, true)
    end
  end)

  it("are written under their names, from the reader's declaration", function()
    local items = { { layout = "D", id = 1 }, { layout = "DX", id = "a" } }
    assert.equal("D  1 \r\nDXa  \r\nT  2 \r\n", written("fixed", items, { layouts = FIXED, record_length = 5,
      line_end = "\r\n", footer = function(part) return { layout = "T", count = part.count } end }))
    files.fails(step_to("fixed", { { id = 1 } }, { layouts = FIXED }), "encoding", "`layout` is nil", "D, DX, T")
    files.fails(step_to("fixed", { { layout = "D", a = "E" } }, { layouts = { D = { a = { 1, 1 } } } }), "encoding",
      "must start with")
  end)
end)

describe("readers.fixed", function()
  files.in_scratch_folder()

  local TEXT, AMOUNT = { id = { 1, 3 }, name = { 4, 8 } }, { id = { 1, 3 }, cents = { 5, 8, "integer" } }

  local function warnings(text, options)
    return table.concat(select(2, files.load("fixed", text, options)))
  end

  it("doubts a minus sign next to a number, unless a column has it or it parts digits", function()
    assert.matches("minus sign .* position 9", warnings("Ann 0100-\n", { columns = AMOUNT }))
    assert.matches("minus sign .* position 4", warnings("Ann-0100\n", { columns = AMOUNT }))
    assert.equal("", warnings("Ann 0100-\n", { columns = component.merge({ sign = { 9, 9 } }, AMOUNT) }))
    assert.equal("", warnings("123-0100-7\n", { columns = AMOUNT }))
  end)

  it("doubts two records on a line, a last line that is cut, and a layout that was padded by bytes", function()
    assert.matches("as much again", warnings("001Ann  \n002Bob  003Cy   \n", { columns = TEXT }))
    assert.matches("may be cut short", warnings("Ann 0100\nBo", { columns = AMOUNT }))
    assert.equal("", warnings("Ann 0100\nBo\n", { columns = AMOUNT }))
    assert.matches("in bytes", warnings("H\nDZoë 1\nDBob  2\n", { layouts = { H = { a = { 1, 1 } }, D = TEXT } }))
  end)

  it("passes over the end mark of DOS, and doubts a record that a mark has shifted", function()
    assert.same({ { id = "001", name = "Ann" } }, files.read("fixed", "001Ann  \r\n\x1A", { columns = TEXT }))
    assert.matches("line 2.*byte order mark", warnings("001Ann\n\u{FEFF}002Bob\n", { columns = TEXT }))
    assert.matches("line 2.*form feed", warnings("001Ann\n\f002Bob\n", { columns = TEXT }))
  end)
end)

describe("writers.fixed", function()
  files.in_scratch_folder()

  local function options_for(column, more)
    return component.merge({ line_end = "", columns = {
      component.merge({ name = "v", width = 6 }, column), { name = "stop", width = 1 } } }, more or {})
  end

  it("spells, aligns and pads each value", function()
    for _, case in ipairs {
      { "Zoë   ", "Zoë", {} }, { "***Zoë", "Zoë", { align = "right", pad = "*" } }, { "    42", 42, {} },
      { "42    ", 42, { align = "left" } }, { "-00042", -42, { pad = "0" } }, { "000042", "42", { pad = "0" } },
      { "      ", nil, { type = "integer", pad = "0" } }, { "      ", rebatch.null, {} }, { "false ", false, {} },
      { "   0.1", 0.1, {} }, { "    12", 12.0, { type = "integer" } },
      { "001250", decimal "12.5", { type = "decimal", implied = 2, pad = "0" } },
      { "    -5", -0.05, { type = "number", implied = 2 } }, { "     0", 0, { type = "decimal", implied = 2 } },
      { "  1,50", "1.5", { type = "decimal", scale = 2, decimal = "," } },
      { "   101", decimal "1.005", { type = "decimal", implied = 2, scale = 2, round = "half_up" } },
      { "040326", "2026-03-04", { type = "date", format = "DDMMYY" } },
      { "26030409", "2026-03-04T09:00:00", { type = "timestamp", format = "%y%m%d%H", width = 8 } },
    } do
      assert.equal(case[1] .. "|", written("fixed", { { v = case[2], stop = "|" } }, options_for(case[3])))
    end
  end)

  it("refuses a value that would be cut, rounded or misread", function()
    for _, case in ipairs {
      { "needs a width of 7", "1234567", {} }, { "needs a width of 7", -123456, { pad = "0" } },
      { "2 decimal places", 1.005, { type = "decimal", implied = 2 } },
      { "0 decimal places", 1.5, { type = "integer" } },
      { "no number", "x", { type = "integer" } }, { "no number", 0 / 0, {} }, { "line end", "a\nb", {} },
      { "not UTF-8", "\xFF", {} }, { "cannot be a field", {}, {} }, { "`required`", nil, { required = true } },
      { "digits to its right", 5, { align = "left", pad = "0" } },
      { "changed by its `pad`", 5, { pad = "9" } },
      { "`first_year`", "1950-01-01", { type = "date", format = "%y%m%d" } },
      { "no date", "2026-03-04T10:00:00", { type = "date", format = "%y%m%d" } },
    } do
      files.fails(step_to("fixed", { { v = case[2], stop = "|" } }, options_for(case[3])), "encoding", 'column "v"',
        case[1])
    end
    files.fails(step_to("fixed", { { other = 1 } }, options_for {}), "encoding", "no value for any column")
  end)

  it("totals the amounts as they are written, and never rounds a total", function()
    local amount = { 2, 6, "decimal", implied = 2, scale = 2, round = "half_up", pad = "0" }
    local options = { layouts = { D = { amount = amount }, T = { total = amount } }, totals = { "amount" },
      footer = function(part) return { layout = "T", total = part.totals.amount } end }
    local items = { { layout = "D", amount = decimal "1.005" }, { layout = "D", amount = 1.005 } }
    assert.equal("D00101\nD00101\nT00202\n", written("fixed", items, options))
    assert.matches("T00101\n$", written("fixed", { items[1], { layout = "T", total = 0, amount = 5 } }, options))
    options.layouts.D.amount = { 2, 6, "decimal", implied = 3 }
    files.fails(step_to("fixed", { items[1] }, options), "encoding", 'column "total"', "1.005", "header or footer")
  end)

  it("doubts a column of a layout that none of its records has, also after a restart", function()
    local layouts = { H = { kind = { 1, 1 }, id = { 2, 3 } }, D = { id = { 2, 3 }, amuont = { 4, 5 } } }
    local items = { { layout = "H", id = 1, amuont = 1 }, { layout = "D", id = 2, amount = 5 } }
    local step = step_to("fixed", items, { layouts = layouts })
    for _ = 1, 2 do
      local _, err = files.run(step, { strict = true })
      assert.matches('layout "D".*"amuont".*did you mean "amount"', err.message)
    end
    step.writer = writers.fixed { path = "out", layouts = layouts, optional = { "amuont" } }
    assert(files.run(step, { strict = true }))
  end)

  it("doubts a header or footer that leaves a column of its layout empty, or has a field with no column", function()
    local function warning(format, options)
      return assert(files.run(step_to(format, { { layout = "D", id = 1 } }, options))).warnings[1]
    end
    local layouts = { D = { id = { 2, 3 } }, T = { count = { 2, 3 } } }
    assert.matches('footer .*"count"', warning("fixed", { layouts = layouts, footer = { layout = "T" } }))
    assert.is_nil(warning("fixed", { layouts = layouts, footer = { layout = "T", count = rebatch.null } }))
    assert.matches('header .*"di"', warning("fixed", { columns = { id = { 1, 2 } }, header = { id = 0, di = 1 } }))
    assert.matches('footer .*"di"', warning("csv", { columns = { "id" }, footer = { di = 1 } }))
    assert.matches('no field "di"', warning("xml", { attributes = { "di" } }))
  end)

  it("fills a header or footer of text to the `record_length`", function()
    local options = { columns = { a = { 1, 2 } }, record_length = 4, line_end = "", header = "H\nI\n", footer = "T" }
    assert.equal("H   I   x   T   ", written("fixed", { { a = "x" } }, options))
    options.footer = "TOTAL"
    files.fails(step_to("fixed", { { a = "x" } }, options), "encoding", "`record_length` is 4")
  end)

  it("counts the bytes of the file's encoding, if it is asked to", function()
    local items = { { v = "山田", stop = "|" } }
    assert.equal("山田|", written("fixed", items, options_for({}, { unit = "bytes" })))
    assert.equal("\x8E\x52\x93\x63  |", written("fixed", items, options_for({}, { unit = "bytes", encoding = "sjis" })))
  end)

  it("refuses columns that overlap, and does not go on with other widths", function()
    assert.error_matches(function() writers.fixed { path = "out", columns = { a = { 1, 3 }, b = { 3, 4 } } } end,
      "overlaps")
    local step = step_to("fixed", { { v = 1 }, { v = 2 } }, options_for {})
    step.processor = files.fail_at(2)
    files.fails(step, "planted")
    step.writer = writers.fixed(options_for({ width = 7 }, { path = "out" }))
    files.fails(step, "output_changed", "`columns`")
  end)
end)

describe("a writer's encoding", function()
  files.in_scratch_folder()

  it("converts every text format, with its header", function()
    local items, options = { { ["é"] = "€" } }, { encoding = "cp1252" }
    assert.equal("\xE9\n\x80\n", written("csv", items, options))
    assert.equal('{"\xE9":"\x80"}\n', written("jsonl", items, options))
    assert.equal('[\n{"\xE9":"\x80"}\n]\n', written("json", items, options))
    assert.equal("\x80\n", written("lines", { "€" }, options))
  end)

  it("has one byte order mark in UTF-16, whatever the chunks and attempts", function()
    for _, header_totals in ipairs { false, true } do
      local step = step_to("lines", { "a", "é", "😀" }, { encoding = "utf-16", header_totals = header_totals })
      step.processor = files.fail_at(2)
      files.fails(step, "planted")
      assert(files.run(step))
      assert.equal(support.run "printf 'a\\né\\n😀\\n' | iconv -f utf-8 -t utf-16".out, support.read "out")
    end
  end)

  it("refuses only the item with a character that it lacks", function()
    local step = step_to("lines", { "a", "Łódź", "\xFF", "b" }, { encoding = "cp1252" })
    step.chunk = 4
    files.fails(step, "encoding", 'cp1252 has no "Ł"')
    step.skip = { on = { "encoding" } }
    assert(files.run(step))
    assert.equal("a\nb\n", support.read "out")
  end)

  it("must be known, and stay the same between attempts", function()
    for _, encoding in ipairs { "cp1525", "ascii//TRANSLIT" } do
      assert.error_matches(function() writers.csv { path = "out", encoding = encoding } end, "unknown encoding")
    end
    local step = step_to("lines", { "a", "b" }, { encoding = "cp1252" })
    step.processor = files.fail_at(2)
    files.fails(step, "planted")
    step.writer = writers.lines { path = "out" }
    files.fails(step, "output_changed", "`encoding`")
  end)
end)

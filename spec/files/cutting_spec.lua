-- The options that say how a file is cut into records and fields.

local cli = require "spec.cli.helper"
local component = require "rebatch.component"
local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local COUNTS = { id = "integer", count = "integer" }
local PLACES = { id = { 1, 2, "integer" }, count = { 3, 4, "integer" } }

local function reader_of(format, ...)
  return rebatch.readers[format](component.merge({ path = "in" }, ...))
end

describe("readers.csv", function()
  files.in_scratch_folder()

  it("takes another quote, or none", function()
    assert.same({ { a = "it's, so", b = '"x' } }, files.read("csv", "a,b\n'it''s, so',\"x\n", { quote = "'" }))
    assert.same({ { a = '"x', b = 'y"' } }, files.read("csv", 'a,b\n"x,y"\n', { quote = false }))
  end)

  it("takes an escape, which before other characters is itself", function()
    assert.same({ { a = 'say "hi"', b = "x,y\nz", c = "C:\\data\\" } },
      files.read("csv", 'a,b,c\n"say \\"hi\\"",x\\,y\\\nz,C:\\data\\\\\n', { escape = "\\" }))
  end)

  it("fails on a last line with no end if it requires one, and resumes on the whole file", function()
    local writer, kept = files.collector()
    local step = { chunk = 1, writer = writer, skip = { on = { "parse" } },
      reader = reader_of("csv", { columns = COUNTS, require_line_end = true }) }
    support.write("in", "id,count\n1,10\n2,2")
    files.fails(step, "parse", "line 3", "cut short")
    support.write("in", "id,count\n1,10\n2,25\n")
    assert(files.run(step))
    assert.same({ { id = 1, count = 10 }, { id = 2, count = 25 } }, kept)
  end)

  it("refuses a quote or an escape that could be the delimiter", function()
    for _, options in ipairs { { quote = ";" }, { quote = true }, { escape = "ab" } } do
      assert.error_matches(function() reader_of("csv", options) end, "one punctuation mark")
    end
  end)
end)

describe("readers.fixed", function()
  files.in_scratch_folder()

  it("counts the bytes of the file's own encoding", function()
    local columns = { name = { 1, 4 }, n = { 5, 6, "integer" } }
    assert.same({ { name = "Zoë", n = 12 } }, files.read("fixed", "Zoë12\n", { columns = columns, unit = "bytes" }))
    assert.same({ { name = "山田", n = 12 } },
      files.read("fixed", "\x8E\x52\x93\x6312\n", { columns = columns, unit = "bytes", encoding = "shift_jis" }))
    files.refuses("fixed", "Chlé2\n", { columns = columns, unit = "bytes" }, "parse", "within a character")
  end)

  it("reads implied places", function()
    local columns = { sum = { 1, 6, "decimal", implied = 2 }, rate = { 7, 9, "number", implied = 3 } }
    local item = files.read("fixed", "-01250125\n", { columns = columns })[1]
    assert.same({ "-12.50", 0.125 }, { tostring(item.sum), item.rate })
    files.refuses("fixed", "012.50125\n", { columns = columns }, "parse", "`implied`")
  end)

  it("refuses a record of another length, with line ends or without", function()
    for _, text in ipairs { "0110\n022\n0330\n", "0110022" } do
      files.refuses("fixed", text, { columns = PLACES, record_length = 4 }, "parse", "line 2", "has 3 characters")
    end
  end)
end)

describe("an edit between attempts", function()
  files.in_scratch_folder()

  local ITEMS = { { id = 1, count = 10 }, { id = 2, count = 20 }, { id = 3, count = 30 } }
  local CSV, UNBROKEN = "id,count\n1,10\n2,20\n3,30\n", "011002200330"

  for name, case in pairs {
    ["to skip_lines"] = { "csv", CSV, { columns = COUNTS }, { skip_lines = 1 }, refused = "skip_lines" },
    ["to header"] = { "csv", CSV, { columns = COUNTS }, { header = { "id", "count" } }, refused = "header" },
    ["to comment"] = { "csv", CSV, { columns = COUNTS, comment = "#" }, { comment = "2" }, refused = "comment" },
    ["to the length of records with no line ends"] =
      { "fixed", UNBROKEN, { columns = PLACES, record_length = 4 }, { record_length = 6 }, refused = "record_length" },
    ["that adds a comment"] = { "csv", CSV, { columns = COUNTS }, { comment = "#" } },
    ["to quoting"] = { "csv", CSV, { columns = COUNTS }, { quote = false, escape = "\\", header = true } },
    ["that gives lines a length"] = { "fixed", "0110\n0220\n0330\n", { columns = PLACES }, { record_length = 4 } },
  } do
    it(name .. (case.refused and " is refused until it is undone" or " resumes"), function()
      local format, text, options, edit = table.unpack(case)
      local writer, kept = files.collector()
      local step = { chunk = 1, reader = reader_of(format, options), processor = files.fail_at(2), writer = writer }
      support.write("in", text)
      files.fails(step, "planted")
      step.reader = reader_of(format, options, edit)
      if case.refused then
        files.fails(step, "reader_not_restartable", "`" .. case.refused .. "`", "put the reader back")
        step.reader = reader_of(format, options)
      end
      assert(files.run(step))
      assert.same(ITEMS, kept)
    end)
  end
end)

describe("rejects --raw loads again", function()
  files.in_scratch_folder()

  local function convert(text, from, to)
    return support.run { "iconv", "-f", from, "-t", to, support.write("text", text) }.out
  end

  local LISTED = { { name = "id", type = "integer" }, { name = "count", type = "integer" } }

  for name, case in pairs {
    ["with skip_lines"] = { "csv", "Stock\n\nid,count\n1,10\n2,xx\n3,xx\n", { columns = COUNTS, skip_lines = 2 } },
    ["below a title"] = { "csv", "Stock\nid;count\n1;10\n2;xx\n3;xx\n", { columns = COUNTS } },
    ["with a sep= line"] = { "csv", "sep=:\nid:count\n1:10\n2:xx\n3:xx\n", { columns = COUNTS } },
    ["with no header"] = { "csv", "Stock\n1;10\n2;xx\n3;xx", { columns = LISTED, header = false, skip_lines = 1 } },
    ["with other quotes"] = { "csv", "'id',count\r1,10\r'2',xx\r#\r3,'xx'\r",
      { columns = COUNTS, quote = "'", comment = "#", require_line_end = true } },
    ["of fixed width"] = { "fixed", "STOCK\nIDNO\n0110\n02xx\n03xx\n", { columns = PLACES, skip_lines = 2 } },
    ["with no line ends"] = { "fixed", "HEAD011002xx03xx", { columns = PLACES, record_length = 4, skip_lines = 1 } },
    ["in UTF-16"] =
      { "csv", "Stock\nid,count\n2,xx\n3,xx\n", { columns = COUNTS, skip_lines = 1, encoding = "utf-16" } },
    ["in EBCDIC"] =
      { "fixed", "011002xx03xx", { columns = PLACES, record_length = 4, unit = "bytes", encoding = "IBM037" } },
    ["of JSON Lines"] = { "jsonl", 'Stock\n{"id":2,"count":xx}\n{"id":3,"count":xx}\n', { skip_lines = 1 } },
  } do
    it(name, function()
      local format, text, options = table.unpack(case)
      local encoding = options.encoding or "utf-8"
      support.write("in", convert(text, "utf-8", encoding))
      files.repo:close()
      files.repo = assert(rebatch.open "rebatch.db")
      assert(files.run { reader = reader_of(format, options), writer = function() end, skip = { on = { "parse" } } })
      local raw = convert(cli.expect(0, "rejects", "1", "--raw").out, encoding, "utf-8")
      local mended = convert(raw:gsub("xx", "25"), "utf-8", encoding)
      assert.same({ { { id = 2, count = 25 }, { id = 3, count = 25 } }, {} }, { files.load(format, mended, options) })
    end)
  end
end)

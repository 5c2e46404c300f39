-- A file that may be misread gives one warning, and the options that it names settle it.

local component = require "rebatch.component"
local files = require "spec.files.support"
local rebatch = require "rebatch"

local AMOUNT = { name = { 1, 4 }, amount = { 5, 10, "integer" } }

-- Each `settled` is some options, and the items that the file then holds.
local DOUBTS = {
  ["a header that looks like a record"] = {
    text = "2026-01-09,SHOP,-8.19\n2026-01-10,BAKERY,-3.50\n", words = "line 1: the header looks like a record",
    settled = {
      { { header = { "on", "to", "sum" } },
        { { on = "2026-01-09", to = "SHOP", sum = "-8.19" }, { on = "2026-01-10", to = "BAKERY", sum = "-3.50" } } },
      { { header = true }, { { ["2026-01-09"] = "2026-01-10", SHOP = "BAKERY", ["-8.19"] = "-3.50" } } } } },
  ["titles that are padded like rows"] = {
    text = "Weather,,\nProvisional,,\nyear,month,rain\n2025,1,80.5\n", words = "line 1: the header looks like a title",
    settled = { { { skip_lines = 2 }, { { year = "2025", month = "1", rain = "80.5" } } }, { { skip_lines = 0 } } } },
  ["one column above lines with a delimiter"] = {
    text = "Stock\nid;name\n1;bolt\n", words = "line 1: this line has one field",
    settled = { { { skip_lines = 1 }, { { id = "1", name = "bolt" } } },
      { { delimiter = "," }, { { Stock = "id;name" }, { Stock = "1;bolt" } } } } },
  ["a quote that takes in rows of tabs"] = {
    text = 'id\tsize\n1\t"big\n2\t5"\n', words = "line 2: the quote that opens field 2",
    settled = { { { quote = false }, { { id = "1", size = '"big' }, { id = "2", size = '5"' } } },
      { { quote = '"' }, { { id = "1", size = "big\n2\t5" } } } } },
  ["a space before a quote"] = {
    text = 'id,name\n1, "Ann"\n2, "Bo"\n', words = "line 2: a space comes before an opening quote",
    settled = { { { trim = true }, { { id = "1", name = "Ann" }, { id = "2", name = "Bo" } } },
      { { trim = false }, { { id = "1", name = ' "Ann"' }, { id = "2", name = ' "Bo"' } } } } },
  ["25.000 among semicolons"] = {
    text = "id;n\n1;25.000\n", options = { columns = { n = "integer" } }, words = 'line 2: column "n": 25.000',
    settled = { { { thousands = "." }, { { n = 25000 } } }, { { decimal = "." }, { { n = 25 } } } } },
  ["a spelling of null in quotes"] = {
    text = 'id,code\n1,"NA"\n2,NA\n', options = { null = "NA" }, words = 'line 2: column "code" has a spelling',
    settled = { { { quoted_null = false }, { { id = "1", code = "NA" }, { id = "2" } } },
      { { quoted_null = true }, { { id = "1" }, { id = "2" } } } } },
  ["a header among the records"] = {
    text = "id,v\r\n1,a\r\n\u{FEFF}id,v\r\n2,b\r\n", words = "line 3: this record repeats the header",
    settled = { { { repeated_header = "skip" }, { { id = "1", v = "a" }, { id = "2", v = "b" } } },
      { { repeated_header = "keep" } } } },
  ["a first record with the names that are given"] = {
    text = "ID,v\n1,a\n", options = { header = { "id", "v" } }, words = "line 1: this record has the names",
    settled = { { { skip_lines = 1 }, { { id = "1", v = "a" } } }, { { repeated_header = "keep" } } } },
  ["a value under a trailing separator"] = {
    text = "id,sum,\n1,5,\n2,1,200\n", options = { columns = { sum = "integer" } },
    words = "line 3: field 3 has a value",
    settled = { { { header = { "id", "sum", "rest" }, skip_lines = 1 }, { { sum = 5 }, { sum = 1 } } } } },
  ["a number that runs on past the last column"] = {
    format = "fixed", text = "bolt001250\nnut 0012505\n", options = { columns = AMOUNT },
    words = "line 2: some lines end with the number", settled = { { { record_length = false } } } },
  ["lines that are padded by bytes"] = {
    format = "fixed", text = "Zoe EUR\nZoéEUR\n", options = { columns = { name = { 1, 4 }, money = { 5, 7 } } },
    words = "line 2: the lines have the same length in bytes",
    settled = { { { unit = "bytes" }, { { name = "Zoe", money = "EUR" }, { name = "Zoé", money = "EUR" } } },
      { { unit = "characters" } } } },
  ["a line that ends within a number"] = {
    format = "fixed", text = "bolt001250\nnut 0012\n", options = { columns = AMOUNT }, words = "line 2: the line ends",
    settled = { { { record_length = false }, { { name = "bolt", amount = 1250 }, { name = "nut", amount = 12 } } } } },
  ["records with no line ends"] = {
    format = "fixed", text = "bolt001250nut 000007", options = { columns = AMOUNT }, words = "the file is one line",
    settled = { { { record_length = 10 }, { { name = "bolt", amount = 1250 }, { name = "nut", amount = 7 } } },
      { { record_length = false }, { { name = "bolt", amount = 1250 } } } } },
}

describe("the doubt about", function()
  files.in_scratch_folder()

  for name, case in pairs(DOUBTS) do
    it(name .. " warns, fails a strict job, and can be settled", function()
      local format, options = case.format or "csv", case.options or {}
      local _, warnings = files.load(format, case.text, options)
      assert.equal(1, #warnings)
      assert.matches(case.words, warnings[1], 1, true)
      files.reset()
      local reader = rebatch.readers[format](component.merge({ path = "in" }, options))
      local _, err = files.run({ reader = reader, writer = function() end, skip = { on = function() return true end } },
        { strict = true })
      assert.equal("doubt", err.execution.error.kind)
      for _, settled in ipairs(case.settled) do
        local items, left = files.load(format, case.text, component.merge({}, options, settled[1]))
        assert.matches(next(settled[1]), warnings[1], 1, true)
        assert.same({ settled[2] or items, {} }, { items, left })
      end
    end)
  end
end)

describe("an ordinary file", function()
  files.in_scratch_folder()

  it("of CSV gives no warning", function()
    for _, text in ipairs {
      "country,2023,2024\nChile,1.5,2\n", "hour,1,2,3\nMon,5,6,7\n", ",a,b\n0,1,2\n", ",value\nfirst,1\n",
      "name\nAnn\nBo\n", "a,b\n", "first,last\nAnn,Lee\n", 'id,note\n1,"two\nlines"\n', 'id\tnote\n1\t"two\nlines"\n',
      'id,size\n1,a 5" nail\n', "id,name,,\n1,Ann,,\n", "id;price\n1;25.000\n",
    } do
      assert.same({}, select(2, files.load("csv", text)), text)
    end
  end)

  it("of fixed width gives no warning", function()
    for _, text in ipairs { "bolt001250", "bolt  1250\nnut\n", "bolt1250\nnut 7\n", "bolt001250 and a note\n" } do
      assert.same({}, select(2, files.load("fixed", text, { columns = AMOUNT })), text)
    end
  end)
end)

-- columns = "infer": each column takes the narrowest type that loses nothing.

local rebatch = require "rebatch"
local support = require "spec.support"

local function run(reader, writer, repo, chunk)
  repo = repo or assert(rebatch.open ":memory:")
  return repo:run(rebatch.job { name = "infer", strict = true, steps = { {
    name = "read", chunk = chunk, reader = reader, writer = writer or function() end,
  } } })
end

-- The columns as "name type", the rows with "~" for no value, and the warnings.
local function infer(path, options, kind)
  options = options or {}
  options.path, options.columns = path, options.columns or "infer"
  local reader, items = rebatch.readers[kind or "file"](options), {}
  local execution = assert(run(reader, function(chunk) table.move(chunk, 1, #chunk, #items + 1, items) end))
  local columns, rows = {}, {}
  for index, column in ipairs(reader:schema()) do
    columns[index] = column.name .. " " .. column.type
    for number, item in ipairs(items) do
      local value = item[column.name]
      value = value == nil and "~" or column.type == "json" and rebatch.json.encode(value) or tostring(value)
      rows[number] = index == 1 and value or rows[number] .. "|" .. value
    end
  end
  return table.concat(columns, ", "), rows, table.concat(execution.warnings, "\n")
end

describe("inference", function()
  support.in_scratch_folder()

  -- The cells of a column, its type, its values if they are spelled otherwise, and words of its warning.
  for _, case in ipairs {
    { "1|-20|0|9223372036854775807", "integer" },
    { "1|9223372036854775808", "decimal" },
    { "1|007", "string" }, { "1|+49301234", "string" }, { "1|1e5", "string" }, { "1|-0", "string" },
    { "1|0x10", "string" }, { "1|2.", "string" }, { "1.5|-0.00", "string" }, { "1.5|01.5", "string" },
    { "19.90|5|-0.50", "decimal" }, { ".5|1.25", "decimal", "0.5|1.25" },
    { "0.250|1e-07", "decimal", "0.250|0.0000001" }, { "0.25|1e-300", "number" },
    { "12|1.23457E+11", "string", nil, "may be a code" },
    { "0.12345678901234567890123|1e-39", "decimal", "0.12345678901234567890123|0." .. ("0"):rep(38) .. "1" },
    { "1.234,56|7,5|12", "decimal", "1234.56|7.5|12" }, { "1,234.56|12", "decimal", "1234.56|12" },
    { "1,234,567|89", "integer", "1234567|89" }, { "1 234,50|2\u{A0}000,00", "decimal", "1234.50|2000.00" },
    { "1'234.5", "decimal", "1234.5" }, { "1,5|2.5", "string" }, { "12,34,5", "string" },
    { "1.234|25.000", "string", nil, 'types = { v = { "integer", thousands = "." } }' },
    { "1,234|5", "string", nil, "two ways" },
    { "192.168.100.200", "string", nil, "may be a code" }, { "123 456 789", "string", nil, "may be a code" },
    { "true|FALSE", "boolean", "true|false" }, { "yes|no", "string" }, { "true|1", "string" },
    { "2026-03-04|2024-02-29", "date" }, { "2026-03-04|2026-02-29", "string" }, { "0000-01-01", "string" },
    { "03/04/2026|13/04/2026", "date", "2026-04-03|2026-04-13" },
    { "03/04/2026|04/13/2026", "date", "2026-03-04|2026-04-13" },
    { "03/04/2026|05/06/2026", "string", nil, 'format = "%m/%d/%Y"' }, { "13/04/2026|04/13/2026", "string" },
    { "4 Mar 2026", "date", "2026-03-04" }, { "13/04/26", "string", nil, "two digits" },
    { "13.04.2026 9:05", "timestamp", "2026-04-13T09:05:00" },
    { "2026-03-04 10:00|2026-03-04T10:00:00.5", "timestamp", "2026-03-04T10:00:00|2026-03-04T10:00:00.5" },
    { "2026-03-04T10:00:00Z", "timestamp", "2026-03-04T10:00:00+00:00" },
    { "2026-03-04T10:00:00+01:00", "string", nil, "lose their offsets" },
    { "2026-03-04T10:00:00Z|2026-03-04T10:00:00", "string", nil, "have an offset" },
    { "2026-03-04|2026-03-04 10:00", "string", nil, "have a time" },
    { "2026-03-04T10:00:00.1234567", "string", nil, "microsecond" },
    { "1|NA", "string", nil, 'null = "NA"' }, { "NA|EU", "string" }, { " 1|2 ", "string", nil, "trim = true" },
    { "1||2", "integer", "1|~|2" }, { "|", "string", "~|~" },
  } do
    local cells, type, values, warning = table.unpack(case, 1, 4)
    it(("makes %s of %s"):format(type, cells), function()
      support.write("in.csv", "k;v\nx;" .. cells:gsub("|", "\nx;") .. "\n")
      local columns, rows, warnings = infer "in.csv"
      assert.equal("k string, v " .. type, columns)
      assert.equal(values or cells, (table.concat(rows, "|"):gsub("x|", "")))
      assert(warning and warnings:find(warning, 1, true) or not warning and warnings == "", warnings)
    end)
  end

  it("looks at the last record too", function()
    support.write("in.csv", "a,b\n" .. ("1,1\n"):rep(120000) .. "007,1.5\n")
    local reader = rebatch.readers.csv { path = "in.csv", columns = "infer" }
    assert.same({ a = "1", b = rebatch.decimal "1" }, rebatch.preview(reader, 1)[1])
  end)

  it("takes 1.234 for a decimal where commas part the fields", function()
    assert.equal("a decimal, b string", (infer(support.write("in.csv", "a,b\n1.234,x\n"))))
  end)

  it("follows the reader's options, and `types`", function()
    support.write("in.csv", "a;b;c;d\n1.234; - ;007;03/04/2026\n")
    local columns, rows, warnings = infer("in.csv", { thousands = ".", null = "-", trim = true,
      infer = { types = { c = "integer", d = { "date", format = "%d/%m/%Y" } } } })
    assert.same({ "a integer, b string, c integer, d date", { "1234|~|7|2026-04-03" }, "" },
      { columns, rows, warnings })
  end)

  it("keeps what JSON has typed, and makes JSON of what is nested or mixed", function()
    support.write("in.jsonl", '{"a":1,"b":"1","c":[1.50],"d":1,"e":"2026-03-04"}\n{"f":"","d":"1","a":2.50,"c":"x"}\n')
    local columns, rows = infer "in.jsonl"
    assert.equal("a decimal, b string, c json, d json, e date, f string", columns)
    assert.same({ '1|1|[1.50]|1|2026-03-04|~', '2.50|~|"x"|"1"|~|' }, rows)
  end)

  it("types the fields of fixed width that have no type", function()
    support.write("in.txt", "007 19.90  1\n012  5.00  2\n")
    assert.equal("a string, b decimal, c number", (infer("in.txt",
      { columns = { a = { 1, 3 }, b = { 4, 9 }, c = { 10, 12, "number" } }, infer = {} }, "fixed")))
  end)

  it("gives simple names that do not depend on the order of the fields", function()
    local options = function() return { infer = { simple_names = true } } end
    assert.equal("unit_price string, größe string, price ($) string, price (%) string, a_2 string, a string, # string",
      (infer(support.write("in.csv", " Unit  Price ,GRÖßE,Price ($),Price (%),A,a,#\n"), options())))
    assert.equal("a string, a_2 string", (infer(support.write("in.csv", "a,A\n"), options())))
  end)

  for title, text in pairs {
    plain = "Orders\nid,name,n\n1,a,2\n",
    padded = "Orders,,\n,,\nid,name,n\n1,a,2\n",
    ["with a comma"] = "Orders, June\n\nid,name,n\n1,a,2\n",
    ["of labels and values"] = "Account:;12345;\nFrom:;01.06.2026;\n\nid;name;n\n1;a;2\n",
  } do
    it("finds the header below a title " .. title, function()
      local columns, rows, warnings = infer(support.write("in.csv", text))
      assert.same({ "id integer, name string, n integer", { "1|a|2" } }, { columns, rows })
      assert.matches("below a title", warnings)
    end)
  end

  for title, text in pairs {
    ["a header that lacks a name"] = "a,b,c\nw,x,y,z\nw2,x2,y2,z2\n",
    ["a file with no header"] = "1,a,\n2,b,x\n3,c,y\n",
    ["a bank's file"] = "01.06.2026;-5,00;Rent\n02.06.2026;7,10;Pay\n",
  } do
    it("drops no line of " .. title, function()
      local _, err = run(rebatch.readers.csv { path = support.write("in.csv", text), columns = "infer" })
      assert(err.message:find "looks like a record" or err.message:find "expected 3 fields", err.message)
    end)
  end

  describe("on a restart", function()
    local repo, seen
    local function attempt(fails_at)
      return run(rebatch.readers.csv { path = "in.csv", columns = "infer" }, function(items)
        assert(#seen ~= fails_at)
        seen[#seen + 1] = items[1].v
      end, repo, 1)
    end
    before_each(function() repo, seen = assert(rebatch.open ":memory:"), {} end)

    it("keeps its types", function()
      support.write("in.csv", "v\n1\nx\n")
      assert.is_nil((attempt(1)))
      support.write("in.csv", "v\n1\n2\n")
      assert(attempt())
      assert.same({ "1", "2" }, seen)
    end)

    it("refuses a value that has come since, and that they would change", function()
      support.write("in.csv", "v\n1\n2\n")
      assert.is_nil((attempt(1)))
      support.write("in.csv", "v\n1\n007\n")
      assert.equal("input_changed", select(2, attempt()).kind)
      assert.same({ 1 }, seen)
    end)
  end)

  it("shows its progress, and heeds a stop before it has read all", function()
    support.write("in.csv", "v\n" .. ("1\n"):rep(100000) .. "007\n")
    local repo, fractions = assert(rebatch.open ":memory:"), {}
    local job = rebatch.job { name = "infer", steps = { { name = "read",
      reader = rebatch.readers.csv { path = "in.csv", columns = "infer" },
      writer = rebatch.writers.table { name = "t", create = true } } } }
    local _, err = repo:run(job, {}, { progress = function(update)
      fractions[#fractions + 1] = update.is_opening and update.fraction or nil
      assert(#fractions > 1 or os.execute "kill -TERM $PPID")
    end })
    assert.equal("stopped", err.code)
    assert(#fractions == 1 and fractions[1] < 1)
    assert(repo:run(job))
    assert.equal("007", repo:query("SELECT min(v) AS v FROM t")[1].v)
  end)

  it("refuses a pipe, and `infer` beside declared columns", function()
    support.run "mkfifo pipe"
    assert.matches("twice", select(2, run(rebatch.readers.csv { path = "pipe", columns = "infer" })).message)
    assert.error_matches(function() rebatch.readers.csv { path = "a", columns = { "a" }, infer = {} } end, "goes with")
  end)
end)

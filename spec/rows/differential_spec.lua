-- A job's rows, rejects, errors and warnings do not depend on options that should change nothing.

local files = require "spec.files.support"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"
local workbook = require "spec.files.workbook"

local readers, processors, writers = rebatch.readers, rebatch.processors, rebatch.writers
local csv, jsonl, into = steps.csv, steps.jsonl, steps.table

local ID_NAME = { id = "integer", name = "string" }

local function people()
  return { { id = 1, name = "Zoë" }, { id = 2 }, { id = 3, name = 'a,"b"' } }
end

local function changes(rows)
  local query = rows:gsub("%), %(", ") UNION ALL (")
    :gsub("%((.-), (.-), (.-)%)", "SELECT %1 AS id, %2 AS name, %3 AS at")
  return readers.sql { query = query, key = "id", cursor = { column = "at" } }
end

-- Each case has:
--   make()      its reader and writer, which may need an optional `module`
--   earlier()   the reader of an instance that comes first
--   table       the columns of `t`, or false where the job creates it; `before` is SQL that follows
--   skip        the kinds that it skips
--   rows        what `show` gives of `t`; `files` is what it writes; `rejects` are "phase kind line raw"
--   error       the kind and the words of its failure; `warning` has the words of its one warning
--   seen_by_lua the words of a further warning, once a processor sees every field
local function cases(world)
  local DECIMAL = world.pick("TEXT", "NUMERIC", "TEXT")
  return {
    ["typed CSV into a table"] = {
      table = "id BIGINT, name TEXT, price DOUBLE PRECISION, day DATE",
      make = function()
        return csv('id,name,price,day\n1,"a\nb",1.5,2026-03-04\n9223372036854775807,007,,\n3,,-0.25,4 Mar 2026\n',
          { id = "integer", name = "string", price = "number", day = "date" }), into()
      end,
      show = { "id", "name", "price", "day" },
      rows = { "1|a\nb|1.5|2026-03-04", "3|~|-0.25|2026-03-04", "9223372036854775807|007|~|~" },
    },
    ["inferred CSV into a new table"] = {
      table = false, skip = { "parse" },
      make = function() return csv("id,name\n1,\n2,5\n3\n4,007\n", "infer"), into { create = true } end,
      rows = { "1|~", "2|5", "4|007" }, rejects = { "read parse 4 3" },
    },
    ["a column that is empty at first into a new table"] = {
      table = false,
      make = function() return csv("id,name\n1,\n2,\n3,01\n", ID_NAME), into { create = true } end,
      rows = { "1|~", "2|~", "3|01" },
    },
    ["bad records and refused rows under skip"] = {
      table = "id BIGINT UNIQUE, name TEXT NOT NULL", skip = { "parse", "encoding", "constraint" },
      make = function() return csv("id,name\n1,a\nx,b\n1,c\n4,\n5,e,f\n6,\xFF\n7,g\n", ID_NAME), into() end,
      rows = { "1|a", "7|g" },
      rejects = { "read encoding 7 6,\xFF", "read parse 3 x,b", "read parse 6 5,e,f", "write constraint 4 1,c",
        "write constraint 5 4," },
    },
    ["a bad record with no skip"] = {
      table = "id BIGINT, name TEXT",
      make = function() return csv("id,name\n1,a\n2,b\nx,c\n", ID_NAME), into() end,
      error = { "parse", "in.csv, line 4", '"x"' },
    },
    ["a refused row with no skip"] = {
      table = "id BIGINT CHECK (id <> 3), name TEXT",
      make = function() return csv("id,name\n1,a\n2,b\n3,c\n4,d\n", ID_NAME), into() end,
      error = { "constraint" },
    },
    ["an upsert with a key that repeats"] = {
      table = "id BIGINT PRIMARY KEY, name TEXT, note TEXT",
      before = "INSERT INTO t VALUES (1, 'old', 'kept'), (3, 'old', 'kept')",
      make = function() return csv("id,name\n1,a\n2,b\n2,c\n3,\n", ID_NAME), into { key = "id" } end,
      show = { "id", "name", "note" }, rows = { "1|a|kept", "2|c|~", "3|~|kept" },
    },
    ["defaults for absent fields, but not for JSON's null"] = {
      table = "id BIGINT, name TEXT DEFAULT 'none'",
      make = function() return jsonl '{"id":1,"name":"a"}\n{"id":2}\n{"id":3,"name":null}\n', into() end,
      rows = { "1|a", "2|none", "3|~" },
    },
    ["blobs from a query"] = {
      table = "id BIGINT, b " .. world.BLOB,
      before = ("DROP TABLE IF EXISTS a; CREATE TABLE a (id BIGINT, b %s); INSERT INTO a VALUES (1, %s), (2, %s),"
        .. " (3, %s), (4, NULL)"):format(world.BLOB, world.blob "89500d0a001a", world.blob "6162", world.blob ""),
      make = function() return readers.sql { query = "SELECT * FROM a", key = "id" }, into() end,
      show = { "id", world.hex "b" }, rows = { "1|89500d0a001a", "2|6162", "3|", "4|~" },
    },
    ["a cursor, which leaves out what it has given"] = {
      table = "id BIGINT, name TEXT, at BIGINT",
      earlier = function() return changes "(1, 'a', 0), (2, 'b', 500), (4, 'd', 500)" end,
      make = function()
        return changes "(1, 'old', 0), (2, 'b', 500), (3, 'late', 400), (4, 'd2', 500), (5, 'e', 600)", into()
      end,
      rows = { "3|late", "4|d2", "5|e" },
    },
    ["blobs from CSV through a statement"] = {
      table = "id BIGINT, b " .. world.BLOB,
      make = function()
        return csv("id,b\n1,00ff\n2,6162\n3,\n", { id = "integer", b = { "blob", format = "hex" } }),
          writers.sql "INSERT INTO t VALUES (:id, :b)"
      end,
      show = { "id", world.hex "b" }, rows = { "1|00ff", "2|6162", "3|~" },
    },
    ["long decimals into a table"] = {
      table = "id BIGINT, amount " .. DECIMAL,
      make = function()
        return csv("id,amount\n1,99999999999999.99\n2,-0.10\n3,1234567890123456789012345678901234567890.5\n",
          { id = "integer", amount = "decimal" }), into()
      end,
      show = { "id", "amount" },
      rows = { "1|99999999999999.99", "2|-0.10", "3|1234567890123456789012345678901234567890.5" },
    },
    ["long numbers and nested JSON, with exact"] = {
      make = function()
        return jsonl('{"id":1,"n":99999999999999.99}\n{"id":2,"n":{"a":[1.10,{},[],null]}}\n{"id":3,"n":null}\n',
          { exact = true }), writers.jsonl { path = "out" }
      end,
      files = { out = '{"id":1,"n":99999999999999.99}\n{"id":2,"n":{"a":[1.10,{},[],null]}}\n{"id":3,"n":null}\n' },
    },
    ["a long number, without exact"] = {
      make = function()
        return jsonl '{"id":1,"n":0.5}\n{"id":2,"n":99999999999999.99}\n', writers.jsonl { path = "out" }
      end,
      files = { out = '{"id":1,"n":0.5}\n{"id":2,"n":99999999999999.99}\n' },
      seen_by_lua = { "99999999999999.99", "exact" },
    },
    ["nested JSON, which is written with sorted keys"] = {
      make = function()
        return jsonl '{"z":{"b":[1,2.0,[]],"a":{}},"id":1}\n{"id":2,"z":"\\u00e9"}\n', writers.jsonl { path = "out" }
      end,
      files = { out = '{"id":1,"z":{"a":{},"b":[1,2.0,[]]}}\n{"id":2,"z":"é"}\n' },
    },
    ["a nested value that a table refuses"] = {
      table = "id BIGINT, name TEXT", skip = { "constraint" },
      make = function() return jsonl '{"id":1,"name":"a"}\n{"id":2,"name":[1]}\n{"id":3,"name":"c"}\n', into() end,
      rows = { "1|a", "3|c" }, rejects = { 'write constraint 2 {"id":2,"name":[1]}' },
    },
    ["fixed widths into CSV parts with totals"] = {
      make = function()
        return readers.fixed { path = support.write("in.txt", "1 0.10\n2 0.20\n3 1.05\n"),
          columns = { { name = "id", width = 1, type = "integer" }, { name = "n", width = 5, type = "decimal" } } },
          writers.csv { path = "out{part}", max_items = 2, totals = { "n" },
            footer = function(part) return { part.count, part.totals.n } end }
      end,
      files = { out1 = "id,n\n1,0.10\n2,0.20\n2,0.30\n", out2 = "id,n\n3,1.05\n1,1.05\n" },
    },
    ["a JSON array with columns into a JSON array"] = {
      skip = { "parse" },
      make = function()
        return readers.file { at = "a", columns = { id = "integer", n = "decimal" },
          path = support.write("in.json", '{"a":[{"id":1,"n":1.10},\n{"id":"x"},{"id":"3","n":null},{"id":4}]}') },
          writers.file { path = function() return "out.json" end }
      end,
      files = { ["out.json"] = '[\n{"id":1,"n":1.10},\n{"id":3,"n":null},\n{"id":4}\n]\n' },
      rejects = { 'read parse 2 {"id":"x"}' },
    },
    ["layouts of CSV into fixed widths in cp1252, below their totals"] = {
      skip = { "encoding" },
      make = function()
        local n = { name = "n", type = "decimal" }
        return readers.csv { path = support.write("in.txt", "A,1,0.10\nB,é,0.2\nB,Ł,5\nA,123,7\n"),
          layouts = { A = { "kind", { name = "id", type = "integer" }, n }, B = { "kind", "name", n } } },
          writers.fixed { path = "out", encoding = "cp1252", totals = { "n" }, header_totals = true,
            header = function(part) return part.count .. " " .. part.totals.n end,
            layouts = { A = { id = { 2, 3 } }, B = { name = { 2, 3 }, n = { 4, 6, "decimal", implied = 2 } } } }
      end,
      files = { out = "2 0.2\nA 1\nB\xE9  20\n" },
      rejects = { "write encoding 3 B,Ł,5", "write encoding 4 A,123,7" },
    },
    ["CSV with a column that is empty at first into CSV"] = {
      make = function()
        return csv("id,name\n1,\n2,\n3,c\n", { { name = "id", type = "integer" }, "name" }),
          writers.csv { path = "out" }
      end,
      files = { out = "id,name\n1,\n2,\n3,c\n" },
    },
    ["an item that CSV cannot hold"] = {
      skip = { "encoding" },
      make = function()
        return jsonl '{"id":1,"n":2}\n{"id":2,"n":[]}\n{"id":3,"n":4}\n',
          writers.csv { path = "out", totals = { "id" }, footer = function(part) return { part.totals.id } end }
      end,
      files = { out = "id,n\n1,2\n3,4\n4\n" }, rejects = { 'write encoding 2 {"id":2,"n":[]}' },
    },
    ["XML with a bad record into XML"] = {
      module = "xml", skip = { "parse" },
      make = function()
        local text = '<a>\n<r id="1"/>\n<r id="x"/>\n<r id="3"><n>0.10</n><b>&lt;</b></r></a>'
        return readers.xml { path = support.write("in.xml", text),
          columns = { { name = "n", type = "decimal" }, { name = "id", type = "integer" }, "b" } },
          writers.xml { path = "out" }
      end,
      files = { out = '<?xml version="1.0" encoding="UTF-8"?>\n<rows>\n  <row><id>1</id></row>\n'
        .. "  <row><n>0.10</n><id>3</id><b>&lt;</b></row>\n</rows>\n" },
      rejects = { 'read parse 3 <r id="x"/>' },
    },
    ["a workbook with an error in a cell into a workbook"] = {
      module = "xlsx", skip = { "parse" },
      make = function()
        local rows = { { "id", "name" }, { 1, "007" }, {}, { 2, '<c t="e"><v>#REF!</v></c>' }, { 3, 0.5 }, { 4 } }
        return readers.xlsx { path = support.exists "in.xlsx" and "in.xlsx"
          or support.write("in.xlsx", workbook.file { rows }) }, writers.xlsx { path = "out.xlsx" }
      end,
      files = { ["out.xlsx"] = { { id = 1, name = "007" }, { id = 3, name = 0.5 }, { id = 4 } } },
      rejects = { "read parse 4 2,#REF!" },
    },
    ["lines into lines"] = {
      has_no_fields = true,
      make = function()
        return readers.lines { path = support.write("in.txt", "a\r\n\n c \nd") }, writers.lines { path = "out" }
      end,
      files = { out = "a\n\n c \nd\n" },
    },
    ["a list into a table and a file, with a refused row"] = {
      table = "id BIGINT, name TEXT NOT NULL", skip = { "constraint" },
      make = function() return readers.list(people()), writers.all { writers.csv { path = "out" }, into() } end,
      rows = { "1|Zoë", '3|a,"b"' }, files = { out = 'id,name\n1,Zoë\n3,"a,""b"""\n' },
      rejects = { "write constraint nil nil" },
    },
    ["pages through a route"] = {
      table = "id BIGINT, name TEXT", skip = { "route" },
      make = function()
        return readers.pages(function(at) return { people()[at or 1] }, at ~= 3 and (at or 1) + 1 or nil end),
          writers.route { by = function(item) return ({ "file", "none", "table" })[item.id] end,
            to = { file = writers.jsonl { path = "out" }, table = into() } }
      end,
      rows = { '3|a,"b"' }, files = { out = '{"id":1,"name":"Zoë"}\n' }, rejects = { "write route nil nil" },
    },
    ["a generator through a statement"] = {
      table = "id BIGINT, name TEXT",
      make = function()
        return readers.generator(function(state)
          for at = (state.at or 0) + 1, 3 do
            state.at = at
            coroutine.yield(people()[at])
          end
        end), writers.sql "INSERT INTO t VALUES (:id, :name)"
      end,
      rows = { "1|Zoë", "2|~", '3|a,"b"' },
    },
    ["a later field with no column"] = {
      table = "id BIGINT, name TEXT",
      make = function() return jsonl '{"id":1}\n{"id":2}\n{"id":3,"extra":1}\n{"id":4,"more":1}\n', into() end,
      rows = { "1|~", "2|~", "3|~", "4|~" }, warning = { '"extra"', "line 3", "new_columns" },
    },
    ["a later field with no column, under create"] = {
      table = "id BIGINT",
      make = function() return csv("id,name\n1,\n2,\n3,keep me\n", ID_NAME), into { create = true } end,
      error = { "db", '"name"', "line 4" },
    },
    ["a later field that gets a column"] = {
      table = "id BIGINT CHECK (id <> 4)", skip = { "constraint" },
      make = function()
        return jsonl '{"id":1}\n{"id":2}\n{"id":3,"name":"c"}\n{"id":4,"name":"d"}\n', into { new_columns = "add" }
      end,
      rows = { "1|~", "2|~", "3|c" }, rejects = { 'write constraint 4 {"id":4,"name":"d"}' },
    },
    ["fields in another letter case"] = {
      table = "id BIGINT, name TEXT",
      make = function() return jsonl '{"id":1}\n{"ID":2,"Name":"b"}\n{"id":3,"NAME":"c"}\n', into() end,
      rows = { "1|~", "2|b", "3|c" },
    },
    ["a NULL from a query that takes a default"] = {
      table = "id BIGINT, name TEXT DEFAULT 'none'",
      make = function()
        return readers.sql { query = "SELECT 1 AS id, 'a' AS name UNION SELECT 2, NULL UNION SELECT 3, NULL",
          key = "id" }, into()
      end,
      rows = { "1|a", "2|none", "3|none" }, warning = { '"name"', "defaults" },
    },
    ["an upsert that clears a column"] = {
      table = "id BIGINT PRIMARY KEY, name TEXT", before = "INSERT INTO t VALUES (2, 'old')",
      make = function() return jsonl '{"id":1,"name":"a"}\n{"id":2}\n', into { key = "id" } end,
      rows = { "1|a", "2|~" }, warning = { '"name"', "line 2", "columns" },
    },
  }
end

local function idle_kinds(step)
  return { "never", table.unpack(step.skip and step.skip.on or {}) }
end

local VARIANTS = {
  { "plain", function() end },
  { "an idle skip", function(step) step.skip = { on = idle_kinds(step) } end },
  { "an idle skip function", function(step)
    local kinds = " " .. table.concat(idle_kinds(step), " ") .. " "
    step.skip = { on = function(err) return kinds:find(" " .. err.kind .. " ") ~= nil end }
  end },
  { "an idle retry", function(step) step.retry = { on = { "never" } } end },
  { "a processor", function(step) step.processor = steps.pass end, sees_all = true },
  { "a processor with fields", function(step) step.processor, step.fields = steps.pass, { "id" } end,
    needs_fields = true },
  { "readers.files", function(step)
    local inner = step.reader
    step.reader = readers.files { glob = support.write("only", ""), reader = function() return inner end }
  end },
  { "readers.chain", function(step) step.reader = readers.chain { step.reader } end },
  { "a list of processors, with concurrent", function(step)
    step.processor = { steps.pass, processors.concurrent { process = steps.pass } }
  end, sees_all = true, is_slow = true },
  { "group and expand", function(step)
    step.processor = {
      processors.group { by = function() return "all" end },
      processors.expand(function(group, emit)
        for _, item in ipairs(group.items) do
          emit(item)
        end
      end),
    }
  end, sees_all = true, regroups = true, is_slow = true },
  { "writers.all", function(step) step.writer = writers.all { step.writer } end },
  { "a staged table", function(step)
    local options = tostring(step.writer):find "^writers%.table" and step.writer._options or {}
    options.staged = true
  end },
  { "rebatch.wrap", function(step)
    step.reader, step.writer = rebatch.wrap(step.reader), rebatch.wrap(step.writer)
  end },
}
local CHUNKS = { 1, 2, 1000, "auto" }

steps.all("whatever its options, with and without #overlap, a job gives the same for", function(world)
  local function outcome(case, change, chunk, overlap)
    if case.table ~= nil then
      world.sql(table.concat({ "DROP TABLE IF EXISTS t",
        case.table and ("CREATE TABLE t (%s)"):format(case.table) or "",
        case.before }, ";"))
    end
    local step = { chunk = chunk, overlap = overlap, skip = case.skip and { on = case.skip } }
    step.reader, step.writer = case.make()
    change(step)
    if case.earlier then
      world.run { reader = case.earlier(), writer = function() end }
    end
    local execution = case.earlier and world.again(step, {}, { next = true }) or world.run(step)
    local found = { rejects = {}, messages = {}, warnings = execution.warnings }
    if execution.error then
      found.error = { kind = execution.error.kind, message = execution.error.message }
      return found
    end
    for index, reject in ipairs(world.repo:rejects(execution.id)) do
      found.rejects[index] = ("%s %s %s %s"):format(reject.phase, reject.kind, reject.line,
        reject.raw and reject.raw:gsub("\n$", ""))
      found.messages[found.rejects[index]] = { reject.message, reject.item }
    end
    table.sort(found.rejects)
    found.rows, found.files = case.rows and world.rows(case.show or { "id", "name" }), case.files and {}
    for name in pairs(case.files or {}) do
      found.files[name] = name:find "%.xlsx$" and files.items(readers.xlsx { path = name }) or support.read(name)
      os.remove(name)
    end
    found.counts = execution.totals.s
    found.counts.commits, found.counts.rollbacks = nil, nil
    return found
  end

  local function check_stated(case, found)
    assert.equal(case.error and case.error[1], found.error and found.error.kind, found.error and found.error.message)
    assert.same({ case.rows, case.files, case.rejects or {} }, { found.rows, found.files, found.rejects })
    assert.equal(case.warning and 1 or 0, #found.warnings, found.warnings[1])
    steps.has(found.warnings[1], table.unpack(case.warning or {}))
    steps.has(found.error and found.error.message, table.unpack(case.error or {}, 2))
  end

  for title, case in pairs(cases(world)) do
    files.it_with(case.module)(title, function()
      local plain = outcome(case, VARIANTS[1][2], 1000, false)
      check_stated(case, plain)
      for number, variant in ipairs(VARIANTS) do
        for setting = 0, 7 do
          local chunk, overlap = CHUNKS[setting % 4 + 1], setting >= 4
          -- A server is slow, so there the variants take turns at the settings. The slow ones always do, and under
          -- a sanitizer all are slow.
          local is_slow = variant.is_slow or os.getenv "REBATCH_SANITIZED"
          local takes_turns = world.pick(is_slow and not os.getenv "REBATCH_SWEEP_ALL", true)
          local has_turn = not takes_turns or (number + #title + setting) % 4 == setting // 4
          if has_turn and not (variant.needs_fields and case.has_no_fields) then
            local found = outcome(case, variant[2], chunk, overlap)
            if variant.sees_all and case.seen_by_lua then
              steps.has(table.remove(found.warnings), table.unpack(case.seen_by_lua))
            end
            if variant.regroups and found.counts then
              assert.equal(found.counts.added, found.counts.filtered)
              found.counts.added, found.counts.filtered = 0, 0
            end
            assert.same(plain, found, ("with %s, chunk %s, overlap %s"):format(variant[1], chunk, overlap))
          end
        end
      end
    end)
  end
end)

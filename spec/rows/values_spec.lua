-- Seeded values of every type go from each reader to each writer, and arrive unchanged or are refused.

local files = require "spec.files.support"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers

local COUNT = 24

local function pick(list)
  return list[math.random(#list)]
end

local function some(count, make)
  local parts = {}
  for index = 1, count do
    parts[index] = make()
  end
  return table.concat(parts)
end

local function digits(count)
  return math.random(9) .. some(count - 1, function() return math.random(0, 9) end)
end

local function hex(bytes)
  return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

local function json_string(text)
  return '"' .. text:gsub('[%c"\\]', function(char) return ("\\u%04x"):format(char:byte()) end) .. '"'
end

local function float_text(value)
  return ("%.16e"):format(value)
end

local function date()
  return ("%04d-%02d-%02d"):format(math.random(1000, 9999), math.random(12), math.random(28))
end

-- Each type has random values, their spelling in text and in JSON, and the columns that hold it.
local TYPES = {
  integer = { sql = { "INTEGER", "BIGINT" }, json = tostring,
    random = function() return pick { math.mininteger, math.maxinteger, 0, math.random(0), math.random(-99, 99) } end },
  number = { sql = { "REAL", "DOUBLE PRECISION" }, text = float_text, json = float_text, exact = false,
    random = function()
      return pick { 0.1, 3.0, 5e-324, 1.7976931348623157e308, (math.random() - 0.5) * 10.0 ^ math.random(-30, 30) }
    end },
  boolean = { sql = { "INTEGER", "BOOLEAN" }, json = tostring, random = function() return math.random(2) == 1 end },
  string = { sql = { "TEXT", "TEXT", "LONGTEXT" }, json = json_string, random = function()
    return some(math.random(4), function()
      return pick { "007", "1e5", "NULL", "\\N", "\\", '"', "'", ",", "a\tb", "a\nb", "a\r\nb", "é", "😀",
        "a b", "a\0b" }
    end)
  end },
  date = { sql = { "TEXT", "DATE" }, json = json_string, random = date },
  timestamp = { sql = { "TIMESTAMP TEXT", "TIMESTAMPTZ", "DATETIME(6)" }, json = json_string, random = function()
    return ("%sT%02d:%02d:%02d%s+00:00"):format(date(), math.random(0, 23), math.random(0, 59), math.random(0, 59),
      pick { "", "." .. digits(math.random(6)):reverse() })
  end },
  decimal = { sql = { "DECIMAL TEXT", "NUMERIC", "DECIMAL(65, 30)" }, json = tostring, random = function()
    return rebatch.decimal(pick { "", "-" } .. digits(math.random(30)) .. "."
      .. digits(math.random(20)):reverse() .. "0")
  end },
  blob = { sql = { "BLOB", "BYTEA", "BLOB" }, text = hex, format = "hex", random = function()
    return some(math.random(6), function() return pick { "a", "\\x", string.char(math.random(0, 255)), "\0" } end)
  end },
  json = { sql = { "JSON TEXT", "JSONB", "JSON" }, random = function()
    return { n = math.random(0), list = { pick { "é", '"', "007" }, math.random(2) == 1, rebatch.null } }
  end },
}
function TYPES.json.json(value)
  return ('{"list":[%s,%s,null],"n":%d}'):format(json_string(value.list[1]), value.list[2], value.n)
end
TYPES.json.text = TYPES.json.json

local function text_of(kind, value)
  return (TYPES[kind].text or tostring)(value)
end

local function file_of(head, values, line_of)
  local lines = { head }
  for id, value in ipairs(values) do
    lines[id + 1] = line_of(id, value) .. "\n"
  end
  return support.write("in", table.concat(lines))
end

local function items_of(values)
  local items = {}
  for id, value in ipairs(values) do
    items[id] = { id = id, v = value }
  end
  return items
end

local function csv_of(kind, values)
  return readers.csv { columns = { id = "integer", v = { kind, format = TYPES[kind].format } },
    path = file_of("id,v\n", values, function(id, value)
      return ('%d,"%s"'):format(id, (text_of(kind, value):gsub('"', '""')))
    end) }
end

steps.all("seeded values", function(world)
  local function declare(kind, name)
    world.fresh("id BIGINT, v " .. world.pick(table.unpack(TYPES[kind].sql)), name)
  end

  local function query(name)
    return readers.sql { query = "SELECT * FROM " .. name, key = "id", exact = true }
  end

  -- Each gives a reader of the values, or nothing if its format cannot say that they have this type.
  local READERS = {
    csv = csv_of,
    fixed = function(kind, values)
      return kind ~= "string" and readers.fixed { unit = "bytes",
        columns = { id = { 1, 2, "integer" }, v = { 3, 99, kind, format = TYPES[kind].format } },
        path = file_of("", values, function(id, value) return ("%2d%97s"):format(id, text_of(kind, value)) end) }
    end,
    jsonl = function(kind, values)
      return TYPES[kind].json and readers.jsonl { exact = TYPES[kind].exact ~= false,
        path = file_of("", values,
          function(id, value) return ('{"id":%d,"v":%s}'):format(id, TYPES[kind].json(value)) end) }
    end,
    sql = function(kind, values)
      if kind == "boolean" and world.dialect ~= "postgresql" or kind == "timestamp" and world.dialect == "mysql" then
        return nil
      end
      declare(kind, "a")
      world.run { reader = csv_of(kind, values), writer = steps.table { name = "a" },
        skip = { on = { "constraint" }, limit = COUNT } }
      return query "a"
    end,
    list = function(kind, values) return kind ~= "blob" and readers.list(items_of(values)) end,
    pages = function(kind, values) return kind ~= "blob" and readers.pages(function() return items_of(values) end) end,
    generator = function(kind, values)
      return kind ~= "blob" and readers.generator(function(state)
        for id, item in ipairs(items_of(values)) do
          state.id = id
          coroutine.yield(item)
        end
      end)
    end,
    files = function(kind, values)
      local inner = csv_of(kind, values)
      return readers.files { glob = "in", reader = function() return inner end }
    end,
  }

  local function read_table()
    local writer, kept = files.collector()
    steps.clean(world.run { reader = query "t", writer = writer })
    return kept
  end

  -- Each gives a writer, and a function that reads its output back.
  local WRITERS = {
    table = function(kind)
      declare(kind)
      return steps.table(), read_table
    end,
    ["a new table"] = function()
      world.fresh()
      return steps.table { create = true }, read_table
    end,
    sql = function(kind)
      declare(kind)
      return writers.sql "INSERT INTO t VALUES (:id, :v)", read_table
    end,
    csv = function(kind)
      return writers.csv { path = "out", columns = { "id", "v" } },
        function() return files.items(readers.csv { path = "out", columns = { id = "integer", v = kind } }) end
    end,
    jsonl = function(kind)
      return writers.jsonl { path = "out" }, function()
        local items = files.items(readers.jsonl { path = "out", exact = TYPES[kind].exact ~= false })
        for _, item in ipairs(kind == "blob" and items or {}) do
          item.v = item.v:match "^\\x(%x*)$":gsub("..", function(pair) return string.char(tonumber(pair, 16)) end)
        end
        return items
      end
    end,
    ["a function"] = function()
      local writer, kept = files.collector()
      return writer, function() return kept end
    end,
  }

  -- All else must arrive. A Lua table is JSON only where a reader's schema, or a column, says so.
  local function may_refuse(kind, value, from, to)
    local has_no_type = from == "list" or from == "pages" or from == "generator"
    return kind == "string" and value:find "\0" and world.dialect == "postgresql"
      or kind == "json" and has_no_type and (to == "csv" or to == "sql" or to == "a new table")
  end

  local function check(kind, values, from, to, processor)
    local reader = READERS[from](kind, values)
    local writer, read_back = WRITERS[to](kind)
    if not reader or not writer then
      return
    end
    local place = ("from %s to %s%s"):format(from, to, processor and ", through Lua" or "")
    local execution = world.run { chunk = 10, reader = reader, processor = processor, writer = writer,
      skip = { on = { "constraint", "encoding" }, limit = COUNT } }
    if execution.error and to == "sql" and kind == "json" and may_refuse(kind, values[1], from, to) then
      return steps.has(execution.error.message, ":v", "is a table")
    end
    assert.same({ place, "COMPLETED" }, { place, execution.error and execution.error.message or execution.status })
    local counts, arrived = execution.totals.s, {}
    for _, warning in ipairs(execution.warnings) do
      assert(counts.written == 0 and warning:find "nothing was written", place .. ": " .. warning)
    end
    for _, item in ipairs(counts.written > 0 and read_back() or {}) do
      arrived[item.id] = item
    end
    assert.equal(counts.written, require("pl.tablex").size(arrived), place)
    for id, value in ipairs(values) do
      if kind == "boolean" and read_back == read_table and world.dialect ~= "postgresql" then
        value = value and 1 or 0
      end
      -- MySQL's DATETIME has no zone, and its DECIMAL always has all its places.
      local was_in_mysql = world.dialect == "mysql" and (read_back == read_table or from == "sql")
      if was_in_mysql and kind == "timestamp" and not (to == "a new table" and arrived[id].v == value) then
        value = value:gsub("%+00:00$", "")
      elseif was_in_mysql and kind == "decimal" then
        value = rebatch.decimal(tostring(value) .. ("0"):rep(30 - #tostring(value):match "%d*$"))
      end
      if arrived[id] or not may_refuse(kind, value, from, to) then
        assert.same({ id = id, v = value }, arrived[id], place)
        assert.is_true(kind ~= "decimal" or tostring(value) == tostring(arrived[id].v), place)
      end
    end
  end

  for kind, about in pairs(TYPES) do
    it("of type " .. kind .. " arrive unchanged or are refused, with #overlap", function()
      math.randomseed(#kind, kind:byte())
      local values = {}
      for id = 1, COUNT do
        values[id] = about.random()
      end
      for from in pairs(READERS) do
        for to in pairs(WRITERS) do
          -- A server is slow, so there the pairs take turns at going through Lua.
          local _ = world.pick(true, (#from + #to) % 2 == 0) and check(kind, values, from, to)
          local _ = world.pick(true, (#from + #to) % 2 == 1) and check(kind, values, from, to, steps.pass)
        end
      end
    end)
  end
end)

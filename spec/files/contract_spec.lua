-- Every built-in reader and writer: fail at each item, restart, and get the stated result. One
-- object serves all its runs, so each is also opened again after it was closed.

local files = require "spec.files.support"
local lfs = require "lfs"
local rebatch = require "rebatch"
local support = require "spec.support"
local workbook = require "spec.files.workbook"

local readers, writers = rebatch.readers, rebatch.writers

local COUNT = 7
local ITEMS = files.numbered(COUNT)
local COLUMNS = { id = "integer", name = "string" }

local function file_of(path, head, format, first, last)
  local text = head
  for id = first or 1, last or COUNT do
    text = text .. format:format(id, id)
  end
  return support.write(path, text)
end

local function three_files()
  file_of("1.in", "id,name\n", "%d,né%d\n", 1, 2)
  file_of("2.in", "id,name\n", "", 1, 0)
  file_of("3.in", "name;id\n", "né%d;%d\n", 3)
  return "*.in"
end

local function csv_of(path)
  return readers.csv { path = path, columns = COLUMNS }
end

local READERS = {
  list = function() return readers.list(ITEMS) end,
  generator = function()
    return readers.generator(function(state)
      for id = (state.id or 0) + 1, COUNT do
        state.id = id
        coroutine.yield(ITEMS[id])
      end
    end)
  end,
  pages = function()
    return readers.pages(function(cursor)
      local first = cursor or 1
      return table.move(ITEMS, first, math.min(first + 2, COUNT), 1, {}), first + 3 <= COUNT and first + 3 or nil
    end)
  end,
  sql = function()
    return readers.sql { key = "id", query = "WITH RECURSIVE n(id) AS (SELECT 1 UNION SELECT id + 1 FROM n WHERE"
      .. (" id < %d) SELECT id, 'né' || id AS name FROM n"):format(COUNT) }
  end,
  csv = function() return csv_of(file_of("in", "\xEF\xBB\xBFtitle\r\nid,x,name\r\n", '%d,"a\nb",né%d\r\n\r\n')) end,
  ["csv, gzipped"] = function()
    return csv_of(support.write("in", files.gzip(support.read(file_of("in", "id,name\n", "%d,né%d\n")))))
  end,
  ["csv, converted"] = function()
    return readers.csv { path = file_of("in", "id,name\r", "%d,n\xE9%d\r"), columns = COLUMNS, encoding = "latin1" }
  end,
  file = function() return readers.file { path = file_of("in", "", '{"id":%d,"name":"né%d"}\n') } end,
  json = function()
    local elements = support.read(file_of("in", "", ',{"id":%d,"name":"né%d"}')):sub(2)
    return readers.json { path = support.write("in", "[" .. elements .. "]") }
  end,
  jsonl = function() return readers.jsonl { path = file_of("in", "", '{"id":%d,"name":"né%d"}\n') } end,
  fixed = function()
    local columns = { id = { 1, 3, "integer" }, name = { 4, 9 } }
    return readers.fixed { path = file_of("in", "", "%3dné%d\n"), columns = columns }
  end,
  xlsx = function()
    local rows = { { "id", "name" } }
    for id = 1, COUNT do
      rows[2 * id], rows[2 * id + 1] = {}, { id, "né" .. id }
    end
    return readers.xlsx { path = support.write("in", workbook.file { rows }) }
  end,
  xml = function()
    return readers.xml { path = file_of("in", "", '<r id="%d"><name>né%d</name></r>\n'), element = "r",
      columns = COLUMNS }
  end,
  lines = function() return readers.lines { path = file_of("in", "", "%d né%d\n") } end,
  chain = function()
    return readers.chain { csv_of(file_of("in", "id,name\n", "%d,né%d\n", 1, 6)), readers.list { ITEMS[7] } }
  end,
  files = function()
    for id = 1, COUNT do
      support.write(("%d né%d"):format(id, id), "")
    end
    return readers.files { glob = "* n*" }
  end,
  ["files, with a reader"] = function() return readers.files { glob = three_files(), reader = csv_of } end,
  ["files, with a reader that resumes by count"] = function()
    return readers.files { glob = three_files(), reader = function(path)
      local left = files.items(csv_of(path))
      return { resume = "count", read = function() return table.remove(left, 1) end }
    end }
  end,
}

local function footer(part)
  return ("%d %d %s"):format(part.number, part.count, part.totals.id)
end

local function by_parity(item)
  return item.id % 2 == 0 and "even" or "odd"
end

local WRITERS = {
  table = function() return writers.table { name = "t" } end,
  sql = function() return writers.sql "INSERT INTO t VALUES (:id, :name)" end,
  csv = function() return writers.csv { path = "out/a.csv", footer = footer, totals = { "id" } } end,
  ["csv, in gzipped parts"] = function()
    return writers.csv { path = "out/{part}.csv.gz", max_items = 2, footer = footer, totals = { "id" } }
  end,
  file = function() return writers.file { path = function() return "out/a.csv" end } end,
  fixed = function()
    return writers.fixed { path = "out/a", columns = { id = { 1, 2 }, name = { 3, 6 } }, encoding = "cp1252" }
  end,
  json = function() return writers.json { path = "out/{part}.json", max_items = 6 } end,
  jsonl = function() return writers.jsonl { path = "out/{part}.jsonl", max_items = 4 } end,
  xlsx = function() return writers.xlsx { path = "out/{part}.xlsx", max_items = 6 } end,
  xml = function() return writers.xml { path = "out/a.xml" } end,
  lines = function() return writers.lines { path = "out/a.txt", header = "top" } end,
  all = function() return writers.all { writers.csv { path = "out/a.csv" }, writers.table { name = "t" } } end,
  each = function() return writers.each(function(item) return { item } end, writers.csv { path = "out/a.csv" }) end,
  route = function()
    return writers.route { by = by_parity,
      to = { even = writers.jsonl { path = "out/even" }, odd = writers.table { name = "t" } } }
  end,
}

local function lines_of(format, ...)
  local text = ""
  for _, id in ipairs { ... } do
    text = text .. format:format(id, id)
  end
  return text
end

local CSV, JSON = "%d,né%d\n", '{"id":%d,"name":"né%d"}\n'
local ALL_AS_CSV = "id,name\n" .. lines_of(CSV, 1, 2, 3, 4, 5, 6, 7)

-- What each writer leaves, with packed files unpacked and workbooks read.
local WRITTEN = {
  table = { rows = ITEMS, files = {} },
  sql = { rows = ITEMS, files = {} },
  csv = { rows = {}, files = { ["a.csv"] = ALL_AS_CSV .. "1 7 28\n" } },
  ["csv, in gzipped parts"] = { rows = {}, files = {
    ["1.csv.gz"] = "id,name\n1,né1\n2,né2\n1 2 3\n", ["2.csv.gz"] = "id,name\n3,né3\n4,né4\n2 2 7\n",
    ["3.csv.gz"] = "id,name\n5,né5\n6,né6\n3 2 11\n", ["4.csv.gz"] = "id,name\n7,né7\n4 1 7\n",
  } },
  file = { rows = {}, files = { ["a.csv"] = ALL_AS_CSV } },
  fixed = { rows = {}, files = { a = lines_of("%2dn\xE9%d \n", 1, 2, 3, 4, 5, 6, 7) } },
  json = { rows = {}, files = { ["2.json"] = "[\n" .. lines_of(JSON, 7) .. "]\n",
    ["1.json"] = "[\n" .. lines_of(JSON, 1, 2, 3, 4, 5):gsub("\n", ",\n") .. lines_of(JSON, 6) .. "]\n" } },
  jsonl = { rows = {}, files = { ["1.jsonl"] = lines_of(JSON, 1, 2, 3, 4), ["2.jsonl"] = lines_of(JSON, 5, 6, 7) } },
  xlsx = { rows = {}, files = { ["1.xlsx"] = files.numbered(6), ["2.xlsx"] = { ITEMS[7] } } },
  xml = { rows = {}, files = { ["a.xml"] = '<?xml version="1.0" encoding="UTF-8"?>\n<rows>\n'
    .. lines_of("  <row><id>%d</id><name>né%d</name></row>\n", 1, 2, 3, 4, 5, 6, 7) .. "</rows>\n" } },
  lines = { rows = {}, files = { ["a.txt"] = "top\nné1\nné2\nné3\nné4\nné5\nné6\nné7\n" } },
  all = { rows = ITEMS, files = { ["a.csv"] = ALL_AS_CSV } },
  each = { rows = {}, files = { ["a.csv"] = ALL_AS_CSV } },
  route = { rows = { ITEMS[1], ITEMS[3], ITEMS[5], ITEMS[7] }, files = { even = lines_of(JSON, 2, 4, 6) } },
}

local MODULES = { xlsx = "xlsx", xml = "xml" }

describe("the component contract", function()
  files.in_scratch_folder()

  it("is tried on every built-in reader and writer", function()
    for built_in, tried in pairs { [readers] = READERS, [writers] = WRITERS } do
      for name in pairs(built_in) do
        assert.is_function(tried[name], name)
      end
    end
  end)

  for name, make in pairs(READERS) do
    files.it_with(MODULES[name])("holds for readers." .. name, function()
      local reader = make()
      for chunk = 1, 3 do
        for failing = 0, COUNT do
          files.reset()
          local writer, kept = files.collector()
          local step = { chunk = chunk, reader = reader, processor = files.fail_at(failing), writer = writer }
          local _ = failing > 0 and files.fails(step, "planted")
          assert.equal(COUNT, assert(files.run(step)).totals.copy.read)
          for index, item in ipairs(kept) do
            kept[index] = type(item) == "string" and { id = tonumber(item:sub(1, 1)), name = item:sub(3) } or item
          end
          assert.same(ITEMS, kept)
        end
      end
    end)
  end

  -- A failure in the processor comes before the chunk's write, and one in a second writer after it.
  local function outcome(writer, failing, after_write)
    files.reset()
    lfs.mkdir "out"
    local fail = files.fail_at(failing)
    local items = files.numbered(COUNT)
    for _, item in ipairs(items) do
      setmetatable(item, { __tostring = function() return item.name end })
    end
    local job = rebatch.job { name = "contract", steps = {
      { name = "schema", tasklet = rebatch.tasklets.sql "CREATE TABLE t(id, name)" },
      { name = "copy", chunk = 3, reader = readers.list(items), processor = not after_write and fail or nil,
        writer = not after_write and writer or writers.all { writer, function(chunk)
          for _, item in ipairs(chunk) do
            fail(item)
          end
        end } },
    } }
    if failing > 0 then
      assert.equal("planted", select(2, files.repo:run(job)).execution.error.kind)
    end
    assert(files.repo:run(job))
    local result = { files = files.contents "out", rows = files.repo:query "SELECT * FROM t" }
    for name, text in pairs(result.files) do
      result.files[name] = name:find "%.gz$" and files.gunzip("out/" .. name)
        or name:find "%.xlsx$" and files.items(readers.xlsx { path = "out/" .. name }) or text
      os.remove("out/" .. name)
    end
    return result
  end

  for name, make in pairs(WRITERS) do
    files.it_with(name == "xlsx" and name)("holds for writers." .. name, function()
      local writer = make()
      for failing = 0, COUNT do
        assert.same(WRITTEN[name], outcome(writer, failing, false))
        assert.same(WRITTEN[name], outcome(writer, failing, true))
      end
    end)
  end
end)

-- A job for each built-in reader and writer, which components.sql has half finished. Like that file, it
-- must never be brought up to date.

local rebatch = require "rebatch"

local readers, writers = rebatch.readers, rebatch.writers

local COUNT = 7
local COLUMNS = { id = "integer", name = "string" }

local function item(id)
  return { id = id, name = "né" .. id }
end

local function items()
  local list = {}
  for id = 1, COUNT do
    list[id] = item(id)
  end
  return list
end

local function write(path, head, format, first, last)
  local file <close> = assert(io.open(path, "wb"))
  file:write(head)
  for id = first or 1, last or COUNT do
    file:write(format:format(id, id))
  end
end

local function write_input()
  write("in.csv", "id,name\n", "%d,né%d\n")
  write("latin.csv", "name;id\r\n", "n\xE9%d;%d\r\n")
  write("in.jsonl", "", '{"id":%d,"name":"né%d"}\n')
  write("in.txt", "", "%d né%d\n")
  assert(os.execute "gzip -n < in.csv > in.csv.gz")
  for id = 1, COUNT do
    write(("%d né%d"):format(id, id), "", "")
  end
  for number = 1, 3 do
    write(number .. ".part", "id,name\n", "%d,né%d\n", 3 * number - 2, math.min(3 * number, COUNT))
  end
end

local function query(key)
  return readers.sql { key = key, query = "SELECT id, 'né' || id AS name, CAST(id AS BLOB) AS bytes, id / 4.0 AS part"
    .. " FROM (WITH RECURSIVE n(id) AS (SELECT 1 UNION SELECT id + 1 FROM n WHERE id < 7) SELECT id FROM n)" }
end

local function counting()
  local reader = readers.generator(function()
    for id = 1, COUNT do
      coroutine.yield(item(id))
    end
  end)
  reader.resume = "count"
  return reader
end

local READERS = {
  csv = readers.csv { path = "in.csv", columns = COLUMNS },
  csv_gzipped = readers.csv { path = "in.csv.gz" },
  csv_converted = readers.csv { path = "latin.csv", encoding = "latin1", columns = COLUMNS },
  jsonl = readers.jsonl { path = "in.jsonl" },
  lines = readers.lines { path = "in.txt" },
  fixed = readers.fixed { path = "in.txt", columns = { id = { 1, 1, "integer" }, name = { 3, 5 } } },
  files = readers.files { glob = "* n*" },
  files_read = readers.files { glob = "*.part", reader = function(path) return readers.csv { path = path } end },
  sql = query "id",
  sql_by_several = query { "part", "name" },
  sql_by_blob = query "bytes",
  list = readers.list(items()),
  pages = readers.pages(function(cursor)
    local first = cursor and cursor.first or 1
    return table.move(items(), first, math.min(first + 2, COUNT), 1, {}), first < COUNT and { first = first + 3 } or nil
  end),
  generator = readers.generator(function(state)
    for id = (state.id or 0) + 1, COUNT do
      state.id = id
      coroutine.yield(item(id))
    end
  end),
  generator_counted = counting(),
}

local function footer(part)
  return ("%d in all, %s"):format(part.count, part.totals.id)
end

local WRITERS = {
  table = writers.table { name = "plain", create = true },
  table_upsert = writers.table { name = "keyed", create = true, key = "id", columns = { "id", "name" } },
  sql = writers.sql "INSERT INTO seen VALUES ('statement', :id, :name)",
  csv = writers.csv { path = "out.csv", totals = { "id" }, footer = footer },
  csv_parts = writers.csv { path = "out-{part}.csv.gz", max_items = 3, columns = { "name", "id" }, delimiter = ";" },
  jsonl = writers.jsonl { path = "out.jsonl", totals = { "id" }, footer = footer },
  lines = writers.lines { path = "out.txt", header = "top" },
  all = writers.all { writers.table { name = "of_all", create = true }, writers.csv { path = "out-all.csv" } },
  route = writers.route { by = function(row) return ({ [6] = "six", [7] = "seven" })[row.id] or "rest" end, to = {
    rest = writers.jsonl { path = "out-rest.jsonl" }, six = writers.csv { path = "out-six.csv" },
    seven = writers.table { name = "of_route", create = true },
  } },
}

-- With `fail`, it fails at the fifth item, when four are committed.
local function job(name, reader, writer)
  return rebatch.job {
    name = name,
    params = { fail = { type = "boolean", default = false, identifying = false } },
    steps = {
      { name = "schema", tasklet = rebatch.tasklets.sql "CREATE TABLE IF NOT EXISTS seen (job, id INTEGER, name)" },
      { name = "copy", chunk = 2, reader = reader, writer = writer, processor = function(given, ctx)
        local row = type(given) == "string" and { id = tonumber(given:sub(1, 1)), name = given:sub(3) } or given
        assert(not ctx.params.fail or tonumber(row.id) ~= 5, "failed on purpose")
        return name == "writers.lines" and row.name or row
      end },
    },
  }
end

local jobs = {}
for name, reader in pairs(READERS) do
  jobs["readers." .. name] = job("readers." .. name, reader,
    writers.sql(("INSERT INTO seen VALUES ('readers.%s', :id, :name)"):format(name)))
end
for name, writer in pairs(WRITERS) do
  jobs["writers." .. name] = job("writers." .. name, readers.list(items()), writer)
end

return { jobs = jobs, write_input = write_input }

-- What the benchmark runs, in groups. A case has a `name`, a `command` to time, and a `check` of its output;
-- it may have a `prepare`, a `status` other than 0, and a `target` ratio to the case named `against`. With a `part`,
-- the command writes to that `file` how many seconds that part of it took.

local support = require "spec.support"
local workload = require "spec.bench.workload"

local HERE = support.root .. "/spec/bench/"
local SERVER, DUCKDB = os.getenv "REBATCH_TEST_POSTGRES", os.getenv "DUCKDB"
local OTHER = os.getenv "OTHER" ~= "" and os.getenv "OTHER"

local function output_of(command, status)
  local result = support.run(command)
  assert(result.status == (status or 0), result.err)
  return result.out
end

local function sqlite(sql) return output_of { "sqlite3", "bench.db", sql } end
local function psql(sql) return output_of { "psql", "-qAtX", "-v", "ON_ERROR_STOP=1", "-c", sql, SERVER } end

local function expect(found, format, ...)
  local expected = format:format(...) .. "\n"
  assert(found == expected, ("wrong output: expected %s, found %s"):format(expected, found))
end

local function holds_all(query, data)
  return function() expect(query "SELECT count(*), sum(id) FROM products", "%d|%d", data.all.rows, data.all.ids) end
end

local function holds_processed(query, data)
  return function()
    expect(query [[SELECT count(*), sum(id), sum(CAST(round(total * 100) AS BIGINT)) FROM products
      WHERE category = upper(category)]], "%d|%d|%d", data.kept.rows, data.kept.ids, data.kept.cents)
  end
end

local function wal_table()
  sqlite(("PRAGMA journal_mode = WAL; CREATE TABLE products (%s, total REAL)"):format(workload.COLUMNS:format "REAL"))
end

local function w(data, variables, location)
  return ("env %s %s"):format(variables or "", support.command {
    support.rebatch, "run", HERE .. "job.lua", "input=" .. data.path, "-q", "--repo", location or "bench.db",
  })
end

local function yardstick(name, data)
  return {
    name = name, check = holds_all(sqlite, data),
    prepare = function() sqlite(("CREATE TABLE products (%s)"):format(workload.COLUMNS:format "REAL")) end,
    command = { "sqlite3", "bench.db", (".import --csv --skip 1 '%s' products"):format(data.path) },
  }
end

local function processed(name, data, command, against, target)
  return {
    name = name, command = command, against = against, target = target, prepare = wal_table,
    check = holds_processed(sqlite, data),
  }
end

local groups = {
  order = { "sqlite", "options", "files", "postgres", "mysql", "load", "formats", "loops", "resume", "scale", "history",
    "partitions", "service", "cursors", "inbox", "staging" },
  cursors = require "spec.bench.cursors",
  formats = require "spec.bench.formats",
  inbox = require("spec.bench.loads").inbox,
  load = require "spec.bench.one_line"(yardstick),
  mysql = require "spec.bench.mysql"(w),
  service = require "spec.bench.service",
  staging = require("spec.bench.loads").staging,
}

local IMPORT = "sqlite3 .import"

function groups.sqlite(input)
  local data = input(1)
  local raw = processed("W, no processor", data, w(data, "NO_PROCESSOR=1"), IMPORT, 0.55)
  raw.check = holds_all(sqlite, data)
  local cases = {
    yardstick(IMPORT, data),
    processed("W", data, w(data), IMPORT, 0.75),
    processed("W with fields", data, w(data, "FIELDS=1"), IMPORT, 0.6),
    raw,
    processed("W, overlap = false", data, w(data, "NO_OVERLAP=1"), IMPORT),
  }
  if OTHER then
    local command = w(data):gsub(support.rebatch:gsub("%p", "%%%0"), OTHER)
    cases[#cases + 1] = processed("W, by the other build", data, command, "W")
  end
  return cases
end

-- One row in each thousand is in the table already, and so is refused.
local function with_refusals(data)
  local case = processed("W, a refused row in each chunk", data, w(data, "SKIP=1"), "W", 1.5)
  function case.prepare()
    wal_table()
    sqlite(("INSERT INTO products (id) SELECT value FROM generate_series(500, %d, 1000)"):format(data.all.rows))
  end
  function case.check()
    local sql = [[SELECT count(sku) + (SELECT count(*) FROM rebatch_reject), sum(id * (sku IS NOT NULL))
      + (SELECT sum(line - 1) FROM rebatch_reject), (SELECT count(*) > 0 FROM rebatch_reject) FROM products]]
    expect(sqlite(sql), "%d|%d|1", data.kept.rows, data.kept.ids)
  end
  return case
end

-- The same rows in another form, made once.
local function converted(data, extension, command)
  local path = data.path:gsub("csv$", extension)
  local _ = support.exists(path) or output_of(command(path))
  return { path = path, all = data.all, kept = data.kept }
end

function groups.options(input)
  local data = input(1)
  local json = converted(data, "jsonl", function(path)
    return ("%s && mv out.jsonl %s"):format(w(data, "NO_PROCESSOR=1 WRITER=jsonl", ":memory:"), support.quote(path))
  end)
  return {
    processed("W", data, w(data)),
    processed("W, an idle skip", data, w(data, "SKIP=1"), "W", 1.15),
    processed("W, an idle retry", data, w(data, "RETRY=1"), "W", 1.15),
    processed("W inside readers.files", data, w(data, "READER=files"), "W", 1.15),
    processed("W inside writers.all", data, w(data, "WRITER=all"), "W", 1.15),
    with_refusals(data),
    processed("W from JSON Lines", data, w(json, "READER=jsonl"), "W", 1.5),
  }
end

function groups.loops(input)
  local data, few = input(1), input(0.01)
  return {
    yardstick(IMPORT, data),
    processed("W, chunk 100", data, w(data, "CHUNK=100"), IMPORT),
    processed("Python loop", data, { "python3", HERE .. "python_loop.py", data.path, "bench.db" }, IMPORT),
    processed("Lua loop", data, { "lua5.4", HERE .. "lua_loop.lua", data.path, "bench.db" }, IMPORT),
    yardstick(IMPORT .. ", 1% of the rows", few),
    processed("W, chunk 1, 1% of the rows", few, w(few, "CHUNK=1"), IMPORT .. ", 1% of the rows"),
  }
end

function groups.files(input)
  local data = input(1)
  local function check()
    local rows, ids, cents = 0, 0, 0
    for line in io.lines "out.jsonl" do
      assert(line:find '"category":"%u+"', line)
      rows, ids = rows + 1, ids + tonumber(line:match '"id":(%d+)')
      cents = cents + math.floor(tonumber(line:match '"total":([%d.]+)') * 100 + 0.5)
    end
    expect(("%d|%d|%d\n"):format(rows, ids, cents), "%d|%d|%d", data.kept.rows, data.kept.ids, data.kept.cents)
  end
  local function check_csv()
    expect(output_of "awk -F, 'NR > 1 { sum += $1 } END { printf \"%d|%.0f\\n\", NR - 1, sum }' out.csv", "%d|%d",
      data.all.rows, data.all.ids)
  end
  local duckdb = ([[COPY (SELECT * REPLACE (upper(category) AS category), price * qty AS total FROM read_csv('%s')
    WHERE qty <> 0) TO 'out.jsonl']]):format(data.path)
  local stored = converted(data, "db", function(path)
    return { "sqlite3", path, ("CREATE TABLE products (%s)"):format(workload.COLUMNS:format "REAL"),
      (".import --csv --skip 1 '%s' products"):format(data.path) }
  end)
  return {
    { name = "DuckDB", command = { DUCKDB, "-c", duckdb }, check = check },
    { name = "W into JSON Lines, fields, auto", command = w(data, "WRITER=jsonl FIELDS=1 CHUNK=auto"), check = check,
      against = "DuckDB", target = 0.9 },
    { name = "W into JSON Lines", command = w(data, "WRITER=jsonl"), check = check, against = "DuckDB" },
    { name = "sqlite3 -csv", check = check_csv,
      command = support.command { "sqlite3", "-csv", "-header", stored.path, "SELECT * FROM products" }
        .. " > out.csv" },
    { name = "a SQLite table to CSV, auto", command = w(stored, "READER=sql WRITER=csv NO_PROCESSOR=1 CHUNK=auto"),
      check = check_csv, against = "sqlite3 -csv", target = 1 },
    { name = "a SQLite table to CSV", command = w(stored, "READER=sql WRITER=csv NO_PROCESSOR=1"),
      check = check_csv, against = "sqlite3 -csv" },
  }
end

function groups.postgres(input)
  local data = input(1)
  local function fresh_table(more)
    return function()
      psql(("SET client_min_messages = error; DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
        .. " CREATE TABLE products (%s%s)"):format(workload.COLUMNS:format "DOUBLE PRECISION", more))
      psql "CHECKPOINT"
    end
  end
  local function into_server(name, variables, target)
    return {
      name = name, prepare = fresh_table ", total DOUBLE PRECISION", command = w(data, variables, SERVER),
      check = holds_processed(psql, data), against = "psql \\copy", target = target,
    }
  end
  return {
    { name = "psql \\copy", prepare = fresh_table "", check = holds_all(psql, data),
      command = { "psql", "-qX", "-c", ("\\copy products FROM '%s' CSV HEADER"):format(data.path), SERVER } },
    into_server("W into PostgreSQL, fields, auto", "FIELDS=1 CHUNK=auto", 1.1),
    into_server("W into PostgreSQL"),
  }
end

function groups.resume(input)
  local data = input(1)
  local function failed_after(rows)
    return function()
      wal_table()
      output_of(w(data, "FAIL_AT=" .. rows + 1), 1)
    end
  end
  local late = processed("resume at 99.9%", data, w(data), "W", 0.03)
  late.prepare = failed_after(data.all.rows - 1000)
  return {
    processed("W", data, w(data)),
    late,
    { name = "resume at 0.1%, for as many rows", prepare = failed_after(1000), command = w(data, "STOP_AT=2000"),
      status = 3, against = "resume at 99.9%",
      check = function() expect(sqlite "SELECT sum(read_count) FROM rebatch_step", "2000") end },
  }
end

function groups.scale(input)
  local data, many = input(1), input(10)
  return {
    processed("W", data, w(data)),
    processed("W, ten times the rows", many, w(many), "W", 11),
    processed("the same, auto", many, w(many, "CHUNK=auto"), "W"),
  }
end

-- Copies of one real execution, each of an instance of its own.
local function fill_history(count)
  local function copy(name, changes)
    local columns = sqlite(("SELECT group_concat(name) FROM pragma_table_info('%s')"):format(name)):gsub("%s", "")
    return ("INSERT INTO %s SELECT %s FROM %s, generate_series(2, %d);"):format(name, columns:gsub("[%w_]+", changes),
      name, count)
  end
  local key, params = "instance_key || value", [['{input="' || value || '"}']]
  sqlite(copy("rebatch_instance", { id = "value", params = params, instance_key = key })
    .. copy("rebatch_execution", { id = "value", instance_id = "value", params = params })
    .. copy("rebatch_step", { id = "value", instance_id = "value", execution_id = "value", step = "rebatch_step.step" })
    .. copy("rebatch_checkpoint", { instance_key = key, step = "rebatch_checkpoint.step" })
    .. copy("rebatch_visit", { instance_id = "value", step = "rebatch_visit.step" }))
end

function groups.history(input)
  local data, cases = input(0.00001), {}
  for _, count in ipairs { 1, 100000 } do
    local function prepare()
      wal_table()
      output_of(w(data))
      sqlite "DELETE FROM products"
      fill_history(count)
    end
    local stored = count == 1 and ", 1 execution stored" or ", 100,000 stored"
    local function against(name) return count > 1 and name .. ", 1 execution stored" or nil end
    cases[#cases + 1] = {
      name = "launch" .. stored, prepare = prepare, command = w(data) .. " --next",
      check = holds_processed(sqlite, data), against = against "launch", target = count > 1 and 2 or nil,
    }
    cases[#cases + 1] = {
      name = "list" .. stored, prepare = prepare, against = against "list", target = count > 1 and 2 or nil,
      command = support.command { support.rebatch, "list", "--repo", "bench.db" } .. " > list.txt",
      check = function() assert(support.read("list.txt"):find(("\n *%d  w "):format(count))) end,
    }
  end
  return cases
end

function groups.partitions()
  local items, cases = 80000, {}
  for workers = 1, 2 do
    cases[workers] = {
      name = ("CPU-heavy parts, workers = %d"):format(workers), prepare = wal_table,
      command = { support.rebatch, "run", HERE .. "heavy_job.lua", "items=" .. items, "--workers", workers, "-q",
        "--repo", "bench.db" },
      check = holds_all(sqlite, { all = { rows = items, ids = items * (items + 1) // 2 } }),
      against = cases[1] and cases[1].name, target = cases[1] and 1 / 1.7,
    }
  end
  return cases
end

return groups

-- What the benchmark runs, in groups. A case has a `name`, a `command` to time, and a `check` of its output;
-- it may have a `prepare`, a `status` other than 0, and a `target` ratio to the case named `against`.

local support = require "spec.support"
local workload = require "spec.bench.workload"

local HERE = support.root .. "/spec/bench/"
local SERVER = os.getenv "REBATCH_TEST_POSTGRES"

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

local groups = { order = { "sqlite", "files", "postgres", "resume", "scale", "history", "partitions" } }

function groups.sqlite(input)
  local data, few, import = input(1), input(0.01), "sqlite3 .import"
  local raw = processed("W, no processor", data, w(data, "NO_PROCESSOR=1"), import, 0.65)
  raw.check = holds_all(sqlite, data)
  return {
    yardstick(import, data),
    processed("W", data, w(data), import, 0.85),
    processed("W, overlap = false", data, w(data, "NO_OVERLAP=1"), import, 1.3),
    raw,
    processed("W, chunk 100", data, w(data, "CHUNK=100"), import),
    processed("Python loop", data, { "python3", HERE .. "python_loop.py", data.path, "bench.db" }, import),
    processed("Lua loop", data, { "lua5.4", HERE .. "lua_loop.lua", data.path, "bench.db" }, import),
    yardstick(import .. ", 1% of the rows", few),
    processed("W, chunk 1, 1% of the rows", few, w(few, "CHUNK=1"), import .. ", 1% of the rows"),
  }
end

function groups.files(input)
  local data = input(1)
  local function check()
    local rows, ids, cents = 0, 0, 0
    for line in io.lines "out.jsonl" do
      assert(line:find '"category": ?"%u+"', line)
      rows, ids = rows + 1, ids + tonumber(line:match '"id": ?(%d+)')
      cents = cents + math.floor(tonumber(line:match '"total": ?([%d.]+)') * 100 + 0.5)
    end
    expect(("%d|%d|%d\n"):format(rows, ids, cents), "%d|%d|%d", data.kept.rows, data.kept.ids, data.kept.cents)
  end
  local miller = support.command {
    "mlr", "--icsv", "--ojsonl", "filter", "$qty != 0", "then", "put",
    "$total = $price * $qty; $category = toupper($category)", data.path,
  }
  return {
    { name = "Miller", command = miller .. " > out.jsonl", check = check },
    { name = "W into JSON Lines", command = w(data, "JSONL=1"), check = check, against = "Miller", target = 0.4 },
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
    into_server("W into PostgreSQL", nil, 1.5),
    into_server("W into PostgreSQL, chunk 10,000", "CHUNK=10000"),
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
  return { processed("W", data, w(data)), processed("W, ten times the rows", many, w(many), "W", 11) }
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

-- The cases of loads that repeat: an inbox with nothing new, and staged tables. cases.lua says what a case is.

local support = require "spec.support"
local workload = require "spec.bench.workload"

local JOB = support.root .. "/spec/bench/loads_job.lua"
local SERVER = os.getenv "REBATCH_TEST_POSTGRES"

local function output_of(command)
  local result = support.run(command)
  assert(result.status == 0, result.err)
  return result.out
end

local function sqlite(sql) return output_of { "sqlite3", "bench.db", sql } end
local function psql(sql) return output_of { "psql", "-qAtX", "-v", "ON_ERROR_STOP=1", "-c", sql, SERVER } end

local function run(way, input, location)
  return ("env WAY=%s %s"):format(way, support.command {
    support.rebatch, "run", JOB, "input=" .. input, "-q", "--next", "--repo", location or "bench.db",
  })
end

local groups = {}

-- The files have one content, so that a real run enters them all in the ledger, and loads only the first.
function groups.inbox(input)
  local data = input(0.1)
  local count, folder = data.all.rows, data.path .. ".inbox"
  output_of { "mkdir", "-p", folder .. "/empty", folder .. "/full" }
  for number = 1, count do
    support.write(("%s/full/%07d.csv"):format(folder, number), "id,price,qty\n1,1,1\n")
  end
  output_of(run("inbox", folder .. "/full/*.csv", folder .. "/full.db"))
  output_of(run("inbox", folder .. "/empty/*.csv", folder .. "/empty.db"))
  local function night(name, ledger, files, against)
    return {
      name = "nothing new, " .. name, command = run("inbox", ("%s/%s/*.csv"):format(folder, files)), against = against,
      prepare = function() output_of { "cp", ("%s/%s.db"):format(folder, ledger), "bench.db" } end,
      check = function()
        assert(sqlite [[SELECT count(*), (SELECT count(*) FROM rebatch_step WHERE execution_id = 2)
          FROM rebatch_ledger WHERE name = 'inbox:load']] == ("%d|1\n"):format(ledger == "full" and count or 0))
      end,
    }
  end
  local none = night("an empty ledger", "empty", "empty")
  return {
    none,
    night(("%d files in the ledger, moved away"):format(count), "full", "empty", none.name),
    night(("%d files in the ledger and in the folder"):format(count), "full", "full", none.name),
  }
end

local function staging(data, title, query, location, reset, float)
  local cases = {}
  local function add(name, way, old_rows)
    name = ("%s, %s"):format(title, name)
    cases[#cases + 1] = {
      name = name, command = run(way, data.path, location), against = cases[1] and cases[1].name,
      prepare = function()
        query(("%s; CREATE TABLE products (%s)"):format(reset, workload.COLUMNS:format(float)))
        if old_rows == "all" then
          output_of(run("direct", data.path, location))
        elseif old_rows then
          query "INSERT INTO products (id) VALUES (0)"
        end
      end,
      check = function()
        assert(query "SELECT count(price), sum(id) FROM products" == ("%d|%d\n"):format(data.all.rows, data.all.ids))
      end,
      part = way ~= "direct" and { name = "its publication", file = "publication.txt" } or nil,
    }
  end
  add("not staged", "direct")
  add("staged, an empty table", "staged")
  add("an inbox, an empty table", "inbox")
  add("staged, a table with a row", "staged", "one")
  add("replacing as many rows", "replace", "all")
  add("replacing as many by key", "mirror", "all")
  return cases
end

function groups.staging(input)
  local cases = staging(input(1), "SQLite", sqlite, nil, "PRAGMA journal_mode = WAL", "REAL")
  local more = SERVER and staging(input(1), "PostgreSQL", psql, SERVER,
    "DROP SCHEMA public CASCADE; CREATE SCHEMA public", "DOUBLE PRECISION") or {}
  return table.move(more, 1, #more, #cases + 1, cases)
end

return groups

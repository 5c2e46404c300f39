-- What a cursor adds to a copy of a table, and what a night with few changes costs.

local support = require "spec.support"

local JOB = [[
  local rebatch = require "rebatch"
  return rebatch.job { name = "sync", steps = { { name = "copy",
    reader = rebatch.readers.sql { database = "source.db", query = "SELECT * FROM orders", key = "id",
      cursor = os.getenv "CURSOR" and { column = "at" } },
    writer = rebatch.writers.table { name = "orders", create = true } } } }]]

local function run(command)
  local result = support.run(command)
  assert(result.status == 0, result.err)
  return result.out
end

local function case(name, rows, options)
  local command = { "env", options.plain and "PLAIN=1" or "CURSOR=1", support.rebatch, "run", "job.lua", "--next", "-q",
    "--repo", "bench.db" }
  return {
    name = name, command = command, against = not options.plain and "a copy of a table" or nil,
    prepare = function()
      support.write("job.lua", JOB)
      run { "sqlite3", "source.db", ([[CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, at TEXT);
        INSERT INTO orders SELECT value, 'item ' || value, datetime(1500000000 + value * %d, 'unixepoch')
        FROM generate_series(1, %d); CREATE INDEX by_change ON orders (at)]]):format(options.apart, rows) }
      if options.changed then
        run(command)
        run { "sqlite3", "source.db", ("UPDATE orders SET at = datetime() WHERE id %% 2 = 0 AND id <= %d"):format(
          2 * options.changed) }
      end
    end,
    check = function()
      local count = tonumber(run { "sqlite3", "bench.db", "SELECT count(*) FROM orders" })
      assert(count == rows + (options.changed or 0), "wrong count of rows")
    end,
  }
end

return function(input)
  local rows = input(1).all.rows
  return {
    case("a copy of a table", rows, { plain = true, apart = 10 }),
    case("the same with a cursor", rows, { apart = 10 }),
    case("the same with all stamps tied", rows, { apart = 0 }),
    case("a night with 1 row in 2,000 changed", rows, { apart = 10, changed = rows // 2000 }),
    case("a quiet night with all stamps tied", rows, { apart = 0, changed = 0 }),
  }
end

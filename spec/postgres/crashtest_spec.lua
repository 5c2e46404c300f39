local cli = require "spec.cli.helper"
local support = require "spec.support"

local SERVER = os.getenv "REBATCH_TEST_POSTGRES"

local function psql(sql, url)
  local result = support.run { "psql", "-qAtX", "-v", "ON_ERROR_STOP=1", "-c", sql, url or SERVER }
  assert(result.status == 0, result.err)
  return result.out
end

describe("rebatch crashtest on #postgresql", function()
  if not SERVER then
    return pending "needs a PostgreSQL server, in $REBATCH_TEST_POSTGRES"
  end
  support.in_scratch_folder()
  local name = ("fixture_%d_%d"):format(os.time(), math.random(1 << 30))
  local function url_of(database) return ("%s%sdbname=%s"):format(SERVER, SERVER:find "?" and "&" or "?", database) end

  setup(function()
    psql("CREATE DATABASE " .. name)
    psql("CREATE TABLE orders (id BIGINT, total BIGINT)", url_of(name))
  end)
  teardown(function() psql("DROP DATABASE " .. name) end)

  -- The server has no database "shop".
  local function crashtest(status, more, total, ...)
    support.run "mkdir -p fixture/in"
    support.write("fixture/in/a.csv", "id\n1\n2\n3\n")
    support.write("job.lua", ([[
      local rebatch = require "rebatch"
      local kept = {}
      return rebatch.job { name = "drop", steps = { {
        name = "load", chunk = 1, %s
        reader = rebatch.readers.csv { path = "in/a.csv", columns = { id = "integer" } },
        processor = function(row, ctx)
          local state = %s
          state.total = (state.total or 0) + row.id
          return { id = row.id, total = state.total }
        end,
        writer = rebatch.writers.table { name = "orders" },
      } } }]]):format(more, total))
    return cli.expect(status, "crashtest", "job.lua", "--fixture", "fixture", ...)
  end

  it("runs a job on copies of a database, and leaves that as it was", function()
    local inbox = 'partition = rebatch.partitions.inbox { glob = "in/*.csv", done = "done", settle = 600 },'
    local result = crashtest(0, inbox, "ctx.step_state", "--repo", url_of "shop", "--postgres", url_of(name),
      "--kills", os.getenv "REBATCH_SWEEP_ALL" and 200 or 4)
    cli.has(result.out, "file done/a.csv, table orders in PostgreSQL's shop")
    assert.equal("0\n", psql("SELECT count(*) FROM orders", url_of(name)))
    assert.equal("", psql "SELECT datname FROM pg_database WHERE datname ~ '^(crashtest_|shop$)'")
  end)

  it("catches a total that a crash loses, in a step's own database", function()
    local result = crashtest(1, ("database = %q,"):format(url_of "shop"), "kept", "--postgres", url_of(name),
      "--kills", 6)
    cli.has(result.err, "table orders in PostgreSQL's shop: 3 rows")
  end)

  it("is refused without a database to copy", function()
    cli.has(crashtest(2, ("database = %q,"):format(url_of "shop"), "kept").err, "--postgres")
  end)
end)

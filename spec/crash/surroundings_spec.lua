-- Places and processes in which a SQLite repository cannot be used safely.

local cli = require "spec.cli.helper"
local lfs = require "lfs"
local support = require "spec.support"

describe("a repository", function()
  support.in_scratch_folder()
  before_each(cli.write_job)

  for _, protected in ipairs { "rebatch.db", "rebatch.db rebatch.db-lock ." } do
    it(("says so and stays as it is when %s cannot be written"):format(protected), function()
      cli.expect(0, "run", "job.lua")
      local before = support.read "rebatch.db"
      support.run("chmod a-w " .. protected)
      local as_user = support.run "id -u".out == "0\n" and "setpriv --bounding-set=-dac_override " or ""
      local result = support.run(as_user .. support.command { support.rebatch, "run", "job.lua", "tag=b" })
      support.run("chmod u+w " .. protected)
      assert.equal(2, result.status, result.err)
      assert.matches("^[^\n]*rebatch%.db[^\n]*permission[^\n]*\n$", result.err)
      assert.equal(before, support.read "rebatch.db")
    end)
  end

  it("is refused on a network file system", function()
    local result = support.run { "env", "LD_PRELOAD=" .. support.build .. "/lib/faults.so", "FAULT=NFS",
      "FAULT_FOLDER=" .. lfs.currentdir(), support.rebatch, "run", "job.lua" }
    assert.equal(2, result.status)
    cli.has(result.err, "NFS", "PostgreSQL")
    assert.equal("job.lua", cli.files())
  end)

  it("is refused to a forked child, whose exit leaves the parent's transaction alone", function()
    support.write("job.lua", [[
      local rebatch, fork = require "rebatch", require "fork"
      return rebatch.job { name = "forks", steps = { { name = "fork", tasklet = function(ctx)
        ctx.db:exec "CREATE TABLE t AS SELECT 'before' AS v"
        local child = fork.start()
        if child == 0 then
          io.stderr:write(tostring(select(2, pcall(ctx.db.exec, ctx.db, "INSERT INTO t VALUES ('child')"))))
          os.exit(0, true)
        end
        fork.wait(child)
        ctx.db:exec "INSERT INTO t VALUES ('after')"
      end } } }]])
    cli.has(cli.expect(0, "run", "job.lua").err, "a forked process cannot use")
    assert.equal("before\nafter", cli.sql("rebatch.db", "SELECT v FROM t"))
  end)
end)

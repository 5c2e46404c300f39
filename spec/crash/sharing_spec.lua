-- Many processes on one SQLite repository, and databases that are put back from backups.

local cli = require "spec.cli.helper"
local support = require "spec.support"

local function launch(...)
  return support.spawn { "env", "-u", "REBATCH_REPO", support.rebatch, "run", ... }
end

-- Returns how many launches ended with each status.
local function race(count, words_of)
  local launches, statuses = {}, {}
  for number = 1, count do
    launches[number] = launch(words_of(number))
  end
  for _, process in ipairs(launches) do
    local result = process.wait()
    cli.lacks(result.err, "locked")
    statuses[result.status] = (statuses[result.status] or 0) + 1
  end
  return statuses
end

local function write_job(path, step)
  support.write(path, ([[local rebatch = require "rebatch"
    local function exists(path) return os.rename(path, path) end
    local function forever() return rebatch.readers.generator(function()
      while not exists "done" do coroutine.yield(1) end
    end) end
    return rebatch.job { name = %q, steps = { { name = "step", chunk = 1, %s } } }]]):format(path, step))
end

describe("one repository", function()
  support.in_scratch_folder()
  before_each(cli.write_job)

  local function assert_one_winner(statuses, executions)
    assert.equal(1, statuses[0])
    assert.equal(19, (statuses[4] or 0) + (statuses[5] or 0))
    assert.equal("10|10", cli.sql("rebatch.db", "SELECT count(*), count(DISTINCT n) FROM numbers"))
    assert.equal(executions, #cli.json(0, "list"))
  end

  it("lets one of twenty launches create it and do the work", function()
    assert_one_winner(race(20, function() return "job.lua" end), 1)
  end)

  it("lets one of twenty launches recover an orphan and finish the work", function()
    cli.run_until "die"
    assert_one_winner(race(20, function() return "job.lua", "--recover" end), 2)
    assert.equal("1", cli.sql("rebatch.db", "SELECT count(*) FROM rebatch_audit"))
  end)

  it("serves eight jobs at once", function()
    assert.same({ [0] = 8 }, race(8, function(number) return "job.lua", "tag=" .. number end))
    assert.equal("80", cli.sql("rebatch.db", "SELECT count(*) FROM numbers"))
  end)

  -- Runs `action` while the step does, and then lets the step end.
  local function beside(step, action)
    write_job("other.lua", step)
    local other = launch "other.lua"
    local ok, problem = pcall(function()
      support.wait_for("the other job", function() return support.exists "busy" end)
      action()
    end)
    support.write("done", "")
    local result = other.wait()
    assert(ok, problem)
    assert.equal(0, result.status, result.err)
  end

  it("does not starve a job beside one that never leaves off writing", function()
    beside([[reader = forever(), writer = function(_, ctx)
      ctx.db:exec "CREATE TABLE IF NOT EXISTS busy(n)"
      io.open("busy", "w"):close()
      require("system").sleep(0.005)
    end]], function() cli.expect(0, "run", "job.lua") end)
  end)

  it("is not held by a slow writer that has yet to use ctx.db", function()
    beside([[reader = rebatch.readers.list { 1 }, writer = function(_, ctx)
      io.open("busy", "w"):close()
      while not exists "done" do require("system").sleep(0.005) end
      ctx.db:exec "CREATE TABLE late(n)"
    end]], function() cli.expect(0, "run", "job.lua") end)
  end)

  it("is open to other programs during a pause", function()
    beside([[pause = 0.05, reader = forever(), writer = function(_, ctx)
      ctx.db:exec "CREATE TABLE IF NOT EXISTS busy(n)"
      io.open("busy", "w"):close()
      require("system").sleep(0.02)
    end]], function()
      assert.equal("1", cli.sql("rebatch.db", "CREATE TABLE outside AS SELECT 1; SELECT * FROM outside"))
    end)
  end)
end)

describe("a repository that is put back from a backup", function()
  support.in_scratch_folder()

  before_each(function()
    cli.write_job()
    support.write("job.lua", (support.read "job.lua":gsub("steps = {", 'database = "target.db", %0')))
  end)

  local function restore()
    os.remove "rebatch.db-wal"
    assert(os.rename("backup.db", "rebatch.db"))
  end

  it("repeats nothing that the step's database has since committed", function()
    cli.run_until "fail"
    cli.sql("rebatch.db", ".backup backup.db")
    cli.expect(0, "run", "job.lua")
    restore()
    assert.equal(10, cli.json(0, "run", "job.lua").totals.load.written)
    assert.equal("10", cli.sql("target.db", "SELECT count(*) FROM numbers"))
  end)

  it("does not take another instance's checkpoint for that of a new one with the same id", function()
    cli.expect(0, "run", "job.lua", "tag=a")
    cli.sql("rebatch.db", ".backup backup.db")
    cli.expect(0, "run", "job.lua", "tag=b")
    restore()
    assert.equal(10, cli.json(0, "run", "job.lua", "tag=c").steps[2].written)
  end)
end)

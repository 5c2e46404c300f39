local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

local function daily(name)
  return rebatch.job {
    name = name, params = { day = "integer" },
    steps = { { name = "s", tasklet = function(ctx) assert(ctx.params.day > 0) end } },
  }
end

local function ids(executions)
  local found = {}
  for index, execution in ipairs(executions) do
    found[index] = execution.id
  end
  return found
end

databases.each("history", function(world)
  local function run_days(...)
    for _, day in ipairs { ... } do
      world.repo:run(daily "a", { day = day })
    end
  end

  it("lists executions newest first, by job, status and number", function()
    run_days(1, -1, -1, 2)
    world.repo:run(daily "b", { day = 1 })
    assert.same({ 5, 4, 3, 2, 1 }, ids(world.repo:executions()))
    assert.same({ 4, 3 }, ids(world.repo:executions { job = "a", limit = 2 }))
    assert.same({ 3, 2 }, ids(world.repo:executions { status = "FAILED" }))
    assert.same({ 4, 1 }, ids(world.repo:executions { job = daily "a", status = "COMPLETED" }))
    assert.equal(3, world.repo:last(daily "a", { day = "-1" }).id)
    assert.is_nil(world.repo:last("a", { day = 9 }))
    jobs.refused("not_found", world.repo:execution(9))
    local summary = world.repo:jobs()[1]
    assert.same({ "a", 4, { COMPLETED = 2, FAILED = 1 } },
      { summary.name, summary.last_completed.id, summary.instances })
  end)

  it("purges finished work without letting it run again, and leaves unfinished work alone", function()
    run_days(-1, 1, 2, 3)
    assert.equal(0, world.repo:purge { older_than_days = 1 })
    assert.equal(2, world.repo:purge { older_than_days = 0 })
    assert.same({ 4, 1 }, ids(world.repo:executions()))
    assert.same({ 2 }, world.column "SELECT count(*) AS v FROM rebatch_checkpoint")
    jobs.refused("already_complete", world.repo:run(daily "a", { day = 1 }))
    assert.equal(5, assert(world.repo:run(daily "a", { day = 1 }, { next = true })).id)
  end)

  it("says what a restart would do", function()
    local once = jobs.logged({}, "once", { on = { COMPLETED = "always" } })
    local always = jobs.logged({}, "always", { allow_start_if_complete = true })
    local job = jobs.of(once, jobs.logged({}, "not taken"), always, {
      name = "load", start_limit = 3, chunk = 3, reader = jobs.numbers(9), processor = jobs.fail_once_at(5),
      writer = function() end,
    }, jobs.logged({}, "later"))
    local inspection = world.repo:inspect(jobs.refused("failed", world.repo:run(job)).execution.id)
    local verdicts = {}
    for index, step in ipairs(inspection.steps) do
      verdicts[index] = step.on_restart
    end
    assert.same({ "pass over", "pass over", "run again", "resume", "start" }, verdicts)
    local load = inspection.steps[4]
    assert.same({ "restart", 2, { position = 3 } }, { inspection.next_action, load.starts_left, load.state.reader })
  end)

  it("holds nothing of a dry run, which calls no writer or tasklet", function()
    local job = jobs.of({ name = "prepare", tasklet = error }, {
      name = "load", chunk = 2, reader = jobs.numbers(9), processor = function(n) return n ~= 2 and n * 10 end,
      writer = { open = error, write = error }, database = world.dialect == "sqlite" and "new.db" or nil,
    })
    local result = assert(world.repo:run(job, {}, { dry_run = true, limit = 5 }))
    assert.same({ { 10, 30, 40, 50 }, 5, 1 }, { result.steps[1].items, result.steps[1].read, result.steps[1].filtered })
    assert.same({ { "prepare" }, {}, false }, { result.passed_over, world.repo:executions(), support.exists "new.db" })
  end)

  it("holds no secret", function()
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "job", params = { token = { type = "string", env = "TOKEN", secret = true } },
        steps = {
        { name = "a", reader = rebatch.readers.generator(function(_, ctx) coroutine.yield { ctx.params.token } end),
          writer = function(items) error(items[1][1]) end, skip = { on = { "lua" } } },
        { name = "b", tasklet = rebatch.tasklets.command { "false", rebatch.param "token" } } } }]])
    local result = support.run { "env", "TOKEN=hunter%2", support.rebatch, "run", "job.lua", "--repo", world.location,
      "--json" }
    assert.matches("false %*%*%*", result.err)
    local stored = require("rebatch.core").encode_item { world.repo:executions(), world.repo:rejects(1) }
    assert.matches('item={"%*%*%*"}', stored)
    assert.not_matches("hunter", stored .. result.out .. result.err)
  end)
end)

describe("opening a repository", function()
  support.in_scratch_folder()
  local function sqlite(sql)
    return support.run({ "env", "-u", "LD_PRELOAD", "sqlite3", "shop.db", sql }).out
  end

  it("refuses a file that is no database, and leaves it alone", function()
    support.write("notes.txt", ("not a database\n"):rep(100))
    assert.matches("notes.txt: file is not a database",
      jobs.refused("bad_repository", rebatch.open "notes.txt").message)
    assert.same({ ("not a database\n"):rep(100), "notes.txt\n" }, { support.read "notes.txt", support.run("ls").out })
  end)

  it("refuses a folder that does not exist", function()
    assert.matches("folder exists", jobs.refused("bad_repository", rebatch.open "no/such.db").message)
  end)

  it("refuses a newer format, untouched", function()
    assert(rebatch.open "shop.db"):close()
    sqlite "UPDATE rebatch_meta SET value = '3' WHERE name = 'format'"
    local before = support.read "shop.db"
    assert.matches("format 3.*upgrade", jobs.refused("bad_repository", rebatch.open "shop.db").message)
    assert.equal(before, support.read "shop.db")
  end)

  it("keeps the journal mode and user_version of a database that exists", function()
    sqlite "CREATE TABLE seen (v); PRAGMA user_version = 5"
    local repo = assert(rebatch.open "shop.db")
    assert(repo:run(jobs.copy()))
    repo:close()
    assert.equal("delete\n5\n10\n", sqlite "PRAGMA journal_mode; PRAGMA user_version; SELECT count(*) FROM seen")
  end)

  it("creates nothing when asked not to", function()
    local repo <close> = assert(rebatch.open("shop.db", { create = false }))
    assert.same({}, repo:executions())
    jobs.refused("bad_repository", repo:run(jobs.copy()))
    assert.equal("", support.run("ls").out)
  end)

  it("raises on use after close, and may be closed twice", function()
    local repo = assert(rebatch.open ":memory:")
    repo:close()
    repo:close()
    assert.error_matches(function() repo:executions() end, "closed")
  end)
end)

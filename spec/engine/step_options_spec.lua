local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"
local testing = require "rebatch.testing"

local function refusing_up_to(last)
  return function(n) return n <= last and rebatch.raise "bad" or n end
end

local function run(job, params)
  local repo <close> = assert(rebatch.open ":memory:")
  return repo:run(job, params)
end

describe("skip.ratio", function()
  support.in_scratch_folder()

  local function job(bad, skip, chunk)
    skip.on = { "bad" }
    return jobs.copy { reader = jobs.numbers(100), processor = refusing_up_to(bad), skip = skip, chunk = chunk,
      writer = rebatch.writers.lines { path = "out.txt" } }
  end

  it("allows that very share and no more, at any chunk size, though the bad records come first", function()
    for _, chunk in ipairs { 1, 7, 1000 } do
      assert.equal(71, assert(run(job(29, { ratio = 0.29 }, chunk))).totals.copy.written)
      local err = jobs.failure(run(job(30, { ratio = 0.29 }, chunk)))
      assert.equal("skip_limit", err.kind)
      assert.matches("30 of 100 records were skipped", err.message)
    end
  end)

  it("publishes no file, and fails each restart, until it is raised", function()
    local repo <close> = assert(rebatch.open "repo.db")
    for _ = 1, 2 do
      assert.equal("skip_limit", jobs.failure(repo:run(job(98, { ratio = 0.5 }))).kind)
      assert.is_false(support.exists "out.txt")
    end
    assert(repo:run(job(98, { ratio = 0.98 })))
    assert.equal("99\n100\n", support.read "out.txt")
  end)

  it("holds together with a limit, and is no percentage", function()
    assert.matches("skip limit of 3", jobs.failure(run(job(4, { ratio = 0.5, limit = 3 }))).message)
    assert.error_matches(function() job(1, { ratio = 5 }) end, "from 0 to 1")
  end)
end)

databases.each("a tasklet's retry", function(world)
  local function flaky(failures, attempts, log)
    return jobs.of { name = "flaky", retry = { on = { "busy" }, attempts = attempts },
      listeners = { { on_retry = function(_, err, calls) log.heard = err.kind .. calls end } },
      tasklet = function(ctx)
        log[#log + 1], ctx.job_state.calls = ctx.write_key, (ctx.job_state.calls or 0) + 1
        jobs.insert({ #log }, ctx)
        return #log <= failures and rebatch.raise "busy"
      end }
  end

  it("undoes the rows and the state of each failed call", function()
    world.exec(jobs.SEEN)
    local log = {}
    local execution = assert(world.repo:run(flaky(2, 3, log)))
    assert.same({ 3 }, jobs.seen(world))
    assert.same({ calls = 1 }, execution.job_state)
    assert.same({ log[1], log[1], log[1], heard = "busy2" }, log)
    assert.equal(2, execution.steps[1].rollbacks)
  end)

  it("gives up after its attempts", function()
    world.exec(jobs.SEEN)
    local log = {}
    assert.equal("busy", jobs.failure(world.repo:run(flaky(9, 2, log))).kind)
    assert.equal(2, #log)
    assert.same({}, jobs.seen(world))
  end)
end)

describe("a command", function()
  support.in_scratch_folder()

  local function command(spec, retry)
    return run(jobs.of { name = "command", tasklet = rebatch.tasklets.command(spec), retry = retry })
  end

  it("is killed at its timeout, with its descendants, and can be retried", function()
    local script = "test -s pid && exit; sleep 60 & echo $! >pid; wait"
    assert.equal(1, assert(command({ "sh", "-c", script, timeout = 1 }, { on = { "timeout" } })).steps[1].rollbacks)
    support.wait_for("the descendant to die", function()
      local stat <close> = io.open(("/proc/%d/stat"):format(tonumber(support.read "pid")))
      return not stat or (stat:read "a" or ") Z"):find "%) Z"
    end)
    assert.matches("timeout of 0.01 s: sleep 60", jobs.failure(command { "sleep", 60, timeout = 0.01 }).message)
  end)

  it("gets all the digits of a float", function()
    assert(command { "test", 1234567.123456789, "=", "1234567.123456789" })
  end)

  it("has a secret masked in its URL spelling too", function()
    support.write("job.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "j", params = { key = { type = "string", env = "KEY", secret = true } }, steps = {
        { name = "s", tasklet = rebatch.tasklets.command { "false",
          function(ctx) return "?key=" .. rebatch.http.escape(ctx.params.key) end } } } }]])
    local result = support.run { "env", "KEY=made+up/key=", support.lua, "-e", [[local rebatch = require "rebatch"
      io.write(select(2, rebatch.open ":memory:":run(rebatch.load "job.lua")).message)]] }
    assert.matches("false ?key=***", result.out, 1, true)
  end)

  it("succeeds with the statuses in exit_codes, and takes their names", function()
    local function exit_code(status, codes)
      local execution, err = command { "sh", "-c", "exit " .. status, exit_codes = codes }
      return (execution or err.execution).steps[1].exit_code
    end
    assert.same({ "COMPLETED", "COMPLETED", "FAILED" },
      { exit_code(0, { 3 }), exit_code(3, { 3 }), exit_code(1, { 3 }) })
    assert.equal("NO MATCH", exit_code(1, { [1] = "NO MATCH" }))
    assert.error_matches(function() exit_code(1, { NONE = 1 }) end, "lists exit statuses")
    assert.error_matches(function() command { "true", timout = 1 } end, 'did you mean "timeout"')
  end)
end)

describe("a step's numbers as functions of ctx", function()
  support.in_scratch_folder()

  it("set the chunk size and the skip limit, for each part", function()
    local function job(limit)
      return jobs.copy { processor = refusing_up_to(2), writer = function() end,
        partition = function() return { a = 2, b = 5 } end, chunk = function(ctx) return ctx.partition end,
        skip = { on = { "bad" }, limit = function() return limit end } }
    end
    local totals = assert(run(job(2))).totals
    assert.same({ 5, 2 }, { totals["copy:a"].commits, totals["copy:b"].commits })
    assert.equal("skip_limit", jobs.failure(run(job(1))).kind)
    assert.matches('"limit" must be a whole number', jobs.failure(run(job "many")).message)
  end)

  it("set how many workers there are", function()
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "parts", params = { n = "integer" }, steps = {
        { name = "work", partition = function() return { 1, 2 } end, workers = rebatch.param "n",
          tasklet = function(ctx) ctx.step_state.is_manager = IS_MANAGER end } } }]])
    local repo <close> = assert(rebatch.open "repo.db")
    rawset(_G, "IS_MANAGER", true)
    finally(function() rawset(_G, "IS_MANAGER", nil) end)
    for n, expected in ipairs { { is_manager = true }, {} } do
      local execution = assert(repo:run(rebatch.load "job.lua", { n = n }))
      assert.same(expected, repo:inspect(execution.id).steps[2].state.step)
    end
  end)
end)

describe("a step's exit_code function", function()
  it("sees the counts of all attempts and parts, and its answer is routed", function()
    for expected, partition in pairs { ["WROTE 10"] = false, ["WROTE 20"] = function() return { 1, 2 } end } do
      local repo <close> = assert(rebatch.open ":memory:")
      local job = jobs.copy { processor = jobs.fail_once_at(8), writer = function() end, partition = partition or nil,
        exit_code = function(step) return "WROTE " .. step.written end,
        on = { [expected] = rebatch.flow.complete "ROUTED" } }
      jobs.failure(repo:run(job))
      assert.equal("ROUTED", assert(repo:run(job)).exit_code)
    end
  end)
end)

describe("an optional parameter", function()
  local function job(params, fails)
    return rebatch.job { name = "job", params = params, steps = { { name = "note", tasklet = function(ctx)
      ctx.job_state.region = params.region and rebatch.param "region" (ctx)
      assert(not fails)
    end } } }
  end
  local OPTIONAL = { region = { type = "string", optional = true } }

  it("is nil when left out, which is an instance of its own", function()
    local repo <close> = assert(rebatch.open ":memory:")
    assert.same({ region = "eu" }, assert(repo:run(job(OPTIONAL), { region = "eu" })).job_state)
    assert.same({}, assert(repo:run(job(OPTIONAL))).job_state)
    jobs.refused("already_complete", repo:run(job(OPTIONAL)))
    assert.matches("region +string +optional", tostring(job(OPTIONAL)))
  end)

  it("can be added to a job, but not to an instance", function()
    local repo <close> = assert(rebatch.open ":memory:")
    jobs.failure(repo:run(job({}, true)))
    assert.matches("ran without", jobs.refused("invalid_params",
      repo:restart(job(OPTIONAL), 1, { params = { region = "eu" } })).message)
    assert.equal(2, assert(repo:run(job(OPTIONAL), { region = "eu" })).instance_id)
    assert.equal(1, assert(repo:run(job(OPTIONAL))).instance_id)
  end)
end)

describe("testing.run_step", function()
  local job = rebatch.job { name = "job", params = { bad = "integer" }, steps = {
    { name = "never", tasklet = error },
    { name = "both", split = { { { name = "sum", on = { FAILED = "mend" }, skip = { on = { "bad" }, limit = 1 },
      reader = jobs.numbers(4), processor = function(n, ctx) return refusing_up_to(ctx.params.bad)(n) end,
      writer = function(items, ctx) ctx.step_state.n, ctx.job_state.n = #items, ctx.job_state.n + #items end },
      { name = "mend", tasklet = error } } } },
  } }

  it("runs that step alone, from the given state", function()
    local step = assert(testing.run_step(job, "sum", { params = { bad = 1 }, job_state = { n = 10 } }))
    assert.same({ "COMPLETED", 3, { n = 3 }, { n = 13 }, 1 },
      { step.status, step.written, step.step_state, step.job_state, step.rejects[1].item })
  end)

  it("returns a failure, and raises for an unknown step", function()
    assert.equal("skip_limit", jobs.failure(testing.run_step(job, "sum", { params = { bad = 2 } })).kind)
    assert.error_matches(function() testing.run_step(job, "summ") end, 'did you mean "sum"')
  end)
end)

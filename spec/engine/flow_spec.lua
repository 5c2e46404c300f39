local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"

local flow, logged = rebatch.flow, jobs.logged

local function exits_with(code)
  return function(_, ctx) ctx.exit_code = code end
end

databases.each("flows", function(world)
  local log
  before_each(function() log = {} end)

  it("prefer an exact key, and then the one with most literal characters", function()
    local on = {}
    for _, pattern in ipairs { "*", "E*", "EMPTY*", "EMPTY", "E?PT", "*.x", "[a]?" } do
      on[pattern] = flow.complete(pattern)
    end
    for code, pattern in pairs {
      EMPTY = "EMPTY", EMPTY2 = "EMPTY*", ERROR = "E*", ["EéPT"] = "E?PT", ["a.b.x"] = "*.x", ax = "*",
        ["[a]b"] = "[a]?",
    } do
      local job = rebatch.job { name = code, steps = { logged(log, "a", { on = on }, exits_with(code)) } }
      assert.equal(pattern, assert(world.repo:run(job)).exit_code)
    end
  end)

  it("leave a failed step handled once it has been routed", function()
    local job = jobs.of(
      logged(log, "load", { on = { FAILED = "repair" } }, jobs.fail_first(9)),
      logged(log, "normal", { on = { ["*"] = flow.complete() } }),
      logged(log, "repair", {}, function(runs, ctx)
        assert.matches("not yet", ctx.steps.load.error.message)
        assert(runs > 1)
      end))
    jobs.refused("failed", world.repo:run(job))
    local execution = assert(world.repo:run(job))
    assert.is_nil(execution.error)
    assert.same({ 'the step "load" failed, and a transition handled that: see the earlier attempts' },
      execution.warnings)
    assert.same({ "load", "repair", "repair" }, log)
  end)

  it("keep the first branch of a decision that would come out differently", function()
    local answers = { "LEFT", "RIGHT" }
    local job = jobs.of(
      { name = "which", decide = function() return table.remove(answers, 1) end, allow_start_if_complete = true,
        on = { LEFT = "left", RIGHT = "right" } },
      logged(log, "left", { on = { COMPLETED = flow.complete() } }, jobs.fail_first(1)), logged(log, "right"))
    jobs.refused("failed", world.repo:run(job))
    assert(world.repo:run(job))
    assert.same({ { "left", "left" }, { "RIGHT" } }, { log, answers })
  end)

  it("ask again a decision that failed the job", function()
    local answers = { "NO", "YES" }
    local job = jobs.of(logged(log, "before"),
      { name = "ready", decide = function() return table.remove(answers, 1) end, on = { NO = flow.fail "NOT READY" } },
      logged(log, "after"))
    assert.equal("NOT READY", jobs.refused("failed", world.repo:run(job)).execution.exit_code)
    assert(world.repo:run(job))
    assert.same({ "before", "after" }, log)
  end)

  it("do not repeat the work of a completed step that is routed to flow.fail", function()
    local job = jobs.of(logged(log, "a", { on = { BAD = flow.fail() } }, exits_with "BAD"))
    assert.equal("flow", jobs.failure(world.repo:run(job)).kind)
    assert.equal("flow", jobs.failure(world.repo:run(job)).kind)
    assert.same({ "a" }, log)
  end)

  it("stop, and resume at the step that flow.stop names", function()
    local job = jobs.of(logged(log, "a", { on = { COMPLETED = flow.stop "c" } }), logged(log, "b"), logged(log, "c"))
    jobs.refused("stopped", world.repo:run(job))
    assert(world.repo:run(job))
    assert.same({ "a", "c" }, log)
  end)

  it("run a repeating step once in each launch when flow.stop leads back to it or before it", function()
    local function again(name, on) return logged(log, name, { allow_start_if_complete = true, on = on }) end
    local job = jobs.of(again "unpack", logged(log, "a"), again "b", again("c", { COMPLETED = flow.stop "a" }))
    for _ = 1, 3 do
      local id = jobs.refused("stopped", world.repo:run(job)).execution.id
      assert.equal("unpack a b c", table.concat(log, " "))
      assert.equal("run again", world.repo:inspect(id).steps[2].on_restart)
      table.move({}, 1, #log, 1, log)
    end
  end)

  it("warn of an exit code of FAILED that no transition matches", function()
    local function decision(name, on)
      return rebatch.job { name = name, steps = { { name = "check", decide = function() return "FAILED" end, on = on },
        logged(log, "publish") } }
    end
    assert.matches('exit code FAILED of "check"', assert(world.repo:run(decision "unmatched")).warnings[1])
    assert.same({}, assert(world.repo:run(decision("matched", { FAILED = "publish" }))).warnings)
  end)

  it("never route a stop or a start_limit, even by *", function()
    local job = jobs.of(
      logged(log, "a", { on = { ["*"] = "b" }, start_limit = 2 }, function(_, ctx)
        ctx:stop()
        return rebatch.CONTINUE
      end),
      logged(log, "b"))
    jobs.refused("stopped", world.repo:run(job))
    jobs.refused("stopped", world.repo:run(job))
    assert.equal("start_limit", jobs.failure(world.repo:run(job)).kind)
    assert.same({ "a", "a" }, log)
  end)

  it("start a completed step empty on each visit of a loop, and resume within the loop", function()
    local fail = jobs.fail_once_at(2)
    local job = jobs.of(
      logged(log, "work", {}, function(_, ctx)
        assert.is_nil(ctx.step_state.used)
        ctx.step_state.used, ctx.job_state.laps = true, (ctx.job_state.laps or 0) + 1
      end),
      logged(log, "check", { on = { AGAIN = "work" } }, function(_, ctx)
        ctx.exit_code = fail(ctx.job_state.laps) < 3 and "AGAIN" or "DONE"
      end))
    jobs.refused("failed", world.repo:run(job))
    assert.same({ laps = 3 }, assert(world.repo:run(job)).job_state)
    assert.same({ "work", "check", "work", "check", "check", "work", "check" }, log)
  end)

  it("resume a failed step when a loop comes back to it", function()
    world.exec(jobs.SEEN)
    assert(world.repo:run(jobs.of({
      name = "load", chunk = 3, reader = jobs.numbers(10), processor = jobs.fail_once_at(8), writer = jobs.insert,
      on = { FAILED = "repair", COMPLETED = flow.complete() },
    }, logged(log, "repair", { on = { ["*"] = "load" } }))))
    assert.same(jobs.range(1, 10), jobs.seen(world))
  end)

  it("keep an exit code that was set before a restart, and ignore it if the step fails", function()
    local fail = jobs.fail_once_at(8)
    local job = jobs.copy {
      writer = function() end, on = { ODD = flow.complete "SEEN" },
      processor = function(n, ctx)
        ctx.exit_code = n == 1 and "ODD" or ctx.exit_code
        return fail(n)
      end,
    }
    jobs.refused("failed", world.repo:run(job))
    assert.equal("SEEN", assert(world.repo:run(job)).exit_code)
  end)
end)

local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"

databases.each("launching and restarting", function(world)
  before_each(function() world.exec(jobs.SEEN) end)

  it("runs a new instance to completion, and counts what it did", function()
    local execution = assert(world.repo:run(jobs.copy { processor = function(n) return n ~= 4 and n end }))
    assert.same({ 1, 2, 3, 5, 6, 7, 8, 9, 10 }, jobs.seen(world))
    assert.same({ "COMPLETED", "COMPLETED", false }, { execution.status, execution.exit_code, execution.alive })
    local step = execution.steps[1]
    assert.same({ 10, 9, 1, 4, 0 }, { step.read, step.written, step.filtered, step.commits, step.rollbacks })
    assert.matches("^%d%d%d%d%-%d%d%-%d%dT[%d:.]+Z$", execution.ended_at)
  end)

  it("counts no commit for an empty last chunk", function()
    assert.equal(2, assert(world.repo:run(jobs.copy { chunk = 5 })).steps[1].commits)
  end)

  it("writes each row once when the write of item 5 fails once", function()
    local fail = jobs.fail_once_at(5)
    local job = jobs.copy {
      writer = function(items, ctx)
        for _, item in ipairs(items) do
          jobs.insert({ fail(item) }, ctx)
        end
      end,
    }
    local first = jobs.refused("failed", world.repo:run(job)).execution
    assert.same({ 1, 2, 3 }, jobs.seen(world))
    assert.same({ 3, 1 }, { first.steps[1].read, first.steps[1].rollbacks })
    local second = assert(world.repo:run(job))
    assert.same(jobs.range(1, 10), jobs.seen(world))
    assert.equal(first.instance_id, second.instance_id)
    assert.same({ 7, 10 }, { second.steps[1].read, second.totals.copy.read })
  end)

  it("says what failed, where, and what to do", function()
    local err = jobs.refused("failed", world.repo:run(jobs.copy { processor = jobs.fail_once_at(5) }))
    assert.matches('FAILED in step "copy", process, item 5: bad item\n.*run the job again', "" .. err)
    assert.matches("jobs.lua:%d+>$", err.execution.error.traceback)
  end)

  it("refuses a completed instance, though the job has no parameters, and stores nothing", function()
    local done = assert(world.repo:run(jobs.copy()))
    assert.equal(done.id, jobs.refused("already_complete", world.repo:run(jobs.copy())).execution.id)
    assert.equal(1, #world.repo:executions())
  end)

  it("starts a further instance with next, and resumes that one while it is unfinished", function()
    assert(world.repo:run(jobs.copy()))
    local job = jobs.copy { processor = jobs.fail_once_at(8) }
    local failed = jobs.refused("failed", world.repo:run(job, {}, { next = true })).execution
    local resumed = assert(world.repo:run(job, {}, { next = true }))
    assert.same({ failed.instance_id, 2, 4 }, { resumed.instance_id, resumed.instance_number, resumed.steps[1].read })
    assert.equal(20, #jobs.seen(world))
  end)

  it("stops after the chunk in which ctx:stop() is called, and resumes", function()
    local job = jobs.copy {
      processor = function(n, ctx)
        if n == 4 then
          ctx:stop()
        end
        return n
      end,
    }
    local stopped = jobs.refused("stopped", world.repo:run(job)).execution
    assert.same({ "STOPPED", "STOPPED" }, { stopped.status, stopped.steps[1].status })
    assert.same(jobs.range(1, 6), jobs.seen(world))
    assert(world.repo:run(job))
    assert.same(jobs.range(1, 10), jobs.seen(world))
  end)

  it("stops when a writer calls repo:stop inside its transaction", function()
    local job = jobs.copy {
      writer = function(items, ctx)
        jobs.insert(items, ctx)
        assert(world.repo:stop(ctx.execution_id))
      end,
    }
    jobs.refused("stopped", world.repo:run(job))
    assert.same({ 1, 2, 3 }, jobs.seen(world))
  end)

  it("stops at a deadline, even in a pause", function()
    jobs.refused("stopped", world.repo:run(jobs.copy { pause = 600 }, {}, { deadline = 0.2 }))
    assert(world.repo:run(jobs.copy()))
    assert.same(jobs.range(1, 10), jobs.seen(world))
  end)

  it("passes over completed steps, but for those that allow a start if complete", function()
    local log, states = {}, {}
    local job = jobs.of(jobs.logged(log, "once"),
      jobs.logged(log, "always", { allow_start_if_complete = true }, function(_, ctx)
        states[#states + 1] = ctx.step_state.mark or "empty"
        ctx.step_state.mark = "kept"
      end),
      jobs.logged(log, "flaky", {}, jobs.fail_first(1)))
    jobs.refused("failed", world.repo:run(job))
    assert.same({ "always", "flaky" }, jobs.step_names(assert(world.repo:run(job))))
    assert.same({ "once", "always", "flaky", "always", "flaky" }, log)
    assert.same({ "empty", "empty" }, states)
  end)

  it("runs a step that was added to a failed job", function()
    local log = {}
    local first, last = jobs.logged(log, "first"), jobs.logged(log, "last", {}, jobs.fail_first(1))
    jobs.refused("failed", world.repo:run(jobs.of(first, last)))
    assert(world.repo:run(jobs.of(first, jobs.logged(log, "added"), last)))
    assert.same({ "first", "last", "added", "last" }, log)
  end)

  it("allows start_limit starts, and then fails without starting the step", function()
    local log = {}
    local job = jobs.of(jobs.logged(log, "flaky", { start_limit = 2 }, jobs.fail_first(9)))
    jobs.refused("failed", world.repo:run(job))
    jobs.refused("failed", world.repo:run(job))
    local third = jobs.refused("failed", world.repo:run(job)).execution
    assert.same({ "start_limit", 0, 2 }, { third.error.kind, #third.steps, #log })
  end)

  it("refuses to resume a job that is not restartable", function()
    local job = jobs.copy({ processor = jobs.fail_once_at(5) }, { restartable = false })
    jobs.refused("failed", world.repo:run(job))
    jobs.refused("not_restartable", world.repo:run(job))
  end)

  it("closes an abandoned instance for good, and audits that", function()
    local job = jobs.copy { processor = jobs.fail_once_at(2) }
    local id = jobs.refused("failed", world.repo:run(job)).execution.id
    assert.equal("ABANDONED", assert(world.repo:abandon(id, { reason = "bad file" })).status)
    jobs.refused("abandoned", world.repo:run(job))
    jobs.refused("abandoned", world.repo:restart(job, id))
    local entry = world.repo:audit(id)[1]
    assert.same({ "abandon", "bad file" }, { entry.action, entry.reason })
    local fresh = assert(world.repo:run(job, {}, { next = true }))
    jobs.refused("already_complete", world.repo:abandon(fresh.id))
  end)

  it("refuses to resume under another version, without a begun step, or with one of another kind", function()
    jobs.refused("failed", world.repo:run(jobs.copy({ processor = jobs.fail_once_at(5) }, { version = 1 })))
    jobs.refused("definition_changed", world.repo:run(jobs.copy({}, { version = 2 })))
    jobs.refused("definition_changed", world.repo:run(jobs.copy({ name = "renamed" }, { version = 1 })))
    local partition = rebatch.partitions.range { from = 1, to = 2, parts = 2 }
    jobs.refused("definition_changed", world.repo:run(jobs.copy({ partition = partition }, { version = 1 })))
    assert(world.repo:run(jobs.copy({}, { version = 1 })))
  end)

  it("restarts an execution's own instance, with its parameters", function()
    local fail = jobs.fail_once_at "b"
    local job = rebatch.job {
      name = "job", params = { day = "string", note = { type = "string", identifying = false, default = "" } },
      steps = { { name = "step", tasklet = function(ctx) fail(ctx.params.day) end } },
    }
    local id = jobs.refused("failed", world.repo:run(job, { day = "b", note = "hi" })).execution.id
    assert.matches("execution " .. id .. " is FAILED", assert(world.repo:run(job, { day = "a" })).warnings[1])
    jobs.refused("invalid_params", world.repo:restart(jobs.copy(), id))
    jobs.refused("not_found", world.repo:restart(job, 999))
    assert.same({ day = "b", note = "hi" }, assert(world.repo:restart(job, id)).params)
  end)

  it("refuses a running instance, and to recover or abandon it", function()
    local codes = {}
    assert(world.repo:run(jobs.of {
      name = "look",
      tasklet = function(ctx)
        assert.is_true(world.repo:execution(ctx.execution_id).alive)
        codes = { select(2, world.repo:recover(ctx.execution_id)).code,
          select(2, world.repo:abandon(ctx.execution_id)).code }
      end,
    }))
    assert.same({ "already_running", "already_running" }, codes)
  end)

  describe("a reader with no update", function()
    local function counter(resume)
      return {
        resume = resume,
        open = function(self) self.at = 0 end,
        read = function(self)
          self.at = self.at + 1
          if self.at == 2 then
            rebatch.raise("parse", "bad line")
          end
          return self.at <= 10 and self.at or nil
        end,
      }
    end
    local skip = { on = { "parse" }, limit = 1 }

    it("cannot resume after a committed chunk, until it says to count", function()
      local function job(resume, processor)
        return jobs.copy { reader = counter(resume), skip = skip, processor = processor }
      end
      jobs.refused("failed", world.repo:run(job(nil, jobs.fail_once_at(8))))
      assert.equal("reader_not_restartable", jobs.failure(world.repo:run(job())).kind)
      assert.equal(1, assert(world.repo:run(job "count")).totals.copy.read_skips)
      assert.same({ 1, 3, 4, 5, 6, 7, 8, 9, 10 }, jobs.seen(world))
    end)

    it("starts over if nothing was committed", function()
      local job = jobs.copy { reader = counter(), skip = skip, processor = jobs.fail_once_at(1) }
      jobs.refused("failed", world.repo:run(job))
      assert(world.repo:run(job))
    end)

    it("is simply opened again if it says that it is fresh", function()
      local reader = { resume = "fresh" }
      function reader:open(_, ctx) self.at = ctx.db:value "SELECT max(v) FROM seen" or 0 end
      function reader:read()
        self.at = self.at + 1
        return self.at <= 10 and self.at or nil
      end
      local job = jobs.copy { reader = reader, processor = jobs.fail_once_at(8) }
      jobs.refused("failed", world.repo:run(job))
      assert(world.repo:run(job))
      assert.same(jobs.range(1, 10), jobs.seen(world))
    end)
  end)

  it("keeps the checkpoint in the step's own database", function()
    local target = world.another()
    world.exec(jobs.SEEN, target)
    local job = jobs.copy { database = target, processor = jobs.fail_once_at(8) }
    jobs.refused("failed", world.repo:run(job))
    assert.same({ 6 }, world.column("SELECT read_count AS v FROM rebatch_checkpoint WHERE step = 'copy'", target))
    assert.equal(10, assert(world.repo:run(job)).totals.copy.written)
    assert.same({ jobs.range(1, 10), {} }, { jobs.seen(world, target), jobs.seen(world) })
  end)

  it("refuses a step's database that lacks the committed work", function()
    local target = world.another()
    world.exec(jobs.SEEN, target)
    jobs.refused("failed", world.repo:run(jobs.copy { database = target, processor = jobs.fail_once_at(8) }))
    assert.equal("target_behind", jobs.failure(world.repo:run(jobs.copy { database = world.another() })).kind)
    assert(world.repo:run(jobs.copy { database = target }))
  end)

  it("names the database that an unfinished step began in, whichever it has now", function()
    local target = world.another()
    world.exec(jobs.SEEN, target)
    jobs.refused("failed", world.repo:run(jobs.copy { database = target, processor = jobs.fail_once_at(8) }))
    local first = world.repo:inspect(1).steps[1].database
    for _, database in ipairs { world.another(), world.location } do
      local failure = jobs.failure(world.repo:run(jobs.copy { database = database }))
      assert.equal("target_behind", failure.kind)
      assert.matches("committed to " .. first, failure.message, 1, true)
    end
    assert(world.repo:run(jobs.copy { database = target }))
    assert.same({ jobs.range(1, 10), {} }, { jobs.seen(world, target), jobs.seen(world) })
  end)

  if world.dialect == "sqlite" then
    it("follows a step's database that has moved", function()
      world.exec(jobs.SEEN, "old.db")
      jobs.refused("failed", world.repo:run(jobs.copy { database = "old.db", processor = jobs.fail_once_at(8) }))
      assert(os.rename("old.db", "new.db"))
      assert(world.repo:run(jobs.copy { database = "new.db" }))
      assert.same(jobs.range(1, 10), jobs.seen(world, "new.db"))
    end)
  end

  it("refuses resume = count on a reader that saves its position", function()
    local reader = jobs.numbers(10)
    reader.resume = "count"
    assert.error_matches(function() jobs.copy { reader = reader } end, "drop records twice")
  end)

  it("says that a restart repeats no work that was routed to flow.fail", function()
    local job = jobs.copy { on = { ["*"] = rebatch.flow.fail "BAD" } }
    assert.matches("rebatch abandon 1", jobs.refused("failed", world.repo:run(job)).message)
  end)

  it("takes the repository itself for a step's database", function()
    assert(world.repo:run(jobs.copy { database = world.location }))
    assert.same(jobs.range(1, 10), jobs.seen(world))
  end)
end)

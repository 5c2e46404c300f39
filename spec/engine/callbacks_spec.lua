local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"

-- A step whose every call goes into the log. A call whose line is in `faults` raises, once.
local function traced(log, faults)
  local function note(line)
    log[#log + 1] = line
    if faults[line] then
      faults[line] = nil
      error("fault at " .. line, 0)
    end
  end
  local function component(role, methods)
    function methods:open(state)
      self.at = state.at or 0
      note(role .. ".open")
    end
    function methods:update(state)
      state.at = self.at
      note(role .. ".update")
    end
    function methods:close(completed) note(("%s.close %s"):format(role, completed)) end
    return methods
  end
  return jobs.copy {
    chunk = 2,
    reader = component("r", {
      read = function(self)
        self.at = self.at + 1
        note("read " .. (self.at <= 3 and self.at or "end"))
        return self.at <= 3 and self.at or nil
      end,
    }),
    processor = component("p", {
      process = function(_, item)
        note("process " .. item)
        return item
      end,
    }),
    writer = component("w", {
      write = function(_, items) note("write " .. table.concat(items, ",")) end,
      rollback = function() note "w.rollback" end,
    }),
  }
end

databases.each("callbacks", function(world)
  it("come in a fixed order", function()
    local log = {}
    assert(world.repo:run(traced(log, {})))
    assert.same({
      "r.open", "p.open", "w.open",
      "read 1", "process 1", "read 2", "process 2", "write 1,2", "r.update", "p.update", "w.update",
      "read 3", "process 3", "read end", "write 3", "r.update", "p.update", "w.update",
      "w.close true", "p.close true", "r.close true",
    }, log)
  end)

  it("close only what was opened", function()
    local log = {}
    jobs.refused("failed", world.repo:run(traced(log, { ["p.open"] = true })))
    assert.same({ "r.open", "p.open", "r.close false" }, log)
  end)

  it("roll the writer back after a failed write, and close everything though a close fails too", function()
    local log = {}
    local execution = jobs.refused("failed",
      world.repo:run(traced(log, { ["write 3"] = true, ["w.close false"] = true }))).execution
    assert.same({ "write 3", "w.rollback", "w.close false", "p.close false", "r.close false" },
      table.move(log, #log - 4, #log, 1, {}))
    assert.equal("fault at write 3", execution.error.message)
    assert.matches("fault at w.close false", execution.warnings[1])
  end)

  it("fail the step if a close fails; a restart then opens and closes without reading", function()
    local log = {}
    jobs.refused("failed", world.repo:run(traced({}, { ["r.close true"] = true })))
    assert(world.repo:run(traced(log, {})))
    assert.same({ "r.open", "p.open", "w.open", "w.close true", "p.close true", "r.close true" }, log)
  end)

  it("commit what close writes with the completion, and not without it", function()
    world.exec(jobs.SEEN)
    local fail = jobs.fail_once_at(true)
    local reader = jobs.numbers(2)
    function reader:close(completed) fail(completed) end
    local job = jobs.copy {
      reader = reader,
      writer = { write = function() end, close = function(_, _, ctx) jobs.insert({ 99 }, ctx) end },
    }
    jobs.refused("failed", world.repo:run(job))
    assert.same({}, jobs.seen(world))
    assert(world.repo:run(job))
    assert.same({ 99 }, jobs.seen(world))
  end)

  it("commit what open puts in state before the first read", function()
    local opened = {}
    local reader = {
      open = function(_, state)
        state.path = state.path or "first" .. #opened
        opened[#opened + 1] = state.path
      end,
      read = function() assert(#opened > 1) end,
    }
    local job = jobs.copy { reader = reader }
    assert.equal(0, jobs.refused("failed", world.repo:run(job)).execution.steps[1].commits)
    assert(world.repo:run(job))
    assert.same({ "first0", "first0" }, opened)
  end)

  it("never give a writer an empty list", function()
    local execution = assert(world.repo:run(jobs.copy { processor = function() return nil end, writer = error }))
    assert.same({ 10, 4 }, { execution.steps[1].filtered, execution.steps[1].commits })
  end)

  it("take no value at all from a processor for a mistake, whatever the skip rule", function()
    local job = jobs.copy { processor = function() end, skip = { on = function() return true end } }
    assert.matches("returned no value", jobs.failure(world.repo:run(job)).message)
  end)

  it("take nil or false with an error for a failure, never for the end or a filter", function()
    for number, step in ipairs {
      { reader = { read = function() return nil, "broke" end } },
      { processor = function() return false, "broke" end },
      { writer = function() return nil, "broke" end },
    } do
      assert.equal("broke", jobs.failure(world.repo:run(jobs.copy(step, { name = "job" .. number }))).message)
    end
  end)

  it("call a tasklet again while it returns CONTINUE, with a commit each time", function()
    world.exec(jobs.SEEN)
    local fail = jobs.fail_once_at(3)
    local job = jobs.of {
      name = "count",
      tasklet = function(ctx)
        ctx.step_state.n = (ctx.step_state.n or 0) + 1
        jobs.insert({ ctx.step_state.n }, ctx)
        return fail(ctx.step_state.n) < 4 and rebatch.CONTINUE
      end,
    }
    jobs.refused("failed", world.repo:run(job))
    assert.equal(4, assert(world.repo:run(job)).totals.count.commits)
    assert.same({ 1, 2, 3, 4 }, jobs.seen(world))
  end)

  it("record any error value", function()
    local hostile = setmetatable({}, { __tostring = function() error "no" end })
    local cases = {
      { ("x"):rep(1 << 20), "^xxx.*%.%.%.$" }, { nil, "^nil$" }, { { code = 7 }, "code=7" }, { 42, "^42$" },
      { hostile, "cannot be shown" }, { "a\0b\255", "^a\\x00b\\xFF$" },
    }
    for number, case in ipairs(cases) do
      local job = jobs.copy({ writer = function() error(case[1], 0) end }, { name = "job" .. number })
      local failure = jobs.failure(world.repo:run(job))
      assert.equal("lua", failure.kind)
      assert.matches(case[2], failure.message)
    end
  end)

  it("survive a stack overflow", function()
    local function deeper() return 1 + deeper() end
    assert.matches("overflow", jobs.failure(world.repo:run(jobs.of { name = "s", tasklet = deeper })).message)
  end)

  it("may run inside a coroutine, but not yield out of it", function()
    local job = jobs.copy { processor = coroutine.yield, skip = { on = { "lua" } } }
    local failure = coroutine.wrap(function() return jobs.failure(world.repo:run(job)) end)()
    assert.matches("a callback must return", failure.message)
    assert.truthy(coroutine.wrap(function() return world.repo:run(jobs.copy { writer = function() end }) end)())
  end)

  it("cannot run a job or close the repository", function()
    local results = {}
    assert(world.repo:run(jobs.of {
      name = "meddle",
      tasklet = function()
        results.run = select(2, pcall(world.repo.run, world.repo, jobs.copy()))
        results.close = select(2, pcall(world.repo.close, world.repo))
      end,
    }))
    assert.matches("cannot be run from a callback", results.run)
    assert.matches("cannot be closed", results.close)
  end)

  it("get progress after each commit", function()
    local reports = {}
    assert(world.repo:run(jobs.copy { chunk = 4, writer = function() end }, {}, {
      progress = function(at)
        assert(at.rate > 0 and at.seconds_left >= 0)
        reports[#reports + 1] = { at.step, at.read, at.fraction }
      end,
    }))
    assert.same({ { "copy", 4, 0.4 }, { "copy", 8, 0.8 }, { "copy", 10, 1.0 } }, reports)
  end)
end)

databases.each("listeners", function(world)
  local function recorder(log)
    local listener = {}
    for _, event in ipairs { "before_job", "before_step", "before_chunk", "on_chunk_error", "on_retry", "on_skip" } do
      listener[event] = function() log[#log + 1] = event end
    end
    function listener:after_chunk(step) log[#log + 1] = "after_chunk " .. step.read end
    function listener:after_step(step, ctx) log[#log + 1] = ("after_step %s %s"):format(ctx.step, step.status) end
    function listener:after_job(execution) log[#log + 1] = "after_job " .. execution.status end
    return listener
  end

  it("hear of each event in order", function()
    local log = {}
    local job = jobs.copy({
      reader = jobs.numbers(5), writer = function() end,
      processor = function(n) return n ~= 2 and n ~= 5 and n or rebatch.raise(n == 2 and "odd" or "bad") end,
      retry = { on = { "odd" }, attempts = 2 }, skip = { on = { "odd" } },
    }, { listeners = { recorder(log) } })
    jobs.refused("failed", world.repo:run(job))
    assert.same({
      "before_job", "before_step", "before_chunk", "on_retry", "on_skip", "after_chunk 3", "before_chunk",
      "on_chunk_error", "after_step copy FAILED", "after_job FAILED",
    }, log)
  end)

  for _, event in ipairs { "before_job", "before_step", "before_chunk", "on_skip" } do
    it("fail the job by failing in " .. event, function()
      local job = jobs.copy({
        writer = function() end, processor = jobs.fail_once_at(1), skip = { on = { "lua" } },
      }, { listeners = { { [event] = function() error("deaf", 0) end } } })
      assert.equal("deaf", jobs.failure(world.repo:run(job)).message)
    end)
  end

  for _, event in ipairs { "after_chunk", "after_step", "after_job" } do
    it("leave a stored warning by failing in " .. event .. ", which others still hear", function()
      local heard = false
      local job = jobs.copy({ writer = function() end }, {
        listeners = { { [event] = function() return nil, "deaf" end }, { [event] = function() heard = true end } },
      })
      local execution = assert(world.repo:run(job))
      assert.matches(event .. ".*deaf", world.repo:execution(execution.id).warnings[1])
      assert.is_true(heard)
    end)
  end

  it("may write only in on_skip, where it commits with the chunk", function()
    world.exec(jobs.SEEN)
    local listener = {
      on_skip = function(_, reject, ctx) jobs.insert({ -reject.item }, ctx) end,
      after_chunk = function(_, _, ctx) jobs.insert({ 0 }, ctx) end,
    }
    local execution = assert(world.repo:run(jobs.copy {
      reader = jobs.numbers(2), processor = jobs.fail_once_at(1), skip = { on = { "lua" } }, listeners = { listener },
    }))
    assert.same({ -1, 2 }, jobs.seen(world))
    assert.equal(1, #execution.warnings)
  end)

  it("hand job_state from before_job to the steps", function()
    local job = jobs.copy({ writer = function() end },
      { listeners = { { before_job = function(_, ctx) ctx.job_state.greeting = "hello" end } } })
    assert.same({ greeting = "hello" }, assert(world.repo:run(job)).job_state)
  end)
end)

local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

local function range_reader()
  return rebatch.readers.generator(function(state, ctx)
    for n = state.next or ctx.partition.from, ctx.partition.to do
      state.next = n + 1
      coroutine.yield(n)
    end
  end)
end

local function partitioned(step)
  step.reader, step.chunk = range_reader(), 2
  step.partition = step.partition or rebatch.partitions.range { from = 1, to = 12, parts = 3 }
  return jobs.copy(step)
end

databases.each("partitions", function(world)
  before_each(function() world.exec(jobs.SEEN) end)

  it("leave folders out of a plan of files", function()
    support.run { "mkdir", "old.csv" }
    support.write("new.csv", "")
    assert.same({ ["new.csv"] = { path = "new.csv" } }, rebatch.partitions.files { glob = "*.csv" } {})
  end)

  it("are not shown as having committed all input while one is unfinished", function()
    jobs.failure(world.repo:run(partitioned { processor = jobs.fail_once_at(7) }))
    assert.is_false(world.repo:inspect(1).steps[1].exhausted)
  end)

  it("give a warning once, though each has it", function()
    local step = { processor = function(n) return { value = n } end,
      writer = rebatch.writers.sql "INSERT INTO seen VALUES (:valeu)" }
    assert.equal(1, #assert(world.repo:run(partitioned(step))).warnings)
  end)

  it("go on after a failed part, and a restart runs only what is unfinished, by the stored plan", function()
    local plans = 0
    local job = partitioned {
      processor = jobs.fail_once_at(7),
      partition = function(ctx)
        plans = plans + 1
        return rebatch.partitions.range { from = 1, to = 12, parts = 3 }(ctx)
      end,
    }
    local err = jobs.refused("failed", world.repo:run(job))
    assert.matches('step "copy:2".*bad item', tostring(err))
    assert.same({ 1, 2, 3, 4, 5, 6, 9, 10, 11, 12 }, jobs.seen(world))
    local verdicts = {}
    for _, step in ipairs(world.repo:inspect(err.execution.id).steps) do
      verdicts[step.name] = step.on_restart
    end
    assert.same({ copy = "resume", ["copy:1"] = "pass over", ["copy:2"] = "resume", ["copy:3"] = "pass over" },
      verdicts)
    local execution = assert(world.repo:run(job))
    assert.same({ "copy", "copy:2" }, jobs.step_names(execution))
    assert.same(jobs.range(1, 12), jobs.seen(world))
    assert.same({ 1, 12, 4 }, { plans, execution.totals.copy.written, execution.totals["copy:2"].written })
  end)

  it("are asked for again if the partitioner raised", function()
    local fail = jobs.fail_once_at(1)
    local job = partitioned { partition = function() return { a = { from = fail(1), to = 3 } } end }
    jobs.refused("failed", world.repo:run(job))
    assert(world.repo:run(job))
    assert.same({ 1, 2, 3 }, jobs.seen(world))
  end)

  it("cannot change job_state, and leave their results in ctx.steps", function()
    local job = partitioned { writer = function(_, ctx) ctx.job_state.mine = true end }
    assert.equal("state", jobs.failure(world.repo:run(job)).kind)
    local sum = 0
    job.steps[1].writer = function(items, ctx) ctx.step_state.last = items[#items] end
    job.steps[2] = jobs.logged({}, "add", {}, function(_, ctx)
      sum = ctx.steps["copy:1"].step_state.last + ctx.steps["copy:3"].step_state.last
    end)
    assert(world.repo:run(job))
    assert.equal(16, sum)
  end)

  it("all stop when one asks, and that is not routed", function()
    local job = partitioned {
      on = { ["*"] = rebatch.flow.complete() },
      processor = function(n, ctx) return n == 5 and ctx:stop() or n end,
    }
    jobs.refused("stopped", world.repo:run(job))
    assert.same(jobs.range(1, 6), jobs.seen(world))
    assert(world.repo:run(job))
    assert.same(jobs.range(1, 12), jobs.seen(world))
  end)

  it("all start afresh when the step runs again", function()
    local job = partitioned { allow_start_if_complete = true }
    job.steps[2] = jobs.logged({}, "flaky", {}, jobs.fail_first(1))
    jobs.refused("failed", world.repo:run(job))
    assert(world.repo:run(job))
    assert.equal(24, #jobs.seen(world))
  end)

  it("run in worker processes, side by side", function()
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "meet", params = { flaky = { type = "string", identifying = false } }, steps = { {
        name = "meet", workers = 2,
          partition = function() return { a = { 1, "b" }, b = { 2, "a" }, c = { 3, "a" } } end,
        tasklet = function(ctx)
          io.open(("abc"):sub(ctx.partition[1], ctx.partition[1]), "w"):close()
          local deadline = os.time() + 30
          while not io.open(ctx.partition[2]) do assert(os.time() < deadline and os.execute "sleep 0.01") end
          assert(ctx.params.flaky ~= "yes" or ctx.partition[1] ~= 2, "flaky")
          ctx.db:exec("INSERT INTO seen VALUES (?)", ctx.partition[1])
        end } } }]])
    support.write("run.lua", [[
      local rebatch = require "rebatch"
      local repo <close> = assert(rebatch.open(arg[1]))
      print(select(2, repo:run(rebatch.load "job.lua", { flaky = arg[2] })) or "done")]])
    assert.matches('"meet:b".*flaky', support.run({ support.lua, "run.lua", world.location, "yes" }).out)
    assert.same({ 1, 3 }, jobs.seen(world))
    assert.equal("done\n", support.run({ support.lua, "run.lua", world.location, "no" }).out)
    assert.same({ 1, 2, 3 }, jobs.seen(world))
  end)

  it("run the branches of a split, each with its own flow, and resume only what is unfinished", function()
    local log = {}
    local job = jobs.of({
      name = "both",
      split = {
        { jobs.logged(log, "a1"), jobs.logged(log, "a2", {}, jobs.fail_first(1)) },
        { jobs.logged(log, "b1", { on = { FAILED = "b2" } }, jobs.fail_first(9)), jobs.logged(log, "b2") },
        { jobs.logged(log, "c1", { allow_start_if_complete = true }), jobs.logged(log, "c2") },
      },
    }, jobs.logged(log, "after", {}, jobs.fail_first(1)))
    jobs.refused("failed", world.repo:run(job))
    jobs.refused("failed", world.repo:run(job))
    assert(world.repo:run(job))
    assert.equal("a1 a2 b1 b2 c1 c2 a2 c1 after c1 after", table.concat(log, " "))
  end)
end)

describe("ready-made partitions", function()
  support.in_scratch_folder()
  local function range(from, to, parts)
    return rebatch.partitions.range { from = from, to = to, parts = parts } {}
  end

  it("share out a range with no gap or overlap", function()
    assert.same({ ["1"] = { from = 1, to = 4 }, ["2"] = { from = 5, to = 7 }, ["3"] = { from = 8, to = 10 } },
      range(1, 10, 3))
    assert.same({ ["1"] = { from = 5, to = 5 }, ["2"] = { from = 6, to = 6 } }, range(5, 6, 9))
    assert.same({ ["1"] = { from = math.mininteger, to = -1 }, ["2"] = { from = 0, to = math.maxinteger } },
      range(math.mininteger, math.maxinteger, 2))
    assert.same({}, range(1, 0, 3))
  end)

  it("give each file a part, and refuse a pattern that matches none", function()
    os.execute "mkdir -p in/a in/b && touch in/a/x.csv in/b/x.csv"
    assert.same({ ["a/x.csv"] = { path = "in/a/x.csv" }, ["b/x.csv"] = { path = "in/b/x.csv" } },
      rebatch.partitions.files { glob = "in/*/x.csv" } {})
    assert.matches("no file matches", tostring(select(2, pcall(rebatch.partitions.files { glob = "*.txt" }, {}))))
  end)
end)

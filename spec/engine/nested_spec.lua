local cli = require "spec.cli.helper"
local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

local TEN, WITH_TAG = jobs.range(1, 10), { params = { tag = "string" } }

local function parent_of(child, step, ...)
  step = step or {}
  step.name, step.job = "nest", child
  return rebatch.job { name = "parent", steps = { step, ... } }
end

local function statuses(repo)
  local lines = {}
  for _, execution in ipairs(repo:executions()) do
    table.insert(lines, 1, execution.job .. " " .. execution.status)
  end
  return table.concat(lines, ", ")
end

-- parent.lua nests cli.write_job's job.lua, by way of middle.lua.
local function write_files()
  cli.write_job()
  for name, inner in pairs { parent = "middle", middle = "job" } do
    support.write(name .. ".lua", ([[return require("rebatch").job { name = %q, steps = {
      { name = "nest", job = "%s.lua" } } }]]):format(name, inner))
  end
  support.write("job.lua", (support.read "job.lua":gsub("numbers%(n%)", "numbers(n BIGINT)")))
end

databases.each("a nested job", function(world)
  before_each(function() world.exec(jobs.SEEN) end)

  it("resumes with its parent, and runs anew for each of its instances and by itself", function()
    local child = jobs.copy { processor = jobs.fail_once_at(8) }
    local err = jobs.failure(world.repo:run(parent_of(child)))
    assert.equal('the nested job copy (execution 2) failed in step "copy", process, item 8: bad item', err.message)
    assert.same({}, world.repo:unfinished "copy")
    assert.matches("rebatch show 1", jobs.refused("not_restartable", world.repo:restart(child, 2)).message)
    local nested = assert(world.repo:run(parent_of(child))).steps[1].nested
    assert.same({ 4, 2, { job = "parent", execution_id = 3, step = "nest" } },
      { nested.id, nested.instance_id, nested.parent })
    assert.same(TEN, jobs.seen(world))
    assert(world.repo:run(parent_of(child), {}, { next = true }))
    assert.same({}, assert(world.repo:run(child)).warnings)
    assert.equal(30, #jobs.seen(world))
  end)

  it("runs anew for each visit and part, and hands over its exit code and state", function()
    local calls = {}
    local child = rebatch.job { name = "child", params = WITH_TAG.params, steps = { { name = "note",
      tasklet = function(ctx)
        calls[#calls + 1] = ctx.params.tag
        ctx.job_state.calls, ctx.exit_code = #calls, #calls == 1 and "MORE" or nil
      end, on = { MORE = rebatch.flow.complete "AGAIN" } } } }
    local execution = assert(world.repo:run(parent_of(child, { params = { tag = "x" }, on = { AGAIN = "nest" } },
      { name = "each", job = child, partition = function() return { "a", "b" } end,
        params = function(ctx) return { tag = ctx.partition } end },
      { name = "last", tasklet = function(ctx) ctx.job_state = ctx.steps.nest.step_state.job_state end })))
    assert.same({ "x", "x", "a", "b" }, calls)
    assert.same({ calls = 2 }, execution.job_state)
  end)

  it("keeps its identifying parameters and its name once it has done work", function()
    local function job(tag, name)
      local step = { processor = function(n, ctx) return n < tonumber(ctx.params.tag) and n or error() end }
      return parent_of(jobs.copy(step, { name = name, params = WITH_TAG.params }), { params = { tag = tag } })
    end
    assert.equal("lua", jobs.failure(world.repo:run(job "1")).kind)
    assert.equal("lua", jobs.failure(world.repo:run(job "5")).kind)
    assert.matches("other identifying parameters .it ran with tag=5", jobs.failure(world.repo:run(job "99")).message)
    assert.matches("now nests other", jobs.failure(world.repo:run(job("5", "other"))).message)
    assert.same({ 1, 2, 3 }, jobs.seen(world))
  end)

  it("has its failure routed, but not a stop or a refusal", function()
    local function routed(child) return parent_of(child, { on = { ["*"] = rebatch.flow.complete "ROUTED" } }) end
    jobs.failure(world.repo:run(routed "missing.lua"))
    local child = jobs.copy { processor = function(n, ctx) return n == 2 and ctx:stop() or n < 8 and n or error() end }
    jobs.refused("stopped", world.repo:run(routed(child)))
    assert.equal("ROUTED", assert(world.repo:run(routed(child))).exit_code)
    assert.equal("ABANDONED", assert(world.repo:abandon(5)).status)
  end)

  it("stops and is recovered with its parent, at any depth", function()
    write_files()
    support.write("hold", "")
    local worker = support.spawn { support.rebatch, "run", "parent.lua", "--repo", world.location }
    cli.wait_until_held()
    local asked = world.repo:stop(1)
    os.remove "hold"
    assert.same({ "STOPPING", 3 }, { asked.status, worker.wait().status })
    assert.equal("parent STOPPED, middle STOPPED, numbers STOPPED", statuses(world.repo))
    assert.same({ 9 }, world.column "SELECT count(*) AS v FROM numbers")
    assert(world.repo:abandon(1))

    support.write("die", "")
    cli.expect(9, "run", "parent.lua", "--next", "--repo", world.location)
    os.remove "die"
    support.wait_for("the lock to go", function() return world.repo:recover(4) end)
    assert.matches("numbers ABANDONED, parent FAILED, middle FAILED, numbers FAILED$", statuses(world.repo))
    cli.has(cli.expect(0, "restart", "4", "--repo", world.location).err, "nest/nest/load")
    assert.same({ 19 }, world.column "SELECT count(*) AS v FROM numbers")
  end)

  if world.dialect == "postgresql" then
    it("is taken over with its parent by a forced recovery", function()
      write_files()
      support.write("hold", "")
      local worker = support.spawn { support.rebatch, "run", "middle.lua", "--repo", world.location }
      cli.wait_until_held()
      local recovered, ended = world.repo:recover(1, { force = true }), statuses(world.repo)
      os.remove "hold"
      assert.same({ true, "middle FAILED, numbers FAILED", 1 }, { recovered.recovered, ended, worker.wait().status })
      cli.expect(0, "run", "middle.lua", "--repo", world.location)
      assert.same(TEN, world.column "SELECT n AS v FROM numbers ORDER BY n")
    end)
  end

  it("is abandoned and purged only with its parent", function()
    local done, failing = jobs.copy({}, { name = "done" }), jobs.copy { processor = error }
    local job = parent_of(done, nil, { name = "fail", job = failing })
    jobs.failure(world.repo:run(job))
    assert(world.repo:run(done))
    assert.equal(0, world.repo:purge { older_than_days = 0 })
    assert.matches("`rebatch abandon 1`", jobs.refused("usage", world.repo:abandon(3)).message)
    assert(world.repo:abandon(1))
    assert.equal("parent ABANDONED, done COMPLETED, copy ABANDONED, done COMPLETED", statuses(world.repo))
    assert.equal(3, world.repo:purge { older_than_days = 0 })
    assert.same({ 0 }, world.column "SELECT count(*) AS v FROM rebatch_nested")
  end)

  it("outlasts its parent's purge while it is its job's last completion", function()
    local child = jobs.copy()
    assert(world.repo:run(parent_of(child)))
    assert(world.repo:run(rebatch.job { name = "parent", steps = { { name = "idle", tasklet = function() end } } }, {},
      { next = true }))
    assert.equal(1, world.repo:purge { older_than_days = 0 })
    assert.equal("parent", world.repo:execution(2).parent.job)
    assert(world.repo:run(child))
    assert.equal(1, world.repo:purge { older_than_days = 0 })
  end)

  it("is tried by a dry run, which stores nothing", function()
    local child = jobs.of({ name = "prepare", tasklet = error }, jobs.copy().steps[1])
    local result = assert(world.repo:run(parent_of(child), {}, { dry_run = true, limit = 4 }))
    assert.same({ "nest/copy", { 1, 2, 3, 4 }, { "nest/prepare" } },
      { result.steps[1].name, result.steps[1].items, result.passed_over })
    assert.same({ "", {} }, { statuses(world.repo), jobs.seen(world) })
  end)

  it("is recovered by a restart when the worker of a part has died in it", function()
    write_files()
    support.write("parts.lua", [[return require("rebatch").job { name = "parts", steps = { { name = "nest", workers = 2,
      job = "job.lua", partition = function() return { 1 } end,
      on = { FAILED = require("rebatch").flow.complete() } } } }]])
    support.write("die", "")
    assert.equal("worker_lost", jobs.failure(world.repo:run(rebatch.load "parts.lua")).kind)
    os.remove "die"
    support.wait_for("the lock to go", function() return not world.repo:execution(2).alive end)
    assert(world.repo:run(rebatch.load "parts.lua"))
    assert.same(TEN, world.column "SELECT n AS v FROM numbers ORDER BY n")
  end)
end)

describe("a nested job", function()
  support.in_scratch_folder()

  it("passes the crash test", function()
    support.run "mkdir fixture"
    assert(require("lfs").chdir "fixture")
    write_files()
    assert(require("lfs").chdir "..")
    cli.has(cli.expect(0, "crashtest", "fixture/middle.lua", "--fixture", "fixture", "--kills",
      os.getenv "REBATCH_SWEEP_ALL" and "200" or "10").out, "passed", "table numbers")
  end)

  it("leaves no staging file once its parent is abandoned", function()
    local repo <close> = assert(rebatch.open ":memory:")
    jobs.failure(repo:run(parent_of(jobs.copy { processor = jobs.fail_once_at(8),
      writer = rebatch.writers.lines { path = "out.txt" } })))
    assert.matches("staging$", cli.files())
    assert(repo:abandon(1))
    assert.equal("", cli.files())
  end)

  it("runs once for each new file of an inbox", function()
    local repo <close> = assert(rebatch.open ":memory:")
    local loaded = {}
    local child = rebatch.job { name = "child", params = WITH_TAG.params,
      steps = { { name = "note", tasklet = function(ctx) table.insert(loaded, ctx.params.tag) end } } }
    local job = parent_of(child, { partition = rebatch.partitions.inbox { glob = "*.csv", settle = 0 },
      params = { tag = function(ctx) return ctx.partition.file end } })
    for _, name in ipairs { "a.csv", "b.csv" } do
      support.write(name, name)
      assert(repo:run(job, {}, { next = true }))
    end
    assert.same({ "a.csv", "b.csv" }, loaded)
  end)

  it("may not share an output file with that of another part or branch", function()
    local repo <close> = assert(rebatch.open ":memory:")
    local function writing(path)
      return jobs.copy({ writer = rebatch.writers.lines { path = path } }, { params = WITH_TAG.params })
    end
    local function in_parts(child)
      return parent_of(child, { partition = function() return { "a", "b" } end,
        params = function(ctx) return { tag = ctx.partition } end })
    end
    assert.matches("would both write same", jobs.failure(repo:run(in_parts(writing "same"))).message)
    local function branch(name)
      return { { name = name, job = writing(rebatch.param "tag"), params = { tag = "x" } } }
    end
    assert.matches("another branch writes x", jobs.failure(repo:run(rebatch.job { name = "split",
      steps = { { name = "both", split = { branch "one", branch "two" } } } })).message)
    assert.equal("", cli.files())
    assert(repo:run(in_parts(writing(rebatch.param "tag"))))
    assert.is_true(support.exists "a" and support.exists "b")
  end)

  it("shares a rate among its parts, and has its rejects pointed to", function()
    support.write("job.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "child", steps = { { name = "s", skip = { on = { "lua" } }, writer = print,
        reader = rebatch.readers.list { 1 },
        processor = function(_, ctx) error(rebatch.attempt(ctx).workers .. " workers") end } } }]])
    support.write("parent.lua", [[return require("rebatch").job { name = "parent", steps = {
      { name = "nest", job = "job.lua", workers = 2, partition = function() return { 1, 2 } end } } }]])
    cli.expect(0, "run", "parent.lua")
    cli.has(cli.expect(0, "rejects", "1").err, "child has 1 reject", "`rebatch rejects 2`", "`rebatch rejects 3`")
    cli.has(cli.expect(0, "rejects", "2").out, "2 workers")
  end)

  it("takes no transition when a part cannot launch it", function()
    local repo <close> = assert(rebatch.open ":memory:")
    local err = jobs.failure(repo:run(parent_of(jobs.copy({}, { params = WITH_TAG.params }),
      { partition = function() return { 1 } end, on = { FAILED = rebatch.flow.complete() } })))
    assert.equal("nested", err.kind)
    assert.matches('"tag" (text) is missing', err.message, 1, true)
  end)

  it("runs in a split, and again on a restart with allow_start_if_complete", function()
    local repo <close>, log = assert(rebatch.open ":memory:"), {}
    local job = rebatch.job { name = "parent", steps = {
      { name = "both", split = {
        { { name = "always", job = jobs.of(jobs.logged(log, "always")), allow_start_if_complete = true } },
        { { name = "once", job = jobs.of(jobs.logged(log, "once")) } } } },
      jobs.logged(log, "last", {}, jobs.fail_first(1)) } }
    jobs.failure(repo:run(job))
    assert(repo:run(job))
    assert.same({ "always", "once", "last", "always", "last" }, log)
  end)

  it("shows under its parent", function()
    write_files()
    support.write("fail", "no good")
    cli.expect(1, "run", "middle.lua")
    local shown = cli.expect(0, "show", "1").out
    assert.matches("nest/load +FAILED +6 +6", shown)
    assert.matches("Nested jobs\n[^\n]*\n +2 +numbers +FAILED", shown)
    cli.has(cli.expect(0, "show", "2").out, "within   execution 1 of middle", "rebatch show 1 ")
    local page = cli.expect(0, "report").out
    assert.matches("<section>\n<h2>middle.*Nested in the step nest:</p><section>\n<h2>numbers.*</section>\n</section>",
      page)
    assert.equal(2, select(2, page:gsub("<section>", "")))
  end)

  it("stops at its parent's deadline, and cannot exit with 0 for it", function()
    local repo <close> = assert(rebatch.open ":memory:")
    local endless = jobs.of { name = "spin", tasklet = function() return rebatch.CONTINUE end }
    jobs.refused("stopped", repo:run(parent_of(endless), {}, { deadline = 0.05 }))
    write_files()
    support.write("exit.lua", [[return require("rebatch").job { name = "exit", steps = {
      { name = "nest", job = "job.lua" }, { name = "exit", tasklet = function() os.exit(0) end } } }]])
    cli.has(cli.expect(1, "run", "exit.lua").err, "execution 1 has not completed")
  end)

  it("may not be its own ancestor", function()
    assert.error_matches(function() parent_of(jobs.of { name = "in", job = jobs.copy({}, { name = "parent" }) }) end,
      "cannot nest itself (parent > job > parent)", 1, true)
    write_files()
    support.write("job.lua", [[return require("rebatch").job { name = "numbers", steps = { { name = "nest",
      job = "parent.lua", workers = 2, partition = function() return { 1 } end } } }]])
    cli.has(cli.expect(1, "run", "parent.lua").err, "cannot nest itself (parent > middle > numbers > parent)")
    support.write("self.lua", [[return require("rebatch").load "self.lua"]])
    cli.has(cli.expect(2, "run", "self.lua").err, "loads itself")
  end)

  it("stores and prints no secret of either job", function()
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      local function secret(env) return { type = "string", secret = true, env = env } end
      local child = rebatch.job { name = "child", params = { own = secret "INNER", note = "string" }, steps = {
        { name = "leak", tasklet = function(ctx) error(ctx.params.own .. " and " .. os.getenv "OUTER", 0) end } } }
      return rebatch.job { name = "parent", params = { token = secret "OUTER", pass = "string" }, steps = {
        { name = "nest", job = child, params = { note = function(ctx) return ctx.params[ctx.params.pass] end } } } }]])
    for pass, expected in pairs { pass = "*** and ***", token = "would store a secret" } do
      local result = support.run { "env", "INNER=hush-in", "OUTER=hush-out", support.rebatch, "run", "job.lua",
        "pass=" .. pass, "--repo", "repo.db", "--json" }
      cli.has(result.err, expected)
      cli.lacks(result.out .. result.err .. cli.sql("repo.db", ".dump"), "hush")
    end
  end)
end)

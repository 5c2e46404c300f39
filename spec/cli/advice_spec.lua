-- What the operator is told, and whether doing as told works.

local cli = require "spec.cli.helper"
local support = require "spec.support"

local SILENCE = { out = "", err = "" }

local function printed(result)
  return { out = result.out, err = result.err }
end

local function write_steps(steps, more)
  support.write("job.lua", ('local rebatch = require "rebatch"\nreturn rebatch.job { name = "j", %s steps = { %s } }')
    :format(more or "", steps))
end

local function shell(script)
  return support.run(("unset REBATCH_REPO; PATH=%s/bin:$PATH; set -e\n%s"):format(support.quote(support.build), script))
end

local function history()
  local oldest_first = {}
  for _, execution in ipairs(cli.json(0, "list")) do
    table.insert(oldest_first, 1, execution.params.tag .. " " .. execution.status)
  end
  return table.concat(oldest_first, ",")
end

describe("the operator", function()
  support.in_scratch_folder()
  before_each(cli.write_job)

  describe("with the manual's cron line", function()
    local options = support.read(support.root .. "/docs/how-to/recovery.md"):match "%(date [^)]*%) ([^\n]*)"

    local function tick(status, day)
      local result = shell(("rebatch run job.lua tag=%s %s"):format(day, options))
      assert.equal(status, result.status, result.err)
      return result
    end

    it("hears nothing while a day runs, completes, or is done", function()
      support.write("hold", "")
      finally(function() os.remove "hold" end)
      local worker = support.spawn { support.rebatch, "run", "job.lua", "tag=mon" }
      cli.wait_until_held()
      assert.same(SILENCE, printed(tick(5, "mon")))
      os.remove "hold"
      assert.equal(0, worker.wait().status)
      assert.same(SILENCE, printed(tick(4, "mon")))
      assert.same(SILENCE, printed(tick(0, "tue")))
    end)

    it("has earlier days finished first, in order", function()
      cli.run_until("die", "", "tag=mon")
      cli.run_until("fail", "", "tag=tue")
      assert.same(SILENCE, printed(tick(0, "wed")))
      assert.equal("mon FAILED,tue FAILED,mon COMPLETED,tue COMPLETED,wed COMPLETED", history())
      assert.equal("30", cli.sql("rebatch.db", "SELECT count(*) FROM numbers"))
    end)

    it("is told how to get past a day that keeps failing", function()
      cli.run_until("fail", "", "tag=mon")
      support.write("fail", "")
      local advice = tick(1, "tue").err:match "or until `(rebatch abandon 2)`"
      os.remove "fail"
      assert.equal(0, shell(advice).status)
      tick(0, "tue")
      assert.equal("mon FAILED,mon ABANDONED,tue COMPLETED", history())
    end)
  end)

  it("finds a trace of a handled failure in quiet output, the list and the metrics", function()
    write_steps [[{ name = "load", tasklet = function() error("bad file", 0) end, on = { FAILED = "aside" } },
      { name = "aside", tasklet = function() end }]]
    assert.equal('warning: the step "load" failed, and a transition handled that: bad file\n',
      cli.expect(0, "run", "job.lua", "-q").err)
    cli.has(cli.expect(0, "list", "--status", "completed").out, "COMPLETED (1 warning)")
    cli.has(cli.expect(0, "metrics").out, 'rebatch_last_warnings{job_name="j"} 1\n')
  end)

  for _, call in ipairs { "os.exit(0)", "os.exit(true, true)", "os.exit(256)" } do
    it("gets status 1 from an unfinished run that calls " .. call, function()
      write_steps(("{ name = 's', tasklet = function() %s end }"):format(call))
      cli.has(cli.expect(1, "run", "job.lua", "-q").err, "execution 1 has not completed")
    end)
  end

  it("gets status 0 from os.exit(0) in after_job only if the job has completed", function()
    write_steps("{ name = 's', tasklet = function() assert(io.open 'mended') end }",
      "listeners = { { after_job = function() os.exit(0) end } },")
    cli.expect(1, "run", "job.lua")
    support.write("mended", "")
    cli.expect(0, "run", "job.lua")
  end)

  for disposition, status in pairs { ["--default-signal=HUP"] = 3, ["--ignore-signal=HUP"] = 0 } do
    it(("gets status %d after two SIGHUPs under env %s"):format(status, disposition), function()
      write_steps [[{ name = "s", chunk = 1, reader = rebatch.readers.list { 1, 2, 3 },
        writer = function() os.execute "kill -HUP $PPID"; os.execute "kill -HUP $PPID" end }]]
      assert.equal(status, support.run { "env", disposition, support.rebatch, "run", "job.lua" }.status)
    end)
  end

  it("restarts by id alone from another folder, as show says", function()
    support.write("fail", "")
    cli.expect(1, "run", "job.lua", "tag=b")
    local advice = "mkdir -p elsewhere; cd elsewhere; rebatch show 1 --repo ../rebatch.db | sed '1,/^Next/d' | sh"
    assert.equal(1, shell(advice).status) -- it found the file "fail", so it ran in the job's folder
    os.remove "fail"
    assert.equal(0, shell(advice).status)
    assert.equal("b FAILED,b FAILED,b COMPLETED", history())
  end)

  it("is asked for the job's file when it is gone", function()
    cli.run_until "fail"
    os.rename("job.lua", "moved.lua")
    cli.has(cli.expect(2, "restart", "1").err, "job.lua, which is gone", "`rebatch restart JOB.lua 1`")
    cli.expect(0, "restart", "moved.lua", "1")
  end)

  it("can paste a refusal's commands, which name the repository and recover an orphan first", function()
    write_steps("{ name = 's', tasklet = function() os.exit(9) end }", "restartable = false,")
    cli.expect(9, "run", "job.lua", "--repo", "it's.db")
    cli.lacks(cli.expect(0, "show", "1", "--repo", "it's.db").out, "rebatch restart")
    for command in cli.expect(7, "run", "job.lua", "--recover", "--repo", "it's.db").err:gmatch "`(.-)`" do
      assert.equal(0, shell(command).status, command)
    end
    assert.equal("ABANDONED", cli.json(0, "show", "1", "--repo", "it's.db").status)
  end)

  it("gives a restart the parameter that the job has gained", function()
    cli.run_until "fail"
    support.write("job.lua", (support.read "job.lua":gsub("params = {", "params = { region = 'string',")))
    local advice = cli.expect(7, "run", "job.lua", "region=eu").err:match "`(rebatch restart.-)`"
    assert.equal(0, shell(advice).status)
    cli.expect(4, "run", "job.lua", "region=eu")
    assert.equal("10", cli.sql("rebatch.db", "SELECT count(*) FROM numbers"))
  end)

  it("is promised no resume without starts left, or with a repository in memory", function()
    write_steps "{ name = 's', start_limit = 2, tasklet = function() error 'x' end }"
    cli.has(cli.expect(1, "run", "job.lua", "--repo", ":memory:").err, "starts from the top")
    cli.has(cli.expect(1, "run", "job.lua").err, "it resumes")
    cli.has(cli.expect(1, "run", "job.lua").err, 'The step "s" has no starts left')
    local screen = cli.expect(0, "show", "1").out
    assert.matches("2 %(0 left%) +fail\n", screen)
    cli.has(screen, "rebatch abandon 2")
  end)

  it("stops a job by its name, with a reason", function()
    support.write("hold", "")
    finally(function() os.remove "hold" end)
    local worker = support.spawn { support.rebatch, "run", "job.lua" }
    cli.wait_until_held()
    assert.equal("STOPPING", cli.json(0, "stop", "numbers", "--reason", "maintenance")[1].status)
    os.remove "hold"
    assert.equal(3, worker.wait().status)
    cli.has(cli.expect(0, "show", "1").out, "reason: maintenance")
    cli.has(cli.expect(0, "stop", "numbers").err, "no execution of numbers is running")
    cli.has(cli.expect(2, "stop", "letters").err, 'no job named "letters"')
  end)

  it("learns from a dry purge what a real one drops", function()
    cli.run_until "fail"
    cli.expect(0, "run", "job.lua")
    cli.expect(0, "run", "job.lua", "tag=newest")
    cli.has(cli.expect(0, "purge", "--older-than", "0", "--dry-run").err, "would drop 2 executions")
    assert.same({ dropped = 2 }, cli.json(0, "purge", "--older-than", "0"))
  end)

  it("is warned of metrics and a report on a mistyped repository", function()
    for _, command in ipairs { "metrics", "report" } do
      assert.matches("^warning: no job has run in .*typo.db", cli.expect(0, command, "--repo", "typo.db").err)
    end
  end)

  it("is warned that a dry run's step may lack what a tasklet makes, only if it read nothing", function()
    assert.equal("", cli.expect(0, "run", "job.lua", "--dry-run").err)
    write_steps [[{ name = "prepare", tasklet = function(ctx) ctx.job_state.last = 3 end },
      { name = "pull", writer = function() end, reader = rebatch.readers.generator(function(_, ctx)
        for n = 1, ctx.job_state.last or 0 do coroutine.yield(n) end
      end) }]]
    cli.has(cli.expect(0, "run", "job.lua", "--dry-run").err, 'warning: the step "pull" read nothing', '"prepare"')
  end)

  it("sees a part's own progress in the step's", function()
    write_steps [[{ name = "s", chunk = 1, workers = 2, reader = rebatch.readers.list { 1, 2, 3, 4 }, overlap = false,
      partition = rebatch.partitions.range { from = 1, to = 2, parts = 2 },
      writer = function(items)
        while items[1] == 2 and not io.open "seen" do require("system").sleep(0.005) end
      end }]]
    local result = support.run { "timeout", "20", support.lua, "-e", [[local rebatch = require "rebatch"
      assert(rebatch.open "r.db":run(rebatch.load "job.lua", {}, { progress = function(update)
        assert(update.fraction ~= 0)
        if update.read == 2 and not io.open "seen" then print(update.fraction); io.open("seen", "w") end
      end }))]] }
    assert.same({ 0, "0.25\n" }, { result.status, result.out })
  end)
end)

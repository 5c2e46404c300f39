-- Living, frozen and dead workers on SQLite, as other processes see them.

local cli = require "spec.cli.helper"
local rebatch = require "rebatch"
local support = require "spec.support"

local ALL = "1 2 3 4 5 6 7 8 9 10"

local function numbers()
  return (cli.sql("rebatch.db", "SELECT n FROM numbers ORDER BY n"):gsub("\n", " "))
end

local function dump()
  return cli.sql("rebatch.db", ".dump")
end

local function launch(...)
  return support.spawn { "env", "-u", "REBATCH_REPO", "--default-signal=INT", support.rebatch, ... }
end

local function is_running(pid)
  return support.run { "ps", "-o", "stat=", "-p", pid }.out:find "^[^Z]" ~= nil
end

describe("a worker", function()
  support.in_scratch_folder()
  local worker

  -- Starts the job, and waits until it has committed six items and hangs on the seventh.
  local function hold()
    support.write("hold", "")
    worker = launch("run", "job.lua")
    cli.wait_until_held()
  end

  local function ends_with(status)
    local result = worker.wait()
    worker = nil
    assert.equal(status, result.status, result.err)
    return result
  end

  local function kill()
    worker.signal "KILL"
    ends_with(137)
    os.remove "hold"
  end

  before_each(cli.write_job)
  after_each(function() return worker and kill() end)

  it("that is killed is refused as orphaned, recovered on proof, and resumed", function()
    hold()
    kill()
    local before = dump()
    cli.has(cli.expect(6, "run", "job.lua").err, "orphaned", "rebatch recover 1")
    assert.equal(before, dump())

    cli.expect(0, "recover", "1", "--reason", "out of memory")
    local repo <close> = assert(rebatch.open "rebatch.db")
    local execution, audit = repo:execution(1), repo:audit(1)[1]
    assert.same({ "FAILED", true, "FAILED", true },
      { execution.status, execution.recovered, execution.steps[2].status, execution.steps[2].recovered })
    assert.same({ "recover", "out of memory" }, { audit.action, audit.reason })
    assert.matches("lock", audit.proof)

    assert.equal(4, cli.json(0, "run", "job.lua").steps[1].read)
    assert.equal(ALL, numbers())
  end)

  it("that is frozen still counts as alive, by any path to the repository", function()
    hold()
    worker.signal "STOP"
    support.run "ln -s rebatch.db alias.db"
    local host = support.run "uname -n".out:match "[^\n]+"
    cli.has(cli.expect(5, "run", "job.lua", "--recover", "--repo", "alias.db").err, tostring(worker.pid), host)
    cli.expect(5, "recover", "1")
    cli.has(cli.expect(5, "recover", "1", "--force").err, "kill the process")
    os.remove "hold"
    worker.signal "CONT"
    ends_with(0)
    assert.equal(ALL, numbers())
  end)

  it("that is frozen within a transaction blocks no show, refusal or stop, and is named to a writer", function()
    support.write("job.lua", (support.read "job.lua":gsub('rebatch.writers.table { name = "numbers" }', [[
      function(items, ctx)
        for _, item in ipairs(items) do ctx.db:exec("INSERT INTO numbers VALUES (:n)", item) end
        if items[1].n == 4 then io.open("held", "w"):close() os.execute "kill -STOP $PPID" end
      end]])))
    worker = launch("run", "job.lua")
    cli.wait_until_held()
    assert.is_true(cli.json(0, "show", "1").alive)
    cli.expect(5, "run", "job.lua")
    local repo <close> = assert(rebatch.open("rebatch.db", { busy_timeout = 0.05 }))
    local _, err = repo:run(assert(rebatch.load "job.lua"), { tag = "b" })
    assert.matches("process " .. worker.pid, tostring(err))
    assert.equal("STOPPING", repo:stop(1).status)
    worker.signal "CONT"
    ends_with(3)
    assert.equal("1 2 3 4 5 6", numbers())
    assert.equal("stop", repo:audit(1)[1].action)
  end)

  for _, signal in ipairs { "TERM", "INT" } do
    it(("finishes its chunk on SIG%s, and ends STOPPED"):format(signal), function()
      hold()
      worker.signal(signal)
      os.remove "hold"
      ends_with(3)
      assert.equal("1 2 3 4 5 6 7 8 9", numbers())
      cli.expect(0, "run", "job.lua")
      assert.equal(ALL, numbers())
    end)
  end

  it("ends at once on a second signal, as in a crash", function()
    hold()
    worker.signal "INT"
    support.wait_for("the first signal to arrive", function()
      return support.read(("/proc/%d/status"):format(worker.pid)):find "ShdPnd:%s*0+\n"
    end)
    worker.signal "TERM"
    ends_with(143)
    os.remove "hold"
    cli.expect(6, "run", "job.lua")
  end)

  for _, layout in ipairs { "rebatch.db", "target.db" } do
    it("whose lock file was deleted is fenced off once it is replaced, writing to " .. layout, function()
      support.write("job.lua", (support.read "job.lua":gsub("steps = {", ("database = %q, %%0"):format(layout))))
      hold()
      worker.signal "STOP"
      assert(os.remove "rebatch.db-lock")
      os.remove "hold"
      cli.expect(0, "recover", "1")
      worker.signal "CONT"
      cli.has(ends_with(1).err, "taken over")
      assert.equal("6", cli.sql(layout, "SELECT count(*) FROM numbers"))
      cli.expect(0, "run", "job.lua")
      assert.equal("10|10", cli.sql(layout, "SELECT count(*), count(DISTINCT n) FROM numbers"))
    end)
  end

  it("that wakes after its successor has finished changes nothing", function()
    hold()
    worker.signal "STOP"
    assert(os.remove "rebatch.db-lock")
    os.remove "hold"
    cli.expect(0, "run", "job.lua", "--recover")
    local before = dump()
    worker.signal "CONT"
    ends_with(1)
    assert.equal(before, dump())
    assert.equal(ALL, numbers())
  end)

  it("that died counts against start_limit, and is a warning to another instance", function()
    for _ = 1, 5 do
      cli.run_until("die", nil, "--recover")
    end
    cli.has(cli.expect(0, "run", "job.lua", "tag=b").err, "execution 5 is orphaned")
    assert.equal("start_limit", cli.json(1, "run", "job.lua", "--recover").error.kind)
  end)

  describe("with a child", function()
    local function run_tasklet(tasklet)
      support.write("job.lua", ([[local rebatch = require "rebatch"
        return rebatch.job { name = "parent", steps = { { name = "child", tasklet = %s } } }]]):format(tasklet))
      worker = launch("run", "job.lua")
      return support.wait_for("the child", function()
        return support.exists "pid" and support.read "pid":match "(%d+)\n"
      end)
    end

    it("leaves it no lock", function()
      local child = run_tasklet 'function() os.execute "echo $$ >pid; exec sleep 60 >/dev/null" end'
      finally(function() support.run { "kill", child } end)
      kill()
      assert.is_true(is_running(child))
      cli.expect(6, "run", "job.lua")
    end)

    it("takes a command tasklet's processes with it when it dies", function()
      local grandchild = run_tasklet 'rebatch.tasklets.command { "sh", "-c", "sleep 60 & echo $! >pid; wait" }'
      assert.is_true(is_running(grandchild))
      kill()
      support.wait_for("the command to end", function() return not is_running(grandchild) end, 10)
    end)
  end)

  describe("of a part", function()
    local function start_parts()
      local job = support.read "job.lua"
        :gsub("chunk = 3,", "%0 workers = 2, partition = function() return { a = {}, b = {} } end,")
        :gsub('io.open%("held", "w"%):close%(%)', 'os.execute "echo $PPID >>held"')
      support.write("job.lua", job)
      hold()
      return support.wait_for("both workers", function() return support.read "held":match "^(%d+)\n%d+\n" end)
    end

    local function each_row_is_there_once_for_each_part()
      assert.equal("10|2|2", cli.sql("rebatch.db",
        "SELECT count(*), min(times), max(times) FROM (SELECT count(*) AS times FROM numbers GROUP BY n)"))
    end

    it("that is killed fails only its own part, which alone is resumed", function()
      support.run { "kill", "-KILL", start_parts() }
      os.remove "hold"
      cli.has(ends_with(1).err, "died")
      assert.equal("16", cli.sql("rebatch.db", "SELECT count(*) FROM numbers"))
      assert.equal(2, #cli.json(0, "run", "job.lua").steps)
      each_row_is_there_once_for_each_part()
    end)

    it("ends with its manager, and no part runs twice", function()
      start_parts()
      worker.signal "KILL"
      ends_with(137)
      support.wait_for("the workers to end", function() return not cli.json(0, "show", "1").alive end)
      os.remove "hold"
      cli.expect(0, "run", "job.lua", "--recover")
      each_row_is_there_once_for_each_part()
    end)

    it("is reached by a stop", function()
      start_parts()
      cli.expect(0, "stop", "1")
      os.remove "hold"
      ends_with(3)
      assert.equal("18", cli.sql("rebatch.db", "SELECT count(*) FROM numbers"))
      cli.expect(0, "run", "job.lua")
      each_row_is_there_once_for_each_part()
    end)
  end)
end)

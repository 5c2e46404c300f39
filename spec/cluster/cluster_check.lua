-- `make test-cluster` runs this. Its name keeps it out of `make test`.

local new_cluster = require "spec.cluster.slurm"
local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local PARTS, ROWS_PER_PART = 6, 3000 -- more parts than this cluster's arrays hold

-- Each worker leaves a line in "workers", and dawdles for as long as the file "slow" exists.
local JOB = [[
local rebatch = require "rebatch"
return rebatch.job { name = "import", steps = {
  { name = "schema", tasklet = rebatch.tasklets.sql "CREATE TABLE ids(id bigint)" },
  { name = "load",
    partition = rebatch.partitions.files { glob = "in-*.csv" },
    workers = 2,
    chunk = 10,
    reader = rebatch.readers.csv { path = function(ctx) return ctx.partition.path end,
      columns = { id = "integer" } },
    writer = rebatch.writers.table { name = "ids" },
    listeners = { {
      before_step = function(_, ctx)
        if ctx.partition then
          os.execute(('echo "$SLURMD_NODENAME $PPID %s" >>workers'):format(ctx.partition.path))
        end
      end,
      after_chunk = function() os.execute "[ ! -e slow ] || sleep 0.3" end,
    } } } } }
]]

describe("a partitioned import on Slurm", function()
  local home = postgres.in_scratch_schema()
  local cluster, manager

  setup(function()
    cluster = new_cluster()
    cluster:start()
  end)
  teardown(function()
    assert.same({}, cluster:remove())
  end)

  before_each(function()
    support.write("job.lua", JOB)
    support.write("workers", "")
    for part = 1, PARTS do
      local ids = support.run { "seq", (part - 1) * ROWS_PER_PART + 1, part * ROWS_PER_PART }.out
      support.write(("in-%d.csv"):format(part), "id\n" .. ids)
    end
  end)
  after_each(function()
    if manager then
      manager.signal "KILL"
      manager.wait()
      manager = nil
    end
    cluster:ask("scancel", "--partition=main")
    cluster:start_nodes()
  end)

  local function command(...)
    return cluster:words("REBATCH_REPO=" .. home.url, support.rebatch, ...)
  end

  local function start(...)
    manager = support.spawn(command("run", "job.lua", "--launcher", "slurm", ...))
  end

  local function finish(status)
    local result = manager.wait()
    manager = nil
    assert.equal(status, result.status, result.err)
    assert.equal("", cluster:ask("squeue", "-h", "--states=PENDING,RUNNING"))
    return result
  end

  local function workers()
    local found = {}
    for node, pid, path in support.read "workers":gmatch "(%S+) (%d+) (%S+)\n" do
      found[#found + 1] = { node = node, pid = pid, path = path }
    end
    return found
  end

  local function wait_for_progress()
    local function stored() return tonumber(home.psql "SELECT count(*) FROM ids") end
    local before = stored()
    cluster:wait_until("more rows", function() return stored() > before + 20 end)
  end

  local function start_slowly()
    support.write("slow", "")
    start()
    cluster:wait_until("a worker on each node", function() return #workers() == 2 end)
    wait_for_progress()
  end

  local function complete(...)
    os.remove "slow"
    start(...)
    finish(0)
    local rows = PARTS * ROWS_PER_PART
    assert.equal(("%d|%d|%d"):format(rows, rows, rows),
      home.psql "SELECT count(*), count(DISTINCT id), max(id) FROM ids")
  end

  it("stores each row once through a lost node, a cancelled array and a restart", function()
    start_slowly()
    local first, second = table.unpack(workers())
    assert.is_not.equal(first.node, second.node)

    -- Without its daemon the node cannot be told to end its task, which runs on.
    cluster:stop_daemon(first.node)
    cluster:ask("scontrol", "update", "nodename=" .. first.node, "state=down", "reason=lost")
    local task = first.path:match "%d" - 1
    local others = {}
    for other = 0, 3 do
      others[#others + 1] = other ~= task and other or nil
    end
    local array = cluster:ask("squeue", "-h", "-o", "%F"):match "%d+"
    cluster:ask("scancel", ("%s_[%s]"):format(array, table.concat(others, ",")))
    cluster:wait_until("the task to be requeued onto the other node", function()
      return cluster:ask("squeue", "-h", "-o", "%K %T %N") == ("%d RUNNING %s\n"):format(task, second.node)
    end)
    wait_for_progress()
    assert.equal(2, #workers(), "the requeued task must wait while its old self runs")

    assert.equal(0, support.run { "kill", "-KILL", first.pid }.status)
    local heir = cluster:wait_until("the requeued task to take over", function() return workers()[3] end)
    assert.same({ second.node, first.path }, { heir.node, heir.path })
    wait_for_progress()

    cluster:ask("scancel", array)
    cluster:wait_until("the second array to start", function() return workers()[4] end)
    cluster:ask("scancel", "--partition=main")
    assert.matches("died, or never started", finish(1).err)

    cluster:start_nodes()
    complete()
  end)

  it("cancels the array on a stop, once each worker has committed its chunk", function()
    start_slowly()
    assert.equal(0, support.run(command("stop", "1")).status)
    finish(3)
    assert.equal("STOPPED|2",
      home.psql "SELECT status, count(*) FROM rebatch_step WHERE part <> '' GROUP BY status")
    assert.not_matches(home.url:match ":(%w+)@", support.run "cat slurm-*.out".out)
    complete()
  end)

  it("runs no part twice when the manager dies", function()
    start_slowly()
    manager.signal "KILL"
    manager.wait()
    manager = nil
    assert.equal(5, support.run(command("run", "job.lua", "--launcher", "slurm", "--recover")).status)
    os.remove "slow"
    cluster:wait_until_idle()
    complete "--recover"
  end)

  it("goes on while the controller is down", function()
    start_slowly()
    cluster:stop_daemon "controller"
    for _ = 1, 10 do
      wait_for_progress()
    end
    cluster:start_controller()
    os.remove "slow"
    finish(0)
    local repo <close> = assert(rebatch.open(home.url))
    assert.equal(PARTS * ROWS_PER_PART, repo:execution(1).totals.load.written)
  end)

  it("fails, and says why, when sbatch refuses or the tasks can never start", function()
    start "--sbatch=--partition=absent"
    assert.matches("[Ii]nvalid partition", finish(1).err)
    start "--sbatch=--time=60"
    assert.matches("PartitionTimeLimit", finish(1).err)
    assert.same({}, workers())
    complete("--sbatch=--time=5", "--sbatch=--output=log-%a")
    assert.is_true(support.exists "log-0")
  end)
end)

-- The launcher against stand-ins for Slurm's commands. `make test-cluster` has the real ones.

local lfs = require "lfs"
local support = require "spec.support"

describe("the Slurm launcher", function()
  support.in_scratch_folder()

  -- Each logs its call. squeue gives the next of the files answer-1, answer-2..., and repeats the last.
  local TOOLS = {
    scontrol = "echo 'MaxArraySize            = 3'",
    sbatch = [[[ ! -e refusal ] || { cat refusal >&2; exit 1; }
      id=$(grep -c ^sbatch calls); for last; do :; done; cp "$last" "script-$id"
      printenv REBATCH_REPO >exported; echo 'sbatch: a warning' >&2; echo "$id"]],
    squeue = [[[ -z "$SQUEUE_PARTITION" ] || exit 0
      [ ! -e cancelled ] || exec echo task CANCELLED None
      n=$(grep -c ^squeue calls); while [ ! -e "answer-$n" ]; do n=$((n - 1)); done
      cat "answer-$n"; ! grep -q error "answer-$n"]],
    scancel = "[ ! -e unreachable ] && touch cancelled",
  }

  -- Runs `body` beside `batch`, on a clock that a sleep or a poll moves on by seconds.
  local function drive(answers, options, body)
    assert(lfs.mkdir "bin")
    for name, script in pairs(TOOLS) do
      support.write("bin/" .. name, ('#!/bin/sh\necho %s "$@" >>calls\n%s\n'):format(name, script))
    end
    for index, answer in ipairs(answers) do
      support.write("answer-" .. index, answer .. "\n")
    end
    support.write("drive.lua", ([[
      local core = require "rebatch.core"
      local now, sleep = 0, core.sleep
      function core.monotonic() return now end
      function core.sleep() now = now + 0.1 sleep(0.001) end
      local work = { command = { "printf", "%%s|", "it's $HOME" }, indexes = { 2, 5 }, workers = 2,
        name = "job:step", environment = { REBATCH_REPO = "postgresql://me:sesame@127.0.0.1/db" }, sbatch = {} }
      for key, value in pairs { %s } do work[key] = value end
      local batch = require "rebatch.run.launchers.slurm"(work)
      local function wait()
        while batch:poll() do
          now = now + 2
          sleep(0.001)
        end
      end
      %s]]):format(options, body or "wait() batch:close()"))
    local result = support.run(("chmod +x bin/*; PATH=$PWD/bin:$PATH SQUEUE_PARTITION=other %s drive.lua")
      :format(support.quote(support.lua)))
    result.calls = support.exists "calls" and support.read "calls" or ""
    return result
  end

  local function count(text, pattern)
    return select(2, text:gsub(pattern, ""))
  end

  local function run_task(script, task)
    return support.run { "env", "SLURM_ARRAY_TASK_ID=" .. task, "sh", script }.out
  end

  it("submits the unfinished parts as an array, and waits for its last task", function()
    local result = drive({ "task PENDING Resources", "task FAILED NonZeroExitCode\ntask RUNNING None",
      "task FAILED NonZeroExitCode\ntask COMPLETED None" }, [[sbatch = { "--mem=1G" }]])
    assert.equal(0, result.status)
    assert.matches("sbatch --job-name=job:step --open-mode=append --mem=1G --export=ALL,REBATCH_REPO --parsable "
      .. "--array=0-1%2 ", result.calls, 1, true)
    assert.same({ 3, 0 }, { count(result.calls, "squeue"), count(result.calls, "scancel") })
    assert.equal("it's $HOME|--index|2|", run_task("script-1", 0))
    assert.equal("it's $HOME|--index|5|", run_task("script-1", 1))
  end)

  it("passes the repository by the environment alone, even under --export=NONE", function()
    local result = drive({ "" }, [[sbatch = { "--export", "NONE" }]])
    assert.matches("--export=REBATCH_REPO ", result.calls, 1, true)
    assert.matches("sesame", support.read "exported")
    assert.not_matches("sesame", result.calls .. support.read "script-1")
  end)

  it("submits one array after another when the parts are too many", function()
    local result = drive({ "slurm_load_jobs error: Invalid job id specified" },
      "indexes = { 1, 2, 3, 4, 5, 6, 2000 }")
    assert.equal(3, count(result.calls, "sbatch"))
    assert.equal("it's $HOME|--index|6|", run_task("script-2", 2))
    assert.equal("it's $HOME|--index|2000|", run_task("script-3", 0))
  end)

  it("rides out a controller that does not answer", function()
    local silence = "slurm_load_jobs error: Unable to contact slurm controller"
    local result = drive({ silence, silence, "task RUNNING None", silence, "task COMPLETED None" }, "")
    assert.same({ 0, 5 }, { result.status, count(result.calls, "squeue") })
  end)

  it("gives up a controller that never answers again, and says what to cancel", function()
    support.write("unreachable", "")
    local result = drive({ "squeue: error: down" }, "",
      "print(select(2, pcall(wait))) batch:close()")
    assert.matches("failed for 600 s (squeue: error: down); once Slurm answers, run `scancel 1`", result.out, 1,
      true)
    assert.equal(3, count(result.calls, "scancel"))
  end)

  for _, reason in ipairs { "JobHeldUser", "launch failed requeued held", "DependencyNeverSatisfied",
    "PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit" } do
    it("cancels a task that waits in vain: " .. reason, function()
      local result = drive({ "task PENDING " .. reason }, "")
      assert.matches(("could not start (%s)"):format(reason), result.err, 1, true)
      assert.equal(1, count(result.calls, "scancel 1\n"))
    end)
  end

  it("waits on for tasks that may yet start, and while others run", function()
    local answers = {}
    for index = 1, 20 do
      answers[index] = index <= 10 and "task PENDING JobHeldUser\ntask RUNNING None"
        or "task PENDING QOSMaxJobsPerUserLimit"
    end
    answers[21] = "task COMPLETED None"
    local result = drive(answers, "")
    assert.same({ 21, 0 }, { count(result.calls, "squeue"), count(result.calls, "scancel") })
  end)

  it("cancels once on a stop, and submits no more", function()
    local result = drive({ "task RUNNING None" }, "indexes = { 1, 2, 3, 4 }",
      "batch:stop() batch:stop() wait() batch:close()")
    assert.same({ 0, 1, 1 }, { result.status, count(result.calls, "sbatch"), count(result.calls, "scancel") })
  end)

  it("leaves nothing queued when it is closed early", function()
    local result = drive({ "task PENDING Priority" }, "indexes = { 1, 2, 3, 4 }", "batch:close()")
    assert.same({ 0, 1, 1 }, { result.status, count(result.calls, "sbatch"), count(result.calls, "scancel") })
  end)

  it("repeats why sbatch refused", function()
    support.write("refusal", "sbatch: error: invalid partition specified: gpu")
    assert.matches("did not queue the parts of job:step: sbatch: error: invalid partition", drive({}, "").err)
  end)

  for _, option in ipairs { "--array=1-9", "--arr=1-9", "--quiet", "-Q", "-vQ" } do
    it(("refuses %s, which would change the array or hide its id"):format(option), function()
      local result = drive({}, ("sbatch = { %q }"):format(option))
      assert.matches(("option %s cannot be used"):format(option), result.err, 1, true)
      assert.equal("", result.calls)
    end)
  end
end)

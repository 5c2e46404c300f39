-- One launch of the job under test, in a process of its own: both the parent's and the child's half.

local Copies = require "rebatch.testing.copies"
local core = require "rebatch.core"
local interpreter = require "rebatch.run.interpreter"
local rebatch = require "rebatch"
local sandbox = require "rebatch.run.sandbox"
local scratch = require "rebatch.testing.scratch"
local text = require "rebatch.text"

---@class rebatch.testing.Request
---@field job string
---@field params table
---@field repo string
---@field postgres? string
---@field next? boolean
---@field completed_before? integer The newest execution that the fixture has completed, or 0.

---@class rebatch.testing.Outcome
---@field code string "completed", "killed", or the code of what `repo:run` returned.
---@field message? string
---@field commit_points? integer
---@field completed_before? integer

local trial = {}

local SIGKILL = 9

---@param request rebatch.testing.Request
---@return rebatch.Execution?
---@return any err
local function run_job(request)
  local loaded, job = pcall(rebatch.load, request.job)
  if not loaded then
    return nil, { code = "usage", message = tostring(job) }
  end
  sandbox.check(request.repo)
  local repo <close> = assert(rebatch.open(request.repo))
  -- A kill after the last commit must not start one more instance.
  local newest = request.next and assert(repo:executions { job = job.name, status = "COMPLETED", limit = 1 })[1]
  local completed = newest and newest.id or 0
  request.completed_before = request.completed_before or completed
  return repo:run(job, request.params,
    { recover = true, workers = 1, signals = false, next = request.next and completed == request.completed_before })
end

---The child's half. It starts in the work folder.
---@param root string
---@param kill_point integer?
function trial.serve(root, kill_point)
  local request = core.decode_state(scratch.read(root .. "/request"))
  sandbox.confine(".", request.postgres and Copies.new(request.postgres, root))
  if kill_point then
    core.kill_at_commit_point(kill_point)
  end
  local returned, execution, err = pcall(run_job, request)
  local outcome = { code = "completed", commit_points = core.commit_points() }
  outcome.completed_before = request.completed_before
  if not returned then
    err = type(execution) == "table" and execution or { message = tostring(execution) }
  end
  if err then
    local cause = err.execution and err.execution.error or err
    if cause.kind == "outside_scratch" then
      outcome.code, outcome.message = cause.kind, cause.message
    else
      outcome.code, outcome.message = err.code or "failed", cause.message
    end
  end
  scratch.write(root .. "/outcome", core.encode_state(outcome))
end

---The parent's half.
---@param space rebatch.testing.Scratch
---@param request rebatch.testing.Request
---@param kill_point? integer
---@return rebatch.testing.Outcome
function trial.launch(space, request, kill_point)
  scratch.write(space.root .. "/request", core.encode_state(request))
  os.remove(space.root .. "/outcome")
  local child = interpreter.command(('require("rebatch.testing.trial").serve(%q, %q)')
    :format(space.root, kill_point))
  local _, how, number = os.execute(("cd %s && REBATCH_REPO=%s exec %s </dev/null >../log 2>&1"):format(
    text.shell_word(space.work), text.shell_word(Copies.covers(request.repo) and "rebatch.db" or request.repo),
    text.shell_command(child)))
  if space.copies then
    space.copies:await_quiet()
  end
  scratch.pass_on_interrupt(how, number)
  if kill_point and how == "signal" and number == SIGKILL then
    return { code = "killed" }
  end
  local outcome = scratch.read(space.root .. "/outcome")
  return outcome and core.decode_state(outcome) or {
    code = "failed",
    message = ("its process ended early, with %s %d\n%s"):format(how == "exit" and "status" or how, number,
      (scratch.read(space.root .. "/log") or ""):sub(-2000)),
  }
end

return trial

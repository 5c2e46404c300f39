-- The entries that a run's `log` function gets. It is no listener, since those keep chunks from overlapping.

local component = require "rebatch.component"
local core = require "rebatch.core"
local history = require "rebatch.history"

---@class rebatch.LogEntry
---@field time string
---@field level "info"|"warning"|"error"
---@field event string
---@field job string
---@field execution_id integer
---@field [string] any

local LEVELS = { FAILED = "error", STOPPED = "warning" }

---@param scope rebatch.Scope
---@param event string
---@param fields table
local function tell(scope, event, fields)
  local session = scope.session
  session.options.log(component.merge({
    time = core.now(), level = "info", event = event, job = session.definition.name, execution_id = scope.execution_id,
    step = scope.step and scope.step.name, part = scope.part ~= "" and scope.part or nil,
  }, fields))
end

---@param step rebatch.Counts
---@return table
local function counts_of(step)
  local counts = {}
  for _, name in ipairs(history.COUNTS) do
    counts[name] = step[name]
  end
  return counts
end

---@param ended rebatch.Execution|rebatch.StepExecution
---@return table
local function outcome_of(ended)
  local err = ended.error or {}
  return {
    level = LEVELS[ended.status], status = ended.status, exit_code = ended.exit_code, kind = err.kind,
    message = err.message, place = err.place,
  }
end

---@param scope rebatch.Scope
---@return rebatch.Execution
local function execution_of(scope)
  return history.execution(scope.session.store.db, scope.execution_id) --[[@as rebatch.Execution]]
end

---By the name of the engine's event.
---@type table<string, fun(scope: rebatch.Scope, event: rebatch.Event)>
local log = {}

function log.job_started(scope)
  local execution = execution_of(scope)
  tell(scope, "job_started", {
    instance_id = execution.instance_id, params = execution.params,
    parent_execution_id = execution.parent and execution.parent.execution_id,
  })
end

function log.before_step(scope)
  tell(scope, "step_started", {})
end

function log.on_retry(scope, event)
  local err = event.error --[[@as rebatch.Error]]
  tell(scope, "retry",
    { level = "warning", kind = err.kind, message = core.hide_secrets(err.message), attempt = event.attempt })
end

---It waits for the commit, since a restart skips the records of a failed chunk again.
function log.on_skip(scope, event)
  local reject = event.reject --[[@as table]]
  scope.unlogged_skips = scope.unlogged_skips or {}
  table.insert(scope.unlogged_skips, {
    level = "warning", phase = reject.phase, kind = reject.kind, message = reject.message, file = reject.file,
    line = reject.line,
  })
end

function log.after_chunk(scope, event)
  local skips = scope.unlogged_skips or {}
  scope.unlogged_skips = nil
  for _, skip in ipairs(skips) do
    tell(scope, "skip", skip)
  end
  tell(scope, "chunk_committed", history.counts(event.counts))
end

function log.after_step(scope, event)
  local step = history.step(scope.session.store.db, event.step_id)
  tell(scope, "step_ended", component.merge(counts_of(step), outcome_of(step)))
end

function log.after_job(scope)
  tell(scope, "job_ended", outcome_of(execution_of(scope)))
end

return log

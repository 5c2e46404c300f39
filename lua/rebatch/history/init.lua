-- Executions, rejects and audit entries, from the repository's rows.

local core = require "rebatch.core"
local describe = require "rebatch.history.describe"
local errors = require "rebatch.errors"

---@alias rebatch.Status "STARTED"|"STOPPING"|"COMPLETED"|"FAILED"|"STOPPED"|"ABANDONED"

---@class rebatch.Counts
---@field read integer
---@field written integer
---@field added integer The items that a processor gave beyond one for each record.
---@field filtered integer
---@field read_skips integer
---@field process_skips integer
---@field write_skips integer
---@field commits integer
---@field rollbacks integer

---One attempt at a step. Its counts cover what that attempt committed.
---@class rebatch.StepExecution: rebatch.Counts
---@field name string "step:part" for a part.
---@field part? string
---@field status rebatch.Status
---@field exit_code? string
---@field error? rebatch.Error
---@field recovered boolean
---@field fraction? number How much of the input is behind, where the reader can tell.
---@field started_at string
---@field ended_at? string
---@field nested? rebatch.Execution The one that it launched, if it nests a job.
---@field items? any[] In a dry run.

---@class rebatch.Execution
---@field id integer
---@field instance_id integer
---@field instance_number integer Rises with each `next`.
---@field job string
---@field job_file? string
---@field is_overtaken? boolean From `repo:unfinished`: a later instance of the job has completed.
---@field params table<string, any>
---@field status rebatch.Status
---@field exit_code? string
---@field error? rebatch.Error
---@field alive boolean
---@field recovered boolean
---@field host string
---@field pid integer
---@field started_at string ISO text, in UTC.
---@field ended_at? string
---@field job_state table
---@field warnings string[]
---@field steps rebatch.StepExecution[] Those it ran, in order.
---@field totals table<string, rebatch.Counts> Over all attempts of the instance.
---@field parent? { job: string, execution_id: integer, step: string? } What launched it, if it is nested.
---@field dry_run? boolean
---@field passed_over? string[] In a dry run.

---@class rebatch.Reject
---@field step string
---@field execution_id integer
---@field phase "read"|"process"|"write"
---@field kind string
---@field message string
---@field item? any
---@field raw? string The record as the file has it.
---@field header? string The header that goes with `raw`.
---@field encoding? string The file's, if it is not UTF-8, which `raw` and `header` always are.
---@field file? string
---@field line? integer

---@class rebatch.AuditEntry
---@field action "recover"|"force_recover"|"abandon"|"stop"|"accept_changed_input"|"forget"|"add_column"
---@field execution_id integer
---@field who string
---@field at string
---@field reason? string
---@field proof? string

local history = {}

local MOST_EARLIER_WARNINGS = 20

history.STATUSES = { "STARTED", "STOPPING", "STOPPED", "FAILED", "COMPLETED", "ABANDONED" }
history.COUNTS = {
  "read", "added", "written", "filtered", "read_skips", "process_skips", "write_skips", "commits", "rollbacks",
}
local COLUMNS = { read = "read_count", written = "written_count", filtered = "filtered_count" }

history.Execution = { __name = "rebatch.execution", __tostring = describe.execution }
local Step = { __name = "rebatch.step", __tostring = describe.step }

---A list that is an array in JSON even when it is empty.
---@return table
function history.list()
  return setmetatable({}, core.array_metatable)
end

---@param step string
---@param part string
---@return string
function history.step_name(step, part)
  return part == "" and step or step .. ":" .. part
end

---@param row table
---@return rebatch.Counts
function history.counts(row)
  local counts = {}
  for _, name in ipairs(history.COUNTS) do
    counts[name] = row[COLUMNS[name] or name] or 0
  end
  -- Every item is written, filtered or skipped, so this one need not be stored.
  counts.added = counts.written + counts.filtered + counts.process_skips + counts.write_skips - counts.read
  return counts
end

---@param sum table
---@param more table
local function add_counts(sum, more)
  for _, name in ipairs(history.COUNTS) do
    sum[name] = sum[name] + more[name]
  end
end

---@param row table
---@return rebatch.Error?
local function error_of(row)
  return row.error_kind and errors.new(row.error_kind, row.error_message or "",
    { traceback = row.error_traceback, place = row.error_place })
end

---@param name string
---@param status rebatch.Status
---@param row table The counts, by their columns' names.
---@return rebatch.StepExecution
function history.step_in_progress(name, status, row)
  local step = history.counts(row) --[[@as table]]
  step.name, step.status = name, status
  return setmetatable(step, Step)
end

---A partitioned step's counts are those of its parts.
---@param rows table[]
---@return rebatch.StepExecution[]
function history.steps(rows)
  local steps, managers = history.list(), {}
  for index, row in ipairs(rows) do
    local step = setmetatable(history.counts(row) --[[@as table]], Step)
    step.name, step.part = history.step_name(row.step, row.part), row.part ~= "" and row.part or nil
    step.status, step.exit_code, step.error = row.status, row.exit_code, error_of(row)
    step.recovered, step.fraction = row.recovered == 1, row.fraction
    step.started_at, step.ended_at = row.started_at, row.ended_at
    if not step.part then
      managers[row.step] = step
    elseif managers[row.step] then
      add_counts(managers[row.step], step)
    end
    steps[index] = step
  end
  return steps
end

---@param db rebatch.Connection
---@param instance_id integer
---@return table<string, rebatch.Counts>
function history.totals(db, instance_id)
  local totals = {}
  for _, row in ipairs(core.history(db, "totals", instance_id)) do
    totals[row.step] = totals[row.step] or history.counts {}
    add_counts(totals[row.step], history.counts(row))
    if row.part ~= "" then
      totals[history.step_name(row.step, row.part)] = history.counts(row)
    end
  end
  return totals
end

---@param db rebatch.Connection
---@param row table
---@return rebatch.StepExecution
local function step_of(db, row)
  local rows = row.part == "" and core.history(db, "attempts at step", row.instance_id, row.step, row.id) or { row }
  return history.steps(rows)[1]
end

---One attempt at a step or a part, at a cost that does not grow with the other steps and parts.
---@param db rebatch.Connection
---@param id integer
---@return rebatch.StepExecution
function history.step(db, id)
  return step_of(db, core.history(db, "step", id)[1])
end

---The last attempt that has ended at one step or part, with its `totals` and `step_state`.
---@param db rebatch.Connection
---@param instance_id integer
---@param name string A step's, or "step:part".
---@return rebatch.EarlierStep?
function history.earlier_step(db, instance_id, name)
  local row = core.history(db, "last ended step", instance_id, name, "")[1]
  for colon in name:gmatch "():." do -- either name may have colons of its own
    row = row or core.history(db, "last ended step", instance_id, name:sub(1, colon - 1), name:sub(colon + 1))[1]
  end
  if not row then
    return nil
  end
  local step = step_of(db, row) --[[@as rebatch.EarlierStep]]
  local sums = row.part == "" and core.history(db, "step totals", instance_id, row.step)
    or core.history(db, "part totals", instance_id, row.step, row.part)
  local checkpoint = core.history(db, "step state", instance_id, row.step, row.part)[1] or {}
  step.totals, step.step_state = history.counts(sums[1]), core.decode_state(checkpoint.step_state)
  return step
end

---@param execution rebatch.Execution
---@param lines string
function history.add_warnings(execution, lines)
  for line in lines:gmatch "[^\n]+" do
    execution.warnings[#execution.warnings + 1] = line
  end
end

---What the steps of earlier attempts warned of is part of the result, and a crash may have kept it from being seen.
---@param db rebatch.Connection
---@param execution rebatch.Execution
local function add_earlier_warnings(db, execution)
  local warnings, is_told = execution.warnings, {}
  local most = #warnings + MOST_EARLIER_WARNINGS
  for _, line in ipairs(warnings) do
    is_told[line] = true
  end
  for _, row in ipairs(core.history(db, "earlier warnings", execution.instance_id, execution.id)) do
    for line in row.warnings:gmatch "[^\n]+" do
      if line:find '^step "' and not is_told[line] then
        if #warnings == most then
          return table.insert(warnings, ("further warnings are left out; see `rebatch show %d`"):format(row.id))
        end
        is_told[line], warnings[#warnings + 1] = true, ("in execution %d, %s"):format(row.id, line)
      end
    end
  end
end

---@param db rebatch.Connection
---@param execution rebatch.Execution
---@param row table
---@param step_rows table[]
local function add_relatives(db, execution, row, step_rows)
  local parent = row.place:find "^nested " and core.history(db, "parent", row.id)[1]
  execution.parent = parent and {
    job = parent.job, execution_id = parent.parent_execution_id,
    step = parent.step and history.step_name(parent.step, parent.part),
  } or nil
  local launched, nests_jobs = {}, core.decode_state(row.outline).nests_jobs
  for _, link in ipairs(nests_jobs and core.history(db, "nested", row.instance_id) or {}) do
    launched[link.parent_step_id] = link.execution_id
  end
  for index, step in ipairs(step_rows) do
    execution.steps[index].nested = launched[step.id] and history.execution(db, launched[step.id])
  end
end

---@param db rebatch.Connection
---@param row table
---@param totals table<integer, table<string, rebatch.Counts>> By instance; all its attempts share them.
---@return rebatch.Execution
local function execution_of(db, row, totals)
  local alive, status = false, row.status
  if not row.ended_at then
    alive, status = core.probe(db, row.id)
    if status ~= "STARTED" and status ~= "STOPPING" then -- it has just ended
      row = core.history(db, "execution", row.id)[1]
    end
  end
  totals[row.instance_id] = totals[row.instance_id] or history.totals(db, row.instance_id)
  local step_rows = core.history(db, "steps", row.id)
  local execution = setmetatable({
    id = row.id, instance_id = row.instance_id, instance_number = row.instance_number, job = row.job,
    job_file = row.job_file, params = core.decode_state(row.params), status = status, exit_code = row.exit_code,
    error = error_of(row), alive = alive, recovered = row.recovered == 1, host = row.host, pid = row.pid,
    started_at = row.started_at, ended_at = row.ended_at, warnings = history.list(),
    job_state = core.decode_state(row.job_state or row.running_job_state),
    steps = history.steps(step_rows), totals = totals[row.instance_id],
  }, history.Execution)
  add_relatives(db, execution, row, step_rows)
  history.add_warnings(execution, row.warnings)
  if status == "COMPLETED" then
    add_earlier_warnings(db, execution)
  end
  return execution
end

---@param db rebatch.Connection
---@param view string One of those in csrc/repository/history.c.
---@param ... any
---@return rebatch.Execution[]
function history.executions(db, view, ...)
  local executions, totals = history.list(), {}
  for index, row in ipairs(core.history(db, view, ...)) do
    executions[index] = execution_of(db, row, totals)
  end
  return executions
end

---@param db rebatch.Connection
---@param id integer
---@return rebatch.Execution?
function history.execution(db, id)
  return history.executions(db, "execution", id)[1]
end

---@param db rebatch.Connection
---@param id integer
---@return rebatch.Error
function history.not_found(db, id)
  return errors.refusal("not_found", ("there is no execution %d in %s; see `rebatch list`")
    :format(id, (core.about_database(db))))
end

---@param row table
---@return rebatch.Reject
function history.reject(row)
  return {
    step = history.step_name(row.step, row.part), execution_id = row.execution_id, phase = row.phase,
    kind = row.kind, message = row.message, item = row.item and core.decode_state(row.item), raw = row.raw,
    header = row.header, encoding = row.encoding, file = row.file, line = row.line,
  }
end

---@param db rebatch.Connection
---@param instance_id integer
---@return rebatch.Reject[]
function history.rejects(db, instance_id)
  local rejects = history.list()
  for index, row in ipairs(core.history(db, "rejects", instance_id, instance_id)) do
    rejects[index] = history.reject(row)
  end
  return rejects
end

---@param db rebatch.Connection
---@param instance_id integer
---@return rebatch.AuditEntry[]
function history.audit(db, instance_id)
  local entries = history.list()
  for index, row in ipairs(core.history(db, "audit", instance_id)) do
    entries[index] = {
      action = row.action, execution_id = row.execution_id, who = row.who, at = row.done_at,
      reason = row.reason, proof = row.proof,
    }
  end
  return entries
end

return history

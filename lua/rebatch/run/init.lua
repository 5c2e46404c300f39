-- Handing a job to the engine, and making the API's result of what comes back.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local history = require "rebatch.history"
local inspect = require "rebatch.history.inspect"
local job_module = require "rebatch.define.job"
local params = require "rebatch.define.params"
local Session = require "rebatch.run.session"

---@class rebatch.Progress
---@field step string
---@field read integer Over all attempts.
---@field fraction? number
---@field rate number Items a second, in this attempt.
---@field seconds_left? number

---@class rebatch.RunOptions
---@field recover? boolean Recover a dead worker's execution, then resume.
---@field next? boolean Start a further instance if the newest is COMPLETED or ABANDONED.
---@field accept_changed_input? boolean Resume by record count. Audited.
---@field dry_run? boolean
---@field limit? integer Records a step in a dry run; 100.
---@field deadline? number Seconds, and then STOPPED.
---@field signals? boolean Whether SIGINT and SIGTERM ask for a stop; true.
---@field progress? fun(progress: rebatch.Progress)
---@field started? fun(execution: rebatch.Execution)
---@field workers? integer In place of each step's own.
---@field launcher? "local"|"slurm"
---@field sbatch? string[]

local run = {}

local OPTIONS = {
  recover = "boolean?", next = "boolean?", accept_changed_input = "boolean?", dry_run = "boolean?",
  limit = "positive?", deadline = "seconds?", signals = "boolean?", progress = "function?",
  started = "function?", workers = "positive?", launcher = "string?", sbatch = "list?",
}
local LAUNCHERS = { ["local"] = true, slurm = true }
local DRY_RUN_LIMIT = 100

-- The engine gives these as an error's kind. Any other kind is the repository's own trouble.
local CODES = {
  already_complete = true, already_running = true, orphaned = true, abandoned = true, not_restartable = true,
  definition_changed = true, not_found = true, stopped = true,
}

---@type rebatch.Store?
local store_in_use

---@param store rebatch.Store
---@return boolean
function run.uses(store)
  return store == store_in_use and core.is_running()
end

---@param err rebatch.Error
---@param find_execution? fun(): rebatch.Execution?
---@return rebatch.Error
function run.refusal(err, find_execution)
  err.code = CODES[err.kind] and err.kind or "bad_repository"
  err.execution = CODES[err.kind] and find_execution and find_execution() or nil
  return err
end

---@param job any
---@param given table
---@param stored boolean Whether `given` comes from an execution, and so may name parameters that are gone.
---@return rebatch.Definition? definition
---@return rebatch.ParamValues|rebatch.Error values_or_err
local function prepare(job, given, stored)
  if not job_module.is(job) then
    error("expected a job, as made by rebatch.job or rebatch.load, not " .. check.show(job), 0)
  end
  local ok, definition = pcall(job_module.definition, job)
  if not ok then
    return nil, errors.refusal("invalid_params", tostring(definition))
  end
  local known = {}
  for name, value in pairs(given) do
    if not stored or definition.declared[name] and not definition.declared[name].secret then
      known[name] = value
    end
  end
  local values, problem = params.resolve(definition.declared, known)
  if not values then
    return nil, errors.refusal("invalid_params", ("%s: %s"):format(definition.name, problem))
  end
  definition.params, definition.outline = core.encode_state(values.stored), inspect.outline(definition)
  definition.identifying_params = core.encode_state(values.identifying)
  return definition, values
end

---@param session rebatch.Session
---@param request table What the engine needs beyond the user's options.
---@return rebatch.Status? status
---@return integer execution_id
---@return rebatch.Error? err
---@return string warnings
local function enter_engine(session, request)
  local options = session.options
  request.recover, request.next, request.dry_run = options.recover, options.next, options.dry_run
  request.accept_changed_input, request.signals = options.accept_changed_input, options.signals ~= false
  request.deadline, request.limit = options.deadline or math.huge, options.limit or DRY_RUN_LIMIT
  if not core.is_running() then
    store_in_use = session.store
  end
  local status, id, err, warnings = core.run(session.store.db, session.definition, request, session)
  store_in_use = nil
  return status, id, err, warnings
end

---@param subject string
---@param status rebatch.Status
---@param cause? rebatch.Error
---@param execution? rebatch.Execution
---@param advice string
---@return rebatch.Error
local function unfinished(subject, status, cause, execution, advice)
  local place = cause and cause.place and " in " .. cause.place or ""
  local message = ("%s %s%s%s\n%s"):format(subject, status, place, cause and ": " .. cause.message or "", advice)
  local err = errors.refusal(status == "STOPPED" and "stopped" or "failed", message, execution)
  err.kind, err.traceback = cause and cause.kind or err.kind, cause and cause.traceback
  return err
end

---@param definition rebatch.Definition
---@param status rebatch.Status
---@param execution? rebatch.Execution
---@return string
local function advice_after(definition, status, execution)
  if not execution or not execution.ended_at then
    return "Its end could not be stored. Mend the cause, then run the job again with --recover (recover = true)."
  elseif not definition.restartable then
    return ("The job is not restartable: `rebatch abandon %d`, then run it with --next."):format(execution.id)
  elseif execution.error and execution.error.kind == "flow" then
    return ("A restart routes that step again, but repeats no completed work. To do the work anew:"
      .. " `rebatch abandon %d`, then run the job with --next."):format(execution.id)
  end
  return (status == "STOPPED" and "Run" or "Mend the cause, then run")
    .. " the job again with the same parameters: it resumes after its last commit."
end

---@param session rebatch.Session
---@return rebatch.Execution?, rebatch.Error?
local function dry_run(session)
  local status, _, cause, warnings = enter_engine(session, {})
  ---@cast status rebatch.Status
  local definition = session.definition
  local result = setmetatable({
    dry_run = true, job = definition.name, params = session.params.stored, status = status, exit_code = status,
    error = cause, steps = session.samples, passed_over = history.list(), warnings = history.list(),
  }, history.Execution)
  history.add_warnings(result, warnings)
  for _, step in ipairs(definition.all_steps) do
    result.passed_over[#result.passed_over + 1] = (step.source.tasklet or step.source.decide) and step.name or nil
  end
  if status == "COMPLETED" then
    return result
  end
  return nil, unfinished("the dry run of " .. definition.name, status, cause, result, "Nothing was stored.")
end

---@param store rebatch.Store
---@param job rebatch.Job
---@param given table
---@param options rebatch.RunOptions
---@param instance_id? integer
---@return rebatch.Execution?, rebatch.Error?
function run.job(store, job, given, options, instance_id)
  check.options("run options", options, OPTIONS)
  if options.launcher and not LAUNCHERS[options.launcher] then
    check.fail("run options", 'unknown launcher "%s"; %s', options.launcher,
      check.suggest(options.launcher, LAUNCHERS))
  end
  local definition, values = prepare(job, given, instance_id ~= nil)
  if not definition then
    return nil, values --[[@as rebatch.Error]]
  end
  local session = Session.new(store, definition, values --[[@as rebatch.ParamValues]], options)
  if options.dry_run then
    return dry_run(session)
  end
  local status, id, cause, warnings = enter_engine(session, { instance_id = instance_id })
  if not status then
    return nil, run.refusal(cause --[[@as rebatch.Error]], function() return history.execution(store.db, id) end)
  end
  -- The outcome is told even if the repository can no longer be read.
  local readable, execution = pcall(history.execution, store.db, id)
  if not readable then
    cause, execution = cause or errors.from(execution), nil
  elseif execution then
    history.add_warnings(execution, warnings)
  end
  if status == "COMPLETED" and execution then
    return execution
  end
  status = status == "STOPPED" and status or "FAILED"
  return nil, unfinished(("execution %d of %s"):format(id, definition.name), status, cause, execution,
    advice_after(definition, status, execution))
end

---@param job any
---@param execution rebatch.Execution
---@return rebatch.Error?
local function mismatch(job, execution)
  return job_module.is(job) and job.name ~= execution.job and errors.refusal("invalid_params",
    ("execution %d belongs to the job %s, not to %s"):format(execution.id, execution.job, job.name), execution)
    or nil
end

---@param store rebatch.Store
---@param job rebatch.Job
---@param earlier rebatch.Execution
---@param options rebatch.RunOptions
---@return rebatch.Execution?, rebatch.Error?
function run.restart(store, job, earlier, options)
  local err = mismatch(job, earlier)
  if err then
    return nil, err
  end
  -- A further instance follows the newest, which need not be this one.
  local instance_id = not (type(options) == "table" and options.next) and earlier.instance_id or nil
  return run.job(store, job, earlier.params, options, instance_id)
end

---@param store rebatch.Store
---@param job rebatch.Job
---@param execution rebatch.Execution
---@param step string
---@param part string|integer
---@param options rebatch.RunOptions
---@return true?, rebatch.Error?
function run.part(store, job, execution, step, part, options)
  local definition, values = prepare(job, execution.params, true)
  local err = mismatch(job, execution)
  if err or not definition then
    return nil, err or values --[[@as rebatch.Error]]
  end
  local session = Session.new(store, definition, values --[[@as rebatch.ParamValues]], options)
  local status, _, cause = enter_engine(session, {
    execution_id = execution.id, step = step, [type(part) == "string" and "part" or "position"] = part,
  })
  if not status then
    return nil, run.refusal(cause --[[@as rebatch.Error]], function() return execution end)
  elseif status ~= "COMPLETED" then
    return nil, unfinished(('part %s of "%s"'):format(part, step), status, cause, execution,
      ("See `rebatch show %d`."):format(execution.id))
  end
  return true
end

return run

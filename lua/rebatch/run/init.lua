-- Handing a job to the engine, and making the API's result of what comes back.

local advice = require "rebatch.run.advice"
local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local history = require "rebatch.history"
local identity = require "rebatch.run.identity"
local inspect = require "rebatch.history.inspect"
local job_module = require "rebatch.define.job"
local moves = require "rebatch.run.moves"
local params = require "rebatch.define.params"
local Session = require "rebatch.run.session"

---@class rebatch.Progress
---@field step string
---@field read integer Over all attempts.
---@field fraction? number
---@field rate number Items a second, in this attempt.
---@field seconds_left? number
---@field is_opening? boolean `step` names work that precedes the first record, such as inference.

---@class rebatch.RunOptions
---@field recover? boolean Recover a dead worker's execution, then resume.
---@field next? boolean Start a further instance if the newest is COMPLETED or ABANDONED.
---@field accept_changed_input? boolean Resume by record count. Audited.
---@field strict? boolean Makes each doubt an error.
---@field dry_run? boolean
---@field limit? integer Records a step in a dry run; 100.
---@field deadline? number Seconds, and then STOPPED.
---@field signals? boolean Whether SIGINT, SIGTERM and SIGHUP ask for a stop; true.
---@field progress? fun(progress: rebatch.Progress)
---@field started? fun(execution: rebatch.Execution)
---@field log? fun(entry: rebatch.LogEntry)
---@field workers? integer In place of each step's own.
---@field peers? integer For a worker: how many parts run at a time.
---@field launcher? "local"|"slurm"
---@field sbatch? string[]

---@class rebatch.RestartOptions: rebatch.RunOptions
---@field params? table<string, any> Those that the job has gained since, or that are not identifying.

local run = {}

local OPTIONS = {
  recover = "boolean?", next = "boolean?", accept_changed_input = "boolean?", dry_run = "boolean?",
  limit = "positive?", deadline = "seconds?", signals = "boolean?", progress = "function?",
  started = "function?", workers = "positive?", launcher = "string?", sbatch = "list?", strict = "boolean?",
  log = "function?",
}
local LAUNCHERS = { ["local"] = true, slurm = true }
local DRY_RUN_LIMIT = 100

-- The engine gives these as an error's kind. Any other kind is the repository's own trouble.
local CODES = {
  already_complete = true, already_running = true, orphaned = true, abandoned = true, not_restartable = true,
  definition_changed = true, not_found = true, stopped = true, usage = true,
}

---@type { store: rebatch.Store? } That of the outermost run. It must not keep a forgotten repository open.
local in_use = setmetatable({}, { __mode = "v" })

---@param store rebatch.Store
---@return boolean
function run.uses(store)
  return store == in_use.store and core.is_running()
end

---@param err rebatch.Error
---@param find_execution? fun(): rebatch.Execution?
---@return rebatch.Error
function run.refusal(err, find_execution)
  err.code = CODES[err.kind] and err.kind or "bad_repository"
  err.execution = CODES[err.kind] and find_execution and find_execution() or nil
  return err
end

---The execution's parameters that the job still has, and the given ones over them.
---@param declared table<string, rebatch.Param>
---@param given table
---@param stored table
---@return table
local function with_stored(declared, given, stored)
  local all = {}
  for name, value in pairs(stored) do
    if declared[name] and not declared[name].secret then
      all[name] = value
    end
  end
  return component.merge(all, given)
end

---@param job any
---@param given table
---@param stored? table An execution's parameters.
---@return rebatch.Definition? definition
---@return rebatch.ParamValues|rebatch.Error values_or_err
function run.prepare(job, given, stored)
  if not job_module.is(job) then
    error("expected a job, as made by rebatch.job or rebatch.load, not " .. check.show(job), 0)
  end
  local ok, definition = pcall(job_module.definition, job)
  if not ok then
    return nil, errors.refusal("invalid_params", tostring(definition))
  end
  local values, problem = params.resolve(definition.declared, with_stored(definition.declared, given, stored or {}))
  if not values then
    return nil, errors.refusal("invalid_params", ("%s: %s"):format(definition.name, problem))
  end
  definition.params = core.encode_state(values.stored)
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
  request.strict, request.secrets = options.strict or session.definition.strict, session.params.secrets
  request.nested = session.parent ~= nil
  if not core.is_running() then
    in_use.store = session.store
  end
  return core.run(session.store.db, session.definition, request, session)
end

---@param subject string
---@param status rebatch.Status
---@param cause? rebatch.Error
---@param execution? rebatch.Execution
---@param next_step string
---@return rebatch.Error
local function unfinished(subject, status, cause, execution, next_step)
  local place = cause and cause.place and " in " .. cause.place or ""
  local message = ("%s %s%s%s\n%s"):format(subject, status, place, cause and ": " .. cause.message or "", next_step)
  local err = errors.refusal(status == "STOPPED" and "stopped" or "failed", message, execution)
  err.kind, err.traceback = cause and cause.kind or err.kind, cause and cause.traceback
  err.file, err.line = cause and cause.file, cause and cause.line
  return err
end

---A step that reads nothing in a dry run, or fails, may only lack what an earlier tasklet would have made.
---@param result rebatch.Execution
---@param definition rebatch.Definition
local function note_passed_over(result, definition)
  local read = {}
  for _, sample in ipairs(result.steps) do
    local name = definition.by_name[sample.name] and sample.name or sample.name:match "^[^:]*"
    read[name] = (read[name] or 0) + sample.read + sample.read_skips
  end
  local last_tasklet
  local place = result.error and result.error.place or ""
  for _, step in ipairs(definition.all_steps) do
    local has_failed = place:find('^step "' .. step.name:gsub("%p", "%%%0") .. '[":]')
    if step.source.tasklet or step.source.decide then
      table.insert(result.passed_over, step.name)
      last_tasklet = step.source.tasklet and step.name or last_tasklet
    elseif last_tasklet and (has_failed or read[step.name] == 0) then
      table.insert(result.warnings, ('the step "%s" %s. A dry run calls no tasklet, so it may only lack what "%s"'
        .. " makes, such as a file, a table or a value in job_state")
        :format(step.name, has_failed and "failed" or "read nothing", last_tasklet))
    end
  end
end

---@param session rebatch.Session
---@return rebatch.Execution?, rebatch.Error?
local function dry_run(session)
  local status, _, cause, warnings = enter_engine(session, {})
  ---@cast status rebatch.Status
  local definition = session.definition
  local result = setmetatable({
    dry_run = true, job = definition.name, params = session.params.stored, status = status, exit_code = status,
    error = cause, steps = session.samples, passed_over = session.passed_over, warnings = history.list(),
  }, history.Execution)
  history.add_warnings(result, warnings)
  note_passed_over(result, definition)
  if status == "COMPLETED" then
    return result
  end
  return nil, unfinished("the dry run of " .. definition.name, status, cause, result, "Nothing was stored.")
end

---@param session rebatch.Session
---@param match rebatch.InstanceMatch An unfinished instance.
---@return rebatch.Error?
local function refuse_edits(session, match)
  local db, definition = session.store.db, session.definition
  local is_in_doubt = next(match.dropped) or not match.adds_only_defaults
  local harm = not is_in_doubt and definition.restartable and moves.find_harmful(db, definition, match)
  local execution = (is_in_doubt or harm) and history.execution(db, match.execution_id)
  if not execution or execution.alive then -- the engine refuses a live one
    return nil
  end
  return errors.refusal("definition_changed", is_in_doubt and advice.on_other_params(match, execution)
    or ("execution %d of %s is unfinished and %s, or %s"):format(execution.id, definition.name, harm,
      advice.start_afresh(execution)), execution)
end

---Only an execution that is under way can take a warning.
---@param session rebatch.Session
---@param warning? string
local function warn_once_started(session, warning)
  if not warning then
    return
  end
  local started = session.options.started
  session.options = component.merge({}, session.options, { started = function(execution)
    core.warn(warning)
    return started and started(execution)
  end })
end

---@param session rebatch.Session
---@param instance_id? integer
---@return rebatch.InstanceMatch? # None for an instance that is yet to be.
local function find_instance(session, instance_id)
  local db, definition = session.store.db, session.definition
  local past = identity.history(db, definition.name, definition.declared)
  definition.outline = inspect.outline(definition, past)
  local match = instance_id and identity.of_instance(db, instance_id)
    or not session.parent and identity.find(db, definition.name, definition.declared, session.params, past) or nil
  -- With no identifying parameter left, nothing says that this is the same work.
  if match and match.is_finished and next(match.dropped) and next(session.params.identifying) == nil then
    warn_once_started(session, ("%s has finished before, with identifying parameters that it no longer has; this"
      .. " run is a new instance, and starts from the top"):format(definition.name))
    return nil
  end
  return match
end

---@param session rebatch.Session
---@param instance_id? integer
---@return rebatch.Execution?, rebatch.Error?
local function launch(session, instance_id)
  local store, definition = session.store, session.definition
  local match = find_instance(session, instance_id)
  local refusal = match and not match.is_finished and refuse_edits(session, match)
  if refusal then
    return nil, refusal
  end
  if match and not match.is_finished then
    warn_once_started(session, session.given and advice.on_defaults(session, match))
    warn_once_started(session, moves.find_overtaken(store.db, definition, match))
  end
  -- The engine looks for the very same parameters itself, inside the transaction that decides a race.
  local is_named = match and not match.is_exact and not (match.is_finished and session.options.next)
  local status, id, cause, warnings = enter_engine(session, { instance_id = match and is_named and match.id or nil })
  if not status then
    refusal = run.refusal(cause --[[@as rebatch.Error]], function() return history.execution(store.db, id) end)
    local difference = match and match.is_finished and advice.difference(match)
    if difference then
      local message = ("%s. It ran %s, before the job's parameters changed"):format(refusal.message, difference)
      component.merge(refusal, { message = message, params_changed = true })
    end
    return nil, refusal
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
    advice.after_run(session, status, execution))
end

---@param session rebatch.Session
---@param instance_id? integer
---@return rebatch.Execution?, rebatch.Error?
function run.start(session, instance_id)
  return (session.options.dry_run and dry_run or launch)(session, instance_id)
end

---@param store rebatch.Store
---@param job rebatch.Job
---@param given table
---@param options rebatch.RunOptions
---@param stored? table
---@param instance_id? integer
---@return rebatch.Execution?, rebatch.Error?
function run.job(store, job, given, options, stored, instance_id)
  check.options("run options", options, OPTIONS)
  if options.launcher and not LAUNCHERS[options.launcher] then
    check.fail("run options", 'unknown launcher "%s"; %s', options.launcher,
      check.suggest(options.launcher, LAUNCHERS))
  end
  local definition, values = run.prepare(job, given, stored)
  if not definition then
    return nil, values --[[@as rebatch.Error]]
  end
  local session = Session.new(store, definition, values --[[@as rebatch.ParamValues]], options)
  session.given = component.merge({}, stored or {}, given)
  return run.start(session, instance_id)
end

---@param job any
---@param id integer
---@param name string Of the job that the execution belongs to.
---@return rebatch.Error?
local function mismatch(job, id, name)
  return job_module.is(job) and job.name ~= name
    and errors.refusal("invalid_params", ("execution %d belongs to the job %s, not to %s"):format(id, name, job.name))
    or nil
end

---@param store rebatch.Store
---@param job rebatch.Job
---@param earlier rebatch.Execution
---@param options rebatch.RestartOptions
---@return rebatch.Execution?, rebatch.Error?
function run.restart(store, job, earlier, options)
  check.value("repo:restart", "options", options, "table")
  check.value("repo:restart", "params", options.params, "table?")
  local given, run_options = options.params or {}, component.merge({}, options)
  run_options.params = nil
  local declared = job_module.is(job) and params.declare(job.params) or {}
  local stored, problem = identity.restart_params(store.db, earlier, declared, given)
  local err = earlier.parent and errors.refusal("not_restartable", advice.on_nested(earlier))
    or mismatch(job, earlier.id, earlier.job)
    or problem and errors.refusal("invalid_params", ("%s: %s"):format(job.name, problem))
  if err then
    err.execution = earlier
    return nil, err
  end
  -- A further instance follows the newest, which need not be this one.
  return run.job(store, job, given, run_options, stored, not options.next and earlier.instance_id or nil)
end

---A plan may have thousands of workers, so each reads of its execution only the one row.
---@param store rebatch.Store
---@param job rebatch.Job
---@param id integer
---@param step string
---@param part string|integer
---@param options rebatch.RunOptions
---@return true?, rebatch.Error?
function run.part(store, job, id, step, part, options)
  local function execution() return history.execution(store.db, id) end
  local row = core.history(store.db, "worker's execution", id)[1]
  if not row then
    return nil, history.not_found(store.db, id)
  end
  local definition, values = run.prepare(job, {}, core.decode_state(row.params))
  local err = mismatch(job, id, row.job)
  if err then
    err.execution = execution()
  end
  if err or not definition then
    return nil, err or values --[[@as rebatch.Error]]
  end
  local session = Session.new(store, definition, values --[[@as rebatch.ParamValues]], options)
  local status, _, cause = enter_engine(session, {
    execution_id = id, step = step, [type(part) == "string" and "part" or "position"] = part,
  })
  if not status then
    return nil, run.refusal(cause --[[@as rebatch.Error]], execution)
  elseif status ~= "COMPLETED" then
    return nil, unfinished(('part %s of "%s"'):format(part, step), status, cause, execution(),
      ("See `rebatch show %d`."):format(id))
  end
  return true
end

return run

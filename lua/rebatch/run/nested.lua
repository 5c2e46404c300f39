-- Running the job that a step nests. csrc/engine/nested.c is the engine's half.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local history = require "rebatch.history"
local identity = require "rebatch.run.identity"
local job_module = require "rebatch.define.job"
local nested_job = require "rebatch.define.nested_job"
local run = require "rebatch.run"
local Session = require "rebatch.run.session"
local text = require "rebatch.text"

local INHERITED = { "accept_changed_input", "dry_run", "limit", "workers", "launcher", "sbatch", "log", "peers" }

---A worker has no session for the jobs further out, but the repository knows them.
---@param scope rebatch.Scope
---@return string[] # The names of the step's job and of those round it, outermost first.
local function lineage_of(scope)
  local session = scope.session
  local names = session.parent and lineage_of(session.parent) or {}
  local id = not session.parent and not session.options.dry_run and scope.execution_id
  while id do
    local row = core.history(session.store.db, "parent", id)[1] or {}
    names, id = row.job and { row.job, table.unpack(names) } or names, row.parent_execution_id
  end
  names[#names + 1] = session.definition.name
  return names
end

---@param scope rebatch.Scope
---@return table<string, any>
local function given_params(scope)
  local step, given = scope.step, {}
  local wanted = component.resolve(step.source.params, scope.ctx)
  check.value(step.where, "params", wanted, "table?")
  for name, source in pairs(wanted or {}) do
    given[name] = component.resolve(source, scope.ctx)
    for _, secret in ipairs(scope.session.params.secrets) do
      if tostring(given[name]):find(secret, 1, true) then
        check.fail(step.where, 'the parameter "%s" would store a secret; declare it in the nested job, with "secret"'
          .. ' and "env", and leave it out of "params"', name)
      end
    end
  end
  return given
end

---@param scope rebatch.Scope
---@return rebatch.RunOptions
local function options_for(scope)
  local outer = scope.session.options
  local options = { recover = true, signals = false, strict = outer.strict or scope.session.definition.strict }
  for _, name in ipairs(INHERITED) do
    options[name] = outer[name]
  end
  options.progress = outer.progress and function(progress)
    outer.progress(component.merge(progress, { step = scope.name .. "/" .. progress.step }))
  end
  return options
end

---@param scope rebatch.Scope
---@param place string
---@return rebatch.Session
local function new_session(scope, place)
  local job = component.resolve(scope.step.source.job, scope.ctx)
  job = type(job) == "string" and job_module.load(job) or job
  nested_job.check(scope.step.where, job, lineage_of(scope))
  local definition, values = run.prepare(job, given_params(scope))
  if not definition then
    error(values)
  end
  local secrets = scope.session.params.secrets
  table.move(secrets, 1, #secrets, #values.secrets + 1, values.secrets)
  definition.identifying_params = place
  local session = Session.new(scope.session.store, definition, values --[[@as rebatch.ParamValues]], options_for(scope))
  session.parent = scope
  return session
end

---After a crash, the repository may be a commit behind a step's own database.
---@param db rebatch.Connection
---@param last rebatch.Execution
---@return boolean
local function may_have_worked(db, last)
  for _, attempt in ipairs(history.executions(db, "attempts", last.instance_id)) do
    local is_sure = attempt.ended_at and not attempt.recovered
    for _, step in ipairs(attempt.steps) do
      if not is_sure or step.commits > 0 or step.status == "COMPLETED" or step.nested then
        return true
      end
    end
  end
  return false
end

---@param session rebatch.Session
---@param last rebatch.Execution
local function check_same_work(session, last)
  local db, definition = session.store.db, session.definition
  local ran_with, changed = identity.restart_params(db, last, definition.declared, session.params.stored)
  local cause = definition.name ~= last.job and "nests " .. definition.name
    or changed and may_have_worked(db, last) and ("gives it other identifying parameters (it ran with %s)")
      :format(next(ran_with) and text.params(ran_with) or "none")
  if cause then
    check.fail(session.parent.step.where, "execution %d of %s is unfinished, but the step now %s; put the step back as"
      .. " it was, or `rebatch abandon %d`", last.id, last.job, cause, session.parent.execution_id)
  end
end

---@param scope rebatch.Scope
---@param place string
---@param last? rebatch.Execution Of the instance to resume.
---@return rebatch.Execution?, rebatch.Error?
local function launch(scope, place, last)
  local session = new_session(scope, place)
  if last then
    check_same_work(session, last)
  end
  return run.start(session, last and last.instance_id)
end

---@param scope rebatch.Scope
---@param result rebatch.Execution
local function pass_up(scope, result)
  for _, warning in ipairs(result.warnings) do
    scope.attempt:warn(("in the nested job %s, %s"):format(result.job, warning))
  end
  for _, sample in ipairs(result.dry_run and result.steps or {}) do
    table.insert(scope.session.samples, component.merge(sample, { name = scope.name .. "/" .. sample.name }))
  end
  for _, name in ipairs(result.passed_over or {}) do
    table.insert(scope.session.passed_over, scope.name .. "/" .. name)
  end
end

---@param err rebatch.Error What the nested launch returned.
local function raise_cause(err)
  local failed = err.code == "failed" and err.execution
  local cause = failed and failed.error
  if failed and cause then
    errors.raise(cause.kind, ("the nested job %s%s failed%s: %s"):format(failed.job,
      failed.id and (" (execution %d)"):format(failed.id) or "", cause.place and " in " .. cause.place or "",
      cause.message), { traceback = cause.traceback })
  end
  errors.raise("nested", err.message)
end

---@param scope rebatch.Scope
return function(scope)
  local db, ctx = scope.session.store.db, scope.ctx
  local place = ("nested %s %d"):format(scope.attempt.id, scope.round)
  local last = not scope.session.options.dry_run and history.executions(db, "nested at", scope.instance_id, place)[1]
  local completed, err = last and last.status == "COMPLETED" and last or nil, nil
  if not completed then
    local returned, execution, refusal = pcall(launch, scope, place, last or nil)
    completed, err = returned and execution or nil, not returned and errors.from(execution) or refusal
  end
  local result = completed or err and (err.code == "failed" or err.code == "stopped") and err.execution
  if result then
    pass_up(scope, result)
  end
  if not completed then
    return raise_cause(err --[[@as rebatch.Error]])
  end
  ctx.step_state.job_state = completed.job_state
  ctx.exit_code = completed.exit_code ~= "COMPLETED" and completed.exit_code or ctx.exit_code
end

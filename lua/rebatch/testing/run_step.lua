-- Running one step of a job by itself, for a spec.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local job_module = require "rebatch.define.job"
local rebatch = require "rebatch"

---@class rebatch.testing.StepOptions
---@field params? table<string, any>
---@field job_state? table What earlier steps would have left.
---@field repo? rebatch.Repository For a step that uses tables there; by default one in memory.

---@class rebatch.testing.StepResult: rebatch.StepExecution
---@field job_state table
---@field step_state table
---@field rejects rebatch.Reject[]
---@field warnings string[]

local OPTIONS = { params = "table?", job_state = "table?", repo = "table?" }

---It has a name of its own, so that it is never taken for an instance of the whole job.
---@param job rebatch.Job
---@param name string
---@param job_state table
---@return rebatch.Job
local function job_of_one_step(job, name, job_state)
  local by_name = job_module.definition(job).by_name
  local found = by_name[name]
    or check.fail("run_step", "%s has no step %s; %s", job.name, check.show(name), check.suggest(name, by_name))
  local step = component.merge({}, found.source, { database = found.database })
  local given = core.encode_state(job_state, "job_state")
  local preset = { before_job = function(_, ctx) ctx.job_state = core.decode_state(given) end }
  local spec = component.merge({}, job, {
    name = ("%s (%s)"):format(job.name, name), steps = { step },
    listeners = { preset, table.unpack(job.listeners or {}) },
  })
  step.on, spec.file = nil, nil
  return job_module.new(spec)
end

---@param job rebatch.Job|string A job, or its file.
---@param name string
---@param options? rebatch.testing.StepOptions
---@return rebatch.testing.StepResult? completed
---@return rebatch.Error? err As from `repo:run`.
return function(job, name, options)
  options = options or {}
  check.options("run_step", options, OPTIONS)
  job = type(job) == "string" and job_module.load(job) or job
  if not job_module.is(job) then
    check.fail("run_step", "expected a job or its file, not %s", check.show(job))
  end
  local alone = job_of_one_step(job --[[@as rebatch.Job]], name, options.job_state or {})
  local own <close> = not options.repo and assert(rebatch.open ":memory:") or nil
  local repo = options.repo or own --[[@as rebatch.Repository]]
  local execution, err = repo:run(alone, options.params, { next = true, signals = false })
  if not execution then
    return nil, err
  end
  return component.merge(execution.steps[1], {
    job_state = execution.job_state, step_state = assert(repo:inspect(execution.id)).steps[1].state.step,
    rejects = assert(repo:rejects(execution.id)), warnings = execution.warnings,
  })
end

-- Checks on a step that runs another job.

local check = require "rebatch.define.check"

local nested_job = {}

---@param where string
---@param job any
---@param lineage string[] The names of the jobs that it would be within, outermost first.
function nested_job.check(where, job, lineage)
  if type(job) ~= "table" or (getmetatable(job) or {}).__name ~= "rebatch.job" then
    check.fail(where, '"job" must be made by rebatch.job, or be the path of a file that returns one, not %s',
      check.show(job))
  end
  local longer = { table.unpack(lineage) }
  longer[#longer + 1] = job.name
  for _, name in ipairs(lineage) do
    if name == job.name then
      check.fail(where, 'a job cannot nest itself (%s); to repeat steps, loop back with "on"',
        table.concat(longer, " > "))
    end
  end
  local function check_steps(steps)
    for _, step in ipairs(steps) do
      if type(step.job) == "table" then
        nested_job.check(where, step.job, longer)
      end
      for _, branch in ipairs(step.split or {}) do
        check_steps(branch)
      end
    end
  end
  check_steps(job.steps)
end

---A job's file is loaded only when its step runs, and is checked then.
---@param made rebatch.StepDefinition
---@param parent rebatch.Definition
function nested_job.define(made, parent)
  local step = made.source
  if not step.job then
    return step.params
      and check.fail(made.where, '"params" are for a step with a "job"; declare the job\'s own at its top')
  elseif step.database then
    check.fail(made.where, 'a nested job chooses its own "database"; pass the location in "params"')
  elseif type(step.job) == "table" then
    nested_job.check(made.where, step.job, { parent.name })
  end
  made.nests_job, made.database = true, nil
end

return nested_job

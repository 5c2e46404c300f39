-- `ctx`, which every callback gets.

local core = require "rebatch.core"
local history = require "rebatch.history"

---@class rebatch.EarlierStep: rebatch.StepExecution
---@field totals rebatch.Counts
---@field step_state table

---@class rebatch.Context
---@field params table<string, any>
---@field step_state table Commits with each chunk.
---@field job_state table Commits with each chunk, and is shared by the steps.
---@field db rebatch.Database
---@field instance_id integer
---@field execution_id integer
---@field step string
---@field partition any The part's values.
---@field exit_code? string Assign it to choose among the step's transitions.
---@field stop fun(self: rebatch.Context) Asks the job to stop after this chunk.
---@field steps table<string, rebatch.EarlierStep> The instance's earlier steps and parts.
---@field write_key? string The same whenever the same items are written again.
---@field last_completed? rebatch.Execution The job's newest completion when this instance was created.
---@field _engine rebatch.EngineLink

local context = {}

---@return rebatch.EngineLink
function context.link()
  return {
    output_id = "0", token = 0, taken = 0, exhausted = false, accept_changed_input = false, isolating = false,
    outputs = {}, on_commit = {}, on_exhausted = {},
  }
end

---@param db rebatch.Connection
---@param instance_id integer
---@return table<string, rebatch.EarlierStep>
local function earlier_steps(db, instance_id)
  local steps, totals = {}, history.totals(db, instance_id)
  for _, step in ipairs((history.steps(core.history(db, "instance steps", instance_id)))) do
    if step.ended_at then
      ---@cast step rebatch.EarlierStep
      step.totals, step.step_state, steps[step.name] = totals[step.name], {}, step
    end
  end
  for _, row in ipairs(core.history(db, "checkpoints", instance_id)) do
    local step = steps[history.step_name(row.step, row.part)]
    if step then
      step.step_state = core.decode_state(row.step_state)
    end
  end
  return steps
end

---@param db rebatch.Connection
---@param scope rebatch.Scope
---@return rebatch.Execution?
local function last_completed(db, scope)
  if scope.session.options.dry_run then
    return history.executions(db, "executions by job by status", scope.session.definition.name, "COMPLETED", 1)[1]
  end
  local id = core.history(db, "execution", scope.execution_id)[1].last_completed_id
  return id and history.execution(db, id)
end

---The fields that cost a query or a hash are worked out when they are first asked for.
---@param scope rebatch.Scope
---@param fields table
---@return rebatch.Context
function context.new(scope, fields)
  local db, known = scope.session.store.db, {}
  fields.params = core.decode_state(core.encode_state(scope.session.params.all))
  return setmetatable(fields, {
    __name = "rebatch.ctx",
    __index = function(_, key)
      if key == "write_key" then
        return scope:write_key()
      elseif key == "steps" then
        known.steps = known.steps or earlier_steps(db, scope.instance_id)
      elseif key == "last_completed" and known.last_completed == nil then
        known.last_completed = last_completed(db, scope) or false
      end
      return known[key] or nil
    end,
  })
end

return context

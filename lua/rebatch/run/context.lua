-- `ctx`, which every callback gets.

local core = require "rebatch.core"
local history = require "rebatch.history"
local Ledger = require "rebatch.ledger"
local protocol = require "rebatch.component.protocol"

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
---@field ledger fun(self: rebatch.Context, name: string): rebatch.Ledger What the job remembers across instances.
---@field steps table<string, rebatch.EarlierStep> The instance's earlier steps and parts.
---@field write_key? string The same whenever the same items are written again.
---@field last_completed? rebatch.Execution The job's newest completion when this instance was created.
---@field source? { path: string, file: string, line: integer? } Where the item that is being processed came from.

local context = {}

---@param db rebatch.Connection
---@param instance_id integer
---@param steps table<string, rebatch.EarlierStep> Gains those that it lacks.
local function add_all_steps(db, instance_id, steps)
  for _, row in ipairs(core.history(db, "instance steps", instance_id)) do
    local name = history.step_name(row.step, row.part)
    steps[name] = rawget(steps, name) or history.earlier_step(db, instance_id, name)
  end
end

---A step of many parts asks for one or two of these in each, so the others are not looked up.
---@param db rebatch.Connection
---@param scope rebatch.Scope
---@return table<string, rebatch.EarlierStep>
local function earlier_steps(db, scope)
  local steps = {}
  if scope.part == "" then
    add_all_steps(db, scope.instance_id, steps)
    return steps
  end
  return setmetatable(steps, {
    __index = function(_, name)
      steps[name] = type(name) == "string" and history.earlier_step(db, scope.instance_id, name) or nil
      return rawget(steps, name)
    end,
    __pairs = function()
      add_all_steps(db, scope.instance_id, steps)
      return next, steps
    end,
  })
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
---@param setup table The fields of an rb_scope_setup.
---@param part_values? string
---@return rebatch.Context
function context.new(scope, setup, part_values)
  local db, known, has_own_source = scope.session.store.db, { [protocol.ATTEMPT] = scope.attempt }, false
  function known.ledger(_, name)
    if not scope.step then
      error("a ledger lives in a step's database, so a job's own listeners have none; use it in a step", 2)
    end
    return Ledger.new(scope.books, name)
  end
  local ctx = {
    db = setup.db, stop = setup.stop, step = setup.step, instance_id = setup.instance_id,
    execution_id = setup.execution_id, step_state = {}, job_state = core.decode_state(setup.job_state),
    params = core.decode_state(core.encode_state(scope.session.params.all)),
    partition = part_values and core.decode_state(part_values),
  }
  return setmetatable(ctx, {
    __name = "rebatch.ctx",
    __newindex = function(_, key, value)
      has_own_source = has_own_source or key == "source"
      rawset(ctx, key, value)
    end,
    __index = function(_, key)
      if key == "write_key" then
        return scope.attempt.delivery:write_key()
      elseif key == "source" then
        local held, path, line = scope.attempt.in_hand, setup.origin_in_hand()
        if held then
          path, line = held.path, held.line
        end
        return path and not has_own_source and { path = path, file = scope.attempt:name_of(path), line = line } or nil
      elseif key == "steps" then
        known.steps = known.steps or earlier_steps(db, scope)
      elseif key == "last_completed" and known.last_completed == nil then
        known.last_completed = last_completed(db, scope) or false
      end
      return known[key] or nil
    end,
  })
end

return context

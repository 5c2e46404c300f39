-- The work table that a staged writers.table fills. All that publishing or dropping it takes is in the writer's
-- state, so that the step's manager, or `abandon`, can do that without the writer.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local names = require "rebatch.db.names"
local plan = require "rebatch.writers.table.plan"
local Target = require "rebatch.writers.table.target"
local targets = require "rebatch.ledger.targets"

---@class rebatch.WorkState
---@field name string
---@field schema? string
---@field target string The table's name in the options.
---@field number integer Tables are published in this order.
---@field is_shared? boolean All parts of the step fill it.
---@field provided table<string, "always"|"sometimes"> The columns that items have given.
---@field witnesses table<string, string> By the column that each tells of. See rebatch.CopiedColumn.
---@field added table<string, rebatch.NewColumn>
---@field began_at string
---@field has_rows? boolean
---@field key? string[]
---@field allow_empty? boolean
---@field allow_rejects? boolean
---@field written? integer How many items it was given, if repeats of a key are to be told.

---@class rebatch.WorkTable
---@field attempt rebatch.Attempt
---@field state rebatch.WorkState
---@field fresh_ids table<string, string>
---@field plan rebatch.TablePlan
local Work = {}
Work.__index = Work

Work.WITNESS = "^_rebatch_has_"

---@param attempt rebatch.Attempt
---@param state rebatch.WorkState
---@return rebatch.Target # It goes by the name of the table that it stands in for.
function Work.table_of(attempt, state)
  return Target.at(attempt.db, names.table(state.schema, state.name), state.target, Work.WITNESS)
end

---@param attempt rebatch.Attempt
---@param given string
---@param options rebatch.TableWriterOptions
---@return rebatch.WorkState
function Work.new_state(attempt, given, options)
  local target, number = Target.find(attempt, given), #attempt.enlisted + 1
  local is_shared = options.replace == true and attempt.id ~= attempt.step_id or nil
  local owner = is_shared and attempt.step_id or attempt.id .. number
  return {
    name = ("_rebatch_%s_%016x"):format(target.name.name:gsub("[^A-Za-z0-9]", "_"):sub(1, 24):lower(),
      core.hash(owner .. target.name.quoted)),
    schema = target.name.schema, target = given, number = number, is_shared = is_shared, provided = {}, witnesses = {},
    added = {}, key = options.key, allow_empty = options.allow_empty, allow_rejects = options.allow_rejects,
    began_at = os.date "!%Y-%m-%dT%H:%M:%SZ",
  }
end

---@param attempt rebatch.Attempt
---@param state table The writer's.
---@param given string
---@param options rebatch.TableWriterOptions
---@return rebatch.WorkTable
function Work.open(attempt, state, given, options)
  if not state.work or not state.has_rows and state.work.target ~= given then
    state.work = Work.new_state(attempt, given, options)
    local left = Work.table_of(attempt, state.work)
    if #left.columns > 0 and not state.work.is_shared then
      left.driver.work:drop(attempt.db, left.name)
    end
  elseif state.work.target ~= given or (state.work.is_shared or false) ~= (options.replace == true
    and attempt.id ~= attempt.step_id) then
    errors.raise("target_behind", ("rows are staged for %s, and the writer's `name` or `replace` has changed since;"
      .. " put it back, or abandon this instance"):format(state.work.target), { fatal = true })
  end
  local work = state.work
  work.key = options.key --[[@as string[]?]]
  work.allow_empty, work.allow_rejects = options.allow_empty, options.allow_rejects
  return setmetatable({ attempt = attempt, state = work, fresh_ids = {} }, Work)
end

---Rows that were staged before a cursor's run would undo it, and the cursor would never give its rows again.
function Work:check_overtaken()
  local state = self.state
  local job = not state.is_shared and targets.synced_since(self.attempt.db, state.target, state.began_at)
  if job then
    errors.raise("table_changed", ("the job %s has brought %s up to date since these rows were staged, so they are"
      .. " stale; unless the step starts over, abandon this instance"):format(job, state.target),
      { fatal = true, starts_over = true })
  end
end

---@return rebatch.Target
function Work:find()
  return Work.table_of(self.attempt, self.state)
end

---Makes the work table like the table, if there is one.
---@param work rebatch.Target
---@return boolean is_made
function Work:clone(work)
  local target = Target.find(self.attempt, self.state.target)
  if #target.columns == 0 then
    return false
  end
  work.driver.take_turn(work.db, work.name)
  if not work:look() then
    work.driver.work:clone(work.db, target.name, work.name)
  end
  return work:look()
end

---Adds the witnesses to the plan of a sink.
---@param work rebatch.Target
---@param made rebatch.TablePlan
function Work:extend(work, made)
  local real = Target.find(self.attempt, self.state.target).name
  self.fresh_ids, self.plan = work.driver.work:fresh_ids(work.db, real), made
  made.work_name, made.real_name = work.name.name, real.name
  for index = 1, #made do
    local witness = self.state.witnesses[made[index].name]
    if witness then
      made[#made + 1], made.fields[#made + 1] = { name = witness, field = witness, witness_of = index }, witness
    end
  end
end

---Learns which columns the rows give. An upsert must know that row by row, and so must an id that is made up.
---@param work rebatch.Target
---@param sink any It is bound to the rows.
---@return boolean has_altered The work table has gained a witness, so the sink is out of date.
function Work:meet(work, sink)
  local state, has_altered = self.state, false
  state.has_rows = true
  for index, column in ipairs(self.plan) do
    local name, is_always = column.name, column.always_replaced
    local had_value, had_nil, had_none = sink:has_met(index)
    if not column.witness_of and (is_always or had_value or had_nil) then
      state.provided[name] = is_always and "always" or state.provided[name] or "sometimes"
      local needs_witness = self.fresh_ids[name] and (had_nil or had_none or not is_always)
        or state.key and not is_always
      if needs_witness and not state.witnesses[name] then
        state.witnesses[name], has_altered = ("_rebatch_has_%016x"):format(core.hash(name)), true
      end
    end
  end
  for _, witness in pairs(has_altered and work:look() and state.witnesses or {}) do
    if not work.has_hidden[witness] then
      work:add { name = witness, type = "integer" }
    end
  end
  return has_altered
end

---Where DDL commits, a chunk that was undone leaves the columns that it added, and state knows nothing of them.
---@param work rebatch.Target
---@return string[]
function Work:strays(work)
  local columns, strays = Target.find(self.attempt, self.state.target).columns, {}
  local find = plan.finder(columns)
  for _, column in ipairs(#columns > 0 and work.columns or {}) do
    strays[#strays + 1] = not find(column.name) and not self.state.added[column.name] and column.name or nil
  end
  return strays
end

return Work

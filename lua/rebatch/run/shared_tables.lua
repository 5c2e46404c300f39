-- With `replace = true`, the parts of a step fill one work table, and their manager publishes it.

local component = require "rebatch.component"
local core = require "rebatch.core"
local describe = require "rebatch.history.describe"
local Leftovers = require "rebatch.run.leftovers"

local shared_tables = {}

local PUBLISHED = "published"

---@param scope rebatch.Scope A manager's.
---@return rebatch.Leftovers # The shared tables, once for each part.
---@return integer rejected
---@return string round Which of the flow's visits to the step this is.
function shared_tables.gather(scope)
  local checkpoints, round = core.history(scope.session.store.db, "checkpoints", scope.instance_id), nil
  for _, row in ipairs(checkpoints) do
    round = row.step == scope.step.name and row.part == "" and tostring(row.round) or round
  end
  local all, shared, rejected = Leftovers.new(), Leftovers.new(), 0
  for _, row in ipairs(checkpoints) do
    if row.step == scope.step.name and row.part ~= "" and row.visit == round then
      all:add(core.decode_state(row.writer_state or ""))
      rejected = rejected + describe.skips(row)
    end
  end
  for _, work in ipairs(all.tables) do
    shared.tables[#shared.tables + 1] = work.is_shared and work or nil
  end
  return shared, rejected, round
end

---A manager completes in the repository. So a database of the step's own notes that the tables are published, in
---the transaction that does it.
---@param scope rebatch.Scope
---@param check fun(db: rebatch.Database) Has the last word before that commits.
function shared_tables.publish(scope, check)
  local leftovers, rejected, round = shared_tables.gather(scope)
  local id = scope.attempt.id
  scope.books:write(function(store)
    local db, is_apart = store.db, store.db ~= scope.attempt.db
    if is_apart and core.load_entry(db, id, PUBLISHED) == round then
      return
    elseif is_apart then
      core.store_entry(db, id, PUBLISHED, round)
    end
    store:publish(id)
    local attempt = setmetatable(component.merge({}, scope.attempt, { db = db }), getmetatable(scope.attempt))
    for index, staging in ipairs(scope.step.staged.shared) do
      if index == 1 or not leftovers.tables[1] then
        staging.publish_parts(attempt, leftovers.tables, rejected, scope.ctx)
      end
    end
    check(db)
  end)
end

return shared_tables

-- Clearing away what an abandoned instance had staged. Abandoning it again finishes what a crash has left.

local Attempt = require "rebatch.run.attempt"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local Leftovers = require "rebatch.run.leftovers"
local locations = require "rebatch.ledger.locations"

---@param db rebatch.Database
---@param checkpoint table
---@param leftovers rebatch.Leftovers
local function drop(db, checkpoint, leftovers)
  if core.has_ledger(db) then
    core.transact(db, function()
      for _, part in ipairs { checkpoint.part, "" } do
        local id = Attempt.id_of(checkpoint.instance_key, checkpoint.step, part)
        leftovers:drop_tables(db, id)
        core.ledger(db, "drop kept", id)
      end
    end)
  end
end

---A database that holds nothing staged need not be reached.
---@param repository rebatch.Store
---@param checkpoint table
---@param leftovers rebatch.Leftovers
local function drop_elsewhere(repository, checkpoint, leftovers)
  local ok, err = pcall(function()
    local db <close> = locations.connect(repository, checkpoint.location)
    return db and drop(db, checkpoint, leftovers)
  end)
  if not ok and leftovers.tables[1] then
    errors.raise("db", ("the instance is abandoned, but its work tables are left: %s. Abandon it again to drop them")
      :format(err))
  end
end

---@param repository rebatch.Store
---@param instance_id integer
local function clear_away(repository, instance_id)
  local checkpoints, is_unfinished = core.history(repository.db, "checkpoints", instance_id), {}
  for _, checkpoint in ipairs(checkpoints) do
    is_unfinished[checkpoint.step] = is_unfinished[checkpoint.step] or checkpoint.completed == 0
  end
  for _, checkpoint in ipairs(checkpoints) do
    local leftovers = Leftovers.new():add(core.decode_state(checkpoint.writer_state or ""))
    if checkpoint.completed == 0 or is_unfinished[checkpoint.step] and leftovers.tables[1] then
      leftovers:remove_files(Attempt.id_of(checkpoint.instance_key, checkpoint.step, checkpoint.part), math.maxinteger)
      if checkpoint.location == "" then
        drop(repository.db, checkpoint, leftovers)
      else
        drop_elsewhere(repository, checkpoint, leftovers)
      end
    end
  end
  local db, is_seen = repository.db, {}
  for _, link in ipairs(core.has_ledger(db) and core.history(db, "nested", instance_id) or {}) do
    if not is_seen[link.instance_id] and core.history(db, "instance", link.instance_id)[1].status == "ABANDONED" then
      clear_away(repository, link.instance_id)
    end
    is_seen[link.instance_id] = true
  end
end

return clear_away

-- What staged writers have made and not published, as their states tell it.

local core = require "rebatch.core"
local database = require "rebatch.db"
local names = require "rebatch.db.names"
local staging = require "rebatch.files.staging"

---@class rebatch.Leftovers
---@field tables rebatch.WorkState[]
---@field files string[] The paths that file writers were to write.
local Leftovers = {}
Leftovers.__index = Leftovers

---@return rebatch.Leftovers
function Leftovers.new()
  return setmetatable({ tables = {}, files = {} }, Leftovers)
end

---@param state any A writer's. Those of its inner writers are within it.
---@return rebatch.Leftovers self
function Leftovers:add(state)
  if type(state) ~= "table" then
    return self
  elseif type(state.made_by) == "table" and state.made_by.kind == "writers.table" then
    self.tables[#self.tables + 1] = state.work
  elseif type(state.path) == "string" and type(state.sealed) == "table" then
    self.files[#self.files + 1] = state.path
  else
    for _, inner in pairs(state) do
      self:add(inner)
    end
  end
  return self
end

---@param id string Of the attempts.
---@param last_token integer Later attempts keep theirs.
function Leftovers:remove_files(id, last_token)
  for _, path in ipairs(self.files) do
    staging.remove(path, id, last_token)
  end
end

---Drops the work tables, and the ledger's entries that waited for them. It needs a transaction.
---@param db rebatch.Database
---@param id string Of the attempts.
function Leftovers:drop_tables(db, id)
  for _, work in ipairs(self.tables) do
    database.driver(db).work:drop(db, names.table(work.schema, work.name))
  end
  core.ledger(db, "drop pending", id)
end

return Leftovers

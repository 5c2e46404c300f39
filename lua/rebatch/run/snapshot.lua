-- Undoing changes to tables in place, so that whoever holds one of them sees the undo.

local core = require "rebatch.core"

local snapshot = {}

local NOTHING = {}

---@alias rebatch.Snapshot table<table, table> Each table, and the fields that it had.

---An object that an item refers to, such as a connection, is not part of the item.
---@param found table
---@return boolean
local function is_data(found)
  local metatable = getmetatable(found)
  return metatable == nil or metatable == core.array_metatable
end

---Calls `visit` with each table that can be reached from the roots. It returns the fields to go on by.
---@param roots any[]
---@param visit fun(found: table): table
local function walk(roots, visit)
  local pending, seen = {}, {}
  for _, root in ipairs(roots) do
    if type(root) == "table" then
      pending[#pending + 1], seen[root] = root, true
    end
  end
  while #pending > 0 do
    for _, value in next, visit(table.remove(pending)) do
      if type(value) == "table" and not seen[value] and is_data(value) then
        pending[#pending + 1], seen[value] = value, true
      end
    end
  end
end

---Adds the tables that the snapshot lacks.
---@param copies rebatch.Snapshot
---@param roots any[]
---@return rebatch.Snapshot
function snapshot.add(copies, roots)
  walk(roots, function(original)
    if copies[original] then
      return NOTHING
    end
    local copy = {}
    for key, value in next, original do
      copy[key] = value
    end
    copies[original] = copy
    return copy
  end)
  return copies
end

---@param root table
---@return rebatch.Snapshot
function snapshot.take(root)
  return snapshot.add({}, { root })
end

---@param original table
---@param copy table
local function put_back(original, copy)
  for key in next, original do
    rawset(original, key, nil)
  end
  for key, value in next, copy do
    rawset(original, key, value)
  end
end

---@param copies rebatch.Snapshot
function snapshot.restore(copies)
  for original, copy in pairs(copies) do
    put_back(original, copy)
  end
end

---Restores only what belonged to some of the roots.
---@param copies rebatch.Snapshot
---@param roots any[]
function snapshot.restore_from(copies, roots)
  walk(roots, function(original)
    if copies[original] then
      put_back(original, copies[original])
    end
    return copies[original] or NOTHING
  end)
end

return snapshot

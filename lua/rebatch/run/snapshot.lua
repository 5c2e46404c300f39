-- Undoing changes to tables in place, so that whoever holds one of them sees the undo.

local snapshot = {}

---@alias rebatch.Snapshot table<table, table> Each table, and the fields that it had.

---@param root table
---@return rebatch.Snapshot
function snapshot.take(root)
  local copies, pending = { [root] = {} }, { root }
  while #pending > 0 do
    local original = table.remove(pending)
    local copy = copies[original]
    for key, value in next, original do
      copy[key] = value
      if type(value) == "table" and not copies[value] then
        copies[value], pending[#pending + 1] = {}, value
      end
    end
  end
  return copies
end

---@param copies rebatch.Snapshot
function snapshot.restore(copies)
  for original, copy in pairs(copies) do
    for key in next, original do
      rawset(original, key, nil)
    end
    for key, value in next, copy do
      rawset(original, key, value)
    end
  end
end

return snapshot

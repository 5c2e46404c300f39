-- A step's `fields`, for an item that Lua holds whole. A native row is split and joined in C.

local errors = require "rebatch.errors"

local fields = {}

---The part of an item that the processor gets.
---@param wanted table<string, true>
---@param item any
---@return table
function fields.split(wanted, item)
  if type(item) ~= "table" then
    errors.raise("lua", ("`fields` needs items that are tables, not a %s"):format(type(item)), { fatal = true })
  end
  local view = {}
  for name in pairs(wanted) do
    view[name] = item[name]
  end
  return setmetatable(view, {
    __index = function(_, name)
      if not wanted[name] and item[name] ~= nil then
        errors.raise("lua", ('the processor reads "%s", which the step\'s `fields` lack; add it there'):format(name),
          { fatal = true })
      end
    end,
  })
end

---What the processor gave, with the fields that went round it.
---@param wanted table<string, true>
---@param item table
---@param result any
---@return table
function fields.join(wanted, item, result)
  if type(result) ~= "table" then
    errors.raise("lua", ("with `fields`, the processor must give a table, not a %s"):format(type(result)),
      { fatal = true })
  end
  local joined = {}
  for name, value in pairs(item) do
    if not wanted[name] then
      joined[name] = value
    end
  end
  for name, value in pairs(result) do
    joined[name] = value
  end
  return joined
end

return fields

-- A step's `fields`. The table that the processor gets is a view. csrc/binding/stage.c makes those of native rows,
-- and joins the usual ones itself.

local errors = require "rebatch.errors"

local fields = {}

-- For each view, the names of the hidden fields that the processor has assigned, if only nil.
local assigned = setmetatable({}, { __mode = "k" })

---@param format string
---@param ... any
local function refuse(format, ...)
  errors.raise("lua", format:format(...), { fatal = true })
end

local function refuse_as_whole()
  refuse "the processor goes through all of an item's fields, and gets only the step's `fields`; drop that option"
end

---@return table # It still needs `__index` and `__newindex`.
function fields.new_metatable()
  return { __pairs = refuse_as_whole, refuse_as_whole = refuse_as_whole }
end

---@param _ table The view.
---@param name any
function fields.read_hidden(_, name)
  refuse('the processor reads "%s", which the step\'s `fields` lack; add it there', name)
end

---@param view table
---@param name any
function fields.assign_hidden(view, name)
  assigned[view] = assigned[view] or {}
  assigned[view][name] = true
end

---The part of an item that the processor gets.
---@param wanted table<string, true>
---@param item any
---@return table view
function fields.split(wanted, item)
  if type(item) ~= "table" then
    refuse("`fields` needs items that are tables, not a %s", type(item))
  end
  local view, metatable = {}, fields.new_metatable()
  for name in pairs(wanted) do
    view[name] = item[name]
  end
  function metatable.__index(_, name)
    if not wanted[name] and item[name] ~= nil then
      fields.read_hidden(view, name)
    end
  end
  function metatable.__newindex(_, name, value)
    if not wanted[name] and item[name] ~= nil then
      fields.assign_hidden(view, name)
    end
    rawset(view, name, value)
  end
  return setmetatable(view, metatable)
end

---What the processor gave, with the fields that went round it.
---@param wanted table<string, true>
---@param item table
---@param result any
---@param attempt rebatch.Attempt
---@return table
function fields.join(wanted, item, result, attempt)
  if type(result) ~= "table" then
    refuse("with `fields`, the processor must give a table, not a %s", type(result))
  end
  local joined, left_out, gained = {}, assigned[result] or {}, nil
  local is_view = (getmetatable(result) or {}).refuse_as_whole
  for name, value in next, result do
    joined[name] = value
  end
  for name, value in pairs(item) do
    if not wanted[name] and not left_out[name] and joined[name] == nil then
      joined[name], gained = value, gained and gained < tostring(name) and gained or tostring(name)
    end
  end
  if gained and not is_view then
    attempt:doubt("fields", ('the processor gives a new table, which gets "%s" and all else that the step\'s `fields`'
      .. " lack; change and give the table that it got, or drop `fields`"):format(gained))
  end
  return joined
end

return fields

-- Writes the list that each item holds.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local composite = require "rebatch.writers.composite"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

local WHERE = "writers.each"

local Each = composite.class(WHERE)
Each._shares_out = true

---@param item any
---@param ctx rebatch.Context
---@return any[]
function Each:_list_in(item, ctx)
  local field, list = self._field, item
  if type(field) == "function" then
    list = component.raise_failure(field(item, ctx)) or core.null
  elseif type(item) == "table" then
    list = item[field]
  end
  if list == nil then
    protocol.attempt(ctx):doubt("each", ('%s: an item has no field "%s", so nothing is written for it; check the'
      .. " name, or give a function that returns the list"):format(WHERE, field))
  elseif list ~= core.null and not check.is_list(list) then
    errors.raise("route", ("%s: expected a list%s, not %s"):format(WHERE,
      type(field) == "string" and (' in the field "%s"'):format(field) or "", check.show(list)))
  end
  return type(list) == "table" and list or {}
end

---@param items any[]
---@param ctx rebatch.Context
function Each:write(items, ctx)
  local attempt, elements = protocol.attempt(ctx), {}
  for _, item in ipairs(items) do
    local list = self:_list_in(item, ctx)
    table.move(list, 1, #list, #elements + 1, elements)
  end
  if #elements > 0 then
    local was_reshaped = attempt.is_reshaped
    local _ <close> = setmetatable({}, { __close = function() attempt.is_reshaped = was_reshaped end })
    attempt.is_reshaped = true
    attempt:write("each", self._children[1], elements, ctx)
  end
end

---Gives a writer the elements of the list in each item's field.
---@param field string|fun(item: any, ctx: rebatch.Context): any[]?
---@param writer rebatch.Writer|function
---@return rebatch.Writer
return function(field, writer)
  check.value(WHERE, "field", field, "string|function")
  return component.merge(composite.new(Each, { writer = writer }, { "writer" }), { _field = field })
end

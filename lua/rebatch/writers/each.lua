-- Writes the list that each item holds.

local calling = require "rebatch.processors.calling"
local check = require "rebatch.define.check"
local component = require "rebatch.component"
local composite = require "rebatch.writers.composite"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local predecessor = require "rebatch.writers.predecessor"
local protocol = require "rebatch.component.protocol"

local WHERE = "writers.each"

local Each = composite.class(WHERE)
Each._shares_out = true

---The reader's schema describes the items, and not the elements of their lists.
---@param method function Its last argument is the `ctx`.
---@return function
local function reshaping(method)
  return function(...)
    local attempt = protocol.attempt((select(-1, ...)))
    local was_reshaped = attempt.is_reshaped
    local _ <close> = setmetatable({}, { __close = function() attempt.is_reshaped = was_reshaped end })
    attempt.is_reshaped = true
    return method(...)
  end
end

local open_inner = reshaping(Each.open)
Each.finish, Each.close = reshaping(Each.finish), reshaping(Each.close)

local write_inner = reshaping(function(writer, elements, ctx)
  protocol.attempt(ctx):write("each", writer, elements, ctx)
end)

---@param state table
---@param ctx rebatch.Context
function Each:open(state, ctx)
  local before, field = state.each_field, type(self._field) == "string" and self._field or nil
  if before and field and before ~= field and protocol.attempt(ctx).written > 0 then
    predecessor.check_accepted(('%s took the field "%s" then, and takes "%s" now'):format(WHERE, before, field), ctx)
  end
  state.each_field = field
  open_inner(self, state, ctx)
end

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
  local attempt, elements, seen = protocol.attempt(ctx), {}, {}
  for _, item in ipairs(items) do
    for _, element in ipairs(self:_list_in(item, ctx)) do
      elements[#elements + 1] = element
      if type(element) == "table" then
        calling.doubt_repeat(attempt, element, seen[element], attempt.origins[item] or {})
        seen[element] = element
      end
    end
  end
  if #elements > 0 then
    write_inner(self._children[1], elements, ctx)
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

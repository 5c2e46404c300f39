-- The keys of processors.group, and the doubts about them.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

---@alias rebatch.GroupBy string|string[]|fun(item: any, ctx: rebatch.Context): any

local group_keys = {}

---@param topic string
---@param format string Its %s is the place.
---@param ctx rebatch.Context
local function doubt_item(topic, format, ctx)
  local source = ctx.source
  protocol.attempt(ctx):doubt(topic, "processors.group: "
    .. format:format(source and source.line and (", %s line %d"):format(source.path, source.line) or ""))
end

---@param value any
---@return boolean
local function is_empty(value)
  return value == nil or value == core.null or value == ""
end

---@param item any
---@param by rebatch.GroupBy
---@param ctx rebatch.Context
---@return any
function group_keys.of(item, by, ctx)
  local key, is_missing
  if type(by) == "table" then
    key, is_missing = {}, true
    for index, field in ipairs(by) do
      key[index], is_missing = item[field], is_missing and is_empty(item[field])
    end
  elseif type(by) == "string" then
    key, is_missing = item[by], is_empty(item[by])
  else
    local further
    key, further = component.raise_failure(by(item, ctx))
    is_missing = key == nil or key == core.null
    if further ~= nil then
      errors.raise("lua", "processors.group: `by` returned two values, and only the first would count; return a list"
        .. " of them, or put parentheses round a call that returns more than the key", { fatal = true })
    end
  end
  if is_missing then
    doubt_item("group", "an item has no key%s, and is grouped with its neighbours that have none; check `by`, or make"
      .. " it a function that gives such items a key", ctx)
  end
  return key
end

---@param by rebatch.GroupBy
---@param key any
---@param unseen? table<string, true> As for the keys before this one.
---@return table<string, true>? # The names of a list that no item has had a value for.
function group_keys.unseen(by, key, unseen)
  if type(by) ~= "table" or unseen and next(unseen) == nil then
    return unseen
  end
  local left = {}
  for index, field in ipairs(by) do
    left[field] = key[index] == nil and (not unseen or unseen[field]) or nil
  end
  return left
end

---@param unseen? table<string, true>
---@param ctx rebatch.Context
function group_keys.doubt_unseen(unseen, ctx)
  local attempt, left = protocol.attempt(ctx), component.merge({}, unseen or {})
  for _, column in ipairs(protocol.call(attempt.reader, "schema") or {}) do
    left[column.name] = nil
  end
  if next(left) then
    attempt:doubt("group", ('processors.group: no item has the field "%s", so the groups go by the others alone; check'
      .. " `by`, or make it a function"):format(check.sorted_keys(left)[1]))
  end
end

---@param one any
---@param other any
---@param is_equal fun(one: any, other: any): boolean
---@return boolean
local function matches(one, other, is_equal)
  if type(one) ~= "table" or type(other) ~= "table" then
    return is_equal(one, other)
  end
  for _, key in ipairs { one, other } do
    for name in pairs(key) do
      if not matches(one[name], other[name], is_equal) then
        return false
      end
    end
  end
  return true
end

local function is_same(one, other)
  return one == other
end

local function is_same_but_for_type(one, other)
  local number = type(one) ~= type(other) and tonumber(tostring(one))
  return one == other or number and number == tonumber(tostring(other)) or false
end

---@param open any The key of the open group.
---@param key any
---@param ctx rebatch.Context
---@return boolean
function group_keys.continues(open, key, ctx)
  if matches(open, key, is_same) then
    return true
  elseif matches(open, key, is_same_but_for_type) then
    doubt_item("group key", "an item's key%s differs from the one before only in its type, and starts a new group;"
      .. " give all keys one type, and keep it while an instance is unfinished", ctx)
  end
  return false
end

return group_keys

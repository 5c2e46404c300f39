-- One item for each run of equal keys.

local calling = require "rebatch.processors.calling"
local check = require "rebatch.define.check"
local component = require "rebatch.component"
local errors = require "rebatch.errors"
local group_keys = require "rebatch.processors.group_keys"
local nesting = require "rebatch.processors.nesting"
local protocol = require "rebatch.component.protocol"

---@class rebatch.GroupOptions
---@field by rebatch.GroupBy
---@field start? fun(item: any, ctx: rebatch.Context): any Makes a group, given its first item.
---@field add? fun(group: any, item: any, ctx: rebatch.Context): any Takes each item, the first too.
---@field limit? integer The most items in a group, without `add`.

---It is stored in the state.
---@class rebatch.OpenGroup
---@field key any
---@field value any What will be the item.
---@field count integer
---@field origin rebatch.Origin Its first record's.
---@field raws? string[] Its records' texts, while it has them all.
---@field raw_bytes integer

local WHERE = "processors.group"

-- The open group is stored at every commit.
local DEFAULT_LIMIT, MOST_RAW_BYTES_WITH_ADD = 10000, 64 << 10

local Group = component.class(WHERE)
Group.holds_items = true

---@param state table
---@param ctx rebatch.Context
function Group:open(state, ctx)
  local attempt, by = protocol.attempt(ctx), self._options.by
  local difference = attempt:claim(state, {
    kind = WHERE, by = type(by) ~= "function" and by or nil, add = self._options.add and true,
  })
  if difference and state.held then
    errors.raise("state", ("%s cannot go on with its open group, since %s; put it back as it was, or abandon this"
      .. " instance"):format(WHERE, difference), { fatal = true })
  end
  self._open, self._origins, self._is_ready = state.held, state.origins, true
  self._unseen = state.held and state.unseen or nil
  attempt.is_reshaped = true
end

---@param state table
---@param ctx rebatch.Context
function Group:update(state, ctx)
  if not self._origins and self._open and type(self._open.value) == "table" then
    self._origins = nesting.origins_within(self._open.value, protocol.attempt(ctx), {})
  end
  state.held, state.origins, state.unseen = self._open, self._origins, self._unseen
end

---What a chunk knows of its records ends with it, so each is told anew of those in the open group.
---@param attempt rebatch.Attempt
function Group:_recall_origins(attempt)
  if not self._is_ready then
    protocol.refuse_unopened(WHERE)
  elseif self._origins then
    nesting.trace_within(self._open.value, self._origins, attempt)
    self._origins = nil
  end
end

---@param item any
---@param ctx rebatch.Context
---@return any
function Group:_key_of(item, ctx)
  local key = group_keys.of(item, self._options.by, ctx)
  self._unseen = group_keys.unseen(self._options.by, key, self._unseen)
  return key
end

---@param item any
---@param key any
---@param origin rebatch.Origin
---@param ctx rebatch.Context
---@return rebatch.OpenGroup
function Group:_begin(item, key, origin, ctx)
  local start = self._options.start
  local value = { key = key } ---@type any
  if start then
    value = component.raise_failure(start(item, ctx))
  end
  if value == nil or not self._options.add and type(value) ~= "table" then
    errors.raise("lua", ("%s: `start` must return the new group, not %s"):format(WHERE, value), { fatal = true })
  end
  return { key = key, value = value, count = 0, origin = origin, raws = {}, raw_bytes = 0 }
end

---@param group rebatch.OpenGroup
---@param item any
---@param origin rebatch.Origin
---@param attempt rebatch.Attempt
function Group:_append(group, item, origin, attempt)
  local limit, items = self._options.limit or DEFAULT_LIMIT, group.value.items or {}
  if group.count >= limit then
    errors.raise("state", ("%s: a group has over %d items, all of which each commit would store; give it an `add`"
      .. " that keeps only what you need, or raise `limit`"):format(WHERE, limit), { fatal = true })
  end
  calling.doubt_repeat(attempt, item, items[#items], origin)
  group.value.items, items[#items + 1] = items, item
end

---@param group rebatch.OpenGroup
---@param item any
---@param origin rebatch.Origin
---@param ctx rebatch.Context
function Group:_add(group, item, origin, ctx)
  local attempt, add = protocol.attempt(ctx), self._options.add
  if add then
    local mark <close> = nesting.mark(group.value)
    local result = component.raise_failure(add(group.value, item, ctx))
    mark:keep(origin, attempt)
    group.value = result == nil and group.value or result
  else
    self:_append(group, item, origin, attempt)
  end
  attempt:trace(item, origin)
  group.count, group.raw_bytes = group.count + 1, group.raw_bytes + #(origin.raw or "")
  if group.raws and origin.raw and not (add and group.raw_bytes > MOST_RAW_BYTES_WITH_ADD) then
    group.raws[group.count] = origin.raw
  else
    group.raws = nil
  end
end

---@param group rebatch.OpenGroup
---@param emit rebatch.Emit
---@param attempt rebatch.Attempt
local function give(group, emit, attempt)
  local origin = component.merge({}, group.origin)
  origin.raw = group.raws and table.concat(group.raws, "\n")
  attempt:trace(group.value, origin)
  emit(group.value, origin)
end

---A failure leaves the open group as it was.
---@param item any
---@param emit rebatch.Emit
---@param ctx rebatch.Context
function Group:transform(item, emit, ctx)
  local attempt, open = protocol.attempt(ctx), self._open
  self:_recall_origins(attempt)
  local key, origin = self:_key_of(item, ctx), attempt:origin()
  local group = open and group_keys.continues(open.key, key, ctx) and open or self:_begin(item, key, origin, ctx)
  self:_add(group, item, origin, ctx)
  if open and group ~= open then
    give(open, emit, attempt)
  end
  self._open = group
end

---@param emit rebatch.Emit
---@param ctx rebatch.Context
function Group:finish(emit, ctx)
  self:_recall_origins(protocol.attempt(ctx))
  if self._open then
    group_keys.doubt_unseen(self._unseen, ctx)
    give(self._open, emit, protocol.attempt(ctx))
  end
  self._open = nil
end

function Group:close()
  self._open, self._origins, self._is_ready = nil, nil, false
end

---Gives one item for each run of items with equal keys: by default `{ key = ..., items = { ... } }`.
---@param options rebatch.GroupOptions
---@return rebatch.Processor
return function(options)
  check.options(WHERE, options,
    { by = "string|list|function", start = "function?", add = "function?", limit = "positive?" })
  if options.add and options.limit then
    check.fail(WHERE, '"limit" is for a group that keeps every item, and cannot go with "add"')
  end
  return component.new(Group, type(options.by) == "string" and "by " .. options.by or nil, options)
end

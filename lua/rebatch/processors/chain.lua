-- A list of processors, run in turn. The step's rules act on each single call.

local calling = require "rebatch.processors.calling"
local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

local Chain = component.class "processors.chain"

local call = component.call

---@param state table
---@return boolean # Whether any processor has left something in it.
local function is_used(state)
  for key, value in pairs(state) do
    if key ~= "made_by" and (type(value) ~= "table" or next(value) ~= nil) then
      return true
    end
  end
  return false
end

---@param state table
---@param ctx rebatch.Context
function Chain:open(state, ctx)
  local attempt, was_chain = protocol.attempt(ctx), state.made_by ~= nil
  local is_edited = attempt:claim(state, { kind = "processors.chain", length = #self._links }) or not was_chain
  if is_edited and attempt.taken > 0 and is_used(state) then
    errors.raise("state", ("%d records are committed, and the step had another number of processors then, so their"
      .. " states no longer fit; put them back, or abandon this instance"):format(attempt.taken), { fatal = true })
  end
  for index, link in ipairs(self._links) do
    if not link.open and not link.update and next(state[index] or {}) ~= nil and attempt.taken > 0 then
      errors.raise("state", ("%d records are committed, and processor %d of the list had a state then, which would be"
        .. " lost; put the list back as it was, or abandon this instance"):format(attempt.taken, index),
        { fatal = true })
    end
  end
  component.open_all(self._links, state, ctx)
end

---@param raised any
---@return rebatch.Error
local function describe(raised)
  return errors.from(raised, debug.traceback("", 2):sub(2))
end

---Calls a link once.
---@param link table
---@param method "transform"|"flush"|"finish"
---@param item any
---@param ctx rebatch.Context
---@param items any[] Takes what it gives.
---@return any origins Of those that have their own.
---@return boolean is_held
local function call_link(link, method, item, ctx, items)
  local origins, attempt, is_open = {}, protocol.attempt(ctx), true
  local function collect(given, origin)
    if not is_open then
      error("`emit` works only during the call that it was given to", 2)
    elseif given == nil then
      error("`emit` needs an item; to give none, do not call it", 2)
    end
    calling.doubt_repeat(attempt, given, items[#items], origin)
    items[#items + 1] = given
    origins[#items] = origin or attempt.origins[given]
  end
  local result
  if method ~= "transform" then
    result = protocol.call(link, method, collect, ctx)
  elseif protocol.field(link, method) then
    result = protocol.call(link, method, item, collect, ctx)
  else
    items[1] = calling.result_of(link:process(item, ctx))
    origins[1] = attempt.origins[items[1]]
  end
  is_open = false
  if type(result) == "table" and #items == 0 then
    errors.raise("lua", ("`%s` returned a table, which would be lost; pass each item to `emit`"):format(method),
      { fatal = true })
  end
  return origins, result == core.HELD
end

---Calls a link until it succeeds, or its item is skipped.
---@param link table
---@param method "transform"|"flush"|"finish"
---@param item any
---@param ctx rebatch.Context
---@return any[] items
---@return table<integer, rebatch.Origin> origins
local function settle(link, method, item, ctx)
  local attempt, calls = protocol.attempt(ctx), 0
  local undo = attempt:remember(item)
  while true do
    local items = {}
    local ok, origins, is_held = xpcall(call_link, describe, link, method, item, ctx, items)
    if ok then
      if item ~= nil and #items == 0 and not is_held then
        attempt:filter()
      end
      return items, origins
    end
    undo()
    calls = calls + 1
    local failure = origins --[[@as rebatch.Error]]
    if attempt.has_rules and not failure.fatal and (item == nil or #items > 0 and protocol.field(link, "finish")) then
      failure.fatal, failure.message = true, failure.message .. "; a skip or retry could lose items that the"
        .. " processor held back. Do what can fail in `transform`, before its first `emit`"
    end
    local delay = attempt:judge(failure, calls)
    if delay then
      attempt:sleep(delay)
    else
      attempt:skip(failure, item)
      return {}, {}
    end
  end
end

---Calls one link, and sends what it gives through the rest.
---@param index integer
---@param method "transform"|"flush"|"finish"
---@param item any
---@param origin rebatch.Origin? None for the record last read.
---@param emit rebatch.Emit
---@param ctx rebatch.Context
function Chain:_pass(index, method, item, origin, emit, ctx)
  local attempt = protocol.attempt(ctx)
  local outer = attempt.in_hand
  attempt.in_hand = origin
  local items, origins = settle(self._links[index], method, item, ctx)
  attempt.in_hand = outer
  for position = 1, #items do
    if index == #self._links then
      emit(items[position], origins[position] or origin)
    else
      self:_pass(index + 1, "transform", items[position], origins[position] or origin, emit, ctx)
    end
  end
end

---@param item any
---@param emit rebatch.Emit
---@param ctx rebatch.Context
---@return lightuserdata
function Chain:transform(item, emit, ctx)
  self:_pass(1, "transform", item, protocol.attempt(ctx).in_hand, emit, ctx)
  return core.HELD
end

---@param self table
---@param emit rebatch.Emit
---@param ctx rebatch.Context
local function flush(self, emit, ctx)
  for index = 1, #self._links do
    self:_pass(index, "flush", nil, nil, emit, ctx)
  end
end

---What one link gives at the end may keep a later one at work, so each is flushed once more.
---@param self table
---@param emit rebatch.Emit
---@param ctx rebatch.Context
local function finish(self, emit, ctx)
  for index = 1, #self._links do
    self:_pass(index, "flush", nil, nil, emit, ctx)
    self:_pass(index, "finish", nil, nil, emit, ctx)
  end
end

---@param state table
---@param ctx rebatch.Context
function Chain:update(state, ctx)
  for index, link in ipairs(self._links) do
    call(link, "update", state[index], ctx)
  end
end

---@param ctx rebatch.Context
function Chain:committed(ctx)
  for _, link in ipairs(self._links) do
    protocol.call(link, "committed", ctx)
  end
end

---@param completed boolean
---@param ctx rebatch.Context
function Chain:close(completed, ctx)
  component.close_all(self._links, completed, ctx)
end

---@param processor any
---@return boolean
local function is_chain(processor)
  return check.is_list(processor) and #processor > 0 and not processor.process and not processor.transform
end

---@param where string
---@param list any[]
---@param chain table
---@param seen table<table, boolean>
local function add_links(where, list, chain, seen)
  for index, processor in ipairs(list) do
    local place = ("%s[%d]"):format(where, index)
    if is_chain(processor) then
      add_links(place, processor, chain, seen)
    else
      component.check(place, "processor", processor)
      local link = type(processor) == "table" and processor
        or { process = function(_, item, ctx) return processor(item, ctx) end }
      if seen[link] and link.open then
        check.fail(place, "the list holds this processor twice, and it can have only one state; make another")
      end
      chain._links[#chain._links + 1], seen[link] = link, true
      chain.holds_items = chain.holds_items or protocol.field(link, "holds_items")
      chain.flush = chain.flush or protocol.field(link, "flush") and flush
      chain.finish = chain.finish or protocol.field(link, "finish") and finish
    end
  end
end

---@param where string
---@param processor any A step's.
---@return rebatch.Processor? # The one that it stands for, if it is a list.
return function(where, processor)
  if is_chain(processor) then
    local chain = component.merge(component.new(Chain, nil, {}), { _links = {} })
    add_links(where .. ": processor", processor, chain, {})
    return chain
  elseif type(processor) == "table" and not getmetatable(processor) and next(processor) == nil then
    check.fail(where, "the list of processors is empty; put one in it, or leave it out")
  elseif check.gap_in(processor) then
    check.fail(where, "the processor is %s; check that name", check.show(processor))
  end
end

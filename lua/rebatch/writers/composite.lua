-- A writer made of others, each of which gets the whole contract and a state table of its own.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local predecessor = require "rebatch.writers.predecessor"
local protocol = require "rebatch.component.protocol"

local composite = {}

local call = component.call

---@class rebatch.CompositeWriter
---@field [string] any
local Composite = {}

---The states are by position or name, so a route may be named as anything, and there is no `made_by` here.
---@param state table
---@param ctx rebatch.Context
---@return boolean # Whether any inner writer has had its place in this state.
function Composite:_check_none_dropped(state, ctx)
  local kept, is_own = {}, false
  for _, key in ipairs(self._keys) do
    kept[key], is_own = true, is_own or state[key] ~= nil
  end
  for key, inner in pairs(state) do
    if not kept[key] then
      predecessor.check_no_file(key == "made_by" and state or inner, ctx)
    end
  end
  predecessor.check_no_table(state, ctx)
  return is_own
end

---@param state table
---@param ctx rebatch.Context
---@param opened table[] Gets each that has opened.
function Composite:_open_children(state, ctx, opened)
  local attempt, has_newcomer = protocol.attempt(ctx), false
  local written, writer = attempt.written, attempt.writer
  local is_own = self:_check_none_dropped(state, ctx)
  for index, child in ipairs(self._children) do
    local key = self._keys[index]
    -- A route that is new has missed nothing, for no item could be sent there.
    attempt.written = self._shares_out and is_own and next(state[key] or {}) == nil and 0 or written
    attempt.writer = writer == self and not self._shares_out and child or writer
    has_newcomer = has_newcomer or attempt.written > 0 and not state[key]
    state[key] = state[key] or {}
    call(child, "open", state[key], ctx)
    attempt.written, opened[index] = written, child
  end
  -- This comes last, since an inner writer may refuse even what the operator accepts.
  if has_newcomer and not attempt.has_committed then
    predecessor.check_accepted(("a writer in %s has come since"):format(self._where), ctx)
  end
end

---@param state table
---@param ctx rebatch.Context
function Composite:open(state, ctx)
  local attempt, opened = protocol.attempt(ctx), {}
  local written, writer = attempt.written, attempt.writer
  local ok, err = pcall(self._open_children, self, state, ctx, opened)
  attempt.written, attempt.writer = written, writer
  if not ok then
    pcall(component.close_all, opened, false, ctx)
    error(err, 0)
  end
end

for _, method in ipairs { "committed", "finish" } do
  ---@param self rebatch.CompositeWriter
  ---@param ctx rebatch.Context
  Composite[method] = function(self, ctx)
    for _, child in ipairs(self._children) do
      protocol.call(child, method, ctx)
    end
  end
end

---Between single writes, only a child that can also roll back is told to update, as a step's own is.
---@param state table
---@param ctx rebatch.Context
function Composite:update(state, ctx)
  for index, child in ipairs(self._children) do
    if child.rollback or not protocol.attempt(ctx).is_flushing then
      call(child, "update", state[self._keys[index]], ctx)
    end
  end
end

---@param ctx rebatch.Context
function Composite:rollback(ctx)
  for _, child in ipairs(self._children) do
    call(child, "rollback", ctx)
  end
end

---@param completed boolean
---@param ctx rebatch.Context
function Composite:close(completed, ctx)
  component.close_all(self._children, completed, ctx)
end

---@return (string|function)[]
function Composite:outputs()
  local outputs = {}
  for _, child in ipairs(self._children) do
    local own = protocol.call(child, "outputs") or {}
    table.move(own, 1, #own, #outputs + 1, outputs)
  end
  return outputs
end

---@return rebatch.Staging[]
function Composite:staging()
  local all = {}
  for _, child in ipairs(self._children) do
    local own = protocol.staging(child)
    table.move(own, 1, #own, #all + 1, all)
  end
  return all
end

---A writer in two places would be opened twice, with two states.
---@param where string
---@param writer table
---@param seen table<table, boolean>
local function check_nested_once(where, writer, seen)
  if seen[writer] then
    check.fail(where, "one writer is in two of the inner writers; give it one place, as in"
      .. " writers.all { shared, writers.route { ... } }")
  end
  seen[writer] = true
  for _, child in ipairs(writer.outputs == Composite.outputs and writer._children or {}) do
    check_nested_once(where, child, seen)
  end
end

---A class of composite writers, to which the caller adds `write`.
---@param name string
---@return table
function composite.class(name)
  return component.merge(component.class(name), Composite, { _where = name })
end

---A writer that appears under several keys is one child, with the state of the first.
---@param class table
---@param writers table<any, rebatch.Writer|function>
---@param keys any[] Those of `writers`, in order.
---@return table writer With `_children`, and `_child_at` by key.
function composite.new(class, writers, keys)
  local self = component.merge(component.new(class, nil, {}),
    { _children = {}, _keys = {}, _child_at = {}, overlaps = true })
  local child_for = {}
  for _, key in ipairs(keys) do
    local writer = writers[key]
    component.check(("%s[%q]"):format(class._where, key), "writer", writer)
    if not child_for[writer] then
      child_for[writer] = type(writer) == "table" and writer or {
        open = function(_, state, ctx) predecessor.check_none(state, ctx) end,
        write = function(_, items, ctx) return writer(items, ctx) end,
      }
      table.insert(self._children, child_for[writer])
      table.insert(self._keys, key)
    end
    self._child_at[key] = child_for[writer]
    self.overlaps = self.overlaps and protocol.field(writer, "overlaps")
  end
  check_nested_once(class._where, self, {})
  return self
end

return composite

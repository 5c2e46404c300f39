-- A writer made of others, each of which gets the whole contract and a state table of its own.

local check = require "rebatch.define.check"
local component = require "rebatch.component"

local composite = {}

local call = component.call

---@class rebatch.CompositeWriter
---@field [string] any
local Composite = {}

---@param state table
---@param ctx rebatch.Context
function Composite:open(state, ctx)
  local opened = {}
  for index, child in ipairs(self._children) do
    local key = self._keys[index]
    state[key] = state[key] or {}
    local ok, err = pcall(call, child, "open", state[key], ctx)
    if not ok then
      pcall(component.close_all, opened, false, ctx)
      error(err, 0)
    end
    opened[index] = child
  end
end

---Between single writes, only a child that can also roll back is told to update, as a step's own is.
---@param state table
---@param ctx rebatch.Context
function Composite:update(state, ctx)
  for index, child in ipairs(self._children) do
    if child.rollback or not ctx._engine.isolating then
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
function Composite:_outputs()
  local outputs = {}
  for _, child in ipairs(self._children) do
    local own = call(child, "_outputs") or {}
    table.move(own, 1, #own, #outputs + 1, outputs)
  end
  return outputs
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
  for _, child in ipairs(writer._outputs == Composite._outputs and writer._children or {}) do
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
  local self = setmetatable({ _children = {}, _keys = {}, _child_at = {} }, class)
  local child_for = {}
  for _, key in ipairs(keys) do
    local writer = writers[key]
    component.check(("%s[%q]"):format(class._where, key), "writer", writer)
    if not child_for[writer] then
      child_for[writer] = type(writer) == "table" and writer
        or { write = function(_, items, ctx) return writer(items, ctx) end }
      table.insert(self._children, child_for[writer])
      table.insert(self._keys, key)
    end
    self._child_at[key] = child_for[writer]
  end
  check_nested_once(class._where, self, {})
  return self
end

return composite

-- Writes each item to one of several writers.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local composite = require "rebatch.writers.composite"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

---@class rebatch.RouteOptions
---@field by fun(item: any, ctx: rebatch.Context): string Names an item's writer.
---@field to table<string, rebatch.Writer|function>

local WHERE = "writers.route"

local Route = composite.class(WHERE)
Route._shares_out = true

---@param items any[]
---@param ctx rebatch.Context
function Route:write(items, ctx)
  local shares = {}
  for _, item in ipairs(items) do
    local name = component.raise_failure(self._by(item, ctx))
    local child = self._child_at[name]
    if not child then
      errors.raise("route", ("%s: `by` gave %s, which is not in `to`; %s")
        :format(WHERE, check.show(name), check.suggest(name, self._child_at)))
    end
    shares[child] = shares[child] or {}
    table.insert(shares[child], item)
  end
  for index, child in ipairs(self._children) do
    if shares[child] then
      protocol.attempt(ctx):write(self._keys[index], child, shares[child], ctx)
    end
  end
end

---Gives each item to the writer that `by` names for it, all under one commit.
---@param options rebatch.RouteOptions
---@return rebatch.Writer
return function(options)
  check.options(WHERE, options, { by = "function", to = "table" })
  local names = check.sorted_keys(options.to)
  for index = 1, math.max(#names, 1) do
    check.value(WHERE, "a name in `to`", names[index], "string")
  end
  local writer = composite.new(Route, options.to, names)
  writer._by = options.by
  return writer
end

-- Writes every item to several writers.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local composite = require "rebatch.writers.composite"

local WHERE = "writers.all"

local All = composite.class(WHERE)

---Each child gets a list of its own, which it may sort or empty.
---@param items any[]
---@param ctx rebatch.Context
function All:write(items, ctx)
  for _, child in ipairs(self._children) do
    component.call(child, "write", table.move(items, 1, #items, 1, {}), ctx)
  end
end

---Gives each chunk to every writer in the list, in order, under one commit.
---@param writers (rebatch.Writer|function)[]
---@return rebatch.Writer
return function(writers)
  if not check.is_list(writers) or #writers == 0 then
    check.fail(WHERE, "expected a list of one writer or more")
  end
  local positions = {}
  for index = 1, #writers do
    positions[index] = index
  end
  local writer = composite.new(All, writers, positions)
  if #writer._children < #writers then
    check.fail(WHERE, "the list holds one writer twice")
  end
  return writer
end

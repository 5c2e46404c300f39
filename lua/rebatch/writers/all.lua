-- Writes every item to several writers.

local check = require "rebatch.define.check"
local composite = require "rebatch.writers.composite"

local WHERE = "writers.all"

local All = composite.class(WHERE)

---@return rebatch.Writer[]
function All:sink()
  return self._children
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

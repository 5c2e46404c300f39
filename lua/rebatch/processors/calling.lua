-- What the processors share that call others, or hold items back.

local component = require "rebatch.component"
local errors = require "rebatch.errors"

---@alias rebatch.Emit fun(item: any, origin: rebatch.Origin?)

local calling = {}

---What a `process` returned, by the rules for a step's own.
---@param ... any
---@return any item None if it is filtered out.
function calling.result_of(...)
  if select("#", ...) == 0 then
    errors.raise("lua", "the processor returned no value; return the item, or nil to filter it out", { fatal = true })
  end
  return component.raise_failure(...) or nil
end

---For an item that is to wait beside others.
---@param attempt rebatch.Attempt
---@param item any
---@param earlier any The item before it.
---@param origin rebatch.Origin?
function calling.doubt_repeat(attempt, item, earlier, origin)
  if type(item) == "table" and rawequal(item, earlier) then
    origin = origin or attempt:origin()
    attempt:doubt("repeat", ("one table is given twice as an item%s, and both will have its last contents; make a"
      .. " copy for each"):format(origin.line and (", %s line %d"):format(origin.path, origin.line) or ""))
  end
end

return calling

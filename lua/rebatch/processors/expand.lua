-- One item in, any number out.

local check = require "rebatch.define.check"
local component = require "rebatch.component"

local Expand = component.class "processors.expand"

---@param item any
---@param emit rebatch.Emit
---@param ctx rebatch.Context
function Expand:transform(item, emit, ctx)
  component.raise_failure(self._options.expand(item, emit, ctx))
end

---@param expand fun(item: any, emit: rebatch.Emit, ctx: rebatch.Context): any, any
---@return rebatch.Processor
return function(expand)
  check.value("processors.expand", "fn", expand, "function")
  return component.new(Expand, nil, { expand = expand })
end

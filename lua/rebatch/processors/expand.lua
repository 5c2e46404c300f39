-- One item in, any number out.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

local Expand = component.class "processors.expand"

---@param _ table
---@param ctx rebatch.Context
function Expand:open(_, ctx) -- luacheck: ignore 212
  protocol.attempt(ctx).is_reshaped = true
end

---@param problem string
local function refuse(problem)
  errors.raise("lua", "processors.expand: " .. problem, { fatal = true })
end

---@param item any
---@param emit rebatch.Emit
---@param ctx rebatch.Context
function Expand:transform(item, emit, ctx)
  local function emit_one(given, further)
    if further ~= nil then
      refuse "`emit` takes one item; call it for each, and put parentheses round a call that returns more values"
    end
    emit(given)
  end
  if type((component.raise_failure(self._options.expand(item, emit_one, ctx)))) == "table" then
    refuse "the function returned a table, which would be lost; call `emit` for each item, and return nothing"
  end
end

---@param expand fun(item: any, emit: fun(item: any), ctx: rebatch.Context): any, any
---@return rebatch.Processor
return function(expand)
  check.value("processors.expand", "fn", expand, "function")
  return component.new(Expand, nil, { expand = expand })
end

-- rebatch.wrap: a component that changes some of another's methods.

local check = require "rebatch.define.check"
local protocol = require "rebatch.component.protocol"

local MAIN = { "read", "process", "write", "execute" }
local COMMON = { "open", "update", "rollback", "close", table.unpack(MAIN) }
local WIDER = {
  "schema", "origin", "progress", "committed", "finish", "inputs", "outputs", "transform", "source", "advance", "sink",
  "staging", "check_step", "flush",
}

-- Where the wrapper has one of the methods on the left, the inner one's other ways to do that are not used.
local REPLACES = {
  read = { "source", "advance" }, source = { "read" }, write = { "sink" }, sink = { "write" },
  process = { "transform" }, transform = { "process" },
}

---@param inner function
---@return table
local function as_table(inner)
  local methods = {}
  for _, name in ipairs { "process", "write", "execute" } do
    methods[name] = function(_, ...) return inner(...) end
  end
  return methods
end

---An inner component that is opened on the state, and never updated, would resume from where it began.
---@param inner table
---@param update function The wrapper's own.
---@return function
local function watching_for_inner_update(inner, update)
  return function(self, state, ctx)
    local own, inner_update, is_called = rawget(inner, "update"), inner.update, false
    local _ <close> = setmetatable({}, { __close = function() rawset(inner, "update", own) end })
    rawset(inner, "update", function(...)
      is_called = true
      return inner_update(...)
    end)
    protocol.raise_failure(update(self, state, ctx))
    if not is_called then
      protocol.attempt(ctx):doubt("wrap", ("the `update` that wraps %s does not call the inner one, so a restart would"
        .. " repeat or lose records; call self.inner:update(state, ctx) in it"):format(inner))
    end
  end
end

---A component with `methods`, which forwards all others to `inner`. They find it as `self.inner`.
---@param inner table|function
---@param methods? table
---@return table
return function(inner, methods)
  check.value("rebatch.wrap", "inner", inner, "table|function")
  check.value("rebatch.wrap", "methods", methods, "table?")
  inner = protocol.complete(type(inner) == "function" and as_table(inner) or inner --[[@as table]])
  ---@type table<string, any>, table<string, true>
  local wrapper, left_out = { inner = inner, resume = inner.resume, retryable = inner.retryable }, {}
  for name, value in pairs(methods or {}) do
    wrapper[name] = value
    for _, other in ipairs(REPLACES[name] or {}) do
      left_out[other] = true
    end
  end
  -- Going by `source` or `sink` is right only while the inner one does.
  left_out[inner.read == protocol.read and "read" or "source"] = true
  left_out[protocol.has_sink(inner) and "write" or "sink"] = true
  if wrapper.overlaps == nil and not (wrapper.write or wrapper.sink or wrapper.update or wrapper.rollback) then
    wrapper.overlaps = protocol.field(inner, "overlaps")
  end
  wrapper.holds_items = wrapper.holds_items or protocol.field(inner, "holds_items")
  wrapper.may_not_save = not wrapper.update and protocol.field(inner, "may_not_save") or nil
  if wrapper.update and inner.update and not wrapper.open then
    wrapper.update = watching_for_inner_update(inner, wrapper.update)
  end
  for _, names in ipairs { COMMON, WIDER } do
    for _, name in ipairs(names) do
      local method = names == COMMON and inner[name] or names == WIDER and protocol.field(inner, name)
      if method and wrapper[name] == nil and not left_out[name] then
        wrapper[name] = function(_, ...) return inner[name](inner, ...) end
      end
    end
  end
  return setmetatable(protocol.mark(wrapper), {
    __name = "rebatch.wrap",
    __tostring = function() return "wrap of " .. tostring(inner) end,
  })
end

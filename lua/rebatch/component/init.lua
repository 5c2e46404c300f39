-- The component contract, and what the built-in components share.

local check = require "rebatch.define.check"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"
local stores = require "rebatch.stores"

---@class rebatch.Component
---@field open? fun(self: any, state: table, ctx: rebatch.Context): any, any
---@field update? fun(self: any, state: table, ctx: rebatch.Context): any, any
---@field close? fun(self: any, completed: boolean, ctx: rebatch.Context): any, any
---@field package _label? string

---@class rebatch.Reader: rebatch.Component
---@field read fun(self: any, ctx: rebatch.Context): any, any
---@field resume? "count"|"fresh" How a reader with no `update` resumes.
---@field retryable? boolean Whether a failed `read` may be called again.
---@field [string] any

---@class rebatch.Processor: rebatch.Component
---@field process fun(self: any, item: any, ctx: rebatch.Context): any, any
---@field [string] any

---@class rebatch.Writer: rebatch.Component
---@field write fun(self: any, items: any[], ctx: rebatch.Context): any, any
---@field rollback? fun(self: any, ctx: rebatch.Context): any, any
---@field [string] any

---@class rebatch.Tasklet: rebatch.Component
---@field execute fun(self: any, ctx: rebatch.Context): any, any
---@field [string] any

local component = {}

component.CONTINUE = setmetatable({}, { __tostring = function() return "rebatch.CONTINUE" end })

-- In the order of the engine's slots.
---@type ("reader"|"processor"|"writer"|"tasklet")[]
component.ROLES = { "reader", "processor", "writer", "tasklet" }

local MAIN_METHOD = { reader = "read", processor = "process", writer = "write", tasklet = "execute" }

---@param where string
---@param reader rebatch.Reader
local function check_resume(where, reader)
  local resume = reader.resume
  if resume ~= nil and resume ~= "count" and resume ~= "fresh" then
    check.fail(where, 'the reader\'s "resume" must be "count" or "fresh", not %s', check.show(resume))
  elseif resume == "count" and reader.update and not protocol.field(reader, "may_not_save") then
    check.fail(where, 'a reader with `update` goes back to its own position, so resume = "count" would drop'
      .. " records twice; remove one of the two")
  end
end

---Checks that a value can play a role.
---@param where string
---@param role "reader"|"processor"|"writer"|"tasklet"
---@param value any
function component.check(where, role, value)
  local main = MAIN_METHOD[role]
  if type(value) == "function" and role ~= "reader" then
    return
  elseif type(value) == "function" then
    check.fail(where, "a reader is a table with a read method, since it must say where it is;"
      .. " for a function, use rebatch.readers.generator")
  end
  protocol.complete(value)
  main = role == "processor" and protocol.field(value, "transform") and "transform" or main
  if role == "processor" and type(value) == "table" and value.transform and not value[main] then
    check.fail(where, "a processor with `transform` must be marked, as in rebatch.component { transform = ... }")
  elseif type(value) ~= "table" or type(value[main]) ~= "function" then
    check.fail(where, "the %s must be a table with the method %s%s, not %s", role, main,
      role == "reader" and "" or ", or a function",
      type(value) == "table" and "one without" or check.show(value))
  end
  for _, method in ipairs { "open", "update", "rollback", "close" } do
    check.value(where, role .. "." .. method, value[method], "function?")
  end
  if role == "reader" then
    check_resume(where, value)
  end
end

component.raise_failure = protocol.raise_failure

---An option's value, which may be given as a function of `ctx`.
---@param option any
---@param ctx rebatch.Context
---@return any
function component.resolve(option, ctx)
  if type(option) == "function" then
    return (component.raise_failure(option(ctx)))
  end
  return option
end

---Calls a method of a nested component, if it has that method.
---@param child table
---@param method string
---@param ... any
---@return any result
function component.call(child, method, ...)
  return child[method] and (component.raise_failure(child[method](child, ...)))
end

---A message handler for xpcall, for failures that no rule may skip or retry.
---@param raised any
---@return rebatch.Error
function component.make_fatal(raised)
  local err = errors.is(raised) and raised or errors.new("lua", tostring(raised))
  err.fatal, err.traceback = true, err.traceback or debug.traceback("", 2):sub(2)
  return err
end

---Copies the entries of some tables into the first.
---@param target table
---@param ... table
---@return table target
function component.merge(target, ...)
  for _, source in ipairs { ... } do
    for key, value in pairs(source) do
      target[key] = value
    end
  end
  return target
end

---Opens a list of components, each with a state of its own. If one fails, those before it are closed.
---@param list rebatch.Component[]
---@param states table Has their states by position.
---@param ctx rebatch.Context
function component.open_all(list, states, ctx)
  for index, inner in ipairs(list) do
    states[index] = states[index] or {}
    local ok, err = pcall(component.call, inner, "open", states[index], ctx)
    if not ok then
      pcall(component.close_all, table.move(list, 1, index - 1, 1, {}), false, ctx)
      error(err, 0)
    end
  end
end

---Closes every one of a list of components, last first, and then raises the first failure.
---@param list rebatch.Component[]
---@param completed boolean
---@param ctx rebatch.Context
function component.close_all(list, completed, ctx)
  local failures = {}
  for index = #list, 1, -1 do
    local ok, err = pcall(component.call, list[index], "close", completed, ctx)
    failures[#failures + 1] = not ok and { err } or nil
  end
  if failures[1] then
    error(failures[1][1], 0)
  end
end

---SQL arguments: a list or a table of fields. The whole, or any one, may be a function of `ctx`.
---@param args table|function|nil
---@param ctx rebatch.Context
---@return { n: integer, named: boolean?, is_empty: boolean?, [integer]: any } # What to unpack after the SQL.
function component.resolve_arguments(args, ctx)
  local resolved, count, has_fields = {}, 0, false
  for key, value in pairs(component.resolve(args, ctx) or {}) do
    resolved[key] = component.resolve(value, ctx)
    count = math.type(key) == "integer" and math.max(count, key) or count
    has_fields = has_fields or type(key) == "string"
  end
  return has_fields and { resolved, n = 1, named = true }
    or table.move(resolved, 1, count, 1, { n = count, is_empty = args ~= nil and count == 0 or nil })
end

---A table of methods for a built-in component, which prints as its name and its `_label`.
---@param name string Such as "readers.csv".
---@return table
function component.class(name)
  local class = protocol.mark { __name = "rebatch." .. name }
  class.__index = class
  ---@param self rebatch.Component
  ---@return string
  function class.__tostring(self)
    return self._label and ("%s %s"):format(name, self._label) or name
  end
  return class
end

---@param class table
---@param label? string
---@param options table
---@return table
function component.new(class, label, options)
  return setmetatable({ _label = label and stores.shown(label), _options = options }, protocol.complete(class))
end

return component

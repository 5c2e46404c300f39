-- The component contract, and what the built-in components share.

local check = require "rebatch.define.check"
local errors = require "rebatch.errors"

---@class rebatch.Component
---@field open? fun(self: any, state: table, ctx: rebatch.Context): any, any
---@field update? fun(self: any, state: table, ctx: rebatch.Context): any, any
---@field close? fun(self: any, completed: boolean, ctx: rebatch.Context): any, any
---@field package _label? string

---@class rebatch.Column
---@field name string
---@field type? string
---@field filled? boolean Whether any record so far had a value there, where the reader knows.

-- Members that start with "_" are between the built-in components and the engine:
--
--   _overlaps      a step of two such components overlaps its commits by default
--   _may_not_save  the reader has `update`, but has saved no position if its state is empty
--   _outputs()     the `path` options of the files that a writer makes
--   _columns()     the reader's fields in order, as rebatch.Column[], once it is open
--   _fraction()    how much of the input is behind, from 0 to 1
--   _origin()      file, line, raw text, raw header and encoding of the record last read or refused
--   _records       a handle that starts with an rb_records; the engine reads from it directly for as
--                  long as `read` is still `_read`, which is to say that nobody has wrapped it
--   _plan          likewise for a table writer, whose `write` is still `_write`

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

---What the engine tells the built-in components, as `ctx._engine`.
---@class rebatch.EngineLink
---@field output_id string Hex digits that name this instance, step and part, on every attempt.
---@field token integer The fence's token, which is higher on every attempt.
---@field taken integer How many records earlier attempts have committed or skipped.
---@field exhausted boolean All input was committed by an earlier attempt: touch none.
---@field accept_changed_input boolean
---@field isolating boolean This `update` follows one of the single writes after a skip; no commit does.
---@field reader? rebatch.Reader The step's reader.
---@field has_processor boolean
---@field has_committed? boolean Whether this attempt has, which it first does when all is open.
---@field outputs table<string, boolean> The paths that file writers have open.
---@field on_commit function[] Called after each commit, that of `open` included, before any later write.
---@field on_exhausted function[] Called once all input is committed. State commits again before `close`.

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
  elseif resume == "count" and reader.update and not reader._may_not_save then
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

---Refuses to start a step's own reader from the top, when some of its records are committed.
---@param reader table
---@param ctx rebatch.Context
---@param position any Something that it always leaves in its state.
function component.require_position(reader, ctx, position)
  local link = ctx._engine or {}
  if position == nil and link.reader == reader and link.taken > 0 and not link.exhausted then
    errors.raise("reader_not_restartable", ("%d records are committed, but by a reader of another kind than %s;"
      .. " put that one back, or abandon this instance"):format(link.taken, reader), { fatal = true })
  end
end

---Passes on a callback's results, but raises the error in `nil, err` or `false, err`.
---@param result any
---@param err any
---@return any result
---@return any second
function component.raise_failure(result, err)
  if not result and err ~= nil then
    error(err, 0)
  end
  return result, err
end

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
---@return { n: integer, named: boolean?, [integer]: any } # What to unpack after the SQL.
function component.resolve_arguments(args, ctx)
  local resolved, count, has_fields = {}, 0, false
  for key, value in pairs(component.resolve(args, ctx) or {}) do
    resolved[key] = component.resolve(value, ctx)
    count = math.type(key) == "integer" and math.max(count, key) or count
    has_fields = has_fields or type(key) == "string"
  end
  return has_fields and { resolved, n = 1, named = true } or table.move(resolved, 1, count, 1, { n = count })
end

---A table of methods for a built-in component, which prints as its name and its `_label`.
---@param name string Such as "readers.csv".
---@return table
function component.class(name)
  local class = { __name = "rebatch." .. name }
  class.__index = class
  ---@param self rebatch.Component
  ---@return string
  function class.__tostring(self)
    return self._label and ("%s %s"):format(name, self._label) or name
  end
  return class
end

return component

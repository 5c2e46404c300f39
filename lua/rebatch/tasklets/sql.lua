local check = require "rebatch.define.check"
local component = require "rebatch.component"
local spelling = require "rebatch.component.spelling"

local Sql = component.class "tasklets.sql"

---@param ctx rebatch.Context
function Sql:execute(ctx)
  local arguments = component.resolve_arguments(self._args, ctx)
  spelling.check_arguments("tasklets.sql", ctx.db, self._sql, arguments, ctx)
  ctx.db:exec(self._sql, table.unpack(arguments, 1, arguments.n))
end

---Runs a script in the step's transaction. A script of one statement may take arguments.
---@param sql string
---@param ... any Values for `?`, or one table of fields for `:name`. Each may be a function of `ctx`.
---@return rebatch.Tasklet
return function(sql, ...)
  check.value("tasklets.sql", "script", sql, "string")
  local args = type((...)) == "table" and ... or select("#", ...) > 0 and { ... } or nil
  return setmetatable({ _sql = sql, _args = args, _label = sql:gsub("%s+", " ") }, Sql)
end

local check = require "rebatch.check"
local component = require "rebatch.component"

local Sql = component.class "writers.sql"
Sql._overlaps = true

---@param items any[]
---@param ctx rebatch.Context
function Sql:write(items, ctx)
  local db, sql = ctx.db, self._sql
  for index = 1, #items do
    db:exec(sql, items[index])
  end
end

---Runs a statement for each item, whose fields fill `:name`. An item that is no table fills `?`.
---@param sql string
---@return rebatch.Writer
return function(sql)
  check.value("writers.sql", "statement", sql, "string")
  return setmetatable({ _sql = sql, _label = sql:gsub("%s+", " ") }, Sql)
end

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local spelling = require "rebatch.spelling"

local Sql = component.class "writers.sql"
Sql._overlaps = true

function Sql:open()
  self._has_written = false
end

---@param items any[]
---@param ctx rebatch.Context
function Sql:write(items, ctx)
  local db, sql = ctx.db, self._sql
  if not self._has_written then
    self._has_written = true
    spelling.check_items("writers.sql", spelling.names_in(sql), items, ctx)
  end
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

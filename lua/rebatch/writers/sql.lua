local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local predecessor = require "rebatch.writers.predecessor"
local protocol = require "rebatch.component.protocol"
local spelling = require "rebatch.component.spelling"

local Sql = component.class "writers.sql"
Sql.overlaps = true

---@param state table
---@param ctx rebatch.Context
function Sql:open(state, ctx)
  if protocol.attempt(ctx).writer == self then
    predecessor.check_none(state, ctx)
  end
  local sink, fields = core.statement_sink(ctx.db, self._options.sql, self._options.expect_rows)
  self._sink, self._watch = sink, spelling.watch("writers.sql", fields, self._options.optional, state, ctx)
end

---@param rows rebatch.Rows
---@param ctx rebatch.Context
---@return userdata
function Sql:sink(rows, ctx)
  if not self._sink then
    self:open({}, ctx) -- a function may call `write` alone
  end
  self._watch:see(rows)
  self._sink:bind(rows)
  return self._sink
end

---@param completed boolean
function Sql:close(completed)
  local watch = self._watch
  self._sink, self._watch = nil, nil
  if completed and watch then
    watch:conclude()
  end
end

---Runs a statement for each item, whose fields fill `:name`. An item that is no table fills `?`.
---@param sql string
---@param options? { expect_rows: integer?, optional: string[]? } How many rows it must change for each item, and the
---fields that all items may lack.
---@return rebatch.Writer
return function(sql, options)
  check.value("writers.sql", "statement", sql, "string")
  options = type(options) == "table" and options or {} -- as in writers.sql(text:gsub(...))
  check.options("writers.sql", options, { expect_rows = "count?", optional = "list?" })
  return component.new(Sql, (sql:gsub("%s+", " ")), component.merge({ sql = sql }, options))
end

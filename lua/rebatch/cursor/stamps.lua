-- The values of a cursor's column, its stamps, as the source has them now.
--
-- Bounds are ticks: whole seconds since 1970, or whole numbers. Rounding outwards only widens a window, and so no
-- fraction has to survive the way from the database and back.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"

---@alias rebatch.StampKind "time"|"number"

---A cursor's column, for a driver to write SQL about.
---@class rebatch.StampColumn
---@field term string It, in SQL.
---@field kind? rebatch.StampKind
---@field type? rebatch.ColumnType
---@field zoned? boolean

---What a cursor needs of a database. Each function gives SQL. A time with no zone counts as UTC.
---@class rebatch.Stamping
---@field clock string The source's time, in seconds since 1970.
---@field clock_for? fun(column: rebatch.StampColumn): string? The same as that column would have it, if it may differ.
---@field greatest fun(column: rebatch.StampColumn): string An aggregate: a number, or a time in those seconds.
---@field since fun(column: rebatch.StampColumn, tick: integer): string Whether it is at the tick or after.
---@field before fun(column: rebatch.StampColumn, tick: integer): string
---@field misfit? fun(column: rebatch.StampColumn, tick: integer?): string
---Whether it is of another kind. It may overlook what sorts before the tick.

---@class rebatch.Stamps: rebatch.StampColumn
---@field name string
---@field is_date? boolean
---@field package keyset rebatch.Keyset
---@field package sql rebatch.Stamping
local Stamps = {}
Stamps.__index = Stamps

local EXACT_FLOATS = 2 ^ 53
local DAY = 86400

---@param keyset rebatch.Keyset
---@param name string
---@return rebatch.Stamps
function Stamps.new(keyset, name)
  local term, place = keyset:find("the cursor", name)
  local column = keyset.columns[place]
  return setmetatable({
    keyset = keyset, sql = database.driver(keyset.db).stamping, name = name, term = term,
    type = column.type, zoned = column.zoned,
  }, Stamps)
end

---@param problem string
function Stamps:refuse(problem)
  errors.raise("db", ('readers.sql: the cursor "%s" %s'):format(self.name, problem), { fatal = true })
end

---@param value any
---@param key? string Of its row.
function Stamps:refuse_value(value, key)
  self:refuse(("holds %s%s, but must hold only numbers, or only times such as 2026-03-04 10:00:00; give the row a"
    .. " fresh stamp, or convert the column in the query"):format(type(value) == "string" and core.encode_item(value)
      or check.show(value), key and " in the row " .. key or ""))
end

---Learns their kind, and refuses a NULL. With no rows they have no kind.
function Stamps:inspect()
  local keyset, term = self.keyset, self.term
  local key = keyset:key_where(term .. " IS NULL")
  if key then
    self:refuse(("is NULL in the row %s, so its changes would be missed; give it a fresh stamp, as if it had"
      .. " just changed, or select a COALESCE of it")
      :format(key))
  end
  local least = keyset:value(term, ("ORDER BY %s LIMIT 1"):format(term))
  if least == nil then
    self.kind = nil
    return
  end
  local is_text = type(least) == "string"
  self.is_date = self.type == "date" or is_text and least:find "^%d%d%d%d%-%d%d%-%d%d$" ~= nil
  local is_time = self.is_date or is_text and (self.type == "timestamp" or least:find "^%d%d%d%d%-%d%d%-%d%d[T ]")
  self.kind = type(least) == "number" and "number" or is_time and "time" or self:refuse_value(least)
end

---@param from? integer
function Stamps:check_from(from)
  local condition = self.sql.misfit and self.sql.misfit(self, from)
  local misfit = condition and self.keyset:value(self.term, ("WHERE %s LIMIT 1"):format(condition))
  if condition and misfit then
    self:refuse_value(misfit, self.keyset:key_where(condition))
  end
end

---If only some stamps are not of the kind that they were, it is their rows that need mending.
---@param kind rebatch.StampKind
function Stamps:check_alike(kind)
  local as_before = setmetatable({ kind = kind }, { __index = self })
  local condition = self.sql.misfit and self.sql.misfit(as_before)
  if condition and self.keyset:key_where(("NOT (%s)"):format(condition)) then
    as_before:check_from()
  end
end

---@param from? integer
---@param to? integer The first tick that is left out.
---@return string condition
function Stamps:between(from, to)
  local parts = { from and self.sql.since(self, from) }
  parts[#parts + 1] = to and self.sql.before(self, to)
  return parts[1] and table.concat(parts, " AND ") or "1 = 1"
end

---@param from? integer
---@param to? integer
---@return integer? tick Of the greatest stamp between them. An endless time has math.maxinteger.
function Stamps:greatest(from, to)
  local value = self.keyset:value(self.sql.greatest(self), "WHERE " .. self:between(from, to))
  if math.type(value) ~= "float" or math.abs(value) < EXACT_FLOATS then
    return value and math.floor(value)
  elseif self.kind == "time" then
    return value > 0 and math.maxinteger or nil
  end
  self:refuse(("holds %s, but a number must be an integer of 64 bits, or else below 2^53"):format(value))
end

---@return integer tick
function Stamps:clock()
  local clock = self.sql.clock_for and self.sql.clock_for(self) or self.sql.clock
  return math.floor(self.keyset.db:value("SELECT " .. clock))
end

---A date stands for all of its day, so a row that commits just after midnight may bear the day before.
---@param mark integer
---@param lag number
---@return integer? tick None if no stamp could be lower.
function Stamps:start_of_window(mark, lag)
  local from = mark - math.ceil(lag)
  if from > mark or self.kind == "time" and from < DAY then
    return nil
  end
  return self.is_date and from - from % DAY or from
end

---@param tick integer
---@return string|integer
function Stamps:show(tick)
  return self.kind == "time" and os.date("!%Y-%m-%dT%H:%M:%S", tick) --[[@as string]] or tick
end

return Stamps

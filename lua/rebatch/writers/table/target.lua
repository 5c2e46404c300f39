-- The table that writers.table fills: finding it, making it, and checking that it has what was committed.

local check = require "rebatch.define.check"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local names = require "rebatch.db.names"

---@class rebatch.Target
---@field db rebatch.Database
---@field driver rebatch.Driver
---@field given string Its name in the options.
---@field name rebatch.TableName
---@field columns rebatch.TableColumn[] Empty if there is no such table.
---@field hidden? string The pattern of the columns that only a work table has.
---@field has_hidden table<string, true> Those are not among `columns`.
local Target = {}
Target.__index = Target

---@param db rebatch.Database
---@param name rebatch.TableName
---@param given string
---@param hidden? string
---@return rebatch.Target
function Target.at(db, name, given, hidden)
  local self = setmetatable({ db = db, driver = database.driver(db), name = name, given = given, hidden = hidden },
    Target)
  self:look()
  return self
end

---A name with a dot is a table of that very name if there is one, and else SCHEMA.TABLE.
---@param db rebatch.Database
---@param given string
---@return rebatch.Target
function Target.named(db, given)
  local self = Target.at(db, names.table(nil, given), given)
  local schema, rest = given:match "^([^.]+)%.(.+)$"
  if #self.columns == 0 and schema and self.driver.has_schema(schema) then
    self.name = names.table(schema, rest)
    self:look()
  end
  return self
end

---The same in the step's database, with a warning if that cuts the name.
---@param attempt rebatch.Attempt
---@param given string
---@return rebatch.Target
function Target.find(attempt, given)
  local self = Target.named(attempt.db, given)
  if #self.columns > 0 and self:_is_too_long(self.name.name) then
    attempt:warn(("writers.table: the database cuts the name %s to %d bytes, so names that start alike are one table;"
      .. " shorten it"):format(given, self.driver.longest_name))
  end
  return self
end

---@param name string
---@return boolean
function Target:_is_too_long(name)
  return #name > (self.driver.longest_name or #name)
end

---@param what string
---@param name string
function Target:check_new_name(what, name)
  if self:_is_too_long(name) then
    errors.raise("db", ('writers.table: the %s name "%s" has %d bytes, and the database would cut it to %d; give it a'
      .. " shorter one"):format(what, name, #name, self.driver.longest_name), { fatal = true })
  end
end

---Another part may have made the table first, and of other columns.
---@param columns rebatch.NewColumn[]
function Target:_annotate(columns)
  local present = {}
  self:look()
  for _, column in ipairs(self.columns) do
    present[column.name] = true
  end
  for _, column in ipairs(columns) do
    if present[column.name] then
      self.driver.annotate(self.db, self.name, column)
    end
  end
  self:look()
end

---@return boolean exists
function Target:look()
  self.columns, self.has_hidden = {}, {}
  for _, column in ipairs(self.driver.columns(self.db, self.name)) do
    if self.hidden and column.name:find(self.hidden) then
      self.has_hidden[column.name] = true
    else
      self.columns[#self.columns + 1] = column
    end
  end
  return #self.columns > 0
end

---@param columns rebatch.NewColumn[]
---@param key? string[]
function Target:create(columns, key)
  local lines, quoted_key, known = {}, {}, {}
  self:check_new_name("table", self.name.name)
  for index, column in ipairs(columns) do
    self:check_new_name("column", column.name)
    lines[index], known[column.name:lower()] = self.driver.define(column, key), true
  end
  for index, name in ipairs(key or {}) do
    if not known[name:lower()] then
      errors.raise("db", ('writers.table: the `key` "%s" is no field of the items; %s')
        :format(name, check.suggest(name, known)), { fatal = true })
    end
    quoted_key[index] = names.quote(name)
  end
  lines[#lines + 1] = key and ("PRIMARY KEY (%s)"):format(table.concat(quoted_key, ", "))
  self.driver.take_turn(self.db, self.name)
  self.driver.create(self.db, self.name, table.concat(lines, ", "))
  self:_annotate(columns)
end

---@param column rebatch.NewColumn
---@param attempt? rebatch.Attempt Its audit trail is to tell of it.
function Target:add(column, attempt)
  self:check_new_name("column", column.name)
  self.driver.add_column(self.db, self.name, column)
  self:_annotate { column }
  if attempt then
    attempt:audit("add_column", ('the column "%s" of %s'):format(column.name, self.given))
  end
end

---@param key? string[]
function Target:check_key(key)
  local objection = key and self.driver.object_to_key and self.driver.object_to_key(self.db, self.name, key)
  if objection then
    errors.raise("db", ("writers.table: %s %s"):format(self.given, objection), { fatal = true })
  end
end

---Fails unless the table can still have the rows that earlier attempts committed.
---@param fewest integer How many those are at least.
---@param may_be_fewer boolean
function Target:check_committed(fewest, may_be_fewer)
  local shown = self.hidden and self.name.name or self.given
  if #self.columns == 0 then
    errors.raise("target_behind", ("the table %s is gone, with the rows that this step has committed; bring it back,"
      .. " or abandon this instance and start afresh with --next"):format(shown), { fatal = true })
  elseif may_be_fewer or fewest == 0 or not self.driver.keeps_every_row(self.db, self.name) then
    return
  end
  local sql = "SELECT count(*) FROM (SELECT 1 FROM %s LIMIT %d) AS kept"
  local count = self.db:value(sql:format(self.name.quoted, fewest))
  if count < fewest then
    errors.raise("target_behind", ("the table %s has %d rows, and so lacks some that this step has committed; bring"
      .. " them back, or abandon this instance and start afresh with --next. If they were taken out on purpose,"
      .. " restart with --accept-changed-input"):format(shown, count), { fatal = true })
  end
end

return Target

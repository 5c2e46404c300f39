-- The table that writers.table fills: finding it, making it, and checking that it has what was committed.

local database = require "rebatch.db"
local errors = require "rebatch.errors"
local names = require "rebatch.db.names"

---@class rebatch.Target
---@field db rebatch.Database
---@field driver rebatch.Driver
---@field given string Its name in the options.
---@field name rebatch.TableName
---@field columns rebatch.TableColumn[] Empty if there is no such table.
local Target = {}
Target.__index = Target

---A name with a dot is a table of that very name if there is one, and else SCHEMA.TABLE.
---@param db rebatch.Database
---@param given string
---@return rebatch.Target
function Target.find(db, given)
  local self = setmetatable({ db = db, driver = database.driver(db), given = given }, Target)
  self.name = names.table(nil, given)
  local schema, rest = given:match "^([^.]+)%.(.+)$"
  if not self:look() and schema and self.driver.has_schema(schema) then
    self.name = names.table(schema, rest)
    self:look()
  end
  return self
end

---@return boolean exists
function Target:look()
  self.columns = self.driver.columns(self.db, self.name)
  return #self.columns > 0
end

---@param columns rebatch.NewColumn[]
---@param key? string[]
function Target:create(columns, key)
  local lines, quoted_key = {}, {}
  for index, column in ipairs(columns) do
    lines[index] = self.driver.define(column)
  end
  for index, name in ipairs(key or {}) do
    quoted_key[index] = names.quote(name)
  end
  lines[#lines + 1] = key and ("PRIMARY KEY (%s)"):format(table.concat(quoted_key, ", "))
  self.db:exec(("CREATE TABLE IF NOT EXISTS %s (%s)"):format(self.name.quoted, table.concat(lines, ", ")))
  for _, column in ipairs(columns) do
    self.driver.annotate(self.db, self.name, column)
  end
  self:look()
end

---@param column rebatch.NewColumn
function Target:add(column)
  self.db:exec(("ALTER TABLE %s ADD COLUMN %s"):format(self.name.quoted, self.driver.define(column)))
  self.driver.annotate(self.db, self.name, column)
  self:look()
end

---Fails unless the table can still have the rows that earlier attempts committed.
---@param fewest integer How many those are at least.
---@param may_be_fewer boolean
function Target:check_committed(fewest, may_be_fewer)
  if #self.columns == 0 then
    errors.raise("target_behind", ("the table %s is gone, with the rows that this step has committed; bring it back,"
      .. " or abandon this instance and start afresh with --next"):format(self.given), { fatal = true })
  elseif may_be_fewer or fewest == 0 or not self.driver.keeps_every_row(self.db, self.name) then
    return
  end
  local sql = "SELECT count(*) FROM (SELECT 1 FROM %s LIMIT %d) AS kept"
  local count = self.db:value(sql:format(self.name.quoted, fewest))
  if count < fewest then
    errors.raise("target_behind", ("the table %s has %d rows, and so lacks some that this step has committed; bring"
      .. " them back, or abandon this instance and start afresh with --next. If they were taken out on purpose,"
      .. " restart with --accept-changed-input"):format(self.given, count), { fatal = true })
  end
end

return Target

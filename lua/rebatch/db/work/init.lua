-- The SQL of work tables, as far as the databases agree. Each driver's `work` derives from this.

local quote = require("rebatch.db.names").quote

---@class rebatch.CopiedColumn
---@field name string
---@field is_key? boolean
---@field is_occasional? boolean Only some items had it, and the others leave it as it is.
---@field witness? string A column that is 1 where the item had a value, 0 for a nil, and NULL for no such field.
---@field fresh_id? string The SQL for an id, if the database invents this column's.

---@class rebatch.Copy
---@field from rebatch.TableName
---@field into rebatch.TableName
---@field columns rebatch.CopiedColumn[]
---@field key? string[]

---@alias rebatch.Match { name: string, value: any }[]

---@class rebatch.WorkTables
---@field as_stored string What follows a table in FROM, to get its rows as they came.
---@field in_order string The same so that OFFSET counts alike each time, with %s where a WHERE goes.
---@field keeps_ids string What precedes an INSERT's query, so that it may give any column.
---@field clone fun(self: any, db: rebatch.Database, name: rebatch.TableName, work: rebatch.TableName)
---Makes `work` like the table, without foreign keys or triggers.
---@field rename fun(self: any, db: rebatch.Database, work: rebatch.TableName, name: rebatch.TableName)
---@field create_like? fun(self: any, db: rebatch.Database, work: rebatch.TableName, name: rebatch.TableName)
---Stands in for `rename` where that would commit: makes the table, empty and without witnesses.
---@field adopt fun(self: any, db: rebatch.Database, work: rebatch.TableName, name: rebatch.TableName): boolean
---Puts it in the place of an empty table, if nothing is lost by that.
---@field retype fun(self: any, db: rebatch.Database, name: rebatch.TableName, column: rebatch.NewColumn, was: string)
---Gives a column a type that holds all its values as well.
---@field fresh_ids fun(self: any, db: rebatch.Database, name: rebatch.TableName): table<string, string> By column.
---@field referrer fun(self: any, db: rebatch.Database, name: rebatch.TableName): string?
---A table with a foreign key to it.
local Work = {}
Work.__index = Work

---@param db rebatch.Database
---@param name rebatch.TableName
function Work.drop(_, db, name)
  db:exec("DROP TABLE IF EXISTS " .. name.quoted)
end

---@param db rebatch.Database
---@param name rebatch.TableName
---@param column string
function Work.drop_column(_, db, name, column)
  db:exec(("ALTER TABLE %s DROP COLUMN %s"):format(name.quoted, quote(column)))
end

---@param db rebatch.Database
---@param name rebatch.TableName
---@return boolean
function Work.is_empty(_, db, name)
  return not db:value(("SELECT 1 FROM %s LIMIT 1"):format(name.quoted))
end

---@param db rebatch.Database
---@param name rebatch.TableName
---@return integer
function Work.count(_, db, name)
  return db:value("SELECT count(*) FROM " .. name.quoted)
end

---@param db rebatch.Database
---@param name rebatch.TableName
---@param offset integer
---@return table?
function Work:row_at(db, name, offset)
  return db:row(("SELECT * FROM %s %s LIMIT 1 OFFSET %d"):format(name.quoted, self.in_order:format "", offset))
end

---@param _ rebatch.TableColumn
---@param value any
---@return any # What to compare the column with, to find the rows that were given the value.
function Work.comparable(_, value)
  return value
end

---@param match rebatch.Match
---@return string condition
---@return any[] arguments
local function condition_of(match)
  local terms, values = { "true" }, {}
  for index, column in ipairs(match) do
    terms[index], values[index] = quote(column.name) .. " = ?", column.value
  end
  return table.concat(terms, " AND "), values
end

---@param db rebatch.Database
---@param name rebatch.TableName
---@param match rebatch.Match
---@return table? # A row that does not match.
function Work.find_stranger(_, db, name, match)
  local condition, values = condition_of(match)
  return db:row(("SELECT * FROM %s WHERE NOT coalesce(%s, false) LIMIT 1"):format(name.quoted, condition),
    table.unpack(values))
end

---@param copy rebatch.Copy
---@param other string A table or its alias.
---@param what string
---@return string # A query for the staged row with that one's key.
local function staged_twin(copy, other, what)
  local terms = {}
  for index, name in ipairs(copy.key) do
    terms[index] = ("twin.%s = %s.%s"):format(quote(name), other, quote(name))
  end
  return ("SELECT %s FROM %s AS twin WHERE %s"):format(what, copy.from.quoted, table.concat(terms, " AND "))
end

---Deletes the rows that match, but for those that the copy will update.
---@param db rebatch.Database
---@param name rebatch.TableName
---@param match rebatch.Match
---@param copy? rebatch.Copy
function Work.delete(_, db, name, match, copy)
  local condition, values = condition_of(match)
  if copy and copy.key then
    condition = ("%s AND NOT EXISTS (%s)"):format(condition, staged_twin(copy, name.quoted, "1"))
  end
  db:exec(("DELETE FROM %s%s"):format(name.quoted, condition == "true" and "" or " WHERE " .. condition),
    table.unpack(values))
end

---@param copy rebatch.Copy
---@return string
local function upsert_clause(copy)
  local key, changes = {}, {}
  for _, column in ipairs(copy.columns) do
    local name = quote(column.name)
    if column.is_key then
      key[#key + 1] = name
    elseif column.is_occasional and column.witness then
      changes[#changes + 1] = ("%s = CASE WHEN (%s) IS NULL THEN kept.%s ELSE excluded.%s END")
        :format(name, staged_twin(copy, "excluded", "twin." .. quote(column.witness)), name, name)
    else
      changes[#changes + 1] = ("%s = excluded.%s"):format(name, name)
    end
  end
  return (" ON CONFLICT (%s) DO %s"):format(table.concat(key, ", "),
    changes[1] and "UPDATE SET " .. table.concat(changes, ", ") or "NOTHING")
end

---@param db rebatch.Database
---@param copy rebatch.Copy
---@param offset? integer With `count`, only some of the rows.
---@param count? integer
function Work:copy(db, copy, offset, count)
  local names, values = {}, {}
  for index, column in ipairs(copy.columns) do
    names[index] = quote(column.name)
    values[index] = column.fresh_id and column.witness and ("CASE WHEN coalesce(%s, %d) = 1 THEN %s ELSE %s END")
      :format(quote(column.witness), column.is_occasional and 0 or 1, names[index], column.fresh_id) or names[index]
  end
  local rest = count and ("%s LIMIT %d OFFSET %d"):format(self.in_order:format "WHERE true", count, offset)
  db:exec(("INSERT INTO %s AS kept (%s) %s SELECT %s FROM %s %s%s"):format(copy.into.quoted, table.concat(names, ", "),
    self.keeps_ids, table.concat(values, ", "), copy.from.quoted, rest or self.as_stored,
    copy.key and upsert_clause(copy) or ""))
end

---@return table
function Work.derive()
  return setmetatable({}, Work)
end

return Work

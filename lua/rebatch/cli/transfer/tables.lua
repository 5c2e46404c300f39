-- What `load` and `export` need to know of a table before they write their job.

local arguments = require "rebatch.cli.arguments"
local check = require "rebatch.define.check"
local core = require "rebatch.core"
local database = require "rebatch.db"
local Keyset = require "rebatch.db.keyset"
local names = require "rebatch.infer.names"
local quote = require("rebatch.db.names").quote
local source = require "rebatch.cli.transfer.source"
local Target = require "rebatch.writers.table.target"

local tables = {}

local ROW_ID = "rebatch_row"
local RESPELLED = { timestamp = true, date = true, boolean = true }

---@param location string
---@return boolean
function tables.is_database(location)
  local scheme = database.scheme(location)
  if scheme then
    return scheme:find "^postgres" ~= nil or scheme == "mysql" or scheme == "mariadb"
  end
  local file <close> = core.file_type(location) == "file" and io.open(location, "rb") or nil
  return file ~= nil and file:read(16) == "SQLite format 3\0"
end

---@param location string
---@return rebatch.Connection? # None for a SQLite file that is yet to be made.
function tables.connect(location)
  return (database.scheme(location) or core.file_type(location)) and database.connect_to_source(location) or nil
end

---Whether an upsert on these columns would find the index that it needs.
---@param target rebatch.Target
---@param key string[]
---@return boolean
function tables.is_unique(target, key)
  local function spell(columns)
    local sorted = table.move(columns, 1, #columns, 1, {})
    table.sort(sorted)
    return table.concat(sorted, "\0")
  end
  for _, columns in ipairs(target.driver.unique_keys(target.db, target.name)) do
    if spell(columns) == spell(key) then
      return true
    end
  end
  return false
end

---What tells a table from others, however its database is spelled.
---@param location string
---@param name string
---@return string? # None if there is no such table.
---@return string? server Tells its server from a copy of that.
function tables.identify(location, name)
  local db <close> = tables.connect(location)
  local target = db and Target.named(db, name)
  if not target or #target.columns == 0 then
    return nil
  elseif target.driver.identify then
    return target.driver.identify(target.db, target.name)
  end
  return ("%s in %s"):format(target.name.quoted, source.without_password(location):match "^[^?]*")
end

---SQLite lets a primary key be NULL, and then it does not tell the rows apart.
---@param target rebatch.Target
---@return string[]?
local function primary_key(target)
  local first = target.driver.unique_keys(target.db, target.name)[1]
  for _, name in ipairs(first and first.is_primary and target.columns[1].keeps_misfits and first or {}) do
    if target.db:value(("SELECT 1 FROM %s WHERE %s IS NULL LIMIT 1"):format(target.name.quoted, quote(name))) then
      return nil
    end
  end
  return first and first.is_primary and table.move(first, 1, #first, 1, {}) or nil
end

---@param location string
---@param name string
---@return string[]?
function tables.primary_key(location, name)
  local db <close> = tables.connect(location)
  local target = db and Target.named(db, name)
  return target and target.columns[1] and primary_key(target) or nil
end

---The key of a load has the names that it gets in the new table.
---@param target rebatch.Target
---@param key string[]
---@return string[]
local function as_named_in(target, key)
  local existing, named = {}, {}
  for index, column in ipairs(target.columns) do
    existing[index] = column.name
  end
  local assigned = names.assign(key, existing, false)
  for index, name in ipairs(key) do
    named[index] = assigned[name]
  end
  return named
end

---SQLite's times and truths are given a standard spelling, unless the query hides what they are declared as.
---@param target rebatch.Target
---@param is_text table<string, true> By simple names.
---@param key? string[]
---@return string
local function select_list(target, is_text, key)
  local list, is_key, has_casts = {}, check.set_of(key), false
  local all = ("SELECT *, 1 AS %s FROM %s"):format(ROW_ID, target.name.quoted) -- generated columns too
  for index, column in ipairs(next(is_text) and target.columns[1].keeps_misfits
    and Keyset.open(target.db, all, { n = 0 }, { ROW_ID }).columns or {}) do
    local name = quote(column.name)
    local is_cast = is_text[names.simple(column.name)] and not is_key[column.name] and RESPELLED[column.type]
    list[index] = is_cast and ("CAST(%s AS TEXT) AS %s"):format(name, name) or name
    has_casts = has_casts or is_cast
  end
  return has_casts and table.concat(list, ", ", 1, #list - 1) or "*"
end

---@param target rebatch.Target
---@return string # To follow a `*`, which leaves out the columns that MySQL calls invisible.
local function invisible_columns(target)
  local empty <close> = core.fetch_page(target.db, ("SELECT * FROM %s LIMIT 0"):format(target.name.quoted))
  local is_shown, list = {}, { "" }
  for _, column in ipairs(empty:columns()) do
    is_shown[column.name] = true
  end
  for _, column in ipairs(target.columns) do
    list[#list + 1] = not is_shown[column.name] and quote(column.name) or nil
  end
  return table.concat(list, ", ")
end

---The options of a readers.sql that reads a whole table.
---@param location string
---@param name? string
---@param flag string That names the table.
---@param how? { key: string[]?, insists: boolean?, is_text: table<string, true>? } The key serves if the table has no
---primary one, or if it `insists`. The columns that are to be text come as they are stored.
---@return table options
---@return string? warning
function tables.reading(location, name, flag, how)
  how = how or {}
  local shown = source.without_password(location)
  local db <close> = tables.connect(location) or arguments.refuse("there is no database %s; check the path", shown)
  ---@cast db -nil
  local target = name and Target.named(db, name)
  if not target or #target.columns == 0 then
    local known = {}
    for _, row in ipairs(db:query(database.driver(db).list_tables)) do
      known[row.name] = not row.name:find "^_?rebatch_" or nil
    end
    arguments.refuse("%s %s with %s; %s", shown, name and ('has no table "%s". Name one'):format(name)
      or "is a database. Name a table", flag, next(known) and check.suggest(name or "", known) or "it has none")
  end
  ---@cast target rebatch.Target
  local key = how.insists and how.key or primary_key(target) or how.key and as_named_in(target, how.key)
  local list = select_list(target, how.is_text or {}, key) .. invisible_columns(target)
  if key then
    return { query = ("SELECT %s FROM %s"):format(list, target.name.quoted), key = key[2] and key or key[1] }
  end
  local row_id, may_move = target.driver.row_id(db, target.name)
  if not row_id then
    arguments.refuse("%s has no primary key; give --key a column that is unique and never NULL", name)
  end
  return {
    query = ("SELECT %s, %s AS %s FROM %s"):format(list, row_id, quote(ROW_ID), target.name.quoted), key = ROW_ID,
    hide_key = true,
  }, may_move and ("%s has no primary key, so a row that is changed while it is read may be missed or repeated;"
    .. " if that can happen, give --key a unique column"):format(name) or nil
end

return tables

-- What `load` and `export` need to know of a table before they write their job.

local arguments = require "rebatch.cli.arguments"
local check = require "rebatch.define.check"
local core = require "rebatch.core"
local database = require "rebatch.db"
local quote = require("rebatch.db.names").quote
local source = require "rebatch.cli.transfer.source"
local Target = require "rebatch.writers.table.target"

local tables = {}

local ROW_ID = "rebatch_row"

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

---@param db rebatch.Database
---@param name string
---@return rebatch.Target
function tables.find(db, name)
  return Target.find({ db = db, warn = function() end } --[[@as rebatch.Attempt]], name)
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

---The options of a readers.sql that reads a whole table.
---@param location string
---@param name? string
---@param flag string That names the table.
---@param key? string[] To read it by, if it has no primary key.
---@param insists? boolean Even if it has one.
---@return table options
---@return string? warning
function tables.reading(location, name, flag, key, insists)
  local shown = source.without_password(location)
  local db <close> = tables.connect(location) or arguments.refuse("there is no database %s; check the path", shown)
  local target = name and tables.find(db, name)
  if not target or #target.columns == 0 then
    local known = {}
    for _, row in ipairs(db:query(database.driver(db).list_tables)) do
      known[row.name] = not row.name:find "^_?rebatch_" or nil
    end
    arguments.refuse("%s %s with %s; %s", shown, name and ('has no table "%s". Name one'):format(name)
      or "is a database. Name a table", flag, next(known) and check.suggest(name or "", known) or "it has none")
  end
  ---@cast target rebatch.Target
  local first = target.driver.unique_keys(db, target.name)[1]
  key = not (insists and key) and first and first.is_primary and table.move(first, 1, #first, 1, {}) or key
  if key then
    return { query = "SELECT * FROM " .. target.name.quoted, key = key[2] and key or key[1] }
  end
  local row_id, may_move = target.driver.row_id(db, target.name)
  if not row_id then
    arguments.refuse("%s has no primary key; give --key a column that is unique and never NULL", name)
  end
  return {
    query = ("SELECT *, %s AS %s FROM %s"):format(row_id, quote(ROW_ID), target.name.quoted), key = ROW_ID,
    hide_key = true,
  }, may_move and ("%s has no primary key, so a row that is changed while it is read may be missed or repeated;"
    .. " if that can happen, give --key a unique column"):format(name) or nil
end

return tables

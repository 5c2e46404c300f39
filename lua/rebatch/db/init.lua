-- Connections, and what the SQL components share.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local errors = require "rebatch.errors"

---`?` takes the next argument, and `:name` a field of one table. NULL reads as nil.
---@class rebatch.Database
---@field exec fun(self: rebatch.Database, sql: string, ...: any): integer The number of rows changed.
---@field query fun(self: rebatch.Database, sql: string, ...: any): table[]
---@field row fun(self: rebatch.Database, sql: string, ...: any): table? The first row.
---@field value fun(self: rebatch.Database, sql: string, ...: any): any Its first column.

---@class rebatch.Connection: rebatch.Database
---@field close fun(self: rebatch.Connection)

local database = {}

database.BUSY_SECONDS = 60

---@param location string
---@return boolean
function database.is_postgresql(location)
  return location:find "^postgres://" ~= nil or location:find "^postgresql://" ~= nil
end

---A connection that only reads, unless the engine is given it. Raises on failure.
---@param location any A SQLite path or a postgresql:// URL.
---@param create boolean Whether to create a SQLite file that is missing.
---@param busy_seconds? number
---@return rebatch.Connection
function database.connect(location, create, busy_seconds)
  if type(location) ~= "string" or location == "" or location:find "\0" then
    errors.raise("db", "a database is named by a SQLite path or a postgresql:// URL")
  end
  local scheme, driver = location:match "^(%a[%w+]*)://", nil
  if database.is_postgresql(location) then
    if not package.loaded["rebatch.postgres"] and not package.searchpath("rebatch.postgres", package.cpath) then
      errors.raise("db", "PostgreSQL needs the rock rebatch-postgres; install it")
    end
    driver = require "rebatch.postgres"
  elseif scheme then
    errors.raise("db", ("%s:// is not supported; give a SQLite path or a postgresql:// URL"):format(scheme))
  end
  return core.connect(location, create, busy_seconds or database.BUSY_SECONDS, driver)
end

---@param db rebatch.Database
---@return "sqlite"|"postgresql"
function database.dialect(db)
  return (select(2, core.about_database(db)))
end

---@param name string
---@return string
function database.quote(name)
  return '"' .. name:gsub('"', '""') .. '"'
end

---@param where string
---@param key string
---@param value string|string[]|nil One name, or a list of them.
---@return string[]?
function database.names(where, key, value)
  local names = type(value) == "string" and { value } or value --[[@as string[]?]]
  if names and #names == 0 then
    check.fail(where, '"%s" must name at least one column', key)
  end
  for index, name in ipairs(names or {}) do
    check.value(where, ("%s[%d]"):format(key, index), name, "string")
  end
  return names
end

return database

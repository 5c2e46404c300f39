-- Connections, and what the SQL components share.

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

---A column of a table, and what the database does to a value there (csrc/sinks/table.h).
---@class rebatch.TableColumn
---@field name? string
---@field has_default? boolean
---@field is_nullable? boolean
---@field holds? string One of a column's types.
---@field is_guessed? boolean
---@field is_text? boolean
---@field keeps_misfits? boolean
---@field is_zoned? boolean
---@field places? integer
---@field digits? integer

---The Lua half of a driver, in the file that its C half names.
---@class rebatch.Driver
---@field module? string That has its C half, unless the core does.
---@field package? string What to install to get that.
---@field folds_case boolean Whether letter case does not tell names apart.
---@field nulls_sort_last boolean
---@field has_schema fun(schema: string): boolean
---@field columns fun(db: rebatch.Database, name: rebatch.TableName): rebatch.TableColumn[] Those that can be written.
---@field keeps_every_row fun(db: rebatch.Database, name: rebatch.TableName): boolean Whether each insert adds one.
---@field define fun(column: rebatch.NewColumn): string
---@field annotate fun(db: rebatch.Database, name: rebatch.TableName, column: rebatch.NewColumn) Once it is made.
---@field exact_key fun(column: string): string What to select, so that a key can be named again.
---@field key_argument fun(mark: string, is_blob: boolean?): string How to name it.

local database = {}

local DRIVER_FOR = { postgres = "postgresql", postgresql = "postgresql" }

database.BUSY_SECONDS = 60

---@param location string
---@return string? # None for a SQLite path.
function database.scheme(location)
  return location:match "^(%a[%w+]*)://"
end

---@param scheme string
---@return userdata
local function load_module(scheme)
  if not DRIVER_FOR[scheme] then
    errors.raise("db", ("%s:// is not supported; give a SQLite path or a postgresql:// URL"):format(scheme))
  end
  local driver = require("rebatch.db." .. DRIVER_FOR[scheme])
  if not package.loaded[driver.module] and not package.searchpath(driver.module, package.cpath) then
    errors.raise("db", ("%s:// needs %s; install it"):format(scheme, driver.package))
  end
  return (require(driver.module))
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
  local scheme = database.scheme(location)
  return core.connect(location, create, busy_seconds or database.BUSY_SECONDS, scheme and load_module(scheme))
end

---@param db rebatch.Database
---@return rebatch.Driver
function database.driver(db)
  return (require("rebatch.db." .. select(2, core.about_database(db))))
end

return database

-- Connections, and what the SQL components share.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local modules = require "rebatch.modules"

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
---@field takes? string The type to read text as for it, where `holds` does not say.
---@field is_numeric? boolean It takes any text, but makes a number of text that spells one.
---@field is_guessed? boolean
---@field is_text? boolean
---@field keeps_misfits? boolean
---@field is_zoned? boolean
---@field places? integer
---@field is_time? boolean Its `places` are those of the seconds.
---@field longest? integer
---@field digits? integer

---@alias rebatch.UniqueKey { [integer]: string, is_primary: boolean? }

---The Lua half of a driver, in the file that its C half names.
---@class rebatch.Driver
---@field module? string The optional module that has its C half, unless the core does.
---@field holds_no_history? boolean It cannot be a repository.
---@field folds_case boolean Whether letter case does not tell names apart.
---@field longest_name? integer In bytes, if the database cuts a longer one.
---@field paging rebatch.Paging
---@field stamping rebatch.Stamping
---@field work rebatch.WorkTables What staged tables need.
---@field has_schema fun(schema: string): boolean
---@field columns fun(db: rebatch.Database, name: rebatch.TableName): rebatch.TableColumn[] Those that can be written.
---@field keeps_every_row fun(db: rebatch.Database, name: rebatch.TableName): boolean Whether each insert adds one.
---@field define fun(column: rebatch.NewColumn, key?: string[]): string Given the key of a table that is new.
---@field annotate fun(db: rebatch.Database, name: rebatch.TableName, column: rebatch.NewColumn) Once it is made.
---@field object_to_key? fun(db: rebatch.Database, name: rebatch.TableName, key: string[]): string?
---Why an upsert would go wrong, where the database would not say so.
---@field take_turn fun(db: rebatch.Database, name: rebatch.TableName) Waits for others who create the table.
---@field list_tables string A query for the `name` of each table and view.
---@field unique_keys fun(db: rebatch.Database, name: rebatch.TableName): rebatch.UniqueKey[] The primary one is first.
---@field row_id fun(db: rebatch.Database, name: rebatch.TableName): string?, boolean? SQL that tells the rows of a
---table with no key apart, and whether an update may change its value.
---@field identify? fun(db: rebatch.Database, name: rebatch.TableName): string, string? What tells a table from others
---however it is reached, and what tells its server from a copy of that.
---@field reserved? string[] Names that no column may have.
---@field create fun(db: rebatch.Database, name: rebatch.TableName, columns: string) Another session may have made it.
---@field alter? fun(db: rebatch.Database, sql: string) Runs the library's other DDL, where `exec` would not.
---@field add_column fun(db: rebatch.Database, name: rebatch.TableName, column: rebatch.NewColumn) Or added that.

---One column of the last key that was given. In a condition, `mark` stands for the value as an argument.
---@alias rebatch.KeyPart { value: any, is_blob: boolean?, mark: string, column: rebatch.Column }

---What rebatch.db.keyset needs of a database.
---@class rebatch.Paging
---@field nulls_sort_last boolean
---@field explain string Put before a query, it gives the plan.
---@field may_hide_plan? boolean It takes more than the right to read.
---@field read_plan fun(rows: table[]): rebatch.QueryPlan
---@field misread_name? fun(query: string, try: fun(query: string)): string? A quoted name that it takes for text.
---@field exact_key? fun(term: string, column: rebatch.Column): string What to select to name a key again.
---Without it, keys must compare as SQLite's do.
---@field is_plain? fun(column: rebatch.Column): boolean Whether a key of such columns can do without that.
---@field compare fun(column: string, part: rebatch.KeyPart, plan: table): string, string[]
---The condition for an equal value, and those for the greater ones in their order.

local database = {}

local DRIVER_FOR = { postgres = "postgresql", postgresql = "postgresql", mysql = "mysql", mariadb = "mysql" }

database.BUSY_SECONDS = 60

---A crash test sets it, to send each connection to a copy.
---@type (fun(location: string): string)?
database.stand_in = nil

---@param location string
---@return string? # None for a SQLite path.
function database.scheme(location)
  return location:match "^(%a[%w+]*)://"
end

---Tells a location from others, whatever its user, password and options.
---@param location string
---@return any
function database.fingerprint(location)
  return core.hash((location:gsub("^%w+://[^/@]*@", ""):gsub("%?.*", ""):gsub("^%w+://", "")))
end

---@param location string
---@return boolean
function database.can_be_repository(location)
  local name = DRIVER_FOR[database.scheme(location)]
  return not (name and require("rebatch.db." .. name).holds_no_history)
end

---@param scheme string
---@return any
local function load_module(scheme)
  if not DRIVER_FOR[scheme] then
    errors.raise("db", ("%s:// is not supported; give a SQLite path, or a postgresql:// or mysql:// URL")
      :format(scheme))
  end
  return modules.need(require("rebatch.db." .. DRIVER_FOR[scheme]).module, scheme .. "://", "db")
end

---@param location any
---@param options { create: boolean?, busy_seconds: number, is_source: boolean? }
---@return rebatch.Connection
local function connect(location, options)
  if type(location) ~= "string" or location == "" or location:find "\0" then
    errors.raise("db", "a database is named by a SQLite path, or a postgresql:// or mysql:// URL")
  end
  location = database.stand_in and database.stand_in(location) or location
  local scheme = database.scheme(location)
  return core.connect(location, options, scheme and load_module(scheme))
end

---A connection that only reads, unless the engine is given it. Raises on failure.
---@param location any A SQLite path or a URL.
---@param create boolean Whether to create a SQLite file that is missing.
---@param busy_seconds? number
---@return rebatch.Connection
function database.connect(location, create, busy_seconds)
  return connect(location, { create = create, busy_seconds = busy_seconds or database.BUSY_SECONDS })
end

---The same, for a database that will hold nothing of the engine's.
---@param location any
---@return rebatch.Connection
function database.connect_to_source(location)
  return connect(location, { busy_seconds = database.BUSY_SECONDS, is_source = true })
end

---@param rows { key: any, name: string, is_primary: boolean|integer }[] One for each column of each key, in order.
---@return rebatch.UniqueKey[]
function database.group_keys(rows)
  local keys = {}
  for index, row in ipairs(rows) do
    if index == 1 or row.key ~= rows[index - 1].key then
      keys[#keys + 1] = { is_primary = row.is_primary == true or row.is_primary == 1 }
    end
    table.insert(keys[#keys], row.name or "") -- an expression has no name
  end
  return keys
end

---@param db rebatch.Database
---@return rebatch.Driver
function database.driver(db)
  return (require("rebatch.db." .. select(2, core.about_database(db))))
end

return database

-- Inserts items into a table. The first write works out a plan, which the engine can then follow
-- by itself (csrc/binding/table_plan.c).

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local create_table = require "rebatch.writers.create_table"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local spelling = require "rebatch.spelling"

local Table = component.class "writers.table"
Table._overlaps = true

---@param format string
---@param ... any
local function refuse(format, ...)
  errors.raise("db", "writers.table: " .. format:format(...), { fatal = true })
end

---A name with a dot is a table of that very name if there is one, and else SCHEMA.TABLE.
---@param db rebatch.Database
---@param name string
---@return string quoted
---@return table[] columns Empty if there is no such table.
local function find_table(db, name)
  local quoted, schema, rest = database.quote(name), name:match "^([^.]+)%.(.+)$"
  local columns = core.table_columns(db, quoted)
  local knows_schema = database.dialect(db) ~= "sqlite" or schema == "main" or schema == "temp"
  if #columns == 0 and schema and knows_schema then
    quoted = database.quote(schema) .. "." .. database.quote(rest)
    columns = core.table_columns(db, quoted)
  end
  return quoted, columns
end

---@param ctx rebatch.Context
---@return rebatch.Column[]
local function reader_columns(ctx)
  local reader = ctx._engine.reader
  return reader and reader._columns and reader:_columns() or {}
end

---@param self table
---@param items table[]
---@param ctx rebatch.Context
---@return string quoted
---@return table[] columns
local function ensure_table(self, items, ctx)
  local quoted, columns = find_table(ctx.db, self._name)
  if #columns == 0 and self._state.has_rows then
    errors.raise("target_behind", ("the table %s is gone, with the rows that this step has committed; bring it back,"
      .. " or abandon this instance and start afresh with --next"):format(self._name), { fatal = true })
  elseif #columns == 0 and self._options.create then
    self._create_sql = create_table(ctx.db, quoted, self._options, reader_columns(ctx), items)
    if self._create_sql then
      ctx.db:exec(self._create_sql)
      columns = core.table_columns(ctx.db, quoted)
    end
  end
  return quoted, columns
end

---@param columns table[]
---@return fun(field: any): table? # The column for a field: by its exact name, or else in any case.
local function column_finder(columns)
  local exact, folded = {}, {}
  for _, column in ipairs(columns) do
    exact[column.name], folded[column.name:lower()] = column, column
  end
  return function(field) return type(field) == "string" and (exact[field] or folded[field:lower()]) or nil end
end

---@param self table
---@param columns table[]
---@param field any
---@param what string
---@return any # It never returns.
local function refuse_field(self, columns, field, what)
  local names = {}
  for _, column in ipairs(columns) do
    names[column.name] = true
  end
  refuse("%s %s is no column of %s; %s", what, check.show(field), self._name, check.suggest(field, names))
end

---The columns to write. Without the option `columns` they are all those that an item has a field for.
---@param self table
---@param columns table[]
---@param first any The first item.
---@param ctx rebatch.Context
---@return table
local function choose_columns(self, columns, first, ctx)
  local find, listed, chosen = column_finder(columns), self._options.columns, {}
  -- The first item is that of the whole step, so that a restart plans as a clean run does.
  local fields = listed or self._state.fields or type(first) == "table" and check.sorted_keys(first) or {}
  for _, declared in ipairs(listed and {} or reader_columns(ctx)) do
    local column = find(declared.name) or {}
    column.field, column.always_replaced = declared.name, true
  end
  for index, field in ipairs(fields) do
    local column = find(field) or refuse_field(self, columns, field, listed and "the column" or "the field")
    column.field, column.always_replaced, chosen[index] = field, true, column
  end
  for _, field in ipairs(self._options.key or {}) do
    local column = find(field) or refuse_field(self, columns, field, "the key")
    if listed and not column.field then
      refuse('the key "%s" must be among "columns"', field)
    end
    column.is_key, column.always_replaced, column.field = true, true, column.field or field
  end
  for _, column in ipairs(columns) do
    column.field, column.has_default = column.field or column.name, column.has_default == 1
  end
  self._fields = not listed and fields or nil
  return listed and chosen or columns
end

---@param state table
---@param ctx rebatch.Context
function Table:open(state, ctx)
  self._name = component.resolve(self._options.name, ctx)
  check.value("writers.table", "name", self._name, "name")
  self._state, self._plan, self._fields, self._create_sql, self._create_undone = state, nil, nil, nil, false
end

---@param self table
---@param ctx rebatch.Context
local function create_again_if_undone(self, ctx)
  if self._create_undone then
    ctx.db:exec(self._create_sql)
    self._create_undone = false
  end
end

---@param items table[]
---@param ctx rebatch.Context
function Table:write(items, ctx)
  create_again_if_undone(self, ctx)
  if not self._plan then
    local quoted, columns = ensure_table(self, items, ctx)
    if #columns == 0 then
      refuse("no such table: %s; create it in an earlier step, or set create = true", self._name)
    end
    spelling.check_items("writers.table", self._options.columns or {}, items, ctx)
    local plan = choose_columns(self, columns, items[1], ctx)
    plan.table, plan.upsert = quoted, self._options.key ~= nil
    plan.takes_all = self._options.create and not self._options.columns
    self._plan = core.table_plan(plan)
  end
  self._state.fields, self._state.has_rows = self._fields, true
  core.insert_items(self._plan, ctx.db, items)
end

Table._write = Table.write

function Table:rollback()
  self._create_undone = self._create_sql ~= nil
end

---A file with a header and no rows still gets its table.
---@param completed boolean
---@param ctx rebatch.Context
function Table:close(completed, ctx)
  if completed and self._options.create then
    create_again_if_undone(self, ctx)
    ensure_table(self, {}, ctx)
  end
  self._plan, self._state = nil, nil
end

---@class rebatch.TableWriterOptions
---@field name string|fun(ctx: rebatch.Context): string
---@field columns? string[] The fields to write; by default, all.
---@field key? string|string[] Makes it an upsert on these columns, which need a unique index.
---@field create? boolean Make the table if it is missing.

---Writes each item as a row of a table in the step's database.
---@param options rebatch.TableWriterOptions
---@return rebatch.Writer
return function(options)
  local where = "writers.table"
  check.options(where, options,
    { name = "name|function", columns = "list?", key = "string|list?", create = "boolean?" })
  return setmetatable({
    _label = type(options.name) == "string" and options.name or nil,
    _options = {
      name = options.name, create = options.create, key = database.names(where, "key", options.key),
      columns = database.names(where, "columns", options.columns),
    },
  }, Table)
end

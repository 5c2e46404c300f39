-- Pages through a query by key. No cursor is held between pages, so commits can come between them.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local spelling = require "rebatch.spelling"

local PAGE_ROWS = 1000

local Sql = component.class "readers.sql"
Sql.retryable = true

---@param self table
---@param problem string
local function refuse_key(self, problem)
  errors.raise("db", ("readers.sql: the key (%s) %s, so paging by it would lose rows; add a unique column to"
    .. ' "key"'):format(table.concat(self._key, ", "), problem), { fatal = true })
end

---@param self table
---@param format string Has %s for a key column, and may have %d for its number.
---@param separator string
---@return string
local function each_key(self, format, separator)
  local parts = {}
  for index, name in ipairs(self._key) do
    parts[index] = format:gsub("%%[sd]", { ["%s"] = "source." .. database.quote(name), ["%d"] = index })
  end
  return table.concat(parts, separator)
end

---@param self table
---@param sql string
---@param arguments? table
---@return rebatch.Database, string, any ...
local function call_of(self, sql, arguments)
  arguments = arguments or self._arguments
  return self._db, sql, table.unpack(arguments, 1, arguments.n)
end

---@param state table
---@param ctx rebatch.Context
function Sql:open(state, ctx)
  component.require_position(self, ctx, state.columns)
  self._after, self._blobs, self._rows, self._next, self._is_last_page = state.after, state.blobs, {}, 1, false
  self._names, self._unfilled = state.columns, {}
  if ctx._engine.exhausted then
    return
  end
  self._arguments = component.resolve_arguments(self._options.args, ctx)
  spelling.check_arguments("readers.sql", self._options.query, self._arguments, ctx)
  local location = component.resolve(self._options.database, ctx)
  if location and not database.is_postgresql(location) and not core.file_type(location) then
    errors.raise("io", ("readers.sql: there is no database %s; check the path"):format(location))
  end
  self._own = location and database.connect(location, false)
  self._db = self._own or ctx.db or check.fail("readers.sql", 'outside a job it needs a "database"')
  self._is_sqlite = database.dialect(self._db) == "sqlite"
  self._names = core.query_columns(call_of(self, ("SELECT * FROM %s LIMIT 0"):format(self._source)))
  state.columns = self._names
  local known = {}
  for _, name in ipairs(self._names) do
    self._unfilled[name], known[self._is_sqlite and name:lower() or name] = true, true
  end
  for _, name in ipairs(self._key) do
    if not known[self._is_sqlite and name:lower() or name] then
      errors.raise("db", ('readers.sql: the key "%s" is no column of the query, which must select it; %s')
        :format(name, check.suggest(name, self._unfilled)), { fatal = true })
    end
  end
  -- PostgreSQL sorts NULLs last, where no page would ever come to them.
  local nulls = ("SELECT 1 FROM %s WHERE %s LIMIT 1"):format(self._source, each_key(self, "%s IS NULL", " OR "))
  if not self._is_sqlite and self._db.value(call_of(self, nulls)) then
    refuse_key(self, "is NULL in some row")
  end
end

---@param self table
---@return string condition
---@return table arguments
local function after_last_key(self)
  local given = self._arguments
  if not self._after then
    return "", given
  end
  local arguments, marks = table.move(given, 1, given.n, 1, { n = given.n }), {}
  for index, value in ipairs(self._after) do
    if given.named then
      marks[index], given[1]["rebatch_after_" .. index] = ":rebatch_after_" .. index, value
    else
      marks[index], arguments.n, arguments[arguments.n + 1] = "?", arguments.n + 1, value
    end
    marks[index] = self._blobs and self._blobs[index] and ("CAST(%s AS BLOB)"):format(marks[index]) or marks[index]
  end
  return ("WHERE (%s) > (%s)"):format(each_key(self, "%s", ", "), table.concat(marks, ", ")), arguments
end

---The database ranks the page, since only it knows which keys its collation takes for equal. One row
---more than is used shows a repeat at the page's edge. A Lua value is not enough to name a key again:
---SQLite must be told which are blobs, and PostgreSQL's types are exact only as its own text.
---@param self table
local function fetch_page(self)
  local condition, arguments = after_last_key(self)
  local order = each_key(self, "%s", ", ")
  local exact = each_key(self, self._is_sqlite and "%s AS rebatch_key_%d, typeof(%s) = 'blob' AS rebatch_blob_%d"
    or "CAST(%s AS TEXT) AS rebatch_key_%d", ", ")
  local sql = ("SELECT *, %s, rank() OVER (ORDER BY %s) AS rebatch_rank FROM (SELECT * FROM %s %s ORDER BY %s"
    .. " LIMIT %d) AS source ORDER BY rebatch_rank"):format(exact, order, self._source, condition, order, PAGE_ROWS + 1)
  local rows = self._db.query(call_of(self, sql, arguments))
  for index, row in ipairs(rows) do
    for number = 1, #self._key do
      if row["rebatch_key_" .. number] == nil then
        refuse_key(self, "is NULL in some row")
      end
    end
    if row.rebatch_rank ~= index then
      refuse_key(self, "has a duplicate, at " .. core.encode_item(row.rebatch_key_1))
    end
  end
  self._is_last_page, rows[PAGE_ROWS + 1] = #rows <= PAGE_ROWS, nil
  self._rows, self._next = rows, 1
end

---@return table?
function Sql:read()
  if self._next > #self._rows and not self._is_last_page then
    fetch_page(self)
  end
  local row = self._rows[self._next]
  if not row then
    return nil
  end
  local after, blobs = {}, nil
  for index, names in ipairs(self._extra_names) do
    after[index] = row[names.key]
    if row[names.blob] == 1 then
      blobs = blobs or {}
      blobs[index] = true
    end
    row[names.key], row[names.blob] = nil, nil
  end
  for name in next, self._unfilled do -- so that a writer can tell a NULL from a dropped field
    self._unfilled[name] = row[name] == nil or nil
  end
  self._after, self._blobs, self._next, row.rebatch_rank = after, blobs, self._next + 1, nil
  return row
end

---@param state table
function Sql:update(state)
  state.after, state.blobs = self._after, self._blobs
end

function Sql:close()
  if self._own then
    self._own:close()
  end
  self._own, self._db, self._rows = nil, nil, nil
end

---@return rebatch.Column[]
function Sql:_columns()
  local columns = {}
  for index, name in ipairs(self._names or {}) do
    columns[index] = { name = name, filled = not self._unfilled[name] }
  end
  return columns
end

---@class rebatch.SqlReaderOptions
---@field query string A SELECT, with no ORDER BY or LIMIT of its own.
---@field key string|string[] Columns of the result that together are unique, and never NULL.
---@field args? table|fun(ctx: rebatch.Context): table A list for `?`, or fields for `:name`.
---@field database? string|fun(ctx: rebatch.Context): string By default, the step's. It is only read.

---Reads a query's rows in the order of a key, and resumes after the last key.
---@param options rebatch.SqlReaderOptions
---@return rebatch.Reader
return function(options)
  check.options("readers.sql", options,
    { query = "string", key = "string|list", args = "table|function?", database = "string|function?" })
  local key, extra_names = database.names("readers.sql", "key", options.key), {}
  for index = 1, #key do
    extra_names[index] = { key = "rebatch_key_" .. index, blob = "rebatch_blob_" .. index }
  end
  return setmetatable({
    _options = options, _key = key, _extra_names = extra_names, _label = options.query:gsub("%s+", " "),
    _source = ("(%s\n) AS source"):format((options.query:gsub(";%s*$", ""))),
  }, Sql)
end

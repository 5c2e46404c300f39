-- Pages through a query by key. No cursor is held between pages, so commits can come between them.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local names = require "rebatch.db.names"
local protocol = require "rebatch.component.protocol"
local spelling = require "rebatch.component.spelling"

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
    parts[index] = format:gsub("%%[sd]", { ["%s"] = "source." .. names.quote(name), ["%d"] = index })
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

---A key that has gained columns goes on after the last that was committed, for those were unique.
---@param self table
---@param state table
---@param ctx rebatch.Context
local function claim(self, state, ctx)
  local before, count = state.made_by and state.made_by.key or self._key, #(state.after or {})
  local extends = count <= #self._key and (state.made_by or count == 0 or count == #self._key)
  for index = 1, count do
    extends = extends and before[index] == self._key[index]
  end
  state.made_by = state.made_by or not extends and { kind = "readers.sql", key = "another" } or nil
  if extends and state.made_by and state.made_by.key then
    state.made_by.key = self._key
  end
  component.claim_position(state, ctx, state.columns, { kind = "readers.sql", key = self._key })
end

---@param self table
local function check_key(self)
  local known, fold = {}, self._driver.folds_case and string.lower or tostring
  for _, column in ipairs(self._columns) do
    known[fold(column.name)] = true
  end
  for _, name in ipairs(self._key) do
    if not known[fold(name)] then
      errors.raise("db", ('readers.sql: the key "%s" is no column of the query, which must select it; %s')
        :format(name, check.suggest(name, known)), { fatal = true })
    end
  end
  -- No page would ever come to those.
  local nulls = ("SELECT 1 FROM %s WHERE %s LIMIT 1"):format(self._source, each_key(self, "%s IS NULL", " OR "))
  if self._driver.nulls_sort_last and self._db.value(call_of(self, nulls)) then
    refuse_key(self, "is NULL in some row")
  end
end

---@param state table
---@param ctx rebatch.Context
function Sql:open(state, ctx)
  claim(self, state, ctx)
  self._after, self._blobs, self._page, self._columns = state.after, state.blobs, nil, {}
  self._has_ended = protocol.attempt(ctx).exhausted
  for index, name in ipairs(state.columns or {}) do
    self._columns[index] = { name = name }
  end
  if self._has_ended then
    return
  end
  self._arguments = component.resolve_arguments(self._options.args, ctx)
  spelling.check_arguments("readers.sql", self._options.query, self._arguments, ctx)
  local location = component.resolve(self._options.database, ctx)
  if location and not database.scheme(location) and not core.file_type(location) then
    errors.raise("io", ("readers.sql: there is no database %s; check the path"):format(location))
  end
  self._own = location and database.connect(location, false)
  self._db = self._own or ctx.db or check.fail("readers.sql", 'outside a job it needs a "database"')
  self._driver = database.driver(self._db)
  local empty <close> = core.fetch_page(call_of(self, ("SELECT * FROM %s LIMIT 0"):format(self._source)))
  self._columns, state.columns = empty:columns(), {}
  for index, column in ipairs(self._columns) do
    state.columns[index] = column.name
    self._columns[index] = self._options.exact and column or { name = column.name }
  end
  check_key(self)
end

---@param self table
---@return string condition
---@return table arguments
local function after_last_key(self)
  local given = self._arguments
  if not self._after then
    return "", given
  end
  local arguments, marks, columns = table.move(given, 1, given.n, 1, { n = given.n }), {}, {}
  for index, value in ipairs(self._after) do
    if given.named then
      marks[index], given[1]["rebatch_after_" .. index] = ":rebatch_after_" .. index, value
    else
      marks[index], arguments.n, arguments[arguments.n + 1] = "?", arguments.n + 1, value
    end
    marks[index] = self._driver.key_argument(marks[index], self._blobs and self._blobs[index])
    columns[index] = "source." .. names.quote(self._key[index])
  end
  return ("WHERE (%s) > (%s)"):format(table.concat(columns, ", "), table.concat(marks, ", ")), arguments
end

---The database ranks the page, since only it knows which keys its collation takes for equal. One row
---more than is used shows a repeat at the page's edge.
---@param self table
local function fetch_page(self)
  local condition, arguments = after_last_key(self)
  local order = each_key(self, "%s", ", ")
  local exact = each_key(self, self._driver.exact_key "%s" .. " AS rebatch_key_%d", ", ")
  local sql = ("SELECT *, %s, rank() OVER (ORDER BY %s) AS rebatch_rank FROM (SELECT * FROM %s %s ORDER BY %s"
    .. " LIMIT %d) AS source ORDER BY rebatch_rank"):format(exact, order, self._source, condition, order, PAGE_ROWS + 1)
  local page, count, last = core.fetch_page(call_of(self, sql, arguments))
  local width = last - #self._key - 1
  for row = 1, count do
    for column = width + 1, last - 1 do
      if page:cell(row, column) == nil then
        refuse_key(self, "is NULL in some row")
      end
    end
    if page:cell(row, last) ~= row then
      refuse_key(self, "has a duplicate, at " .. core.encode_item((page:cell(row, width + 1))))
    end
  end
  page:limit { width = width, count = math.min(count, PAGE_ROWS), exact = self._options.exact }
  self._page, self._width, self._is_last_page = page, width, count <= PAGE_ROWS
end

---@param self table
local function note_last_key(self)
  local row = self._page and self._page:given() or 0
  if row > 0 then
    self._after, self._blobs = {}, nil
    for index = 1, #self._key do
      local value, is_blob = self._page:cell(row, self._width + index)
      self._after[index], self._blobs = value, self._blobs or is_blob and {} or nil
      if is_blob then
        self._blobs[index] = true
      end
    end
  end
end

---@return userdata?
function Sql:source()
  if self._has_ended == nil then
    protocol.refuse_unopened "readers.sql"
  elseif not self._page and not self._has_ended then
    fetch_page(self)
  end
  return self._page
end

function Sql:advance()
  note_last_key(self)
  self._page:close()
  self._page, self._has_ended = nil, self._is_last_page
end

---@param state table
function Sql:update(state)
  note_last_key(self)
  state.after, state.blobs = self._after, self._blobs
end

function Sql:close()
  local _ <close>, page = self._own, self._page
  self._own, self._db, self._page, self._has_ended = nil, nil, nil, nil
  if page then
    page:close()
  end
end

---@return rebatch.Column[]
function Sql:schema()
  return self._columns
end

---@class rebatch.SqlReaderOptions
---@field query string A SELECT, with no ORDER BY or LIMIT of its own.
---@field key string|string[] Columns of the result that together are unique, and never NULL.
---@field args? table|fun(ctx: rebatch.Context): table A list for `?`, or fields for `:name`.
---@field database? string|fun(ctx: rebatch.Context): string By default, the step's. It is only read.
---@field exact? boolean Whether to give decimals, timestamps and JSON as such.

---Reads a query's rows in the order of a key, and resumes after the last key.
---@param options rebatch.SqlReaderOptions
---@return rebatch.Reader
return function(options)
  check.options("readers.sql", options, {
    query = "string", key = "string|list", args = "table|function?", database = "string|function?", exact = "boolean?",
  })
  local reader = component.new(Sql, (options.query:gsub("%s+", " ")), options)
  reader._key = names.list("readers.sql", "key", options.key)
  reader._source = ("(%s\n) AS source"):format((options.query:gsub(";%s*$", "")))
  return reader
end

-- Reads a query in the order of a key. rebatch.db.keyset makes the pages.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local Cursor = require "rebatch.cursor"
local cursor_rules = require "rebatch.cursor.rules"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local Keyset = require "rebatch.db.keyset"
local names = require "rebatch.db.names"
local protocol = require "rebatch.component.protocol"
local spelling = require "rebatch.component.spelling"

local Sql = component.class "readers.sql"
Sql.retryable = true

---A key that has gained columns goes on after the last that was committed, for those were unique.
---@param key string[]
---@param cursor? table
---@param state table
---@param ctx rebatch.Context
local function claim(key, cursor, state, ctx)
  local maker, count = { kind = "readers.sql", key = key, cursor = cursor }, #(state.after or {})
  -- State that does not name its key shows only how many columns that had.
  local made_by = state.made_by or count > 0 and { kind = maker.kind, key = count == #key and key or "another" } or nil
  if made_by and made_by.kind == maker.kind then
    local extends = true
    for index = 1, count do
      extends = extends and key[index] ~= nil and made_by.key[index] == key[index]
    end
    state.made_by = extends and { kind = maker.kind, key = key, cursor = made_by.cursor } or made_by
  end
  protocol.attempt(ctx):claim_position(state, state.columns, maker)
end

---Another query, database or argument may give other rows before the last key, or put the keys in another order.
---@param query string
---@param location? string
---@param arguments table
---@param used any[]
---@param state table Gets hashes of them, since an argument may be a secret.
---@param attempt rebatch.Attempt
local function check_same_question(query, location, arguments, used, state, attempt)
  local values, words = arguments.named and arguments[1] or arguments, {}
  for index, name in ipairs(used) do
    words[index] = ("%s=%q"):format(name, tostring(values[name]))
  end
  local asked = { query = core.hash((query:gsub("%s+", ""))), args = core.hash(table.concat(words)),
    database = location and database.fingerprint(location) }
  local before = state.after and not attempt.accept_changed_input and state.asked or asked
  local changed = before.query ~= asked.query and "`query` has" or before.args ~= asked.args and "`args` have"
    or before.database ~= asked.database and "`database` has"
  if changed then
    attempt:doubt("changed_query", ("readers.sql goes on after the key that it last committed, but its %s changed"
      .. " since; put that back, or abandon this instance. If the rows up to that key are the same as they were,"
      .. " restart with --accept-changed-input"):format(changed))
  end
  state.asked = asked
end

---@param state table
---@param ctx rebatch.Context
function Sql:open(state, ctx)
  local options, is_resumed = self._options, state.columns ~= nil
  claim(self._key, options.cursor and Cursor.identity(options.cursor), state, ctx)
  self._cursor = options.cursor and Cursor.new(options.cursor, ctx)
  self._position, self._page, self._columns = { after = state.after, blobs = state.blobs }, nil, {}
  self._has_ended = protocol.attempt(ctx).exhausted
  for index, name in ipairs(state.columns or {}) do
    self._columns[index] = { name = name }
  end
  if self._has_ended then
    return
  end
  local arguments = component.resolve_arguments(options.args, ctx)
  local location = component.resolve(options.database, ctx)
  if location and not database.scheme(location) and not core.file_type(location) then
    errors.raise("io", ("readers.sql: there is no database %s; check the path"):format(location))
  end
  self._own = location and database.connect_to_source(location)
  local db = self._own or ctx.db or check.fail("readers.sql", 'outside a job it needs a "database"')
  local used = spelling.check_arguments("readers.sql", db, options.query, arguments, ctx)
  check_same_question(options.query, location, arguments, used, state, protocol.attempt(ctx))
  self._keyset = Keyset.open(db, options.query, arguments, self._key)
  local misread = self._keyset:misread_name()
  if misread then
    protocol.attempt(ctx):doubt("quoted_name", ('the query of readers.sql has "%s", which is no column, so SQLite takes'
      .. " it for text; check the name, or put text in single quotes"):format(misread))
  end
  self._columns, state.columns = {}, {}
  for index, column in ipairs(self._keyset.columns) do
    state.columns[index], self._columns[index] = column.name, options.exact and column or { name = column.name }
  end
  if self._cursor and state ~= protocol.attempt(ctx).reader_state then
    self._cursor:claim_mark { query = options.query, arguments = arguments, database = location }
  end
  if options.hide_key then
    if self._key[2] or select(2, self._keyset:find("the key", self._key[1])) ~= #state.columns then
      check.fail("readers.sql", 'with "hide_key", the key must be one column, and the last that the query selects')
    end
    self._columns[#state.columns], state.columns[#state.columns] = nil, nil
  end
  if self._cursor then
    self._cursor:note_source(location, arguments)
    self._keyset, self._position = self._cursor:open(self._keyset, self._key, is_resumed)
  end
end

function Sql:_note_position()
  self._position = self._page and self._keyset:position_in(self._page) or self._position
  if self._page and self._cursor then
    self._cursor.filling:add(self._page:digests())
  end
end

---@return rebatch.Page?
function Sql:_next_page()
  local page = self._keyset and self._keyset:next_page(self._position, self._options.exact)
  local following = not page and self._cursor and self._cursor:go_on()
  if following then
    self._keyset, self._position = following, {}
    return self:_next_page()
  elseif page and self._cursor then
    page:omit(self._cursor.known)
  end
  if page and self._options.hide_key then
    page:hide_last()
  end
  return page
end

---@return userdata?
function Sql:source()
  if self._has_ended == nil then
    protocol.refuse_unopened "readers.sql"
  elseif not self._page and not self._has_ended then
    self._page = self:_next_page()
    self._has_ended = not self._page
  end
  return self._page
end

function Sql:advance()
  self:_note_position()
  self._page:close()
  self._page = nil
end

---@param state table
function Sql:update(state)
  self:_note_position()
  state.after, state.blobs = self._position.after, self._position.blobs
  if self._cursor then
    self._cursor:save(self._position)
  end
end

---@param completed boolean
function Sql:close(completed)
  local _ <close>, page, cursor = self._own, self._page, self._cursor
  self._own, self._keyset, self._page, self._has_ended, self._cursor = nil, nil, nil, nil, nil
  if page then
    page:close()
  end
  if cursor and completed then
    cursor:complete()
  end
end

---@param step { where: string, params: table<string, rebatch.Param>, writer: any }
function Sql:check_step(step)
  if self._options.cursor then
    cursor_rules.check_step(step.where, self._options.cursor, step.params, step.writer)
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
---@field hide_key? boolean Whether to leave the key, which is the query's last column, out of the items.
---@field columns? "infer"
---@field infer? rebatch.InferOptions
---@field cursor? rebatch.CursorOptions Gives only the rows that are new or changed since the job last read.

---Reads a query's rows in the order of a key, and resumes after the last key.
---@param options rebatch.SqlReaderOptions
---@return rebatch.Reader
return function(options)
  check.options("readers.sql", options, {
    query = "string", key = "string|list", args = "table|function?", database = "string|function?", exact = "boolean?",
    cursor = "table?", hide_key = "boolean?",
  })
  if options.cursor then
    cursor_rules.check_options(options.cursor)
  end
  local reader = component.new(Sql, (options.query:gsub("%s+", " ")), options)
  reader._key = names.list("readers.sql", "key", options.key)
  return reader
end

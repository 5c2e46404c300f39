-- A query's rows in the order of a key, a page at a time. No cursor is held between pages.
--
-- What follows a key (a, b) is read as ranges in turn: the same a with a greater b, and then a greater a. An index
-- serves each of those, which is not always so for a comparison of two rows.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local quote = require("rebatch.db.names").quote

local LARGEST_PAGE_BYTES = 32 << 20

---@class rebatch.Position
---@field after? any[] The last key that was given, or its first columns.
---@field blobs? table<integer, true> Which of those are blobs.

---A query's result (csrc/binding/page.c).
---@class rebatch.Page: userdata
---@field limit fun(self: rebatch.Page, bounds: { width: integer, count: integer, exact: boolean? })
---@field given fun(self: rebatch.Page): integer How many rows it has given or passed over.
---@field cell fun(self: rebatch.Page, row: integer, column: integer): any, boolean The value, and whether it is a blob.
---@field hide_last fun(self: rebatch.Page)
---@field omit fun(self: rebatch.Page, known: table<integer, true>) Passes over the rows with those digests.
---@field digests fun(self: rebatch.Page): string Of the flagged rows given or passed over since the last call.
---@field columns fun(self: rebatch.Page): rebatch.Column[]
---@field bytes fun(self: rebatch.Page): integer
---@field close fun(self: rebatch.Page)

---@class rebatch.QueryPlan
---@field sorts boolean No index gives the order, so each page costs as much as all that remain.

---@class rebatch.Keyset
---@field columns rebatch.Column[] The query's, each with a name of its own.
---@field db rebatch.Database
---@field package paging rebatch.Paging
---@field package key string[]
---@field package terms string[] The key's columns, in SQL.
---@field package key_columns rebatch.Column[]
---@field package exact_keys string[] What to select to name them again; empty if their values do.
---@field package places integer[] Where they are in a page.
---@field package source string
---@field package flag? string A condition, whose truth follows the columns in a page.
---@field package arguments table
---@field package plan rebatch.QueryPlan
---@field package rows integer The size of the next page.
---@field package ranges? { condition: string, values: any[] }[] Those that are left; none if a page ended within one.
local Keyset = {}
Keyset.__index = Keyset

---The rows of a page, and the factor by which pages grow where each costs a sort.
Keyset.sizes = { rows = 1000, growth = 8 }

---Stands for a bound value in a condition. No name can hold it.
local MARK = "\0"

---@param problem string
function Keyset:_refuse(problem)
  errors.raise("db", ("readers.sql: the key (%s) %s, so paging by it would lose rows; add a unique column to"
    .. ' "key"'):format(table.concat(self.key, ", "), problem), { fatal = true })
end

---What to call a method of the database with, to run `head`, the query and `tail`.
---@param head string
---@param tail string
---@param values? any[] For the marks in `tail`.
---@return rebatch.Database, string, any ...
function Keyset:_call(head, tail, values)
  local given, count = self.arguments, 0
  local arguments = table.move(given, 1, given.n, 1, { n = given.n })
  tail = tail:gsub(MARK, function()
    count = count + 1
    if given.named then
      given[1]["rebatch_after_" .. count] = assert(values)[count]
      return ":rebatch_after_" .. count
    end
    arguments.n, arguments[arguments.n + 1] = arguments.n + 1, assert(values)[count]
    return "?"
  end)
  return self.db, ("%s %s %s"):format(head, self.source, tail), table.unpack(arguments, 1, arguments.n)
end

---A repeated name gets a number, as SQLite would give it.
function Keyset:_name_columns()
  local empty <close> = core.fetch_page(self:_call("SELECT * FROM", "LIMIT 0"))
  local taken, given, quoted, is_renamed = {}, {}, {}, false
  self.columns = empty:columns()
  for _, column in ipairs(self.columns) do
    taken[column.name] = true
  end
  for index, column in ipairs(self.columns) do
    local name, number = column.name, 0
    while given[name] and taken[column.name] do
      number, is_renamed = number + 1, true
      column.name = ("%s:%d"):format(name, number)
    end
    given[name], taken[column.name], quoted[index] = true, true, quote(column.name)
  end
  self.source = self.source .. (is_renamed and (" (%s)"):format(table.concat(quoted, ", ")) or "")
end

---@param role string
---@param name string
---@return string term The column, in SQL.
---@return integer place Among the columns.
function Keyset:find(role, name)
  local fold, places = database.driver(self.db).folds_case and string.lower or tostring, {}
  for index, column in ipairs(self.columns) do
    places[fold(column.name)] = index
  end
  if not places[fold(name)] then
    errors.raise("db", ('readers.sql: %s "%s" is no column of the query, which must select it; %s')
      :format(role, name, check.suggest(name, places)), { fatal = true })
  end
  return "source." .. quote(name), places[fold(name)]
end

---@param expression string
---@param tail string
---@return any # Its value in the first row.
function Keyset:value(expression, tail)
  return self.db.value(self:_call(("SELECT %s FROM"):format(expression), tail))
end

---@param condition string
---@return string? # The key of some row that meets it, for a message.
function Keyset:key_where(condition)
  local head, words = ("SELECT %s FROM"):format(table.concat(self.terms, ", ")), {}
  local page <close>, count = core.fetch_page(self:_call(head, ("WHERE %s LIMIT 1"):format(condition)))
  for index, name in ipairs(count > 0 and self.key or {}) do
    words[index] = ("%s = %s"):format(name, core.encode_item((page:cell(1, index))))
  end
  return words[1] and table.concat(words, ", ")
end

---@return string? # A name in quotes that is no column, and that the database reads as text.
function Keyset:misread_name()
  return self.paging.misread_name and self.paging.misread_name(self.source, function(source)
    self.db:value(("SELECT 1 FROM %s LIMIT 0"):format(source), table.unpack(self.arguments, 1, self.arguments.n))
  end)
end

function Keyset:_explain()
  local order = ("ORDER BY %s LIMIT %d"):format(table.concat(self.terms, ", "), self.rows + 1)
  local ok, rows = pcall(self.db.query, self:_call(self.paging.explain .. " SELECT * FROM", order))
  if not ok and not self.paging.may_hide_plan then
    error(rows, 0)
  end
  self.plan = ok and self.paging.read_plan(rows) or { sorts = true }
end

---@param key string[]
function Keyset:_find_key(key)
  local paging, is_plain = self.paging, true ---@type rebatch.Paging, boolean?
  for index, name in ipairs(key) do
    self.terms[index], self.places[index] = self:find("the key", name)
    self.key_columns[index] = self.columns[self.places[index]]
    is_plain = is_plain and (not paging.exact_key or paging.is_plain and paging.is_plain(self.key_columns[index]))
  end
  for index, term in ipairs(is_plain and {} or self.terms) do
    self.exact_keys[index] = ("%s AS rebatch_key_%d, "):format(paging.exact_key(term, self.key_columns[index]), index)
    self.places[index] = #self.columns + index
  end
end

---@param db rebatch.Database
---@param query string
---@param arguments table From component.resolve_arguments.
---@param key string[]
---@return rebatch.Keyset
function Keyset.open(db, query, arguments, key)
  local self = setmetatable({
    db = db, paging = database.driver(db).paging, key = key, terms = {}, places = {}, arguments = arguments,
    rows = Keyset.sizes.rows, source = ("(%s\n) AS source"):format((query:gsub(";%s*$", ""))), key_columns = {},
    exact_keys = {},
  }, Keyset)
  self:_name_columns()
  self:_find_key(key)
  -- No page would ever come to those.
  local nulls = ("WHERE %s IS NULL LIMIT 1"):format(table.concat(self.terms, " IS NULL OR "))
  if self.paging.nulls_sort_last and db.value(self:_call("SELECT 1 FROM", nulls)) then
    self:_refuse "is NULL in some row"
  end
  self:_explain()
  return self
end

---@param condition string
---@param flag string A condition for the rows whose digests are wanted.
---@return rebatch.Keyset # Of the rows that meet the first.
function Keyset:narrow(condition, flag)
  local some = setmetatable({
    source = ("(SELECT * FROM %s WHERE %s) AS source"):format(self.source, condition), flag = flag, places = {},
  }, { __index = self })
  for index, place in ipairs(self.places) do
    some.places[index] = place > #self.columns and place + 1 or place
  end
  some:_explain()
  return some
end

---@param position rebatch.Position
---@return { condition: string, values: any[] }[] # The last is to be read first.
function Keyset:_ranges_after(position)
  local ranges, same, same_values = { not position.after and { condition = "", values = {} } or nil }, "WHERE ", {}
  ---@param condition string
  ---@param value any
  ---@return any[]
  local function values_with(condition, value)
    local values = table.move(same_values, 1, #same_values, 1, {})
    for _ in condition:gmatch(MARK) do
      values[#values + 1] = value
    end
    return values
  end
  for index, value in ipairs(position.after or {}) do
    local equal, greater = self.paging.compare(self.terms[index], {
      value = value, is_blob = position.blobs and position.blobs[index], mark = MARK, column = self.key_columns[index],
    }, self.plan)
    for turn = #greater, 1, -1 do
      ranges[#ranges + 1] = { condition = same .. greater[turn], values = values_with(greater[turn], value) }
    end
    same, same_values = same .. equal .. " AND ", values_with(equal, value)
  end
  return ranges
end

---One row more than is used shows a repeat at the page's edge.
---@param range { condition: string, values: any[] }
---@param is_ranked boolean Whether the database is to say which keys it takes for equal.
---@return rebatch.Page page
---@return integer count
function Keyset:_fetch(range, is_ranked)
  local order, exact = table.concat(self.terms, ", "), self.exact_keys
  local head, tail = "SELECT * FROM", ("%s ORDER BY %s LIMIT %d"):format(range.condition, order, self.rows + 1)
  if self.flag then
    head = ("SELECT *, CASE WHEN %s THEN 1 ELSE 0 END AS rebatch_flag FROM"):format(self.flag)
  end
  if is_ranked then
    head = ("SELECT *, %srank() OVER (ORDER BY %s) AS rebatch_rank FROM (%s"):format(table.concat(exact), order, head)
    tail = tail .. ") AS source ORDER BY rebatch_rank"
  end
  local page, count = core.fetch_page(self:_call(head, tail, range.values))
  if (self.flag or exact[1]) and #page:columns() ~= #self.columns + (self.flag and 1 or 0) + #exact
    + (is_ranked and 1 or 0) then
    errors.raise("db", "readers.sql: the query's columns have changed while it was read; restart to go on with the new"
      .. " ones", { fatal = true })
  end
  local fault, row = page:check_keys(self.places, is_ranked)
  if fault == "null" then
    self:_refuse "is NULL in some row"
  elseif fault == "duplicate" then
    self:_refuse("has a duplicate, at " .. core.encode_item((page:cell(row, self.places[1]))))
  elseif fault then
    page:close()
    return self:_fetch(range, true)
  end
  return page, count
end

---A key that is not read as it is stored may lead back to the same page for ever.
---@param page rebatch.Page A full one.
---@param position rebatch.Position
function Keyset:_check_progress(page, position)
  for index, place in ipairs(self.places) do
    local value, is_blob = page:cell(self.rows, place)
    if value ~= (position.after or {})[index] or (is_blob or nil) ~= (position.blobs or {})[index] then
      return
    end
  end
  errors.raise("db", ("readers.sql: the rows after the key %s include that key, so it is not read as it is stored;"
    .. ' mend its character set, or choose another "key"'):format(core.encode_item(position.after[1])),
    { fatal = true })
end

---@param position rebatch.Position At the end of the page before, if there was one.
---@param exact? boolean
---@return rebatch.Page? page None after the last.
function Keyset:next_page(position, exact)
  self.ranges = self.ranges or self:_ranges_after(position)
  while #self.ranges > 0 do
    local page, count = self:_fetch(self.ranges[#self.ranges], #self.exact_keys > 0)
    self.ranges[#self.ranges] = nil
    page:limit { width = #self.columns, count = math.min(count, self.rows), exact = exact }
    if count > self.rows then
      self:_check_progress(page, position)
      local fitting = math.max(Keyset.sizes.rows, LARGEST_PAGE_BYTES * count // page:bytes())
      self.ranges, self.rows = nil, self.plan.sorts and math.min(self.rows * Keyset.sizes.growth, fitting) or self.rows
    end
    if count > 0 then
      return page
    end
    page:close()
  end
end

---@param page rebatch.Page
---@return rebatch.Position? # None if the page has given no row.
function Keyset:position_in(page)
  local row, position = page:given(), { after = {} }
  for index, place in ipairs(row > 0 and self.places or {}) do
    local value, is_blob = page:cell(row, place)
    position.after[index] = value
    if is_blob then
      position.blobs = position.blobs or {}
      position.blobs[index] = true
    end
  end
  return row > 0 and position or nil
end

return Keyset

-- Typed columns, as readers.csv and readers.fixed declare them.

local check = require "rebatch.define.check"
local component = require "rebatch.component"

---@alias rebatch.ColumnType "string"|"integer"|"number"|"boolean"|"date"

---@class rebatch.ColumnOptions
---@field name? string Needed where the columns are a list.
---@field type? rebatch.ColumnType "string" by default.
---@field format? string A date's form, such as "%d/%m/%Y".
---@field required? boolean An empty cell is an error.

---@class rebatch.CellOptions: rebatch.InputOptions
---@field decimal? "."|"," The decimal mark.
---@field thousands? string The mark between groups of digits.
---@field null? string|string[] Cells that stand for no value.
---@field trim? boolean Whether to drop the spaces round a value.

local columns = {}

columns.SHAPES = { decimal = "name?", thousands = "name?", null = "string|list?", trim = "boolean?" }

local COLUMN_SHAPES = { name = "string", type = "string?", format = "name?", required = "boolean?" }
local TYPES = { string = true, integer = true, number = true, boolean = true, date = true }
local DATE_WORDS =
  { YYYY = "%Y", YY = "%y", MMMM = "%B", MMM = "%b", MM = "%m", M = "%m", DD = "%d", D = "%d" }

---@param where string
---@param format string In the style of strptime, or of "DD/MM/YYYY".
---@return string
local function date_format(where, format)
  local parts = format
  if not format:find "%%" then
    parts = format:upper():gsub("Y+", DATE_WORDS):gsub("M+", DATE_WORDS):gsub("D+", DATE_WORDS)
  end
  local is_whole = parts:find "%%[Yy]" and parts:find "%%[mbB]" and parts:find "%%d"
  if not is_whole or parts:gsub("%%[YymbBdHMS]", ""):find "%%" then
    check.fail(where, '"format" must give a year, month and day with %%Y %%y %%m %%b %%B %%d, and may have'
      .. ' %%H %%M %%S; "%s" does not', format)
  end
  return parts
end

---@param where string
---@param column table
---@param more_shapes table<string, string>
local function check_column(where, column, more_shapes)
  check.options(where, column, component.merge({}, COLUMN_SHAPES, more_shapes))
  column.type = column.type or "string"
  if not TYPES[column.type] then
    check.fail(where, 'unknown type "%s"; %s', column.type, check.suggest(column.type, TYPES))
  elseif column.format and column.type ~= "date" then
    check.fail(where, '"format" is for a column of type "date"; numbers take `decimal` and `thousands`')
  end
  column.format = column.format and date_format(where, column.format)
  column.empty_is_nil = true
end

---Checks the `columns` option, a map by name or a list, and copies it into a list.
---@param where string
---@param declared table
---@param shapes table<string, string> A column's keys beyond rebatch.ColumnOptions.
---@param positional string[] The keys that a column's first unnamed entries stand for.
---@return table[] list
---@return boolean is_ordered Whether it was a list already.
function columns.declare(where, declared, shapes, positional)
  local is_list, list, seen = check.is_list(declared), {}, {}
  for index, sorted_key in ipairs(check.sorted_keys(declared)) do
    local key = is_list and index or sorted_key
    local place = ("%s: columns[%s]"):format(where, check.show(key))
    local given = declared[key]
    check.value(place, "column", given, "string|table")
    given = type(given) == "table" and given or { [is_list and "name" or "type"] = given }
    local column = { name = not is_list and key or nil }
    for field, value in pairs(given) do
      column[positional[field] or field] = value
    end
    check_column(place, column, shapes)
    if seen[column.name] then
      check.fail(place, 'the name "%s" is taken by another column', column.name)
    end
    list[index], seen[column.name] = column, true
  end
  if #list == 0 then
    check.fail(where, '"columns" is empty; name at least one')
  end
  return list, is_list
end

---Puts columns in the order that they have in the file.
---@param list table[]
function columns.sort(list)
  table.sort(list, function(a, b) return a.from < b.from or a.from == b.from and a.name < b.name end)
end

---Checks how cells are spelled, and gives that as the start of a parser's layout.
---@param where string
---@param options table rebatch.CellOptions, with `columns` or without.
---@return table
function columns.layout(where, options)
  local thousands, null = options.thousands, options.null
  local decimal = options.decimal or thousands == "." and "," or "."
  if decimal ~= "." and decimal ~= "," then
    check.fail(where, '"decimal" must be "." or ",", not "%s"', decimal)
  elseif thousands and (thousands == decimal or thousands:find "[%w+-]") then
    check.fail(where, '"thousands" must be a mark other than the decimal one, not "%s"', thousands)
  end
  local nulls = type(null) == "table" and table.move(null, 1, #null, 1, {}) or { null }
  for index, spelling in ipairs(nulls) do
    check.value(where, ("null[%d]"):format(index), spelling, "string")
  end
  local trim = options.trim or options.trim == nil and options.columns ~= nil
  return { decimal = decimal, thousands = thousands, nulls = nulls, trim = trim }
end

---A reader's `_columns` method.
---@param reader table
---@return rebatch.Column[]
function columns.describe(reader)
  local list = {}
  for index, column in ipairs(reader._layout and reader._layout.columns or {}) do
    local filled = reader._parser and reader._parser:is_filled(index)
    if filled or not column.is_spare then
      list[#list + 1] = { name = column.name, type = column.type, filled = filled }
    end
  end
  return list
end

return columns

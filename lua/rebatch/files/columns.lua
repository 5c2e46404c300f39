-- Typed columns, as readers.csv and readers.fixed declare them.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"

---@alias rebatch.ColumnType "string"|"integer"|"number"|"boolean"|"date"|"decimal"|"timestamp"|"blob"|"json"

---@class rebatch.ColumnOptions
---@field name? string Needed where the columns are a list.
---@field type? rebatch.ColumnType "string" by default.
---@field format? string The form of a date or timestamp, such as "%d/%m/%Y"; "hex" or "base64" for a blob.
---@field first_year? integer The first that %y can stand for; 1969.
---@field zone? string Of a timestamp that has no offset, such as "Europe/Berlin".
---@field ambiguous? "earlier"|"later" Which to take of a local time that occurs twice.
---@field scale? integer A decimal's places.
---@field round? "half_up"|"half_even"|"down" What to do with more.
---@field decimal? "."|","
---@field thousands? string
---@field required? boolean An empty cell is an error.

---@class rebatch.CellOptions: rebatch.InputOptions
---@field decimal? "."|"," The decimal mark.
---@field thousands? string The mark between groups of digits.
---@field null? string|string[] Cells that stand for no value.
---@field trim? boolean Whether to drop the spaces round a value.

local columns = {}

columns.SHAPES = { decimal = "name?", thousands = "name?", null = "string|list?", trim = "boolean?" }

local COLUMN_SHAPES = {
  name = "string", type = "string?", format = "name?", required = "boolean?", first_year = "positive?",
  zone = "name?", ambiguous = "string?", scale = "count?", round = "string?", decimal = "name?", thousands = "name?",
}
-- Each type, and the keys that are for it alone.
local TYPES = {
  string = {}, boolean = {}, json = {}, blob = { format = true },
  integer = { decimal = true, thousands = true }, number = { decimal = true, thousands = true, implied = true },
  decimal = { decimal = true, thousands = true, scale = true, round = true, implied = true },
  date = { format = true, first_year = true },
  timestamp = { format = true, first_year = true, zone = true, ambiguous = true },
}
local MOST_PLACES = 1000
local DATE_WORDS =
  { YYYY = "%Y", YY = "%y", MMMM = "%B", MMM = "%b", MM = "%m", M = "%m", DD = "%d", D = "%d" }

---@param where string
---@param column table
---@return string # Its format in the style of strptime. A date's may be given as "DD/MM/YYYY".
local function time_format(where, column)
  local parts = column.format
  if not parts:find "%%" and column.type == "date" then
    parts = parts:upper():gsub("Y+", DATE_WORDS):gsub("M+", DATE_WORDS):gsub("D+", DATE_WORDS)
  end
  local is_whole = parts:find "%%[Yy]" and parts:find "%%[mbB]" and parts:find "%%d"
  if not is_whole or parts:gsub("%%[YymbBdHIpMSfz]", ""):find "%%" then
    check.fail(where, '"format" must give a year, month and day with %%Y %%y %%m %%b %%B %%d, and may have'
      .. ' %%H %%I %%p %%M %%S %%f %%z; "%s" does not', column.format)
  elseif (parts:find "%%I" ~= nil) ~= (parts:find "%%p" ~= nil) then
    check.fail(where, '"format" needs both %%I and %%p for a clock of twelve hours, or else %%H')
  end
  for _, codes in ipairs { "Yy", "mbB", "d", "HI", "p", "M", "S", "f", "z" } do
    local first, second = parts:match(("(%%%%[%s]).*(%%%%[%s])"):format(codes, codes))
    if first then
      check.fail(where, '"format" gives one part twice, by %s and %s; %%m is the month, and %%M the minute', first,
        second)
    end
  end
  return parts
end

---@param where string
---@param column table
local function check_keys_fit_type(where, column)
  for _, key in ipairs(check.sorted_keys(column)) do
    local owners = {}
    for _, name in ipairs(check.sorted_keys(TYPES)) do
      owners[#owners + 1] = TYPES[name][key] and name or nil
    end
    if owners[1] and not TYPES[column.type][key] then
      check.fail(where, '"%s" is for a column of type "%s"', key, table.concat(owners, '" or "'))
    end
  end
end

---@param where string
---@param column table
---@param more_shapes table<string, string>
local function check_column(where, column, more_shapes)
  check.options(where, column, component.merge({}, COLUMN_SHAPES, more_shapes))
  column.type = column.type or "string"
  if not TYPES[column.type] then
    check.fail(where, 'unknown type "%s"; %s', column.type, check.suggest(column.type, TYPES))
  end
  check_keys_fit_type(where, column)
  check.choice(where, "round", column.round, { "half_up", "half_even", "down" })
  check.choice(where, "ambiguous", column.ambiguous, { "earlier", "later" })
  if column.zone and not core.is_zone(column.zone) then
    check.fail(where, 'unknown zone "%s"; give one of tzdata\'s, such as "Europe/Berlin" or "UTC"', column.zone)
  elseif column.ambiguous and not column.zone or column.round and not column.scale then
    check.fail(where, column.round and '"round" needs a "scale" to round to' or '"ambiguous" needs a "zone"')
  elseif (column.scale or 0) > MOST_PLACES or (column.first_year or 1) > 9900 then
    check.fail(where, column.scale and '"scale" can be at most 1000' or '"first_year" can be at most 9900')
  elseif (column.implied or 0) > MOST_PLACES then
    check.fail(where, '"implied" can be at most 1000')
  elseif column.type == "blob" then
    check.choice(where, "format", column.format, { "hex", "base64" })
  elseif column.format then
    column.format = time_format(where, column)
  end
  column.empty_is_nil = true
end

---The decimal and thousands marks of a column: its own, or else the reader's.
---@param where string
---@param column table
---@param options table
---@return string decimal
---@return string? thousands
function columns.marks(where, column, options)
  local thousands = column.thousands or options.thousands ~= column.decimal and options.thousands or nil
  local decimal = column.decimal or options.decimal ~= thousands and options.decimal or thousands == "." and "," or "."
  if decimal ~= "." and decimal ~= "," then
    check.fail(where, '"decimal" must be "." or ",", not "%s"', decimal)
  elseif thousands and (thousands == decimal or thousands:find "[%w+-]") then
    check.fail(where, '"thousands" must be a mark other than the decimal one, not "%s"', thousands)
  end
  return decimal, thousands
end

---Checks the `columns` option, a map by name or a list, and copies it into a list.
---@param where string
---@param declared table
---@param shapes table<string, string> A column's keys beyond rebatch.ColumnOptions.
---@param positional string[] The keys that a column's first unnamed entries stand for.
---@param options table The reader's.
---@return table[] list
---@return boolean is_ordered Whether it was a list already.
function columns.declare(where, declared, shapes, positional, options)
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
    columns.marks(place, column, options)
    column.has_unsaid_marks = not (column.decimal or column.thousands or options.decimal or options.thousands)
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
  local null = options.null
  columns.marks(where, options, {})
  local nulls = type(null) == "table" and table.move(null, 1, #null, 1, {}) or { null }
  for index, spelling in ipairs(nulls) do
    check.value(where, ("null[%d]"):format(index), spelling, "string")
  end
  local trim = options.trim or options.trim == nil and (options.columns or options.layouts) ~= nil
  return { nulls = nulls, trim = trim, doubts = {} }
end

---A column that a trailing separator may have made counts only once it has had a value.
---@param layout table
---@param parser any
---@return rebatch.Column[]
function columns.describe(layout, parser)
  local list = {}
  for index, column in ipairs(layout.columns) do
    if not column.is_spare or parser:is_filled(index) then
      local zoned = column.zone ~= nil or (column.format or ""):find "%%z" ~= nil
      list[#list + 1] = { name = column.name, type = column.type ~= "any" and column.type or nil,
        zoned = zoned and column.type == "timestamp" or nil }
    end
  end
  return list
end

---Adds the fields of a reader's option `source` to its schema.
---@param schema rebatch.Column[]
---@param source? table<string, string>
---@return rebatch.Column[] schema
function columns.add_source(schema, source)
  for _, part in ipairs { "path", "file", "line" } do
    local name = source and source[part]
    schema[#schema + 1] = name and { name = name, type = part == "line" and "integer" or "string" }
  end
  return schema
end

return columns

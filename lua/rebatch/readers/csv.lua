-- Reads CSV as people save it.

local check = require "rebatch.define.check"
local check_delimiter = require "rebatch.files.check_delimiter"
local columns = require "rebatch.files.columns"
local header_search = require "rebatch.files.header_search"
local headings = require "rebatch.files.headings"
local input = require "rebatch.files.input"
local paths = require "rebatch.files.paths"

---@class rebatch.CsvColumn: rebatch.ColumnOptions
---@field header? string Its name in the file, where that differs.

---@class rebatch.CsvReaderOptions: rebatch.CellOptions
---@field columns? table<string, rebatch.ColumnType|rebatch.CsvColumn>|(string|rebatch.CsvColumn)[]
---@field delimiter? string Judged from the header by default.
---@field header? boolean|string[] False, or the fields' names, for a file that has no header.

local SHAPES = { columns = "table?", delimiter = "string?", header = "boolean|list?" }

local Csv = input.class "csv"

---Sets how many fields a record may have. A trailing separator adds one that holds nothing, to the
---header, the records or both; the first record tells it from a field too many.
---@param layout table
---@param names string[]
---@param first string[]
local function allow_trailing_separators(layout, names, first)
  local fewest, most = #names, #first
  while fewest > 1 and not (names[fewest] .. (first[fewest] or "")):find "[^ \t]" do
    fewest = fewest - 1
  end
  if most ~= #names + 1 or first[most] ~= "" then
    most = #names
  end
  layout.header_fields, layout.fewest_fields, layout.most_fields = #names, fewest, most
  for _, column in ipairs(layout.columns) do
    if column.from > fewest and not column.empty_is_nil then
      column.is_spare, column.empty_is_nil = true, true
    end
  end
end

---A spreadsheet pads a title with separators, so that it would pass for a header of unnamed columns.
---@param names string[]
---@param first string[]
---@return boolean
local function looks_like_title(names, first)
  if #names < 3 or table.concat(names, "", 2):find "[^ \t]" then
    return false
  end
  for index = 1, #names do
    if not (first[index] or ""):find "^[ \t]*[%a_\x80-\xFF]" then
      return false
    end
  end
  return true
end

---@param search rebatch.HeaderSearch
---@return string delimiter
---@return string[] names
---@return string[] first The first record's fields.
function Csv:_read_header(search)
  local declared = self._declared
  local row = declared and search:row_with(declared) or not declared and search:first_row ","
    or paths.fail("parse", self._path, " is empty: no headers were found in it")
  ---@cast row rebatch.HeaderRow
  if declared then
    headings.locate(self._path, declared, row.fields)
  elseif row.raw:find("\0", 1, true) then -- a field's name ends there, so two could become one
    paths.fail("parse", self._path, ", line %d: a heading holds a NUL; remove it, or declare `columns` with"
      .. " their `header`", search.parser:origin())
  end
  self._header = row.raw
  local first = search:pass_header(row) or {}
  if not declared and not self._options.skip_lines and looks_like_title(row.fields, first) then
    local line = search.parser:origin()
    paths.fail("parse", self._path, ", line %d looks like the header, and %s above it like a title. If so,"
      .. " set skip_lines = %d or declare `columns`; if not, set skip_lines = 0", line,
      headings.list { row.fields[1] }, line - 1)
  end
  return row.delimiter, row.fields, first
end

---As `_read_header`, for a file that has none.
---@param search rebatch.HeaderSearch
---@return string, string[], string[]
function Csv:_invent_header(search)
  local given, declared = self._options.header, self._declared or {}
  local width = #(given or declared)
  local row = search:first_row(width == 1 and "" or ",")
    or paths.fail("parse", self._path, " is empty: no records were found in it")
  ---@cast row rebatch.HeaderRow
  if given then
    headings.locate(self._path, declared, given)
    return row.delimiter, given, row.fields
  end
  local names = {}
  for index = 1, math.max(width, #row.fields) do
    names[index] = "column_" .. index
  end
  for index, column in ipairs(declared) do
    column.from = index
  end
  return row.delimiter, names, row.fields
end

---@param parser any
function Csv:_prepare(parser)
  local options = self._options
  local layout = columns.layout(self._where, options)
  local search = header_search { parser = parser, path = self._path, trim = layout.trim,
    delimiter = options.delimiter, comment = options.comment }
  search:skip(options.skip_lines or 0)
  local has_header = options.header == nil or options.header == true
  local delimiter, names, first = (has_header and self._read_header or self._invent_header)(self, search)
  layout.delimiter, layout.header = delimiter, has_header and self._header or nil
  layout.columns = self._declared or headings.all_columns(names, layout.trim)
  if not self._is_ordered then
    columns.sort(layout.columns)
  end
  allow_trailing_separators(layout, names, first)
  self:_lay_out(layout)
end

---Reads the records of a CSV file: all fields as strings, or the typed `columns`.
---@param options rebatch.CsvReaderOptions
---@return rebatch.Reader
return function(options)
  local where = Csv._where
  local reader = input.new(Csv, options, columns.SHAPES, SHAPES)
  columns.layout(where, options)
  check_delimiter(where, options.delimiter)
  local names = options.header
  if type(names) == "table" then
    for index = 1, math.max(#names, 1) do
      check.value(where, ("header[%d]"):format(index), names[index], "string")
    end
  end
  if options.columns then
    reader._declared, reader._is_ordered =
      columns.declare(where, options.columns, { header = "string?" }, { "type" }, options)
    if names == false and not reader._is_ordered and #reader._declared > 1 then
      check.fail(where, "with no header, the columns need an order: give `header` the fields' names, as in"
        .. ' header = { "id", "name" }, or make `columns` a list')
    end
  end
  return reader
end

-- Reads CSV as people save it.

local check = require "rebatch.define.check"
local check_delimiter = require "rebatch.files.check_delimiter"
local columns = require "rebatch.files.columns"
local header_doubts = require "rebatch.files.header_doubts"
local header_search = require "rebatch.files.header_search"
local headings = require "rebatch.files.headings"
local input = require "rebatch.files.input"
local layouts = require "rebatch.files.layouts"
local paths = require "rebatch.files.paths"

---@class rebatch.CsvColumn: rebatch.ColumnOptions
---@field header? string Its name in the file, where that differs.

---@class rebatch.CsvReaderOptions: rebatch.CellOptions
---@field columns? table<string, rebatch.ColumnType|rebatch.CsvColumn>|(string|rebatch.CsvColumn)[]|"infer"
---@field layouts? table<string, (string|rebatch.CsvColumn)[]> Columns for each kind of record, by its first field.
---@field delimiter? string Judged from the header by default.
---@field header? boolean|string[] False, or the fields' names, for a file that has no header.
---@field quote? string|false What encloses a field; '"' by default.
---@field escape? string What makes the quote, delimiter or line end after it text.
---@field quoted_null? boolean Whether a spelling of `null` in quotes is still no value; true.
---@field repeated_header? "skip"|"keep" What to do with a later line that is the same as the header.
---@field require_line_end? boolean Whether a last line without its end means that the file is cut short.

local SHAPES = {
  columns = "table?", delimiter = "string?", header = "boolean|list?", quote = "string|boolean?", escape = "string?",
  quoted_null = "boolean?", require_line_end = "boolean?", layouts = "table?", repeated_header = "string?",
}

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
---@param row rebatch.HeaderRow The file's first. The parser is before the records.
---@param line integer
---@param first string[]? The first record, if `row` is the header.
function Csv:_doubt_top(search, row, line, first)
  local options = self._options
  local below = header_doubts.sample(search, row.delimiter)
  if #row.fields == 1 and not search.delimiter then
    self:_doubt("delimiter", line, header_doubts.one_column(below) or header_doubts.fixed_width(row.raw, below))
  end
  if first and options.header == nil then
    self:_doubt("title", line, not options.skip_lines and header_doubts.title(row.fields, below) or nil)
    self:_doubt("header", line, header_doubts.data(row.fields, first))
  end
  if first and options.trim == nil and options.quote == nil then
    self:_doubt("space_before_quote", line, header_doubts.space_before_quote(row))
  end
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
  self._heading_line = row.raw
  local header_line = search.parser:origin()
  local first = search:pass_header(row) or {}
  if not declared and not self._options.skip_lines and looks_like_title(row.fields, first) then
    local line = search.parser:origin()
    paths.fail("parse", self._path, ", line %d looks like the header, and %s above it like a title. If so,"
      .. " set skip_lines = %d or declare `columns`; if not, set skip_lines = 0", line,
      headings.list { row.fields[1] }, line - 1)
  elseif not declared then
    self:_doubt_top(search, row, header_line, first)
  end
  return row.delimiter, row.fields, first
end

---As `_read_header`, for a file that has none.
---@param search rebatch.HeaderSearch
---@return string, string[], string[]
function Csv:_invent_header(search)
  local options = self._options
  local given, declared = options.header, self._declared or {}
  local width = #(given or declared)
  local row = search:first_row(width == 1 and "" or ",", width > 1 and width or nil)
    or paths.fail("parse", self._path, " is empty: no records were found in it")
  ---@cast row rebatch.HeaderRow
  if width == 0 then
    self:_doubt_top(search, row, (search.parser:origin()))
  elseif given then
    self:_doubt("header", (search.parser:origin()), options.repeated_header ~= "keep"
      and header_doubts.same_names(given, row.fields) or nil)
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

---What must come before records of this file, for this reader to read them from another.
---@param search rebatch.HeaderSearch
---@param delimiter string
---@return string?
function Csv:_preamble(search, delimiter)
  -- With no header, the delimiter would be judged anew from some other record.
  local is_judged = not self._heading_line and not search.delimiter and delimiter ~= "," and delimiter ~= ""
  local hint = (search.hint or is_judged) and ("sep=%s\n"):format(delimiter) or ""
  local text = (self._header or "") .. hint .. (self._heading_line or "")
  return text ~= "" and text or nil
end

---The doubts about records that the options leave open.
---@param layout table
---@return table<string, boolean>
function Csv:_open_doubts(layout)
  local options, has_plain_integers = self._options, false
  for _, column in ipairs(layout.columns) do
    has_plain_integers = has_plain_integers or column.type == "integer" and column.has_unsaid_marks
  end
  return {
    quoted_rows = layout.delimiter == "\t" and options.quote == nil,
    space_before_quote = options.trim == nil and options.quote == nil,
    repeated_header = options.repeated_header == nil,
    unnamed_field = self._declared ~= nil and self._heading_line ~= nil and layout.fewest_fields < layout.header_fields,
    thousands = layout.delimiter == ";" and has_plain_integers,
    quoted_null = options.null ~= nil and options.quoted_null == nil and not (self._heading_line or ""):find '^"',
  }
end

---@param search rebatch.HeaderSearch
---@param layout table
function Csv:_find_columns(search, layout)
  local options, head = self._options, search.parser:glance()
  local has_header = options.header == nil or options.header == true
  local ok, delimiter, names, first = pcall(has_header and self._read_header or self._invent_header, self, search)
  -- Any line passes for a header. With more options, JSON or XML may be meant as a title or as a field's text.
  if not ok or has_header and not (self._declared or options.comment or options.delimiter) then
    self:_refuse_other_format(head)
  end
  local _ = ok or error(delimiter, 0)
  layout.delimiter, layout.columns = delimiter, self._declared or headings.all_columns(names, layout.trim)
  if not self._is_ordered then
    columns.sort(layout.columns)
  end
  allow_trailing_separators(layout, names, first)
end

---@param parser any
function Csv:_prepare(parser)
  local options = self._options
  local layout = columns.layout(self._where, options)
  local search = header_search { parser = parser, path = self._path, trim = layout.trim,
    delimiter = options.delimiter, comment = options.comment, quote = self._cutting.quote }
  self:_skip_lines(function(line) search:take_hint(line) end)
  if self._kinds then
    local row = search:first_row "," or paths.fail("parse", self._path, " is empty: no records were found in it")
    ---@cast row rebatch.HeaderRow
    layout.delimiter, layout.columns, layout.kinds = row.delimiter, self._declared, self._kinds
  else
    self:_find_columns(search, layout)
  end
  self._header = self:_preamble(search, layout.delimiter)
  for _, column in ipairs(layout.columns) do
    column.quoted_is_text = options.quoted_null == false and column.type == "string" and not column.is_spare
  end
  layout.heading = self._heading_line and self._heading_line:gsub("[\r\n]+$", "")
  layout.skips_heading = options.repeated_header == "skip"
  layout.doubts = self:_open_doubts(layout)
  self:_lay_out(layout)
end

---@return string? # What parts the fields of the open file.
function Csv:delimiter()
  return self._layout and self._layout.delimiter
end

---@param where string
---@param options rebatch.CsvReaderOptions
---@return table
local function check_cutting(where, options)
  for _, key in ipairs { "quote", "escape" } do
    local mark = options[key]
    if mark and (mark == true or not mark:find "^%p$" or (options.delimiter or ",;|"):find(mark, 1, true)) then
      check.fail(where, '"%s" must be one punctuation mark that cannot be the delimiter%s; not %s', key,
        key == "quote" and ", or false" or "", check.show(mark))
    end
  end
  local quote = options.quote or options.quote == nil and '"' or ""
  local escape = options.escape ~= quote and options.escape or nil -- doubling needs no option
  return { quote = quote, escape = escape, require_line_end = options.require_line_end }
end

---@param options rebatch.CsvReaderOptions
---@return table[] columns
---@return table[] kinds
local function declare_layouts(options)
  if options.header then
    check.fail(Csv._where, 'a file with "layouts" has no `header`; pass over a title with `skip_lines`')
  end
  return layouts.declare(Csv._where, options, function(where, declared)
    local list, is_ordered = columns.declare(where, declared, {}, { "type" }, options)
    if not is_ordered then
      check.fail(where, 'the columns need an order; list them from the first field, as in { "kind", "name" }')
    end
    for index, column in ipairs(list) do
      column.from = index
    end
    return list
  end)
end

---Reads the records of a CSV file: all fields as strings, or the typed `columns`.
---@param options rebatch.CsvReaderOptions
---@return rebatch.Reader
return function(options)
  local where = Csv._where
  local reader = input.new(Csv, options, columns.SHAPES, SHAPES)
  columns.layout(where, options)
  check_delimiter(where, options.delimiter)
  check.choice(where, "repeated_header", options.repeated_header, { "skip", "keep" })
  reader._cutting = check_cutting(where, options)
  local names = options.header
  if type(names) == "table" then
    for index = 1, math.max(#names, 1) do
      check.value(where, ("header[%d]"):format(index), names[index], "string")
    end
  end
  if options.layouts then
    reader._declared, reader._kinds = declare_layouts(options)
    reader._claims = { header = "none" }
  elseif options.columns then
    reader._declared, reader._is_ordered =
      columns.declare(where, options.columns --[[@as table]], { header = "string?" }, { "type" }, options)
    if names == false and not reader._is_ordered and #reader._declared > 1 then
      check.fail(where, "with no header, the columns need an order: give `header` the fields' names, as in"
        .. ' header = { "id", "name" }, or make `columns` a list')
    end
  end
  return reader
end

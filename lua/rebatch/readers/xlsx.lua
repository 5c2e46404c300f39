-- Reads a sheet of an Excel workbook.

local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local errors = require "rebatch.errors"
local header_doubts = require "rebatch.files.header_doubts"
local headings = require "rebatch.files.headings"
local input = require "rebatch.files.input"
local modules = require "rebatch.modules"
local paths = require "rebatch.files.paths"

---@class rebatch.XlsxReaderOptions: rebatch.CellOptions
---@field sheet? string|integer Its name or position. By default the only one that holds anything.
---@field columns? table<string, rebatch.ColumnType|rebatch.CsvColumn>|(string|rebatch.CsvColumn)[]|"infer"
---@field header? boolean|string[] False, or the fields' names, for a sheet that has no header.
---@field repeated_header? "skip"|"keep" What to do with a later row that is the same as the header.
---@field max_strings_bytes? integer Of the workbook's different texts, which are held in memory; 128 MiB.

---The texts of a row's cells.
---@class rebatch.SheetRow
---@field [integer] string
---@field line integer
---@field is_typed boolean[] Whether a cell holds something other than text.

local SHAPES = {
  sheet = "name|positive?", columns = "table?", header = "boolean|list?", max_strings_bytes = "positive?",
  repeated_header = "string?",
}
local ROWS_JUDGED, MOST_TITLES = 101, 10

local Xlsx = input.class "xlsx"

---@param row rebatch.SheetRow
---@return integer filled How many cells hold anything.
---@return boolean is_text Whether all of those are text.
local function measure(row)
  local filled, is_text = 0, true
  for index, text in ipairs(row) do
    filled, is_text = filled + (text:find "%S" and 1 or 0), is_text and not row.is_typed[index]
  end
  return filled, is_text
end

---A title is a row of one cell, merged or not, above a table of several columns.
---@param rows rebatch.SheetRow[]
---@return integer # The header's place among them.
local function below_titles(rows)
  local first, wide = nil, 0
  for index, row in ipairs(rows) do
    if measure(row) > 1 then
      first, wide = first or index, wide + 1
    end
  end
  return first and first <= MOST_TITLES + 1 and 2 * wide > #rows - first + 1 and first or 1
end

---Whether a row is text, and has an empty row above it or a heading over cells that are mostly no text.
---@param rows rebatch.SheetRow[]
---@param at integer Over 1.
---@return boolean
local function is_plainly_header(rows, at)
  local row, _, is_text = rows[at], measure(rows[at])
  for column, heading in ipairs(is_text and row or {}) do
    local lead = 0
    for index = at + 1, #rows do
      lead = lead + (rows[index].is_typed[column] and 1 or (rows[index][column] or "") ~= "" and -1 or 0)
    end
    if lead > 0 and heading ~= "" then
      return true
    end
  end
  return is_text and row.line > rows[at - 1].line + 1
end

---@param row rebatch.SheetRow
---@return string # A letter for each cell, which says whether it is empty, text or other.
local function shape_of(row)
  local letters = {}
  for index, text in ipairs(row) do
    letters[index] = row.is_typed[index] and "n" or text:find "%S" and "t" or "-"
  end
  return table.concat(letters)
end

---The rows above a header that `columns` found may be records, as where a sheet was sorted with its header.
---@param rows rebatch.SheetRow[]
---@param at integer
function Xlsx:_doubt_rows_above(rows, at)
  local shapes = {}
  for index = at + 1, #rows do
    shapes[shape_of(rows[index])] = measure(rows[index]) > 1
  end
  for index = 1, at - 1 do
    if shapes[shape_of(rows[index])] or index == at - 1 and at == #rows and measure(rows[index]) > 1 then
      return self:_doubt("title", rows[at].line, ("this row is the header, but row %d above it looks like a record and"
        .. " is left out; move the header up, or set skip_lines = %d"):format(rows[index].line, rows[at].line - 1))
    end
  end
end

---@param rows rebatch.SheetRow[]
---@param at integer
function Xlsx:_doubt_header(rows, at)
  local filled, is_text = measure(rows[at])
  for index = at + 1, math.min(#rows, at + MOST_TITLES) do
    local its_filled, is_words = measure(rows[index])
    local is_apart, is_next = rows[index].line > rows[index - 1].line + 1, index == at + 1
    local is_wider = its_filled > filled
      and (not is_text or its_filled > filled + 1 or is_apart or is_next and #rows[index] > #rows[at])
    local is_of_list = is_next and is_apart and filled == 1 and at < #rows - 1
    if is_words and self._options.skip_lines == nil and (is_wider or is_of_list) then
      return self:_doubt("title", rows[at].line, ("this row is taken for the header, but row %d looks more like it; if"
        .. " so, set skip_lines = %d, and if not, header = true"):format(rows[index].line, rows[index].line - 1))
    end
  end
  if not is_text then
    self:_doubt("header", rows[at].line, "this row is taken for the header, but holds more than text; set `header` to"
      .. " false or to the names if it is a record, `skip_lines` if it is a title, or else header = true")
  end
end

---@param rows rebatch.SheetRow[]
---@return integer
function Xlsx:_find_header(rows)
  if self._declared then
    local closest, fewest_missing = 1, math.huge
    for index, row in ipairs(rows) do
      local missing = #headings.match(self._declared, row)
      if missing < fewest_missing then
        closest, fewest_missing = index, missing
      end
    end
    if fewest_missing == 0 then
      self:_doubt_rows_above(rows, closest)
    end
    return closest
  end
  local at = self._options.skip_lines and 1 or below_titles(rows)
  if at > 1 and not is_plainly_header(rows, at) then
    self:_doubt("title", rows[at].line, ("this row is taken for the header, and the %s above it for a title; if that is"
      .. " right, set skip_lines = %d, and if row %d is the header, skip_lines = %d"):format(
      at == 2 and "row" or at - 1 .. " rows", rows[at].line - 1, rows[1].line, rows[1].line - 1))
  elseif self._options.header == nil then
    self:_doubt_header(rows, at)
  end
  return at
end

---A column for each heading, and for whatever else the first rows fill.
---@param names string[]
---@param rows rebatch.SheetRow[]
---@param trim boolean
---@return table[]
local function all_columns(names, rows, trim)
  local widened, is_used, list = table.move(names, 1, #names, 1, {}), {}, {}
  for _, row in ipairs { names, table.unpack(rows) } do
    for index, text in ipairs(row) do
      widened[index], is_used[index] = widened[index] or "", is_used[index] or text ~= ""
    end
  end
  for index, column in ipairs(headings.all_columns(widened, trim)) do
    column.type, column.empty_is_nil = "any", true
    list[#list + 1] = is_used[index] and column or nil
  end
  return list
end

---@param count integer
---@return string? # The last of them, as CSV.
function Xlsx:_pass_rows(count)
  local last
  for _ = 1, count do
    local fields, raw = self._parser:peek_fields(",", false)
    if not fields or not raw then
      return raw and error(raw, 0)
    end
    self._parser:pass()
    last = raw
  end
  return last
end

---@param parser any
function Xlsx:_prepare(parser)
  local options, declared = self._options, self._declared
  local layout, skipped = columns.layout(self._where, options), options.skip_lines or 0
  self:_pass_rows(skipped)
  local rows, sheet, kind = modules.need("xlsx", self._where).rows_ahead(parser, ROWS_JUDGED)
  if not rows then
    errors.raise(kind, sheet, { fatal = true, file = self._path })
  elseif not rows[1] then
    paths.fail("parse", self._path, ' is empty: nothing was found in its sheet "%s"', sheet)
  end
  local names = options.header or {}
  if options.header == nil or options.header == true then
    local at = self:_find_header(rows)
    names, rows = rows[at], table.move(rows, at + 1, #rows, 1, {})
    self._header = self:_pass_rows(names.line - skipped)
    layout.heading = self._header and self._header:gsub("[\r\n]+$", "")
    layout.skips_heading = options.repeated_header == "skip"
    layout.doubts.repeated_header = options.repeated_header ~= "keep"
  elseif options.repeated_header ~= "keep" then
    local given = { table.unpack(names) }
    for index, column in ipairs(options.header == false and declared or {}) do
      given[index] = column.name
    end
    self:_doubt("header", rows[1].line, header_doubts.same_names(given, rows[1]))
  end
  if table.concat(names):find("\0", 1, true) then
    paths.fail("parse", self._path, ": a heading holds a NUL; remove it")
  elseif declared and options.header ~= false then
    headings.locate(self._path, declared, names)
  end
  for index, column in ipairs(options.header == false and declared or {}) do
    column.from = index
  end
  layout.columns, layout.delimiter = declared or all_columns(names, rows, layout.trim), ","
  layout.header_fields = #names
  if not self._is_ordered then
    columns.sort(layout.columns)
  end
  self:_lay_out(layout)
end

---Reads the rows of a sheet: each cell with its own type, or the typed `columns`.
---@param options rebatch.XlsxReaderOptions
---@return rebatch.Reader
return function(options)
  local where = Xlsx._where
  local reader = input.new(Xlsx, options, columns.SHAPES, SHAPES)
  columns.layout(where, options)
  check.choice(where, "repeated_header", options.repeated_header, { "skip", "keep" })
  input.refuse_options(where, options, "a workbook", { "encoding", "comment", "member" })
  local names, sheet = options.header, options.sheet
  if type(names) == "table" then
    for index = 1, math.max(#names, 1) do
      check.value(where, ("header[%d]"):format(index), names[index], "string")
    end
  end
  if options.columns then
    reader._declared, reader._is_ordered =
      columns.declare(where, options.columns --[[@as table]], { header = "string?" }, { "type" }, options)
    if names == false and not reader._is_ordered and #reader._declared > 1 then
      check.fail(where, "with no header, the columns need an order: give `header` the fields' names, or make"
        .. " `columns` a list")
    end
  end
  reader._claims = { sheet = sheet }
  reader._cutting = { module = "xlsx", quote = '"', counts_rows = true, max_held_bytes = options.max_strings_bytes,
    member = type(sheet) == "number" and ("/%d"):format(sheet) or sheet }
  return reader
end

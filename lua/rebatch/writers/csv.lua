-- Writes CSV.

local check = require "rebatch.define.check"
local check_delimiter = require "rebatch.files.check_delimiter"
local choose_columns = require "rebatch.files.choose_columns"
local component = require "rebatch.component"
local core = require "rebatch.core"
local output = require "rebatch.files.output"
local protocol = require "rebatch.component.protocol"

---@class rebatch.CsvWriterOptions: rebatch.OutputOptions
---@field columns? string[] By default the first items' fields, in the reader's order.
---@field delimiter? string "," by default.
---@field line_end? "\n"|"\r\n"
---@field null? string How no value is spelled. Text that is alike is then quoted.
---@field spreadsheet? boolean Keep text from being taken for a formula.

local SHAPES = {
  columns = "list?", delimiter = "string?", line_end = "string?", spreadsheet = "boolean?", null = "string?",
  encoding = "name?",
}

local Csv = output.class "writers.csv"

---@param rows? rebatch.Rows
---@param ctx rebatch.Context
function Csv:_inspect(rows, ctx)
  if not self:_names() then
    self._state.columns = choose_columns(rows, protocol.attempt(ctx))
  end
end

---Columns that an earlier attempt chose are in the file already.
---@return (string|integer)[]
function Csv:_names()
  return self._state.columns or self._options.columns
end

---@return string
function Csv:_default_header()
  local names = self:_names()
  return type(names[1]) == "string" and core.encode_csv_row(names, self._header_style) or ""
end

---@param row table A list of fields, or a table like an item.
---@return string
function Csv:_encode_margin(row)
  if row[1] ~= nil then
    return core.encode_csv_row(row, self._header_style)
  end
  local rows <close> = core.rows_of { row }
  return self:_encode(rows)
end

---@param rows rebatch.Rows
---@return string
function Csv:_encode(rows)
  return core.encode_csv_rows(rows, self:_names(), self._style)
end

---Writes each item as a row of a CSV file, exactly once.
---@param options rebatch.CsvWriterOptions
---@return rebatch.Writer
return function(options)
  local writer = output.new(Csv, options, SHAPES)
  check_delimiter(Csv._where, options.delimiter)
  local line_end = options.line_end or "\n"
  if line_end ~= "\n" and line_end ~= "\r\n" then
    check.fail(Csv._where, '"line_end" must be "\\n" or "\\r\\n"')
  end
  if options.null and (options.null:find '[\r\n"]' or options.null:find(options.delimiter or ",", 1, true)) then
    check.fail(Csv._where, '"null" cannot hold a quote, a line end or the delimiter')
  end
  local style =
    { delimiter = options.delimiter, line_end = line_end, spreadsheet = options.spreadsheet, null = options.null }
  writer._line_end = line_end
  writer._style = component.merge({ complete = not options.columns }, style)
  writer._header_style = component.merge({ is_header = true }, style)
  return writer
end

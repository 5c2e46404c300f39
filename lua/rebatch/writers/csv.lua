-- Writes CSV.

local check = require "rebatch.define.check"
local check_delimiter = require "rebatch.files.check_delimiter"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local output = require "rebatch.files.output"

---@class rebatch.CsvWriterOptions: rebatch.OutputOptions
---@field columns? string[] By default the first items' fields, in the reader's order.
---@field delimiter? string "," by default.
---@field line_end? "\n"|"\r\n"
---@field spreadsheet? boolean Keep text from being taken for a formula.

local SHAPES = { columns = "list?", delimiter = "string?", line_end = "string?", spreadsheet = "boolean?" }

local Csv = output.class "writers.csv"

---The fields that `items` have: the reader's in its order, then the others by name. A field of the
---reader's that none of them has was either empty so far, or dropped by the processor.
---@param items any[]
---@param engine rebatch.EngineLink
---@return (string|integer)[]
local function choose_columns(items, engine)
  local present, names = {}, {}
  for _, item in ipairs(items) do
    component.merge(present, type(item) == "table" and item or {})
  end
  local known = present[1] == nil and engine.reader and component.call(engine.reader, "_columns")
  for _, column in ipairs(known or {}) do
    if present[column.name] ~= nil or column.filled == false or #items == 0 or not engine.has_processor then
      names[#names + 1], present[column.name] = column.name, nil
    end
  end
  while present[#names + 1] ~= nil do
    names[#names + 1], present[#names + 1] = #names + 1, nil
  end
  local others = check.sorted_keys(present)
  return table.move(others, 1, #others, #names + 1, names)
end

---@param items any[]
---@param ctx rebatch.Context
function Csv:_inspect(items, ctx)
  if not self:_names() then
    self._state.columns = choose_columns(items, ctx._engine)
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
  return self:_encode({ row }, 1, 1)
end

---@param items any[]
---@param first integer
---@param last integer
---@return string
function Csv:_encode(items, first, last)
  local names = self:_names()
  local text, misfit = core.encode_csv_rows(items, first, last, names, self._style)
  if text then
    return text
  end
  local unknown = component.merge({}, misfit)
  for _, name in ipairs(names) do
    unknown[name] = nil
  end
  error(errors.new("encoding", ("%s: an item has the field %s, which the first items did not, so it has no"
    .. " column; list the `columns`, and start a new instance to have this one among them")
    :format(self._state.path, check.show(check.sorted_keys(unknown)[1]))))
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
  local style = { delimiter = options.delimiter, line_end = line_end, spreadsheet = options.spreadsheet }
  writer._line_end = line_end
  writer._style = component.merge({ complete = not options.columns }, style)
  writer._header_style = component.merge({ is_header = true }, style)
  return writer
end

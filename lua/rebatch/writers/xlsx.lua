-- Writes an Excel workbook. Its rows are spooled, and the workbook is assembled when they are all there.

local check = require "rebatch.define.check"
local choose_columns = require "rebatch.files.choose_columns"
local core = require "rebatch.core"
local modules = require "rebatch.modules"
local output = require "rebatch.files.output"
local paths = require "rebatch.files.paths"
local protocol = require "rebatch.component.protocol"

---@class rebatch.XlsxWriterOptions: rebatch.OutputOptions
---@field columns? string[] By default the first items' fields, in the reader's order.
---@field sheet? string Its name; "Sheet1" by default.
---@field dates? string[] Fields of ISO text to write as dates, beside those that the reader says are.
---@field round_floats? boolean Whether a float of 17 digits is rounded to 16, and not written as text.

local SHAPES = { columns = "list?", sheet = "name?", dates = "list?", round_floats = "boolean?" }
local MOST_ROWS, MOST_COLUMNS = 1048576, 16384

-- The kinds of text, as csrc/formats/xlsx/encode.h has them.
local TEXT, HEADING, TIME = "t", "h", "d"

local Xlsx = output.class "writers.xlsx"
local open = Xlsx.open

Xlsx._spools = true

---@param state table
---@param ctx rebatch.Context
function Xlsx:open(state, ctx)
  modules.need("xlsx", self._where)
  open(self, state, ctx)
  self._attempt, self._has_warned = protocol.attempt(ctx), { floats = self._options.round_floats ~= nil }
end

---@param topic string
---@param message string It follows the file's name.
function Xlsx:_warn_once(topic, message)
  if not self._has_warned[topic] then
    self._has_warned[topic] = true
    self._attempt:warn(("%s %s"):format(self._label or self._state.path, message))
  end
end

---@return (string|integer)[]
function Xlsx:_names()
  return self._state.columns or self._options.columns
end

---@param rows? rebatch.Rows
---@param ctx rebatch.Context
function Xlsx:_inspect(rows, ctx)
  local attempt, is_time, kinds = protocol.attempt(ctx), {}, {}
  if not self:_names() then
    self._state.columns = choose_columns(rows, attempt)
  end
  for _, column in ipairs(attempt:schema()) do
    is_time[column.name] = column.type == "date" or column.type == "timestamp"
  end
  for _, name in ipairs(self._options.dates or {}) do
    is_time[name] = true
  end
  for index, name in ipairs(self:_names()) do
    kinds[index] = is_time[name] and TIME or TEXT
  end
  if #kinds > MOST_COLUMNS then
    paths.fail("io", self._state.path, " would have %d columns, and a sheet holds %d; list fewer in `columns`", #kinds,
      MOST_COLUMNS)
  end
  self._kinds = table.concat(kinds)
end

---@param rows rebatch.Rows
---@param names (string|integer)[]
---@param kinds string
---@param complete boolean? Nil for a header or footer.
---@return string
function Xlsx:_encode_cells(rows, names, kinds, complete)
  local bytes, has_float_as_text, has_empty_row = core.encode_xlsx_rows(rows, names,
    { text_kinds = kinds, complete = complete, rounds_floats = self._options.round_floats })
  if has_float_as_text then
    self:_warn_once("floats", "has floats of 17 digits as text, which a spreadsheet leaves out of sums; set"
      .. " round_floats = true to write them as numbers of 16 digits, or false to keep them")
  end
  if has_empty_row and complete ~= nil then
    self:_warn_once("empty", "has an empty row for an item with no values, and a reader passes over that; add a"
      .. " column that always has one")
  end
  return bytes
end

---@param values { n: integer?, [integer]: any }
---@param kind string
---@return string
function Xlsx:_encode_list(values, kind)
  local positions = {}
  for index = 1, values.n or #values do
    positions[index] = index
  end
  local rows <close> = core.rows_of { values }
  return self:_encode_cells(rows, positions, kind:rep(#positions))
end

---@return string
function Xlsx:_default_header()
  local names = self:_names()
  return type(names[1]) == "string" and self:_encode_list(names, HEADING) or ""
end

---@param row table A list of cells, or a table like an item.
---@return string
function Xlsx:_encode_margin(row)
  if row[1] ~= nil then
    return self:_encode_list(row, TEXT)
  end
  local rows <close> = core.rows_of { row }
  return self:_encode_cells(rows, self:_names(), self._kinds or TEXT:rep(#self:_names()))
end

---@param text string
---@return string
function Xlsx:_encode_margin_text(text)
  return text ~= "" and self:_encode_list({ text }, TEXT) or ""
end

---@param rows rebatch.Rows
---@return string
function Xlsx:_encode(rows)
  local options = self._options
  local most = MOST_ROWS - (options.header == false and 0 or 1) - (options.footer and 1 or 0)
  if self._state.current.count + #rows > most then
    paths.fail("io", self._state.path, ' cannot take over %d items, since a sheet holds %d rows; abandon this instance,'
      .. ' and set `max_items` with "{part}" in the `path`, or write CSV', most, MOST_ROWS)
  end
  return self:_encode_cells(rows, self:_names(), self._kinds, not options.columns)
end

---@param assembly rebatch.Assembly
---@param ctx rebatch.Context
function Xlsx:_assemble(assembly, ctx)
  local top = self._options.header_totals and self:_make_margin("header", ctx) or ""
  local is_made, problem = modules.need("xlsx", self._where)
    .assemble(top, assembly.spool, assembly.length, self._options.sheet or "Sheet1", assembly.scratch)
  if not is_made then
    paths.fail("io", self._state.path, " could not be assembled: %s; mend that, and restart", problem)
  end
  assembly.copy(assembly.scratch)
end

---Writes each item as a row of a sheet, with typed cells, exactly once.
---@param options rebatch.XlsxWriterOptions
---@return rebatch.Writer
return function(options)
  local where = Xlsx._where
  local writer, sheet = output.new(Xlsx, options, SHAPES), options.sheet
  if sheet and ((utf8.len(sheet) or 32) > 31 or sheet:find "[][:*?/\\%c]" or sheet:find "^'" or sheet:find "'$") then
    check.fail(where, '"sheet" can have up to 31 characters, with none of [ ] : * ? / \\, and no \' at either end')
  end
  for index, name in ipairs(options.dates or {}) do
    check.value(where, ("dates[%d]"):format(index), name, "string")
  end
  return writer
end

-- Reads records whose fields lie at fixed positions in a line.

local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local input = require "rebatch.files.input"

---@class rebatch.FixedColumn: rebatch.ColumnOptions
---@field from? integer Its first character, counted from 1. In a list, the next one by default.
---@field to? integer Its last character.
---@field width? integer In place of `to`.
---@field implied? integer How many of a number's last digits are decimal places.

---@class rebatch.FixedReaderOptions: rebatch.CellOptions
---@field columns table<string, rebatch.FixedColumn>|rebatch.FixedColumn[]
---@field unit? "characters"|"bytes" What positions and lengths count.
---@field record_length? integer|false Of every record, which then needs no line end. False if it varies.

local SHAPES = { columns = "table", unit = "string?", record_length = "positive|boolean?" }
local COLUMN_SHAPES = { from = "positive?", to = "positive?", width = "positive?", implied = "count?" }

local LONGEST_TITLE_BYTES, LONGEST_RECORD = 1000, 1 << 40

local Fixed = input.class "fixed"

---Whether the first record ends within a field that its value starts, as where no line is padded.
---@param text string
---@return boolean
function Fixed:_is_ragged(text)
  local comment = self._options.comment
  for line in text:gmatch "([^\r\n]*)[\r\n]" do
    if line:find "[^ \t]" and not (comment and line:sub(1, #comment) == comment) then
      local length = self._cutting.counts_bytes and #line or utf8.len(line) or #line
      for _, column in ipairs(self._layout.columns) do
        if column.from <= length and #line < column.to then
          return true
        end
      end
      break
    end
  end
  return false
end

---@param parser any
function Fixed:_prepare(parser)
  local options, layout, skipped_bytes = self._options, self._layout, 0
  local has_lines = not options.record_length or parser:find_line_ends()
  self:_skip_lines(function(line) skipped_bytes = #line end)
  if options.record_length and not (has_lines and parser:find_line_ends()) then
    self._framing = { record_length = options.record_length, unit = self._cutting.counts_bytes and "bytes" or nil }
  end
  local is_unsaid, ahead = options.record_length == nil, parser:glance()
  if is_unsaid and skipped_bytes > LONGEST_TITLE_BYTES and ahead == "" then
    self:_doubt("line_ends", parser:origin(), "`skip_lines` passes over the whole file; if it holds records with no"
      .. " line ends, set `record_length` to the length of one, and if not, set record_length = false")
  end
  layout.doubts, layout.is_ragged = { cut_number = is_unsaid, line_ends = is_unsaid }, self:_is_ragged(ahead)
  self:_lay_out(layout)
end

---Reads the typed `columns` of each line that is not blank.
---@param options rebatch.FixedReaderOptions
---@return rebatch.Reader
return function(options)
  local where = Fixed._where
  local reader = input.new(Fixed, options, columns.SHAPES, SHAPES)
  local length = options.record_length or nil
  check.choice(where, "unit", options.unit, { "characters", "bytes" })
  if length == true or (length or 0) > LONGEST_RECORD then
    check.fail(where, '"record_length" must be the length of a record, or false')
  end
  reader._cutting = { record_length = length, counts_bytes = options.unit == "bytes" }
  local list, is_ordered = columns.declare(where, options.columns, COLUMN_SHAPES, { "from", "to", "type" }, options)
  for index, column in ipairs(list) do
    column.from = column.from or is_ordered and (index > 1 and list[index - 1].to + 1 or 1)
    local has_one_end = (column.to == nil) ~= (column.width == nil)
    if not column.from or not has_one_end or column.to and column.to < column.from then
      check.fail(where, 'column "%s" needs `from`, and either `width` or a `to` that is no less, as in'
        .. " { from = 1, to = 8 }", column.name)
    end
    column.to = column.to or column.from + column.width - 1
    if length and column.to > length then
      check.fail(where, 'column "%s" ends at %d, beyond the `record_length` of %d', column.name, column.to, length)
    end
  end
  if not is_ordered then
    columns.sort(list)
  end
  reader._layout = columns.layout(where, options)
  reader._layout.columns = list
  return reader
end

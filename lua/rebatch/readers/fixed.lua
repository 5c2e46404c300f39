-- Reads records whose fields lie at fixed positions in a line.

local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local input = require "rebatch.files.input"
local positions = require "rebatch.files.positions"

---@class rebatch.FixedReaderOptions: rebatch.CellOptions
---@field columns? table<string, rebatch.FixedColumn>|rebatch.FixedColumn[]
---@field layouts? table<string, table> Columns for each kind of record, by the text that starts it.
---@field unit? "characters"|"bytes" What positions and lengths count.
---@field record_length? integer|false Of every record, which then needs no line end. False if it varies.

local LONGEST_TITLE_BYTES = 1000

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
  layout.doubts = {
    cut_number = is_unsaid, line_ends = is_unsaid, long_number = is_unsaid, sign = true,
    unit = options.unit == nil and not self._encoding,
  }
  layout.is_ragged = not layout.kinds and self:_is_ragged(ahead)
  self:_lay_out(layout)
end

---@param list table[]
---@return integer # The place of the column that reaches furthest.
local function last_column(list)
  local last = 1
  for index, column in ipairs(list) do
    last = column.to > list[last].to and index or last
  end
  return last
end

---Reads the typed `columns` of each line that is not blank.
---@param options rebatch.FixedReaderOptions
---@return rebatch.Reader
return function(options)
  local where = Fixed._where
  local reader = input.new(Fixed, options, columns.SHAPES, positions.SHAPES)
  local layout = columns.layout(where, options)
  layout.columns, layout.kinds = positions.declare(where, options)
  for _, column in ipairs(layout.columns) do
    if (column.pad or " ") ~= " " and not (column.pad == "0" and positions.NUMERIC[column.type]) then
      check.fail(where, 'column "%s" would keep its `pad`, since only spaces, and zeros before a number, are dropped;'
        .. " leave it out", column.name)
    end
  end
  layout.last_column = not layout.kinds and last_column(layout.columns) or nil
  reader._layout = layout
  reader._cutting = { record_length = options.record_length or nil, counts_bytes = options.unit == "bytes" }
  return reader
end

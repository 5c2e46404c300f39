-- Reads records whose fields lie at fixed positions in a line.

local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local input = require "rebatch.files.input"

---@class rebatch.FixedColumn: rebatch.ColumnOptions
---@field from? integer Its first character, counted from 1. In a list, the next one by default.
---@field to? integer Its last character.
---@field width? integer In place of `to`.

---@class rebatch.FixedReaderOptions: rebatch.CellOptions
---@field columns table<string, rebatch.FixedColumn>|rebatch.FixedColumn[]

local COLUMN_SHAPES = { from = "positive?", to = "positive?", width = "positive?" }

local Fixed = input.class "fixed"

local skip_lines = Fixed._prepare

---@param parser any
function Fixed:_prepare(parser)
  skip_lines(self, parser)
  self:_lay_out(self._layout)
end

---Reads the typed `columns` of each line that is not blank.
---@param options rebatch.FixedReaderOptions
---@return rebatch.Reader
return function(options)
  local where = Fixed._where
  local reader = input.new(Fixed, options, columns.SHAPES, { columns = "table" })
  local list, is_ordered = columns.declare(where, options.columns, COLUMN_SHAPES, { "from", "to", "type" }, options)
  for index, column in ipairs(list) do
    column.from = column.from or is_ordered and (index > 1 and list[index - 1].to + 1 or 1)
    local has_one_end = (column.to == nil) ~= (column.width == nil)
    if not column.from or not has_one_end or column.to and column.to < column.from then
      check.fail(where, 'column "%s" needs `from`, and either `width` or a `to` that is no less, as in'
        .. " { from = 1, to = 8 }", column.name)
    end
    column.to = column.to or column.from + column.width - 1
  end
  if not is_ordered then
    columns.sort(list)
  end
  reader._layout = columns.layout(where, options)
  reader._layout.columns = list
  return reader
end

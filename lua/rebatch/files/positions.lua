-- Columns at fixed positions, as readers.fixed and writers.fixed declare them. One declaration serves both.

local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local layouts = require "rebatch.files.layouts"

---@class rebatch.FixedColumn: rebatch.ColumnOptions
---@field from? integer Its first character, counted from 1. In a list, the next one by default.
---@field to? integer Its last character.
---@field width? integer In place of `to`.
---@field implied? integer How many of a number's last digits are decimal places.
---@field align? "left"|"right" Where a writer sets the value; numbers to the right.
---@field pad? string The character that a writer fills the rest with; a space.

local positions = {}

positions.SHAPES = { columns = "table?", layouts = "table?", unit = "string?", record_length = "positive|boolean?" }
positions.NUMERIC = { integer = true, number = true, decimal = true }

local COLUMN_SHAPES =
  { from = "positive?", to = "positive?", width = "positive?", implied = "count?", align = "string?", pad = "name?" }
local LONGEST_RECORD = 1 << 40

---@param where string
---@param declared table
---@param options table
---@return table[]
local function place(where, declared, options)
  local length = options.record_length
  local list, is_ordered = columns.declare(where, declared, COLUMN_SHAPES, { "from", "to", "type" }, options)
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
    check.choice(('%s: column "%s"'):format(where, column.name), "align", column.align, { "left", "right" })
  end
  if not is_ordered then
    columns.sort(list)
  end
  return list
end

---Checks the options in `positions.SHAPES`.
---@param where string
---@param options table
---@return table[] columns Each with `from` and `to`.
---@return { name: string, width: integer }[]? kinds With `layouts`: whose columns those are.
function positions.declare(where, options)
  check.choice(where, "unit", options.unit, { "characters", "bytes" })
  if options.record_length == true or (options.record_length or 0) > LONGEST_RECORD then
    check.fail(where, '"record_length" must be the length of a record, or false')
  elseif options.layouts then
    return layouts.declare(where, options, function(its_place, declared) return place(its_place, declared, options) end)
  end
  check.value(where, "columns", options.columns, "table")
  return place(where, options.columns, options)
end

return positions

-- Finds the titles above the header of a CSV file whose columns nobody has named.

local core = require "rebatch.core"
local header_doubts = require "rebatch.files.header_doubts"
local paths = require "rebatch.files.paths"

local MOST_ROWS = 200

---@alias rebatch.TopRow { line: integer, fields: string[], filled: integer, last: integer }

---The first rows that hold anything, split at one delimiter.
---@param path string
---@param options table The reader's.
---@param delimiter string
---@return rebatch.TopRow[]
local function read_top(path, options, delimiter)
  local parser <close> = core.open_parser(path, {
    format = "csv", encoding = options.encoding, member = options.member, max_record_bytes = 1 << 20,
    quote = options.quote or options.quote == nil and '"' or "", escape = options.escape,
  })
  local rows, comment = {}, options.comment
  for _ = 1, MOST_ROWS do
    local line = parser:peek_line()
    if not line or line:find '^"?[Ss][Ee][Pp]=' then
      return line and {} or rows
    end
    local fields = not (comment and line:sub(1, #comment) == comment) and parser:peek_fields(delimiter, true)
    local row = { line = parser:origin(), fields = fields or {}, filled = 0, last = 0 }
    for index, field in ipairs(row.fields) do
      if field:find "[^ \t]" then
        row.filled, row.last = row.filled + 1, index
      end
    end
    rows[#rows + 1] = row.filled > 0 and row or nil
    if not fields then
      parser:peek_line()
    end
    parser:pass()
  end
  return rows
end

---The number of fields that most rows have, and how many have it.
---@param rows rebatch.TopRow[]
---@return integer width
---@return integer count
local function usual_width(rows)
  local counts, width, most = {}, 1, 0
  for _, row in ipairs(rows) do
    local own = #row.fields
    counts[own] = (counts[own] or 0) + 1
    if own > 1 and (counts[own] > most or counts[own] == most and own > width) then
      width, most = own, counts[own]
    end
  end
  return width, most
end

---@param header rebatch.TopRow
---@param below? rebatch.TopRow
---@return boolean may_be_header
---@return boolean differs From the row below, as only a header does.
local function judge(header, below)
  local differs = false
  for index, field in ipairs(header.fields) do
    local kind = header_doubts.kind_of(field)
    if kind ~= "words" and kind ~= "blank" and kind ~= "year" then
      return false, false
    end
    local kind_below = header_doubts.kind_of(below and below.fields[index])
    differs = differs or kind == "words" and kind_below ~= "words" and kind_below ~= "blank"
  end
  return true, differs
end

---A record that is taken for a title is lost. So the header must be the first row to fill the table's width, and must
---either differ from the records, or have only lines above it that could be no records.
---@param rows rebatch.TopRow[]
---@return integer? line The header's, if titles are above it.
local function find_header(rows)
  local width, used = usual_width(rows), 0
  for _, row in ipairs(rows) do
    used = #row.fields == width and math.max(used, row.last) or used
  end
  local are_narrow, has_values = true, false
  for index, row in ipairs(used > 1 and rows or {}) do
    if row.last == used and row.filled >= math.max(used - 1, 2) then
      local may_be_header, differs = judge(row, rows[index + 1])
      local is_apart = index > 1 and row.line > rows[index - 1].line + 1
      local is_sure = differs and (are_narrow or is_apart or not has_values)
        or are_narrow and (used > 2 or is_apart) and not has_values
      return index > 1 and may_be_header and is_sure and row.line or nil
    end
    are_narrow = are_narrow and (row.filled * 2 <= used or row.fields[1]:find ":%s*$" ~= nil)
    has_values = has_values or row.filled > 1 and #row.fields == width and not judge(row)
  end
end

---In `5,00;Rent` the comma is a decimal mark, though the line alone could be parted at either.
---@param row rebatch.TopRow
---@return boolean
local function has_only_decimal_commas(row)
  local line = table.concat(row.fields, ";")
  return line:find "," ~= nil and not line:gsub("%d,%d", ""):find ","
end

---@param path string
---@param options table The reader's.
---@return { skip_lines: integer?, delimiter: string }? # The options that the reader needs to find the header.
return function(path, options)
  if options.skip_lines then
    return nil
  end
  local best, most = nil, 0
  for _, delimiter in ipairs(options.delimiter and { options.delimiter } or { "\t", ";", "|", "," }) do
    local is_read, rows = pcall(read_top, path, options, delimiter) -- the reader reports what is wrong
    local _, count = usual_width(is_read and rows or {})
    if count > most then
      best, most = { rows = rows, delimiter = delimiter }, count
    end
  end
  if not best then
    return nil
  end
  local first = best.rows[1]
  if type(options.header) == "table"
    and table.concat(options.header, "\0"):lower() == table.concat(first.fields, "\0"):lower() then
    paths.fail("parse", path, ", line %d: it has the names that `header` gives, and would be taken for a record; set"
      .. " skip_lines = %d", first.line, first.line)
  end
  local line = (options.header == nil or options.header == true) and find_header(best.rows)
  local is_clear = best.delimiter ~= "," and most == #best.rows and has_only_decimal_commas(first)
  return (line or is_clear) and { skip_lines = line and line - 1 or nil, delimiter = best.delimiter } or nil
end

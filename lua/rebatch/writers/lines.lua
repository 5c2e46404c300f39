-- Writes plain text.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local output = require "rebatch.files.output"

local Lines = output.class "writers.lines"

---@param item any Anything but a string.
---@return string
local function to_line(item)
  if type(item) == "number" then
    return core.encode_csv_row({ item }, { line_end = "" }) -- tostring would round a float
  end
  local metatable = getmetatable(item)
  if not (metatable and metatable.__tostring) then
    errors.raise("encoding", ("writers.lines takes strings and numbers, not %s; make the line in the"
      .. " processor"):format(check.show(item)))
  end
  return tostring(item)
end

---@param items any[]
---@return string
function Lines:_encode_margin(items)
  local lines = {}
  for index, item in ipairs(items) do
    lines[index] = type(item) == "string" and item or to_line(item)
  end
  lines[#lines + 1] = ""
  return table.concat(lines, "\n")
end

---@param rows rebatch.Rows
---@return string
function Lines:_encode(rows)
  return self:_encode_margin(rows:items())
end

---Writes each item, a string or number, as a line, exactly once.
---@param options rebatch.OutputOptions
---@return rebatch.Writer
return function(options)
  return output.new(Lines, options, { encoding = "name?" })
end

-- Writes a JSON array.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local output = require "rebatch.files.output"

local Json = output.class "writers.json"

---@return string
function Json:_default_header()
  return "["
end

---@return string
function Json:_default_footer()
  return "\n]\n"
end

---@param rows rebatch.Rows
---@return string
function Json:_encode(rows)
  local lines = core.encode_json_lines(rows, self._options.columns, ",\n", self._options.nulls)
  return lines ~= "" and (self._state.current.count > 0 and ",\n" or "\n") .. lines:sub(1, -3) or ""
end

---Writes each item as an element of an array, on a line of its own, exactly once.
---@param options rebatch.JsonlWriterOptions
---@return rebatch.Writer
return function(options)
  local writer = output.new(Json, options, { columns = "list?", encoding = "name?", nulls = "boolean?" })
  for _, key in ipairs { "header", "footer", "totals", "header_totals" } do
    if options[key] ~= nil then
      check.fail(Json._where, 'an array has no place for "%s"; writers.jsonl has', key)
    end
  end
  return writer
end

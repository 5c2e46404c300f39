-- Writes JSON Lines.

local core = require "rebatch.core"
local output = require "rebatch.files.output"

---@class rebatch.JsonlWriterOptions: rebatch.OutputOptions
---@field columns? string[] The fields to write, in order. By default all, in the order of their names.
---@field nulls? boolean Whether a NULL or an empty cell of the reader's is written as null, or left out.

local Jsonl = output.class "writers.jsonl"

---@param rows rebatch.Rows
---@return string
function Jsonl:_encode(rows)
  return core.encode_json_lines(rows, self._options.columns, nil, self._options.nulls)
end

---@param value table
---@return string
function Jsonl:_encode_margin(value)
  local rows <close> = core.rows_of { value }
  return core.encode_json_lines(rows)
end

---Writes each item as a line of JSON, exactly once.
---@param options rebatch.JsonlWriterOptions
---@return rebatch.Writer
return function(options)
  return output.new(Jsonl, options, { columns = "list?", encoding = "name?", nulls = "boolean?" })
end

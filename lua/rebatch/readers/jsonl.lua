-- Reads JSON Lines.

local input = require "rebatch.files.input"
local json_records = require "rebatch.files.json_records"

local Jsonl = input.class "jsonl"
Jsonl._has_named_fields = true

function Jsonl:_prepare()
  self:_skip_lines()
  if self._layout then
    self:_lay_out(self._layout)
  end
end

---Reads the JSON value on each line that is not blank.
---@param options rebatch.JsonlReaderOptions
---@return rebatch.Reader
return function(options)
  local reader = input.new(Jsonl, options, json_records.SHAPES)
  reader._layout = json_records.layout(Jsonl._where, options)
  return reader
end

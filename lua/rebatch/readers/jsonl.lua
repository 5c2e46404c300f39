-- Reads JSON Lines.

local input = require "rebatch.files.input"

local Jsonl = input.class("readers.jsonl", "read_json")

---Reads the JSON value on each line that is not blank.
---@param options rebatch.InputOptions
---@return rebatch.Reader
return function(options)
  return input.new(Jsonl, options)
end

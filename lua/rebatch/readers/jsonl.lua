-- Reads JSON Lines.

local input = require "rebatch.files.input"

local Jsonl = input.class "jsonl"

---@class rebatch.JsonlReaderOptions: rebatch.InputOptions
---@field exact? boolean Whether to give decimals, and nested values as JSON.

---Reads the JSON value on each line that is not blank.
---@param options rebatch.JsonlReaderOptions
---@return rebatch.Reader
return function(options)
  return input.new(Jsonl, options, { exact = "boolean?" })
end

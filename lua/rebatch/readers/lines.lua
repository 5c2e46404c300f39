-- Reads plain text.

local input = require "rebatch.files.input"

local Lines = input.class("readers.lines", "read_line")

---Reads each line, blank ones too, as a string without its line end.
---@param options rebatch.InputOptions
---@return rebatch.Reader
return function(options)
  return input.new(Lines, options)
end

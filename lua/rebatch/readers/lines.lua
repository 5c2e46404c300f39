-- Reads plain text.

local check = require "rebatch.define.check"
local input = require "rebatch.files.input"

local Lines = input.class "lines"

---Reads each line, blank ones too, as a string without its line end.
---@param options rebatch.InputOptions
---@return rebatch.Reader
return function(options)
  local reader = input.new(Lines, options)
  if options.source then
    check.fail("readers.lines", 'a line has no fields for "source" to add to; use ctx.source in the processor')
  end
  return reader
end

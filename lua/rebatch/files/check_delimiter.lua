-- The `delimiter` option of readers.csv and writers.csv.

local check = require "rebatch.define.check"

---@param where string
---@param delimiter string?
return function(where, delimiter)
  if delimiter and (#delimiter == 0 or #delimiter > 8 or delimiter:find '[\0\r\n"%w.+-]') then
    check.fail(where, '"delimiter" must be a mark such as "," or "\\t", of at most 8 bytes, with no letter,'
      .. " quote, line end or part of a number; not %q", delimiter)
  end
end

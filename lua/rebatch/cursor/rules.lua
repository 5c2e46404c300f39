-- What a job must say for a cursor to be safe.

local check = require "rebatch.define.check"
local params = require "rebatch.define.params"
local protocol = require "rebatch.component.protocol"

---@class rebatch.CursorOptions
---@field column string The result's column that rises when a row changes: a time or a number.
---@field lag? number How late a row may commit, in seconds or in the column's units; 300.
---@field scope? string[] The parameters that tell one stream of rows from another.

local rules = { WHERE = "readers.sql: cursor" }

local LONGEST_LAG = 1 << 53

---@param options any
function rules.check_options(options)
  check.options(rules.WHERE, options, { column = "name", lag = "seconds?", scope = "list?" })
  if (options.lag or 0) >= LONGEST_LAG then
    check.fail(rules.WHERE, '"lag" must be below 2^53')
  end
end

---@param where string
---@param options rebatch.CursorOptions
---@param declared table<string, rebatch.Param>
---@param writer any The step's.
function rules.check_step(where, options, declared, writer)
  params.check_scope(where, options.scope, declared, "cursor")
  for _, staging in ipairs(protocol.staging(writer)) do
    if staging.replaces then
      check.fail(where, "a cursor gives only the rows that have changed, so `replace` would delete all the others;"
        .. " remove one of the two")
    end
  end
end

return rules

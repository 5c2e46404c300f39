-- What a job must say for a cursor to be safe.

local check = require "rebatch.define.check"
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
  for _, name in ipairs(options.scope or {}) do
    if not declared[name] or declared[name].secret then
      check.fail(where, "%s in the cursor's `scope` is no stored parameter of the job; %s", check.show(name),
        declared[name] and "it is a secret" or check.suggest(name, declared))
    end
  end
  for _, name in ipairs(options.scope and {} or check.sorted_keys(declared)) do
    if declared[name].identifying then
      check.fail(where, 'the job has the identifying parameter "%s", so its cursor needs a `scope`: list the'
        .. " parameters that tell one stream of rows from another, or give {} if there is one stream", name)
    end
  end
  for _, staging in ipairs(protocol.staging(writer)) do
    if staging.replaces then
      check.fail(where, "a cursor gives only the rows that have changed, so `replace` would delete all the others;"
        .. " remove one of the two")
    end
  end
end

return rules

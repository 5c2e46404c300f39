local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"

local SIGINT, SIGTERM = 2, 15

local Command = component.class "tasklets.command"

---@param ctx rebatch.Context
function Command:execute(ctx)
  local words = {}
  for index, word in ipairs(self._words) do
    local value = component.resolve(word, ctx)
    value = core.is_decimal(value) and tostring(value) or value
    check.value("tasklets.command", ("word %d"):format(index), value, "string|number")
    words[index] = tostring(value)
  end
  local child <close> = core.spawn(words)
  local how, number = child:wait()
  -- Unquoted, so that a secret among the words is found and hidden.
  local shown = table.concat(words, " ")
  if how == "signal" then
    errors.raise((number == SIGINT or number == SIGTERM) and "interrupted" or "command",
      ("the command was ended by signal %d: %s"):format(number, shown))
  elseif number ~= 0 then
    errors.raise("command", ("the command exited with status %d, and may have said why on standard error: %s")
      :format(number, shown), { status = number })
  end
end

---Runs a program, with no shell, and fails unless it exits with 0.
---@param words (string|number|fun(ctx: rebatch.Context): any)[] The program and its arguments.
---@return rebatch.Tasklet
return function(words)
  if not check.is_list(words) or #words == 0 then
    check.fail("tasklets.command", 'expected a list of words, as in { "unzip", "-o", "june.zip" }')
  end
  for index, word in ipairs(words) do
    check.value("tasklets.command", ("word %d"):format(index), word, "string|number|function")
  end
  return setmetatable({ _words = words, _label = type(words[1]) == "string" and words[1] or nil }, Command)
end

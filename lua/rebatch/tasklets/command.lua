local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local text = require "rebatch.text"

local SIGINT, SIGTERM = 2, 15
local LONGEST_PAUSE_SECONDS = 0.05
local OPTIONS = { timeout = "seconds|function?", exit_codes = "table?" }

local Command = component.class "tasklets.command"

---@param child any
---@param seconds number
---@return boolean
local function ends_within(child, seconds)
  local deadline, pause = core.monotonic() + seconds, 0.001
  while not child:poll() do
    if core.monotonic() >= deadline then
      return false
    end
    core.sleep(pause)
    pause = math.min(pause * 2, LONGEST_PAUSE_SECONDS)
  end
  return true
end

---@param ctx rebatch.Context
function Command:execute(ctx)
  local words = {}
  for index, word in ipairs(self._words) do
    local value = component.resolve(word, ctx)
    value = core.is_decimal(value) and tostring(value) or value
    check.value("tasklets.command", ("word %d"):format(index), value, "string|number")
    words[index] = text.exact(value)
  end
  local timeout = component.resolve(self._timeout, ctx)
  check.value("tasklets.command", "timeout", timeout, "seconds?")
  -- Unquoted, so that a secret among the words is found and hidden.
  local shown = table.concat(words, " ")
  local child <close> = core.spawn(words)
  if timeout and not ends_within(child, timeout) then
    errors.raise("timeout", ("the command was killed, since it ran for longer than its timeout of %g s: %s")
      :format(timeout, shown))
  end
  local how, number = child:wait()
  if how == "signal" then
    errors.raise((number == SIGINT or number == SIGTERM) and "interrupted" or "command",
      ("the command was ended by signal %d: %s"):format(number, shown))
  elseif type(self._successes[number]) == "string" then
    ctx.exit_code = self._successes[number]
  elseif not self._successes[number] then
    errors.raise("command", ("the command exited with status %d, and may have said why on standard error: %s")
      :format(number, shown), { status = number })
  end
end

---@param exit_codes table
---@return table<integer, string|true> # By exit status: the step's exit code, or true to leave that as it is.
local function successes_of(exit_codes)
  local successes = { [0] = true }
  for key, value in pairs(exit_codes) do
    local is_named = type(value) == "string"
    local status = is_named and key or value
    if math.type(key) ~= "integer" or math.type(status) ~= "integer" or status < 0 or status > 255 then
      check.fail("tasklets.command", '"exit_codes" lists exit statuses from 0 to 255, as in { 0, 1 }, or names them,'
        .. ' as in { [1] = "NO MATCH" }')
    end
    check.value("tasklets.command", ("exit_codes[%d]"):format(key), value, "name|integer")
    successes[status] = is_named and value or successes[status] or true
  end
  return successes
end

---@class rebatch.CommandSpec
---@field [integer] string|number|fun(ctx: rebatch.Context): any The program and its arguments.
---@field timeout? number|fun(ctx: rebatch.Context): number? Seconds, and then it is killed.
---@field exit_codes? integer[]|table<integer, string> Further exit statuses that are a success.

---Runs a program, with no shell, and fails unless it exits with 0.
---@param spec rebatch.CommandSpec
---@param misplaced? nil
---@return rebatch.Tasklet
return function(spec, misplaced)
  local words, options = {}, {}
  for key, value in pairs(type(spec) == "table" and spec or {}) do
    (type(key) == "string" and options or words)[key] = value
  end
  if not check.is_list(words) or #words == 0 then
    check.fail("tasklets.command", 'expected a list of words, as in { "unzip", "-o", "june.zip" }')
  elseif type(misplaced) == "table" then
    check.fail("tasklets.command", 'options go with the words, as in { "unzip", "june.zip", timeout = 60 }')
  end
  check.options("tasklets.command", options, OPTIONS)
  for index, word in ipairs(words) do
    check.value("tasklets.command", ("word %d"):format(index), word, "string|number|function")
  end
  return setmetatable({
    _words = words, _label = type(words[1]) == "string" and words[1] or nil, _timeout = options.timeout,
    _successes = successes_of(options.exit_codes or {}),
  }, Command)
end

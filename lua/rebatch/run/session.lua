-- The Lua side of one call into the engine. csrc/binding calls `enter` and `capture`.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local history = require "rebatch.history"
local Scope = require "rebatch.scope"

---@class rebatch.Session
---@field store rebatch.Store
---@field definition rebatch.Definition
---@field params rebatch.ParamValues
---@field options rebatch.RunOptions
---@field samples rebatch.StepExecution[] What a dry run has seen.
---@field last_error? rebatch.Error The one that a callback raised last.
---@field error_count integer
local Session = {}
Session.__index = Session

---@param store rebatch.Store
---@param definition rebatch.Definition
---@param params rebatch.ParamValues
---@param options rebatch.RunOptions
---@return rebatch.Session
function Session.new(store, definition, params, options)
  return setmetatable({
    store = store, definition = definition, params = params, options = options, samples = history.list(),
    error_count = 0,
  }, Session)
end

Session.enter = Scope.new

---@param text string
---@return string
function Session:hide_secrets(text)
  for _, secret in ipairs(self.params.secrets) do
    -- Items and errors that are tables have been through the encoder, which escapes some bytes.
    for _, form in ipairs(secret == "" and {} or { secret, core.encode_item(secret):sub(2, -2) }) do
      text = text:gsub(form:gsub("%W", "%%%0"), "***")
    end
  end
  return text
end

---What the engine needs of a raised value. The whole error waits here, for rules and listeners.
---@param value any
---@param traceback string
---@return table
function Session:capture(value, traceback)
  -- The frames from the engine's call outwards are the same for every error.
  local err = errors.from(value, traceback:match "^(.-)\n\t%[C%]: in %?\n\t%[C%]: in [^\n]*run'" or traceback)
  self.last_error, self.error_count = err, self.error_count + 1
  local retry_after = tonumber(err.retry_after)
  return {
    id = self.error_count, kind = err.kind, fatal = err.fatal, message = self:hide_secrets(err.message),
    traceback = self:hide_secrets(err.traceback), retry_after = retry_after and retry_after >= 0 and retry_after,
  }
end

return Session

-- Error objects: what callbacks raise, and what the API returns after `nil`.

local core = require "rebatch.core"

---@class rebatch.Error
---@field kind string What skip and retry rules match, such as "parse" or "constraint".
---@field message string
---@field traceback? string
---@field fatal? boolean No rule may skip or retry it.
---@field retry_after? number Seconds to wait, in place of the retry rule's delay.
---@field value? any What was raised, when that was neither text nor an error object.
---@field code? string Why a call on a repository returned no result.
---@field execution? rebatch.Execution The execution concerned.
---@operator concat(any): string

local errors = {}

local Error = core.error_metatable

---@param err rebatch.Error
---@return string
function Error.__tostring(err)
  return tostring(err.message)
end

---@param left any
---@param right any
---@return string
function Error.__concat(left, right)
  return tostring(left) .. tostring(right)
end

---@param kind string
---@param message string
---@param fields? table
---@return rebatch.Error
function errors.new(kind, message, fields)
  local err = {}
  for key, value in pairs(fields or {}) do
    err[key] = value
  end
  err.kind, err.message = kind, message
  return setmetatable(err, Error)
end

---Raises an error of a kind that skip and retry rules can name.
---@param kind string
---@param message? string
---@param fields? table Copied into the error; `retry_after` overrides a retry rule's delay.
function errors.raise(kind, message, fields)
  if type(kind) ~= "string" or #kind == 0 or #kind > 63 then
    error('rebatch.raise takes a short kind first, as in rebatch.raise("timeout", "no answer")', 2)
  end
  error(errors.new(kind, message == nil and kind or tostring(message), fields))
end

---@param value any
---@return boolean
function errors.is(value)
  return getmetatable(value) == Error
end

---An error for the API to return.
---@param code string
---@param message string
---@param execution? rebatch.Execution
---@return rebatch.Error
function errors.refusal(code, message, execution)
  return errors.new(code, message, { code = code, execution = execution })
end

return errors

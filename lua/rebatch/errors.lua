-- Error objects: what callbacks raise, and what the API returns after `nil`.

local core = require "rebatch.core"

---@class rebatch.Error
---@field kind string What skip and retry rules match, such as "parse" or "constraint".
---@field message string
---@field traceback? string
---@field place? string The step, the callback and the record, where those are known.
---@field file? string Where the record came from, if the reader knows.
---@field line? integer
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

---@param value any
---@return string
local function as_text(value)
  local has_text = type(value) ~= "table" or rawget(debug.getmetatable(value) or {}, "__tostring")
  local ok, text = pcall(has_text and tostring or core.encode_item, value)
  return ok and text or ("an error that is a %s and cannot be shown"):format(type(value))
end

---An error object for whatever was raised. The value itself is left as it is.
---@param value any
---@param traceback? string
---@return rebatch.Error
function errors.from(value, traceback)
  local fields = {}
  for key, field in next, type(value) == "table" and value or {} do
    fields[key] = field
  end
  local kind = type(fields.kind) == "string" and #fields.kind > 0 and fields.kind or "lua"
  local err = errors.new(kind, type(fields.message) == "string" and fields.message or as_text(value), fields)
  err.traceback = type(err.traceback) == "string" and err.traceback or traceback
  if type(value) ~= "string" and not errors.is(value) then
    err.value = value
  end
  if kind == "lua" and err.message:find "attempt to yield" then
    err.fatal = true
    err.message = err.message .. "; a callback must return. To yield items, use rebatch.readers.generator"
  end
  -- These come back as plain text from a coroutine, a pcall, or a write with Lua's own io.
  err.fatal = err.fatal or kind == "lua" and (err.message:find "not enough memory$"
    or err.message:find "interrupted!$" or err.message:find "No space left on device$") and true or nil
  return err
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

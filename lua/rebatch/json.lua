-- rebatch.json: JSON as the readers and writers have it.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local errors = require "rebatch.errors"

local json = {}

local BYTE_ORDER_MARK = "\u{FEFF}"

---Text that is not JSON raises kind "parse".
---@param text string
---@param options? { exact: boolean? } With `exact`, a number that is no integer is a decimal.
---@return any
function json.decode(text, options)
  check.value("rebatch.json.decode", "text", text, "string")
  if options ~= nil then
    check.options("rebatch.json.decode", options, { exact = "boolean?" })
  end
  local is_text, bad_byte = utf8.len(text)
  if not is_text then
    errors.raise("parse", ("rebatch.json.decode: byte %d of the text is not UTF-8"):format(bad_byte))
  end
  local exact = options and options.exact
  local value, loses_digits = core.decode_json(text:sub(1, 3) == BYTE_ORDER_MARK and text:sub(4) or text, exact)
  if loses_digits and exact == nil then
    core.doubt(nil, "json", "a float cannot hold all the digits of a number; give rebatch.json.decode"
      .. " { exact = true } to get decimals, or { exact = false }")
  end
  return value
end

---A value that JSON cannot hold raises kind "encoding".
---@param value any
---@return string
function json.encode(value)
  local text, misfit = core.encode_exact_json(value)
  if not text then
    errors.raise("encoding", "rebatch.json.encode: JSON cannot hold "
      .. (type(value) == "table" and misfit or misfit:match "^a table with (.*)":gsub(" in it$", "")))
  end
  return text
end

return json

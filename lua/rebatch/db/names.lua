-- Names of tables and columns, in options and in SQL.

local check = require "rebatch.define.check"

---@class rebatch.TableName
---@field schema? string
---@field name string
---@field quoted string

local names = {}

---@param name string
---@return string
function names.quote(name)
  return '"' .. name:gsub('"', '""') .. '"'
end

---@param schema? string
---@param name string
---@return rebatch.TableName
function names.table(schema, name)
  return { schema = schema, name = name, quoted = (schema and names.quote(schema) .. "." or "") .. names.quote(name) }
end

---@param where string
---@param key string
---@param value string|string[]|nil One name, or a list of them.
---@return string[]?
function names.list(where, key, value)
  local list = type(value) == "string" and { value } or value --[[@as string[]?]]
  if list and #list == 0 then
    check.fail(where, '"%s" must name at least one column', key)
  end
  for index, name in ipairs(list or {}) do
    check.value(where, ("%s[%d]"):format(key, index), name, "string")
  end
  return list
end

return names

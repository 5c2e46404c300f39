-- Writes the Lua source of a job, as a person would lay it out.

local check = require "rebatch.define.check"
local text = require "rebatch.text"

local source = {}

local WIDTH = 100
local Code, Call = {}, {}

-- Keys come in this order, and others after them by name.
local RANKS = {}
for word in ([[name strict params database steps partition chunk skip reader writer path glob query key table columns
  infer]]):gmatch "%S+" do
  RANKS[word] = #check.sorted_keys(RANKS) + 1
end

---Stands for an expression.
---@param code string
---@return table
function source.code(code)
  return setmetatable({ code = code }, Code)
end

---Stands for a call with one table.
---@param name string
---@param options table
---@return table
function source.call(name, options)
  return setmetatable({ name = name, options = options }, Call)
end

---@param value table
---@return any[]
local function keys_of(value)
  local keys = check.sorted_keys(value)
  local function rank(key) return math.type(key) and key - (1 << 32) or RANKS[key] or math.huge end
  table.sort(keys, function(a, b) return rank(a) < rank(b) or rank(a) == rank(b) and a < b end)
  return keys
end

---@param value any
---@param margin string
---@param used integer How much of its line is taken.
---@return string
local function spell(value, margin, used)
  if getmetatable(value) == Code then
    return value.code
  elseif getmetatable(value) == Call then
    return value.name .. " " .. spell(value.options, margin, used + #value.name + 1)
  elseif type(value) ~= "table" then
    return type(value) == "string" and text.lua_string(value) or tostring(value)
  end
  local entries, inner = {}, margin .. "  "
  for index, key in ipairs(keys_of(value)) do
    local head = type(key) == "string" and text.lua_key(key) .. " = " or ""
    entries[index] = head .. spell(value[key], inner, #inner + #head)
  end
  local line = entries[1] and ("{ %s }"):format(table.concat(entries, ", ")) or "{}"
  if used + #line < WIDTH and not line:find "\n" then
    return line
  end
  return ("{\n%s%s,\n%s}"):format(inner, table.concat(entries, ",\n" .. inner), margin)
end

---@param comment string[]
---@param job table
---@return string
function source.job(comment, job)
  local lines = {}
  for index, line in ipairs(comment) do
    lines[index] = "-- " .. text.printable(line)
  end
  return ('%s\n\nlocal rebatch = require "rebatch"\n\nreturn %s\n'):format(table.concat(lines, "\n"),
    spell(source.call("rebatch.job", job), "", #"return "))
end

---@param location string
---@return string
function source.without_password(location)
  if not location:find "^%a[%w+]*://" then
    return location
  end
  location = location:gsub("^(.-://[^:/@]*):.*@", "%1@")
  for _, secret in ipairs { "%a*password", "scram_%a+_key" } do
    location = location:gsub("([?&])" .. secret .. "=[^&]*", "%1")
  end
  return (location:gsub("([?&])&+", "%1"):gsub("[?&]$", ""))
end

---A location, or if it has a password, the variable of the environment that holds it.
---@param location string
---@param variable string
---@param environment table<string, string> It gains that variable.
---@param otherwise? table What stands for a location that has none.
---@return table|string
function source.location(location, variable, environment, otherwise)
  if source.without_password(location) == location then
    return otherwise or location
  end
  environment[variable] = location
  return source.code(('assert(os.getenv "%s", "set %s to the URL")'):format(variable, variable))
end

---The job that some source returns.
---@param code string
---@param environment table<string, string> Variables that it sees, though the process does not have them.
---@return rebatch.Job
function source.run(code, environment)
  local own_os = setmetatable({ getenv = function(name) return environment[name] end }, { __index = os })
  return assert(load(code, "=job", "t", setmetatable({ os = own_os }, { __index = _G })))()
end

return source

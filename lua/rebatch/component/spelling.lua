-- A misspelt field reads as nil, and so does one that is only rare. A missing name that is close to a field
-- which nothing uses is most likely the first, and earns a warning.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local protocol = require "rebatch.component.protocol"

local spelling = {}

local MOST_COMPARISONS = 10000

---@param where string
---@param names string[] The fields that are asked for.
---@param present table<any, any> Its keys are the fields that there are.
---@param ctx rebatch.Context
local function warn_of_near_misses(where, names, present, ctx)
  local unused, missing, candidates = component.merge({}, present), {}, {}
  for _, name in ipairs(names) do
    unused[name], missing[name] = nil, present[name] == nil or nil
  end
  for _, field in ipairs(check.sorted_keys(unused)) do
    candidates[#candidates + 1] = type(field) == "string" and field or nil
  end
  for index, name in ipairs(check.sorted_keys(missing)) do
    local closest = index * #candidates <= MOST_COMPARISONS and check.closest(name, candidates)
    if closest then
      protocol.attempt(ctx):warn(('%s found no field "%s", and took it for nil; did you mean "%s"?')
        :format(where, name, closest))
    end
  end
end

---Roughly, since it serves only for warnings.
---@param sql string
---@return string[]
local function names_in(sql)
  local names = {}
  for name in sql:gsub("'[^']*'", ""):gmatch "[^:]:([%a_][%w_]*)" do
    names[#names + 1] = name
  end
  return names
end

---@param where string
---@param names? string[]
---@param rows rebatch.Rows The first that a writer is given.
---@param ctx rebatch.Context
function spelling.check_rows(where, names, rows, ctx)
  if not names then
    return
  end
  local present = {}
  for _, column in ipairs(protocol.attempt(ctx):schema(rows)) do
    present[column.name] = true
  end
  for name, seen in pairs(rows:survey(names)) do
    present[name] = present[name] or seen.present
  end
  warn_of_near_misses(where, names, present, ctx)
end

---@param where string
---@param sql string
---@param arguments table From component.resolve_arguments.
---@param ctx rebatch.Context
function spelling.check_arguments(where, sql, arguments, ctx)
  if arguments.named then
    warn_of_near_misses(where, names_in(sql), arguments[1], ctx)
  end
end

return spelling

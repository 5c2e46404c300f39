-- Declaring parameters, and turning what a caller gives into their values.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local protocol = require "rebatch.component.protocol"
local text = require "rebatch.text"

---@alias rebatch.ParamType "string"|"integer"|"number"|"boolean"|"date"|"decimal"|"timestamp"

---@class rebatch.Param
---@field type rebatch.ParamType
---@field default? any Without one, the parameter is required.
---@field optional? boolean It is nil if it is not given.
---@field identifying? boolean Whether it tells one instance from another; true unless it is a secret.
---@field env? string The environment variable to take it from.
---@field secret? boolean It comes from `env` alone, and is never stored or printed.
---@field help? string

local params = {}

local EXACT_FLOATS = 2 ^ 53
local BOOLEANS = { ["true"] = true, yes = true, ["1"] = true, ["false"] = false, no = false, ["0"] = false }

---@param value any
---@return number?
local function finite(value)
  if type(value) == "string" then
    value = value:find "^[%d.eE+-]+$" and tonumber(value)
  elseif core.is_decimal(value) then
    value = value:tonumber()
  end
  return type(value) == "number" and math.abs(value) < math.huge and value or nil
end

-- Each gives the one form that equal values share, or nil.
---@type table<string, { example: string, convert: fun(value: any): any }>
local TYPES = {
  string = {
    example = "text",
    convert = function(value)
      return (type(value) == "string" or type(value) == "number" or core.is_decimal(value)) and tostring(value) or nil
    end,
  },
  integer = {
    example = "a whole number, such as 42",
    convert = function(value)
      local number = finite(value)
      local is_exact = number and (math.type(number) == "integer" or math.abs(number) < EXACT_FLOATS)
      return is_exact and math.tointeger(number) or nil
    end,
  },
  number = {
    example = "a number, such as 1.5",
    convert = function(value)
      local number = finite(value)
      return number and number + 0.0
    end,
  },
  boolean = {
    example = "true or false",
    convert = function(value) return BOOLEANS[tostring(value):lower()] end,
  },
  date = {
    example = "a date, such as 2026-06-30",
    convert = function(value) return core.read_time(tostring(value), false, "%Y-%m-%d") end,
  },
  timestamp = {
    example = "a timestamp, such as 2026-06-30T18:00:00Z",
    convert = function(value) return core.read_time(tostring(value), true) end,
  },
  decimal = {
    example = "a decimal, such as 12.50",
    convert = function(value)
      local ok, exact = pcall(core.decimal, value)
      return ok and exact or nil
    end,
  },
}

local SHAPES = {
  type = "string", default = "any?", identifying = "boolean?", env = "name?", secret = "boolean?",
  help = "string?", optional = "boolean?",
}

---@param where string
---@param declared any
---@return rebatch.Param
local function declare_one(where, declared)
  declared = type(declared) == "string" and { type = declared } or declared
  check.options(where, declared, SHAPES)
  local kind = TYPES[declared.type]
  if not kind then
    check.fail(where, 'unknown type "%s"; %s', declared.type, check.suggest(declared.type, TYPES))
  elseif declared.secret and not declared.env then
    check.fail(where, 'a secret comes from the environment; name its variable with "env"')
  elseif declared.secret and declared.identifying then
    check.fail(where, "a secret is never stored, so it cannot be identifying")
  elseif declared.optional and declared.default ~= nil then
    check.fail(where, 'a parameter with a default can be left out already; remove "optional" or "default"')
  elseif declared.default ~= nil and kind.convert(declared.default) == nil then
    check.fail(where, "the default must be %s", kind.example)
  end
  local param = {
    type = declared.type, env = declared.env, secret = declared.secret, help = declared.help,
    identifying = declared.identifying ~= false and not declared.secret, optional = declared.optional,
  }
  if declared.default ~= nil then
    param.default = kind.convert(declared.default)
  end
  return param
end

---@param declared table<string, rebatch.ParamType|rebatch.Param>
---@return table<string, rebatch.Param>
function params.declare(declared)
  local all = {}
  for _, name in ipairs(check.sorted_keys(declared)) do
    if type(name) ~= "string" or not name:find "^[%a_\128-\255][%w_.\128-\255-]*$" then
      check.fail("params", 'expected names and types, as in { day = "date" }, not the key %s', check.show(name))
    end
    all[name] = declare_one("params." .. name, declared[name])
  end
  return all
end

---@param name string
---@param param rebatch.Param
---@param given any
---@return any value
---@return string? problem
local function resolve_one(name, param, given)
  if param.secret and given ~= nil then
    return nil, ('"%s" is a secret, and must come from the environment: set %s'):format(name, param.env)
  end
  local from_env = given == nil and param.env and os.getenv(param.env)
  if from_env and from_env ~= "" then
    given = from_env
  end
  local kind = TYPES[param.type]
  if given == nil then
    local ways = { not param.secret and ("pass %s=VALUE"):format(name) or nil }
    ways[#ways + 1] = param.env and "set " .. param.env
    return param.default, param.default == nil and not param.optional
      and ('the parameter "%s" (%s) is missing; %s'):format(name, kind.example, table.concat(ways, ", or ")) or nil
  end
  local value = kind.convert(given)
  return value, value == nil and ('the parameter "%s" must be %s%s'):format(name, kind.example,
    param.secret and "" or ", not " .. check.show(given)) or nil
end

---12.5 and 12.50 name the same instance.
---@param value any
---@return any
local function identity_of(value)
  local digits = core.is_decimal(value) and tostring(value)
  return digits and digits:find "%." and core.decimal((digits:gsub("%.?0*$", "", 1))) or value
end

---@class rebatch.ParamValues
---@field all table<string, any>
---@field stored table<string, any> All but the secrets.
---@field identifying table<string, any>
---@field secrets string[]

---@param declared table<string, rebatch.Param>
---@param given table<string, any>
---@param only_identifying? boolean
---@return rebatch.ParamValues? values
---@return string? problem
function params.resolve(declared, given, only_identifying)
  for _, name in ipairs(check.sorted_keys(given)) do
    if not declared[name] then
      return nil, ("unknown parameter %s; %s"):format(check.show(name), check.suggest(name, declared))
    end
  end
  local values = { all = {}, stored = {}, identifying = {}, secrets = {} }
  for _, name in ipairs(check.sorted_keys(declared)) do
    local param = declared[name]
    local value, problem = resolve_one(name, param, given[name])
    if problem and (param.identifying or not only_identifying) then
      return nil, problem
    end
    values.all[name] = value
    if param.secret then
      local secret = param.type == "string" and value ~= "" and value or nil
      local in_url = secret and text.percent_encoded(secret)
      values.secrets[#values.secrets + 1] = in_url ~= secret and in_url or nil
      values.secrets[#values.secrets + 1] = secret
    else
      values.stored[name] = value
    end
    if param.identifying then
      values.identifying[name] = identity_of(value)
    end
  end
  return values
end

---Checks the `scope` of an inbox or a cursor.
---@param where string
---@param scope? string[]
---@param declared table<string, rebatch.Param>
---@param owner "inbox"|"cursor"
function params.check_scope(where, scope, declared, owner)
  for _, name in ipairs(scope or {}) do
    if not declared[name] or declared[name].secret then
      check.fail(where, "%s in the %s's `scope` is no stored parameter of the job; %s", check.show(name), owner,
        declared[name] and "it is a secret" or check.suggest(name, declared))
    end
  end
  for _, name in ipairs(scope and {} or check.sorted_keys(declared)) do
    if declared[name].identifying then
      check.fail(where, 'the job has the identifying parameter "%s", so its %s needs a `scope`: list the parameters'
        .. " that tell one stream of %s from another, or give {} if there is one stream", name, owner,
        owner == "inbox" and "files" or "rows")
    end
  end
end

---@param scope? string[]
---@param values table<string, any>
---@return string # How the name of that stream's ledger ends.
function params.encode_scope(scope, values)
  local stream = {}
  for _, name in ipairs(scope or {}) do
    stream[name] = values[name]
  end
  return next(stream) and core.encode_state(stream) or ""
end

---A function of `ctx` that gives the parameter's value.
---@param name string
---@return fun(ctx: rebatch.Context): any
function params.reference(name)
  check.value("rebatch.param", "name", name, "string")
  return function(ctx)
    local value, attempt = ctx.params[name], ctx[protocol.ATTEMPT]
    if value == nil and not (attempt and attempt.declared_params and attempt.declared_params[name]) then
      check.fail(('rebatch.param "%s"'):format(name), "the job declares no such parameter; %s",
        check.suggest(name, ctx.params))
    end
    return value
  end
end

return params

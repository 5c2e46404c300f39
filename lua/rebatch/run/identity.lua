-- Which instance a launch means, once the job's parameters have been added to, removed or retyped.
--
-- An instance is stored under the identifying parameters that the job had when it began. Looking it up
-- by today's would miss it, and its work would be done twice.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local params = require "rebatch.define.params"
local text = require "rebatch.text"

---Spares a job whose parameters never changed from searching its history. Each launch stores it with the
---instance's outline, and the next one takes it from there.
---@class rebatch.ParamHistory
---@field signature string The names and types of the identifying parameters.
---@field changed_after integer The newest instance that was stored under others; 0 if there is none.
---@field assumed table<string, any> What such an instance is taken to have for a parameter that it lacks:
---the default as it was first seen, since a default may be today's date.

---@class rebatch.InstanceMatch
---@field id integer
---@field execution_id? integer Its last, unless that has been purged.
---@field is_exact? boolean It is stored under these very parameters.
---@field is_finished boolean
---@field outline? string
---@field last_params string
---@field dropped table<string, any> What it last ran with, and this launch has not.
---@field added table<string, any> What this launch has, and it has never run with.
---@field adds_only_defaults boolean

local identity = {}

---@param declared table<string, rebatch.Param>
---@param name string
---@param value any Nil for the default.
---@return any # Nil if it does not fit the parameter's type.
local function typed(declared, name, value)
  local values = params.resolve({ [name] = declared[name] }, { [name] = value })
  return values and values.all[name]
end

---@param left any
---@param right any
---@return boolean
local function same(left, right)
  return core.encode_state { left } == core.encode_state { right }
end

---@param declared table<string, rebatch.Param>
---@param row table
---@return boolean
local function has_other_params(declared, row)
  local stored, retyped = core.decode_state(row.params), {}
  for name, param in pairs(declared) do
    if param.identifying and stored[name] == nil and not param.optional then
      return true
    elseif param.identifying and stored[name] ~= nil then
      retyped[name] = typed(declared, name, stored[name])
    end
  end
  return core.encode_state(retyped) ~= row.params
end

---@param db rebatch.Connection
---@param job string
---@param declared table<string, rebatch.Param>
---@return rebatch.ParamHistory
function identity.history(db, job, declared)
  local words = {}
  for _, name in ipairs(check.sorted_keys(declared)) do
    words[#words + 1] = declared[name].identifying and name .. ":" .. declared[name].type or nil
  end
  local newest = core.history(db, "newest outline", job)[1]
  local known = newest and core.decode_state(newest.outline).param_history or { assumed = {} }
  local found = { signature = table.concat(words, " "), changed_after = 0, assumed = {} }
  if known.signature == found.signature then
    return known
  end
  for _, row in ipairs(core.history(db, "instances up to", job, math.maxinteger)) do
    if has_other_params(declared, row) then
      found.changed_after = row.id
      break
    end
  end
  for name, param in pairs(found.changed_after > 0 and declared or {}) do
    if param.identifying then
      found.assumed[name] = typed(declared, name, known.assumed[name])
    end
  end
  return found
end

---@param row table
---@return rebatch.InstanceMatch
local function match_of(row)
  return {
    id = row.id, execution_id = row.execution_id, outline = row.outline, dropped = {}, added = {},
    last_params = row.last_params or row.params,
    is_finished = row.status == "COMPLETED" or row.status == "ABANDONED", adds_only_defaults = true,
  }
end

---A parameter that has gone, and a new one with its value, are one under another name.
---@param match rebatch.InstanceMatch
---@param declared table<string, rebatch.Param>
local function pair_renamed(match, declared)
  for _, old in ipairs(check.sorted_keys(match.dropped)) do
    for _, new in ipairs(check.sorted_keys(match.added)) do
      if same(typed(declared, new, match.dropped[old]), match.added[new]) then
        match.dropped[old], match.added[new] = nil, nil
        break
      end
    end
  end
end

---@param row table
---@param declared table<string, rebatch.Param>
---@param values rebatch.ParamValues
---@param assumed table<string, any>
---@return rebatch.InstanceMatch? # Nil if the instance is plainly other work.
local function compare(row, declared, values, assumed)
  local match = match_of(row)
  local began_with, last = core.decode_state(row.params), core.decode_state(row.last_params or row.params)
  for name, param in pairs(declared) do
    if param.optional and param.identifying and (last[name] == nil) ~= (values.identifying[name] == nil) then
      return nil
    end
  end
  for name, wanted in pairs(values.identifying) do
    local stored = began_with[name] == nil and last or began_with
    if stored[name] == nil then
      match.added[name] = wanted
    elseif not same(typed(declared, name, stored[name]), wanted) then
      return nil
    end
  end
  for name in pairs(began_with) do
    if values.identifying[name] == nil and not same(last[name], values.stored[name]) then
      match.dropped[name] = last[name]
    end
  end
  pair_renamed(match, declared)
  for name, wanted in pairs(match.added) do
    match.adds_only_defaults = match.adds_only_defaults and same(assumed[name], wanted)
  end
  return (match.adds_only_defaults or not match.is_finished) and match or nil
end

---@param db rebatch.Connection
---@param id integer
---@return rebatch.InstanceMatch
function identity.of_instance(db, id)
  return match_of(core.history(db, "instance", id)[1])
end

---The parameters to restart with: the execution's own, and those that have identified its instance since.
---@param db rebatch.Connection
---@param earlier rebatch.Execution
---@param declared table<string, rebatch.Param>
---@param given table<string, any>
---@return table<string, any> stored
---@return string? problem
function identity.restart_params(db, earlier, declared, given)
  local last = core.decode_state(core.history(db, "instance", earlier.instance_id)[1].last_params)
  local stored = {}
  for _, name in ipairs(check.sorted_keys(declared)) do
    local is_identifying = declared[name].identifying
    stored[name] = (is_identifying and last[name] ~= nil and last or earlier.params)[name]
    if is_identifying and stored[name] ~= nil then
      local value, ran_with = typed(declared, name, stored[name]), text.params { [name] = stored[name] }
      if value == nil then
        return stored, ("execution %d ran with %s, which is no %s; put that parameter's type back, or `rebatch"
          .. " abandon %d`"):format(earlier.id, ran_with, declared[name].type, earlier.id)
      elseif given[name] ~= nil and not same(typed(declared, name, given[name]), value) then
        return stored, ("execution %d ran with %s, which identifies its instance; leave that parameter out, or run"
          .. " the job to start another instance"):format(earlier.id, ran_with)
      end
    elseif is_identifying and declared[name].optional and typed(declared, name, given[name]) ~= nil then
      return stored, ('execution %d ran without "%s", which identifies its instance; leave that parameter out, or run'
        .. " the job to start another instance"):format(earlier.id, name)
    end
  end
  return stored
end

---The newest instance with these very parameters. Failing that, one from before they changed that may be
---the same work; an unfinished one comes first.
---@param db rebatch.Connection
---@param job string
---@param declared table<string, rebatch.Param>
---@param values rebatch.ParamValues
---@param past rebatch.ParamHistory
---@return rebatch.InstanceMatch?
function identity.find(db, job, declared, values, past)
  local exact = core.history(db, "instance by params", job, core.encode_state(values.identifying))[1]
  if exact then
    local match = match_of(exact)
    match.is_exact = true
    return match
  end
  local finished
  for _, row in ipairs(past.changed_after > 0 and core.history(db, "instances up to", job, past.changed_after) or {}) do
    local match = compare(row, declared, values, past.assumed)
    if match and not match.is_finished then
      return match
    end
    finished = finished or match
  end
  return finished
end

return identity

-- The targets of a step's `on`, and the checks on where they lead.

local check = require "rebatch.define.check"

---@class rebatch.Ending
---@field _action "complete"|"fail"|"stop"
---@field _target string The job's exit code, or the step to resume at; "" for the default.

local flow = {}

local Ending = { __name = "rebatch.flow" }

---@param self rebatch.Ending
---@return string
function Ending.__tostring(self)
  return ("flow.%s(%s)"):format(self._action, self._target == "" and "" or check.show(self._target))
end

---@param action "complete"|"fail"|"stop"
---@param target? string
---@return rebatch.Ending
local function ending(action, target)
  check.value("rebatch.flow." .. action, action == "stop" and "step" or "code", target, "name?")
  return setmetatable({ _action = action, _target = target or "" }, Ending)
end

flow.endings = {
  ---Ends the job COMPLETED.
  ---@param code? string Its exit code.
  ---@return rebatch.Ending
  complete = function(code) return ending("complete", code) end,
  ---Ends the job FAILED.
  ---@param code? string Its exit code.
  ---@return rebatch.Ending
  fail = function(code) return ending("fail", code) end,
  ---Ends the job STOPPED.
  ---@param step? string Where a restart goes on; by default, at the next step in the list.
  ---@return rebatch.Ending
  stop = function(step) return ending("stop", step) end,
}

---@class rebatch.Transition
---@field pattern string
---@field action string
---@field target string

---@param where string
---@param on table<string, string|rebatch.Ending>
---@return rebatch.Transition[]
function flow.transitions(where, on)
  local transitions = {}
  for index, pattern in ipairs(check.sorted_keys(on)) do
    local target = on[pattern]
    if type(pattern) ~= "string" then
      check.fail(where, '"on" maps exit codes to targets, as in on = { FAILED = "repair" }')
    elseif type(target) == "string" then
      transitions[index] = { pattern = pattern, action = "step", target = target }
    elseif getmetatable(target) == Ending then
      transitions[index] = { pattern = pattern, action = target._action, target = target._target }
    else
      check.fail(where, 'on["%s"] must be the name of a step, or a call such as rebatch.flow.complete(), not %s',
        pattern, check.show(target))
    end
  end
  return transitions
end

---The places in the list that a step can lead to.
---@param step rebatch.StepDefinition
---@param index integer
---@param places table<string, integer>
---@return integer[]
local function successors(step, index, places)
  local found, falls_through = {}, true
  for _, transition in ipairs(step.transitions) do
    local target = transition.target
    if transition.action == "stop" and target == "" then
      found[#found + 1] = index + 1
    elseif transition.action == "step" or transition.action == "stop" then
      found[#found + 1] = places[target] or check.fail(step.where, 'on["%s"] leads to an unknown step "%s"; %s',
        transition.pattern, target, check.suggest(target, places))
    end
    -- A step can set any exit code, so only * rules out that none matches.
    falls_through = falls_through and not transition.pattern:find "^%*+$"
  end
  found[#found + 1] = falls_through and index + 1 or nil
  return found
end

---Refuses unknown targets and unreachable steps in one list.
---@param steps rebatch.StepDefinition[]
function flow.check_paths(steps)
  local places, onward = {}, {}
  for index, step in ipairs(steps) do
    places[step.name] = index
  end
  for index, step in ipairs(steps) do
    onward[index] = successors(step, index, places)
  end
  local reached, pending = { true }, { 1 }
  while #pending > 0 do
    for _, place in ipairs(onward[table.remove(pending)] or {}) do
      pending[#pending + 1] = not reached[place] and place or nil
      reached[place] = true
    end
  end
  for index, step in ipairs(steps) do
    if not reached[index] then
      check.fail(step.where, 'the step is unreachable; name it in an "on", or remove it')
    end
  end
end

return flow

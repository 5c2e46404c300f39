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

---@class rebatch.Route
---@field action string
---@field target string

---@class rebatch.Transition: rebatch.Route
---@field pattern string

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

---@param route rebatch.Route
---@return boolean
local function names_a_step(route)
  return route.action == "step" or route.action == "stop" and route.target ~= ""
end

---@param step rebatch.StepDefinition
---@return rebatch.Route[]
local function possible_routes(step)
  local routes, falls_through = {}, true
  for index, transition in ipairs(step.transitions) do
    routes[index] = transition
    -- A step can set any exit code, so only * rules out that none matches.
    falls_through = falls_through and not transition.pattern:find "^%*+$"
  end
  routes[#routes + 1] = falls_through and { action = "next", target = "" } or nil
  return routes
end

---@param steps rebatch.StepDefinition[]
---@return table<string, integer>
local function places_in(steps)
  local places = {}
  for index, step in ipairs(steps) do
    places[step.name] = index
  end
  return places
end

---The places in a list that some path from its first step comes to.
---@param steps rebatch.StepDefinition[]
---@param settled_routes? fun(step: rebatch.StepDefinition): rebatch.Route[]? In place of all that it could take.
---@return table<integer, boolean>
function flow.reached(steps, settled_routes)
  local places, reached, pending = places_in(steps), { true }, { 1 }
  while #pending > 0 do
    local index = table.remove(pending)
    for _, route in ipairs(settled_routes and settled_routes(steps[index]) or possible_routes(steps[index])) do
      local goes_on = route.action == "next" or route.action == "stop" and route.target == ""
      local place = goes_on and index + 1 or names_a_step(route) and places[route.target]
      if place and steps[place] and not reached[place] then
        pending[#pending + 1], reached[place] = place, true
      end
    end
  end
  return reached
end

---Refuses unknown targets and unreachable steps in one list.
---@param steps rebatch.StepDefinition[]
function flow.check_paths(steps)
  local places = places_in(steps)
  for _, step in ipairs(steps) do
    for _, transition in ipairs(step.transitions) do
      if names_a_step(transition) and not places[transition.target] then
        check.fail(step.where, 'on["%s"] leads to an unknown step "%s"; %s', transition.pattern, transition.target,
          check.suggest(transition.target, places))
      end
    end
  end
  local reached = flow.reached(steps)
  for index, step in ipairs(steps) do
    if not reached[index] then
      check.fail(step.where, 'the step is unreachable; name it in an "on", or remove it')
    end
  end
end

return flow

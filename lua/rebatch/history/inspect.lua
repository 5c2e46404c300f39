-- Where an instance stands, and what a restart would do, from the repository alone.

local core = require "rebatch.core"
local history = require "rebatch.history"
local screen = require "rebatch.history.screen"

---@class rebatch.StepInspection
---@field name string
---@field on_restart "pass over"|"run again"|"resume"|"start"|"fail" It fails if it has no starts left.
---@field starts integer
---@field starts_left? integer
---@field totals rebatch.Counts
---@field database? string If it is not the repository.
---@field exhausted boolean
---@field state table<string, table> As last committed, for reader, processor, writer, tasklet and step.

---@class rebatch.Inspection
---@field execution rebatch.Execution
---@field attempts rebatch.Execution[] All executions of its instance, oldest first.
---@field nested rebatch.Execution[] The last execution of each instance that its steps have nested.
---@field steps rebatch.StepInspection[]
---@field audit rebatch.AuditEntry[]
---@field next_action? "wait"|"recover"|"restart"
---@field restartable boolean
---@field folder? string The working folder of its last attempt.

---@class rebatch.OutlineEntry
---@field name string
---@field again? boolean
---@field start_limit? integer
---@field in_split? boolean
---@field split? string The innermost that it is in.
---@field branch? string

local inspect = {}

---The notes by which built-in components know their own state say nothing of where a step stands.
---@param state table
---@param owner string
---@return table
local function without_makers(state, owner)
  if type(state.made_by) == "table" and tostring(state.made_by.kind):find("^" .. owner .. "s%.") then
    state.made_by = nil
  end
  for _, inner in pairs(state) do
    local _ = type(inner) == "table" and without_makers(inner, owner)
  end
  return state
end

---@param outline table
---@param steps rebatch.StepDefinition[]
---@param split? string
local function add_steps(outline, steps, split)
  for _, step in ipairs(steps) do
    outline[#outline + 1] = {
      name = step.name, again = step.allow_start_if_complete, start_limit = step.start_limit,
      in_split = split and true, split = split, branch = split and steps[1].name,
    }
    outline.nests_jobs = outline.nests_jobs or step.nests_job
    for _, branch in ipairs(step.branches) do
      add_steps(outline, branch, step.name)
    end
  end
end

---What is stored with an instance of its job's definition, for `inspect` and for the next launch.
---@param definition rebatch.Definition
---@param param_history? rebatch.ParamHistory
---@return string
function inspect.outline(definition, param_history)
  local outline = {
    restartable = definition.restartable, folder = core.absolute_path ".", param_history = param_history,
  }
  add_steps(outline, definition.steps)
  return core.encode_state(outline)
end

---@param rows table[]
---@param second string The column that, after `step`, tells rows apart.
---@return table<string, table<any, table>>
local function by_step(rows, second)
  local index = setmetatable({}, { __index = function() return {} end })
  for _, row in ipairs(rows) do
    index[row.step] = index[row.step]
    index[row.step][row[second]] = row
  end
  return index
end

---@param checkpoint table
---@param again boolean?
---@param visit table? Its latest visit, if that has been routed.
---@return string
local function on_restart(checkpoint, again, visit)
  local failed_the_job = visit and visit.route == "fail"
  if checkpoint.completed == 1 then
    again = checkpoint.kind == "decide" and failed_the_job or checkpoint.kind ~= "decide" and again
    return again and "run again" or "pass over"
  elseif visit and visit.status == "FAILED" and not failed_the_job then
    return "pass over"
  end
  return (checkpoint.sequence or 0) > 0 and "resume" or "start"
end

---@param name string
---@param checkpoint table
---@param verdict string
---@param starts table<string, integer>
---@param totals table<string, rebatch.Counts>
---@return rebatch.StepInspection
local function inspect_step(name, checkpoint, verdict, starts, totals)
  local state = {}
  local is_manager = checkpoint.part == "" and (checkpoint.kind == "partition" or checkpoint.kind == "split")
  for _, owner in ipairs { "reader", "processor", "writer", "tasklet", "step" } do
    state[owner] = without_makers(core.decode_state(checkpoint[owner .. "_state"]), owner)
  end
  return {
    name = name, on_restart = verdict, starts = starts[name] or 0, totals = totals[name] or history.counts {},
    database = checkpoint.location ~= "" and checkpoint.location or nil, state = state,
    -- For a manager it only means that the plan is stored.
    exhausted = checkpoint.exhausted == 1 and (not is_manager or checkpoint.completed == 1),
  }
end

---The places in the outline that the instance's last route has led back over.
---@param outline table
---@param checkpoints table[] In the order in which they were claimed.
---@param visits table<string, table<string, table>>
---@return table<integer, boolean>
local function rewound_steps(outline, checkpoints, visits)
  local places, last, rewound = {}, nil, {}
  for index, step in ipairs(outline) do
    places[step.name] = not step.in_split and index or nil
  end
  for _, row in ipairs(checkpoints) do
    last = row.part == "" and places[row.step] and row or last
  end
  local visit = last and visits[last.step][last.visit]
  if last and visit and (visit.route == "stop" or visit.route == "step") and places[visit.target] then
    for index = places[visit.target], places[last.step] do
      rewound[index] = true
    end
  end
  return rewound
end

---@param db rebatch.Connection
---@param execution rebatch.Execution
---@param outline table
---@return rebatch.StepInspection[]
local function inspect_steps(db, execution, outline)
  local id, starts, steps = execution.instance_id, {}, history.list()
  for _, step in ipairs((history.steps(core.history(db, "instance steps", id)))) do
    starts[step.name] = (starts[step.name] or 0) + 1
  end
  local in_order_claimed = core.history(db, "checkpoints", id)
  local checkpoints = by_step(in_order_claimed, "part")
  local visits = by_step(core.history(db, "visits", id), "visit")
  local plans = by_step(core.history(db, "parts", id), "number")
  local is_rewound, furthest = rewound_steps(outline, in_order_claimed, visits), 0
  for index, step in ipairs(outline) do
    furthest = starts[step.name] and index or furthest
  end
  for index, step in ipairs(outline) do
    local own = checkpoints[step.name][""] or {}
    local is_off_path = index < furthest and not starts[step.name] and not step.in_split
    local verdict = is_off_path and "pass over" or on_restart(own, step.again, visits[step.name][own.visit or ""])
    local starts_left = step.start_limit and math.max(step.start_limit - (starts[step.name] or 0), 0)
    verdict = verdict == "pass over" and own.completed == 1 and is_rewound[index] and "run again" or verdict
    verdict = starts_left == 0 and verdict ~= "pass over" and "fail" or verdict
    local entry = inspect_step(step.name, own, verdict, starts, execution.totals)
    entry.starts_left = starts_left
    steps[#steps + 1] = entry
    for _, planned in ipairs(own.kind == "partition" and plans[step.name] or {}) do
      local part = checkpoints[step.name][planned.part] or {}
      steps[#steps + 1] = inspect_step(history.step_name(step.name, planned.part), part,
        verdict == "resume" and on_restart(part) or verdict, starts, execution.totals)
    end
  end
  return steps
end

---@param last rebatch.Execution
---@param restartable boolean
---@return string?
local function next_action(last, restartable)
  if not last.ended_at then
    return last.alive and "wait" or "recover"
  end
  return restartable and not last.parent and (last.status == "FAILED" or last.status == "STOPPED") and "restart" or nil
end

---@param attempts rebatch.Execution[]
---@return rebatch.Execution[]
local function last_of_nested(attempts)
  local found, places = history.list(), {}
  for _, attempt in ipairs(attempts) do
    for _, step in ipairs(attempt.steps) do
      local id = step.nested and step.nested.instance_id
      if id then
        places[id] = places[id] or #found + 1
        found[places[id]] = step.nested
      end
    end
  end
  return found
end

---@param db rebatch.Connection
---@param execution rebatch.Execution
---@return rebatch.Inspection
function inspect.instance(db, execution)
  local outline = core.decode_state(core.history(db, "execution", execution.id)[1].outline)
  local attempts = history.executions(db, "attempts", execution.instance_id)
  local location = core.about_database(db)
  return setmetatable({
    execution = execution, attempts = attempts, steps = inspect_steps(db, execution, outline),
    audit = history.audit(db, execution.instance_id), restartable = outline.restartable, folder = outline.folder,
    next_action = next_action(attempts[#attempts], outline.restartable), nested = last_of_nested(attempts),
  }, { __name = "rebatch.inspection", __tostring = function(inspection) return screen(inspection, location) end })
end

return inspect

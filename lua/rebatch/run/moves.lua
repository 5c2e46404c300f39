-- Steps that have been moved or added since an instance's last attempt, in ways that would repeat finished
-- work or leave some undone. csrc/engine/launch.c refuses steps that are gone, or of another kind.

local core = require "rebatch.core"
local flow = require "rebatch.define.flow"

---What the instance has done at one step.
---@class rebatch.StepPast
---@field place? rebatch.OutlineEntry Where the last attempt had it.
---@field number? integer Of that place.
---@field checkpoint? table
---@field routes rebatch.Route[] Those that a restart follows without asking.
---@field is_cut_short? boolean It has begun, and neither completed nor had its failure handled.
---@field completed_branches table<string, boolean>

local moves = {}

---@param db rebatch.Connection
---@param instance rebatch.InstanceMatch
---@return table<string, rebatch.StepPast>
local function load_past(db, instance)
  local past = setmetatable({}, { __index = function(all, name)
    all[name] = { routes = {}, completed_branches = {} }
    return all[name]
  end })
  for number, entry in ipairs(core.decode_state(instance.outline)) do
    past[entry.name].place, past[entry.name].number = entry, number
  end
  for _, row in ipairs(core.history(db, "flow checkpoints", instance.id)) do
    if row.part == "" then
      past[row.step].checkpoint, past[row.step].is_cut_short = row, row.completed == 0 and row.visit ~= ""
    else
      past[row.step].completed_branches[row.part] = row.completed == 1
    end
  end
  for _, row in ipairs(core.history(db, "visits", instance.id)) do
    local step = past[row.step]
    if row.route ~= "fail" then
      step.routes[#step.routes + 1] = { action = row.route, target = row.target }
      step.is_cut_short = step.is_cut_short and step.checkpoint.visit ~= row.visit
    end
  end
  return past
end

---@param steps rebatch.StepDefinition[]
---@return boolean
local function any_repeats(steps)
  for _, step in ipairs(steps) do
    for _, branch in ipairs(step.branches) do
      if any_repeats(branch) then
        return true
      end
    end
    if step.allow_start_if_complete and step.kind ~= "decide" then
      return true
    end
  end
  return false
end

---Where a list of steps stands in the job.
---@class rebatch.ListPlace
---@field split? string
---@field branch? string
---@field is_closed? boolean A restart passes over the whole list.

---@param step rebatch.StepDefinition
---@param done rebatch.StepPast
---@param list rebatch.ListPlace
---@param is_reached boolean?
---@return string?
local function judge(step, done, list, is_reached)
  local was, checkpoint = done.place or {}, done.checkpoint or {}
  -- Of an instance that release 1.0.0 began, it is only known whether a step was in some split.
  local changed_split = (was.in_split == true) ~= (list.split ~= nil) or was.split and was.split ~= list.split
  local changed_branch = changed_split or was.branch and was.branch ~= list.branch
  local has_finished = checkpoint.completed == 1 or checkpoint.exhausted == 1 or #done.routes > 0
  if changed_split and has_finished and not step.allow_start_if_complete then
    return ('has finished the step "%s", which has moved %s and would run again; move it back'):format(step.name,
      list.split and ('into the split "%s"'):format(list.split) or "out of its split")
  elseif list.is_closed and (done.is_cut_short or changed_branch and not has_finished) then
    return ('has completed the branch "%s" of the split "%s", where the step "%s" would never run; move that step'
      .. " back, or to after the split"):format(list.branch, list.split, step.name)
  elseif done.is_cut_short and not is_reached then
    return ('is in the middle of the step "%s", to which its stored path no longer leads; move it back')
      :format(step.name)
  end
end

---@param steps rebatch.StepDefinition[]
---@param past table<string, rebatch.StepPast>
---@param list rebatch.ListPlace
---@return string?
local function judge_list(steps, past, list)
  local reached = flow.reached(steps, function(step) return past[step.name].routes[1] and past[step.name].routes end)
  for index, step in ipairs(steps) do
    local done = past[step.name]
    local problem = judge(step, done, list, reached[index])
    local has_completed = done.checkpoint and done.checkpoint.completed == 1
    local starts_anew = has_completed and step.allow_start_if_complete
    for _, branch in ipairs(step.branches) do
      local name = branch[1].name
      local is_passed_over = has_completed and not any_repeats { step }
        or done.completed_branches[name] and not starts_anew and not any_repeats(branch)
      problem = problem
        or judge_list(branch, past, { split = step.name, branch = name, is_closed = list.is_closed or is_passed_over })
    end
    if problem then
      return problem
    end
  end
end

---Why the instance cannot resume under this definition, and what to put back. Nil if it can.
---@param db rebatch.Connection
---@param definition rebatch.Definition
---@param instance rebatch.InstanceMatch
---@return string? # It goes on from "execution 7 of JOB is unfinished and".
function moves.find_harmful(db, definition, instance)
  return judge_list(definition.steps, load_past(db, instance), {})
end

---A warning, if a completed step has been moved to after one that has yet to finish.
---@param db rebatch.Connection
---@param definition rebatch.Definition
---@param instance rebatch.InstanceMatch
---@return string?
function moves.find_overtaken(db, definition, instance)
  local past, latest, latest_number = load_past(db, instance), nil, 0
  for _, step in ipairs(definition.steps) do
    local done = past[step.name]
    local has_completed = done.checkpoint and done.checkpoint.completed == 1
    if has_completed and not step.allow_start_if_complete and (done.number or math.huge) < latest_number then
      return ('the step "%s" has been moved to after "%s", but has completed and does not run again; if it needs that'
        .. " step's work, do it anew with --next"):format(step.name, latest)
    elseif not has_completed and (done.number or 0) > latest_number then
      latest, latest_number = step.name, done.number
    end
  end
end

return moves

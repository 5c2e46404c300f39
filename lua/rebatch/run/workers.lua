-- Plans of parts, and the choice of where their workers run.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local interpreter = require "rebatch.run.interpreter"
local settings = require "rebatch.define.settings"

---What a launcher is asked to do. A launcher is a function from this to a rebatch.Batch.
---@class rebatch.Work
---@field name string For display.
---@field command string[] Starts a worker, once "--index" and a number are added.
---@field indexes integer[] The unfinished parts' positions in the plan.
---@field workers integer How many may run at a time.
---@field environment table<string, string> It may hold a password.
---@field sbatch string[]

---@class rebatch.Batch
---@field poll fun(self: rebatch.Batch): boolean Whether any worker may still run or start.
---@field stop fun(self: rebatch.Batch) The workers learn of it from the repository too.
---@field close fun(self: rebatch.Batch) Leaves nothing running or queued.

local workers = {}

local MOST_PARTS = 100000
workers.MOST_PARTS = MOST_PARTS

---@param file string Any bytes.
---@return string # Fit to name its part.
function workers.name_for_file(file)
  return utf8.len(file) and not file:find "%c" and file or core.encode_item(file)
end

---@param name string
---@return string # Under which "part-2" comes before "part-10".
function workers.natural_order(name)
  return (name:gsub("%d+", function(digits) return ("0"):rep(20 - #digits) .. digits end)) .. "\1" .. name
end

---@param where string
---@param count integer
function workers.check_part_count(where, count)
  if count > MOST_PARTS then
    check.fail(where, "a step can have at most %d parts, not %d; make each one larger", MOST_PARTS, count)
  end
end

---@param where string
---@param parts table What a step's `partition` returned.
---@return { name: string, values: string }[] # In order, with their values encoded.
function workers.encode_plan(where, parts)
  local names, encoded, order, count = {}, {}, {}, 0
  for _ in pairs(parts) do
    count = count + 1
  end
  workers.check_part_count(where, count)
  for key, values in pairs(parts) do
    local name = math.type(key) == "integer" and tostring(key) or key
    check.value(where, "a part's name", name, "name")
    if encoded[name] then
      check.fail(where, 'two parts are named "%s"', name)
    end
    names[#names + 1], order[name] = name, workers.natural_order(name)
    encoded[name] = core.encode_state(values, ('the part "%s"'):format(name))
  end
  table.sort(names, function(a, b) return order[a] < order[b] end)
  local plan = {}
  for index, name in ipairs(names) do
    plan[index] = { name = name, values = encoded[name] }
  end
  return plan
end

---@param scope rebatch.Scope
---@param peers integer How many run at a time.
---@return string[]
local function worker_command(scope, peers)
  local session = scope.session
  local command = interpreter.command 'os.exit(require("rebatch.cli").main(arg), true)'
  -- The empty script is there so that Lua leaves the words after it alone.
  local words = { "/dev/null", "worker", session.definition.file, tostring(scope.execution_id), scope.step.name }
  words[#words + 1] = session.options.accept_changed_input and "--accept-changed-input" or nil
  words[#words + 1] = session.options.strict and "--strict" or nil
  words[#words + 1] = session.options.log and "--log=json" or nil
  -- A nested job may itself be one of several parts.
  words[#words + 1] = "--peers=" .. (scope.step.kind == "partition" and peers or 1) * (session.options.peers or 1)
  return table.move(words, 1, #words, #command + 1, command)
end

---@param scope rebatch.Scope
---@param indexes integer[]
---@return rebatch.Batch? # None if the parts are to run in turn, in this process.
function workers.launch(scope, indexes)
  local session, step = scope.session, scope.step --[[@as rebatch.StepDefinition]]
  local options, launcher = session.options, session.options.launcher or "local"
  local all_at_once = launcher ~= "local" or step.kind == "split"
  local count = math.tointeger(options.workers or settings.workers(step.where, step.source, scope.ctx)
    or all_at_once and math.max(#indexes, 2) or 1) --[[@as integer]]
  local reachable = session.definition.file and session.store.address ~= ":memory:"
  if launcher == "local" and (count == 1 or not reachable) then
    return nil
  elseif not reachable then
    check.fail(step.where, "workers elsewhere need a job from rebatch.load, and a repository that is not in memory")
  end
  return require("rebatch.run.launchers." .. launcher) {
    name = session.definition.name .. ":" .. step.name, indexes = indexes,
    command = worker_command(scope, math.max(math.min(count, #indexes), 1)),
    workers = count, environment = { REBATCH_REPO = session.store.address }, sbatch = options.sbatch or {},
  }
end

return workers

-- Checks a job, and puts it in the form that the engine reads (csrc/binding/definition.c).

local chain = require "rebatch.processors.chain"
local check = require "rebatch.define.check"
local component = require "rebatch.component"
local flow = require "rebatch.define.flow"
local Inbox = require "rebatch.inbox"
local listeners = require "rebatch.define.listeners"
local nested_job = require "rebatch.define.nested_job"
local params = require "rebatch.define.params"
local protocol = require "rebatch.component.protocol"
local settings = require "rebatch.define.settings"
local shared_outputs = require "rebatch.define.shared_outputs"

---@class rebatch.StepDefinition
---@field name string
---@field where string How messages name it.
---@field kind "chunk"|"tasklet"|"decide"|"partition"|"split"|"job"
---@field source rebatch.Step
---@field transitions rebatch.Transition[]
---@field branches rebatch.StepDefinition[][]
---@field inbox? rebatch.Inbox
---@field staged rebatch.StagingSummary
---@field listeners table[] The job's, then its own.
---@field [string] any

---@class rebatch.Definition
---@field name string
---@field version string
---@field restartable boolean
---@field file? string
---@field doubt? string About that file.
---@field declared table<string, rebatch.Param>
---@field listeners table[]
---@field steps rebatch.StepDefinition[]
---@field all_steps rebatch.StepDefinition[] Those inside splits too.
---@field by_name table<string, rebatch.StepDefinition>
---@field [string] any

local DEFAULT_ATTEMPTS = 3

local JOB = {
  name = "name", params = "table?", steps = "list", restartable = "boolean?", database = "string|function?",
  version = "name|number?", listeners = "list?", strict = "boolean?",
}
local STEP = {
  name = "name", allow_start_if_complete = "boolean?", start_limit = "positive?", database = "string|function?",
  on = "table?", listeners = "list?", exit_code = "function?", fields = "list?",
  reader = "any?", processor = "any?", writer = "any?", chunk = "any?", skip = "table?",
  retry = "table?", overlap = "boolean?", pause = "seconds?", partition = "function?", workers = "any?",
  tasklet = "any?", decide = "function?", split = "list?", job = "table|string|function?", params = "table|function?",
}
local SKIP = { on = "list|function", limit = "seconds|function?", ratio = "number?" }
local RETRY = {
  on = "list|function", attempts = "positive?", delay = "seconds?", multiplier = "seconds?",
  max_delay = "seconds?",
}

-- The key that makes a step what it is, and the keys that go with no other.
local KINDS = { "reader", "tasklet", "decide", "split", "job" }
local BELONGS_WITH = {
  processor = { reader = true }, writer = { reader = true }, chunk = { reader = true },
  skip = { reader = true }, retry = { reader = true, tasklet = true }, overlap = { reader = true },
  fields = { reader = true }, exit_code = { reader = true, tasklet = true, split = true, job = true },
  partition = { reader = true, tasklet = true, job = true }, pause = { reader = true, tasklet = true },
  workers = { reader = true, tasklet = true, split = true, job = true },
}

---@param where string
---@param step rebatch.Step
---@return string
local function main_key(where, step)
  local found
  for _, key in ipairs(KINDS) do
    if step[key] ~= nil and found then
      check.fail(where, 'a step has either "%s" or "%s"; make two steps of it', found, key)
    end
    found = step[key] ~= nil and key or found
  end
  if not found then
    check.fail(where, step.writer and '"reader" is missing'
      or 'a step needs a "reader" and a "writer", or a "tasklet", or "decide", or "split", or a "job"')
  end
  for _, key in ipairs(check.sorted_keys(BELONGS_WITH)) do
    if step[key] ~= nil and not BELONGS_WITH[key][found] then
      check.fail(where, '"%s" belongs to a chunk step, and cannot go with "%s"', key, found)
    end
  end
  return found
end

---@param where string
---@param on string[]|function
---@return string[]|function # A list is a copy, since the engine borrows from it.
local function rule_test(where, on)
  if type(on) == "function" then
    return on
  end
  for index, kind in ipairs(on) do
    check.value(where, ("on[%d]"):format(index), kind, "name")
  end
  return table.move(on, 1, #on, 1, {})
end

---@param step rebatch.Step
---@param made rebatch.StepDefinition
local function add_rules(step, made)
  local skip, retry = step.skip, step.retry
  if skip then
    check.options(made.where .. ": skip", skip, SKIP)
    if skip.ratio and (skip.ratio < 0 or skip.ratio > 1 or skip.ratio ~= skip.ratio) then
      check.fail(made.where .. ": skip", '"ratio" must be from 0 to 1, such as 0.05 for 5%%, not %s', skip.ratio)
    end
    made.skip_on, made.skip_ratio = rule_test(made.where .. ": skip", skip.on), skip.ratio or 1
  end
  if retry then
    check.options(made.where .. ": retry", retry, RETRY)
    made.retry_on, made.retry_attempts = rule_test(made.where .. ": retry", retry.on),
      retry.attempts or DEFAULT_ATTEMPTS
    made.retry_delay, made.retry_multiplier = retry.delay or 0, retry.multiplier or 2
    made.retry_max_delay = retry.max_delay or math.huge
  end
end

---@param where string
---@param step rebatch.Step
local function check_components(where, step)
  if step.reader ~= nil and step.writer == nil then
    check.fail(where, '"writer" is missing')
  end
  for _, role in ipairs(component.ROLES) do
    if step[role] ~= nil then
      component.check(where, role, step[role])
    end
  end
  if step.fields and protocol.field(step.processor, "holds_items") then
    check.fail(where, 'with "fields", an item lasts only during the call, but the processor holds items back, as'
      .. ' group and concurrent do; remove "fields"')
  elseif step.fields and not step.processor then
    check.fail(where, '"fields" names what the processor gets, but there is none')
  elseif step.workers and not step.partition and not step.split then
    check.fail(where, '"workers" needs a "partition" to share out')
  end
end

---@param where string
---@param names? string[]
---@return table<string, true>?
local function set_of_fields(where, names)
  for index, name in ipairs(names or {}) do
    check.value(where, ("fields[%d]"):format(index), name, "string")
  end
  return names and check.set_of(names)
end

local define_steps

---@param where string
---@param step rebatch.Step
---@param job rebatch.Definition
---@param database string|function|nil The default.
---@return rebatch.StepDefinition
local function define_step(where, step, job, database)
  local name = type(step) == "table" and step.name
  local place = type(name) == "string" and ('%s "%s"'):format(where, name) or where
  check.options(place, step, STEP)
  local key = main_key(place, step)
  local chained = chain(place, step.processor)
  step = chained and component.merge({}, step, { processor = chained }) or step
  check_components(place, step)
  protocol.call(step.reader, "check_step", { where = place, params = job.declared, writer = step.writer })
  if job.by_name[name] then
    check.fail(place, "a duplicate name: %s has it too; each step needs its own", job.by_name[name].where)
  end
  local own_listeners = listeners.check(place, step.listeners)
  local made = {
    name = step.name, where = place, source = step,
    kind = step.partition and "partition" or key == "reader" and "chunk" or key,
    allow_start_if_complete = step.allow_start_if_complete, start_limit = step.start_limit,
    fields = set_of_fields(place, step.fields),
    pause = step.pause, database = step.database or database, unheard = listeners.find_unheard(step, job.listeners),
    overlap = step.overlap == nil and "if unseen" or step.overlap and "asked" or "never",
    transitions = flow.transitions(place, step.on or {}), branches = {},
    listeners = table.move(own_listeners, 1, #own_listeners, #job.listeners + 1, { table.unpack(job.listeners) }),
  }
  job.by_name[step.name], job.all_steps[#job.all_steps + 1] = made, made
  made.inbox = Inbox.of(step.partition)
  made.staged = protocol.summarize_staging(step.writer, made.inbox ~= nil)
  if made.inbox then
    made.inbox:check(made, job.declared)
  end
  add_rules(step, made)
  settings.check(place, step)
  nested_job.define(made, job)
  if step.split and #step.split == 0 then
    check.fail(place, '"split" needs at least one list of steps')
  end
  for index, branch in ipairs(step.split or {}) do
    made.branches[index] = define_steps(("%s.split[%d]"):format(where, index), branch, job, made.database)
  end
  shared_outputs.check_branches(made)
  return made
end

---@param where string
---@param steps any
---@param job rebatch.Definition
---@param database string|function|nil
---@return rebatch.StepDefinition[]
function define_steps(where, steps, job, database)
  if not check.is_list(steps) or #steps == 0 then
    check.fail(where, 'expected a list of one or more steps, as in { { name = "load", ... } }')
  end
  local made = {}
  for index, step in ipairs(steps) do
    made[index] = define_step(("%s[%d]"):format(where, index), step, job, database)
  end
  flow.check_paths(made)
  return made
end

---Raises on the first mistake.
---@param spec rebatch.JobSpec
---@return rebatch.Definition
return function(spec)
  check.options("rebatch.job", spec, JOB)
  local job = {
    name = spec.name, version = tostring(spec.version or ""), restartable = spec.restartable ~= false,
    declared = params.declare(spec.params or {}), listeners = listeners.check("rebatch.job", spec.listeners),
    strict = spec.strict, steps = {}, all_steps = {}, by_name = {},
  }
  job.steps = define_steps("steps", spec.steps, job, spec.database)
  return job
end

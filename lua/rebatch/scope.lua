-- The Lua side of one attempt at a step or a part, or of the job's own listeners. These methods answer
-- the engine's calls in csrc/engine/host.h, by way of csrc/binding/scope.c.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local context = require "rebatch.run.context"
local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local history = require "rebatch.history"
local listeners = require "rebatch.define.listeners"
local sandbox = require "rebatch.run.sandbox"
local shared_outputs = require "rebatch.define.shared_outputs"
local snapshot = require "rebatch.run.snapshot"
local workers = require "rebatch.run.workers"

-- The numbered fields, which csrc/binding/scope.h names too. The components come first.
local READER, PROCESSOR, WRITER, CTX, STATES, ITEMS = 1, 2, 3, 5, 6, 7
local STEP_STATE, JOB_STATE, EXIT_CODE = 5, 6, 7 -- in STATES, after those of the components

---@class rebatch.Scope
---@field session rebatch.Session
---@field step? rebatch.StepDefinition
---@field part string
---@field name? string
---@field instance_id integer
---@field execution_id integer
---@field link rebatch.EngineLink
---@field listeners rebatch.Listener[]
---@field connection? rebatch.Connection
---@field batch? rebatch.Batch
---@field [any] any
local Scope = { CONTINUE = component.CONTINUE }
Scope.__index = Scope

---@param session rebatch.Session
---@param db rebatch.Database
---@param stop function
---@param step_name? string
---@param part string
---@param part_values? string
---@param job_state string
---@param instance_id integer
---@param execution_id integer
---@return rebatch.Scope
function Scope.new(session, db, stop, step_name, part, part_values, job_state, instance_id, execution_id)
  local step = session.definition.by_name[step_name]
  local is_branch = step and step.kind == "split" and part ~= ""
  local self = setmetatable({
    session = session, step = step, part = part, name = step and history.step_name(step.name, part),
    instance_id = instance_id, execution_id = execution_id, link = context.link(), snapshots = {},
    listeners = is_branch and {} or (step or session.definition).listeners,
    is_manager = step and (step.kind == "split" or step.kind == "partition" and part == ""),
    [STATES] = {}, [ITEMS] = {},
  }, Scope)
  for index, role in ipairs(step and not self.is_manager and component.ROLES or {}) do
    self[index] = step.source[role]
  end
  self.link.reader, self.link.accept_changed_input = self[READER], session.options.accept_changed_input == true
  self.link.has_processor = self[PROCESSOR] ~= nil
  self[CTX] = context.new(self, {
    db = db, stop = stop, step = step_name, instance_id = instance_id, execution_id = execution_id,
    step_state = {}, job_state = core.decode_state(job_state), _engine = self.link,
  })
  if part_values and not is_branch then
    self[CTX].partition = core.decode_state(part_values)
  end
  return self
end

function Scope:leave()
  local _ <close> = self.connection
  if self.batch then
    self.batch:close()
  end
end

---A manager's checkpoint commits with its plan, in the repository.
---@return rebatch.Connection?
function Scope:find_database()
  if self.step.database and not self.is_manager then
    local location = component.resolve(self.step.database, self[CTX])
    check.value(self.step.where, "database", location, "string")
    sandbox.check(location)
    self.connection = database.connect(location, not self.session.options.dry_run, self.session.store.busy_seconds)
  end
  return self.connection
end

-- State

---@param output_id string
---@param token integer
---@param exhausted boolean
---@param taken integer
---@param exit_code? string
---@param ... string The encoded states.
---@return any ... The fields of an rb_traits.
function Scope:load(output_id, token, exhausted, taken, exit_code, ...)
  local link, ctx, states = self.link, self[CTX], self[STATES]
  link.output_id, link.token, link.exhausted, link.taken = output_id, token, exhausted, taken
  for slot = 1, JOB_STATE do
    states[slot] = core.decode_state((select(slot, ...)))
  end
  ctx.step_state, ctx.job_state, ctx.exit_code = states[STEP_STATE], states[JOB_STATE], exit_code
  local reader, writer = self[READER] or {}, type(self[WRITER]) == "table" and self[WRITER] or {}
  local watched = listeners.any(self.listeners, "before_chunk") or listeners.any(self.listeners, "after_chunk")
    or listeners.any(self.listeners, "on_chunk_error")
  return self[1] ~= nil, self[2] ~= nil, self[3] ~= nil, self[4] ~= nil,
    reader.resume or reader.update and "update", reader.retryable == true,
    writer.rollback ~= nil and writer.update ~= nil, reader._overlaps == true and writer._overlaps == true, watched
end

---A callback may replace ctx.step_state or ctx.job_state as a whole.
---@return table
function Scope:current_states()
  local ctx, states = self[CTX], self[STATES]
  states[STEP_STATE], states[JOB_STATE], states[EXIT_CODE] = ctx.step_state, ctx.job_state, ctx.exit_code
  return states
end

local STATE_NAMES = {
  "the reader's state", "the processor's state", "the writer's state", "the tasklet's state", "step_state",
  "job_state",
}

---@return string ... The encoded states, and the exit code.
function Scope:save()
  local states, texts = self:current_states(), {}
  for slot, name in ipairs(STATE_NAMES) do
    local state = states[slot] or {}
    if type(state) ~= "table" then
      errors.raise("state", ("%s must be a table, not %s"):format(name, check.show(state)), { fatal = true })
    end
    texts[slot] = next(state) == nil and "" or core.encode_state(state, name)
  end
  check.value(self.step and self.step.where or "job", "ctx.exit_code", states[EXIT_CODE], "name?")
  texts[EXIT_CODE] = states[EXIT_CODE] or ""
  return table.unpack(texts)
end

---@param number integer
function Scope:snapshot(number)
  self.snapshots[number] = snapshot.take(self:current_states())
end

---@param number integer
function Scope:restore(number)
  local ctx, states = self[CTX], self[STATES]
  snapshot.restore(self.snapshots[number])
  ctx.step_state, ctx.job_state, ctx.exit_code = states[STEP_STATE], states[JOB_STATE], states[EXIT_CODE]
end

---@param name "on_commit"|"on_exhausted"
---@return boolean any
function Scope:run_hooks(name)
  self.link.has_committed = true
  for _, hook in ipairs(self.link[name]) do
    hook()
  end
  return #self.link[name] > 0
end

-- Items

---@param position string
---@param first integer
---@param last integer
function Scope:begin_write(position, first, last)
  if position ~= self.write_position then
    self.write_position, self.known_write_key = position, nil
    self.write_items, self.write_first, self.write_last = self[ITEMS], first, last
  end
end

---The items count as well as their position, since mended input or another chunk size can put other
---items in the same place.
---@return string?
function Scope:write_key()
  if self.write_position and not self.known_write_key then
    local items = table.move(self.write_items, self.write_first, self.write_last, 1, {})
    self.known_write_key = ("%s-%016x"):format(self.write_position, core.hash(core.encode_item(items)))
  end
  return self.known_write_key
end

---@param item any
---@return string
function Scope:encode_item(item)
  local text = core.encode_item(item)
  local hidden = self.session:hide_secrets(text)
  -- A secret that is also a number or a key cannot be starred out where it stands.
  return (hidden == text or pcall(core.decode_state, hidden)) and hidden or core.encode_item(hidden)
end

---@return string? file
---@return integer? line
---@return string? raw
---@return string? header
---@return string? encoding
function Scope:origin()
  local reader = self[READER]
  if reader._origin then
    return reader:_origin()
  end
end

---@return number?
function Scope:measure()
  local reader = self[READER]
  local fraction = reader and reader._fraction and reader:_fraction()
  return fraction and fraction + 0.0
end

---@param read integer
---@param fraction? number
function Scope:report_progress(read, fraction)
  local progress, now = self.session.options.progress, core.monotonic()
  local start = self.progress_start
  if not start then
    self.progress_start = { at = now, read = read, fraction = fraction or 0 }
  elseif progress and not self.step.source.tasklet then
    local seconds, covered = math.max(now - start.at, 1e-9), (fraction or 0) - start.fraction
    progress {
      step = self.name, read = read, fraction = fraction, rate = (read - start.read) / seconds,
      seconds_left = covered > 0 and (1 - fraction) * seconds / covered or nil,
    }
  end
end

---@param ... integer The counts so far.
function Scope:sample(...)
  local samples, step = self.session.samples, history.step_in_progress(self.name, "COMPLETED", ...)
  self.sample_index = self.sample_index or #samples + 1
  step.items = samples[self.sample_index] and samples[self.sample_index].items or history.list()
  table.move(self[ITEMS], 1, #self[ITEMS], #step.items + 1, step.items)
  samples[self.sample_index] = step
end

-- Errors

---@param id integer
---@param plain rebatch.Error Made from what the engine knows.
---@return rebatch.Error
function Scope:recall(id, plain)
  return id > 0 and id == self.session.error_count and self.session.last_error or plain
end

---@param err rebatch.Error
---@param rule "skip_on"|"retry_on"
---@return boolean
function Scope:rule_covers(err, rule)
  return not not self.step[rule](err)
end

-- Decisions and parts

function Scope:decide()
  local code = component.resolve(self.step.source.decide, self[CTX])
  check.value(self.step.where, "the result of decide", code, "name")
  self[CTX].exit_code = code
end

---@return string[] names
---@return string[] values
function Scope:plan()
  local parts = component.resolve(self.step.source.partition, self[CTX])
  check.value(self.step.where, "the result of partition", parts, "table")
  local names, values = workers.encode_plan(self.step.where, parts)
  shared_outputs.check_parts(self.step, parts, self[CTX])
  return names, values
end

---@param ... integer The unfinished parts' positions in the plan.
---@return boolean launched
function Scope:launch(...)
  self.batch = workers.launch(self, { ... })
  return self.batch ~= nil
end

---@param stopping boolean
---@return boolean active
function Scope:poll_workers(stopping)
  if stopping and not self.workers_stopped then
    self.workers_stopped = true
    self.batch:stop()
  end
  return not not self.batch:poll()
end

-- Listeners

function Scope:job_started()
  local started = self.session.options.started
  if started then
    started(history.execution(self.session.store.db, self.execution_id) --[[@as rebatch.Execution]])
  end
end

function Scope:before_job()
  listeners.call(self.listeners, "before_job", self[CTX])
end

function Scope:before_step()
  listeners.call(self.listeners, "before_step", self[CTX])
end

function Scope:before_chunk()
  listeners.call(self.listeners, "before_chunk", self[CTX])
end

function Scope:after_job()
  if listeners.any(self.listeners, "after_job") then
    local execution = history.execution(self.session.store.db, self.execution_id)
    listeners.call_all(self.listeners, "after_job", execution, self[CTX])
  end
end

---@param id integer
function Scope:after_step(id)
  if listeners.any(self.listeners, "after_step") then
    local _, by_id = history.steps(core.history(self.session.store.db, "steps", self.execution_id))
    listeners.call_all(self.listeners, "after_step", by_id[id], self[CTX])
  end
end

---@param ... integer The attempt's counts.
function Scope:after_chunk(...)
  if listeners.any(self.listeners, "after_chunk") then
    listeners.call_all(self.listeners, "after_chunk", history.step_in_progress(self.name, "STARTED", ...), self[CTX])
  end
end

---@param err rebatch.Error
function Scope:on_chunk_error(err)
  listeners.call_all(self.listeners, "on_chunk_error", err, self[CTX])
end

---@param err rebatch.Error
---@param attempt integer
function Scope:on_retry(err, attempt)
  listeners.call(self.listeners, "on_retry", err, attempt, self[CTX])
end

---@param ... any The cells of a reject.
function Scope:on_skip(...)
  local row = { step = self.step.name, part = self.part, execution_id = self.execution_id }
  row.phase, row.kind, row.message, row.item, row.file, row.line, row.raw, row.header, row.encoding = ...
  listeners.call(self.listeners, "on_skip", history.reject(row), self[CTX])
end

return Scope

-- What follows from each of the engine's events: listeners, progress, and a component's `committed`.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local describe = require "rebatch.history.describe"
local history = require "rebatch.history"
local listeners = require "rebatch.define.listeners"
local protocol = require "rebatch.component.protocol"
local publication = require "rebatch.run.publication"

---@class rebatch.Event
---@field name string
---@field step_id? integer
---@field counts? table
---@field fraction? number
---@field error? rebatch.Error
---@field attempt? integer
---@field reject? table
---@field rows? rebatch.Rows

---@type table<string, fun(scope: rebatch.Scope, event: rebatch.Event)>
local events = {}

function events.job_started(scope)
  local started = scope.session.options.started
  if started then
    started(history.execution(scope.session.store.db, scope.execution_id) --[[@as rebatch.Execution]])
  end
end

function events.before_job(scope, event)
  if scope.session.definition.doubt then
    scope.attempt:doubt("unset_name", scope.session.definition.doubt)
  end
  listeners.call(scope.listeners, event.name, scope.ctx)
end

function events.before_chunk(scope, event)
  listeners.call(scope.listeners, event.name, scope.ctx)
end

function events.before_step(scope, event)
  local unheard = scope.part == "" and scope.step.unheard
  if unheard then
    scope.attempt:doubt("event", unheard)
  end
  listeners.call(scope.listeners, event.name, scope.ctx)
end

function events.after_job(scope, event)
  if listeners.any(scope.listeners, event.name) then
    local execution = history.execution(scope.session.store.db, scope.execution_id)
    listeners.call_all(scope.listeners, event.name, execution, scope.ctx)
  end
end

function events.after_step(scope, event)
  scope.books.is_closed = true
  if scope.arrival and history.step(scope.session.store.db, event.step_id).status == "COMPLETED" then
    scope.arrival:put_away()
  end
  if listeners.any(scope.listeners, event.name) then
    local exit_code = scope.ctx.exit_code
    listeners.call_all(scope.listeners, event.name, history.step(scope.session.store.db, event.step_id), scope.ctx)
    if scope.ctx.exit_code ~= exit_code then
      scope.attempt:doubt("exit_code", "after_step sets ctx.exit_code, when the step's exit code is already stored;"
        .. " give the step an `exit_code` function")
    end
  end
end

function events.after_chunk(scope, event)
  if listeners.any(scope.listeners, event.name) then
    listeners.call_all(scope.listeners, event.name, history.step_in_progress(scope.name, "STARTED", event.counts),
      scope.ctx)
  end
end

function events.on_chunk_error(scope, event)
  listeners.call_all(scope.listeners, event.name, event.error, scope.ctx)
end

function events.on_retry(scope, event)
  listeners.call(scope.listeners, event.name, event.error, event.attempt, scope.ctx)
end

function events.on_skip(scope, event)
  local row = component.merge(event.reject,
    { step = scope.step.name, part = scope.part, execution_id = scope.execution_id })
  listeners.call(scope.listeners, event.name, history.reject(row), scope.ctx)
end

function events.committed(scope)
  scope.attempt.has_committed = true
  for _, role in ipairs(component.ROLES) do
    protocol.call(scope[role], "committed", scope.ctx)
  end
  for _, enlisted in ipairs(scope.attempt.enlisted) do
    protocol.call(enlisted, "committed", scope.ctx)
  end
end

function events.progress(scope, event)
  local progress, now = scope.session.options.progress, core.monotonic()
  local start, read, fraction = scope.progress_start, event.counts.read_count, event.fraction
  if not start then
    scope.progress_start = { at = now, read = read, fraction = fraction or 0 }
  elseif progress and not scope.step.source.tasklet then
    local seconds, covered = math.max(now - start.at, 1e-9), (fraction or 0) - start.fraction
    progress {
      step = scope.name, read = read, fraction = fraction, rate = (read - start.read) / seconds,
      seconds_left = covered > 0 and (1 - fraction) * seconds / covered or nil,
    }
  end
end

function events.decide(scope)
  local code = component.resolve(scope.step.source.decide, scope.ctx)
  check.value(scope.step.where, "the result of decide", code, "name")
  scope.ctx.exit_code = code
end

---@param scope rebatch.Scope
---@param step rebatch.StepExecution
local function warn_if_all_rejected(scope, step)
  local rejected = describe.skips(step)
  if rejected > 0 and step.written == 0 and step.filtered == 0 then
    scope.attempt:warn(("nothing was written, and %d rejected; see `rebatch rejects %d`")
      :format(rejected, scope.execution_id))
  end
end

function events.conclude(scope, event)
  if scope.reader and scope.part == "" then
    warn_if_all_rejected(scope, history.step_in_progress(scope.name, "COMPLETED", event.counts))
  end
  local choose = scope.step.source.exit_code
  if choose and scope.part == "" then
    local step = history.step_in_progress(scope.name, "COMPLETED", event.counts)
    if scope.is_manager then
      component.merge(step, history.totals(scope.session.store.db, scope.ctx.instance_id)[scope.name])
    end
    local code = protocol.raise_failure(choose(step, scope.ctx))
    check.value(scope.step.where, "the result of exit_code", code or nil, "name?")
    scope.ctx.exit_code = code or scope.ctx.exit_code
  end
end

events.publish, events.discard = publication.publish, publication.discard

function events.sample(scope, event)
  local samples, step = scope.session.samples, history.step_in_progress(scope.name, "COMPLETED", event.counts)
  scope.sample_index = scope.sample_index or #samples + 1
  step.items = samples[scope.sample_index] and samples[scope.sample_index].items or history.list()
  table.move(event.rows:items(), 1, #event.rows, #step.items + 1, step.items)
  step.added = #step.items + step.filtered + step.process_skips - step.read
  samples[scope.sample_index] = step
end

return events

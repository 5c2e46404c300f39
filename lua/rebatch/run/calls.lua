-- The answers to the engine's calls (csrc/engine/host.h), by way of csrc/binding. Each takes the scope first.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local events = require "rebatch.run.events"
local fields = require "rebatch.run.fields"
local listeners = require "rebatch.define.listeners"
local log = require "rebatch.run.log"
local predecessor = require "rebatch.writers.predecessor"
local protocol = require "rebatch.component.protocol"
local publication = require "rebatch.run.publication"
local settings = require "rebatch.define.settings"
local shared_outputs = require "rebatch.define.shared_outputs"
local snapshot = require "rebatch.run.snapshot"
local states = require "rebatch.run.states"
local step_database = require "rebatch.run.step_database"
local workers = require "rebatch.run.workers"

---@type table<string, fun(scope: rebatch.Scope, ...: any): any>
local calls = { save = states.save, snapshot = states.snapshot, restore = states.restore }

calls.review = publication.review

function calls.leave(scope)
  local _ <close> = scope.connection
  if scope.workers then
    scope.workers:close()
  end
end

---A manager's checkpoint commits with its plan, in the repository.
function calls.find_database(scope)
  if scope.step.database and not scope.is_manager then
    return step_database(scope)
  end
end

function calls.notify(scope, event)
  if scope.session.options.log and log[event.name] then
    log[event.name](scope, event)
  end
  events[event.name](scope, event)
end

---@param scope rebatch.Scope
---@return table # What csrc/binding makes an rb_traits of, and its adapters go by.
local function traits_of(scope)
  local step, reader, processor = scope.step, scope.reader or {}, scope.processor
  local writer = type(scope.writer) == "table" and scope.writer or {}
  local function is_heard(event) return listeners.any(scope.listeners, event) end
  return {
    chunk_size = scope.reader and settings.chunk(step.where, step.source, scope.ctx),
    skip_limit = scope.reader and settings.skip_limit(step.where, step.source, scope.ctx),
    resume = reader.resume or reader.update and "state",
    reads_are_retryable = reader.retryable == true,
    tells_origin = protocol.field(reader, "origin") ~= nil,
    processing = protocol.field(processor, "transform") and "transform" or processor and "process",
    processor_finishes = protocol.field(processor, "finish") ~= nil,
    processor_flushes = protocol.field(processor, "flush") ~= nil,
    processor_updates = type(processor) == "table" and processor.update ~= nil,
    fields = step.fields,
    view_metatable = fields.new_metatable(),
    has_rules = scope.attempt.has_rules,
    takes_rows = protocol.has_sink(writer),
    writer_buffers = writer.rollback ~= nil and writer.update ~= nil,
    writer_overlaps = protocol.field(writer, "overlaps") == true,
    has_chunk_listeners = is_heard "before_chunk" or is_heard "after_chunk" or is_heard "on_chunk_error",
    publishes_in_order = scope.arrival ~= nil and step.staged.is_ordered,
    has_fault_listeners = is_heard "on_skip" or is_heard "on_retry" or scope.session.options.log ~= nil,
  }
end

---A checkpoint's key starts with its repository's id, so a new repository knows nothing of a lost one's work.
---@param scope rebatch.Scope
local function warn_of_other_repository(scope)
  local own, rest = scope.instance_key:match "^(%S+)( .*)"
  local sql = "SELECT max(written_count) FROM rebatch_checkpoint WHERE substr(instance_key, %d) = ?"
    .. " AND instance_key <> ? AND step = ? AND part = '' AND completed = 0"
  local written = scope.attempt.db:value(sql:format(#own + 1), rest, scope.instance_key, scope.step.name) or 0
  if written > 0 then
    scope.attempt:warn(("its database has %d items from an unfinished run with these parameters, which another"
      .. " repository recorded; this run starts from the top, and writes them again"):format(written))
  end
end

function calls.load(scope, checkpoint)
  states.load(scope, checkpoint)
  scope.round = checkpoint.round
  local attempt = scope.attempt
  attempt.id, attempt.token, attempt.exhausted = checkpoint.id, checkpoint.token, checkpoint.exhausted
  attempt.taken, attempt.written, attempt.reader_state = checkpoint.taken, checkpoint.written, scope.states.reader
  if type(scope.writer) == "function" then -- it has no `open` in which to look
    predecessor.check_none(scope.states.writer, scope.ctx)
  end
  if scope.connection and scope.reader and scope.part == "" and checkpoint.taken == 0 and checkpoint.token > 0 then
    warn_of_other_repository(scope)
  end
  publication.prepare(scope)
  return traits_of(scope)
end

function calls.state_for(scope, role, is_flushing)
  scope.attempt.is_flushing = is_flushing
  return scope.states[role]
end

-- Reading and processing

function calls.find_reader(scope, has_ended)
  if has_ended and not scope.reader_owner then
    return nil
  elseif has_ended then
    protocol.call(scope.reader_owner, "advance", scope.ctx)
  end
  local inner, owner = protocol.find_reader(scope.reader, scope.ctx)
  scope.reader_owner = owner
  return inner
end

function calls.origin(scope)
  return protocol.call(scope.reader, "origin")
end

function calls.measure(scope)
  return protocol.call(scope.reader, "progress")
end

function calls.copy_item(_, item)
  return snapshot.add({}, { item })
end

function calls.restore_item(_, copies)
  snapshot.restore(copies)
  return copies
end

function calls.split_item(scope, item)
  return fields.split(scope.step.fields, item)
end

function calls.join_item(scope, item, result)
  return fields.join(scope.step.fields, item, result, scope.attempt)
end

-- These two take a view in place of the scope.
calls.read_hidden, calls.assign_hidden = fields.read_hidden, fields.assign_hidden

-- Writing

function calls.take(scope)
  scope.attempt.delivery.copies = (scope.step.skip_on or scope.step.retry_on) and {}
end

function calls.bind(scope, rows)
  return scope.attempt.delivery:bind(scope.writer, rows, scope.ctx)
end

function calls.write(scope, rows, position)
  local delivery = scope.attempt.delivery
  delivery:begin(position, rows)
  delivery:rewind(rows)
  delivery:deliver(scope.writer, rows, scope.ctx)
end

function calls.rejected_item(scope, rows)
  return (scope.attempt.delivery:rewind(rows) or rows:items())[1]
end

function calls.finish_writer(scope)
  local any = protocol.field(scope.writer, "finish") ~= nil
  protocol.call(scope.writer, "finish", scope.ctx)
  for _, enlisted in ipairs(scope.attempt.enlisted) do
    any = any or protocol.field(enlisted, "finish") ~= nil
    protocol.call(enlisted, "finish", scope.ctx)
  end
  return any
end

function calls.begin_execute(scope, position)
  scope.attempt.delivery:begin(position)
  return component.CONTINUE
end

-- Errors

---@param plain rebatch.Error Made from what the engine knows.
function calls.recall(scope, id, plain)
  local err = id > 0 and id == scope.session.error_count and scope.session.last_error or plain
  if err.file == nil and err.line == nil then
    err.file, err.line = plain.file, plain.line
  end
  return err
end

function calls.rule_covers(scope, rule, err)
  return not not scope.step[rule .. "_on"](err)
end

-- Parts

function calls.plan(scope)
  local step = scope.step
  local parts = step.inbox and step.inbox:plan(scope) or component.resolve(step.source.partition, scope.ctx)
  check.value(step.where, "the result of partition", parts, "table")
  local plan = workers.encode_plan(step.where, parts)
  shared_outputs.check_parts(step, parts, scope.ctx)
  return plan
end

---@param positions integer[] Of the unfinished parts in the plan.
function calls.launch(scope, positions)
  scope.workers = workers.launch(scope, positions)
  return scope.workers ~= nil
end

function calls.poll_workers(scope, stopping)
  if stopping and not scope.workers_stopped then
    scope.workers_stopped = true
    scope.workers:stop()
  end
  return not not scope.workers:poll()
end

return calls

-- A staged writer shows nothing until its step or part completes. This is what happens then, and what happens if
-- its work is given up instead. csrc/engine/publication.c is the other half.
--
-- Work is given up in two moves. A note of the cause commits first. Whichever attempt finds that note drops what is
-- staged, and the note with it, in the commit that takes the checkpoint back to the start.

local Arrival = require "rebatch.inbox.arrival"
local core = require "rebatch.core"
local describe = require "rebatch.history.describe"
local errors = require "rebatch.errors"
local Leftovers = require "rebatch.run.leftovers"
local protocol = require "rebatch.component.protocol"
local shared_tables = require "rebatch.run.shared_tables"

---@class rebatch.GivingUp
---@field cause string
---@field sha256? string Of the file that is to blame.

local publication = {}

local CARRY_ON, START_OVER, PASS_OVER = 0, 1, 2 -- as in rb_verdict
local NOTE, FIRST_JOB_STATE = "given up", "job_state"
local MOST_FRESH_STARTS = 3

---@param scope rebatch.Scope
---@return string? # Whose publication the ledger's entries wait for.
local function owner_of_entries(scope)
  local attempt, staged = scope.attempt, scope.step.staged
  local is_staged = staged.any
  for _, writer in ipairs(attempt.enlisted) do
    is_staged = is_staged or protocol.summarize_staging(writer, attempt.file ~= nil).any
  end
  return staged.shared[1] and attempt.step_id or is_staged and attempt.id or nil
end

---@param scope rebatch.Scope
---@return boolean # Whether nobody has seen any of its work.
local function can_start_over(scope)
  local staged = scope.step.staged
  if scope.step.kind == "partition" and staged.shared[1] then
    return scope.is_manager and #staged.shared == #staged.each
  end
  return staged.wholly and not scope.is_manager
end

---@param scope rebatch.Scope
---@param note rebatch.GivingUp
local function give_up(scope, note)
  local attempt = scope.attempt
  core.transact(attempt.db, function() core.store_entry(attempt.db, attempt.id, NOTE, core.encode_state(note)) end)
end

---Comes once the checkpoint is loaded.
---@param scope rebatch.Scope
function publication.prepare(scope)
  scope.arrival = scope.step.inbox and not scope.is_manager and Arrival.new(scope) or nil
  scope.attempt.is_gathered = scope.step.staged.shared[1] ~= nil
  scope.attempt.may_be_refused = scope.arrival ~= nil or scope.step.staged.has_table
  scope.books.owner = owner_of_entries(scope)
  if scope.part == "" and not next(scope.states.writer) and can_start_over(scope) then
    scope.first_job_state = core.encode_state(scope.ctx.job_state)
  end
end

---@param scope rebatch.Scope
---@return integer verdict
local function review_start(scope)
  local attempt, is_free = scope.attempt, can_start_over(scope)
  local text = is_free and core.load_entry(attempt.db, attempt.id, NOTE)
  local note, is_passed_over, is_stale = text and core.decode_state(text), false, false
  if scope.arrival then
    is_passed_over, is_stale = scope.arrival:review(note, is_free)
  end
  if not note and (is_passed_over or is_stale) and next(scope.states.writer) then
    give_up(scope, { cause = "the file has changed" })
  end
  return is_passed_over and PASS_OVER or (note or is_stale) and START_OVER or CARRY_ON
end

---What was overtaken by others' work starts over at once. A fault in the data waits for a restart.
---@param scope rebatch.Scope
---@param err rebatch.Error|table
---@return integer verdict
local function review_failure(scope, err)
  if not can_start_over(scope) then
    return CARRY_ON
  end
  local starts, arrival = scope.session.fresh_starts, scope.arrival
  local blamed, has_changed
  if arrival then
    blamed, has_changed = arrival:blame(err)
  end
  local is_overtaken = has_changed or err.kind == "table_changed" or arrival and err.kind == "conflict"
  if blamed or is_overtaken or err.starts_over or err.kind == "conflict" then
    give_up(scope, { cause = err.message, sha256 = blamed })
  end
  starts[scope.name] = (starts[scope.name] or 0) + 1
  return (blamed or is_overtaken) and starts[scope.name] <= MOST_FRESH_STARTS and START_OVER or CARRY_ON
end

---@param scope rebatch.Scope
---@param failure? rebatch.Error None at the start of an attempt.
---@return integer verdict
function publication.review(scope, _, failure)
  return failure and review_failure(scope, failure) or review_start(scope)
end

---@param scope rebatch.Scope
function publication.discard(scope)
  local attempt, states, ctx = scope.attempt, scope.states, scope.ctx
  local leftovers = scope.is_manager and shared_tables.gather(scope) or Leftovers.new():add(states.writer)
  leftovers:remove_files(attempt.id, attempt.token)
  local db = scope.books:open().db
  core.transact(db, function() leftovers:drop_tables(db, attempt.id) end)
  if scope.part == "" and not scope.is_manager then
    ctx.job_state = core.decode_state(core.load_entry(attempt.db, attempt.id, FIRST_JOB_STATE) or "")
  end
  core.ledger(attempt.db, "drop kept", attempt.id)
  states.reader, states.processor, states.writer, states.tasklet = {}, {}, {}, {}
  ctx.step_state, ctx.exit_code = {}, nil
  attempt.taken, attempt.written, attempt.exhausted, attempt.reader_state = 0, 0, false, states.reader
  scope.first_job_state = scope.part == "" and core.encode_state(ctx.job_state) or nil
end

---Comes before the first commit of an attempt, when its components are open.
---@param scope rebatch.Scope
function publication.begin(scope)
  local attempt, first = scope.attempt, scope.first_job_state
  if scope.is_published or scope.session.options.dry_run then
    return
  end
  scope.books.owner = owner_of_entries(scope)
  if first and first ~= "{}" and first ~= "" and can_start_over(scope) and not scope.is_manager then
    core.store_entry(attempt.db, attempt.id, FIRST_JOB_STATE, first)
  end
  if scope.arrival then
    scope.arrival:begin(can_start_over(scope))
  end
end

---@param db rebatch.Database
local function check_deferred(db)
  local ok, err = pcall(core.check_deferred, db)
  if not ok then
    error(err.kind ~= "constraint" and err
      or errors.new(err.kind, err.message .. ". Nothing is published", { fatal = true, starts_over = true }), 0)
  end
end

---It joins the transaction that completes the step or part. The ledger goes first, since a race is lost there.
---@param scope rebatch.Scope
---@param event rebatch.Event
function publication.publish(scope, event)
  local attempt, staged, row = scope.attempt, scope.step.staged, event.counts --[[@as table]]
  local counts = {
    read = row.read_count + row.read_skips, written = row.written_count, filtered = row.filtered_count,
    rejected = describe.skips(row),
  }
  scope.is_published = true
  if scope.arrival then
    scope.arrival:record(counts, can_start_over(scope))
  elseif scope.step.inbox then
    scope.step.inbox:conclude(scope)
  end
  if scope.is_manager and staged.shared[1] then
    shared_tables.publish(scope, check_deferred)
  end
  if scope.books.owner ~= attempt.step_id or attempt.id == attempt.step_id then
    scope.books:publish()
  end
  for _, writer in ipairs(attempt.enlisted) do
    protocol.call(writer, "publish", counts, scope.ctx)
  end
  if can_start_over(scope) then
    core.store_entry(attempt.db, attempt.id, FIRST_JOB_STATE)
  end
  if staged.any then
    check_deferred(attempt.db)
  end
end

return publication

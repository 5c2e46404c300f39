-- The state tables of one attempt: its components', the step's and the job's.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local publication = require "rebatch.run.publication"
local snapshot = require "rebatch.run.snapshot"

local states = {}

local NAMES = {
  reader = "the reader's state", processor = "the processor's state", writer = "the writer's state",
  tasklet = "the tasklet's state", step = "step_state", job = "job_state",
}
local LOST_WITH = { reader = "reader_not_restartable", writer = "output_changed" }

---A callback may replace ctx.step_state or ctx.job_state as a whole.
---@param scope rebatch.Scope
---@return table
local function current(scope)
  local ctx, all = scope.ctx, scope.states
  all.step, all.job, all.exit_code = ctx.step_state, ctx.job_state, ctx.exit_code
  return all
end

---@param scope rebatch.Scope
local function publish(scope)
  local ctx, all = scope.ctx, scope.states
  ctx.step_state, ctx.job_state, ctx.exit_code = all.step, all.job, all.exit_code
end

---@param scope rebatch.Scope
---@param checkpoint table It has each state, encoded, and the exit code.
function states.load(scope, checkpoint)
  for slot in pairs(NAMES) do
    scope.states[slot] = core.decode_state(checkpoint[slot])
  end
  scope.states.exit_code = checkpoint.exit_code
  publish(scope)
end

---A built-in component's state that no such component has taken up belongs to one that was replaced.
---@param scope rebatch.Scope
local function check_claimed(scope)
  local attempt = scope.attempt
  for role, kind in pairs(attempt.has_committed and attempt.taken > 0 and LOST_WITH or {}) do
    local state = scope.states[role]
    local maker = type(state.made_by) == "table" and state.made_by.kind
    local has_work = role == "reader" and not attempt.exhausted or state.made_by and state.made_by.path_is_fixed
    if maker and has_work and not attempt.claimed[state] then
      errors.raise(kind, ("%d records are committed, and the step's %s was %s then; put that back, or abandon this"
        .. " instance"):format(attempt.taken, role, maker), { fatal = true })
    end
  end
end

---@param state table A processor's, or that of a list of them.
---@param attempt rebatch.Attempt
local function check_none_stranded(state, attempt)
  if state.held and type(state.made_by) == "table" and not attempt.claimed[state] then
    errors.raise("state", ("committed records are waiting in %s, which the step no longer has in that place; put it"
      .. " back, or abandon this instance"):format(state.made_by.kind), { fatal = true })
  end
  for _, inner in ipairs(state.made_by and state or {}) do
    check_none_stranded(type(inner) == "table" and inner or {}, attempt)
    if state.made_by.kind == "processors.chain" and not attempt.claimed[state] and attempt.taken > 0
      and next(inner) ~= nil then
      errors.raise("state", ("%d records are committed, and the step had a list of processors then, whose states would"
        .. " be lost; put it back, or abandon this instance"):format(attempt.taken), { fatal = true })
    end
  end
end

---@param scope rebatch.Scope
---@return table<string, string> # Each state, encoded, and the exit code.
function states.save(scope)
  local all, texts = current(scope), {}
  check_claimed(scope)
  check_none_stranded(all.processor or {}, scope.attempt)
  for slot, name in pairs(NAMES) do
    local state = all[slot] or {}
    if type(state) ~= "table" then
      errors.raise("state", ("%s must be a table, not %s"):format(name, check.show(state)), { fatal = true })
    end
    texts[slot] = next(state) == nil and "" or core.encode_state(state, name)
  end
  check.value(scope.step and scope.step.where or "job", "ctx.exit_code", all.exit_code, "name?")
  texts.exit_code = all.exit_code or ""
  if scope.step and not scope.attempt.has_committed then
    publication.begin(scope)
  end
  scope.books:flush()
  return texts
end

---@param scope rebatch.Scope
---@param number integer
function states.snapshot(scope, number)
  scope.snapshots[number], scope.ledger_marks[number] = snapshot.take(current(scope)), scope.books:mark()
end

---@param scope rebatch.Scope
---@param number integer
function states.restore(scope, number)
  snapshot.restore(scope.snapshots[number])
  scope.books:undo_to(scope.ledger_marks[number])
  publish(scope)
end

return states

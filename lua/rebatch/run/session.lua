-- The Lua side of one call into the engine. csrc/binding calls `enter`, `capture` and `calls`.

local Attempt = require "rebatch.run.attempt"
local Books = require "rebatch.ledger.books"
local calls = require "rebatch.run.calls"
local component = require "rebatch.component"
local context = require "rebatch.run.context"
local errors = require "rebatch.errors"
local history = require "rebatch.history"
local protocol = require "rebatch.component.protocol"

---The user's side of one attempt at a step or a part, or of the job's own listeners.
---@class rebatch.Scope
---@field session rebatch.Session
---@field step rebatch.StepDefinition None for the job's listeners.
---@field part string
---@field name string "step:part" for a part.
---@field is_manager boolean
---@field instance_id integer
---@field instance_key string
---@field execution_id integer
---@field ctx rebatch.Context
---@field attempt rebatch.Attempt
---@field round integer Rises each time that the step starts from nothing.
---@field books rebatch.Books
---@field ledger_marks integer[] One for each snapshot.
---@field listeners rebatch.Listener[]
---@field states table
---@field snapshots rebatch.Snapshot[]
---@field connection? rebatch.Connection
---@field workers? rebatch.Batch
---@field [string] any Its components, by role.

---@class rebatch.Session
---@field store rebatch.Store
---@field definition rebatch.Definition
---@field params rebatch.ParamValues
---@field given? table<string, any> The parameters that the launch named or took over.
---@field options rebatch.RunOptions
---@field samples rebatch.StepExecution[] What a dry run has seen.
---@field passed_over string[] The steps of nested jobs that it has not tried.
---@field parent? rebatch.Scope The step that nests this job.
---@field last_error? rebatch.Error The one that a callback raised last.
---@field error_count integer
---@field unread_outputs table<string, string>
---@field fresh_starts table<string, integer> How often each step or part has failed with work that it can give up.
local Session = { calls = calls }
Session.__index = Session

---@param store rebatch.Store
---@param definition rebatch.Definition
---@param params rebatch.ParamValues
---@param options rebatch.RunOptions
---@return rebatch.Session
function Session.new(store, definition, params, options)
  return setmetatable({
    store = store, definition = definition, params = params, options = options, samples = history.list(),
    passed_over = history.list(), error_count = 0, fresh_starts = {}, unread_outputs = {},
  }, Session)
end

---@param setup table The fields of an rb_scope_setup.
---@return rebatch.Scope
function Session:enter(setup)
  local step, part = self.definition.by_name[setup.step], setup.part
  local is_branch = step and step.kind == "split" and part ~= ""
  local scope = {
    session = self, step = step, part = part, name = step and history.step_name(step.name, part),
    instance_key = setup.instance_key,
    instance_id = setup.instance_id, execution_id = setup.execution_id, states = {}, snapshots = {},
    listeners = is_branch and {} or (step or self.definition).listeners,
    is_manager = step and (step.kind == "split" or step.kind == "partition" and part == ""),
  }
  for _, role in ipairs(step and not scope.is_manager and component.ROLES or {}) do
    scope[role] = step.source[role]
  end
  if step and step.nests_job and not scope.is_manager then
    scope.tasklet = function() require "rebatch.run.nested" (scope) end -- that module needs this one
  end
  if scope.tasklet or scope.is_manager then
    self.unread_outputs = {} -- what those read is not seen here
  end
  scope.attempt = Attempt.new {
    name = scope.name, repository = self.store.db, job_file = self.definition.file,
    unread_outputs = self.unread_outputs,
    holds_back = protocol.field(scope.processor, "finish") ~= nil,
    step = setup.step, db = setup.db, reader = scope.reader, writer = scope.writer,
    declared_params = self.definition.declared, on_progress = self.options.progress,
    step_id = step and Attempt.id_of(setup.instance_key, step.name, ""),
    instance_id = setup.instance_id, execution_id = setup.execution_id,
    has_processor = scope.processor ~= nil, accept_changed_input = self.options.accept_changed_input == true,
    has_rules = step and (step.skip_on or step.retry_on) ~= nil, workers = self.options.peers,
  }
  scope.books, scope.ledger_marks = Books.new(scope), {}
  scope.ctx = context.new(scope, setup, not is_branch and setup.part_values or nil)
  return scope
end

---What the engine needs of a raised value. The whole error waits here, for rules and listeners.
---@param value any
---@param traceback string
---@return table
function Session:capture(value, traceback)
  -- The frames from the engine's call outwards are the same for every error.
  local err = errors.from(value, traceback:match "^(.-)\n\t%[C%]: in %?\n\t%[C%]: in [^\n]*run'" or traceback)
  self.last_error, self.error_count = err, self.error_count + 1
  local retry_after = tonumber(err.retry_after)
  return {
    id = self.error_count, kind = err.kind, fatal = err.fatal, message = err.message, traceback = err.traceback,
    file = type(err.file) == "string" and err.file or nil, line = math.tointeger(err.line),
    retry_after = retry_after and retry_after >= 0 and retry_after,
  }
end

return Session

-- A repository: the calls that run jobs, act on executions, and read history.
--
-- Misuse raises. All else that goes wrong is returned as `nil, err`.

local abandon = require "rebatch.history.abandon"
local check = require "rebatch.define.check"
local core = require "rebatch.core"
local database = require "rebatch.db"
local describe = require "rebatch.history.describe"
local errors = require "rebatch.errors"
local history = require "rebatch.history"
local identity = require "rebatch.run.identity"
local inspect = require "rebatch.history.inspect"
local job_module = require "rebatch.define.job"
local ledgers = require "rebatch.history.ledgers"
local loads = require "rebatch.history.loads"
local params = require "rebatch.define.params"
local run = require "rebatch.run"
local sandbox = require "rebatch.run.sandbox"

---@class rebatch.Repository
---@field location string Its absolute path, or its URL without the password.
---@field package _store? rebatch.Store
local Repository = { __name = "rebatch.repository", __tostring = describe.repository }
Repository.__index = Repository

---@class rebatch.Store
---@field db rebatch.Connection
---@field address string What a worker opens; it may hold a password.
---@field busy_seconds number

local STATUSES = check.set_of(history.STATUSES)
local RECOVER_OPTIONS = { reason = "string?", force = "boolean?" }
local SECONDS_A_DAY = 24 * 60 * 60

---@param repo any
---@return rebatch.Store
local function store_of(repo)
  if getmetatable(repo) ~= Repository then
    error("a repository's methods are called with a colon, as in repo:run(job)", 3)
  end
  return repo._store or error("the repository is closed", 3)
end

---Turns an error object that `action` raises into `nil, err`. Anything else is misuse.
---@generic T
---@param action fun(): T, rebatch.Error?
---@param explain? fun(): rebatch.Execution? The execution that a refusal concerns.
---@return T? result
---@return rebatch.Error? err
local function attempt(action, explain)
  local ok, result, err = pcall(action)
  if ok and err then
    return nil, err
  elseif ok then
    return result
  elseif not errors.is(result) then
    error(result, 0)
  end
  return nil, run.refusal(result, explain)
end

---Calls `action` with the execution that has this id.
---@generic T
---@param store rebatch.Store
---@param id any
---@param action fun(execution: rebatch.Execution): T, rebatch.Error?
---@return T? result
---@return rebatch.Error? err
local function with_execution(store, id, action)
  check.value("repository", "id", id, "integer")
  id = math.tointeger(id) --[[@as integer]]
  return attempt(function()
    local execution = history.execution(store.db, id)
    if not execution then
      return nil, history.not_found(store.db, id)
    end
    return action(execution)
  end, function() return history.execution(store.db, id) end)
end

---Starts the job, or resumes the instance that these parameters name.
---@param job rebatch.Job
---@param values? table<string, any> Its parameters.
---@param options? rebatch.RunOptions
---@return rebatch.Execution? completed
---@return rebatch.Error? err
function Repository:run(job, values, options)
  local store = store_of(self)
  check.value("repo:run", "params", values, "table?")
  return attempt(function() return run.job(store, job, values or {}, options or {}) end)
end

---Resumes the instance of an execution, with that execution's parameters.
---@param job rebatch.Job
---@param id integer
---@param options? rebatch.RestartOptions
---@return rebatch.Execution? completed
---@return rebatch.Error? err
function Repository:restart(job, id, options)
  local store = store_of(self)
  return with_execution(store, id, function(earlier) return run.restart(store, job, earlier, options or {}) end)
end

---Runs one part for an execution that another process manages.
---@param job rebatch.Job
---@param id integer
---@param step string
---@param part string|integer Its name, or its position in the plan.
---@param options? { accept_changed_input: boolean?, strict: boolean?, peers: integer?, log: function? }
---@return true? completed
---@return rebatch.Error? err
function Repository:work(job, id, step, part, options)
  local store = store_of(self)
  check.value("repo:work", "step", step, "string")
  check.value("repo:work", "part", part, "string|positive")
  check.options("repo:work", options or {},
    { accept_changed_input = "boolean?", strict = "boolean?", peers = "positive?", log = "function?" })
  check.value("repository", "id", id, "integer")
  return attempt(function()
    return run.part(store, job, math.tointeger(id) --[[@as integer]], step, part, options or {})
  end)
end

---@param store rebatch.Store
---@param name "stop"|"recover"|"abandon"
---@param id integer
---@param options? table
---@return rebatch.Execution?, rebatch.Error?
local function operate(store, name, id, options)
  options = options or {}
  check.options("repo:" .. name, options, name == "recover" and RECOVER_OPTIONS or { reason = "string?" })
  return with_execution(store, id, function(execution)
    core[name](store.db, execution.id, options.reason, options.force)
    if name == "abandon" then
      abandon(store, execution.instance_id)
    end
    local attempts = name == "abandon" and core.history(store.db, "attempts", execution.instance_id)
    return history.execution(store.db, attempts and attempts[#attempts].id or execution.id)
  end)
end

---Asks a running execution to stop once it has committed its chunk.
---@param id integer
---@param options? { reason: string? }
---@return rebatch.Execution? execution
---@return rebatch.Error? err
function Repository:stop(id, options)
  return operate(store_of(self), "stop", id, options)
end

---Proves that the worker is dead, and marks its execution FAILED, ready to resume.
---@param id integer
---@param options? { reason: string?, force: boolean? } `force` is for PostgreSQL only.
---@return rebatch.Execution? execution
---@return rebatch.Error? err
function Repository:recover(id, options)
  return operate(store_of(self), "recover", id, options)
end

---Closes a FAILED or STOPPED instance for good, and returns its last execution.
---@param id integer
---@param options? { reason: string? }
---@return rebatch.Execution? execution
---@return rebatch.Error? err
function Repository:abandon(id, options)
  return operate(store_of(self), "abandon", id, options)
end

---@param id integer
---@return rebatch.Execution? execution
---@return rebatch.Error? err
function Repository:execution(id)
  return with_execution(store_of(self), id, function(execution) return execution end)
end

---The newest execution of the instance that these parameters name, if there is one.
---@param job rebatch.Job|string With only a name, the parameters must be given as they are stored.
---@param values? table<string, any>
---@return rebatch.Execution? execution
---@return rebatch.Error? err
function Repository:last(job, values)
  local db = store_of(self).db
  check.value("repo:last", "params", values, "table?")
  if job_module.is(job) then
    local declared = params.declare(job.params)
    local resolved, problem = params.resolve(declared, values or {}, true)
    if not resolved then
      return nil, errors.refusal("invalid_params", problem --[[@as string]])
    end
    return attempt(function()
      local found = identity.find(db, job.name, declared, resolved, identity.history(db, job.name, declared))
      return found and found.execution_id and history.execution(db, found.execution_id)
    end)
  end
  check.value("repo:last", "job", job, "string")
  return attempt(function() return history.executions(db, "last", job, core.encode_state(values or {}))[1] end)
end

---The last execution of each of a job's instances that is neither completed nor abandoned, oldest first.
---@param job rebatch.Job|string
---@return rebatch.Execution[]? executions
---@return rebatch.Error? err
function Repository:unfinished(job)
  local db, name = store_of(self).db, job_module.is(job) and job.name or job
  check.value("repo:unfinished", "job", name, "string")
  return attempt(function()
    local executions = history.executions(db, "unfinished", name)
    local newest = executions[1] and core.history(db, "newest completed", name)[1].id or 0
    for _, execution in ipairs(executions) do
      execution.is_overtaken = not execution.parent and execution.instance_id < newest or nil
    end
    return executions
  end)
end

---Executions, newest first.
---@param filter? { job: string|rebatch.Job|nil, status: rebatch.Status?, limit: integer? }
---@return rebatch.Execution[]? executions
---@return rebatch.Error? err
function Repository:executions(filter)
  local db = store_of(self).db
  filter = filter or {}
  check.options("repo:executions", filter, { job = "string|table?", status = "string?", limit = "count?" })
  local status = filter.status and filter.status:upper()
  if status and not STATUSES[status] then
    check.fail("repo:executions", 'unknown status "%s"; %s', filter.status, check.suggest(filter.status, STATUSES))
  end
  local view, arguments = "executions", {}
  for _, key in ipairs { "job", "status" } do
    local value = key == "status" and status or filter[key]
    view = value and view .. " by " .. key or view
    arguments[#arguments + 1] = type(value) == "table" and value.name or value
  end
  arguments[#arguments + 1] = math.tointeger(filter.limit) or math.maxinteger
  return attempt(function() return history.executions(db, view, table.unpack(arguments)) end)
end

---The items that the execution's instance has skipped.
---@param id integer
---@return rebatch.Reject[]? rejects
---@return rebatch.Error? err
function Repository:rejects(id)
  local store = store_of(self)
  return with_execution(store, id, function(execution) return history.rejects(store.db, execution.instance_id) end)
end

---What operators have done to the execution's instance, oldest first.
---@param id integer
---@return rebatch.AuditEntry[]? entries
---@return rebatch.Error? err
function Repository:audit(id)
  local store = store_of(self)
  return with_execution(store, id, function(execution) return history.audit(store.db, execution.instance_id) end)
end

---Where the execution's instance stands, and what a restart would do.
---@param id integer
---@return rebatch.Inspection? inspection
---@return rebatch.Error? err
function Repository:inspect(id)
  local store = store_of(self)
  return with_execution(store, id, function(execution) return inspect.instance(store.db, execution) end)
end

---@class rebatch.JobSummary
---@field name string
---@field last? rebatch.Execution
---@field last_completed? rebatch.Execution
---@field instances table<rebatch.Status, integer> How many there are of each status.

local JobSummary = { __name = "rebatch.job_summary", __tostring = describe.job_summary }

---The jobs that have run here, by name.
---@return rebatch.JobSummary[]? jobs
---@return rebatch.Error? err
function Repository:jobs()
  local db = store_of(self).db
  return attempt(function()
    local jobs = history.list()
    for _, row in ipairs(core.history(db, "jobs")) do
      if #jobs == 0 or jobs[#jobs].name ~= row.job then
        jobs[#jobs + 1] = setmetatable({
          name = row.job, instances = {}, last = history.executions(db, "executions by job", row.job, 1)[1],
          last_completed = history.executions(db, "executions by job by status", row.job, "COMPLETED", 1)[1],
        }, JobSummary)
      end
      jobs[#jobs].instances[row.status] = row.instances
    end
    return jobs
  end)
end

---Drops the history of finished instances, but remembers that they finished.
---@param options { older_than_days: number, dry_run: boolean? } A dry run only counts.
---@return integer? dropped How many executions.
---@return rebatch.Error? err
function Repository:purge(options)
  local db = store_of(self).db
  check.options("repo:purge", options, { older_than_days = "seconds", dry_run = "boolean?" })
  return attempt(function() return core.purge(db, options.older_than_days * 1.0 * SECONDS_A_DAY, options.dry_run) end)
end

---What jobs remember across instances, in the repository and in their steps' own databases.
---@param filter? rebatch.LedgerFilter
---@return rebatch.LedgerEntry[]? entries
---@return rebatch.Error? err
function Repository:ledger(filter)
  local store = store_of(self)
  check.options("repo:ledger", filter or {}, { job = "string?", name = "string?" })
  return attempt(function() return ledgers.list(store, filter or {}) end)
end

---A summary of a job's inboxes and cursors.
---@param job string
---@return rebatch.Loads? loads
---@return rebatch.Error? err
function Repository:loads(job)
  local store = store_of(self)
  check.value("repo:loads", "job", job, "string")
  return attempt(function() return loads(store, job) end)
end

---Drops an entry of a job's ledger, and records that in the audit trail of its newest instance.
---@param job string
---@param key any
---@param options? { name: string?, reason: string? } `name` chooses among ledgers that have the key.
---@return rebatch.LedgerEntry? forgotten
---@return rebatch.Error? err
function Repository:forget(job, key, options)
  local store = store_of(self)
  check.value("repo:forget", "job", job, "string")
  check.options("repo:forget", options or {}, { name = "string?", reason = "string?" })
  return attempt(function() return ledgers.forget(store, job, key, options or {}) end)
end

---Drops every entry of one of a job's ledgers, and records that likewise.
---@param job string
---@param name string
---@param options? { reason: string? }
---@return integer? count
---@return rebatch.Error? err
function Repository:forget_all(job, name, options)
  local store = store_of(self)
  check.value("repo:forget_all", "job", job, "string")
  check.value("repo:forget_all", "name", name, "string")
  check.options("repo:forget_all", options or {}, { reason = "string?" })
  return attempt(function() return ledgers.forget_all(store, job, name, options and options.reason) end)
end

---Rows from the repository's database. Raises on an error, or if the statement would write.
---@param sql string
---@param ... any
---@return table[]
function Repository:query(sql, ...)
  local columns, rows = core.query_columns(store_of(self).db, sql, ...)
  return describe.as_rows(rows, columns)
end

function Repository:close()
  local store = self._store
  if store and run.uses(store) then
    error("a repository cannot be closed by a callback of a job that it runs", 2)
  end
  self._store = nil
  if store then
    store.db:close()
  end
end

Repository.__close = Repository.close

---@param location string
---@param create boolean
---@param busy_seconds number
---@return rebatch.Repository
local function connect(location, create, busy_seconds)
  sandbox.check(location)
  if not database.can_be_repository(location) then
    errors.raise("db", ("%s:// cannot be a repository; keep that in a SQLite file or in PostgreSQL, and give this"
      .. " URL as the job's or the step's `database`"):format(database.scheme(location)))
  end
  local db = database.connect(location, create, busy_seconds)
  local ok, err = pcall(core.load_repository, db, create)
  if not ok then
    db:close()
    error(err, 0)
  end
  local shown = core.about_database(db)
  local address = database.scheme(location) and location or shown
  local store = { db = db, address = address, busy_seconds = busy_seconds }
  return setmetatable({ location = shown, _store = store }, Repository)
end

local repository = {}

---Opens a repository, and creates it if need be.
---@param location? string A SQLite path, ":memory:" or a postgresql:// URL; $REBATCH_REPO, else rebatch.db.
---@param options? { create: boolean?, busy_timeout: number? }
---@return rebatch.Repository? repo
---@return rebatch.Error? err
function repository.open(location, options)
  options = options or {}
  check.value("rebatch.open", "location", location, "string?")
  check.options("rebatch.open", options, { create = "boolean?", busy_timeout = "seconds?" })
  local from_env = os.getenv "REBATCH_REPO"
  location = location or from_env ~= "" and from_env or "rebatch.db"
  return attempt(function()
    return connect(location, options.create ~= false, options.busy_timeout or database.BUSY_SECONDS), nil
  end)
end

return repository

-- The ledgers as an operator sees them, from outside a job.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local history = require "rebatch.history"
local locations = require "rebatch.ledger.locations"
local Store = require "rebatch.ledger.store"

---@class rebatch.LedgerEntry
---@field job string
---@field ledger string
---@field key any
---@field value any
---@field changed_at string
---@field database string

---@class rebatch.LedgerFilter
---@field job? string
---@field name? string Only this ledger. Without it, those whose names start with a dot are left out.

local ledgers = {}

---@param db rebatch.Database
---@return string[]
local function jobs_in(db)
  local jobs, is_listed = {}, {}
  for job in Store.jobs(db) do
    jobs[#jobs + 1], is_listed[job] = job, true
  end
  for _, row in ipairs(core.history(db, "jobs")) do
    jobs[#jobs + 1], is_listed[row.job] = not is_listed[row.job] and row.job or nil, true
  end
  table.sort(jobs)
  return jobs
end

---@param store rebatch.LedgerStore
---@param only? string
---@param visit fun(store: rebatch.LedgerStore, name: string)
local function visit_names(store, only, visit)
  for name in core.has_ledger(store.db) and store:names() or function() end do
    if name == only or not only and not name:find "^%." then
      visit(store, name)
    end
  end
end

---Calls `visit` for each ledger, in the repository and in the steps' own databases.
---@param repository rebatch.Store
---@param filter rebatch.LedgerFilter
---@param visit fun(store: rebatch.LedgerStore, name: string)
function ledgers.each(repository, filter, visit)
  local db = repository.db
  for _, job in ipairs(not core.has_ledger(db) and {} or filter.job and { filter.job } or jobs_in(db)) do
    visit_names(Store.new(db, job), filter.name, visit)
    local elsewhere, has_any = locations.of(db, job), false
    for _, location in ipairs(elsewhere) do
      local other <close> = locations.connect(repository, location)
      if other then
        has_any = true
        visit_names(Store.new(other, job), filter.name, visit)
      end
    end
    if filter.job and elsewhere[1] and not has_any and not Store.new(db, job):names()() then
      errors.raise("io", ("the ledger of %s is in %s, and there is no such file; if it has moved, run the job once")
        :format(job, elsewhere[#elsewhere]))
    end
  end
end

---@param store rebatch.LedgerStore
---@param name string
---@param row table
---@return rebatch.LedgerEntry
local function entry_of(store, name, row)
  return {
    job = store.job, ledger = name, key = core.decode_state(row.entry_key), value = core.decode_state(row.value),
    changed_at = row.changed_at, database = (core.about_database(store.db)),
  }
end

---@param repository rebatch.Store
---@param filter rebatch.LedgerFilter
---@return rebatch.LedgerEntry[]
function ledgers.list(repository, filter)
  local entries = history.list()
  ledgers.each(repository, filter, function(store, name)
    for row in store:rows(name) do
      entries[#entries + 1] = entry_of(store, name, row)
    end
  end)
  return entries
end

---@param repository rebatch.Store
---@param job string
---@param key string Encoded.
---@param name? string
---@return string name Of the one ledger that has the key.
local function find_holder(repository, job, key, name)
  local holders, is_listed = {}, {}
  ledgers.each(repository, { job = job, name = name }, function(store, each)
    if store:get(each, key) ~= "" and not is_listed[each] then
      holders[#holders + 1], is_listed[each] = each, true
    end
  end)
  if holders[2] then
    error(errors.refusal("usage", ("%s is in several ledgers of %s; choose one with --name: %s")
      :format(key, job, table.concat(holders, ", "))))
  end
  return holders[1] or error(errors.refusal("not_found", ("no ledger of %s has the key %s; see `rebatch ledger %s`")
    :format(job, key, job)))
end

---@param db rebatch.Database
---@param job string
---@return integer
local function execution_to_audit(db, job)
  return (core.history(db, "executions by job", job, 1)[1]
    or error(errors.refusal("not_found", ("%s has not run in this repository, so there is no audit trail to add to;"
      .. " give the job's own --repo"):format(job)))).id
end

---A quarantined correction is forgotten by itself, for the rows of the file that it was to correct are still there.
---@param name string
---@param value string
---@return string
local function what_remains(name, value)
  local entry = name:find "^inbox:" and core.decode_state(value) or {}
  if entry.outcome ~= "quarantined" or not entry.loaded_sha256 then
    return ""
  end
  entry.outcome, entry.sha256 = "loaded", entry.loaded_sha256
  entry.loaded_sha256, entry.stamp, entry.cause, entry.by = nil, nil, nil, nil
  return core.encode_state(entry)
end

---The audit entry comes first, so that no crash can leave the deed without it.
---@param repository rebatch.Store
---@param job string
---@param key any
---@param options { name: string?, reason: string? }
---@return rebatch.LedgerEntry?
function ledgers.forget(repository, job, key, options)
  local db, text, forgotten = repository.db, core.encode_state(key, "key"), nil
  local name = find_holder(repository, job, text, options.name)
  local newest = execution_to_audit(db, job)
  ledgers.each(repository, { job = job, name = name }, function(store)
    local value = store:get(name, text)
    if value ~= "" then
      core.transact(store.db, function()
        store:change { name = name, key = text, value = what_remains(name, value), replaces = value }
        core.transact(db, function()
          core.audit(db, newest, "forget", ('%s%s in the ledger "%s" was %s'):format(
            options.reason and options.reason .. "; " or "", text, name, value))
        end)
      end)
      forgotten = entry_of(store, name, { entry_key = text, value = value })
    end
  end)
  return forgotten
end

---Drops a ledger, and the hidden one that goes with it.
---@param repository rebatch.Store
---@param job string
---@param name string
---@param reason? string
---@return integer count
function ledgers.forget_all(repository, job, name, reason)
  local db, total = repository.db, 0
  ledgers.each(repository, { job = job, name = name }, function(store)
    local newest = execution_to_audit(db, job)
    core.transact(store.db, function()
      local _, count = core.ledger(store.db, "delete all", job, name)
      core.ledger(store.db, "delete all", job, "." .. name)
      core.transact(db, function()
        core.audit(db, newest, "forget", ('%sthe ledger "%s" had %d entries'):format(reason and reason .. "; " or "",
          name, count))
      end)
      total = total + count
    end)
  end)
  return total > 0 and total
    or error(errors.refusal("not_found", ("%s has no ledger %s; see `rebatch ledger %s`"):format(job, name, job)))
end

return ledgers

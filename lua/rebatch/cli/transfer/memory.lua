-- Keeps the ledger of a table's loads true, when the table has been emptied or replaced.

local attempt = require "rebatch.cli.transfer.attempt"
local component = require "rebatch.component"
local core = require "rebatch.core"
local load_job = require "rebatch.cli.transfer.load_job"
local paths = require "rebatch.files.paths"
local source = require "rebatch.cli.transfer.source"
local Store = require "rebatch.ledger.store"
local stores = require "rebatch.stores"
local Target = require "rebatch.writers.table.target"
local text = require "rebatch.text"
local workers = require "rebatch.run.workers"

local memory = {}

local REPLACED, WHEN = ".replaced", core.encode_state "at"

---The ledger of files. That of their contents has a dot before this.
---@param portion? string
---@return string
local function ledger_of(portion)
  return "inbox:load" .. (portion and core.encode_state { portion = portion } or "")
end

---A file's name in the ledger, and its part's.
---@param glob string
---@param path string
---@return string
function memory.name_of(glob, path)
  return path:sub(#paths.fixed_folder(glob) + 1)
end

---@param db rebatch.Database
---@param request rebatch.cli.Load
---@return rebatch.LedgerStore?
local function store_in(db, request)
  return core.has_ledger(db) and Store.new(db, load_job.name(request, "load")) or nil
end

---@param db rebatch.Database
---@param request rebatch.cli.Load
---@param path string
---@return rebatch.FileEntry?
function memory.entry(db, request, path)
  local store = store_in(db, request)
  local value = store and store:get(ledger_of(request.portion), core.encode_state(memory.name_of(request.from, path)))
    or ""
  return value ~= "" and core.decode_state(value) or nil
end

---@param db rebatch.Database
---@param request rebatch.cli.Load
---@return rebatch.cli.Load[] # Like the request, for each `portion` that the table has had.
function memory.requests_before(db, request)
  local store, requests = store_in(db, request), {}
  for name in store and store:names() or function() end do
    local scope = name:match "^inbox:load(.*)"
    if scope then
      requests[#requests + 1] = component.merge({}, request)
      requests[#requests].portion = scope ~= "" and core.decode_state(scope).portion or nil
    end
  end
  return requests
end

---@param db rebatch.Database
---@param request rebatch.cli.Load
---@param path string
function memory.forget(db, request, path)
  local store, name = store_in(db, request), ledger_of(request.portion)
  local key = core.encode_state(memory.name_of(request.from, path))
  if store then
    core.transact(db, function()
      store:change { name = name, key = key, value = "", replaces = store:get(name, key) }
    end)
  end
end

---The last run with --replace that has published.
---@param repo rebatch.Repository
---@param request rebatch.cli.Load
---@return rebatch.Execution?
local function last_replacement(repo, request)
  for _, execution in ipairs(assert(repo:executions { job = load_job.name(request, "replace"), limit = 100 })) do
    for _, step in ipairs(execution.params.into == request.into_param and execution.steps or {}) do
      if step.name == "load" and step.status == "COMPLETED" then
        return execution
      end
    end
  end
end

---The entries that an inbox would have made for the files of a replacement, if they are still as it read them.
---@param execution rebatch.Execution
---@return { name: string, key: string, value: string, replaces: string? }[]
local function entries_for(execution)
  local glob, files, entries = execution.params.from, ledger_of(execution.params.portion), {}
  local function add(name, key, value)
    entries[#entries + 1] = { name = name, key = core.encode_state(key), value = core.encode_state(value) }
  end
  for _, path in ipairs(not execution.params.source and paths.matching(glob) or {}) do
    local file, since = memory.name_of(glob, path), tostring(execution.id)
    local _, age = stores.stat(path)
    local is_older = age and os.time() - age <= text.epoch_seconds(execution.started_at) + 1
    if is_older and execution.totals["load:" .. workers.name_for_file(file)] then
      local sha256 = core.hash_file(path)
      add(files, file, { outcome = "loaded", sha256 = sha256, since = since })
      add("." .. files, sha256, { file = file, since = since })
    end
  end
  return entries
end

---@param db rebatch.Database
---@param name string
---@return boolean
local function is_empty(db, name)
  local target = Target.named(db, name)
  return #target.columns == 0 or target.driver.work:is_empty(db, target.name)
end

---Whether the table may still have the rows of an earlier copy of the source.
---@param repo rebatch.Repository
---@param db rebatch.Database
---@param request rebatch.cli.Load
---@return boolean
function memory.has_copy(repo, db, request)
  local from = source.without_password(request.from)
  local function is_copy(params)
    return params.into == request.into_param
      and (params.origin == request.origin or params.from == from and params.source == request.source_table)
  end
  if is_empty(db, request.table) then
    return false
  end
  local replacement = last_replacement(repo, request)
  for _, execution in ipairs(assert(repo:executions { job = load_job.name(request, "load"), status = "COMPLETED" })) do
    if is_copy(execution.params) and execution.id > (replacement and replacement.id or 0) then
      return true
    end
  end
  return replacement ~= nil and is_copy(replacement.params)
end

---Their plans leave out the files that are about to be forgotten, which would then come out of turn.
---@param repo rebatch.Repository
---@param request rebatch.cli.Load
local function drop_unfinished(repo, request)
  for _, execution in ipairs(assert(repo:unfinished(load_job.name(request, "load")))) do
    if not execution.alive and execution.params.into == request.into_param then
      attempt.drop(repo, execution)
    end
  end
end

---@param store rebatch.LedgerStore
---@return boolean
local function has_loaded_any(store)
  for name in store:names() do
    for row in name:find "^inbox:" and store:rows(name) or function() end do
      local entry = core.decode_state(row.value)
      if (entry.written or 1) > 0 and entry.outcome == "loaded" then
        return true
      end
    end
  end
  return false
end

---A table with no rows has no file and no cursor's mark, and one that was replaced has only the replacement's files.
---This runs before each load as well as after a replacement, so a kill in between loses nothing.
---@param repo rebatch.Repository
---@param db rebatch.Database The table's.
---@param request rebatch.cli.Load
function memory.update(repo, db, request)
  local store, replacement = store_in(db, request), last_replacement(repo, request)
  if not store then
    return
  end
  local mark = replacement and core.encode_state(replacement.started_at .. " " .. replacement.id)
  local is_replaced = replacement and store:get(REPLACED, WHEN) ~= mark
  local entries = is_replaced and entries_for(replacement --[[@as rebatch.Execution]]) or {}
  if is_replaced or is_empty(db, request.table) and has_loaded_any(store) then
    drop_unfinished(repo, request)
  end
  core.transact(db, function()
    -- Entries are read before the table is looked at, so those of a load that publishes meanwhile are kept.
    local stale = {}
    for name in (is_replaced or is_empty(db, request.table)) and store:names() or function() end do
      for row in store:rows(name) do
        stale[#stale + 1] = { name = name, key = row.entry_key, value = "", replaces = row.value }
      end
    end
    local has_no_rows = is_empty(db, request.table)
    for _, change in ipairs(stale) do
      if change.name ~= REPLACED and (has_no_rows or is_replaced) then
        store:change(change)
      end
    end
    entries = has_no_rows and {} or entries
    entries[#entries + 1] = is_replaced and { name = REPLACED, key = WHEN, value = mark } or nil
    for _, entry in ipairs(entries) do
      entry.replaces = store:get(entry.name, entry.key)
      store:change(entry)
    end
  end)
end

return memory

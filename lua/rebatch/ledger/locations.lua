-- The repository's list of the other databases that hold a job's ledgers. Like them, it outlasts `purge`.

local core = require "rebatch.core"
local database = require "rebatch.db"

local locations = {}

---@param repository rebatch.Database
---@param store rebatch.LedgerStore
function locations.register(repository, store)
  local location, owner = core.about_database(store.db), "ledgers of " .. store.job
  if location ~= core.about_database(repository) and not core.load_entry(repository, owner, location) then
    local ok, err = pcall(core.transact, repository, function() core.store_entry(repository, owner, location, "1") end)
    local _ = ok or err.kind == "constraint" or error(err, 0) -- another part was quicker
  end
end

---@param repository rebatch.Database
---@param job string
---@return string[]
function locations.of(repository, job)
  local found = {}
  for index, row in ipairs((core.ledger(repository, "kept", "ledgers of " .. job))) do
    found[index] = row.name
  end
  return found
end

---No password is stored. The repository's own serves for the same user of the same server.
---@param repository rebatch.Store
---@param location string
---@return rebatch.Connection? # None for a file that is gone.
function locations.connect(repository, location)
  if not database.scheme(location) and not core.file_type(location) then
    return nil
  end
  local user, password, server = repository.address:match "^(%w+://[^:/@]*)(:[^/@]*)(@[^/]*/)"
  if user and location:sub(1, #user + #server) == user .. server then
    location = user .. password .. location:sub(#user + 1)
  end
  return database.connect(location, false, repository.busy_seconds)
end

return locations

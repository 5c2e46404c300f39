-- Keeps a crash test's databases and built-in writers inside its scratch folder.

local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local stores = require "rebatch.stores"

local sandbox = {}

---@type string?
local root
---@type rebatch.testing.Copies?
local copies

---Confines this process from now on.
---@param folder string
---@param databases? rebatch.testing.Copies
function sandbox.confine(folder, databases)
  root, copies = core.absolute_path(folder) .. "/", databases
  database.stand_in = databases and function(location) return databases:stand_in(location) end
end

---@return boolean
function sandbox.is_confined()
  return root ~= nil
end

---Raises, with kind "outside_scratch", if the process is confined and `location` is elsewhere.
---@param location string A path that is about to be written, or a database's URL.
function sandbox.check(location)
  if not root or location == ":memory:" or copies and copies.covers(location) then
    return
  end
  local is_url = database.scheme(location)
  if stores.is_remote(location) then
    errors.raise("outside_scratch", ("%s is on another machine, and the crash test would change it for real; give the"
      .. " job a relative path inside the fixture"):format(location), { fatal = true })
  elseif is_url or core.absolute_path(location):sub(1, #root) ~= root then
    errors.raise("outside_scratch", ("%s is outside the crash test's scratch folder; give the job a"
      .. " relative path inside the fixture%s"):format(is_url and "a database server" or location,
        is_url and ", or for PostgreSQL name a database to copy with --postgres" or ""),
      { fatal = true })
  end
end

return sandbox

-- Keeps a crash test's databases and built-in writers inside its scratch folder.

local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"

local sandbox = {}

---@type string?
local root

---Confines this process from now on.
---@param folder string
function sandbox.confine(folder)
  root = core.absolute_path(folder) .. "/"
end

---@return boolean
function sandbox.is_confined()
  return root ~= nil
end

---Raises, with kind "outside_scratch", if the process is confined and `location` is elsewhere.
---@param location string A path that is about to be written, or a database's URL.
function sandbox.check(location)
  if not root or location == ":memory:" then
    return
  end
  local is_url = database.scheme(location)
  if is_url or core.absolute_path(location):sub(1, #root) ~= root then
    errors.raise("outside_scratch", ("%s is outside the crash test's scratch folder; give the job a"
      .. " relative path inside the fixture"):format(is_url and "a database server" or location),
      { fatal = true })
  end
end

return sandbox

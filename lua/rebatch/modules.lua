-- The optional modules. The module rebatch.NAME comes with the rock, or the Debian package, rebatch-NAME.

local errors = require "rebatch.errors"

local modules = {}

-- The Debian packages that each is built with.
local LIBRARIES = {
  archive = "libarchive-dev, libbz2-dev, liblzma-dev and libzstd-dev",
  curl = "libcurl4-openssl-dev",
  mysql = "libmariadb-dev",
  postgres = "libpq-dev",
  xlsx = "libarchive-dev, libexpat1-dev and libxlsxwriter-dev",
  xml = "libexpat1-dev",
}

---Loads a module on its first use.
---@param name string
---@return table? module
---@return string? problem Words that follow what wanted it.
function modules.find(name)
  local full_name = "rebatch." .. name
  if package.loaded[full_name] or package.preload[full_name] or package.searchpath(full_name, package.cpath) then
    return (require(full_name))
  end
  return nil, ("needs the rock rebatch-%s; install it or the Debian package of that name, or in a checkout install %s"
    .. " and run make"):format(name, LIBRARIES[name])
end

---@param name string
---@param user string What needs it, for the error.
---@param kind? string Of the error: "io".
---@return table
function modules.need(name, user, kind)
  local module, problem = modules.find(name)
  if not module then
    errors.raise(kind or "io", ("%s %s"):format(user, problem), { fatal = true })
  end
  return module --[[@as table]]
end

return modules

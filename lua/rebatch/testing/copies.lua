-- A crash test's copies of a PostgreSQL database. Each database that the job names stands for one, on the server
-- that the test was given, so the job's own server is never reached.

local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local names = require "rebatch.db.names"

---@class rebatch.testing.Copies
---@field template string The URL of the database that is copied.
---@field prefix string How the names of the copies start.
---@field is_making? boolean The template itself is wanted, and no copy.
local Copies = {}
Copies.__index = Copies

local PATIENCE_SECONDS = 30

---@param template string
---@param scratch_root string No other test has it, so it tells this one's copies from others.
---@return rebatch.testing.Copies
function Copies.new(template, scratch_root)
  if not Copies.covers(template) then
    error(errors.refusal("usage", "--postgres takes the postgresql:// URL of a database to copy"))
  end
  return setmetatable({ template = template, prefix = ("crashtest_%016x_"):format(core.hash(scratch_root)) }, Copies)
end

---@param location string
---@return boolean
function Copies.covers(location)
  local scheme = database.scheme(location)
  return scheme == "postgresql" or scheme == "postgres"
end

---@param name string What follows the prefix.
---@return string
function Copies:url_of(name)
  return ("%s%sdbname=%s%s"):format(self.template, self.template:find "?" and "&" or "?", self.prefix, name)
end

---@param server rebatch.Database
---@return string[] # What follows the prefix in the name of each copy.
function Copies:_names(server)
  local found = {}
  local rows = server:query("SELECT datname FROM pg_database WHERE starts_with(datname, ?)", self.prefix)
  for index, row in ipairs(rows) do
    found[index] = row.datname:sub(#self.prefix + 1)
  end
  return found
end

---@return string[]
function Copies:names()
  local server <close> = database.connect_to_source(self.template)
  return self:_names(server)
end

---The copy that stands for a location. It is made when it is first asked for.
---@param location string
---@return string
function Copies:stand_in(location)
  if not Copies.covers(location) or self.is_making or location:find(self.prefix) then
    return location
  end
  local given = location:match "[?&]dbname=([^&]*)" or location:match "://[^/?]*/([^?]*)" or ""
  local name = given:gsub("%W", "_"):sub(-30)
  self.is_making = true
  local _ <close> = setmetatable({}, { __close = function() self.is_making = false end })
  local server <close> = database.connect_to_source(self.template)
  if not server:value("SELECT 1 FROM pg_database WHERE datname = ?", self.prefix .. name) then
    core.administer(server, ("CREATE DATABASE %s TEMPLATE %s"):format(names.quote(self.prefix .. name),
      names.quote(server:value "SELECT current_database()")))
  end
  return self:url_of(name)
end

---The server takes a moment to notice that a client was killed, and until then that holds its locks.
function Copies:await_quiet()
  local server <close> = database.connect_to_source(self.template)
  local deadline = core.monotonic() + PATIENCE_SECONDS
  while core.monotonic() < deadline and server:value([[SELECT 1 FROM pg_stat_activity
    WHERE starts_with(datname, ?) AND backend_type = 'client backend']], self.prefix) do
    core.sleep(0.005)
  end
end

function Copies:drop()
  local server <close> = database.connect_to_source(self.template)
  for _, name in ipairs(self:_names(server)) do
    core.administer(server, "DROP DATABASE " .. names.quote(self.prefix .. name))
  end
end

return Copies

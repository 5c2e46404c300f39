-- Connecting to the database that a step names.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local database = require "rebatch.db"
local sandbox = require "rebatch.run.sandbox"

---@param scope rebatch.Scope It closes the connection when it is left.
---@return rebatch.Connection
return function(scope)
  local step, session = scope.step, scope.session
  local location = component.resolve(step.database, scope.ctx)
  check.value(step.where, "database", location, "string")
  sandbox.check(location)
  scope.connection = database.connect(location, not session.options.dry_run, session.store.busy_seconds)
  return scope.connection
end

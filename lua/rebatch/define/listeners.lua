-- Checking and calling listeners.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local errors = require "rebatch.errors"

---@class rebatch.Listener
---@field before_job? fun(self: any, ctx: rebatch.Context)
---@field after_job? fun(self: any, execution: rebatch.Execution, ctx: rebatch.Context)
---@field before_step? fun(self: any, ctx: rebatch.Context)
---@field after_step? fun(self: any, step: rebatch.StepExecution, ctx: rebatch.Context)
---@field before_chunk? fun(self: any, ctx: rebatch.Context)
---@field after_chunk? fun(self: any, step: rebatch.StepExecution, ctx: rebatch.Context)
---@field on_chunk_error? fun(self: any, err: rebatch.Error, ctx: rebatch.Context)
---@field on_retry? fun(self: any, err: rebatch.Error, attempt: integer, ctx: rebatch.Context)
---@field on_skip? fun(self: any, reject: rebatch.Reject, ctx: rebatch.Context)

local listeners = {}

local EVENTS = {
  before_job = true, after_job = true, before_step = true, after_step = true, before_chunk = true,
  after_chunk = true, on_chunk_error = true, on_retry = true, on_skip = true,
}

---@param where string
---@param listener any
local function check_one(where, listener)
  if type(listener) ~= "table" then
    check.fail(where, "a listener is a table of methods, as in { after_step = function(self, step) end }")
  end
  local listens = false
  for event in pairs(EVENTS) do
    check.value(where, event, listener[event], "function?")
    listens = listens or listener[event] ~= nil
  end
  -- Other methods are the listener's own business, unless they look like a slip.
  for key, value in pairs(listener) do
    local prefix = type(key) == "string" and key:match "^(%l+)_"
    local suspect = not listens or prefix == "before" or prefix == "after" or prefix == "on"
    if type(value) == "function" and not EVENTS[key] and suspect then
      check.fail(where, "unknown method %s; %s", check.show(key), check.suggest(key, EVENTS))
    end
  end
end

---@param where string
---@param list? rebatch.Listener[]
---@return rebatch.Listener[]
function listeners.check(where, list)
  for index, listener in ipairs(list or {}) do
    check_one(("%s: listeners[%d]"):format(where, index), listener)
  end
  return list or {}
end

---@param step rebatch.Step
---@param of_job rebatch.Listener[]
---@return string? doubt About a method that is named for an event which will never reach it.
function listeners.find_unheard(step, of_job)
  local hears_job, hears_step = {}, {}
  for _, listener in ipairs(of_job) do
    hears_job[listener], hears_step[listener] = true, true
  end
  for _, listener in ipairs(step.listeners or {}) do
    hears_step[listener] = true
    local event = listener.before_job and "before_job" or listener.after_job and "after_job"
    if event and not hears_job[listener] then
      return ("a listener of the step has `%s`, which only the job's listeners hear; move it there, or remove it")
        :format(event)
    end
  end
  for _, role in ipairs(component.ROLES) do
    local own = step[role]
    for _, event in ipairs(type(own) == "table" and not hears_step[own] and check.sorted_keys(EVENTS) or {}) do
      if type(own[event]) == "function" then
        return ("the %s has `%s`, which only a listener hears; list it in `listeners` too, or remove it")
          :format(role, event)
      end
    end
  end
end

---@param list rebatch.Listener[]
---@param event string
---@return boolean
function listeners.any(list, event)
  for _, listener in ipairs(list) do
    if listener[event] then
      return true
    end
  end
  return false
end

---Calls them in order. The first to fail ends it.
---@param list rebatch.Listener[]
---@param event string
---@param ... any
function listeners.call(list, event, ...)
  for _, listener in ipairs(list) do
    if listener[event] then
      component.raise_failure(listener[event](listener, ...))
    end
  end
end

---Calls them all, so that one's failure does not keep the news from another, and then raises.
---@param list rebatch.Listener[]
---@param event string
---@param ... any
function listeners.call_all(list, event, ...)
  local failures = {}
  for _, listener in ipairs(list) do
    local ok, err = pcall(listeners.call, { listener }, event, ...)
    failures[#failures + 1] = not ok and errors.from(err).message or nil
  end
  if #failures > 0 then
    error(table.concat(failures, "; "), 0)
  end
end

return listeners

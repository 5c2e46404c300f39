-- Waiting for replies and delays. A call that waits within `waiting.start` lets the others run.

local core = require "rebatch.core"
local errors = require "rebatch.errors"

---@class rebatch.Awaited
---@field has_ended fun(self: rebatch.Awaited): boolean

---A function that runs beside others.
---@class rebatch.Call
---@field package thread thread
---@field package awaited? rebatch.Awaited
local Call = {}
Call.__index = Call

local waiting = {}

local SECONDS_BETWEEN_LOOKS = 0.1

local call_of_thread = setmetatable({}, { __mode = "kv" })
local next_look = 0

---Passes some time. rebatch.http puts a function here that moves its requests on meanwhile.
---@type fun(seconds: number)
waiting.idle = core.sleep

---Waits for up to so long, or until a request has news. Raises if the chunk is given up for a stop.
---@param seconds number
function waiting.wait(seconds)
  if core.monotonic() >= next_look then
    if core.heed_stop() then
      errors.raise("interrupted", "the job has been told to stop", { fatal = true })
    end
    next_look = core.monotonic() + SECONDS_BETWEEN_LOOKS
  end
  waiting.idle(math.max(0, math.min(seconds, SECONDS_BETWEEN_LOOKS)))
end

---@param awaited rebatch.Awaited
function waiting.await(awaited)
  local call = coroutine.isyieldable() and call_of_thread[coroutine.running()]
  while not awaited:has_ended() do
    if call then
      call.awaited = awaited
      coroutine.yield()
    else
      waiting.wait(math.huge)
    end
  end
end

---@param work function It first runs at the first `poll`.
---@return rebatch.Call
function waiting.start(work)
  local call = setmetatable({ thread = coroutine.create(work) }, Call)
  call_of_thread[call.thread] = call
  return call
end

---Lets the call run, unless it is still waiting.
---@return boolean has_ended
---@return any result
---@return rebatch.Error? failure
function Call:poll()
  if self.awaited and not self.awaited:has_ended() then
    return false
  end
  self.awaited = nil
  local ok, result = coroutine.resume(self.thread)
  if ok and coroutine.status(self.thread) == "dead" then
    return true, result
  elseif ok and self.awaited then
    return false
  end
  local failure = errors.from(ok and "attempt to yield" or result, debug.traceback(self.thread))
  self:cancel()
  return true, nil, failure
end

---Ends the call and its request.
function Call:cancel()
  coroutine.close(self.thread)
end

return waiting

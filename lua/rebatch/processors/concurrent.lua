-- Many calls at once, whose results keep the order of their items.

local calling = require "rebatch.processors.calling"
local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local protocol = require "rebatch.component.protocol"

---@class rebatch.ConcurrentOptions
---@field process fun(item: any, ctx: rebatch.Context): any, any
---@field limit? integer How many calls at once; 10.
---@field rate? number How many may start in a second, over all workers.

---An item between its arrival and its turn to leave.
---@class rebatch.Task
---@field item any
---@field origin rebatch.Origin
---@field undo function
---@field calls integer
---@field due number When the next call may start.
---@field call? rebatch.Call
---@field is_done? boolean
---@field result? any
---@field failure? rebatch.Error For which it is to be skipped.

local WHERE = "processors.concurrent"

-- Each call takes a descriptor or more, and a process usually has 1,024.
local DEFAULT_LIMIT, HIGHEST_LIMIT = 10, 500
-- A wait ends a little late. So much of that is made up for, and taken off the rate.
local SLACK_SECONDS = 0.005
local MOST_SECONDS_BETWEEN_WAITS = 0.005

local Concurrent = component.class(WHERE)
Concurrent.holds_items = true

---@param _ table
---@param ctx rebatch.Context
function Concurrent:open(_, ctx)
  local workers, rate = protocol.attempt(ctx).workers, self._options.rate
  self._queue, self._first, self._last = {}, 1, 0
  self._active, self._soonest, self._waited_at = {}, math.huge, 0
  self._interval = rate and (1 + SLACK_SECONDS) * workers / rate or 0
  -- A worker cannot know when the one that it follows made its last call.
  self._next_start = workers > 1 and core.monotonic() + self._interval or self._next_start or 0
end

---@param task rebatch.Task
---@param ctx rebatch.Context
---@return number? # When it can start, if that is not yet.
function Concurrent:_start(task, ctx)
  local now, due = core.monotonic(), math.max(task.due, self._next_start)
  if due > now then
    return due
  end
  if self._interval > 0 then
    self._next_start = math.max(self._next_start, now - SLACK_SECONDS) + self._interval
    self._waited_at = 0 -- the request is to leave now, and not in a bunch with later ones
  end
  task.calls = task.calls + 1
  task.call = protocol.attempt(ctx):start(function()
    return calling.result_of(self._options.process(task.item, ctx))
  end)
end

---@param task rebatch.Task
---@param attempt rebatch.Attempt
local function poll(task, attempt)
  local has_ended, result, failure = task.call:poll()
  if not has_ended then
    return
  end
  task.call, task.result = nil, result
  if failure then
    task.undo()
    local delay = attempt:judge(failure, task.calls)
    task.due, task.failure = core.monotonic() + (delay or 0), not delay and failure or nil
  end
  task.is_done = not failure or task.failure ~= nil
end

---Lets a task run if it can, and keeps it among the active ones unless it is then done.
---@param task rebatch.Task
---@param ctx rebatch.Context
function Concurrent:_advance(task, ctx)
  local attempt = protocol.attempt(ctx)
  local outer = attempt.in_hand
  attempt.in_hand = task.origin
  local due = not task.call and self:_start(task, ctx)
  if not due then
    poll(task, attempt)
  end
  attempt.in_hand = outer
  if not task.is_done then
    self._active[#self._active + 1] = task
    self._soonest = task.call and self._soonest or math.min(self._soonest, due or task.due)
  end
end

---Waits for news, for so long at most, and then gives each task its turn.
---@param seconds number
---@param ctx rebatch.Context
function Concurrent:_turn(seconds, ctx)
  protocol.attempt(ctx):wait(seconds)
  local tasks = self._active
  self._active, self._soonest, self._waited_at = {}, math.huge, core.monotonic()
  for index = 1, #tasks do
    self:_advance(tasks[index], ctx)
  end
end

---@param emit rebatch.Emit
---@param attempt rebatch.Attempt
function Concurrent:_release_in_order(emit, attempt)
  local task = self._queue[self._first]
  while task and task.is_done do
    self._queue[self._first], self._first = nil, self._first + 1
    if task.failure then
      attempt:skip(task.failure, task.item, task.origin)
    elseif task.result == nil then
      attempt:filter()
    else
      emit(task.result, attempt.origins[task.result] or task.origin)
    end
    task = self._queue[self._first]
  end
end

---@param most integer Works until no more than so many items are unfinished.
---@param emit rebatch.Emit
---@param ctx rebatch.Context
function Concurrent:_work(most, emit, ctx)
  local attempt = protocol.attempt(ctx)
  if core.monotonic() - self._waited_at > MOST_SECONDS_BETWEEN_WAITS then
    self:_turn(0, ctx)
  end
  while #self._active > most do
    self:_turn(self._soonest - core.monotonic(), ctx)
  end
  -- A retry or a skip of the record in hand would lose the other items that have left.
  local ok, err = xpcall(self._release_in_order, component.make_fatal, self, emit, attempt)
  if not ok then
    error(err, 0)
  end
end

---@param item any
---@param emit rebatch.Emit
---@param ctx rebatch.Context
---@return lightuserdata
function Concurrent:transform(item, emit, ctx)
  local attempt, queue = protocol.attempt(ctx), self._queue or protocol.refuse_unopened(WHERE)
  local task = { item = item, origin = attempt:origin(), undo = attempt:remember(item), calls = 0, due = 0 }
  calling.doubt_repeat(attempt, item, queue[self._last] and queue[self._last].item, task.origin)
  self._last = self._last + 1
  queue[self._last] = task
  self:_advance(task, ctx)
  self:_work((self._options.limit or DEFAULT_LIMIT) - 1, emit, ctx)
  return core.HELD
end

---@param emit rebatch.Emit
---@param ctx rebatch.Context
function Concurrent:flush(emit, ctx)
  self:_work(0, emit, ctx)
end

function Concurrent:close()
  for _, task in pairs(self._queue or {}) do
    if task.call then
      task.call:cancel()
    end
  end
  self._queue, self._active = nil, nil
end

---Calls `process` for several items at once. While one waits in rebatch.http.request, the others run.
---@param options rebatch.ConcurrentOptions
---@return rebatch.Processor
return function(options)
  check.options(WHERE, options, { process = "function", limit = "positive?", rate = "seconds?" })
  if options.rate == 0 then
    check.fail(WHERE, '"rate" must be over 0; for no limit, leave it out')
  elseif (options.limit or 0) > HIGHEST_LIMIT then
    check.fail(WHERE, '"limit" can be at most %d; for more, partition the step among workers', HIGHEST_LIMIT)
  end
  return component.new(Concurrent, nil, options)
end

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

local Generator = component.class "readers.generator"
Generator.may_not_save = true

---@param state table
---@param ctx rebatch.Context
function Generator:open(state, ctx)
  local attempt = protocol.attempt(ctx)
  local has_cursor = next(state) ~= nil
  -- Inside readers.files, an empty state may only mean that a new file begins; that reader knows.
  local resumes = state == attempt.reader_state and attempt.taken > 0 and not attempt.exhausted
  local resume = self.resume or state == attempt.reader_state and attempt.reader.resume
  if resumes and not has_cursor and not resume then
    errors.raise("reader_not_restartable", "the generator keeps no cursor in `state`, so it would give"
      .. ' the committed items again; set the reader\'s resume to "count" or "fresh"', { fatal = true })
  elseif resumes and has_cursor and resume == "count" then
    errors.raise("reader_not_restartable", 'the generator keeps a cursor in `state`, so resume = "count" would'
      .. " drop items twice; remove `resume`", { fatal = true })
  end
  self._coroutine = coroutine.create(function() component.raise_failure(self._generate(state, ctx)) end)
end

---@return any
function Generator:read()
  local ok, item = coroutine.resume(self._coroutine or protocol.refuse_unopened "readers.generator")
  if ok and (item ~= nil or coroutine.status(self._coroutine) == "dead") then
    return item
  end
  local err = errors.from(ok and "the generator yielded nil; to end the input, return from it" or item,
    debug.traceback(self._coroutine))
  err.fatal = true -- a coroutine that has failed cannot go on to the next item
  self._has_failed = true
  error(err)
end

---The generator moves its cursor in `state` itself.
function Generator:update() end

---Closes the to-be-closed variables of a generator that has not returned.
function Generator:close()
  local ok, err = coroutine.close(self._coroutine)
  local is_news = not ok and not self._has_failed
  self._coroutine, self._has_failed = nil, nil
  if is_news then
    error(err, 0)
  end
end

---Reads what a function yields. Before each yield it moves its cursor in `state`.
---@param generate fun(state: table, ctx: rebatch.Context)
---@return rebatch.Reader
return function(generate)
  check.value("readers.generator", "fn", generate, "function")
  return setmetatable({ _generate = generate }, Generator)
end

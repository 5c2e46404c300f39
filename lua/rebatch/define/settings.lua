-- A step's numbers, each of which may be a function of `ctx` that is asked once for each attempt.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local protocol = require "rebatch.component.protocol"

local settings = {}

local DEFAULT_CHUNK, DEFAULT_SKIP_LIMIT = 1000, 10

---@param setting any
---@param ctx? rebatch.Context Without it, a function is left for later.
---@return any
local function value_of(setting, ctx)
  if ctx or type(setting) ~= "function" then
    return component.resolve(setting, ctx --[[@as rebatch.Context]])
  end
end

---@param where string
---@param step rebatch.Step
---@param ctx? rebatch.Context
---@return integer # 0 to go by time and memory.
function settings.chunk(where, step, ctx)
  local chunk = value_of(step.chunk, ctx)
  check.value(where, "chunk", chunk, "positive|auto?")
  if chunk == "auto" and not protocol.field(step.writer, "overlaps") then
    check.fail(where, 'chunk = "auto" cuts the chunks elsewhere on each attempt, so a writer of your own would get'
      .. " another ctx.write_key for the same items; give it a number")
  end
  return chunk == "auto" and 0 or chunk or DEFAULT_CHUNK
end

---@param where string
---@param step rebatch.Step
---@param ctx? rebatch.Context
---@return integer
function settings.skip_limit(where, step, ctx)
  local skip = step.skip or {}
  local limit = value_of(skip.limit, ctx)
  if limit ~= math.huge then
    check.value(where .. ": skip", "limit", limit, "count?")
  end
  return math.min(limit or skip.ratio and math.huge or DEFAULT_SKIP_LIMIT, math.maxinteger)
end

---@param where string
---@param step rebatch.Step
---@param ctx? rebatch.Context
---@return integer?
function settings.workers(where, step, ctx)
  local workers = value_of(step.workers, ctx)
  check.value(where, "workers", workers, "positive?")
  return workers
end

---Checks those that are no functions.
---@param where string
---@param step rebatch.Step
function settings.check(where, step)
  settings.chunk(where, step)
  settings.skip_limit(where, step)
  settings.workers(where, step)
end

return settings

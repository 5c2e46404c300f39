-- Ready-made values for a step's `partition`.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local errors = require "rebatch.errors"
local paths = require "rebatch.files.paths"
local stores = require "rebatch.stores"
local workers = require "rebatch.run.workers"

local partitions = { inbox = require("rebatch.inbox").new }

---One part for each file, with its `path`. A part is named for its file.
---@param options { glob: string|fun(ctx: rebatch.Context): string }
---@return fun(ctx: rebatch.Context): table<string, { path: string }>
function partitions.files(options)
  check.options("partitions.files", options, { glob = "string|function" })
  return function(ctx)
    local pattern, parts = component.resolve(options.glob, ctx), {}
    check.value("partitions.files", "glob", pattern, "string")
    pattern = stores.admit(pattern)
    -- Past the folders that all matches share, so that a/x.csv and b/x.csv stay apart.
    local shared = #paths.fixed_folder(pattern)
    for _, path in ipairs(paths.matching(pattern)) do
      parts[workers.name_for_file(path:sub(shared + 1))] = { path = path }
    end
    if next(parts) == nil then
      errors.raise("io", ("no file matches %s; check the pattern and the working folder"):format(pattern))
    end
    return parts
  end
end

---@class rebatch.RangeOptions
---@field from integer|fun(ctx: rebatch.Context): integer
---@field to integer|fun(ctx: rebatch.Context): integer
---@field parts integer|fun(ctx: rebatch.Context): integer

---Parts of nearly equal size, each with a `from` and a `to`, both inclusive. They are named 1, 2 and so on.
---@param options rebatch.RangeOptions
---@return fun(ctx: rebatch.Context): table<string, { from: integer, to: integer }>
function partitions.range(options)
  local where = "partitions.range"
  check.options(where, options, { from = "integer|function", to = "integer|function", parts = "positive|function" })
  ---@param ctx rebatch.Context
  ---@param key string
  ---@param shape string
  ---@return integer
  local function whole(ctx, key, shape)
    local value = component.resolve(options[key], ctx)
    check.value(where, key, value, shape)
    return math.tointeger(value) --[[@as integer]]
  end
  return function(ctx)
    local from, to, count = whole(ctx, "from", "integer"), whole(ctx, "to", "integer"), whole(ctx, "parts", "positive")
    if to < from then
      return {}
    end
    -- The span may pass 2^63, so it is halved as an unsigned number before it is divided.
    local span, parts = to - from, {}
    count = math.ult(span, count) and span + 1 or count
    workers.check_part_count(where, count)
    local size = ((span >> 1) // count) << 1
    local rest = span - size * count + 1
    size, rest = size + rest // count, rest % count
    for number = 1, count do
      local last = from + size - (number <= rest and 0 or 1)
      parts[tostring(number)], from = { from = from, to = last }, last + 1
    end
    return parts
  end
end

return partitions

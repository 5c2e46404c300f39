-- Handing a chunk's rows to a writer, and to those that it stands for.

local core = require "rebatch.core"
local protocol = require "rebatch.component.protocol"
local snapshot = require "rebatch.run.snapshot"

---@class rebatch.Delivery
---@field position? string Where the write stands in the instance's work.
---@field path string Which of the inner writers has it.
---@field rows? rebatch.Rows That writer's.
---@field keys table<string, string> The write_keys that were asked for, by path.
---@field is_forwarded boolean These rows were picked by a writer, and may not be all of the chunk's.
---@field copies? rebatch.Snapshot Of the items as they were before a writer had them, if it may be tried again.
local Delivery = {}
Delivery.__index = Delivery

---@return rebatch.Delivery
function Delivery.new()
  return setmetatable({ path = "", keys = {}, is_forwarded = false }, Delivery)
end

---@param writer any
---@param rows rebatch.Rows
---@param ctx rebatch.Context
---@param sinks userdata[]
---@return boolean # Whether it stands for native sinks alone.
local function collect_sinks(writer, rows, ctx, sinks)
  local target = protocol.has_sink(writer) and protocol.call(writer, "sink", rows, ctx)
  if type(target) == "userdata" then
    sinks[#sinks + 1] = target
  end
  for _, inner in ipairs(type(target) == "table" and target or {}) do
    if not collect_sinks(inner, rows, ctx, sinks) then
      return false
    end
  end
  return type(target) == "userdata" or type(target) == "table"
end

---@param writer any
---@param rows rebatch.Rows
---@param ctx rebatch.Context
---@return userdata[]? # The native sinks that take the rows, unless Lua must hand them round.
function Delivery:bind(writer, rows, ctx)
  local sinks = {}
  self:rewind(rows)
  return collect_sinks(writer, rows, ctx, sinks) and sinks or nil
end

---Puts items back as they were before any writer had them.
---@param rows rebatch.Rows
---@return any[]? items If there was anything to put back.
function Delivery:rewind(rows)
  if self.copies and next(self.copies) then
    local items = rows:items()
    snapshot.restore_from(self.copies, items)
    return items
  end
end

---@param rows rebatch.Rows
---@return any[]
function Delivery:hand_over(rows)
  local items = rows:items()
  if self.copies then
    snapshot.add(self.copies, items)
  end
  return items
end

---@param target any What a writer's `sink` returned.
---@param rows rebatch.Rows
---@param ctx rebatch.Context
function Delivery:pour(target, rows, ctx)
  if type(target) == "userdata" then
    return (target --[[@as any]]):write(rows, ctx.db)
  elseif type(target) == "function" then
    return protocol.raise_failure(target(rows, ctx))
  elseif type(target) ~= "table" or protocol.field(target, "write") or target.write then
    error("a writer's `sink` must return a list of writers, or a function of the rows", 0)
  end
  local path = self.path
  for index, inner in ipairs(target) do
    self.path = path .. index .. "."
    self:deliver(inner, rows, ctx)
  end
  self.path = path
end

---Each writer gets a list of its own, which it may sort or empty.
---@param writer any
---@param rows rebatch.Rows
---@param ctx rebatch.Context
function Delivery:deliver(writer, rows, ctx)
  if protocol.has_sink(writer) then
    self:pour(protocol.call(writer, "sink", rows, ctx), rows, ctx)
  elseif type(writer) == "function" then
    protocol.raise_failure(writer(self:hand_over(rows), ctx))
  else
    protocol.raise_failure(writer:write(self:hand_over(rows), ctx))
  end
end

---Delivers rows that a writer passes on: to a named inner one, or without a name to its own `sink`.
---@param writer any
---@param rows rebatch.Rows
---@param ctx rebatch.Context
---@param name? string|integer
function Delivery:forward(writer, rows, ctx, name)
  local path, outer_rows, was_forwarded = self.path, self.rows, self.is_forwarded
  local _ <close> = setmetatable({}, {
    __close = function() self.path, self.rows, self.is_forwarded = path, outer_rows, was_forwarded end,
  })
  self.rows, self.is_forwarded = rows, true
  if name then
    self.path = ("%s%s."):format(path, name)
    self:deliver(writer, rows, ctx)
  else
    self:pour(protocol.call(writer, "sink", rows, ctx), rows, ctx)
  end
end

---@param position string
---@param rows? rebatch.Rows None for a tasklet.
function Delivery:begin(position, rows)
  if position ~= self.position then
    self.keys = {}
  end
  self.position, self.path, self.rows = position, "", rows
end

---The items count as well as their position, since mended input or another chunk size can put other
---items in the same place.
---@return string?
function Delivery:write_key()
  if self.position and not self.keys[self.path] then
    local ok, items = pcall(function() return self.rows and self.rows:items() or {} end)
    self.keys[self.path] = ok and ("%s-%016x"):format(self.position, core.hash(self.path .. core.encode_item(items)))
      or nil
  end
  return self.keys[self.path]
end

return Delivery

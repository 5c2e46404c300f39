-- An inner reader that saves no position is resumed by counting its reads, as the engine does for a step's own.

local component = require "rebatch.component"
local errors = require "rebatch.errors"
local paths = require "rebatch.files.paths"
local protocol = require "rebatch.component.protocol"

local counting = {}

---@param reader rebatch.Reader
---@param state table Its own.
---@return boolean
function counting.is_needed(reader, state)
  return not reader.update or protocol.field(reader, "may_not_save") and next(state) == nil
end

---@param reader rebatch.Reader
---@param reads integer How many are committed.
---@param name string For messages.
---@param ctx rebatch.Context
function counting.catch_up(reader, reads, name, ctx)
  if reader.resume == "fresh" or reads == 0 then
    return
  elseif reader.resume ~= "count" then
    paths.fail("reader_not_restartable", name, ": its reader saved no position, so it cannot say where it was;"
      .. ' declare resume = "count" or "fresh"')
  end
  for _ = 1, reads do
    local ok, item = pcall(component.call, reader, "read", ctx)
    if ok and item == nil then
      paths.fail("input_changed", name, " has fewer than the %d records already read", reads)
    elseif not ok and errors.is(item) and item.fatal then
      error(item, 0)
    end
  end
end

return counting

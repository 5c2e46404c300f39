-- What another writer has left in a writer's state, after the job was edited between attempts.

local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

local predecessor = {}

---@param state any
---@return string? # A file that a writer with this state has begun, and not yet published.
local function unfinished_file(state)
  if type(state) ~= "table" or state.current or state.sealed and state.sealed[1] then
    return type(state) == "table" and state.path or nil
  end
  for _, inner in pairs(state) do
    local path = unfinished_file(inner)
    if path then
      return path
    end
  end
end

---Refuses to leave behind a file that holds committed items.
---@param state any That of the writer which is gone.
---@param ctx rebatch.Context
function predecessor.check_no_file(state, ctx)
  local path = protocol.attempt(ctx).written > 0 and unfinished_file(state)
  if path then
    errors.raise("output_changed", ("%s holds committed items, but its writer is no longer where it was; put it"
      .. " back, or abandon this instance"):format(path), { fatal = true })
  end
end

---Refuses to take over from writers.table, since the rows that follow may go elsewhere.
---@param state table
---@param ctx rebatch.Context
function predecessor.check_no_table(state, ctx)
  local attempt = protocol.attempt(ctx)
  if state.has_rows ~= true or attempt.written == 0 then
    return
  elseif not attempt.accept_changed_input then
    errors.raise("target_behind", ("%d items are committed, and the writer was writers.table then; put that back, or"
      .. " abandon this instance. If the new writer may do without them, restart with --accept-changed-input")
      :format(attempt.written), { fatal = true })
  end
  state.made_by, state.has_rows, state.has_all, state.fields = nil, nil, nil, nil
end

return predecessor

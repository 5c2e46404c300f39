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

---Refuses an edit that may leave committed items out of a target, unless the operator has accepted that.
---@param edit string
---@param ctx rebatch.Context
function predecessor.check_accepted(edit, ctx)
  local attempt = protocol.attempt(ctx)
  if not attempt.accept_changed_input then
    errors.raise("target_behind", ("%d items are committed, but %s; undo that edit, or abandon this instance. If those"
      .. " items are where they belong, restart with --accept-changed-input"):format(attempt.written, edit),
      { fatal = true })
  end
  attempt:warn(("%s; the %d items that were committed are not written again"):format(edit, attempt.written))
end

---Refuses to take over from writers.table, since the rows that follow may go elsewhere.
---@param state table
---@param ctx rebatch.Context
function predecessor.check_no_table(state, ctx)
  if state.has_rows == true and protocol.attempt(ctx).written > 0 then
    predecessor.check_accepted("the writer was writers.table then", ctx)
    state.made_by, state.has_rows, state.has_all, state.fields, state.listed = nil, nil, nil, nil, nil
  end
end

---@param state any
---@param ctx rebatch.Context
local function check_no_inner_table(state, ctx)
  if type(state) == "table" then
    predecessor.check_no_table(state, ctx)
    for _, inner in pairs(state) do
      check_no_inner_table(inner, ctx)
    end
  end
end

---Opens a writer that keeps no state, so that whatever is there is another's.
---@param state table
---@param ctx rebatch.Context
function predecessor.check_none(state, ctx)
  predecessor.check_no_file(state, ctx)
  check_no_inner_table(state, ctx)
end

return predecessor

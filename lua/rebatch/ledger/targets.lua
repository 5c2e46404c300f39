-- A mark or a file's entry says that rows are in a table. If `create` would make that table anew, they are not.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local Store = require "rebatch.ledger.store"
local Target = require "rebatch.writers.table.target"

local targets = {}

---@param stagings rebatch.Staging[]
---@param only_filled? boolean
---@return string[]? # The writers' tables, of those with a fixed name.
function targets.names(stagings, only_filled)
  local names = {}
  for _, staging in ipairs(stagings) do
    names[#names + 1] = (staging.has_rows or not only_filled) and staging.table_name or nil
  end
  return names[1] and names or nil
end

---@param db rebatch.Database The step's.
---@param stagings rebatch.Staging[]
---@param each_filled fun(): fun(): string? Gives the tables that the ledger says were filled.
---@return string? # A table that is missing, though it was filled, or one was that it has taken the place of.
function targets.find_lost(db, stagings, each_filled)
  local is_written = check.set_of(targets.names(stagings))
  for _, staging in ipairs(stagings) do
    local name = staging.creates and staging.table_name
    local target = name and Target.named(db, name)
    for filled in target and #target.columns == 0 and each_filled() or function() end do
      if filled == name or not is_written[filled] then
        return not assert(target):look() and name or nil -- another part may just have made it
      end
    end
  end
end

---@param db rebatch.Database
---@param name string A table.
---@param time string
---@return string? # A job whose cursor fills it, and has run at that time or later.
function targets.synced_since(db, name, time)
  for job in core.has_ledger(db) and Store.jobs(db) or function() end do
    local store = Store.new(db, job)
    for ledger in store:names() do
      for row in ledger:find "^cursor:" and store:rows(ledger) or function() end do
        local mark = row.changed_at >= time and core.decode_state(row.value) or {}
        for _, filled in ipairs((mark.pass and mark.pass.next or mark).tables or {}) do
          if filled == name then
            return job
          end
        end
      end
    end
  end
end

---@param name string
---@param what string What the table would lack.
---@param how string The option of `rebatch ledger` that makes the job forget.
---@return string
function targets.describe_loss(name, what, how)
  return ("there is no table %s, so `create` would make one that lacks %s. Bring the table back, or load all again"
    .. " after `rebatch ledger JOB %s`. If it is meant to hold only new rows, create it in an earlier step")
    :format(name, what, how)
end

return targets

-- With `key` or `replace`, a file's rows give way to a later file's. This says whose rows a table holds now.
--
-- A slot is the rows that one `replace` deletes, or all the rows of the writers with a `key`. Its holder is the file
-- that wrote there last. All scopes of a step share this ledger, since they may share a table.

local core = require "rebatch.core"
local workers = require "rebatch.run.workers"

---@class rebatch.Holder
---@field sha256 string
---@field ledger? string For a `replace`, its inbox's.
---@field file? string
---@field glob? string For a `key`.
---@field last? string The last in order of the names that this glob has loaded.

---@class rebatch.Holders
---@field ledger rebatch.Ledger
---@field site rebatch.Site
local Holders = {}
Holders.__index = Holders

---@param site rebatch.Site
---@param ledger rebatch.Ledger
---@return rebatch.Holders
function Holders.new(site, ledger)
  return setmetatable({ site = site, ledger = ledger }, Holders)
end

---@param slots? integer[]
---@param sha256 string
---@return boolean # Whether that content is still the last that was written to each.
function Holders:still_hold(slots, sha256)
  for _, slot in ipairs(slots or {}) do
    if (self.ledger:get(slot) or {}).sha256 ~= sha256 then
      return false
    end
  end
  return true
end

---@param ctx rebatch.Context A part's.
function Holders:check_scope(ctx)
  for _, staging in ipairs(self.site.staged.each) do
    local rows = staging.replaced and staging.replaced(ctx)
    local holder = rows and self.ledger:get(core.hash(rows))
    if holder and holder.ledger ~= self.site.files.name and ctx:ledger(holder.ledger):get(holder.file) then
      self.site.attempt:doubt("other_scope", ("`replace` would delete the rows of %s, which the ledger %s has loaded"
        .. " from %s; add a column for the `scope` to the rows, and to `replace`")
        :format(rows, holder.ledger, holder.file))
    end
  end
end

---@param seen rebatch.Sighting
---@param rows string Says which.
---@return integer slot
function Holders:take_replaced(seen, rows)
  local site, slot = self.site, core.hash(rows)
  local before = self.ledger:get(slot)
  local twin = before and before.sha256 ~= seen.sha256 and before.file == seen.file
    and site.contents:get { repeats = before.sha256 }
  if twin then
    core.warn(("%s was passed over as a repeat of %s, whose rows are now replaced; if it is a file in its own right,"
      .. " send it again"):format(twin, seen.file))
    site.contents:put({ repeats = before.sha256 }, nil)
  end
  self.ledger:put(slot, { ledger = site.files.name, file = seen.file, sha256 = seen.sha256 })
  return slot
end

---Only names that differ in their digits alone, such as dates, say which file is the older.
---@param seen rebatch.Sighting
---@param is_new boolean Whether its name is.
---@return integer slot
function Holders:take_keyed(seen, is_new)
  local site = self.site
  local slot = core.hash(site.files.name)
  local before = self.ledger:get(slot) or {}
  local is_late = before.glob == site.glob and before.last:gsub("%d+", "0") == seen.file:gsub("%d+", "0")
    and workers.natural_order(seen.file) < workers.natural_order(before.last) and site.files:get(before.last) ~= nil
  if is_late and is_new then
    core.warn(("%s is loaded after %s, so for a key that both have, its row has replaced the later one; to put that"
      .. " right, forget the later files with `rebatch ledger`, and load them again"):format(seen.path, before.last))
  end
  self.ledger:put(slot, { sha256 = seen.sha256, glob = site.glob, last = is_late and before.last or seen.file })
  return slot
end

---Makes a file the holder of all that it is about to publish.
---@param seen rebatch.Sighting
---@param is_new boolean
---@param ctx rebatch.Context Its part's.
---@return integer[]? slots
function Holders:take(seen, is_new, ctx)
  local staged = self.site.staged
  local slots = { staged.has_key and self:take_keyed(seen, is_new) or nil }
  for _, staging in ipairs(staged.each) do
    slots[#slots + 1] = staging.replaced and self:take_replaced(seen, staging.replaced(ctx))
  end
  return slots[1] and slots or nil
end

return Holders

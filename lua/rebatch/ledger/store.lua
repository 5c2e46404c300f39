-- One job's entries in one database, by way of csrc/repository/ledger.c. Keys and values are encoded here, and
-- the empty value stands for no entry.

local core = require "rebatch.core"
local errors = require "rebatch.errors"

---@class rebatch.LedgerChange
---@field name string Of its ledger.
---@field key string
---@field value string
---@field replaces string The value that was read.

---@class rebatch.LedgerStore
---@field db rebatch.Database
---@field job string
local Store = {}
Store.__index = Store

local KEYS_AT_ONCE, PAGE_SIZE = 64, 1000

---@param db rebatch.Database
---@param job string
---@return rebatch.LedgerStore
function Store.new(db, job)
  return setmetatable({ db = db, job = job }, Store)
end

---The distinct texts of a column, with one search of the index for each.
---@param db rebatch.Database
---@param statement string
---@param within? string
---@return fun(): string?
local function each_next(db, statement, within)
  local last = ""
  return function()
    last = (within and core.ledger(db, statement, within, last) or core.ledger(db, statement, last))[1].next
    return last
  end
end

---@param db rebatch.Database
---@return fun(): string?
function Store.jobs(db)
  return each_next(db, "next job")
end

---@return fun(): string?
function Store:names()
  return each_next(self.db, "next name", self.job)
end

---@param name string
---@return boolean # Whether that ledger has any entry.
function Store:has(name)
  return core.ledger(self.db, "any", self.job, name)[1] ~= nil
end

---@param name string
---@param key string
---@param owner? string Whose pending entries count.
---@return string value
function Store:get(name, key, owner)
  local row = owner and core.ledger(self.db, "get pending", owner, name, key)[1]
    or core.ledger(self.db, "get", self.job, name, key)[1]
  return row and row.value or ""
end

---@param name string
---@param keys string[]
---@return table<string, string> # The values of those that are there.
function Store:find(name, keys)
  local found, some = {}, {}
  for first = 1, #keys, KEYS_AT_ONCE do
    for index = 1, KEYS_AT_ONCE do
      some[index] = keys[first + index - 1] or ""
    end
    for _, row in ipairs((core.ledger(self.db, "find", self.job, name, table.unpack(some)))) do
      found[row.entry_key] = row.value
    end
  end
  return found
end

---@param name string
---@param owner? string Gives this owner's pending entries instead.
---@return fun(): { entry_key: string, value: string, changed_at: string?, replaces: string? }?
function Store:rows(name, owner)
  local page, index = nil, 0
  return function()
    if not page or index == PAGE_SIZE then
      local last = page and page[index].entry_key or ""
      page, index = core.ledger(self.db, owner and "page pending" or "page", owner or self.job, name, last), 0
    end
    index = index + 1
    return page[index]
  end
end

---@param change rebatch.LedgerChange
---@param ... any The arguments of core.ledger, which must change one row.
local function swap(change, ...)
  local ok, err, changed = pcall(core.ledger, ...)
  if not ok and err.kind ~= "constraint" then
    error(err, 0)
  elseif not ok or changed ~= 1 then
    errors.raise("conflict", ('another instance or part has changed the key %s of the ledger "%s" since this one read'
      .. " it, so this work is not stored; restart to go on from what is there"):format(change.key, change.name),
      { fatal = true })
  end
end

---Raises an error of kind "conflict" unless the entry is as it was read.
---@param change rebatch.LedgerChange
function Store:change(change)
  local db, job, name, key, now = self.db, self.job, change.name, change.key, os.date "!%Y-%m-%dT%H:%M:%SZ"
  if change.value == "" and change.replaces ~= "" then
    swap(change, db, "delete", job, name, key, change.replaces)
  elseif change.replaces ~= "" then
    swap(change, db, "update", change.value, now, job, name, key, change.replaces)
  elseif change.value ~= "" then
    swap(change, db, "insert", change.value, now, job, name, key)
  end
end

---The same for a change that is to wait for its owner's publication.
---@param change rebatch.LedgerChange
---@param owner string
function Store:defer(change, owner)
  local _, changed = core.ledger(self.db, "update pending", change.value, owner, change.name, change.key,
    change.replaces)
  if changed == 0 then
    swap(change, self.db, "insert pending", change.value, owner, change.name, change.key, change.replaces)
  end
end

---@param owner string
function Store:publish(owner)
  local has_any = false
  for name in each_next(self.db, "next pending name", owner) do
    has_any = true
    for row in self:rows(name, owner) do
      self:change { name = name, key = row.entry_key, value = row.value, replaces = row.replaces }
    end
  end
  if has_any then
    core.ledger(self.db, "drop pending", owner)
  end
end

return Store

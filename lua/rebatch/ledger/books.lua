-- All the ledgers of one attempt. A `put` only joins a journal, since readers and processors hold no transaction.
-- The journal is undone with the states, and stored with them.

local core = require "rebatch.core"
local locations = require "rebatch.ledger.locations"
local step_database = require "rebatch.run.step_database"
local Store = require "rebatch.ledger.store"

---@class rebatch.Put: rebatch.LedgerChange
---@field earlier? rebatch.Put For the same key.

---@class rebatch.Books
---@field scope rebatch.Scope
---@field journal rebatch.Put[]
---@field latest table<string, rebatch.Put> By ledger and key.
---@field stored integer How many puts have left the journal.
---@field seen table<string, string>[] What was read: while components opened, lately, and before that.
---@field seen_count integer
---@field owner? string Of the entries, while they must wait for a publication.
---@field is_closed? boolean
---@field store? rebatch.LedgerStore|false False where a dry run finds no ledger.
---@field is_registered? boolean
local Books = {}
Books.__index = Books

local OPENING, LATELY, EARLIER = 1, 2, 3
local HAS_PENDING = "has pending"
local READS_REMEMBERED = 100000

---@param scope rebatch.Scope
---@return rebatch.Books
function Books.new(scope)
  return setmetatable({ scope = scope, journal = {}, latest = {}, stored = 0, seen = { {}, {}, {} }, seen_count = 0 },
    Books)
end

---A manager's own transaction is in the repository, but its ledgers are where its parts write.
---@return rebatch.LedgerStore|false
function Books:open()
  local scope = self.scope
  if self.store == nil then
    local db, is_real = scope.attempt.db, not scope.session.options.dry_run
    if scope.is_manager and scope.step.database then
      local own = step_database(scope)
      db = core.about_database(own) == core.about_database(db) and db or own
    end
    local is_ready = is_real and db == scope.attempt.db or core.has_ledger(db, is_real)
    self.store = is_ready and Store.new(db --[[@as rebatch.Database]], scope.session.definition.name)
  end
  return self.store
end

---@param id string
---@param value string
function Books:remember(id, value)
  local seen = self.seen
  if self.seen_count == READS_REMEMBERED then
    seen[LATELY], seen[EARLIER], self.seen_count = {}, seen[LATELY], 0
  end
  seen[(seen[OPENING][id] or not self.scope.attempt.has_committed) and OPENING or LATELY][id] = value
  self.seen_count = self.seen_count + 1
end

---@param name string
---@param key string
---@return string value
function Books:get(name, key)
  local id = name .. "\0" .. key
  if self.latest[id] then
    return self.latest[id].value
  end
  local store = self:open()
  local value = store and store:get(name, key, self.owner) or ""
  self:remember(id, value)
  return value
end

---@param name string
---@param key string
---@param value string
function Books:put(name, key, value)
  local id, seen = name .. "\0" .. key, self.seen
  local earlier = self.latest[id]
  local replaces = earlier and earlier.replaces or seen[OPENING][id] or seen[LATELY][id] or seen[EARLIER][id]
    or self:get(name, key)
  self.latest[id] = { name = name, key = key, value = value, replaces = replaces, earlier = earlier }
  self.journal[#self.journal + 1] = self.latest[id]
end

---The keys that are stored or pending, and then those of the journal.
---@param name string
---@return fun(): string?, string?
function Books:each(name)
  local store, own = self:open(), {}
  for row in store and self.owner and store:rows(name, self.owner) or function() end do
    own[row.entry_key] = row.value
  end
  for _, put in ipairs(self.journal) do
    own[put.key] = put.name == name and put.value or own[put.key]
  end
  local rows, last = store and store:rows(name), nil
  return function()
    for row in rows or function() end do
      if not own[row.entry_key] then
        return row.entry_key, row.value
      end
    end
    rows = false
    repeat
      last = next(own, last)
    until not last or own[last] ~= ""
    return last, own[last]
  end
end

---@return integer # What `undo_to` takes.
function Books:mark()
  return self.stored + #self.journal
end

---@param mark integer
function Books:undo_to(mark)
  while #self.journal > math.max(mark - self.stored, 0) do
    local put = table.remove(self.journal)
    self.latest[put.name .. "\0" .. put.key] = put.earlier
  end
end

---Calls `action` to write in the step's transaction, or if the ledger is elsewhere in one of its own.
---@param action fun(store: rebatch.LedgerStore)
function Books:write(action)
  local store = self:open() --[[@as rebatch.LedgerStore]]
  if store.db == self.scope.attempt.db then
    return action(store)
  end
  core.transact(store.db, function() action(store) end)
end

---Tells the repository where the entries are, before there is one.
function Books:register()
  if not self.is_registered then
    locations.register(self.scope.session.store.db, self:open() --[[@as rebatch.LedgerStore]])
    self.is_registered = true
  end
end

---Adds the journal to the commit that follows.
function Books:flush()
  if not self.journal[1] or self.scope.session.options.dry_run then
    return
  end
  self:register()
  self:write(function(store)
    for _, put in ipairs(self.journal) do
      local id = put.name .. "\0" .. put.key
      if self.latest[id] == put then
        (self.owner and store.defer or store.change)(store, put, self.owner)
        self:remember(id, put.value)
      end
    end
  end)
  if self.owner and self.scope.is_manager then
    core.store_entry(self.scope.attempt.db, self.owner, HAS_PENDING, "1")
  end
  self.stored, self.journal, self.latest = self:mark(), {}, {}
end

---Lets the entries take effect with the commit that follows.
---A manager without any leaves the step's database alone, for that may differ from part to part.
function Books:publish()
  local owner, db = self.owner, self.scope.attempt.db
  self.owner = nil
  if owner and (not self.scope.is_manager or core.load_entry(db, owner, HAS_PENDING)) then
    self:write(function(store) store:publish(owner) end)
    local _ = self.scope.is_manager and core.store_entry(db, owner, HAS_PENDING)
  end
  self:flush()
end

return Books

-- A manager's look at all the files of an inbox: which to load, which to record, and which to put away.

local core = require "rebatch.core"
local folder = require "rebatch.inbox.folder"
local Site = require "rebatch.inbox.site"
local text = require "rebatch.text"
local workers = require "rebatch.run.workers"

---@class rebatch.Survey
---@field site rebatch.Site
---@field books rebatch.Books
---@field new rebatch.Sighting[] The files that get a part, in order.
---@field repeats table[] Duplicates that another file of this run may make new again.
---@field unsettled? string The first file that is still being written, if later ones must wait for it.
---@field planned table<string, true> Their contents.
---@field warnings string[]
---@field changes rebatch.LedgerChange[]
---@field moves { seen: rebatch.Sighting, entry: rebatch.FileEntry }[]
local Survey = {}
Survey.__index = Survey

local FILES_AT_ONCE = 1024

local WARNINGS = {
  left = '%s was loaded with other content, and is left where it is; give the inbox resent = "load" if it is a'
    .. " correction, or else rename it",
  begun = "%s is left where it is, since another instance has written part of it; finish that instance, or remove"
    .. " the file's rows and then its entry, with `rebatch ledger JOB --forget`",
}

---Of two new files with one content, the second is judged once the first is loaded.
---@param seen rebatch.Sighting
---@param entry? rebatch.FileEntry
function Survey:plan(seen, entry)
  local is_twin = self.planned[seen.sha256] and self.site.options.duplicates ~= "load"
    and not self.site.staged.is_ordered
    and not (entry and (entry.outcome == "loaded" or entry.loaded_sha256))
  self.new[#self.new + 1], self.planned[seen.sha256] = not is_twin and seen or nil, true
end

---@param ledger rebatch.Ledger
---@param key any
---@param value any
---@param stored? string
function Survey:change(ledger, key, value, stored)
  value = core.encode_state(value)
  self.changes[#self.changes + 1] = value ~= stored
    and { name = ledger.name, key = core.encode_state(key), value = value, replaces = stored or "" } or nil
end

---@param seen rebatch.Sighting
---@param entry? rebatch.FileEntry
---@param stored? string
---@param fate string
---@param same_as? string
function Survey:pass_over(seen, entry, stored, fate, same_as)
  if fate ~= "begun" and fate ~= "quarantined" then
    entry = Site.revise(seen, entry, { outcome = fate, same_as = same_as })
    self:change(self.site.files, seen.file, entry, stored)
  end
  if WARNINGS[fate] then
    self.warnings[#self.warnings + 1] = WARNINGS[fate]:format(seen.path)
  elseif self.site.done or fate == "quarantined" then
    self.moves[#self.moves + 1] = { seen = seen, entry = assert(entry) }
  end
end

---@param a string
---@param b string
---@return boolean
local function precedes(a, b)
  return workers.natural_order(a) < workers.natural_order(b)
end

---@param path string
---@param stored? string
function Survey:add(path, stored)
  local site, entry = self.site, stored and core.decode_state(stored)
  if entry and entry.outcome == "loaded" and not site.done
    and entry.stamp and entry.stamp == folder.stat(path) then
    return
  end
  local seen = site:look(path, entry, site.settle)
  if not seen then
    local file = site.staged.has_key and folder.stat(path) and path:sub(#site.fixed + 1)
    self.unsettled = file and (not self.unsettled or precedes(file, self.unsettled)) and file or self.unsettled
    return
  end
  local fate, same_as = site:judge(seen, entry)
  if fate == "load" then
    self:plan(seen, entry)
  elseif fate == "duplicate" and site.staged.is_ordered and not site:known_repeat(seen, entry) then
    self.repeats[#self.repeats + 1] = { seen = seen, entry = entry, stored = stored, same_as = same_as }
  else
    self:pass_over(seen, entry, stored, fate, same_as)
  end
end

---If other files are to come, a repeat gets a part, and is judged in its turn.
function Survey:judge_repeats()
  local contents, has_others, is_noted = self.site.contents, self.new[1] or self.unsettled, {}
  for _, each in ipairs(self.repeats) do
    local sha256 = each.seen.sha256
    if has_others then
      self.new[#self.new + 1] = each.seen
    else
      self:pass_over(each.seen, each.entry, each.stored, "duplicate", each.same_as)
      if self.site.staged.replaces and not is_noted[sha256] and not contents:get { repeats = sha256 } then
        is_noted[sha256] = true
        self:change(contents, { repeats = sha256 }, each.seen.file)
      end
    end
  end
end

---With `key`, a file that went ahead of an earlier one would have its rows overwritten by that.
function Survey:put_in_order()
  local new, order, count = self.new, {}, #self.new
  for _, seen in ipairs(new) do
    order[seen] = workers.natural_order(seen.file)
  end
  table.sort(new, function(a, b) return order[a] < order[b] end)
  while self.unsettled and new[1] and precedes(self.unsettled, new[#new].file) do
    new[#new] = nil
  end
  self.warnings[#self.warnings + 1] = #new < count and ("%s is still being written, so the next run takes it, and %s"
    .. " after it"):format(self.site.fixed .. self.unsettled, text.plural(count - #new, "file")) or nil
end

---@param site rebatch.Site
---@return string[] # Without what the glob matches in `done` and `bad`.
local function list(site)
  local paths, root = folder.list(site.glob, site.fixed), folder.resolve(site.fixed .. ".")
  for _, place in pairs { site.done, site.bad } do
    if place:sub(1, #root) == root then
      local prefix, all = site.fixed .. place:sub(#root + 1), paths
      paths = {}
      for _, path in ipairs(all) do
        paths[#paths + 1] = path:sub(1, #prefix) ~= prefix and path or nil
      end
    end
  end
  return paths
end

---It asks the ledger only about the files that are there.
---@param scope rebatch.Scope
---@return rebatch.Survey
function Survey.take(scope)
  local site, store = Site.new(scope), scope.books:open()
  local self = setmetatable({
    site = site, books = scope.books, new = {}, repeats = {}, planned = {}, warnings = {}, changes = {}, moves = {},
  }, Survey)
  local paths = list(site)
  for first = 1, #paths, FILES_AT_ONCE do
    local keys = {}
    for index = first, math.min(first + FILES_AT_ONCE - 1, #paths) do
      keys[#keys + 1] = core.encode_state(paths[index]:sub(#site.fixed + 1))
    end
    local stored = store and store:find(site.files.name, keys) or {}
    for index, key in ipairs(keys) do
      self:add(paths[first + index - 1], stored[key])
    end
  end
  self:judge_repeats()
  self:put_in_order()
  return self
end

---Commits the entries of the files that need no loading. Another instance that is at the same files may see to them.
function Survey:record()
  local changes, store = self.changes, self.books:open() --[[@as rebatch.LedgerStore]]
  self.changes = {}
  if store:has(self.site.files.name) then
    self.books:register() -- the database may have been moved
  end
  for first = 1, #changes, FILES_AT_ONCE do
    self.books:register()
    local ok, err = pcall(core.transact, store.db, function()
      for index = first, math.min(first + FILES_AT_ONCE - 1, #changes) do
        store:change(changes[index])
      end
    end)
    if not ok then
      self.moves = {}
      if err.kind ~= "conflict" then
        error(err, 0)
      end
    end
  end
end

function Survey:put_away()
  for _, move in ipairs(self.moves) do
    self.site:put_away(move.seen, move.entry)
  end
end

return Survey

-- The part that loads one file of an inbox. The file and the ledger may have changed since the plan was made, so
-- each attempt looks at both again.

local core = require "rebatch.core"
local edits = require "rebatch.inbox.edits"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"
local Site = require "rebatch.inbox.site"
local targets = require "rebatch.ledger.targets"

---@class rebatch.Arrival
---@field scope rebatch.Scope
---@field planned rebatch.Sighting It has no stamp unless that is reliable.
---@field site rebatch.Site
---@field seen? rebatch.Sighting When this attempt began.
---@field entry? rebatch.FileEntry
---@field fate string
---@field cause? string Why it is to be quarantined.
local Arrival = {}
Arrival.__index = Arrival

local BEGUN_WITH = "file"
local FAULTS_IN_DATA = { parse = true, encoding = true, constraint = true }

---@param scope rebatch.Scope
---@return rebatch.Arrival
function Arrival.new(scope)
  local planned = scope.ctx.partition
  scope.ctx.partition = { path = planned.path, file = planned.file, sha256 = planned.sha256 }
  scope.attempt.file = { path = planned.path, name = planned.file }
  return setmetatable({ scope = scope, planned = planned }, Arrival)
end

---@param format string What follows the path.
---@param ... any
function Arrival:fail_as_changed(format, ...)
  errors.raise("input_changed", self.planned.path .. format:format(...), { fatal = true })
end

---Rows that others can see cannot be taken back, so their part goes on, under the hash of what it has read.
---@param before? rebatch.Sighting
function Arrival:resume(before)
  local attempt, seen = self.scope.attempt, self.seen
  if attempt.exhausted and before and not (seen and seen.sha256 == before.sha256) then
    if not attempt.accept_changed_input then
      self:fail_as_changed(" has changed since it was read, and its rows are written; put it back, or restart with"
        .. " --accept-changed-input to record what was read")
    end
    self.seen, self.is_accepted = before, true
  elseif not seen then
    self:fail_as_changed(" is gone, or is being written, and some of its rows are committed; restart once it is back")
  end
  self.fate = "load"
end

---@param note? rebatch.GivingUp
---@param can_start_over boolean
---@return boolean is_passed_over
---@return boolean is_stale What is staged came from other bytes.
function Arrival:review(note, can_start_over)
  local attempt, planned, site = self.scope.attempt, self.planned, Site.new(self.scope)
  local kept = core.load_entry(attempt.db, attempt.id, BEGUN_WITH)
  local before = kept and core.decode_state(kept)
  local is_bound = not can_start_over and attempt.taken > 0
  local seen = site:look(planned.path, before or planned, not is_bound and site.settle or nil)
  self.site, self.seen, self.entry = site, seen, site.files:get(planned.file)
  self.fate = seen and site:judge(seen, self.entry) or "absent"
  if is_bound then
    self:resume(before)
  elseif seen and self.fate == "load" and note and note.sha256 == seen.sha256 and site.bad then
    self.fate, self.cause = "quarantine", note.cause:gsub("and restart", "and put the file back")
  end
  self.scope.ctx.partition.sha256 = (self.seen or planned).sha256
  return self.fate ~= "load", not is_bound and before and seen
    and (before.sha256 ~= seen.sha256 or attempt.exhausted and before.stamp ~= seen.stamp) or false
end

---A writer that is not staged needs the file to itself from its first row on.
---@param can_start_over boolean
function Arrival:begin(can_start_over)
  local attempt, seen = self.scope.attempt, self.seen --[[@as rebatch.Sighting]]
  edits.check_reader(self.site, seen)
  self.site.holders:check_scope(self.scope.ctx)
  edits.check_tables(self.site, self.scope.books:open() --[[@as rebatch.LedgerStore]])
  core.store_entry(attempt.db, attempt.id, BEGUN_WITH, core.encode_state(seen))
  if not can_start_over then
    self.site.files:put(seen.file, Site.revise(seen, self.entry, { outcome = "begun", by = attempt.id }))
  end
end

---@param even_in_stamp boolean A file that was cut and written again may have been read while it was short.
---@return boolean
function Arrival:has_changed(even_in_stamp)
  local seen = self.seen --[[@as rebatch.Sighting]]
  local now = self.site:look(seen.path, seen)
  return not now or now.sha256 ~= seen.sha256 or even_in_stamp and now.stamp ~= seen.stamp
end

---A step may also skip for what is no fault of the file's, such as a service that is down.
---@param skipped_kinds any
---@return boolean
local function are_faults_in_data(skipped_kinds)
  for _, kind in ipairs(type(skipped_kinds) == "table" and skipped_kinds or { "unknown" }) do
    if not FAULTS_IN_DATA[kind] then
      return false
    end
  end
  return true
end

---An error of kind io or doubt is the file's if it starts with its name, as for a damaged archive.
---@param err rebatch.Error|table
---@return string? sha256 Of the file, if it is to be quarantined.
---@return boolean? has_changed Then it is not judged by what was read.
function Arrival:blame(err)
  if self.fate ~= "load" then
    return nil
  elseif err.kind == "input_changed" or self:has_changed(true) then
    return nil, true
  end
  local names_it = (err.kind == "io" or err.kind == "doubt") and err.message:find(self.planned.path, 1, true) == 1
  local is_in_data = are_faults_in_data(err.kind == "skip_limit" and self.scope.step.skip_on or { err.kind })
  return self.site.bad and (is_in_data or names_it) and self.seen.sha256 or nil
end

---@param counts table<string, integer>
---@param can_start_over boolean
function Arrival:record_load(counts, can_start_over)
  local site, scope, seen = self.site, self.scope, self.seen --[[@as rebatch.Sighting]]
  if not self.is_accepted and self:has_changed(can_start_over) then
    self:fail_as_changed(" changed while it was read; give the inbox a longer `settle`, and restart")
  end
  local was_loaded = self.entry and self.entry.since
  local entry = Site.revise(seen, self.entry, counts)
  entry.outcome, entry.loaded_sha256, entry.execution = "loaded", nil, scope.execution_id
  entry.since = was_loaded or scope.attempt.id
  entry.folder, entry.tables = site.fixed, targets.names(protocol.staging(scope.attempt.writer), true)
  site.files:put(seen.file, entry)
  -- Where a repeat would not load, the put must meet what was read at the start, so that a race is noticed.
  local may_repeat = was_loaded or site.options.duplicates == "load" or not can_start_over
  local original = may_repeat and site:original_of(seen.sha256)
  local earlier = site.staged.is_ordered and not (was_loaded or original or site.options.duplicates == "load")
    and site:loaded_as(seen.sha256)
  if earlier then
    core.warn(("%s has the content of %s, and is loaded since a later file has changed those rows; if the content is"
      .. ' meant to return, give the inbox duplicates = "load"'):format(seen.path, earlier))
  end
  local slots = site.holders:take(seen, not was_loaded, scope.ctx)
  if not original then
    site.contents:put(seen.sha256, { file = seen.file, since = entry.since, slots = slots })
  end
  self.recorded = entry
end

---Where parts publish in order, those before this one decide whether its file is a repeat.
---@param can_start_over boolean
---@return string? same_as
function Arrival:judge_in_turn(can_start_over)
  local site, seen = self.site, self.seen
  local may_become_repeat = self.fate == "load" and can_start_over and site.staged.is_ordered
  if not seen or self.fate ~= "duplicate" and not may_become_repeat then
    return nil
  end
  local fate, same_as = site:judge(seen, self.entry)
  if fate ~= self.fate then
    errors.raise("conflict", ("another part or instance has changed whether %s is a repeat; restart to judge it again")
      :format(seen.path), { fatal = true })
  end
  return same_as
end

---Joins the transaction that completes the part.
---@param counts table<string, integer>
---@param can_start_over boolean
function Arrival:record(counts, can_start_over)
  local attempt, seen, path = self.scope.attempt, self.seen, self.planned.path
  local same_as = self:judge_in_turn(can_start_over)
  if self.fate == "load" then
    self:record_load(counts, can_start_over)
  elseif seen and same_as then
    self.recorded = Site.revise(seen, self.entry, { outcome = "duplicate", same_as = same_as })
    self.site.files:put(seen.file, self.recorded)
    if self.site.staged.replaces then
      self.site.contents:put({ repeats = seen.sha256 }, seen.file)
    end
  elseif seen and self.fate == "quarantine" then
    self.recorded = Site.revise(seen, self.entry,
      { outcome = "quarantined", cause = self.cause, by = attempt.step_id, stamp = seen.stamp })
    self.site.files:put(seen.file, self.recorded)
    core.warn(("%s is quarantined, and has left no rows: %s"):format(path, self.cause))
  else
    core.warn(("%s is passed over, since %s"):format(path, seen and "it, or the ledger, has changed since the plan"
      .. " was made" or "it is gone, or is still being written"))
  end
  core.store_entry(attempt.db, attempt.id, BEGUN_WITH)
end

---Comes once the part has completed. The manager tries again what fails here, and reports it.
function Arrival:put_away()
  if self.recorded then
    pcall(self.site.put_away, self.site, self.seen, self.recorded)
  end
end

return Arrival

-- One inbox, with its options resolved for an attempt: its files, and what the ledger says of them.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local folder = require "rebatch.inbox.folder"
local Holders = require "rebatch.inbox.holders"
local params = require "rebatch.define.params"
local paths = require "rebatch.files.paths"
local sandbox = require "rebatch.run.sandbox"

---A file as it was found.
---@class rebatch.Sighting
---@field path string
---@field file string Below the glob's fixed folder.
---@field sha256 string
---@field stamp string
---@field is_reliable boolean While the stamp is the same, so is the content.

---A file's entry, which `rebatch ledger`, `rebatch check`, the report and the metrics read too. The ledger is named
---"inbox:STEP", followed by the encoded values of `scope` if there are any. The key is `ctx.partition.file`. The entry
---tells of the latest arrival under that name, so a later load takes the place of a "left" or a "quarantined".
---@class rebatch.FileEntry
---@field outcome
---| "loaded"
---| "duplicate" # Passed over, since its content was loaded under another name.
---| "left" # Other content was loaded under this name.
---| "quarantined"
---| "begun" # A writer that is not staged has part of it.
---@field sha256 string
---@field stamp? string While the file has this size and these times, it need not be hashed again.
---@field loaded_sha256? string The content that was loaded last, if this is not it.
---@field since? string Tells this entry from one that was forgotten.
---@field same_as? string The file that a duplicate repeats.
---@field arrival? string A duplicate's stamp, reliable or not.
---@field folder? string The glob's fixed folder, at the last load.
---@field tables? string[] Those that it has rows in, of the ones with a fixed name.
---@field cause? string Of a quarantine.
---@field by? string The part that has begun it, or the step that has quarantined it.
---@field execution? integer That made the last load under this name. The counts are of that load too.
---@field read? integer The sum of the other three, unless the processor adds items.
---@field written? integer
---@field filtered? integer
---@field rejected? integer

---@class rebatch.Site
---@field options rebatch.InboxOptions
---@field glob string
---@field fixed string
---@field done? string
---@field bad? string
---@field settle number
---@field attempt rebatch.Attempt
---@field files rebatch.Ledger
---@field contents rebatch.Ledger For each SHA-256 that was loaded, the `file`, its `since` and its `slots`. For
---`{ repeats = SHA-256 }`, a file that was passed over for it.
---@field holders rebatch.Holders
---@field staged rebatch.StagingSummary
local Site = {}
Site.__index = Site

local WHERE = "partitions.inbox"
local LONGEST_NAME = 255 - #".why"

---@param scope rebatch.Scope
---@return rebatch.Site
function Site.new(scope)
  local options, ctx = scope.step.inbox.options, scope.ctx
  local self = setmetatable({ options = options, attempt = scope.attempt }, Site)
  self.glob = paths.resolve(options.glob, ctx)
  self.fixed = paths.fixed_folder(self.glob)
  local function resolve_place(key)
    local place = options[key] and folder.resolve(paths.resolve(options[key], ctx))
    if place and place == folder.resolve(self.fixed .. ".") then
      check.fail(WHERE, '"%s" is the inbox itself; name another folder', key)
    elseif place then
      folder.check_move(folder.resolve(self.fixed .. "."), place)
    end
    return place
  end
  self.done, self.bad = resolve_place "done", resolve_place "bad"
  self.settle = not sandbox.is_confined() and component.resolve(options.settle, ctx) or 0
  check.value(WHERE, "settle", self.settle, "seconds")
  local name = "inbox:" .. scope.step.name .. params.encode_scope(options.scope, ctx.params)
  self.files, self.contents = ctx:ledger(name), ctx:ledger("." .. name)
  self.staged, self.holders = scope.step.staged, Holders.new(self, ctx:ledger(".holders:" .. scope.step.name))
  return self
end

---@param path string
---@param known? rebatch.Sighting|rebatch.FileEntry What may save hashing it.
---@param settle? number
---@return rebatch.Sighting? # None if it is gone, or still being written.
function Site:look(path, known, settle)
  local stamp, age, is_reliable = folder.stat(path)
  if not stamp or settle and settle > 0 and age < settle then
    return nil
  end
  local sha256 = known and known.stamp == stamp and known.is_reliable ~= false and known.sha256
  if not sha256 then
    local ok, result = pcall(folder.hash, path)
    if folder.stat(path) ~= stamp then
      return nil
    end
    sha256 = ok and result or error(result, 0)
  end
  return { path = path, file = path:sub(#self.fixed + 1), sha256 = sha256, stamp = stamp, is_reliable = is_reliable }
end

---@param entry? rebatch.FileEntry
---@return string?
local function loaded_content(entry)
  return entry and (entry.outcome == "loaded" and entry.sha256 or entry.loaded_sha256)
end

---@param sha256 string
---@return string? # The file under whose name that content was loaded, unless its rows have given way to others.
function Site:original_of(sha256)
  local content = self.contents:get(sha256)
  local entry = content and self.files:get(content.file)
  return entry and entry.since == content.since and self.holders:still_hold(content.slots, sha256) and content.file
    or nil
end

---@param sha256 string
---@return string? # The file whose latest content that is, whatever has become of its rows.
function Site:loaded_as(sha256)
  local content = self.contents:get(sha256)
  return content and loaded_content(self.files:get(content.file)) == sha256 and content.file or nil
end

---A repeat that lies in the inbox must not undo what has come since. If it is sent again after its original was
---corrected, it is judged afresh.
---@param seen rebatch.Sighting
---@param entry? rebatch.FileEntry
---@return string? same_as
function Site:known_repeat(seen, entry)
  if not entry or entry.outcome ~= "duplicate" or entry.sha256 ~= seen.sha256 then
    return nil
  end
  local content = loaded_content(self.files:get(entry.same_as))
  return content and (content == seen.sha256 or entry.arrival == seen.stamp) and entry.same_as or nil
end

---A quarantined file that comes back has another stamp, and gets another chance.
---@param seen rebatch.Sighting
---@param entry? rebatch.FileEntry
---@return "load"|"loaded"|"duplicate"|"left"|"quarantined"|"begun" fate
---@return string? same_as
function Site:judge(seen, entry)
  local outcome, loaded = entry and entry.outcome, loaded_content(entry)
  if entry and outcome == "begun" then
    return entry.by == self.attempt.id and "load" or "begun"
  elseif entry and outcome == "quarantined" and entry.sha256 == seen.sha256
    and (entry.stamp == seen.stamp or entry.by == self.attempt.step_id) then
    return "quarantined"
  elseif loaded then
    return loaded == seen.sha256 and "loaded" or self.options.resent == "load" and "load" or "left"
  end
  local original = self.options.duplicates ~= "load"
    and (self:known_repeat(seen, entry) or self:original_of(seen.sha256)) or nil
  return original and "duplicate" or "load", original
end

---The entry that follows `entry`. It keeps what that says of the last load.
---@param seen rebatch.Sighting
---@param entry? rebatch.FileEntry
---@param fields table With the `outcome`.
---@return rebatch.FileEntry
function Site.revise(seen, entry, fields)
  local new = component.merge({}, entry or {})
  new.sha256, new.stamp = seen.sha256, seen.is_reliable and seen.stamp or nil
  new.same_as, new.cause, new.by, new.arrival = nil, nil, nil, fields.same_as and seen.stamp
  new.loaded_sha256 = fields.outcome ~= "loaded" and loaded_content(entry) or nil
  return component.merge(new, fields)
end

---@param target string
---@param number integer
---@return string # Such as "orders.2.csv". It is cut to leave room for a note's ending.
local function numbered(target, number)
  local above, stem, ending = target:match "^(.*/)(.[^/.]*)([^/]*)$"
  local name = number == 1 and stem .. ending or ("%s.%d%s"):format(stem, number, ending)
  if #name > LONGEST_NAME then
    local mark = ("~%d%s"):format(number, ending:match "%.%w%w?%w?%w?$" or "")
    name = (stem .. ending):sub(1, LONGEST_NAME - #mark):gsub("[\xC0-\xFF][\x80-\xBF]*$", "") .. mark
  end
  return above .. name
end

---Moves a file to `done` or `bad`, if there is such a folder and the file is as it was. A note goes first, so that
---no crash leaves a file there without one.
---@param seen rebatch.Sighting
---@param entry rebatch.FileEntry
function Site:put_away(seen, entry)
  local is_bad = entry.outcome == "quarantined"
  local place = is_bad and self.bad or not is_bad and self.done
  for number = 1, place and math.maxinteger or 0 do
    local target = numbered(place .. seen.file, number)
    if not folder.is_taken(target, seen.path) then
      local now = self:look(seen.path, seen)
      if not now or now.sha256 ~= entry.sha256 then
        return
      elseif is_bad then
        folder.write(target .. ".why", entry.cause .. "\n")
      end
      if folder.stat(seen.path) == now.stamp and folder.move(seen.path, target, now.stamp) then
        return
      end
    end
  end
end

return Site

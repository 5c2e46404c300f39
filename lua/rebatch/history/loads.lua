-- What a job's inboxes and cursors have in its ledgers, in brief.

local core = require "rebatch.core"
local history = require "rebatch.history"
local ledgers = require "rebatch.history.ledgers"

---@class rebatch.InboxSummary
---@field ledger string
---@field counts table<string, integer> Of files, by outcome.
---@field faults rebatch.ListedFile[] Those that are quarantined, left or begun, and that no other has made good.
---@field latest rebatch.ListedFile[] The few whose entries changed last, newest first.

---@class rebatch.ListedFile: rebatch.FileEntry
---@field file string
---@field changed_at string

---@class rebatch.MarkSummary
---@field ledger string
---@field step string "step:part" for a part.
---@field column string
---@field mark string|integer
---@field seconds? integer Since 1970, if it is a time.

---@class rebatch.Loads
---@field inboxes rebatch.InboxSummary[]
---@field marks rebatch.MarkSummary[]

local LATEST = 20
local IS_FAULT = { quarantined = true, left = true, begun = true }

---@param latest rebatch.ListedFile[]
---@param file rebatch.ListedFile
local function note_if_recent(latest, file)
  local place = #latest + 1
  while place > 1 and latest[place - 1].changed_at <= file.changed_at do
    place = place - 1
  end
  table.insert(latest, place, file)
  latest[LATEST + 1] = nil
end

---A file is made good by the next load under its name, which replaces its entry, or by a load of its content.
---@param inbox rebatch.InboxSummary
---@param store rebatch.LedgerStore
local function add_files(inbox, store)
  for row in store:rows(inbox.ledger) do
    local file = core.decode_state(row.value)
    file.file, file.changed_at = core.decode_state(row.entry_key), row.changed_at
    inbox.counts[file.outcome] = (inbox.counts[file.outcome] or 0) + 1
    note_if_recent(inbox.latest, file)
    local twin = IS_FAULT[file.outcome] and store:get("." .. inbox.ledger, core.encode_state(file.sha256))
    if twin and (twin == "" or core.decode_state(twin).file == file.file) then
      inbox.faults[#inbox.faults + 1] = file
    end
  end
end

---@param marks rebatch.MarkSummary[]
---@param store rebatch.LedgerStore
---@param name string
local function add_marks(marks, store, name)
  for row in store:rows(name) do
    local entry = core.decode_state(row.value) --[[@as rebatch.Mark]]
    marks[#marks + 1] = entry.mark and {
      ledger = name, step = core.decode_state(row.entry_key), column = entry.column, mark = entry.mark,
      seconds = entry.kind == "time" and entry.tick or nil,
    }
  end
end

---@param repository rebatch.Store
---@param job string
---@return rebatch.Loads
return function(repository, job)
  local inboxes, marks, by_name = history.list(), history.list(), {}
  ledgers.each(repository, { job = job }, function(store, name)
    if name:find "^cursor:" then
      add_marks(marks, store, name)
    elseif name:find "^inbox:" then
      if not by_name[name] then -- a step's database may differ from one instance to the next
        by_name[name] = { ledger = name, counts = {}, faults = history.list(), latest = history.list() }
        inboxes[#inboxes + 1] = by_name[name]
      end
      add_files(by_name[name], store)
    end
  end)
  return { inboxes = inboxes, marks = marks }
end

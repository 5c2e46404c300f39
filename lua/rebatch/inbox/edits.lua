-- Doubts about an inbox whose job, or table, is no longer the one that its ledger tells of.

local core = require "rebatch.core"
local folder = require "rebatch.inbox.folder"
local targets = require "rebatch.ledger.targets"
local text = require "rebatch.text"

local edits = {}

local ENTRIES_ASKED = 1000

---@param ledger string
---@return string
local function forgetting(ledger)
  return "--forget-all --name " .. text.shell_word(ledger)
end

---@param site rebatch.Site
---@param store rebatch.LedgerStore
function edits.check_tables(site, store)
  local lost = targets.find_lost(store.db, site.staged.each, function()
    local rows, asked, tables = store:rows(site.files.name), 0, {}
    return function()
      while not tables[1] and asked < ENTRIES_ASKED do
        local row = rows()
        asked, tables = row and asked + 1 or ENTRIES_ASKED, row and core.decode_state(row.value).tables or {}
      end
      return table.remove(tables)
    end
  end)
  if lost then
    site.attempt:doubt("lost_table",
      targets.describe_loss(lost, "the files that are loaded", forgetting(site.files.name)))
  end
end

---@param site rebatch.Site
---@param store rebatch.LedgerStore
---@param steps table<string, any> The job's, by name.
function edits.check_step_name(site, store, steps)
  local orphan
  for name in store:has(site.files.name) and function() end or store:names() do
    local step = name:match "^inbox:(.*)"
    orphan = step and not steps[step] and not steps[step:match "^(.-){" or step] and name or orphan
  end
  if orphan then
    site.attempt:doubt("renamed_inbox", ("this inbox has loaded nothing yet, and the ledger %s is of a step that is"
      .. " gone, so its files would be loaded again. Give the step its old name, or take those files away and run"
      .. " `rebatch ledger JOB %s`"):format(orphan, forgetting(orphan)))
  end
end

---A file's name starts after the glob's fixed folder, so another glob may give a loaded file another name.
---@param site rebatch.Site
---@param seen rebatch.Sighting
function edits.check_file_name(site, seen)
  local above = ""
  for piece in seen.path:gmatch "[^/]*/?" do
    local name = seen.path:sub(#above + 1)
    local entry = above ~= site.fixed and site.files:get(name)
    if entry and entry.folder == above then
      site.attempt:doubt("renamed_file", ("the file %s was loaded as %s, and this `glob` calls it %s, so its rows would"
        .. " be added beside the old ones. Put the glob back, or delete those rows and run `rebatch ledger JOB"
        .. " --forget %s`"):format(seen.path, name, seen.file, text.shell_word(name)))
    end
    above = above .. piece
  end
end

---A file may also stand for others with its stem, as "a.ready" does for "a.csv".
---@param site rebatch.Site
---@param seen rebatch.Sighting
function edits.check_reader(site, seen)
  local other
  local function stem_of(path) return path:match "^(.*/.[^/.]*)" or path end
  local stem = stem_of(folder.resolve(seen.path):sub(1, -2))
  for path, use in pairs(site.attempt.paths) do
    if use ~= "output" and stem_of(path) == stem then
      return
    end
    other = use == "input" and path or other
  end
  if other then
    site.attempt:doubt("other_file", ("the inbox would record %s as loaded, but the reader opens %s; give it"
      .. " path = function(ctx) return ctx.partition.path end"):format(seen.path, other))
  end
end

return edits

-- Output for a remote store is staged in a local folder, and uploaded where a local file would be renamed.
--
-- An uploaded file leaves an empty receipt until its step completes, since its reader may take it off the server at
-- once. The folder has a name like no other host's, and a restart that lacks it is refused.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local stores = require "rebatch.stores"

local outbox = { RECEIPT_ENDING = ".sent" }

---What a store notes of an upload, so that a restart can finish or undo it. Losing its end only wastes work.
---@class rebatch.Journal
---@field lines string[]
---@field package path string
---@field package target string
local Journal = {}
Journal.__index = Journal

local JOURNAL_ENDING = "-upload.staging"

---@param path string
---@return rebatch.Journal
local function read_journal(path)
  local file <close>, lines = io.open(path, "rb"), {}
  for line in (file and file:read "a" or ""):gmatch "([^\n]*)\n" do
    lines[#lines + 1] = line
  end
  local target = table.remove(lines, 1)
  return setmetatable({ path = path, lines = lines, target = target and core.decode_state(target) }, Journal)
end

---@param line string
function Journal:add(line)
  local file <close> = assert(io.open(self.path, self.lines[1] and "ab" or "wb"))
  assert(file:write(self.lines[1] and "" or core.encode_state(self.target) .. "\n", line, "\n"))
  self.lines[#self.lines + 1] = line
end

function Journal:clear()
  os.remove(self.path)
  self.lines = {}
end

---@param name string
---@return string?
local function variable(name)
  return os.getenv(name) ~= "" and os.getenv(name) or nil
end

---@return string # It ends in a slash.
function outbox.folder()
  local state = variable "XDG_STATE_HOME" or variable "HOME" and variable "HOME" .. "/.local/state"
  local root = variable "REBATCH_STAGING" or state and state .. "/rebatch" or errors.raise("io",
    "remote output is staged on a local disk; set REBATCH_STAGING to a folder that lasts", { fatal = true })
  root = core.absolute_path(root)
  core.make_folders(root .. "/.")
  for _, path in ipairs(core.glob(root:gsub("[][*?\\]", "\\%0") .. "/outbox-*")) do
    local is_own, folder = pcall(core.own_folder, path:match "^(.*)%-%d+$" or path)
    if is_own then
      return folder .. "/"
    end
  end
  return core.own_folder(("%s/outbox-%s"):format(root, core.sha256(core.now() .. core.monotonic()):sub(1, 16))) .. "/"
end

---@param folder string
---@param target string
function outbox.check(folder, target)
  if core.file_type(folder) ~= "folder" then
    errors.raise("output_changed", ("%s was staged in %s, which is not on this host; restart where the step ran, or"
      .. " copy or mount that folder under the same path"):format(target, folder), { fatal = true })
  end
end

---@param part table A sealed one.
---@return boolean
local function is_on_server(part)
  local download <close> = stores.stat(part.target) and stores.open(part.target) or nil
  local length, checksum = 0, 0
  while download and download.size == part.length and length < part.length do
    local bytes = download:read_at(length)
    length, checksum = length + #bytes, core.crc32(checksum, bytes)
  end
  return download ~= nil and download.size == part.length and checksum == part.checksum
end

---@param part table A sealed one.
---@param attempt rebatch.Attempt
function outbox.publish(part, attempt)
  local stem = part.staging:gsub("%.staging$", "")
  local receipt, journal = stem .. outbox.RECEIPT_ENDING, read_journal(stem .. JOURNAL_ENDING)
  if core.file_type(receipt) then
    os.remove(part.staging)
  elseif core.file_type(part.staging) then
    journal.target = part.target
    stores.of(part.target).upload(part.staging, part.target, journal)
    assert(io.open(receipt, "wb")):close()
    os.remove(part.staging)
    journal:clear()
  elseif not is_on_server(part) then
    local problem = ("%s is not on its server, and its staged file %s is gone"):format(part.target, part.staging)
    if not attempt.accept_changed_input then
      errors.raise("output_changed", problem .. "; put that back, or abandon this instance. If it did arrive, restart"
        .. " with --accept-changed-input", { fatal = true })
    end
    attempt:warn(problem .. "; it is taken to have arrived")
  end
end

---Comes before a file is deleted from the folder. A server that is down keeps what it has of the upload.
---@param path string
function outbox.give_up(path)
  local journal = path:sub(-#JOURNAL_ENDING) == JOURNAL_ENDING and read_journal(path)
  if journal and journal.target then
    pcall(function() stores.of(journal.target).cancel(journal.target, journal) end)
  end
end

return outbox

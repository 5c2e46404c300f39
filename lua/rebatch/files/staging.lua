-- Output files, exactly once: each part is staged, sealed, committed as sealed, and then renamed.
-- For a remote target, stores/outbox.lua has the staging folder, and uploads in place of renaming.
--
-- The whole position lives in the writer's state, so undoing a write needs nothing from here:
--
--   path      the target, fixed by the first attempt
--   parts     how many parts have been begun
--   current   the unfinished part: { staging, length, checksum }
--   sealed    finished parts that may not have been renamed yet: { staging, target, length, checksum, spool }
--   spools    whether each part is first a spool, from which its file is assembled when the part is whole
--
-- A worker that lost its step to another may still be running. It can do no harm, because it creates
-- files only under its own token, renames only what it has committed as sealed, and holds the lock
-- on the one committed file that it could write to, which makes its successor take a copy.

local core = require "rebatch.core"
local outbox = require "rebatch.stores.outbox"
local paths = require "rebatch.files.paths"
local sandbox = require "rebatch.run.sandbox"
local stores = require "rebatch.stores"

local staging = {}

local COPIED_BYTES = 256 << 10

---One attempt's hold on a writer's files.
---@class rebatch.Stage
---@field state table
---@field token integer
---@field prefix string How the names of the writer's staging files start, on every attempt.
---@field files table<string, any> The open ones, by path.
---@field attempt rebatch.Attempt
---@field claimed table<string, true> The targets that it has said it writes.
---@field committed? string The staging file that was current at the last commit.
---@field is_dirty? boolean
---@field has_swept? boolean
local Stage = {}
Stage.__index = Stage

-- The codec that a name's ending asks for.
local CODECS = { gz = "gzip", zst = "zstd" }

---Release 1.0.0 stored `gzip` in place of `codec`.
---@param state table
---@return string?
local function codec_of(state)
  return state.codec or state.gzip and "gzip" or nil
end

---@param target string
local function refuse_second_writer(target)
  paths.fail("io", target, " has another writer in this step; give each its own `path`")
end

---The hash tells apart names that had to be cut or cleaned.
---@param path string
---@param output_id string
---@return string
local function prefix_for(path, output_id)
  local folder, name = path:match "^(.*/)(.*)$"
  local hash, hashed = 0, name
  if stores.is_remote(path) then
    folder, hashed = outbox.folder(), path
  end
  for index = 1, #hashed do
    hash = (hash * 31 + hashed:byte(index)) & 0xFFFFFFFF
  end
  return ("%s.%s.%s-%08x-"):format(folder, name:gsub("[^A-Za-z0-9.-]", "_"):sub(1, 100), output_id, hash)
end

---@param number integer
---@return string
function Stage:target(number)
  local folder, name = self.state.path:match "^(.*/)(.*)$"
  return folder .. name:gsub("{part}", ("%d"):format(number))
end

---@param number integer
function Stage:claim_target(number)
  local target = self:target(number)
  sandbox.check(target)
  if not (stores.is_remote(target) and next(self.claimed)) then -- a server is asked once, not for each part
    stores.writable(target).check_target(target)
  end
  if target == self.attempt.job_file then
    paths.fail("io", target, " is the job's own file; name another `path`")
  elseif not self.claimed[target] then
    paths.use(self.attempt, target, target == self.state.path and "final" or "output")
    self.claimed[target] = true
  end
end

---@param purpose string? Of a file beside the newest part's own.
---@return string
function Stage:own_path(purpose)
  return ("%s%d-%d%s.staging"):format(self.prefix, self.token, self.state.parts, purpose and "-" .. purpose or "")
end

---How a part's file is packed. A spool is not, since it is to be read again.
---@param is_assembled boolean?
---@return any
function Stage:packing(is_assembled)
  return (is_assembled or not self.state.spools) and codec_of(self.state) or nil
end

---Opens this attempt's own staging file for the newest part.
---@param is_assembled boolean? It is to hold what is made of the part's spool.
---@return any file
---@return string path
function Stage:create(is_assembled)
  local number, path = self.state.parts, self:own_path(is_assembled and "whole" or nil)
  if not self.files[path] then
    local file, is_locked = core.open_staging(path, self:packing(is_assembled), self:target(number))
    if not is_locked then
      file:close()
      refuse_second_writer(self:target(number))
    end
    self.files[path] = file
  end
  return self.files[path], path
end

---Takes over the part that an earlier attempt left unfinished.
---@param part table
function Stage:adopt(part)
  local file, is_locked = core.open_staging(part.staging, self:packing())
  self.files[part.staging] = file
  if is_locked then
    return file:verify(part)
  end
  local copy, path = self:create()
  file:verify(part, copy)
  copy:sync()
  part.staging = path
end

---@param path string
---@return integer?
local function size_of(path)
  local file <close> = core.file_type(path) == "file" and io.open(path, "rb") or nil
  return file and file:seek "end"
end

function Stage:resume()
  local state = self.state
  for number = 1, math.max(state.parts, 1) do
    self:claim_target(number)
  end
  local unpublished = state.sealed[1] or state.current
  if unpublished and stores.is_remote(state.path) then
    outbox.check(unpublished.staging:match "^.*/", state.path)
  end
  for _, part in ipairs(state.sealed) do
    if core.file_type(part.staging) then
      local file <close> = core.open_staging(part.staging, codec_of(state))
      file:verify(part)
    elseif not stores.is_remote(part.target) and size_of(part.target) ~= part.length then
      self.attempt:warn(("%s is not the file that this step finished. Either that was published and has been taken"
        .. " away, or its staging file was deleted, and its items are lost"):format(part.target))
    end
  end
  if state.current then
    self:adopt(state.current)
    self.committed = state.current.staging
  end
end

---The current part's file, which an undo may have made current again.
---@return any
function Stage:file()
  return self.files[self.state.current.staging] or (self:create())
end

---@return table part The new `state.current`.
function Stage:begin_part()
  local state = self.state
  self:claim_target(state.parts + 1)
  state.parts = state.parts + 1
  state.current = { staging = select(2, self:create()), length = 0, checksum = 0 }
  return state.current
end

---@param text string
function Stage:append(text)
  self:file():append(self.state.current, text)
  self.is_dirty = true
end

---@param db rebatch.Database Its next commit makes what has been appended durable first.
function Stage:sync_before_commit(db)
  if self.is_dirty and self.state.current then
    self:file():sync(db)
    self.is_dirty = false
  end
end

---What a writer has for making a file from its spool.
---@class rebatch.Assembly
---@field spool string The path of a file that starts with all that was appended to the part.
---@field length integer How many bytes that is. More may follow.
---@field scratch string A path for a library that must write a file of its own. It is deleted afterwards.
---@field append fun(bytes: string) Adds to the finished file.
---@field copy fun(path: string, length: integer?) Adds a file to it, or the start of one.

---@param path string
---@param length integer?
---@param append fun(bytes: string)
local function copy_file(path, length, append)
  local file <close>, problem = io.open(path, "rb")
  local left = length or file and file:seek "end" or 0
  local _ = file and file:seek "set"
  while not problem and left > 0 do
    local block, failure = assert(file):read(math.min(left, COPIED_BYTES))
    problem, left = not block and (failure or "it ends early") or nil, left - #(block or "")
    append(block or "")
  end
  if problem then
    paths.fail("io", path, " cannot be read back: %s", problem)
  end
end

---The spool stays as it is until the commit, so that an undo can go back to it.
---@param assemble fun(assembly: rebatch.Assembly)
---@return any file
---@return table extent
function Stage:assemble(assemble)
  local spool, scratch = self.state.current, self:own_path "scratch"
  local file, path = self:create(true)
  local whole = { staging = path, length = 0, checksum = 0, spool = spool.staging }
  local function append(bytes) file:append(whole, bytes) end
  local _ <close> = setmetatable({}, { __close = function() os.remove(scratch) end })
  assemble { spool = spool.staging, length = spool.length, scratch = scratch, append = append,
    copy = function(from, length) copy_file(from, length, append) end }
  return file, whole
end

---@param assemble fun(assembly: rebatch.Assembly) It is called only if parts are spooled.
function Stage:seal_part(assemble)
  local state = self.state
  local file, part = self:file(), state.current
  if state.spools then
    file, part = self:assemble(assemble)
  end
  file:seal(part)
  table.insert(state.sealed, { staging = part.staging, target = self:target(state.parts),
    length = part.length, checksum = part.checksum, spool = part.spool })
  state.current = nil
  self:release()
end

---Closes the files of parts that are not current, but for the committed one, whose lock must be kept.
function Stage:release()
  local current = self.state.current
  for path, file in pairs(self.files) do
    if path ~= self.committed and path ~= (current and current.staging) then
      file:close()
      self.files[path] = nil
    end
  end
end

---Deletes the staging files of attempts up to a token.
---@param prefix string
---@param last_token integer
---@param ending string
---@param in_use? string It stays.
local function sweep(prefix, last_token, ending, in_use)
  for _, path in ipairs(core.glob(prefix:gsub("[][*?\\]", "\\%0") .. "*" .. ending)) do
    local token = tonumber(path:match("^%d+", #prefix + 1))
    if token and token <= last_token and path ~= in_use then
      outbox.give_up(path)
      os.remove(path)
    end
  end
end

---@param path string The target.
---@param prefix string
---@param last_token integer
local function sweep_all(path, prefix, last_token)
  sweep(prefix, last_token, ".staging")
  if stores.is_remote(path) then
    sweep(prefix, last_token, outbox.RECEIPT_ENDING)
  end
end

---Gives up what a writer has staged.
---@param path string Its target.
---@param id string Of the attempts.
---@param last_token integer
function staging.remove(path, id, last_token)
  sweep_all(path, prefix_for(path, id), last_token)
end

---Renames the sealed parts. The state must be as it was last committed.
function Stage:publish()
  local state = self.state
  for _, part in ipairs(state.sealed) do
    if part.spool then
      os.remove(part.spool) -- first, so that the rename's sync of the folder covers it
    end
    if stores.is_remote(part.target) then
      outbox.publish(part, self.attempt)
    else
      core.publish(part.staging, part.target)
    end
  end
  state.sealed = {}
  self.committed = state.current and state.current.staging
  self:release()
  if not self.has_swept then
    self.has_swept = true
    sweep(self.prefix, self.token - 1, ".staging", self.committed)
  end
end

---@param completed boolean
function Stage:close(completed)
  for _, file in pairs(self.files) do
    file:close()
  end
  self.files = {}
  for target in pairs(self.claimed) do
    local real = stores.absolute(target)
    self.attempt.paths[real], self.attempt.unread_outputs[real] = nil, completed and self.attempt.step or nil
  end
  if completed then
    self:publish()
    sweep_all(self.state.path, self.prefix, self.token)
  end
end

---Fills a writer's empty state.
---@param state table
---@param path string
function staging.start(state, path)
  state.path, state.codec = stores.absolute(path), CODECS[path:lower():match "%.(%w+)$"]
  state.parts, state.sealed = 0, {}
end

---Checks and takes over what earlier attempts have staged. It changes none of their files, since the
---step is not certain to be this worker's until it has committed.
---@param state table
---@param attempt rebatch.Attempt
---@return rebatch.Stage
function staging.open(state, attempt)
  sandbox.check(state.path)
  stores.writable(state.path)
  local stage = setmetatable({
    state = state, token = attempt.token, prefix = prefix_for(state.path, attempt.id), files = {}, attempt = attempt,
    claimed = {},
  }, Stage)
  local ok, err = pcall(stage.resume, stage)
  if not ok then
    stage:close(false)
    error(err, 0)
  end
  return stage
end

return staging

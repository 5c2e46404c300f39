-- A copy of a pipe, so that it can be read twice. It is named for its content, so the same input resumes.

local core = require "rebatch.core"
local errors = require "rebatch.errors"

---@class rebatch.cli.Spool
---@field folder string
---@field path? string
---@field is_shared? boolean Another command has made the same copy, and may be reading it.
local Spool = {}
Spool.__index = Spool

local BLOCK_BYTES = 1 << 20

---@param result any
---@param reason? string
---@return any
local function must(result, reason)
  return result or errors.raise("io", ("cannot copy the input: %s; set TMPDIR to a folder with room"):format(reason))
end

function Spool:__close()
  if self.path and not self.is_shared then
    os.remove(self.path)
  end
  os.remove(self.folder)
end

---@param target string Tells this load from others.
---@return rebatch.cli.Spool
function Spool.new(target)
  local temporary = (os.getenv "TMPDIR" or "") ~= "" and os.getenv "TMPDIR" or "/tmp"
  return setmetatable({ folder = core.own_folder(("%s/rebatch-%016x"):format(temporary, core.hash(target))) }, Spool)
end

---@param from string A path, or "-" for standard input.
---@return string path
function Spool:fill(from)
  local opened <close> = from ~= "-" and must(io.open(from, "rb")) or nil
  self.path = ("%s/copy-%016x"):format(self.folder, math.random(0))
  local copy <close> = must(io.open(self.path, "wb"))
  for block in (opened or io.stdin):lines(BLOCK_BYTES) do
    must(copy:write(block))
  end
  must(copy:flush())
  local path = ("%s/stdin-%s"):format(self.folder, core.hash_file(self.path):sub(1, 16))
  if core.file_type(path) then
    os.remove(self.path)
  else
    must(os.rename(self.path, path))
  end
  self.path = path
  return path
end

return Spool

-- All that an inbox does to files, for a local disk. Another kind of store gives the same functions.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local sandbox = require "rebatch.run.sandbox"

---@class rebatch.Folder
local folder = {}

---@param glob string
---@param fixed string The folder that it starts with, which must exist. It is empty, or ends in a slash.
---@return string[] paths In byte order. Some may not be files.
function folder.list(glob, fixed)
  if core.file_type(fixed .. ".") ~= "folder" then
    errors.raise("io", ("the inbox %s is no folder; create or mount it, and check the working folder"):format(fixed),
      { fatal = true })
  end
  return core.glob(glob)
end

---Gives a stamp, the seconds since the file was written, and whether any later change would alter the stamp. It
---gives nothing unless there is such a file.
---@type fun(path: string): string?, number, boolean
folder.stat = core.look_at_file

---Gives the SHA-256 of a file, in hex.
---@type fun(path: string): string
folder.hash = core.hash_file

---Gives a spelling that is the same for every way to name a folder, and ends in a slash.
---@param path string
---@return string
function folder.resolve(path)
  return (core.absolute_path(path):gsub("/?$", "/", 1))
end

---@param path string
---@return string # Its own name is kept, for a link is moved and not followed.
local function prepare(path)
  local above, name = path:match "^(.-)([^/]*)$"
  path = folder.resolve(above == "" and "." or above) .. name
  sandbox.check(above .. ".")
  core.make_folders(path)
  return path
end

---@param path string
---@return boolean
function folder.exists(path)
  return core.file_type(path) ~= nil
end

---Moves a file durably, and never over another.
---@param path string
---@param target string
---@return boolean is_moved
function folder.move(path, target)
  return core.move_file(prepare(path), prepare(target))
end

---Writes a small file durably.
---@param path string
---@param text string
function folder.write(path, text)
  path = prepare(path)
  local file <close>, extent = core.open_staging(path, nil, path), { length = 0, checksum = 0 }
  file:append(extent, text)
  file:seal(extent)
end

return folder

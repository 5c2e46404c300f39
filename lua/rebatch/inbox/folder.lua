-- All that an inbox does to files, in whichever store they are.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local paths = require "rebatch.files.paths"
local sandbox = require "rebatch.run.sandbox"
local stores = require "rebatch.stores"

local folder = {}

---@param glob string
---@param fixed string The folder that it starts with, which must exist. It is empty, or ends in a slash.
---@return string[] paths In byte order, without the job's own databases. Some may not be files.
function folder.list(glob, fixed)
  if stores.kind(fixed .. ".") ~= "folder" then
    errors.raise("io", ("the inbox %s is no folder; create or mount it, and check the working folder"):format(fixed),
      { fatal = true })
  end
  local found = {}
  for _, path in ipairs(stores.of(glob).glob(glob)) do
    found[#found + 1] = not paths.is_open_database(path) and path or nil
  end
  return found
end

---Gives a stamp, the seconds since the file was written, and whether any later change would alter the stamp. It
---gives nothing unless there is such a file.
---@type fun(path: string): string?, number, boolean
folder.stat = stores.stat

---Gives the SHA-256 of a file, in hex.
---@type fun(path: string): string
folder.hash = core.hash_file

---Gives a spelling that is the same for every way to name a folder, and ends in a slash.
---@param path string
---@return string
function folder.resolve(path)
  return (stores.absolute(path):gsub("/?$", "/", 1))
end

---Raises unless files can be moved from one folder to the other. Both are resolved.
---@param from string
---@param to string
function folder.check_move(from, to)
  local function site_of(path) return stores.is_remote(path) and (path:match "^s3:" or path:match "^.-//[^/]*") end
  if site_of(from) ~= site_of(to) then
    errors.raise("io", ("an inbox cannot move files from %s to %s; name a folder on the same machine, under the same"
      .. " user"):format(from, to), { fatal = true })
  elseif stores.is_remote(to) then
    sandbox.check(to)
    stores.writable(to)
  end
end

---@param path string
---@return rebatch.FileStore
local function store_to_change(path)
  sandbox.check(path:match "^(.-)[^/]*$" .. ".")
  return stores.writable(path)
end

---Whether a move of `path` must choose another target.
---@param target string
---@param path string
---@return boolean
function folder.is_taken(target, path)
  return stores.writable(target).is_taken(target, path)
end

---Moves a file durably, and never over another.
---@param path string
---@param target string
---@param stamp string The file's.
---@return boolean is_moved
function folder.move(path, target, stamp)
  store_to_change(path)
  return store_to_change(target).move(path, target, stamp)
end

---Writes a small file durably.
---@param path string
---@param text string
function folder.write(path, text)
  store_to_change(path).write(path, text)
end

return folder

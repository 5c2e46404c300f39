-- The local disk, as a store.

local core = require "rebatch.core"
local paths = require "rebatch.files.paths"

---@type rebatch.FileStore
local disk = { absolute = core.absolute_path, kind = core.file_type, glob = core.glob, stat = core.look_at_file }

---@param path string
---@return string # Its own name is kept, for a link is moved and not followed.
local function prepare(path)
  local above, name = path:match "^(.-)([^/]*)$"
  path = core.absolute_path(above == "" and "." or above):gsub("/?$", "/", 1) .. name
  core.make_folders(path)
  return path
end

function disk.write(path, text)
  path = prepare(path)
  local file <close>, extent = core.open_staging(path, nil, path), { length = 0, checksum = 0 }
  file:append(extent, text)
  file:seal(extent)
end

function disk.is_taken(target)
  return core.file_type(target) ~= nil
end

function disk.move(path, target)
  return core.move_file(prepare(path), prepare(target))
end

local SQLITE_MARK = "SQLite format 3\0"

---A file that this process has open as a database must not be opened again: closing it would drop the locks.
---@param path string?
---@return boolean
local function is_database(path)
  if not path or core.file_type(path) ~= "file" then
    return false
  elseif core.is_open_database(path) then
    return true
  end
  local file <close> = io.open(path, "rb")
  return file ~= nil and file:read(#SQLITE_MARK) == SQLITE_MARK
end

function disk.check_target(target)
  local kind = core.file_type(target)
  if kind and kind ~= "file" then
    paths.fail("io", target, " is not a plain file, so it cannot be replaced; name another `path`")
  elseif core.is_open_database(target) then
    paths.fail("io", target, " is a database that this process has open; name another `path`")
  elseif is_database(paths.database_of(target)) or is_database(target) then
    paths.fail("io", target, " is a SQLite database or part of one; name another `path`, or delete it first")
  elseif core.file_type(target:match "^.*/") ~= "folder" then
    paths.fail("io", target, " cannot be written, since its folder does not exist; create it first")
  end
end

return disk

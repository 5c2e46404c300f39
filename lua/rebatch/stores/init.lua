-- Where files are kept: the local disk, or a server that a URL names. Whatever handles a user's path asks its store.

local errors = require "rebatch.errors"
local modules = require "rebatch.modules"

---Every function takes whole paths, or whole URLs.
---@class rebatch.FileStore
---@field absolute fun(path: string): string The spelling that every way to name the path shares.
---@field kind fun(path: string): "file"|"folder"|"other"|nil
---@field glob fun(pattern: string): string[] In byte order. On a disk, some may be folders.
---@field stat fun(path: string): string?, number, boolean A file's stamp, the seconds since it was written, and whether
---any later change would alter the stamp.
---@field fetch? rebatch.Fetch A remote store's way to read. C reads the disk.
---
---A store that can be written has the rest.
---@field write? fun(path: string, text: string) For a small file. It makes the folders.
---@field is_taken? fun(target: string, path: string): boolean Whether a move of `path` must choose another target.
---@field move? fun(path: string, target: string, stamp: string): boolean Never over another file. It makes the folders.
---@field check_target? fun(target: string) Raises if output could not be put there.
---@field upload? fun(staged: string, target: string, journal: rebatch.Journal) Whole or not at all.
---@field cancel? fun(target: string, journal: rebatch.Journal) Removes what an unfinished upload has left.

local stores = {}

local STORE_FOR = { http = "http", https = "http", s3 = "s3", sftp = "sftp" }

-- A query may be a credential, so a mark stands for it everywhere but in the request.
local MARK = "%?%*%*%*%d*$"
local name_of_url, url_of_name, query_counts = {}, {}, {}

---@param path string
---@return string? # The name of its store, unless that is the disk.
local function remote_name(path)
  return STORE_FOR[(path:match "^(%w+)://" or ""):lower()]
end

---@param path string
---@return boolean
function stores.is_remote(path)
  return remote_name(path) ~= nil
end

---Whether "*", "?" and "[" can stand for other characters there.
---@param path string
---@return boolean
function stores.has_patterns(path)
  return remote_name(path) ~= "http"
end

---@param path string
---@return rebatch.FileStore
function stores.of(path)
  local name = remote_name(path)
  if name then
    modules.need("curl", stores.shown(path))
  end
  return (require("rebatch.stores." .. (name or "disk")))
end

---Only SFTP has a user's name in its URL. A password may hold a slash.
---@param path string
---@param name string? Of its store.
---@return boolean
local function has_login(path, name)
  return name ~= nil and (path:find(name == "sftp" and "^%w+://[^/@]*:[^/]*@" or "^%w+://[^/?]*@")
    or path:find "^%w+://[^/@:[]*:%d*[^%d/?#].*@") ~= nil
end

---A path with nothing secret in it, for labels.
---@param path string
---@return string
function stores.shown(path)
  local name = remote_name(path)
  if has_login(path, name) then
    return path:match "^%w+://" .. "***"
  end
  return name == "http" and not path:find(MARK) and path:gsub("%?.*", "?***") or path
end

---The name under which a path is used, stored and printed. It is its own name.
---@param path string
---@return string
function stores.admit(path)
  local name = remote_name(path)
  if has_login(path, name) then
    errors.raise("io", ("a URL of %s has a login in it, which would be stored and printed; put it in %s instead")
      :format(path:match "^%w+", name == "s3" and "~/.aws/credentials" or "~/.netrc"), { fatal = true })
  elseif name ~= "http" or not path:find "?" or path:find(MARK) then
    return path
  elseif not name_of_url[path] then
    local shown = stores.shown(path)
    query_counts[shown] = (query_counts[shown] or 0) + 1
    name_of_url[path] = shown .. (query_counts[shown] > 1 and query_counts[shown] or "")
    url_of_name[name_of_url[path]] = path
  end
  return name_of_url[path]
end

---@param name string
---@return string? url With its query again. None if another process admitted it.
function stores.reveal(name)
  return url_of_name[name] or not name:find(MARK) and name or nil
end

---@param name string
---@return string
function stores.without_query(name)
  return remote_name(name) == "http" and name:gsub("%?.*", "") or name
end

---@param path string
---@return string
function stores.absolute(path)
  return stores.of(path).absolute(stores.admit(path))
end

---@param path string
---@return "file"|"folder"|"other"|nil
function stores.kind(path)
  return stores.of(path).kind(path)
end

---@param path string
---@return string? stamp
---@return number age
---@return boolean is_reliable
function stores.stat(path)
  return stores.of(path).stat(path)
end

---@param path string
---@return rebatch.FileStore
function stores.writable(path)
  local store = stores.of(path)
  if not store.write then
    errors.raise("io", ("cannot write %s, since HTTP is only read; give a local path, or an s3:// or sftp:// URL")
      :format(path), { fatal = true })
  end
  return store
end

---binding/transport.c calls this.
---@param path string
---@return rebatch.Download? # None for a local path.
function stores.open(path)
  local fetch = stores.of(path).fetch
  return fetch and require("rebatch.stores.download").open(path, fetch)
end

---A file's first bytes as they are stored, or nothing if it cannot be read.
---@param path string
---@param count integer
---@return string
function stores.head(path, count)
  if stores.is_remote(path) then
    local download <close> = assert(stores.open(path))
    return download:read_at(0):sub(1, count)
  end
  local file <close> = io.open(path, "rb")
  return file and file:read(count) or ""
end

return stores

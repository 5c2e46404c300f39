-- Paths in the options and errors of file readers and writers.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"

local paths = {}

---Raises an error about a file, which no rule may skip.
---@param kind string
---@param path string
---@param format string What follows the path in the message.
---@param ... any
function paths.fail(kind, path, format, ...)
  errors.raise(kind, path .. format:format(...), { fatal = true, file = path })
end

---The value of a `path` option.
---@param option string|function
---@param ctx rebatch.Context
---@return string
function paths.resolve(option, ctx)
  local path = component.resolve(option, ctx)
  if type(path) ~= "string" or path == "" or path:find("\0", 1, true) then
    errors.raise("io", "a path must be the name of a file, not " .. check.show(path), { fatal = true })
  end
  return path
end

---Notes that the step reads or writes a file, and refuses to do both, or to write it twice.
---@param attempt rebatch.Attempt
---@param path string
---@param use "input"|"output"
function paths.use(attempt, path, use)
  local real = core.absolute_path(path)
  local before = attempt.paths[real]
  if before == "output" and use == "output" then
    paths.fail("io", path, " has another writer in this step; give each its own `path`")
  elseif before and before ~= use then
    paths.fail("io", path, " is both read and written by this step, so the output would replace the input;"
      .. " give the writer another `path`")
  end
  attempt.paths[real] = use
end

---The files that a shell pattern matches, in byte order. Folders are left out.
---@param pattern string
---@return string[]
function paths.matching(pattern)
  local files = {}
  for _, path in ipairs(core.glob(pattern)) do
    files[#files + 1] = core.file_type(path) ~= "folder" and path or nil
  end
  return files
end

return paths

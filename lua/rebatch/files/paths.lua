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

---@param path string
local function refuse_replacing(path)
  paths.fail("io", path, " is both read and written by this step, so the output would replace the input;"
    .. " give the writer another `path`")
end

---Notes that the step reads or writes a file, and refuses to write it twice, or over an input. The step's
---only input may be rewritten by a whole output, since that is renamed once the end of the input is
---committed, and no restart opens the input after that.
---@param attempt rebatch.Attempt
---@param path string
---@param use "input"|"output"|"part" A part is an output that may be renamed while the step still reads.
function paths.use(attempt, path, use)
  local real, uses = core.absolute_path(path), attempt.paths
  local before = uses[real]
  if use ~= "input" and before and before ~= "input" then
    paths.fail("io", path, " has another writer in this step; give each its own `path`")
  elseif use == "input" then
    uses.only_input = (uses.only_input or real) == real and real or "none"
  end
  if before and before ~= use then
    if before == "part" or use == "part" or uses.only_input ~= real then
      refuse_replacing(path)
    end
    use, uses.rewritten = "output", real
  elseif uses.rewritten and uses.rewritten ~= uses.only_input then
    refuse_replacing(uses.rewritten)
  end
  uses[real] = use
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

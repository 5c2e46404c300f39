-- Paths in the options and errors of file readers and writers.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local stores = require "rebatch.stores"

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
  return stores.admit(path)
end

-- For each attempt, what `attempt.paths` does not say: its `input_count`, and the input that is `rewritten`.
local tallies = setmetatable({}, { __mode = "k" })

---Notes that the step reads or writes a file, and refuses to write it twice, or over an input. Only a final
---output may take the place of an input: it is renamed once the end of all input is committed, and no restart
---opens an input after that. Among several inputs, it may be no more than the last run's output.
---@param attempt rebatch.Attempt
---@param path string
---@param use "input"|"output"|"final"
function paths.use(attempt, path, use)
  local real, tally = stores.absolute(path), tallies[attempt] or { input_count = 0 }
  local before = attempt.paths[real]
  if use ~= "input" and before and before ~= "input" then
    paths.fail("io", path, " has another writer in this step; give each its own `path`")
  elseif before and (use == "output" or before == "output") then
    paths.fail("io", path, " is both read and written by this step, so the output would replace the input;"
      .. " give the writer another `path`")
  end
  local maker = attempt.unread_outputs[real]
  if use == "input" then
    attempt.unread_outputs[real] = nil
  elseif maker and maker ~= attempt.step then
    attempt:doubt("replaced_output", ('%s is the output of the step "%s", and is replaced before any step has read it;'
      .. " give each writer its own `path`"):format(path, maker))
  end
  if use == "input" and before ~= "input" and tally.rewritten ~= real then
    tally.input_count = tally.input_count + 1
  end
  if before and before ~= use then
    use, tally.rewritten = "final", real
  end
  attempt.paths[real], tallies[attempt] = use, tally
  if tally.rewritten and tally.input_count > 1 then
    attempt:doubt("rewritten_input", ("the output %s is also one of several inputs, so it is read and then replaced;"
      .. " give the writer another `path`"):format(tally.rewritten))
  end
end

local BESIDE_A_DATABASE = { wal = true, shm = true, journal = true, lock = true }

---@param path string
---@return string? # The SQLite database that a file of this name would be a part of.
function paths.database_of(path)
  local owner, ending = path:match "^(.+)%-(%l+)$"
  return BESIDE_A_DATABASE[ending] and owner
end

---Whether a file is a SQLite database that this process has open, or a part of one. Closing it would drop the locks.
---@param path string
---@return boolean
function paths.is_open_database(path)
  local owner = paths.database_of(path)
  return core.is_open_database(path) or owner ~= nil and core.is_open_database(owner)
end

---@param pattern string
---@return string # The folders before its first wildcard. It is empty, or ends in a slash.
function paths.fixed_folder(pattern)
  return pattern:match "^[^*?[\\]*/" or ""
end

---The files that a shell pattern matches, in byte order. Folders are left out.
---@param pattern string
---@return string[]
function paths.matching(pattern)
  local files, is_remote = {}, stores.is_remote(pattern)
  for _, path in ipairs(stores.of(pattern).glob(stores.admit(pattern))) do
    files[#files + 1] = (is_remote or stores.kind(path) ~= "folder") and path or nil
  end
  return files
end

return paths

-- What every reader of one file shares: opening it, saving the position, and resuming there.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local paths = require "rebatch.files.paths"

---@class rebatch.InputOptions
---@field path string|fun(ctx: rebatch.Context): string The file, which may be gzipped, or a pipe.
---@field encoding? string A name that iconv knows. UTF-8 by default.
---@field skip_lines? integer Lines to pass over at the top.
---@field comment? string What starts a line that is no record.
---@field max_record_bytes? integer 16 MiB by default.

local input = {}

local DEFAULT_MAX_RECORD_BYTES = 16 << 20

local SHAPES = {
  path = "string|function",
  encoding = "name?",
  skip_lines = "count?",
  comment = "name?",
  max_record_bytes = "positive?",
}

---@class rebatch.FileReader
---@field [string] any
local Reader = {}

---Opens the file and moves to its first record.
function Reader:_start()
  local options = self._options
  local is_utf8 = (options.encoding or "utf-8"):lower():find "^utf%-?8$"
  self._encoding = not is_utf8 and options.encoding or nil
  self._parser = core.open_parser(self._path, {
    encoding = self._encoding,
    comment = options.comment,
    max_record_bytes = options.max_record_bytes or DEFAULT_MAX_RECORD_BYTES,
  })
  self:_prepare(self._parser)
end

---@param parser any
function Reader:_prepare(parser)
  for _ = 1, self._options.skip_lines or 0 do
    if not parser:peek_line() then
      break
    end
    parser:pass()
  end
end

---@param count integer Bad records count too, since they were skipped.
function Reader:_drop_records(count)
  for dropped = 0, count - 1 do
    local ok, result = pcall(self._read, self)
    if ok and result == nil then
      paths.fail("input_changed", self._path, " has only %d records, but %d were already read from it;"
        .. " put the whole file back, or abandon the execution", dropped, count)
    elseif not ok and (not errors.is(result) or result.fatal) then
      error(result, 0)
    end
  end
end

---@param state table
---@param accept_changes boolean
function Reader:_resume(state, accept_changes)
  if state.pipe and not accept_changes then
    paths.fail("reader_not_restartable", self._path, " is a pipe, so it cannot resume. Feed it the same"
      .. " records and restart with --accept-changed-input, which drops the first %d; or abandon the"
      .. " execution", state.records)
  end
  self:_start()
  local is_pipe = state.pipe or self._parser:fraction() == nil
  if is_pipe and accept_changes then
    return self:_drop_records(state.records)
  elseif self._parser:resume(state) then
    return
  elseif not accept_changes then
    paths.fail("input_changed", self._path, " has changed before line %d, in the part that is already"
      .. " committed. Put that part back and restart; or restart with --accept-changed-input"
      .. " (accept_changed_input in Lua) to go on after record %d, which is right only if no record before"
      .. " it was added or removed; or abandon the execution",
      state.line, state.records)
  end
  self._parser:close()
  self:_start()
  self:_drop_records(state.records)
end

---@param state table
---@param ctx rebatch.Context
function Reader:open(state, ctx)
  self:close()
  component.require_position(self, ctx, state.records)
  local engine = ctx._engine or {}
  if engine.exhausted then
    return
  end
  self._path = paths.resolve(self._options.path, ctx)
  if core.is_open_database(self._path) then
    paths.fail("io", self._path, " is a database that this process has open; use readers.sql to read it")
  end
  -- Until a record is committed nothing is pinned, so that a wrong header can be mended.
  local begin = (state.records or 0) > 0 and self._resume or self._start
  local ok, err = pcall(begin, self, state, engine.accept_changed_input)
  if not ok then
    self:close()
    error(err, 0)
  end
  self:update(state)
end

---@param state table
function Reader:update(state)
  if self._parser then
    state.path = self._path
    self._parser:save(state)
  end
end

function Reader:close()
  if self._parser then
    self._parser:close()
  end
  self._parser, self._records = nil, nil
end

---@return number?
function Reader:_fraction()
  return not self._parser and 1 or self._parser:fraction()
end

---@return string? file
---@return integer? line
---@return string? raw
---@return string? header
---@return string? encoding
function Reader:_origin()
  if self._parser then
    local line, raw = self._parser:origin()
    return self._path, line, raw, self._header, self._encoding
  end
end

---A class of file readers. It may override `_prepare`, which reads what precedes the records.
---@param name string Such as "readers.csv".
---@param method string The parser's method that reads an item.
---@return table
function input.class(name, method)
  local class = component.merge(component.class(name), Reader)
  ---@param self rebatch.FileReader
  ---@return any item
  function class.read(self)
    local parser = self._parser
    return parser and parser[method](parser)
  end
  class._read, class._where, class._overlaps = class.read, name, true
  return class
end

---Checks the options and makes a reader.
---@param class table
---@param options any
---@param ... table<string, string> The shapes of the options beyond rebatch.InputOptions.
---@return table reader
function input.new(class, options, ...)
  check.options(class._where, options, component.merge({}, SHAPES, ...))
  local label = type(options.path) == "string" and options.path or nil
  return setmetatable({ _options = options, _label = label }, class)
end

return input

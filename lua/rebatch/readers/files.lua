-- Reads the files that match a pattern: their paths, or what is in them.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local errors = require "rebatch.errors"
local paths = require "rebatch.files.paths"

---@class rebatch.FilesReaderOptions
---@field glob string|fun(ctx: rebatch.Context): string A shell pattern, matched when the step first opens.
---@field reader? fun(path: string, ctx: rebatch.Context): rebatch.Reader Makes each file's reader.
---@field allow_empty? boolean Whether it is fine for no file to match.

local WHERE = "readers.files"

local Files = component.class(WHERE)

local call = component.call

---@param ctx rebatch.Context
---@return string[]
function Files:_list(ctx)
  local pattern = paths.resolve(self._options.glob, ctx)
  local files = paths.matching(pattern)
  if #files == 0 and not self._options.allow_empty then
    paths.fail("io", pattern, " matches no file; mend `glob`, or set allow_empty = true if that is fine")
  end
  return files
end

---@param state table
---@param ctx rebatch.Context
function Files:open(state, ctx)
  component.require_position(self, ctx, state.files)
  state.files = state.files or self:_list(ctx)
  self._files, self._finished, self._child = state.files, state.finished or 0, nil
  self._spent, self._spent_in_commit = {}, 0
  self._child_state, self._child_reads = state.reader or {}, state.reads or 0
  local engine = ctx._engine
  if engine and engine.exhausted then
    self._finished = #self._files
  elseif self._options.reader and self._finished < #self._files then
    self:_open_child(ctx)
  end
  if engine and self._options.reader then
    table.insert(engine.on_commit, function() self:_close_spent(self._spent_in_commit, true, ctx) end)
  end
  state.finished, state.reader = self._finished, self._child and self._child_state
end

---Brings a reader that saved no position back to where it was, as the engine does for a step's own.
---@param child rebatch.Reader
---@param path string
---@param ctx rebatch.Context
function Files:_catch_up(child, path, ctx)
  if child.resume == "fresh" or self._child_reads == 0 then
    return
  elseif child.resume ~= "count" then
    paths.fail("reader_not_restartable", path, ": its reader saved no position, so it cannot say where it was;"
      .. ' declare resume = "count" or "fresh"')
  end
  for _ = 1, self._child_reads do
    local ok, item = pcall(call, child, "read", ctx)
    if ok and item == nil then
      paths.fail("input_changed", path, " has fewer than the %d records already read", self._child_reads)
    elseif not ok and errors.is(item) and item.fatal then
      error(item, 0)
    end
  end
end

---Skipping a failure here would drop a whole file as if it were one record, so it is fatal.
---@param ctx rebatch.Context
function Files:_open_child(ctx)
  local path = self._files[self._finished + 1]
  local ok, err = xpcall(function()
    local child = component.raise_failure(self._options.reader(path, ctx))
    component.check(WHERE .. ": the result of `reader`", "reader", child)
    call(child, "open", self._child_state, ctx)
    self._child = child
    self:_catch_up(child, path, ctx)
  end, component.make_fatal)
  if not ok then
    pcall(self.close, self, false, ctx)
    error(err, 0)
  end
end

---A reader of the user's may take close(true) as leave to delete its file, so that waits for the
---commit. A built-in one only frees its descriptor.
---@param ctx rebatch.Context
function Files:_finish_child(ctx)
  local child = self._child
  call(child, "update", self._child_state, ctx)
  self._last_columns = self:_columns()
  if child._parser and not rawget(child, "close") then
    child:close()
  else
    table.insert(self._spent, child)
  end
  self._child, self._child_state, self._child_reads = nil, {}, 0
  self._finished = self._finished + 1
end

---With overlap, more readers may have been spent since the commit began.
---@param count integer How many, from the oldest.
---@param completed boolean
---@param ctx rebatch.Context
function Files:_close_spent(count, completed, ctx)
  local spent = self._spent
  self._spent, self._spent_in_commit = table.move(spent, count + 1, #spent, 1, {}), 0
  component.close_all(table.move(spent, 1, count, 1, {}), completed, ctx)
end

---@param ctx rebatch.Context
---@return any item
function Files:read(ctx)
  while self._finished < #self._files do
    if not self._options.reader then
      self._finished = self._finished + 1
      return self._files[self._finished]
    elseif not self._child then
      self:_open_child(ctx)
    end
    self._child_reads = self._child_reads + 1
    local item = component.raise_failure(self._child:read(ctx))
    if item ~= nil then
      return item
    end
    self:_finish_child(ctx)
  end
end

---@param state table
---@param ctx rebatch.Context
function Files:update(state, ctx)
  local child = self._child
  if child then
    call(child, "update", self._child_state, ctx)
  end
  state.finished = self._finished
  state.reader = child and self._child_state
  local unsaved = child and (not child.update or child._may_not_save and next(self._child_state) == nil)
  state.reads = unsaved and self._child_reads or nil
  self._spent_in_commit = #self._spent
end

---@param completed boolean
---@param ctx rebatch.Context
function Files:close(completed, ctx)
  self._spent[#self._spent + 1], self._child = self._child, nil
  self:_close_spent(#self._spent, completed, ctx)
end

---@return rebatch.Column[]?
function Files:_columns()
  return self._child and call(self._child, "_columns") or self._last_columns
end

---@return number
function Files:_fraction()
  local within = self._child and call(self._child, "_fraction") or 0
  return #self._files == 0 and 1 or (self._finished + within) / #self._files
end

---@return string? file
---@return integer? line
---@return string? raw
---@return string? header
---@return string? encoding
function Files:_origin()
  local child = self._child
  if child and child._origin then
    return child:_origin()
  end
  return self._files[self._finished + (child and 1 or 0)]
end

---Reads the paths that match `glob`, in byte order; with `reader`, the items of each file in turn.
---@param options rebatch.FilesReaderOptions
---@return rebatch.Reader
return function(options)
  check.options(WHERE, options, { glob = "string|function", reader = "function?", allow_empty = "boolean?" })
  local label = type(options.glob) == "string" and options.glob or nil
  return setmetatable({ _options = options, _label = label }, Files)
end

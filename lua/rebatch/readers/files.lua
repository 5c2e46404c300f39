-- Reads the files that match a pattern: their paths, or what is in them.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local counting = require "rebatch.readers.counting"
local paths = require "rebatch.files.paths"
local protocol = require "rebatch.component.protocol"
local stores = require "rebatch.stores"

---@class rebatch.FilesReaderOptions
---@field glob string|fun(ctx: rebatch.Context): string A shell pattern, matched when the step first opens.
---@field reader? fun(path: string, ctx: rebatch.Context): rebatch.Reader Makes each file's reader.
---@field allow_empty? boolean Whether it is fine for no file to match.

local WHERE = "readers.files"

local LONGEST_LIST_IN_STATE = 20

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

---The list is kept beside the state where that can be done, since it may be long.
---@param state table
---@param ctx rebatch.Context
---@return string[]
function Files:_recall_list(state, ctx)
  local attempt = protocol.attempt(ctx)
  if state.list then
    return attempt.exhausted and {} or attempt:kept(state.list)
  elseif not state.files then
    local files = self:_list(ctx)
    local name = #files > LONGEST_LIST_IN_STATE and ("files %016x"):format(core.hash(table.concat(files, "\0")))
    if name and attempt:keep(name, files) then
      state.list = name
      return files
    end
    state.files = files
  end
  return state.files
end

---@param state table
---@param ctx rebatch.Context
function Files:open(state, ctx)
  local attempt = protocol.attempt(ctx)
  attempt:claim_position(state, state.files or state.list,
    { kind = WHERE, reader = self._options.reader and true })
  self._files, self._list_name = self:_recall_list(state, ctx), state.list
  self._finished, self._child, self._spent, self._spent_in_commit = state.finished or 0, nil, {}, 0
  self._child_state, self._child_reads, self._last_input = state.reader or {}, state.reads or 0, nil
  if attempt.exhausted then
    self._finished = #self._files
  elseif self._options.reader then
    for _, path in ipairs(self._files) do
      paths.use(attempt, path, "input")
    end
    self:source(ctx)
  end
  attempt:enlist(self)
  state.finished, state.reader = self._finished, self._child and self._child_state
end

---@param ctx rebatch.Context
---@return string[]
function Files:inputs(ctx)
  return self._options.reader and paths.matching(paths.resolve(self._options.glob, ctx)) or {}
end

---@return boolean # Whether the reader in use saves no position, so that its reads must be counted.
function Files:_counts_reads()
  return counting.is_needed(self._child, self._child_state)
end

---@param path string
---@param ctx rebatch.Context
---@return boolean # Whether to go on without a file that is gone.
function Files:_passes_over(path, ctx)
  if stores.kind(path) then
    return false
  elseif not protocol.attempt(ctx).accept_changed_input then
    paths.fail("io", path, " is gone, though it was there when the step began; put it back, or restart with"
      .. " --accept-changed-input to go on with the next file")
  end
  protocol.attempt(ctx):warn(("%s is gone, and is passed over; what was committed of it stays"):format(path))
  return true
end

---@param path string That the reader in use was made for.
---@param ctx rebatch.Context
function Files:_doubt_same_input(path, ctx)
  local inputs = protocol.call(self._child, "inputs", ctx) or {}
  local input = #inputs == 1 and inputs[1] or nil
  if input and input ~= path and input == self._last_input then
    protocol.attempt(ctx):doubt("same_input", ("%s: the reader for %s reads %s, as the one before it did; make it of"
      .. " the path that `reader` is given"):format(WHERE, path, input))
  end
  self._last_input = input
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
    self:_doubt_same_input(path, ctx)
    counting.catch_up(child, self._child_reads, path, ctx)
  end, component.make_fatal)
  if not ok then
    pcall(self.close, self, false, ctx)
    error(err, 0)
  end
end

---A reader of the user's may take close(true) as leave to delete its file, so that waits for the
---commit. A file reader has let go of its descriptor by then.
---@param ctx rebatch.Context
function Files:advance(ctx)
  local child = self._child
  if child then
    call(child, "update", self._child_state, ctx)
    self._last_schema = protocol.call(child, "schema")
    table.insert(self._spent, child)
  end
  self._child, self._child_state, self._child_reads = nil, {}, 0
  self._finished = math.min(self._finished + 1, #self._files)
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
function Files:committed(ctx)
  self:_close_spent(self._spent_in_commit, true, ctx)
  protocol.call(self._child, "committed", ctx)
end

---@param ctx rebatch.Context
---@return rebatch.Reader?
function Files:source(ctx)
  local files = self._files or protocol.refuse_unopened(WHERE)
  if not self._options.reader then
    return self._finished < #files and self._path_reader or nil
  end
  while not self._child and self._finished < #files do
    if self:_passes_over(files[self._finished + 1], ctx) then
      self:advance(ctx)
    else
      self:_open_child(ctx)
    end
  end
  return self._child and self:_counts_reads() and self._counting_reader or self._child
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
  state.reads = child and self:_counts_reads() and self._child_reads or nil
  self._spent_in_commit = #self._spent
end

---@param completed boolean
---@param ctx rebatch.Context
function Files:close(completed, ctx)
  self._spent[#self._spent + 1], self._child = self._child, nil
  self:_close_spent(#self._spent, completed, ctx)
  if completed and self._list_name then
    protocol.attempt(ctx):keep(self._list_name, nil)
  end
end

---@return rebatch.Column[]?
function Files:schema()
  return protocol.call(self._child, "schema") or self._last_schema
end

---@return number
function Files:progress()
  local within = protocol.call(self._child, "progress") or 0
  return #self._files == 0 and 1 or (self._finished + within) / #self._files
end

---@return rebatch.Origin?
function Files:origin()
  local path = self._files[self._finished + (self._child and 1 or 0)]
  return protocol.call(self._child, "origin") or path and { path = path }
end

---Reads the paths that match `glob`, in byte order; with `reader`, the items of each file in turn.
---@param options rebatch.FilesReaderOptions
---@return rebatch.Reader
return function(options)
  check.options(WHERE, options, { glob = "string|function", reader = "function?", allow_empty = "boolean?" })
  local self = component.new(Files, type(options.glob) == "string" and options.glob --[[@as string]] or nil, options)
  self._path_reader = {
    read = function()
      local path = self._files[self._finished + 1]
      self._finished = self._finished + (path and 1 or 0)
      return path
    end,
  }
  self._counting_reader = {
    read = function(_, ctx)
      self._child_reads = self._child_reads + 1
      return self._child:read(ctx)
    end,
  }
  return self
end

-- What every reader of one file shares: opening it, saving the position, and resuming there.

local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local formats = require "rebatch.files.formats"
local headings = require "rebatch.files.headings"
local paths = require "rebatch.files.paths"
local protocol = require "rebatch.component.protocol"

---@class rebatch.InputOptions
---@field path string|fun(ctx: rebatch.Context): string The file, which may be packed, or a pipe.
---@field encoding? string A name that iconv knows. UTF-8 by default.
---@field doubt_encoding? boolean Whether to doubt `encoding` if the text looks like UTF-8; true.
---@field skip_lines? integer Lines to pass over at the top.
---@field comment? string What starts a line that is no record.
---@field max_record_bytes? integer 16 MiB by default.
---@field infer? rebatch.InferOptions What guides `columns = "infer"`.
---@field verify? boolean Whether a packed file is read to its end before its first record; true.
---@field member? string Which file of a zip archive to read: a name, or a pattern such as "*.csv".
---@field max_expansion? integer How many times its own size a packed file may unpack to; 500.
---@field source? { path: string?, file: string?, line: string? } Fields to add, with where a record came from.

local input = {}

local DEFAULT_MAX_RECORD_BYTES = 16 << 20

local SHAPES = {
  path = "string|function",
  encoding = "name?",
  doubt_encoding = "boolean?",
  skip_lines = "count?",
  comment = "name?",
  max_record_bytes = "positive?",
  verify = "boolean?",
  member = "name?",
  max_expansion = "positive?",
  source = "table?",
}

---@class rebatch.FileReader
---@field [string] any
local Reader = {}

---Opens the file and moves to its first record.
function Reader:_start()
  local options = self._options
  local is_utf8 = (options.encoding or "utf-8"):lower():find "^utf%-?8$"
  self._encoding = not is_utf8 and options.encoding or nil
  self._parser = core.open_parser(self._path, component.merge({
    format = self._format, encoding = self._encoding, exact = options.exact, source = options.source,
    verify = options.verify ~= false and not self._is_preview,
    member = options.member, max_expansion = options.max_expansion, has_encoding = options.encoding ~= nil,
    folder_length = #self._path - #self._attempt:name_of(self._path),
    comment = options.comment, doubt_encoding = options.doubt_encoding ~= false,
    max_record_bytes = options.max_record_bytes or DEFAULT_MAX_RECORD_BYTES,
  }, self._cutting or {}))
  self._header, self._framing = nil, {}
  self:_prepare(self._parser)
  if self._header then
    self._parser:set_header(self._header)
  end
end

---Blank lines stand for these in the header of a reject, since titles may differ from file to file.
---@param visit? fun(line: string)
function Reader:_skip_lines(visit)
  local count = 0
  while count < (self._options.skip_lines or 0) do
    local line = self._parser:peek_line()
    if not line then
      break
    elseif visit then
      visit(line)
    end
    self._parser:pass()
    count = count + 1
  end
  self._header = count > 0 and ("\n"):rep(count) or nil
end

---@param _ any The parser.
function Reader:_prepare(_)
  self:_skip_lines()
end

---Fails if a text that starts so is plainly of another format.
---@param head string
function Reader:_refuse_other_format(head)
  local format = formats.shown_by("text", head)
  if format and format.name ~= self._format then
    paths.fail("parse", self._path, " is %s, which %s cannot read; %s", format.title, self._where,
      formats.maker(format, "readers") and ("use readers.%s"):format(format.name) or "check `path`")
  end
end

---Doubts the top of the file. Once records are committed, it is too late to follow the advice.
---@param topic string
---@param line integer
---@param message string?
function Reader:_doubt(topic, line, message)
  if message and not self._is_pinned and not self._is_preview then
    self._attempt:doubt(topic, ("%s, line %d: %s"):format(self._path, line, message))
  end
end

---The position is a byte between two records, so most options may change. These may not: they say which
---of the text before it was records.
---@param state table
---@param ctx rebatch.Context
---@param framing table The `record_length` and `unit` of records that have no line ends.
function Reader:_claim(state, ctx, framing)
  local options = self._options
  if (state.records or 1) == 0 then
    state.made_by = nil -- nothing is pinned yet
  elseif state.made_by then
    state.made_by.comment = state.made_by.comment or options.comment -- a first one hides nothing that is behind
  end
  protocol.attempt(ctx):claim_position(state, state.records, component.merge({
    kind = self._where, skip_lines = options.skip_lines ~= 0 and options.skip_lines or nil,
    header = options.header ~= nil and options.header ~= true and "none" or nil, comment = options.comment,
    record_length = framing.record_length, unit = framing.unit,
  }, self._claims or {}))
end

---@param count integer Bad records count too, since they were skipped.
function Reader:_drop_records(count)
  for dropped = 0, count - 1 do
    local ok, result = pcall(self._parser.read, self._parser)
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
      .. " (accept_changed_input in Lua) to go on after record %d, which keeps the old values of those records,"
      .. " and is right only if none was added or removed; or abandon the execution",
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
  self._last_schema = nil
  local attempt, options = protocol.attempt(ctx), self._options
  self:_claim(state, ctx, state.made_by or {}) -- only the open file shows its framing
  self._is_open, self._is_preview, self._attempt = true, attempt.is_preview, attempt
  if attempt.exhausted then
    return
  end
  self._path = paths.resolve(options.path, ctx)
  paths.use(attempt, self._path, "input")
  if paths.is_open_database(self._path) then
    paths.fail("io", self._path, " is a database that this process has open; use readers.sql to read it")
  end
  -- Until a record is committed nothing is pinned, so that a wrong header can be mended.
  self._is_pinned = (state.records or 0) > 0
  local ok, err = pcall(function()
    (self._is_pinned and self._resume or self._start)(self, state, attempt.accept_changed_input)
    self:update(state)
    self:_claim(state, ctx, self._framing)
  end)
  if not ok then
    self:close()
    error(err, 0)
  end
end

---@param ctx rebatch.Context
---@return string[]
function Reader:inputs(ctx)
  return { paths.resolve(self._options.path, ctx) }
end

---@param state table
function Reader:update(state)
  if self._parser then
    state.path = self._path
    self._parser:save(state)
  elseif self._end then
    state.path, state.stamp, state.verified = self._path, nil, nil
    component.merge(state, self._end)
  end
end

---@return userdata?
function Reader:source()
  if not self._is_open then
    protocol.refuse_unopened(self._where)
  end
  return self._parser
end

---Where each record names its own fields, a column that none has is likely to be misspelt. Only an attempt that saw
---all records can tell.
function Reader:_doubt_unseen_columns()
  local unseen = {}
  for index, column in ipairs(self._layout.columns) do
    if column.required == nil and not self._parser:is_filled(index) then
      unseen[#unseen + 1] = column.path or column.name
    end
  end
  if unseen[1] then
    self:_doubt("unseen_column", self._end.line,
      ("no record has %s; mend the column's name or `path`, or give it required = false"):format(headings.list(unseen)))
  end
end

---The file has ended, and its descriptor may be needed for the next.
function Reader:advance()
  self._last_schema, self._end = self:schema(), {}
  self._parser:save(self._end)
  if self._has_named_fields and self._layout and self._end.records > 0 then
    self:_doubt_unseen_columns()
  end
  self._parser:close()
  self._parser = nil
end

function Reader:close()
  if self._parser then
    self._last_schema = self:schema()
    self._parser:close()
  end
  self._parser, self._end, self._is_open = nil, nil, false
end

---@return rebatch.Column[]?
function Reader:schema()
  if not self._parser or not self._layout or self._layout.kinds then
    return self._last_schema
  end
  return columns.add_source(columns.describe(self._layout, self._parser), self._options.source)
end

---Hands the parser its columns.
---@param layout table
function Reader:_lay_out(layout)
  for _, column in ipairs(layout.columns) do
    for _, name in pairs(self._options.source or {}) do
      if name == column.name then
        paths.fail("parse", self._path, ' has a column "%s" of its own; choose another name in `source`', name)
      end
    end
    column.decimal, column.thousands = columns.marks(self._where, column, self._options)
  end
  self._layout = layout
  self._parser:lay_out(layout)
end

---@return number?
function Reader:progress()
  return not self._parser and 1 or self._parser:fraction()
end

---@return rebatch.Origin?
function Reader:origin()
  if self._parser then
    local line, raw = self._parser:origin()
    return { path = self._path, line = line, raw = raw, header = self._header, encoding = self._encoding }
  end
end

---A class of file readers. It may override `_prepare`, which reads what precedes the records,
---and a reader may have `_cutting`, more options for its parser, and `_claims`, more that pin its position.
---@param format string Its name in csrc/formats.
---@return table
function input.class(format)
  local name = "readers." .. format
  return component.merge(component.class(name), Reader, { _where = name, _format = format })
end

---@param where string
---@param source table
local function check_source(where, source)
  check.options(where .. ": source", source, { path = "name?", file = "name?", line = "name?" })
  local path, file, line = source.path or 1, source.file or 2, source.line or 3
  if path == file or path == line or file == line then
    check.fail(where, '"source" gives one name to two fields')
  end
end

---Refuses those of rebatch.InputOptions that a format has no use for.
---@param where string
---@param options table
---@param title string The format's.
---@param keys string[]
function input.refuse_options(where, options, title, keys)
  for _, key in ipairs(keys) do
    if options[key] ~= nil then
      check.fail(where, '"%s" means nothing for %s; leave it out', key, title)
    end
  end
end

---Checks the options and makes a reader.
---@param class table
---@param options any
---@param ... table<string, string> The shapes of the options beyond rebatch.InputOptions.
---@return table reader
function input.new(class, options, ...)
  check.options(class._where, options, component.merge({}, SHAPES, ...))
  check_source(class._where, options.source or {})
  return component.new(class, type(options.path) == "string" and options.path or nil, options)
end

return input

-- What every file writer shares: its options, and parts with their headers, footers and totals.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local paths = require "rebatch.files.paths"
local protocol = require "rebatch.component.protocol"
local spelling = require "rebatch.component.spelling"
local staging = require "rebatch.files.staging"
local stores = require "rebatch.stores"

---@class rebatch.Part
---@field number integer From 1.
---@field count integer Items written to it.
---@field totals table<string, any> The sum of each field in `totals`.

---@alias rebatch.Margin string|table|fun(part: rebatch.Part, ctx: rebatch.Context): string|table|nil

---@class rebatch.OutputOptions
---@field path string|fun(ctx: rebatch.Context): string Ending in ".gz" or ".zst", it is compressed.
---@field encoding? string Of a text format: a name that iconv knows. UTF-8 by default.
---@field header? rebatch.Margin|boolean Text, or a row, to start each part with.
---@field footer? rebatch.Margin Text, or a row, to end each part with.
---@field totals? string[] Fields to sum over each part.
---@field optional? string[] Those of `columns` and `totals` that all items may lack.
---@field header_totals? boolean Whether the header is made last, with the part's final count and totals.
---@field max_items? integer The most items in a part; "{part}" in the path is its number.

local output = {}

local NOT_WRITTEN = { zip = true, xz = true, bz2 = true, ["7z"] = true, tar = true, tgz = true }

local SHAPES = {
  path = "string|function",
  header = "string|table|function|boolean?",
  footer = "string|table|function?",
  totals = "list?",
  optional = "list?",
  header_totals = "boolean?",
  max_items = "positive?",
}

---@param path string
---@param max_items integer?
---@return string? problem
local function check_numbering(path, max_items)
  if path:find "{part}.*/" then
    return 'has "{part}" in a folder\'s name; move it to the file\'s'
  elseif max_items and not path:find "{part}" then
    return 'needs "{part}" in its name, since `max_items` makes several files'
  end
end

---@class rebatch.FileWriter
---@field [string] any
local Writer = { _line_end = "\n", _order_mark = "", overlaps = true }

---Refuses to go on with a file that another writer began, or that would lack committed items.
---@param state table
---@param attempt rebatch.Attempt
function Writer:_claim(state, attempt)
  local options = self._options
  local is_begun = (state.parts or 0) > 0
  local difference = attempt:claim(state, component.merge({
    kind = self._where, path_is_fixed = true, columns = options.columns, totals = options.totals,
    delimiter = options.delimiter ~= "," and options.delimiter or nil, null = options.null,
    line_end = options.line_end ~= "\n" and options.line_end or nil, spreadsheet = options.spreadsheet or nil,
    header_totals = options.header_totals or nil, encoding = self._encoding,
  }, self._claims or {}))
  if is_begun and difference and not self:_can_continue(state) then
    paths.fail("output_changed", state.path, " was begun by another writer: %s. Put that back, or abandon this"
      .. " instance", difference)
  elseif not state.path and attempt.written > 0 and not attempt.has_committed then
    paths.fail("output_changed", self._label or "the file", " would lack the %d items that are committed, since the"
      .. " step's writer was another then; put that one back, or abandon this instance", attempt.written)
  end
end

---Whether other options than those that began the file still write it alike.
---@param _ table Its state.
---@return boolean
function Writer:_can_continue(_)
  return false
end

---@return string[]
function Writer:_wanted_fields()
  local wanted, options = {}, self._options
  for _, names in ipairs { self._fields or {}, options.totals or {}, options.attributes or options.dates } do
    table.move(names, 1, #names, #wanted + 1, wanted)
  end
  return wanted
end

---A path that is given as text may have been edited. The new one is taken if no file has been begun.
---@param state table
---@param ctx rebatch.Context
function Writer:_check_path(state, ctx)
  local attempt, given = protocol.attempt(ctx), self._options.path
  local before, now = state.path_hash, type(given) == "string" and core.hash(given) or nil -- a URL may hold a secret
  local path = before and now and before ~= now and stores.absolute(paths.resolve(given, ctx))
  local is_edited = path and path ~= state.path
  if is_edited and state.parts == 0 then
    staging.remove(state.path, attempt.id, attempt.token - 1)
    state.path = nil
  elseif is_edited and not attempt.accept_changed_input then
    attempt:doubt("changed_path", ("the writer's `path` is %s, but its items go on to %s, where the first of them are."
      .. " To finish that file, put the path back or restart with --accept-changed-input; a path that holds the time"
      .. " is better made by a function"):format(path, state.path))
  end
  state.path_hash = state.path and before or now
end

---@param state table
---@param ctx rebatch.Context
function Writer:open(state, ctx)
  local attempt = protocol.attempt(ctx)
  self:_claim(state, attempt)
  self:_check_path(state, ctx)
  if not state.path then
    local path = paths.resolve(self._options.path, ctx)
    local problem = check_numbering(path, self._options.max_items)
    if problem then
      paths.fail("io", path, " %s", problem)
    end
    local ending = stores.without_query(path):lower():match "%.([%w]+)$"
    if NOT_WRITTEN[ending] then
      attempt:doubt("packing", ("%s is named like a %s file, but is written unpacked; end its name in .gz or .zst to"
        .. " pack it, or drop that ending"):format(stores.without_query(path):match "[^/]*$", ending))
    end
    staging.start(state, path)
  end
  state.spools = (self._spools or self._options.header_totals) or nil
  self._watch = spelling.watch(self._where, self:_wanted_fields(), self._options.optional, state, ctx)
  self._state, self._stage = state, staging.open(state, attempt)
  attempt:enlist(self)
end

---A whole file waits for `close` where the step's publication may yet be refused.
function Writer:committed()
  if self._options.max_items or not (self._stage.attempt.may_be_refused and self._state.sealed[1]) then
    self._stage:publish()
  end
end

---@return (string|function)[]
function Writer:outputs()
  return { self._options.path }
end

---@return rebatch.Staging[]
function Writer:staging()
  return { { is_staged = true, shows_pieces = self._options.max_items ~= nil } }
end

---@param text string
---@return string bytes In the file's encoding, without the mark that starts a file in some.
function Writer:_convert(text)
  return self._encoding and core.from_utf8(text, self._encoding):sub(#self._order_mark + 1) or text
end

---The columns that a header or footer is written in, unless the format takes any field.
---@param _ table
---@return (string|integer)[]?
function Writer:_margin_columns(_)
  return self._names and self:_names()
end

---@param key "header"|"footer"
---@param row table
---@param ctx rebatch.Context
function Writer:_doubt_margin(key, row, ctx)
  local names = row[1] == nil and self:_margin_columns(row) or nil
  local is_column = check.set_of(names)
  for _, field in ipairs(names and check.sorted_keys(row) or {}) do
    if not is_column[field] then
      protocol.attempt(ctx):doubt("margin_field", ("the %s has the field %s, which is no column and is left out; mend"
        .. " its name, or drop it"):format(key, check.show(field)))
    end
  end
end

---@param key "header"|"footer"
---@param ctx rebatch.Context
---@return string
function Writer:_margin(key, ctx)
  local option = self._options[key]
  if option == nil then
    return key == "header" and self:_default_header() or self:_default_footer()
  end
  if type(option) == "function" then
    local state = self._state
    local totals = component.merge({}, state.current.totals)
    local part = { number = state.parts, count = state.current.count, totals = totals }
    option = component.raise_failure(option(part, ctx))
  end
  if type(option) == "table" then
    self:_doubt_margin(key, option, ctx)
    return self:_encode_margin(option)
  elseif option == true then
    return self:_default_header()
  end
  return self:_encode_margin_text(option and tostring(option) or "")
end

---@param text string
---@return string
function Writer:_encode_margin_text(text)
  return (text == "" or text:sub(-1) == "\n") and text or text .. self._line_end
end

---No item is to blame for a header or footer that fails, so that must not be skipped.
---@param key "header"|"footer"
---@param ctx rebatch.Context
---@return string
function Writer:_make_margin(key, ctx)
  local ok, result = xpcall(function()
    return (key == "header" and self._order_mark or "") .. self:_convert(self:_margin(key, ctx))
  end, component.make_fatal)
  return ok and result or error(result, 0)
end

---@return string
function Writer:_default_header()
  return ""
end

---@return string
function Writer:_default_footer()
  return ""
end

---Lets a format look at items before the header is written.
---@param _ rebatch.Rows?
---@param __ rebatch.Context
function Writer:_inspect(_, __) end -- luacheck: ignore 212

---@param ctx rebatch.Context
function Writer:_begin_part(ctx)
  local part = self._stage:begin_part()
  part.count, part.totals = 0, {}
  for _, field in ipairs(self._options.totals or {}) do
    part.totals[field] = 0
  end
  for _, column in ipairs(protocol.attempt(ctx):schema()) do
    if part.totals[column.name] and column.type == "decimal" then
      part.totals[column.name] = core.decimal(0)
    end
  end
  if not self._options.header_totals then
    self._stage:append(self:_make_margin("header", ctx))
  end
end

---Makes a part's file from its spool. The part is still `self._state.current`.
---@param assembly rebatch.Assembly
---@param ctx rebatch.Context
function Writer:_assemble(assembly, ctx)
  assembly.append(self:_make_margin("header", ctx))
  assembly.copy(assembly.spool, assembly.length)
end

---@param ctx rebatch.Context
function Writer:_end_part(ctx)
  self._stage:append(self:_make_margin("footer", ctx))
  self._stage:seal_part(function(assembly) self:_assemble(assembly, ctx) end)
end

---The rows whose field a total adds, where a format writes other values than it is given.
---@param _ rebatch.Rows
---@param __ string The field.
---@return rebatch.Rows?
function Writer:_terms(_, __) end -- luacheck: ignore 212

---A total that is a float has its exact sum beside it.
---@param part table
---@param rows rebatch.Rows
---@param attempt rebatch.Attempt
function Writer:_add_to_totals(part, rows, attempt)
  for _, field in ipairs(check.sorted_keys(part.totals)) do
    local terms <close> = self:_terms(rows, field)
    local is_rough
    part.sums = part.sums or {}
    part.totals[field], part.sums[field], is_rough = (terms or rows):sum(field, part.totals[field], part.sums[field])
    if is_rough then
      attempt:doubt("total", ('the total of "%s" is a float, which cannot hold %s; read the field as a decimal')
        :format(field, part.sums[field]))
    end
  end
end

---@param rows rebatch.Rows
---@param ctx rebatch.Context
function Writer:_append(rows, ctx)
  local state, max_items = self._state, self._options.max_items or math.maxinteger
  local first = 1
  self._watch:see(rows)
  self:_inspect(rows, ctx)
  while first <= #rows do
    if not state.current then
      self:_begin_part(ctx)
    end
    local part = state.current
    local some = rows:slice(first, first - 1 + math.min(#rows - first + 1, math.max(max_items - part.count, 0)))
    self._stage:append(self:_convert(self:_encode(some)))
    self:_add_to_totals(part, some, protocol.attempt(ctx))
    part.count, first = part.count + #some, first + #some
    if part.count >= max_items then
      self:_end_part(ctx)
    end
  end
end

---@return function
function Writer:sink()
  local _ = self._stage or protocol.refuse_unopened(self._where)
  return function(rows, ctx) self:_append(rows, ctx) end
end

---@param _ table
---@param ctx rebatch.Context
function Writer:update(_, ctx)
  if not protocol.attempt(ctx).is_flushing then
    self._stage:sync_before_commit(ctx.db)
  end
end

function Writer:rollback()
  self._stage:release()
end

---Seals the last part. A step with no items still makes one file.
---@param ctx rebatch.Context
function Writer:finish(ctx)
  self._watch:conclude()
  if self._state.parts == 0 then
    self:_inspect(nil, ctx)
    self:_begin_part(ctx)
  end
  if self._state.current then
    self:_end_part(ctx)
  end
end

---@param completed boolean
function Writer:close(completed)
  self._stage:close(completed)
end

---A class of file writers. It adds `_encode(rows)` and `_encode_margin(row)`, which give
---text, and may override `_inspect`, `_default_header` and `_default_footer`. One whose file can only be made
---when all items are known sets `_spools`, encodes them in any form, and overrides `_assemble`.
---@param name string Such as "writers.csv".
---@return table
function output.class(name)
  return component.merge(component.class(name), Writer, { _where = name })
end

---@param where string
---@param key string
---@param names any[]
local function check_names(where, key, names)
  local seen = {}
  for index = 1, math.max(#names, 1) do
    local name = names[index]
    check.value(where, ("%s[%d]"):format(key, index), name, "string")
    if seen[name] then
      check.fail(where, '"%s" lists "%s" twice', key, name)
    end
    seen[name] = true
  end
end

---What iconv puts before any text, as it does in "utf-16". Its "//" options would change values unnoticed.
---@param where string
---@param encoding string
---@return string
local function order_mark_of(where, encoding)
  local is_known, once = pcall(core.from_utf8, "a", encoding)
  if not is_known or encoding:find "/" then
    check.fail(where, 'unknown encoding "%s"; give a name from `iconv -l`, such as "cp1252"', encoding)
  end
  return once:sub(1, 2 * #once - #core.from_utf8("aa", encoding))
end

---Checks the options and makes a writer.
---@param class table
---@param options any
---@param more_shapes table<string, string> Of the options beyond rebatch.OutputOptions.
---@return table writer
function output.new(class, options, more_shapes)
  check.options(class._where, options, component.merge({}, SHAPES, more_shapes))
  local fields = not class._has_typed_columns and options.columns or nil
  for key, names in pairs { columns = fields, totals = options.totals } do
    check_names(class._where, key, names)
  end
  local label = type(options.path) == "string" and options.path or nil
  local problem = label and check_numbering(label, options.max_items)
  if problem then
    check.fail(class._where, '"%s" %s', label, problem)
  end
  local writer = component.new(class, label, options)
  writer._fields = fields
  if options.encoding and not options.encoding:lower():find "^utf%-?8$" then
    writer._encoding, writer._order_mark = options.encoding, order_mark_of(class._where, options.encoding)
  end
  return writer
end

return output

-- What every file writer shares: its options, and parts with their headers, footers and totals.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local paths = require "rebatch.files.paths"
local spelling = require "rebatch.spelling"
local staging = require "rebatch.files.staging"

---@class rebatch.Part
---@field number integer From 1.
---@field count integer Items written to it.
---@field totals table<string, number> The sum of each field in `totals`.

---@alias rebatch.Margin string|table|fun(part: rebatch.Part, ctx: rebatch.Context): string|table|nil

---@class rebatch.OutputOptions
---@field path string|fun(ctx: rebatch.Context): string Ending in ".gz", it is compressed.
---@field header? rebatch.Margin|boolean Text, or a row, to start each part with.
---@field footer? rebatch.Margin Text, or a row, to end each part with.
---@field totals? string[] Fields to sum over each part.
---@field max_items? integer The most items in a part; "{part}" in the path is its number.

local output = {}

local SHAPES = {
  path = "string|function",
  header = "string|table|function|boolean?",
  footer = "string|table|function?",
  totals = "list?",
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
local Writer = { _line_end = "\n" }

---@param state table
---@param ctx rebatch.Context
function Writer:open(state, ctx)
  local engine = ctx._engine
  if not state.path then
    local path = paths.resolve(self._options.path, ctx)
    local problem = check_numbering(path, self._options.max_items)
    if problem then
      paths.fail("io", path, " %s", problem)
    elseif engine.taken > 0 and not engine.has_committed then
      paths.fail("output_changed", path, " would lack the %d records that are committed, since the step's writer"
        .. " was another then; put that one back, or abandon this instance", engine.taken)
    end
    staging.start(state, path)
  end
  local stage = staging.open(state, engine)
  self._state, self._stage, self._has_written = state, stage, false
  table.insert(engine.on_commit, function() stage:publish() end)
  table.insert(engine.on_exhausted, function() self:_finish(ctx) end)
end

---@return (string|function)[]
function Writer:_outputs()
  return { self._options.path }
end

---@param option any The header or footer.
---@param ctx rebatch.Context
---@return string
function Writer:_margin(option, ctx)
  if type(option) == "function" then
    local state = self._state
    local totals = component.merge({}, state.current.totals)
    local part = { number = state.parts, count = state.current.count, totals = totals }
    option = component.raise_failure(option(part, ctx))
  end
  if type(option) == "table" then
    return self:_encode_margin(option)
  elseif option == true then
    return self:_default_header()
  end
  local text = option and tostring(option) or ""
  return (text == "" or text:sub(-1) == "\n") and text or text .. self._line_end
end

---No item is to blame for a header or footer that fails, so that must not be skipped.
---@param option any
---@param ctx rebatch.Context
function Writer:_append_margin(option, ctx)
  local ok, result = xpcall(self._margin, component.make_fatal, self, option, ctx)
  self._stage:append(ok and result or error(result, 0))
end

---@return string
function Writer:_default_header()
  return ""
end

---Lets a format look at items before the header is written.
---@param _ any[]
---@param __ rebatch.Context
function Writer:_inspect(_, __) end -- luacheck: ignore 212

---@param ctx rebatch.Context
function Writer:_begin_part(ctx)
  local part, header = self._stage:begin_part(), self._options.header
  part.count, part.totals = 0, {}
  for _, field in ipairs(self._options.totals or {}) do
    part.totals[field] = 0
  end
  self:_append_margin(header == nil or header, ctx)
end

---@param ctx rebatch.Context
function Writer:_end_part(ctx)
  self:_append_margin(self._options.footer, ctx)
  self._stage:seal_part()
end

---@param totals table<string, number>
---@param item any
local function add_to_totals(totals, item)
  if type(item) ~= "table" then
    errors.raise("encoding", ("`totals` sums the fields of items, but %s has none; make it a table in the"
      .. " processor, or drop `totals`"):format(check.show(item)))
  end
  for field, sum in pairs(totals) do
    local value = item[field]
    local amount = (value == nil or value == core.null or value == "") and 0 or tonumber(value)
    if not amount then
      errors.raise("encoding", ('"%s" is in `totals`, but %s is no number'):format(field, check.show(value)))
    end
    local total = sum + amount
    if math.type(total) == "integer" and (sum ~ total) & (amount ~ total) < 0 then
      errors.raise("encoding", ('the total of "%s" does not fit a 64-bit integer'):format(field))
    end
    totals[field] = total
  end
end

---@param items any[]
---@param ctx rebatch.Context
function Writer:write(items, ctx)
  local state, max_items = self._state, self._options.max_items or math.maxinteger
  local first = 1
  if not self._has_written then
    self._has_written = true
    spelling.check_items(self._where, self._options.columns or {}, items, ctx)
    spelling.check_items("`totals`", self._options.totals or {}, items, ctx)
  end
  self:_inspect(items, ctx)
  while first <= #items do
    if not state.current then
      self:_begin_part(ctx)
    end
    local part = state.current
    local count = math.min(#items - first + 1, math.max(max_items - part.count, 0))
    self._stage:append(self:_encode(items, first, first + count - 1))
    for index = first, next(part.totals) and first + count - 1 or 0 do
      add_to_totals(part.totals, items[index])
    end
    part.count, first = part.count + count, first + count
    if part.count >= max_items then
      self:_end_part(ctx)
    end
  end
end

---@param _ table
---@param ctx rebatch.Context
function Writer:update(_, ctx)
  if not ctx._engine.isolating then
    self._stage:sync_before_commit(ctx.db)
  end
end

function Writer:rollback()
  self._stage:release()
end

---Seals the last part. A step with no items still makes one file.
---@param ctx rebatch.Context
function Writer:_finish(ctx)
  if self._state.parts == 0 then
    self:_inspect({}, ctx)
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

---A class of file writers. It adds `_encode(items, first, last)` and `_encode_margin(row)`, which give
---text, and may override `_inspect` and `_default_header`.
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

---Checks the options and makes a writer.
---@param class table
---@param options any
---@param more_shapes table<string, string> Of the options beyond rebatch.OutputOptions.
---@return table writer
function output.new(class, options, more_shapes)
  check.options(class._where, options, component.merge({}, SHAPES, more_shapes))
  for _, key in ipairs { "columns", "totals" } do
    if options[key] then
      check_names(class._where, key, options[key])
    end
  end
  local label = type(options.path) == "string" and options.path or nil
  local problem = label and check_numbering(label, options.max_items)
  if problem then
    check.fail(class._where, '"%s" %s', label, problem)
  end
  return setmetatable({ _options = options, _label = label, _overlaps = true }, class)
end

return output

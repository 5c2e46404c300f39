-- Writes records whose fields lie at fixed positions.

local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local output = require "rebatch.files.output"
local positions = require "rebatch.files.positions"
local protocol = require "rebatch.component.protocol"
local spell_field = require "rebatch.files.spell_field"
local spelling = require "rebatch.component.spelling"

---@class rebatch.FixedWriterOptions: rebatch.OutputOptions
---@field columns? table<string, rebatch.FixedColumn>|rebatch.FixedColumn[]
---@field layouts? table<string, table> Columns for each kind of record. An item's `layout` chooses.
---@field unit? "characters"|"bytes" What positions and lengths count.
---@field record_length? integer|false Spaces fill each record to this length.
---@field line_end? "\n"|"\r\n"|""
---@field decimal? "."|","

local WHERE = "writers.fixed"
local SHAPES = component.merge({ line_end = "string?", decimal = "name?", encoding = "name?" }, positions.SHAPES)

local Fixed = output.class(WHERE)
local open, finish = Fixed.open, Fixed.finish
local doubt_margin, encode_margin_text = Fixed._doubt_margin, Fixed._encode_margin_text

Fixed._has_typed_columns = true

---The fields that a layout's records should have. Its name fills the columns that it covers.
---@param name string
---@return string[]
function Fixed:_fields_of(name)
  local fields = {}
  for _, column in ipairs(self._layouts[name]) do
    fields[#fields + 1] = column.to > self._measure(name) and column.name or nil
  end
  return fields
end

---@param state table
---@param ctx rebatch.Context
function Fixed:open(state, ctx)
  open(self, state, ctx)
  self._watches = {}
  for name in pairs(self._layouts) do
    self._watches[name] = spelling.watch(('%s, in layout "%s",'):format(WHERE, name), self:_fields_of(name),
      self._options.optional, state, ctx, name)
  end
end

---@param ctx rebatch.Context
function Fixed:finish(ctx)
  for _, kind in ipairs(self._kinds or {}) do
    self._watches[kind.name]:conclude()
  end
  finish(self, ctx)
end

---@param row table
---@return string[]?
function Fixed:_margin_columns(row)
  local names = { "layout" }
  for index, column in ipairs(self._columns or self._layouts[row.layout or false] or {}) do
    names[index + 1] = column.name
  end
  return names[2] and names or nil
end

---@param key "header"|"footer"
---@param row table
---@param ctx rebatch.Context
function Fixed:_doubt_margin(key, row, ctx)
  local given = component.merge({}, row)
  for _, name in ipairs(self._options.optional or {}) do
    given[name] = true
  end
  for _, name in ipairs(self._layouts[row.layout or false] and self:_fields_of(row.layout) or {}) do
    if given[name] == nil then
      return protocol.attempt(ctx):doubt("margin_field", ('the %s has no field "%s", and leaves that column blank;'
        .. " check the name, give it rebatch.null, or list it in `optional`"):format(key, name))
    end
  end
  doubt_margin(self, key, row, ctx)
end

---A total is that of the values as they are written, unless no layout has the field.
---@param rows rebatch.Rows
---@param field string
---@return rebatch.Rows
function Fixed:_terms(rows, field)
  local terms = {}
  for index, item in ipairs(rows:items()) do
    local value, column = item[field], (self._columns or self._layouts[item.layout]).by_name[field]
    if not column and self._is_column[field] then
      value = nil
    elseif column and (column.type == "decimal" or column.implied) and (value or "") ~= "" and value ~= core.null then
      value = column.round and core.decimal(value):round(column.scale, column.round) or core.decimal(value)
    end
    terms[index] = { [field] = value }
  end
  return core.rows_of(terms)
end

---A record starts with the name of its layout, whether a column has put it there or not.
---@param name string
---@param record string
---@return string
function Fixed:_mark(name, record)
  local width = self._measure(name)
  if record:sub(1, #name) == name then
    return record
  elseif record:sub(1, width) ~= (" "):rep(width) then
    errors.raise("encoding", ('a record of layout "%s" must start with that name, but a column has put something else'
      .. " there"):format(name))
  end
  return name .. record:sub(width + 1)
end

---A reader takes the longest name that fits.
---@param name string
---@param record string
function Fixed:_check_layout(name, record)
  for _, kind in ipairs(self._kinds) do
    if #kind.name <= #name then
      break
    elseif record:sub(1, #kind.name) == kind.name then
      errors.raise("encoding", ('a record of layout "%s" starts with "%s", so it would be read in that layout; change'
        .. " its first field"):format(name, kind.name))
    end
  end
end

---@param item any
---@param is_margin boolean?
---@return string
function Fixed:_encode_record(item, is_margin)
  if type(item) ~= "table" then
    errors.raise("encoding", ("a record of fixed width is made of a table, not of %s"):format(check.show(item)))
  end
  local list, pieces, measure = self._columns or self._layouts[item.layout or false], {}, self._measure
  if not list then
    errors.raise("encoding", ("an item's `layout` is %s; expected one of %s"):format(check.show(item.layout),
      table.concat(check.sorted_keys(self._layouts), ", ")))
  end
  for index, column in ipairs(list) do
    pieces[index] = column.gap .. spell_field(column, item[column.name], measure, is_margin)
  end
  pieces[#pieces + 1] = list.filler
  local record = table.concat(pieces)
  if not record:find "[^ ]" and self._columns then
    errors.raise("encoding", "the item has no value for any column, and a reader would pass over its blank record")
  end
  if self._kinds then
    record = self:_mark(item.layout, record)
    self:_check_layout(item.layout, record)
  end
  return record .. self._line_end
end

---@param row table
---@return string
function Fixed:_encode_margin(row)
  return self:_encode_record(row, true)
end

---Each line of the text is a record.
---@param text string
---@return string
function Fixed:_encode_margin_text(text)
  local length, records = self._options.record_length, {}
  if not length or text == "" then
    return encode_margin_text(self, text)
  end
  for line in (text:gsub("\r?\n$", "") .. "\n"):gmatch "(.-)\r?\n" do
    local room = length - (self._measure(line) or #line)
    if room < 0 then
      errors.raise("encoding", ("a header or footer has a line of %d, but `record_length` is %d; shorten it")
        :format(length - room, length))
    end
    records[#records + 1] = line .. (" "):rep(room) .. self._line_end
  end
  return table.concat(records)
end

---@param rows rebatch.Rows
---@return string
function Fixed:_encode(rows)
  local records = rows:items()
  for index, item in ipairs(records) do
    records[index] = self:_encode_record(item)
    local watch = self._kinds and self._watches[item.layout]
    if watch and watch:is_waiting() then
      watch:see(rows:slice(index, index))
    end
  end
  return table.concat(records)
end

---@param column table
---@param measure fun(text: string): integer
---@return string? problem
local function check_column(column, measure)
  local pad = column.pad or " "
  if column.type == "blob" or column.type == "json" or column.zone then
    return "cannot be a blob or JSON, or have a `zone`; make its text in the processor"
  elseif (column.format or ""):find "%%[^YymdHMS]" then
    return "can have only %Y %y %m %d %H %M %S in its `format`"
  elseif utf8.len(pad) ~= 1 or pad:find "[\r\n]" or measure(pad) ~= 1 then
    return "needs a `pad` of one character, which is one `unit` wide"
  end
end

---Orders one layout's columns, and adds the spaces between them.
---@param list table
---@param options rebatch.FixedWriterOptions
---@param measure fun(text: string): integer
---@return table list
local function lay_out(list, options, measure)
  local last = 0
  columns.sort(list)
  list.by_name = {}
  for _, column in ipairs(list) do
    local problem = column.from <= last and "overlaps the one before it" or check_column(column, measure)
    if problem then
      check.fail(WHERE, 'column "%s" %s', column.name, problem)
    end
    column.decimal = columns.marks(WHERE, column, options)
    list.by_name[column.name] = column
    column.gap, last = (" "):rep(column.from - last - 1), column.to
  end
  list.filler = (" "):rep((options.record_length or last) - last)
  return list
end

---Writes each item as a record of fixed width, exactly once.
---@param options rebatch.FixedWriterOptions
---@return rebatch.Writer
return function(options)
  local writer = output.new(Fixed, options, SHAPES)
  local all, kinds = positions.declare(WHERE, options)
  check.choice(WHERE, "line_end", options.line_end, { "\n", "\r\n", "" })
  writer._line_end = options.line_end or "\n"
  writer._claims = { layouts = options.layouts, unit = options.unit, record_length = options.record_length or nil,
    decimal = options.decimal }
  writer._measure = options.unit ~= "bytes" and utf8.len
    or function(text) return text:find "[\x80-\xFF]" and #writer:_convert(text) or #text end
  if options.unit == "bytes" and #writer:_convert " " ~= 1 then
    check.fail(WHERE, 'unit = "bytes" needs an `encoding` in which a space is one byte')
  elseif not kinds then
    writer._columns, writer._fields = lay_out(all, options, writer._measure), {}
    for index, column in ipairs(all) do
      writer._fields[index] = column.name
    end
  end
  local first = 1
  writer._layouts, writer._kinds, writer._is_column = {}, kinds, {}
  for _, column in ipairs(all) do
    writer._is_column[column.name] = true
  end
  for _, kind in ipairs(kinds or {}) do
    local list = table.move(all, first, first + kind.width - 1, 1, {})
    writer._layouts[kind.name], first = lay_out(list, options, writer._measure), first + kind.width
  end
  return writer
end

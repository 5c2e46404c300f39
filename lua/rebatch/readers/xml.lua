-- Reads the elements of one name from an XML file.

local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local input = require "rebatch.files.input"
local modules = require "rebatch.modules"

---@class rebatch.XmlColumn: rebatch.ColumnOptions
---@field path? string Where the record has it, such as "price/@currency"; "." for the record's own text.

---@class rebatch.XmlReaderOptions: rebatch.CellOptions
---@field element? string The records' name, or "parent/name". By default they are the root's children.
---@field columns? table<string, rebatch.ColumnType|rebatch.XmlColumn>|(string|rebatch.XmlColumn)[]|"infer"
---@field allow_empty? boolean Whether a file with other elements may have no record.

local SHAPES = { element = "name?", columns = "table?", allow_empty = "boolean?" }

local Xml = input.class "xml"
Xml._has_named_fields = true

---@param parser any
function Xml:_prepare(parser)
  local options = self._options
  modules.need("xml", self._where).choose_records(parser, options.element, options.allow_empty)
  local layout = columns.layout(self._where, options)
  layout.columns = self._declared or {}
  if self._declared then
    self:_lay_out(layout)
  else
    parser:lay_out(layout)
  end
end

---@param path string
---@return boolean
local function is_path(path)
  return (path .. "/"):gsub("[%a_\x80-\xFF][%w_.:\x80-\xFF-]*/", "") == ""
end

---Reads each record's elements and attributes: all as strings, or the typed `columns`.
---@param options rebatch.XmlReaderOptions
---@return rebatch.Reader
return function(options)
  local where = Xml._where
  local reader = input.new(Xml, options, columns.SHAPES, SHAPES)
  columns.layout(where, options)
  input.refuse_options(where, options, "XML", { "skip_lines", "comment" })
  if options.element and not is_path(options.element) then
    check.fail(where, '"element" must be a name such as "trade", or "parent/trade"; not "%s"', options.element)
  end
  if options.columns then
    reader._declared = columns.declare(where, options.columns --[[@as table]], { path = "name?" }, { "type" }, options)
  end
  for _, column in ipairs(reader._declared or {}) do
    if column.path and column.path ~= "." and not is_path((("/" .. column.path):gsub("/@([^/]*)$", "/%1"):sub(2))) then
      check.fail(where, 'the "path" of "%s" must lead down from the record, as "price/@currency" does; not "%s"',
        column.name, column.path)
    end
  end
  reader._cutting, reader._claims = { module = "xml" }, { element = options.element }
  return reader
end

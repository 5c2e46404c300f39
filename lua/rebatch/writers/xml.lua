-- Writes XML.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local output = require "rebatch.files.output"
local protocol = require "rebatch.component.protocol"

---@class rebatch.XmlWriterOptions: rebatch.OutputOptions
---@field root? string "rows" by default.
---@field element? string Of each item; "row" by default.
---@field columns? string[] The fields to write, in order. By default all.
---@field attributes? string[] Fields to write as attributes, and not as elements.
---@field namespace? string The root's `xmlns`.

local SHAPES = {
  root = "name?", element = "name?", columns = "list?", attributes = "list?", namespace = "name?", encoding = "name?",
}

-- Letters that every edition of XML allows in a name.
local LETTERS = {
  { 0x41, 0x5A }, { 0x5F, 0x5F }, { 0x61, 0x7A }, { 0xC0, 0xD6 }, { 0xD8, 0xF6 }, { 0xF8, 0x131 }, { 0x134, 0x13E },
  { 0x141, 0x148 }, { 0x14A, 0x17E }, { 0x38E, 0x3A1 }, { 0x3A3, 0x3CE }, { 0x401, 0x40C }, { 0x40E, 0x44F },
  { 0x451, 0x45C }, { 0x3041, 0x3094 }, { 0x30A1, 0x30FA }, { 0x4E00, 0x9FA5 }, { 0xAC00, 0xD7A3 },
}

---@param code integer
---@return boolean
local function is_letter(code)
  for _, range in ipairs(LETTERS) do
    if code >= range[1] and code <= range[2] then
      return true
    end
  end
  return false
end

---A field's name as XML allows it. As in SQL/XML, "Unit price" becomes Unit_x0020_price.
---@param field string|integer
---@return string
local function tag_of(field)
  local name = tostring(field)
  local is_text, position = utf8.len(name) ~= nil, 0
  local tag = name:gsub(is_text and "[^\x80-\xBF][\x80-\xBF]*" or ".", function(character)
    local code = is_text and utf8.codepoint(character) or character:byte()
    position = position + 1
    local is_allowed = (is_text or code < 0x80) and is_letter(code) or position > 1 and character:find "^[0-9.-]"
    return not is_allowed and ("_x%04X_"):format(code) or nil
  end)
  return tag ~= "" and tag or "_"
end

local Xml = output.class "writers.xml"
local margin = Xml._margin

---The header and footer lie within the root.
---@param key "header"|"footer"
---@param ctx rebatch.Context
---@return string
function Xml:_margin(key, ctx)
  self._margin_element = key
  local own, namespace = margin(self, key, ctx), self._options.namespace
  if key == "footer" then
    return ("%s</%s>\n"):format(own, self._claims.root)
  end
  return ('<?xml version="1.0" encoding="%s"?>\n<%s%s>\n%s'):format(self._encoding or "UTF-8", self._claims.root,
    namespace and (' xmlns="%s"'):format(namespace:gsub("&", "&amp;")) or "", own)
end

---The reader's fields in its order, then the others by name. Which of them the rows have changes no order.
---@param rows rebatch.Rows
---@param schema rebatch.Column[]
---@return (string|integer)[]
local function fields_of(rows, schema)
  local survey, names = rows:survey(), {}
  for _, column in ipairs(schema) do
    names[#names + 1], survey[column.name] = survey[column.name] and column.name, nil
  end
  local others = check.sorted_keys(survey)
  return table.move(others, 1, #others, #names + 1, names)
end

---@param rows rebatch.Rows
---@param fields (string|integer)[]
---@param attributes string[]
---@param element string
---@return string
local function encode(rows, fields, attributes, element)
  local names, tags, is_taken = {}, {}, {}
  for _, list in ipairs { attributes, fields } do
    for _, name in ipairs(list) do
      if not is_taken[name] then
        names[#names + 1], tags[#tags + 1], is_taken[name] = name, tag_of(name), true
      end
    end
  end
  return core.encode_xml_rows(rows, names, tags, #attributes, element)
end

---@param rows? rebatch.Rows
---@param ctx rebatch.Context
function Xml:_inspect(rows, ctx)
  self._chosen = self._options.columns or rows and fields_of(rows, protocol.attempt(ctx):schema(rows))
end

---@param rows rebatch.Rows
---@return string
function Xml:_encode(rows)
  return encode(rows, self._chosen, self._options.attributes or {}, self._claims.element)
end

---@param fields table
---@return string
function Xml:_encode_margin(fields)
  local rows <close> = core.rows_of { fields }
  return encode(rows, fields_of(rows, {}), {}, self._margin_element)
end

---Writes each item as an element, exactly once.
---@param options rebatch.XmlWriterOptions
---@return rebatch.Writer
return function(options)
  local where = Xml._where
  local writer, seen = output.new(Xml, options, SHAPES), {}
  for _, key in ipairs { "root", "element" } do
    if options[key] and tag_of(options[key]) ~= options[key] then
      check.fail(where, '"%s" must be a name that XML allows, with no prefix; not "%s"', key, options[key])
    end
  end
  for index, name in ipairs(options.attributes or {}) do
    check.value(where, ("attributes[%d]"):format(index), name, "name")
    if seen[name] or name == "xmlns" then
      check.fail(where, seen[name] and '"attributes" lists "%s" twice' or 'set `namespace` in place of "%s"', name)
    end
    seen[name] = true
  end
  if (options.namespace or ""):find '[%c<"]' then
    check.fail(where, '"namespace" must be a URI')
  end
  writer._claims = { root = options.root or "rows", element = options.element or "row",
    attributes = options.attributes, namespace = options.namespace }
  return writer
end

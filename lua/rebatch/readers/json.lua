-- Reads the elements of an array in a JSON file.

local check = require "rebatch.define.check"
local input = require "rebatch.files.input"
local json_records = require "rebatch.files.json_records"

---@class rebatch.JsonReaderOptions: rebatch.JsonlReaderOptions
---@field at? string|string[] The keys that lead to the array, such as "data.items".

local MOST_KEYS = 32

local Json = input.class "json"
Json._has_named_fields = true

---@param parser any
function Json:_prepare(parser)
  self:_skip_lines()
  self:_refuse_other_format(parser:glance())
  parser:find_array(self._keys)
  self._header = (self._header or "") .. json_records.opening(self._keys)
  if self._layout then
    self:_lay_out(self._layout)
  end
end

---@param at string|string[]|nil
---@return string[]
local function keys_of(at)
  local keys = type(at) == "table" and table.move(at, 1, #at, 1, {}) or {}
  for key in (type(at) == "string" and at or ""):gmatch "[^.]+" do
    keys[#keys + 1] = key
  end
  for index, key in ipairs(keys) do
    if type(key) ~= "string" or not utf8.len(key) or index > MOST_KEYS then
      check.fail(Json._where, '"at" must be up to %d keys of objects, as in "data.items"', MOST_KEYS)
    end
  end
  return keys
end

---Reads each element of one array, in a file of any size.
---@param options rebatch.JsonReaderOptions
---@return rebatch.Reader
return function(options)
  local reader = input.new(Json, options, json_records.SHAPES, { at = "string|list?" })
  if options.comment then
    check.fail(Json._where, 'JSON has no comments; leave "comment" out')
  end
  reader._layout, reader._keys = json_records.layout(Json._where, options), keys_of(options.at)
  reader._claims = { at = reader._keys[1] and reader._keys }
  return reader
end

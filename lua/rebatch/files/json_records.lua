-- What readers.json and readers.jsonl share: their columns, and the text round an array's records.

local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local component = require "rebatch.component"
local core = require "rebatch.core"

---@class rebatch.JsonColumn: rebatch.ColumnOptions
---@field path? string The keys that lead to its value, such as "address.city". Its name by default.

---@class rebatch.JsonlReaderOptions: rebatch.CellOptions
---@field exact? boolean Whether to give decimals, and nested values as JSON.
---@field columns? table<string, rebatch.ColumnType|rebatch.JsonColumn>|(string|rebatch.JsonColumn)[]

local json_records = {}

json_records.SHAPES = component.merge({ exact = "boolean?", columns = "table?" }, columns.SHAPES)

---@param where string
---@param options rebatch.JsonlReaderOptions
---@return table? layout None without `columns`.
function json_records.layout(where, options)
  for _, key in ipairs(options.columns and {} or check.sorted_keys(columns.SHAPES)) do
    local _ = options[key] ~= nil and check.fail(where, '"%s" needs `columns`', key)
  end
  if options.columns then
    local layout = columns.layout(where, options)
    layout.trim = options.trim
    layout.columns = columns.declare(where, options.columns, { path = "name?" }, { "type" }, options)
    for _, column in ipairs(layout.columns) do
      column.empty_is_nil = column.type ~= "string"
    end
    return layout
  end
end

---The least text that leads to the records of an array.
---@param keys string[]
---@return string
function json_records.opening(keys)
  local text = ""
  for _, key in ipairs(keys) do
    text = ("%s{%s:"):format(text, core.encode_json(key))
  end
  return text .. "[\n"
end

---@param header string Of some rejects.
---@param records string[]
---@return string? # A JSON text of the records, if the header ends with the opening of one.
function json_records.enclose(header, records)
  local rest, depth = header:gsub("\\.", ""):gsub('{"[^"]*":', "")
  if rest:find "^\n*%[\n$" then
    return header .. table.concat(records, ",") .. "]" .. ("}"):rep(depth) .. "\n"
  end
end

return json_records

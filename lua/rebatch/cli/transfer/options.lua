-- The values of --option, --type and --key.

local arguments = require "rebatch.cli.arguments"
local formats = require "rebatch.files.formats"
local set_of = require("rebatch.define.check").set_of

local options = {}

-- Any other value that spells a number, true or false is one.
local TEXTS = set_of "null comment delimiter decimal thousands encoding escape format member at element root done bad"
local LISTS = set_of "header totals columns"
local OF_COLUMNS = {
  decimal = "decimal", thousands = "decimal", scale = "decimal", round = "decimal", zone = "timestamp",
  ambiguous = "timestamp", format = "date", required = "TYPE", null = "TYPE",
}
local ESCAPES = { ["\\t"] = "\t", ["\\r"] = "\r", ["\\n"] = "\n" }
local SYNONYMS = { text = "string", int = "integer", float = "number", real = "number", bool = "boolean" }

---@param words string[] Each may be several, parted by commas.
---@return string[]?
function options.list(words)
  local list = {}
  for word in table.concat(words, ","):gmatch "[^,]+" do
    list[#list + 1] = word
  end
  return list[1] and list or nil
end

---@param name string
---@param word string
---@return any
local function value_of(name, word)
  if name == "delimiter" or name == "line_end" then
    return word == "tab" and "\t" or (word:gsub("\\[trn]", ESCAPES))
  elseif TEXTS[name] then
    return word
  elseif word == "true" or word == "false" then
    return word == "true"
  elseif LISTS[name] then
    return options.list { word }
  end
  return word:find "^%-?[%d.]+$" and tonumber(word) or word
end

---@param words string[] Each is COLUMN=TYPE, or COLUMN=TYPE:FORMAT.
---@return table<string, table>
function options.types(words)
  local types = {}
  for _, word in ipairs(words) do
    local name, type, format = word:match "^(.+)=(%a+):?([^=]*)$"
    if not name then
      arguments.refuse("--type is written COLUMN=TYPE, as in --type zip=string, not '%s'", word)
    elseif types[name] then
      arguments.refuse('--type is given twice for "%s"', name)
    else
      types[name] = { SYNONYMS[type:lower()] or type:lower(), format = format ~= "" and format or nil }
    end
  end
  return types
end

---@param words string[] Each is NAME=VALUE. A name such as A.B is the key B of the table A.
---@param types? table<string, table> The tables of columns.
---@return table
function options.parse(words, types)
  local parsed = {}
  for _, word in ipairs(words) do
    local path, spelled = word:match "^([^=]+)=(.*)$"
    if not path then
      arguments.refuse("--option is written NAME=VALUE, as in --option encoding=cp1252, not '%s'", word)
    end
    local owner, name = path:match "^(.+)%.([%w_]+)$"
    local into = owner and ((types or {})[owner] or parsed[owner] or {}) or parsed
    name = name or path
    if type(into) ~= "table" or into[name] ~= nil and name ~= "null" then
      arguments.refuse("--option %s is given twice", path)
    elseif owner and types and not types[owner] and OF_COLUMNS[name] and not formats.named(nil, { format = owner }) then
      arguments.refuse("--option %s is for a column that has a type; give --type %s=%s too", path, owner,
        OF_COLUMNS[name])
    elseif owner and not (types or {})[owner] then
      parsed[owner] = into
    end
    local before = type(into[name]) == "table" and into[name] or { into[name] }
    table.insert(before, value_of(name, spelled))
    if #before > 1 then
      into[name] = before
    else
      into[name] = before[1]
    end
  end
  return parsed
end

---The columns of a file of fixed width.
---@param words any The option `columns`. Each is NAME:FROM-TO, or NAME:AT.
---@return table[]
function options.positions(words)
  local list = {}
  for index, word in ipairs(type(words) == "table" and words[1] and words or { "" }) do
    local name, from, to = word:match "^(.+):(%d+)%-?(%d*)$"
    if not name then
      arguments.refuse "a file of fixed width needs each column's positions, as in --option columns=id:1-4,name:5-20"
    end
    list[index] = { name = name, from = tonumber(from), to = tonumber(to) or tonumber(from) }
  end
  return list
end

---Moves some options to a table of their own.
---@param parsed table
---@param names string Parted by spaces.
---@return table
function options.take(parsed, names)
  local taken = {}
  for name in names:gmatch "%S+" do
    taken[name], parsed[name] = parsed[name], nil
  end
  return taken
end

return options

-- Values as text for people. Whatever comes from a user's data passes through `text.printable`.

local check = require "rebatch.define.check"
local core = require "rebatch.core"

local text = {}

---As `tostring`, but a float keeps all its digits.
---@param value any
---@return string
function text.exact(value)
  local words = tostring(value)
  return math.type(value) == "float" and (tonumber(words) or value) ~= value and core.encode_item(value) or words
end

---@param bytes string
---@return string # As a part of a URL.
function text.percent_encoded(bytes)
  return (bytes:gsub("[^A-Za-z0-9._~-]", function(byte) return ("%%%02X"):format(byte:byte()) end))
end

local ESCAPES = { ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

---@param bytes string
---@return string
local function escape_byte(bytes)
  return ESCAPES[bytes] or ("\\x%02X"):format(bytes:byte())
end

---@param character string
---@return string
local function escape_character(character)
  return ("\\u%04X"):format(utf8.codepoint(character))
end

---@param bytes string
---@return string
local function escape_invalid(bytes)
  local pieces, from = {}, 1
  while true do
    local _, bad = utf8.len(bytes, from)
    if not bad then
      return table.concat(pieces) .. bytes:sub(from)
    end
    pieces[#pieces + 1] = bytes:sub(from, bad - 1) .. escape_byte(bytes:sub(bad, bad))
    from = bad + 1
  end
end

---Escapes the controls beyond ASCII, and the marks that turn text round, in a form JSON shares.
---@param valid_utf8 string
---@return string
function text.escape_unicode_controls(valid_utf8)
  return (valid_utf8:gsub("\xC2[\x80-\x9F]", escape_character)
    :gsub("\xE2\x80[\xAA-\xAE]", escape_character)
    :gsub("\xE2\x81[\xA6-\xA9]", escape_character))
end

---One line of valid UTF-8 that cannot command a terminal.
---@param value any
---@return string
function text.printable(value)
  return text.escape_unicode_controls((escape_invalid(tostring(value)):gsub("[\0-\31\127]", escape_byte)))
end

---Like `printable`, but keeps line breaks and tabs.
---@param value any
---@return string
function text.printable_lines(value)
  return (tostring(value):gsub("\r\n", "\n"):gsub("[^\n\t]+", text.printable))
end

---@param line string
---@return integer
function text.width(line)
  return utf8.len(line) or #line
end

---@param printable string
---@param width integer
---@return string
function text.shorten(printable, width)
  if text.width(printable) <= width then
    return printable
  end
  return printable:sub(1, utf8.offset(printable, math.max(width - 2, 1)) - 1) .. "..."
end

---@param lines string
---@param margin string
---@return string
function text.indent(lines, margin)
  return margin .. lines:gsub("\n", "\n" .. margin)
end

---@param number number
---@return string # Such as "1,234,567".
function text.count(number)
  local digits = ("%.0f"):format(number)
  return (digits:reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^,", ""))
end

---@param number integer
---@param noun string
---@return string # Such as "1 step" or "3 steps".
function text.plural(number, noun)
  return ("%s %s%s"):format(text.count(number), noun, number == 1 and "" or "s")
end

---@param seconds number
---@return string
function text.duration(seconds)
  if seconds < 0.9995 then
    return ("%.0f ms"):format(math.max(seconds, 0) * 1000)
  elseif seconds < 59.95 then
    return ("%.1f s"):format(seconds)
  end
  local whole = math.floor(math.min(seconds, 1e12) + 0.5)
  if whole < 3600 then
    return ("%d min %d s"):format(whole // 60, whole % 60)
  end
  return ("%d h %d min"):format(whole // 3600, whole % 3600 // 60)
end

---Seconds since 1970. `os.time` will not do: it reads local time.
---@param iso string A time as the repository gives it.
---@return number
function text.epoch_seconds(iso)
  local year, month, day, hour, minute, second = iso:match "^(%d+)-(%d+)-(%d+).(%d+):(%d+):([%d.]+)"
  local months = year * 12 + month - 3 -- years start in March, so that a leap day comes last
  local years = months // 12
  local days = years * 365 + years // 4 - years // 100 + years // 400 + (153 * (months % 12) + 2) // 5 + day
  return (days - 719469) * 86400 + hour * 3600 + minute * 60 + second
end

---@param iso string
---@return string # Such as "2026-06-01 03:00:00".
function text.time(iso)
  return (iso:sub(1, 19):gsub("T", " "))
end

---@param number number
---@return string
local function exact_number(number)
  local short = tostring(number)
  return tonumber(short) == number and short or ("%.17g"):format(number)
end

---Whether a value says for itself how it prints. A list that does is still spelled out by `text.value`.
---@param value any
---@return boolean
function text.describes_itself(value)
  local metatable = debug.getmetatable(value) or {}
  return metatable ~= core.array_metatable and rawget(metatable, "__tostring") ~= nil
end

---A value on one line, much as Lua would spell it.
---@param value any
---@param depth? integer How many levels of tables to open.
---@return string
function text.value(value, depth)
  depth = depth or 4
  if type(value) == "string" then
    return '"' .. text.printable((value:gsub('[\\"]', "\\%0"))) .. '"'
  elseif type(value) == "number" then
    return exact_number(value)
  elseif type(value) ~= "table" or text.describes_itself(value) then
    return text.printable(value)
  elseif next(value) == nil or depth == 0 then
    return next(value) == nil and "{}" or "{...}"
  end
  local fields = {}
  if check.is_list(value) then
    for index, item in ipairs(value) do
      fields[index] = text.value(item, depth - 1)
    end
  else
    for index, key in ipairs(check.sorted_keys(value)) do
      local name = type(key) == "string" and key:match "^[%a_][%w_]*$" or "[" .. text.value(key, 0) .. "]"
      fields[index] = name .. " = " .. text.value(value[key], depth - 1)
    end
  end
  return "{ " .. table.concat(fields, ", ") .. " }"
end

---A word as a shell must be given it.
---@param word any
---@return string
function text.shell_word(word)
  word = tostring(word)
  return word:find "^[%w_@%%+:,./-]+$" and word or "'" .. word:gsub("'", [['\'']]) .. "'"
end

---@param words any[]
---@return string
function text.shell_command(words)
  local quoted = {}
  for index, word in ipairs(words) do
    quoted[index] = text.shell_word(word)
  end
  return table.concat(quoted, " ")
end

---Parameters as they are typed after `rebatch run`.
---@param params table<string, any>
---@return string
function text.params(params)
  local words = {}
  for index, name in ipairs(check.sorted_keys(params)) do
    local value = params[name]
    words[index] = name .. "=" .. text.shell_word(type(value) == "number" and exact_number(value) or value)
  end
  return text.printable(table.concat(words, " "))
end

---Lines up rows of printable cells. A heading that starts with ">" puts its column to the right.
---@param headings string[]
---@param rows string[][]
---@return string
function text.table(headings, rows)
  local all, widths = table.move(rows, 1, #rows, 2, { {} }), {}
  for column, heading in ipairs(headings) do
    all[1][column] = heading:gsub("^>", "")
    widths[column] = 0
    for _, row in ipairs(all) do
      widths[column] = math.max(widths[column], text.width(row[column]))
    end
  end
  local lines = {}
  for number, row in ipairs(all) do
    local cells, last = {}, #headings
    while last > 1 and row[last] == "" do
      last = last - 1
    end
    for column = 1, last do
      local cell = row[column]
      local padding = (" "):rep(widths[column] - text.width(cell))
      cells[column] = headings[column]:find "^>" and padding .. cell or column == last and cell
        or cell .. padding
    end
    lines[number] = table.concat(cells, "  ")
  end
  return table.concat(lines, "\n")
end

---Text as Lua source, on one line.
---@param value string
---@return string
function text.lua_string(value)
  if value:find '"' and not value:find "['\\%c]" then
    return ("'%s'"):format(value)
  end
  return (("%q"):format(value):gsub("\\\n", "\\n"))
end

---A table's key as Lua source.
---@param name string
---@return string
function text.lua_key(name)
  return name:find "^[%a_][%w_]*$" and load("local " .. name) and name or ("[%s]"):format(text.lua_string(name))
end

return text

-- Checks on definitions. A mistake raises text that names the place and the likely fix.

local core = require "rebatch.core"

local check = {}

---@param where string
---@param format string
---@param ... any
function check.fail(where, format, ...)
  error(where .. ": " .. format:format(...), 0)
end

---@param map table
---@return any[] keys In the order of their text.
function check.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

---@param names? string[]|string A list, or words parted by spaces.
---@return table<string, true>
function check.set_of(names)
  local set = {}
  for _, name in ipairs(type(names) == "table" and names or {}) do
    set[name] = true
  end
  for name in (type(names) == "string" and names or ""):gmatch "%S+" do
    set[name] = true
  end
  return set
end

---Edits between two words, where swapping neighbours counts as one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local rows = {}
  for i = 0, #a do
    rows[i] = { [0] = i }
    for j = 1, #b do
      local best = j
      if i > 0 then
        local change = a:byte(i) == b:byte(j) and 0 or 1
        best = math.min(rows[i - 1][j] + 1, rows[i][j - 1] + 1, rows[i - 1][j - 1] + change)
      end
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        best = math.min(best, rows[i - 2][j - 2] + 1)
      end
      rows[i][j] = best
    end
  end
  return rows[#a][#b]
end

---@param word any
---@param names string[]
---@return string? # The one that `word` may be a misspelling of.
function check.closest(word, names)
  local text = tostring(word):lower():sub(1, 64)
  local closest, least = nil, math.min(3, #text // 2 + 1)
  for _, name in ipairs(names) do
    local edits = distance(text, name:lower():sub(1, 64))
    if edits < least then
      closest, least = name, edits
    end
  end
  return closest
end

---Advice for a word that is not among the keys of `known`: the closest, or else all of them.
---@param word any
---@param known table<string, any>
---@return string
function check.suggest(word, known)
  local names = check.sorted_keys(known)
  local closest = check.closest(word, names)
  if closest then
    return ('did you mean "%s"?'):format(closest)
  end
  return #names == 0 and "there are none" or "expected one of " .. table.concat(names, ", ")
end

---@param value any
---@return boolean
function check.is_list(value)
  if type(value) ~= "table" then
    return false
  end
  local count = 0
  for _ in pairs(value) do
    count = count + 1
  end
  for index = 1, count do
    if value[index] == nil then
      return false
    end
  end
  return true
end

---@param value any
---@return integer? # The first position that has nil, if it is a list but for that.
function check.gap_in(value)
  if type(value) ~= "table" or check.is_list(value) then
    return nil
  end
  for key in pairs(value) do
    if math.type(key) ~= "integer" or key < 1 then
      return nil
    end
  end
  local position = 1
  while value[position] ~= nil do
    position = position + 1
  end
  return position
end

---@param value any
---@return string
function check.show(value)
  if type(value) == "string" then
    return ('"%s"'):format(value)
  elseif check.gap_in(value) then
    return ("a table with nil at position %d"):format(check.gap_in(value))
  end
  local plain = value == nil or type(value) == "number" or type(value) == "boolean" or core.is_decimal(value)
  return plain and tostring(value) or "a " .. type(value)
end

---@param value any
---@return boolean
local function is_whole(value)
  return type(value) == "number" and math.tointeger(value) ~= nil
end

-- Beyond Lua's own type names.
---@type table<string, { text: string, test: fun(value: any): boolean }>
local SHAPES = {
  any = { text = "anything", test = function() return true end },
  boolean = { text = "true or false", test = function(v) return type(v) == "boolean" end },
  auto = { text = '"auto"', test = function(v) return v == "auto" end },
  list = { text = "a list", test = check.is_list },
  integer = { text = "a whole number", test = is_whole },
  count = { text = "a whole number, 0 or more", test = function(v) return is_whole(v) and v >= 0 end },
  positive = { text = "a whole number, 1 or more", test = function(v) return is_whole(v) and v >= 1 end },
  seconds = { text = "a number, 0 or more", test = function(v) return type(v) == "number" and v >= 0 end },
  name = {
    text = "a non-empty string",
    test = function(v) return type(v) == "string" and utf8.len(v) ~= nil and v:find "^%C+$" ~= nil end,
  },
}

---Checks one value against a shape such as "string|function". A final "?" allows nil.
---@param where string
---@param key string
---@param value any
---@param shape string
function check.value(where, key, value, shape)
  if value == nil and shape:sub(-1) == "?" then
    return
  end
  local wanted = {}
  for name in shape:gmatch "%a+" do
    local special = SHAPES[name]
    if special and special.test(value) or type(value) == name then
      return
    end
    wanted[#wanted + 1] = special and special.text or "a " .. name
  end
  if value == nil then
    check.fail(where, '"%s" is missing; give %s', key, table.concat(wanted, " or "))
  end
  check.fail(where, '"%s" must be %s, not %s', key, table.concat(wanted, " or "), check.show(value))
end

---Checks that a value is nil, or one of some words.
---@param where string
---@param key string
---@param value any
---@param words string[]
function check.choice(where, key, value, words)
  for _, word in ipairs(words) do
    if value == nil or value == word then
      return
    end
  end
  check.fail(where, '"%s" must be "%s" or "%s", not %s', key, table.concat(words, '", "', 1, #words - 1), words[#words],
    check.show(value))
end

---Checks a table of options against the shape of each, and refuses any other key.
---@param where string
---@param options any
---@param shapes table<string, string>
function check.options(where, options, shapes)
  if type(options) ~= "table" then
    check.fail(where, "expected a table, not %s", check.show(options))
  end
  for _, key in ipairs(check.sorted_keys(options)) do
    if not shapes[key] then
      check.fail(where, "unknown key %s; %s", check.show(key), check.suggest(key, shapes))
    end
  end
  for _, key in ipairs(check.sorted_keys(shapes)) do
    check.value(where, key, options[key], shapes[key])
  end
end

return check

-- The names that fields get as columns.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local headings = require "rebatch.files.headings"

local names = {}

local LONGEST_BYTES = 60 -- with a number after it, PostgreSQL still keeps it whole

---@param letter string
---@return string?
local function lower(letter)
  return utf8.len(letter) and utf8.char(core.lower_case(utf8.codepoint(letter)))
end

---@param name string
---@return string
local function shorten(name)
  return #name > LONGEST_BYTES and name:sub(1, utf8.offset(name, 0, LONGEST_BYTES + 1) - 1) or name
end

---Such as unit_price for "Unit Price". A name with no letter or digit stays as it is.
---@param name string
---@return string
function names.simple(name)
  if name:find "^[a-z0-9_]+$" then
    return shorten(name)
  end
  local simple = name:gsub("\u{A0}", " "):gsub("[A-Z\xC2-\xF4][\x80-\xBF]*", lower):gsub("[^a-z0-9_\x80-\xFF]+", " ")
  simple = shorten(simple:gsub("^ ", ""):gsub(" $", ""):gsub("_* _*", "_"))
  return simple ~= "" and simple or shorten(name)
end

---Gives each field the table's column of its name, or else of one that is alike.
---@param fields string[]
---@param existing string[]
---@return table<string, string>
local function match(fields, existing)
  local found, is_taken = {}, {}
  for _, key in ipairs { tostring, shorten, names.simple, headings.simplify } do
    local columns, rivals = {}, {}
    for _, name in ipairs(existing) do
      if not is_taken[name] then
        columns[key(name)] = columns[key(name)] == nil and name
      end
    end
    for _, field in ipairs(fields) do
      rivals[key(field)] = (rivals[key(field)] or 0) + (found[field] and 0 or 1)
    end
    for _, field in ipairs(fields) do
      local name = not found[field] and rivals[key(field)] == 1 and columns[key(field)]
      if name then
        found[field], is_taken[name] = name, true
      end
    end
  end
  return found
end

---A name for each field. It does not depend on their order, which may differ in the next file. Fields that would share
---a simple name, such as "Price ($)" and "Price (%)", keep their own.
---@param fields string[]
---@param existing string[] The columns of the table, if there is one.
---@param are_simple boolean
---@param reserved? string[] A simple name that is one of these gains a "_".
---@return table<string, string>
function names.assign(fields, existing, are_simple, reserved)
  local assigned, sharing, is_used, left = match(fields, existing), {}, {}, {}
  for _, field in ipairs(fields) do
    sharing[names.simple(field)] = (sharing[names.simple(field)] or 0) + 1
    left[field] = not assigned[field] or nil
  end
  for _, name in pairs(assigned) do
    is_used[name:lower()] = true
  end
  for _, is_simple_already in ipairs { true, false } do
    for _, field in ipairs(check.sorted_keys(left)) do
      local simple = names.simple(field)
      if not are_simple then
        assigned[field] = field
      elseif (simple == field) == is_simple_already then
        local stem = field == "" and "column" or sharing[simple] == 1 and simple or shorten(field:lower())
        for _, word in ipairs(reserved or {}) do
          stem = stem == word and stem .. "_" or stem
        end
        local name, number = stem, 1
        while is_used[name] do
          number = number + 1
          name = stem .. "_" .. number
        end
        assigned[field], is_used[name] = name, true
      end
    end
  end
  return assigned
end

return names

-- The items within a group: where each came from, and taking back a failed `add`.

local core = require "rebatch.core"
local errors = require "rebatch.errors"

---The origin of a table, encoded; or if it has traced tables within it, that and their trees. It is stored at every
---commit, which text makes cheap.
---@alias rebatch.OriginTree string|{ origin: string?, within: table<any, rebatch.OriginTree> }

local nesting = {}

local text_of = setmetatable({}, { __mode = "k", __index = function(texts, origin)
  texts[origin] = core.encode_state(origin)
  return texts[origin]
end })

---@param value table
---@param attempt rebatch.Attempt
---@param above table<table, boolean?>
---@return rebatch.OriginTree? # None if nothing in the value has been traced.
function nesting.origins_within(value, attempt, above)
  local origin, within = attempt.origins[value], nil
  above[value] = true
  for key, inner in next, value do
    local tree = type(inner) == "table" and not above[inner] and nesting.origins_within(inner, attempt, above)
    if tree then
      within = within or {}
      within[key] = tree
    end
  end
  above[value] = nil
  local text = origin and text_of[origin]
  return within and { origin = text, within = within } or text
end

---@param value table
---@param tree rebatch.OriginTree
---@param attempt rebatch.Attempt
function nesting.trace_within(value, tree, attempt)
  local text = tree
  if type(tree) == "table" then
    text = tree.origin
    for key, inner in pairs(tree.within) do
      nesting.trace_within(value[key], inner, attempt)
    end
  end
  if text then
    attempt:trace(value, attempt.origins[value] or core.decode_state(text))
  end
end

-- A whole copy for each item would take time by the square of a group's size.
local MOST_MARKED_FIELDS = 200

---A group's fields, and the lengths of the lists among them. Closing it puts those back, unless it is kept.
---@class rebatch.GroupMark
---@field package group table
---@field package fields? table None if there are too many.
---@field package lengths table<table, integer>
---@field package is_kept? boolean
local Mark = {}
Mark.__index = Mark

---@param group any
---@return rebatch.GroupMark
function nesting.mark(group)
  local mark, count = setmetatable({ group = type(group) == "table" and group or {}, fields = {} }, Mark), 0
  mark.lengths = { [mark.group] = #mark.group }
  for name, value in next, mark.group do
    mark.fields[name], count = value, count + 1
    if count > MOST_MARKED_FIELDS then
      mark.fields = nil
      break
    elseif type(value) == "table" then
      mark.lengths[value] = #value
    end
  end
  return mark
end

---Traces what has been appended since the mark to the record that it was made from.
---@param origin rebatch.Origin
---@param attempt rebatch.Attempt
function Mark:keep(origin, attempt)
  self.is_kept = true
  for _, value in next, self.fields and self.group or {} do
    if type(value) == "table" then
      self.lengths[value] = self.lengths[value] or 0
    end
  end
  for list, length in pairs(self.lengths) do
    for index = length + 1, #list do
      attempt:trace(list[index], attempt.origins[list[index]] or origin)
    end
  end
end

---@param raised any
function Mark:__close(raised)
  if self.is_kept then
    return
  elseif not self.fields then
    errors.raise("state", ("processors.group: `add` failed, and a group of over %d fields cannot be put back as it"
      .. " was: %s"):format(MOST_MARKED_FIELDS, errors.from(raised).message), { fatal = true })
  end
  for list, length in pairs(self.lengths) do
    for index = #list, length + 1, -1 do
      list[index] = nil
    end
  end
  for name in next, self.group do
    self.group[name] = nil
  end
  for name, value in next, self.fields do
    self.group[name] = value
  end
end

return nesting

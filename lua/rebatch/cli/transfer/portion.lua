-- Each member, sheet or array of a file is remembered by itself, under the options that choose it.

local component = require "rebatch.component"
local errors = require "rebatch.errors"
local load_job = require "rebatch.cli.transfer.load_job"
local memory = require "rebatch.cli.transfer.memory"
local rebatch = require "rebatch"
local text = require "rebatch.text"

local portion = {}

local CHOOSES = { member = true, at = true, sheet = true, element = true, range = true }
local COMPARED_RECORDS = 1000

---@param word string Of --option.
---@return boolean
local function is_choice(word)
  return CHOOSES[word:match "^[%l.]-(%l+)="] == true
end

---@param words string[] Of --option.
---@return string? # Those that choose, one to a line.
function portion.of(words)
  local chosen = {}
  for _, word in ipairs(words) do
    chosen[#chosen + 1] = is_choice(word) and word or nil
  end
  table.sort(chosen)
  return chosen[1] and table.concat(chosen, "\n")
end

---@param request rebatch.cli.Load
---@param path string
---@param chosen? string
---@return string? # The first records of that portion, if it has any.
local function sample(request, path, chosen)
  local words = {}
  for _, word in ipairs(request.args.option) do
    words[#words + 1] = not is_choice(word) and word or nil
  end
  for word in (chosen or ""):gmatch "[^\n]+" do
    words[#words + 1] = word
  end
  local reader = load_job.options(component.merge({}, request,
    { args = component.merge({}, request.args, { option = words }) }))
  reader.path, reader.columns, reader.infer, reader.source = path, nil, nil, nil
  local ok, items = pcall(function() return rebatch.preview(rebatch.readers.file(reader), COMPARED_RECORDS) end)
  return ok and items[1] and rebatch.json.encode { table.unpack(items) } or nil
end

---A sheet has a name and a number, and the only one needs neither. So other options may choose the same records.
---@param db rebatch.Database
---@param request rebatch.cli.Load
function portion.refuse_respelling(db, request)
  for _, other in ipairs(memory.requests_before(db, request)) do
    for _, path in ipairs(other.portion ~= request.portion and request.files or {}) do
      local earlier = not memory.entry(db, request, path) and memory.entry(db, other, path)
      local records = earlier and earlier.outcome == "loaded" and sample(request, path, other.portion)
      if records and records == sample(request, path, request.portion) then
        local how = other.portion and "with " .. other.portion:gsub("[^\n]+", function(word)
          return "--option " .. text.shell_word(word)
        end):gsub("\n", " ") or "without --option " .. request.portion:match "^[^=]*"
        errors.raise("input_changed", ("%s has been loaded %s, and this gives the same records. Keep to that, or to add"
          .. " them again, give --option duplicates=load"):format(path, how))
      end
    end
  end
end

return portion

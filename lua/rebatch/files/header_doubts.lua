-- Signs that the first line of a CSV file is not the header that it is taken for. Each gives its message, or nil.

local headings = require "rebatch.files.headings"

local header_doubts = {}

local MOST_LINES, LEAST_FIXED_BYTES = 100, 20

---The lines below a header, roughly split. Nothing but doubts may rest on them.
---@class rebatch.Sample
---@field lines string[] Without the marks that their quotes held.
---@field delimiter string

---@param search rebatch.HeaderSearch
---@param delimiter string
---@return rebatch.Sample
function header_doubts.sample(search, delimiter)
  local text, lines = search.parser:glance(), {}
  if search.quote ~= "" then
    local marks = "[\r\n,;\t|" .. delimiter:gsub("%p", "%%%0") .. "]"
    text = text:gsub("%b" .. search.quote:rep(2), function(quoted) return (quoted:sub(2, -2):gsub(marks, " ")) end)
  end
  for line in text:gmatch "[^\r\n]+" do
    lines[#lines + 1] = line:find "[^ \t]" and not search:is_comment(line) and line or nil
    if #lines == MOST_LINES then
      break
    end
  end
  return { lines = lines, delimiter = delimiter }
end

---@param line string
---@param delimiter string
---@return string[]
local function split(line, delimiter)
  local fields = {}
  for field in (line .. delimiter):gmatch("(.-)" .. delimiter:gsub("%p", "%%%0")) do
    fields[#fields + 1] = field
  end
  return fields
end

local LONGEST_VALUE_BYTES = 200
local KINDS = {
  { "blank", "^$" },
  { "year", "^1[89]%d%d$", "^20%d%d$" },
  { "date", "^%d%d?%d?%d?[-./]%d%d?[-./]%d%d", "^%d%d?[- ]%a%a%a+[- ]%d%d", "^%a%a%a+ %d%d?, %d%d%d%d" },
  { "time", "^%d%d?:%d%d" },
  { "number", "^[-+(]?[-$ ]*[.,]?%d[%d.,' ]*[-)]?$", "^[-+]?%d[%d.]*[eE][-+]?%d+$" },
  { "address", "^[%w._+-]+@[%w-]+%.[%w.-]+$", "^https?://" },
  { "uuid", "^%x+%-%x%x%x%x%-%x%x%x%x%-%x%x%x%x%-%x+$" },
}

---@param text string?
---@return string
local function kind_of(text)
  text = text or ""
  if #text > LONGEST_VALUE_BYTES then
    return "words"
  end
  text = text:gsub("€", ""):gsub("£", ""):match '^[ \t"]*(.-)[ \t"]*$'
  for _, kind in ipairs(KINDS) do
    for index = 2, #kind do
      if text:find(kind[index]) then
        return kind[1]
      end
    end
  end
  return "words"
end

header_doubts.kind_of = kind_of

---Whether the last headings count up, as those of months, hours or a matrix do.
---@param names string[]
---@return boolean
local function is_numbered(names)
  local first = #names
  while first > 1 and (tonumber(names[first - 1]) or math.huge) + 1 == tonumber(names[first]) do
    first = first - 1
  end
  return #names - first >= 2 and (first > 1 or names[1] == "0")
end

---A header differs in kind from the record below it, and a record does not.
---@param names string[]
---@param first string[]
---@return string?
function header_doubts.data(names, first)
  local votes, example = 0, nil
  for index, name in ipairs(names) do
    local kind, below = kind_of(name), kind_of(first[index])
    local is_value = kind ~= "blank" and kind ~= "words"
    local is_alike = kind == below or kind == "number" and below == "year" or kind ~= "year" and below == "blank"
    if is_value and is_alike or kind == "words" and name == first[index] then
      votes, example = votes + 1, example or name
    elseif kind ~= "blank" and kind ~= "year" and below ~= "blank" and below ~= "words" then
      votes = votes - 1
    end
  end
  return votes > 0 and not is_numbered(names) and ("the header looks like a record, with %s among its names; if it is"
    .. " one, set header = false, and if not, set header = true"):format(headings.list { example }) or nil
end

---@param given string[] For a file that is said to have no header.
---@param first string[]
---@return string?
function header_doubts.same_names(given, first)
  return table.concat(given, "\0"):lower() == table.concat(first, "\0"):lower()
    and 'this record has the names that `header` gives; pass over it with `skip_lines`, or set repeated_header = "keep"'
    or nil
end

---A title leaves most columns without a name.
---@param names string[]
---@param below rebatch.Sample
---@return string?
function header_doubts.title(names, below)
  local blank, named = {}, 0
  for index, name in ipairs(names) do
    if name:find "[^ \t]" then
      named = named + 1
    elseif index > 1 then -- a column of row numbers often has no name
      blank[#blank + 1] = index
    end
  end
  for _, line in ipairs(#blank >= named and below.lines or {}) do
    local fields, unnamed, is_words = split(line, below.delimiter), 0, true
    for _, index in ipairs(blank) do
      unnamed = unnamed + ((fields[index] or ""):find "[^ \t]" and 1 or 0)
    end
    for _, field in ipairs(unnamed == 1 and fields or {}) do
      is_words = is_words and kind_of(field) == "words"
    end
    if unnamed >= math.max(named, 1) and is_words then
      return ("the header looks like a title, since it names %d of %d columns; set `skip_lines` to the number of"
        .. " lines above the real header, or to 0 if this is it"):format(named, #names)
    end
  end
end

---@param below rebatch.Sample
---@return string?
function header_doubts.one_column(below)
  for _, delimiter in ipairs { ";", "\t", "|" } do
    local count = 0
    for _, line in ipairs(below.lines) do
      count = count + (line:find(delimiter, 1, true) and 1 or 0)
    end
    if count * 2 > #below.lines then
      return ("this line has one field, but most below it have %s; set `skip_lines` if it is a title, or set"
        .. ' delimiter = "," if the file has one column'):format(headings.list { delimiter })
    end
  end
end

---Lines of one length, or lines that are all padded with spaces, are hardly one column.
---@param header string
---@param below rebatch.Sample
---@return string?
function header_doubts.fixed_width(header, below)
  local alike, padded = 0, 0
  for _, line in ipairs(below.lines) do
    local is_alike = #line == #header or utf8.len(line) == utf8.len(header)
    alike = alike + (is_alike and #header >= LEAST_FIXED_BYTES and 1 or 0)
    padded = padded + (line:find "[^ ]  +[^ ]" and 1 or 0)
  end
  return #below.lines > 1 and math.max(alike, padded) * 2 > #below.lines and "no delimiter parts this line, and the"
    .. ' file looks like one of fixed width; if so, use readers.fixed, and if it has one column, set delimiter = ","'
    or nil
end

---@param row rebatch.HeaderRow
---@return string?
function header_doubts.space_before_quote(row)
  for _, name in ipairs(row.fields) do
    if name:find '^[ \t]+"' and row.raw:find(row.delimiter .. name, 1, true) then
      return "a space comes before an opening quote, so the quotes stay in the name; set trim = true to drop them,"
        .. " or trim = false to keep them"
    end
  end
end

return header_doubts

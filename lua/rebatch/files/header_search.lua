-- Finds a CSV file's header and delimiter, below whatever people put above them.

local headings = require "rebatch.files.headings"
local paths = require "rebatch.files.paths"

---A record near the top of a file, split at one delimiter.
---@class rebatch.HeaderRow
---@field delimiter string Empty where the line is one field.
---@field fields string[]
---@field raw string

---@class rebatch.HeaderSearch
---@field parser any
---@field path string
---@field delimiter? string
---@field comment? string
---@field trim boolean
---@field quote string Empty for none.
---@field hint? string The delimiter that a line of the file named.
local Search = {}
Search.__index = Search

local DELIMITERS = { ",", ";", "\t", "|" }
local MAX_TITLE_LINES = 100

---Notes a line such as Excel's "sep=;".
---@param line string
---@return boolean
function Search:take_hint(line)
  local hint = line:match '^"?[Ss][Ee][Pp]=([,;|:^~\t ])"?[,;\t ]*$'
  if not self.delimiter then
    self.delimiter, self.hint = hint, hint
  end
  return hint ~= nil
end

---@param line string
---@return boolean
function Search:is_comment(line)
  return self.comment ~= nil and line:sub(1, #self.comment) == self.comment
end

---Moves to the next line that could be a header.
---@return string? line
function Search:next_line()
  for line in self.parser.peek_line, self.parser do
    local is_blank = line:find "^[ \t,;|]*$"
    if not (is_blank or self:is_comment(line) or self:take_hint(line)) then
      return line
    end
    self.parser:pass()
  end
end

---@param delimiter string
---@return rebatch.HeaderRow?
---@return rebatch.Error? problem
function Search:split(delimiter)
  local fields, raw = self.parser:peek_fields(delimiter, self.trim)
  if not fields then
    return nil, raw.kind == "parse" and raw or error(raw, 0)
  end
  return { delimiter = delimiter, fields = fields, raw = raw }
end

---Whether a row's delimiter occurs outside quotes. In `a;"b,c"` the comma does not.
---@param row rebatch.HeaderRow
---@return boolean
function Search:is_parted(row)
  local is_outside = true
  for piece in (#row.fields > 1 and row.raw or ""):gmatch(self.quote == "" and ".+" or "[^%" .. self.quote .. "]*") do
    if is_outside and piece:find(row.delimiter, 1, true) then
      return true
    end
    is_outside = not is_outside
  end
  return false
end

---The record ahead, split at each delimiter that parts it.
---@param line string
---@return rebatch.HeaderRow[]
---@return rebatch.Error? problem With a delimiter that the line has.
function Search:readings(line)
  local rows, first_problem = {}, nil
  for _, delimiter in ipairs(self.delimiter and { self.delimiter } or DELIMITERS) do
    local row, problem = self:split(delimiter)
    if row and (self.delimiter or self:is_parted(row)) then
      rows[#rows + 1] = row
    elseif problem and (self.delimiter or line:find(delimiter, 1, true)) then
      first_problem = first_problem or problem
    end
  end
  return rows, first_problem
end

---@param rows rebatch.HeaderRow[]
---@return rebatch.HeaderRow?
function Search:only(rows)
  if #rows > 1 then
    paths.fail("parse", self.path, ", line %d: both %s and %s could part its fields; set `delimiter`",
      self.parser:origin(), headings.list { rows[1].delimiter }, headings.list { rows[2].delimiter })
  end
  return rows[1]
end

---The first record, judged by itself.
---@param fallback string The delimiter where none fits.
---@param width integer? How many fields it should have.
---@return rebatch.HeaderRow?
function Search:first_row(fallback, width)
  local line = self:next_line()
  if not line then
    return nil
  end
  local rows, problem = self:readings(line)
  if #rows == 0 and not problem then
    rows[1], problem = self:split(fallback)
  end
  local fitting = {}
  for _, row in ipairs(rows) do
    fitting[#fitting + 1] = #row.fields == width and row or nil
  end
  return self:only(fitting[1] and fitting or rows) or error(problem, 0)
end

---The first record that holds all declared columns; failing that, the one that comes closest.
---@param declared table[]
---@return rebatch.HeaderRow?
function Search:row_with(declared)
  local closest, fewest_missing, first_problem = nil, math.huge, nil
  for _ = 0, MAX_TITLE_LINES do
    local line = self:next_line()
    if not line then
      break
    end
    local rows, problem = self:readings(line)
    if not self.delimiter and not (problem and problem.fatal) then
      local whole, its_problem = self:split ""
      rows[#rows + 1], problem = whole, problem or its_problem
    end
    local fitting = {}
    for _, row in ipairs(rows) do
      local missing = #headings.match(declared, row.fields)
      fitting[#fitting + 1] = missing == 0 and (row.delimiter ~= "" or #fitting == 0) and row or nil
      if missing < fewest_missing then
        closest, fewest_missing = row, missing
      end
    end
    if #fitting > 0 then
      return self:only(fitting)
    elseif problem and problem.fatal and #rows == 0 then
      error(problem, 0)
    end
    first_problem = first_problem or problem
    self.parser:peek_line()
    self.parser:pass()
  end
  return fewest_missing >= #declared and first_problem and error(first_problem, 0) or closest
end

---Moves past the header, and looks at the first record after it.
---@param row rebatch.HeaderRow
---@return string[]? fields Nil if there is none, or a bad one.
function Search:pass_header(row)
  self.parser:peek_fields(row.delimiter, self.trim)
  self.parser:pass()
  for line in self.parser.peek_line, self.parser do
    if not self:is_comment(line) then
      local fields = self.parser:peek_fields(row.delimiter, self.trim)
      if not fields or self.quote ~= "" and line:find(self.quote, 1, true) or table.concat(fields):find "[^ \t]" then
        return fields
      end
    end
    self.parser:pass()
  end
end

---@param fields table Those of a rebatch.HeaderSearch.
---@return rebatch.HeaderSearch
return function(fields)
  return setmetatable(fields, Search)
end

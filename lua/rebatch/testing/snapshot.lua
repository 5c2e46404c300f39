-- What a run left in its folder, files and tables, and the first way in which two runs differ.

local check = require "rebatch.define.check"
local names = require "rebatch.db.names"
local rebatch = require "rebatch"
local scratch = require "rebatch.testing.scratch"
local text = require "rebatch.text"

---@class rebatch.testing.Ignored
---@field columns string[] Each a column, or "table.column".
---@field files string[] Globs.

---A file's bytes, or a table's rows with how often each occurs.
---@alias rebatch.testing.Snapshot table<string, string|table<string, integer>>

local snapshot = {}

local SQLITE_HEADER = "SQLite format 3\0"
local BESIDE_A_DATABASE = { "-wal", "-shm", "-journal", "-lock" }
local SHOWN_WIDTH = 200

---@param repo rebatch.Repository
---@param found { name: string, schema: string? }
---@param ignored_columns table<string, boolean>
---@return table<string, integer>
local function count_rows(repo, found, ignored_columns)
  local name, counts = found.name, {}
  for _, row in ipairs(repo:query("SELECT * FROM " .. names.table(found.schema, name).quoted)) do
    for column in pairs(row) do
      if ignored_columns[column:lower()] or ignored_columns[(name .. "." .. column):lower()] then
        row[column] = nil
      end
    end
    local spelled = text.value(row)
    counts[spelled] = (counts[spelled] or 0) + 1
  end
  return counts
end

-- A virtual table's own storage may depend on timing, so only what it shows is compared.
local USER_TABLES = [[
  SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual')
  AND name NOT GLOB 'rebatch_*' AND name NOT GLOB 'sqlite_*']]

local SERVER_TABLES = [[
  SELECT relname AS name, nullif(nspname, current_schema()) AS schema
  FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r'
  AND NOT starts_with(relname, 'rebatch_') AND nspname !~ '^(pg_|information_schema$)']]

---@param contents rebatch.testing.Snapshot
---@param location string
---@param title string
---@param listing string The query for its tables.
---@param ignored rebatch.testing.Ignored
local function add_tables(contents, location, title, listing, ignored)
  local ignored_columns = {}
  for _, column in ipairs(ignored.columns) do
    ignored_columns[column:lower()] = true
  end
  local repo <close> = assert(rebatch.open(location, { create = false }))
  for _, found in ipairs(repo:query(listing)) do
    local name = found.schema and found.schema .. "." .. found.name or found.name
    contents[("table %s in %s"):format(name, title)] = count_rows(repo, found, ignored_columns)
  end
end

---@param path string
---@param globs string[]
---@return boolean
local function is_ignored(path, globs)
  for _, glob in ipairs(globs) do
    local pattern = glob:gsub("^%./", ""):gsub("/+$", ""):gsub("%p", function(mark)
      return mark == "*" and "[^/]*" or mark == "?" and "[^/]" or "%" .. mark
    end)
    if ("/" .. path .. "/"):find("/" .. pattern .. "/") then
      return true
    end
  end
  return false
end

---@param space rebatch.testing.Scratch
---@param ignored rebatch.testing.Ignored
---@return rebatch.testing.Snapshot
function snapshot.take(space, ignored)
  local folder, contents, databases = space.work, {}, {}
  for path in scratch.tool("find", folder, "-type", "f", "-printf", "%P\\0"):gmatch "[^\0]+" do
    local file <close> = assert(io.open(folder .. "/" .. path, "rb"))
    local start = file:read(#SQLITE_HEADER) or ""
    if start == SQLITE_HEADER then
      databases[#databases + 1] = path
    elseif not is_ignored(path, ignored.files) then
      contents["file " .. path] = start .. file:read "a"
    end
  end
  for _, path in ipairs(databases) do
    for _, suffix in ipairs(BESIDE_A_DATABASE) do
      contents["file " .. path .. suffix] = nil
    end
    if not is_ignored(path, ignored.files) then
      add_tables(contents, folder .. "/" .. path, path, USER_TABLES, ignored)
    end
  end
  for _, name in ipairs(space.copies and space.copies:names() or {}) do
    add_tables(contents, space.copies:url_of(name), "PostgreSQL's " .. name, SERVER_TABLES, ignored)
  end
  return contents
end

---@param clean string
---@param other string
---@return string
local function file_difference(clean, other)
  local same, number, line_start = 0, 1, 1
  while clean:byte(same + 1) == other:byte(same + 1) do
    same = same + 1
    if clean:byte(same) == 10 then
      number, line_start = number + 1, same + 1
    end
  end
  local from = math.max(line_start, same - SHOWN_WIDTH // 2)
  local function line(bytes)
    return from > #bytes and "the end of the file"
      or text.value(bytes:sub(from, from + SHOWN_WIDTH):match "^[^\n]*\n?")
  end
  return ("line %d differs\n  clean run: %s\n  this run:  %s"):format(number, line(clean), line(other))
end

---@param clean table<string, integer>
---@param other table<string, integer>
---@return string?
local function table_difference(clean, other)
  ---The first row that `more` has more often than `fewer`, and how many rows `more` has.
  local function surplus(more, fewer)
    local first, total = nil, 0
    for row, count in pairs(more) do
      total = total + count
      if count > (fewer[row] or 0) and (not first or #row < #first or #row == #first and row < first) then
        first = row
      end
    end
    return first, total
  end
  local missing, clean_total = surplus(clean, other)
  local extra, other_total = surplus(other, clean)
  local lines = { ("%s, and %s in the clean run"):format(text.plural(other_total, "row"),
    text.count(clean_total)) }
  lines[#lines + 1] = missing and "  missing:  " .. text.shorten(missing, SHOWN_WIDTH) or nil
  lines[#lines + 1] = extra and (clean[extra] and "  repeated: " or "  extra:    ")
    .. text.shorten(extra, SHOWN_WIDTH) or nil
  return lines[2] and table.concat(lines, "\n")
end

---@param clean rebatch.testing.Snapshot
---@param other rebatch.testing.Snapshot
---@return string? difference
function snapshot.compare(clean, other)
  for _, name in ipairs(check.sorted_keys(clean)) do
    local expected, found, difference = clean[name], other[name], nil
    if found == nil then
      difference = "it is missing"
    elseif type(expected) == "table" then
      difference = table_difference(expected, found --[[@as table]])
    elseif expected ~= found then
      difference = file_difference(expected, found --[[@as string]])
    end
    if difference then
      return ("%s: %s"):format(text.printable(name), difference)
    end
  end
  for _, name in ipairs(check.sorted_keys(other)) do
    if clean[name] == nil then
      return text.printable(name) .. ": the clean run has none"
    end
  end
end

return snapshot

-- The names in a CSV file's header: finding declared columns among them, or making columns of them.

local core = require "rebatch.core"
local paths = require "rebatch.files.paths"

local headings = {}

local MAX_LISTED, MAX_SHOWN_LETTERS = 40, 60

---Texts for a message: quoted, and not too many or too long.
---@param texts string[]
---@return string
function headings.list(texts)
  local quoted = {}
  for index = 1, math.min(#texts, MAX_LISTED) do
    local text = texts[index]
    if (utf8.len(text) or 0) > MAX_SHOWN_LETTERS then
      text = text:sub(1, utf8.offset(text, MAX_SHOWN_LETTERS + 1) - 1) .. "..."
    end
    quoted[index] = core.encode_json(text)
  end
  return table.concat(quoted, ", ") .. (#texts > MAX_LISTED and ", ..." or "")
end

---@param letter string
---@return string?
local function fold_case(letter)
  return utf8.len(letter) and utf8.char(core.fold_case(utf8.codepoint(letter)))
end

---A name without what people vary: letter case, spaces, underscores and hyphens.
---@param name string
---@return string
local function simplify(name)
  if #name > 1000 then -- no heading, and slow to fold
    return name
  end
  return (name:gsub("\u{A0}", ""):gsub("[ \t\r\n_-]", ""):gsub("[a-z\xC2-\xF4][\x80-\xBF]*", fold_case))
end

headings.simplify = simplify

---@param names string[]
---@param key fun(name: string): string
---@return table<string, integer[]>
local function positions_by(names, key)
  local positions = {}
  for index, name in ipairs(names) do
    local text = key(name)
    positions[text] = positions[text] or {}
    table.insert(positions[text], index)
  end
  return positions
end

---Where each column may be among `names`. One spelled exactly beats those that are merely alike.
---@param declared table[]
---@param names string[]
---@return string[] missing
---@return table<table, integer[]> places
function headings.match(declared, names)
  local exact, alike = positions_by(names, tostring), positions_by(names, simplify)
  local missing, places = {}, {}
  for _, column in ipairs(declared) do
    local wanted = column.header or column.name
    places[column] = exact[wanted] or alike[simplify(wanted)]
    missing[#missing + 1] = not places[column] and wanted or nil
  end
  return missing, places
end

---Sets each declared column's `from` to its position among `names`.
---@param path string
---@param declared table[]
---@param names string[]
function headings.locate(path, declared, names)
  local missing, places = headings.match(declared, names)
  if #missing > 0 then
    paths.fail("parse", path, " has no column %s; its headers are %s. Mend the file, or set the column's"
      .. " `header` or the reader's `delimiter`", headings.list(missing), headings.list(names))
  end
  for _, column in ipairs(declared) do
    local first, second = table.unpack(places[column], 1, 2)
    if second then
      paths.fail("parse", path, ': columns %d and %d could both be "%s"; rename one of them', first, second,
        column.header or column.name)
    end
    column.from = first
  end
end

---A column for every name. One that is blank or repeated gives way to one that the header lacks.
---@param names string[]
---@param trim boolean
---@return table[]
function headings.all_columns(names, trim)
  local list, taken, used, repeats = {}, {}, {}, {}
  for index, heading in ipairs(names) do
    local name = trim and heading:match "[^ \t].*" or heading
    name = trim and name:match "^.*[^ \t]" or name
    list[index], taken[name] = { name = name, type = "string", from = index }, true
  end
  for index, column in ipairs(list) do
    local name = column.name
    if used[name] or not name:find "[^ \t]" then
      local stem = name:find "[^ \t]" and name or "column_" .. index
      name = stem
      while taken[name] do
        repeats[stem] = (repeats[stem] or 1) + 1
        name = stem .. "_" .. repeats[stem]
      end
    end
    column.name, taken[name], used[name] = name, true, true
  end
  return list
end

return headings

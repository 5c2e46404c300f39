-- Shell patterns, for a store that can list one folder at a time.

local core = require "rebatch.core"
local transfer = require "rebatch.stores.transfer"

---The entries of a folder. It may leave out those whose names do not start with `start`.
---@alias rebatch.Lister fun(folder: string, start: string): { name: string, is_folder: boolean? }[]

---@param part string Of a pattern.
---@return string start What each match starts with.
---@return boolean is_whole
local function fixed_start(part)
  local start, at = "", 1
  while at <= #part and not part:find("^[*?[]", at) do
    at = part:find("^\\.", at) and at + 1 or at
    start, at = start .. part:sub(at, at), at + 1
  end
  return start, at > #part
end

---The files that a URL's pattern matches, in byte order.
---@param pattern string
---@param list rebatch.Lister
---@param is_file fun(path: string): boolean
---@return string[]
return function(pattern, list, is_file)
  local site, rest = pattern:match "^(%w+://[^/]*/?)(.*)$"
  local found = { site }
  for part, slash in rest:gmatch "([^/]*)(/?)" do
    local start, is_whole = fixed_start(part)
    local folders = found
    found = {}
    for _, folder in ipairs(folders) do
      if is_whole then
        found[#found + 1] = (slash == "/" or is_file(folder .. start)) and folder .. start .. slash or nil
      end
      for _, entry in ipairs(is_whole and {} or list(folder, start)) do
        local fits = (entry.is_folder or false) == (slash == "/") and core.name_matches(part, entry.name)
        found[#found + 1] = fits and folder .. entry.name .. slash or nil
      end
    end
  end
  table.sort(found, transfer.is_in_byte_order)
  return rest:find "[^/]$" and found or {}
end

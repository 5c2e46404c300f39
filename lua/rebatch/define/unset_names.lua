-- Lua reads a name that nothing has set as nil, so `price = decimal` or `replace = True` just drops an option.

local unset_names = {}

---What each file that is being loaded has missed, by its chunk's source.
---@type table<string, { name: any, line: integer }[]?>
local missed = {}

---@param name any
local function note(_, name)
  local reader = debug.getinfo(2, "Sl")
  table.insert(reader and missed[reader.source] or {}, { name = name, line = reader and reader.currentline })
end

---Runs a job's file, and looks for a global that it reads and that is still unset at its end. A program that guards
---its globals in its own way is left to that.
---@param chunk function
---@param path string
---@return boolean ok
---@return any result
---@return string? doubt About the first such name.
function unset_names.watch(chunk, path)
  local source, reads, guard = debug.getinfo(chunk, "S").source, {}, { __index = note }
  missed[source] = reads
  if not getmetatable(_G) then
    setmetatable(_G, guard)
  end
  local ok, result = pcall(chunk)
  missed[source] = nil
  if getmetatable(_G) == guard and guard.__index == note then
    guard.__index = nil
    setmetatable(_G, next(guard) and guard or nil)
  end
  for _, read in ipairs(reads) do
    if rawget(_G, read.name) == nil then
      return ok, result, ("%s:%d: nothing is named %s, so it is read as nil; put text in quotes, and write true and"
        .. ' false in lower case. If it may be unset, write rawget(_G, "%s")')
        :format(path, read.line, read.name, read.name)
    end
  end
  return ok, result
end

return unset_names

-- Starts a fresh Lua that finds the same modules as this one.

local core = require "rebatch.core"

local interpreter = {}

---The search path, with each relative folder also spelled out, for a process in another folder.
---@param path string
---@return string
local function anchored(path)
  local entries = { path }
  for entry in path:gmatch "[^;]+" do
    entries[#entries + 1] = entry:sub(1, 1) ~= "/" and core.absolute_path "." .. "/" .. entry or nil
  end
  return table.concat(entries, ";")
end

---The command line of an interpreter that runs `code`.
---@param code string
---@return string[]
function interpreter.command(code)
  local paths = ("package.path, package.cpath = %q, %q; "):format(anchored(package.path),
    anchored(package.cpath))
  return { core.absolute_path "/proc/self/exe", "-e", paths .. code }
end

return interpreter

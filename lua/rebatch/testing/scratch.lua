-- A crash test's scratch space. Every run happens in `work`, so that paths in its output agree.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local text = require "rebatch.text"

local scratch = {}

local SIGINT = 2

---Raises if a child process was ended by Ctrl-C.
---@param how string?
---@param number integer?
function scratch.pass_on_interrupt(how, number)
  if how == "signal" and number == SIGINT then
    error(errors.refusal("stopped", "the crash test was interrupted"))
  end
end

---Runs a system tool, and returns what it printed.
---@param ... string
---@return string
function scratch.tool(...)
  local pipe = assert(io.popen("exec " .. text.shell_command { ... } .. " 2>&1"))
  local printed = pipe:read "a"
  local done, how, number = pipe:close()
  scratch.pass_on_interrupt(how, number)
  if not done then
    error(errors.refusal("failed", "the crash test cannot manage its scratch folder: " .. printed))
  end
  return printed
end

---@param path string
---@return string?
function scratch.read(path)
  local file <close> = io.open(path, "rb")
  return file and file:read "a"
end

---@param path string
---@param bytes string
function scratch.write(path, bytes)
  local file = assert(io.open(path, "wb"))
  assert(file:write(bytes))
  assert(file:close())
end

---@class rebatch.testing.Scratch
---@field root string
---@field work string
---@field copies? rebatch.testing.Copies They are never left behind.
---@field keep? boolean Leave it behind.
local Scratch = {}
Scratch.__index = Scratch

---Takes the copy that each run starts from. Links become copies, so that no write goes through one.
---@param fixture string An absolute path.
function Scratch:take(fixture)
  scratch.tool("cp", "-RL", "--preserve=mode,timestamps", fixture, self.root .. "/fixture")
  scratch.tool("chmod", "-R", "u+w", self.root .. "/fixture")
end

function Scratch:refresh()
  if self.copies then
    self.copies:drop()
  end
  scratch.tool("rm", "-rf", self.work)
  scratch.tool("cp", "-Rp", self.root .. "/fixture", self.work)
end

---Sets the work folder aside under another name.
---@param name string
function Scratch:set_aside(name)
  assert(os.rename(self.work, self.root .. "/" .. name))
end

function Scratch:__close()
  if not self.keep then
    scratch.tool("rm", "-rf", self.root)
  end
  if self.copies then
    self.copies:drop()
  end
end

---@return rebatch.testing.Scratch
function scratch.new()
  local root = scratch.tool("mktemp", "-d", "-t", "rebatch-crashtest.XXXXXX"):gsub("\n$", "")
  root = core.absolute_path(root)
  return setmetatable({ root = root, work = root .. "/work" }, Scratch)
end

return scratch

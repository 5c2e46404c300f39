-- Runs parts in child processes on this machine. They die with their manager.

local core = require "rebatch.core"

---@class rebatch.LocalBatch: rebatch.Batch
---@field work rebatch.Work
---@field settings string[]
---@field started integer
---@field children table<any, true>
---@field stopping? boolean
local Batch = {}
Batch.__index = Batch

---@return boolean
function Batch:poll()
  local work, running = self.work, 0
  for child in pairs(self.children) do
    if child:poll() then
      self.children[child] = nil
    else
      running = running + 1
    end
  end
  while running < work.workers and self.started < #work.indexes and not self.stopping do
    self.started, running = self.started + 1, running + 1
    local command = { table.unpack(work.command) }
    table.move({ "--index", tostring(work.indexes[self.started]) }, 1, 2, #command + 1, command)
    self.children[core.spawn(command, self.settings)] = true
  end
  return running > 0
end

function Batch:stop()
  self.stopping = true
end

function Batch:close()
  for child in pairs(self.children) do
    child:close()
  end
end

---@param work rebatch.Work
---@return rebatch.Batch
return function(work)
  local settings = {}
  for name, value in pairs(work.environment) do
    settings[#settings + 1] = name .. "=" .. value
  end
  return setmetatable({ work = work, settings = settings, started = 0, children = {} }, Batch)
end

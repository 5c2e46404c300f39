-- The digests of the rows that a pass has met, of those that the next pass will meet again.
--
-- They lie in a hidden ledger, in numbered blocks. There are two sides: a pass reads one, and fills the other.

local errors = require "rebatch.errors"

---@class rebatch.Window
---@field side 1|2
---@field blocks integer How many of that side's are in use.
---@field package ledger rebatch.Ledger
---@field package name string
---@field package unsaved string[]
local Window = {}
Window.__index = Window

local DIGITS = 16
local BLOCK_BYTES = 4096 * DIGITS

---@param ledger rebatch.Ledger
---@param name string The mark's key.
---@param side 1|2
---@param blocks integer
---@return rebatch.Window
function Window.new(ledger, name, side, blocks)
  return setmetatable({ ledger = ledger, name = name, side = side, blocks = blocks, unsaved = {} }, Window)
end

---@param digests string In hex, end to end.
function Window:add(digests)
  self.unsaved[#self.unsaved + 1] = digests
end

function Window:save()
  local digests = table.concat(self.unsaved)
  for first = 1, #digests, BLOCK_BYTES do
    self.blocks = self.blocks + 1
    self.ledger:put({ self.name, self.side, self.blocks }, digests:sub(first, first + BLOCK_BYTES - 1))
  end
  self.unsaved = {}
end

---@return table<integer, true>
function Window:load()
  local known = {}
  for number = 1, self.blocks + #self.unsaved do
    local digests = self.unsaved[number - self.blocks] or self.ledger:get { self.name, self.side, number }
      or errors.raise("conflict", "another instance has just moved this step's cursor; restart to go on from its mark",
        { fatal = true })
    for first = 1, #digests, DIGITS do
      known[tonumber(digests:sub(first, first + DIGITS - 1), 16)] = true
    end
  end
  return known
end

---Drops whatever its side holds.
function Window:clear()
  local number = 1
  while self.ledger:get { self.name, self.side, number } do
    self.ledger:put({ self.name, self.side, number }, nil)
    number = number + 1
  end
  self.blocks, self.unsaved = 0, {}
end

return Window

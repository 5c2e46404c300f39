-- `ctx:ledger(name)`: what a job remembers across instances.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local errors = require "rebatch.errors"

---@class rebatch.Ledger
---@field name string
---@field package _books rebatch.Books
local Ledger = { __name = "rebatch.ledger" }
Ledger.__index = Ledger

-- With a job's name, these fit an entry of PostgreSQL's index.
local LONGEST_NAME, LONGEST_KEY = 500, 1500

---@param books rebatch.Books
---@param name any
---@return rebatch.Ledger
function Ledger.new(books, name)
  check.value("ctx:ledger", "name", name, "name")
  if #name > LONGEST_NAME then
    check.fail("ctx:ledger", "a name may have %d bytes, not %d", LONGEST_NAME, #name)
  end
  return setmetatable({ name = name, _books = books }, Ledger)
end

---@param self any
---@return rebatch.Books
local function books_of(self)
  if getmetatable(self) ~= Ledger then
    error("a ledger's methods are called with a colon, as in ledger:get(key)", 3)
  end
  return self._books
end

---@param key any
---@return string
local function encode_key(key)
  if key == nil then
    errors.raise("state", "a ledger's key cannot be nil")
  end
  local text = core.encode_state(math.type(key) and math.tointeger(key) or key, "a ledger's key")
  if #text > LONGEST_KEY then
    errors.raise("state", ("a ledger's key may have %d bytes, not %d; use a shorter one, such as a hash")
      :format(LONGEST_KEY, #text))
  end
  return text
end

---@param key any
---@return any value None if there is no such entry.
function Ledger:get(key)
  local text = books_of(self):get(self.name, encode_key(key))
  if text ~= "" then
    return core.decode_state(text)
  end
  return nil
end

---The entry commits with the chunk, or takes effect when the step's staged writer is published.
---@param key any
---@param value any What state can hold; nil drops the entry.
function Ledger:put(key, value)
  local books = books_of(self)
  if books.is_closed then
    errors.raise("state", "the step has ended, so nothing more can be put in its ledger; do it in a writer's `close`")
  end
  books:put(self.name, encode_key(key), value == nil and "" or core.encode_state(value, "a ledger's value"))
end

---Each key and value, in no set order.
---@return fun(): any, any
function Ledger:entries()
  local each = books_of(self):each(self.name)
  return function()
    local key, value = each()
    if key then
      return core.decode_state(key), core.decode_state(value)
    end
  end
end

return Ledger

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

local List = component.class "readers.list"

---@param state table
---@param ctx rebatch.Context
function List:open(state, ctx)
  protocol.attempt(ctx):claim_position(state, state.position, { kind = "readers.list" })
  local attempt = protocol.attempt(ctx)
  self._position = state.position or 0
  if self._position > #self._items and not attempt.exhausted and not attempt.accept_changed_input then
    errors.raise("input_changed", ("the list has %d items, though %d are committed; put it back as it was,"
      .. " or abandon this instance"):format(#self._items, self._position), { fatal = true })
  end
end

---@return any
function List:read()
  local item = self._items[(self._position or protocol.refuse_unopened "readers.list") + 1]
  if item ~= nil then
    self._position = self._position + 1
  end
  return item
end

---@param state table
function List:update(state)
  state.position = self._position
end

---@return number
function List:progress()
  return self._position < #self._items and self._position / #self._items or 1
end

---Reads the items of a Lua array, and resumes by position.
---@param items any[]
---@return rebatch.Reader
return function(items)
  check.value("readers.list", "items", items, "list")
  return setmetatable({ _items = items, _label = ("of %d items"):format(#items) }, List)
end

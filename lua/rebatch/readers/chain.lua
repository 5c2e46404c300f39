-- Reads one reader after another. All are open for the whole attempt, so a missing input fails before any work.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local counting = require "rebatch.readers.counting"
local protocol = require "rebatch.component.protocol"

local WHERE = "readers.chain"

local Chain = component.class(WHERE)

---@param state table
---@param ctx rebatch.Context
function Chain:open(state, ctx)
  local attempt = protocol.attempt(ctx)
  attempt:claim_position(state, state.current, { kind = WHERE, length = #self._readers })
  state.current = state.current or 1
  component.open_all(self._readers, state, ctx)
  self._states, self._current, self._reads = state, state.current, state.reads or 0
  if self._reads > 0 and not attempt.exhausted then
    local name = ("%s[%d]"):format(WHERE, self._current)
    local ok, err = pcall(counting.catch_up, self._readers[self._current], self._reads, name, ctx)
    if not ok then
      pcall(self.close, self, false, ctx)
      error(err, 0)
    end
  end
end

---@return boolean
function Chain:_counts_reads()
  local reader = self._readers[self._current or protocol.refuse_unopened(WHERE)]
  return reader ~= nil and counting.is_needed(reader, self._states[self._current])
end

---@return rebatch.Reader?
function Chain:source()
  return self:_counts_reads() and self._counting_reader or self._readers[self._current]
end

function Chain:advance()
  self._current, self._reads = self._current + 1, 0
end

---@param state table
---@param ctx rebatch.Context
function Chain:update(state, ctx)
  for index, reader in ipairs(self._readers) do
    component.call(reader, "update", state[index], ctx)
  end
  state.current, state.reads = self._current, self:_counts_reads() and self._reads or nil
end

for _, method in ipairs { "committed", "check_step" } do
  ---@param self table
  ---@param argument any
  Chain[method] = function(self, argument)
    for _, reader in ipairs(self._readers) do
      protocol.call(reader, method, argument)
    end
  end
end

---@param completed boolean
---@param ctx rebatch.Context
function Chain:close(completed, ctx)
  self._current = nil
  component.close_all(self._readers, completed, ctx)
end

---@param ctx rebatch.Context
---@return string[]
function Chain:inputs(ctx)
  local inputs = {}
  for _, reader in ipairs(self._readers) do
    local own = protocol.call(reader, "inputs", ctx) or {}
    table.move(own, 1, #own, #inputs + 1, inputs)
  end
  return inputs
end

---The columns of all the readers. One that they describe in different ways has no type, and nor has any if a reader
---does not say what it gives.
---@return rebatch.Column[]
function Chain:schema()
  local columns, place_of, counts, is_known = {}, {}, {}, true
  for _, reader in ipairs(self._readers) do
    local schema = protocol.call(reader, "schema") or {}
    is_known = is_known and #schema > 0
    for _, column in ipairs(schema) do
      local place = place_of[column.name] or #columns + 1
      local known = columns[place] or column
      for _, trait in ipairs { "type", "precision", "scale", "zoned", "verbatim" } do
        known = known[trait] == column[trait] and known or { name = column.name }
      end
      columns[place], place_of[column.name] = known, place
      counts[place] = (counts[place] or 0) + (column.partial and 0 or 1)
    end
  end
  for place, column in ipairs(columns) do
    columns[place] = component.merge({}, is_known and column or { name = column.name },
      { partial = counts[place] < #self._readers or nil })
  end
  return columns
end

---@return number
function Chain:progress()
  local within = protocol.call(self._readers[self._current], "progress") or 0
  return (self._current - 1 + within) / #self._readers
end

---@return rebatch.Origin?
function Chain:origin()
  return protocol.call(self._readers[self._current], "origin")
end

---Gives the items of each reader in turn.
---@param readers rebatch.Reader[]
---@return rebatch.Reader
return function(readers)
  check.value(WHERE, "readers", readers, "list")
  local self, seen = component.merge(component.new(Chain, nil, {}), { _readers = {}, retryable = true }), {}
  for index = 1, math.max(#readers, 1) do
    local reader, place = readers[index], ("%s[%d]"):format(WHERE, index)
    component.check(place, "reader", reader)
    if seen[reader] then
      check.fail(place, "the list holds this reader twice, and it can have only one position; make another")
    end
    self._readers[index], seen[reader] = reader, true
    self.retryable = self.retryable and reader.retryable == true
  end
  self._counting_reader = {
    read = function(_, ctx)
      self._reads = self._reads + 1
      return self._readers[self._current]:read(ctx)
    end,
  }
  return self
end

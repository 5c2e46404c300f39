-- A look at a reader's first items, with no job and no repository.

local Attempt = require "rebatch.run.attempt"
local check = require "rebatch.define.check"
local component = require "rebatch.component"
local describe = require "rebatch.history.describe"
local protocol = require "rebatch.component.protocol"

---@param reader rebatch.Reader
---@param items any[]
---@return string[]
local function column_names(reader, items)
  local names, fields = {}, {}
  for index, column in ipairs(protocol.call(reader, "schema") or {}) do
    names[index] = column.name
  end
  for _, item in ipairs(#names == 0 and items or {}) do
    for key in pairs(type(item) == "table" and item or {}) do
      fields[key] = type(key) == "string" or nil
    end
  end
  return #names > 0 and names or check.sorted_keys(fields)
end

---@param reader rebatch.Reader
---@param count? integer How many items at most; 10.
---@param params? table<string, any> For a reader that looks at `ctx.params`.
---@return any[] items
---@return string[] columns In the reader's order.
return function(reader, count, params)
  component.check("rebatch.preview", "reader", reader)
  check.value("rebatch.preview", "n", count, "count?")
  local ctx = {
    params = params or {}, step_state = {}, job_state = {}, steps = {}, step = "preview",
    [protocol.ATTEMPT] = Attempt.new { reader = reader, is_preview = true },
  }
  if reader.open then
    component.raise_failure(reader:open({}, ctx))
  end
  local _ <close> = setmetatable({}, {
    __close = function() return reader.close and component.raise_failure(reader:close(false, ctx)) end,
  })
  local items = {}
  for index = 1, count or 10 do
    items[index] = component.raise_failure(reader:read(ctx))
    if items[index] == nil then
      break
    end
  end
  local columns = column_names(reader, items)
  return describe.as_rows(items, columns), describe.as_rows(columns)
end

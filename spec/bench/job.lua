-- Workload W. The variables of the environment choose among its variants.

local rebatch = require "rebatch"

local fail_at, stop_at = tonumber(os.getenv "FAIL_AT"), tonumber(os.getenv "STOP_AT")

local function process(row)
  if row.qty == 0 then
    return nil
  end
  row.total = row.price * row.qty
  row.category = row.category:upper()
  return row
end

local function interrupted(row, ctx)
  assert(row.id ~= fail_at, "the planned failure")
  if row.id == stop_at then
    ctx:stop()
  end
  return process(row)
end

local load = {
  name = "load",
  chunk = tonumber(os.getenv "CHUNK" or 1000),
  reader = rebatch.readers.csv {
    path = rebatch.param "input",
    columns = {
      id = "integer", sku = "string", name = "string", category = "string", price = "number", qty = "integer",
      updated = "string",
    },
  },
  processor = not os.getenv "NO_PROCESSOR" and ((fail_at or stop_at) and interrupted or process) or nil,
  writer = os.getenv "JSONL" and rebatch.writers.jsonl { path = "out.jsonl" }
    or rebatch.writers.table { name = "products" },
}
if os.getenv "NO_OVERLAP" then
  load.overlap = false
end

return rebatch.job { name = "w", params = { input = "string" }, steps = { load } }

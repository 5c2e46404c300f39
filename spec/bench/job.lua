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

local function csv(path)
  return rebatch.readers.csv {
    path = path,
    columns = {
      id = "integer", sku = "string", name = "string", category = "string", price = "number", qty = "integer",
      updated = "string",
    },
  }
end

local input = rebatch.param "input"
local READERS = {
  csv = csv(input),
  files = rebatch.readers.files { glob = input, reader = csv },
  jsonl = rebatch.readers.jsonl { path = input },
  sql = rebatch.readers.sql { database = input, query = "SELECT * FROM products", key = "id" },
}
local WRITERS = {
  table = rebatch.writers.table { name = "products" },
  all = rebatch.writers.all { rebatch.writers.table { name = "products" } },
  jsonl = rebatch.writers.jsonl { path = "out.jsonl" },
  csv = rebatch.writers.csv { path = "out.csv" },
}

local load = {
  name = "load",
  database = os.getenv "TARGET",
  chunk = tonumber(os.getenv "CHUNK") or os.getenv "CHUNK" or 1000,
  reader = READERS[os.getenv "READER" or "csv"],
  processor = not os.getenv "NO_PROCESSOR" and ((fail_at or stop_at) and interrupted or process) or nil,
  writer = WRITERS[os.getenv "WRITER" or "table"],
  fields = os.getenv "FIELDS" and { "price", "qty", "category" },
  skip = os.getenv "SKIP" and { on = { "parse", "constraint" }, limit = math.huge },
  retry = os.getenv "RETRY" and { on = { "busy" } },
}
if os.getenv "NO_OVERLAP" then
  load.overlap = false
end

return rebatch.job { name = "w", params = { input = "string" }, steps = { load } }

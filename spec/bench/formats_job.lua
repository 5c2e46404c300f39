-- Copies W's rows from a file to a file, or to a table if `to` has no ending.

local rebatch = require "rebatch"

local TYPES = { id = "integer", sku = "string", name = "string", category = "string", price = "number",
  qty = "integer", updated = "string" }
local WIDTHS = { id = 9, sku = 12, name = 24, category = 8, price = 7, qty = 3, updated = 10 }
local TYPED = { columns = TYPES }

local FIXED = {}
for index, name in ipairs { "id", "sku", "name", "category", "price", "qty", "updated" } do
  FIXED[index] = { name = name, type = TYPES[name], width = WIDTHS[name] }
end

local function fixed_or_any(side, path, options)
  options.path = path
  return path:find "%.fixed$" and side.fixed { path = path, columns = FIXED } or side.file(options)
end

local from, to = assert(os.getenv "FROM"), assert(os.getenv "TO")

return rebatch.job { name = "to " .. to, steps = { {
  name = "copy",
  reader = fixed_or_any(rebatch.readers, from, { csv = TYPED, xml = TYPED, xlsx = TYPED }),
  writer = to:find "%." and fixed_or_any(rebatch.writers, to, {}) or rebatch.writers.table { name = to, create = true },
} } }

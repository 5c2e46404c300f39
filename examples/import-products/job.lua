-- Unpacks a ZIP, loads its CSV, and cleans up. `make demo` plays it failing and resuming.
--
--   lua5.4 generate.lua 200000 > products.csv && zip june.zip products.csv
--   rebatch run job.lua archive=june.zip

local rebatch = require "rebatch"

return rebatch.job {
  name = "import-products",
  strict = true,
  params = { archive = { type = "string", help = "a ZIP that holds products.csv" } },
  steps = {
    { name = "unpack",
      allow_start_if_complete = true, -- so that a restart sees a corrected archive
      tasklet = rebatch.tasklets.command { "unzip", "-oq", rebatch.param "archive", "-d", "work" } },

    { name = "schema",
      tasklet = rebatch.tasklets.sql [[
        CREATE TABLE IF NOT EXISTS products(id INTEGER, name TEXT, price DECIMAL(10,2))]] },

    { name = "load",
      chunk = 1000,
      start_limit = 3,
      reader = rebatch.readers.csv {
        path = "work/products.csv",
        columns = { id = "integer", name = "string", price = { type = "decimal", scale = 2, required = true } },
      },
      processor = function(row)
        return row.price > 0 and row
      end,
      writer = rebatch.writers.table { name = "products" } },

    { name = "clean-up",
      allow_start_if_complete = true, -- whatever unpacks again must be cleaned up again
      tasklet = rebatch.tasklets.command { "rm", "-f", "work/products.csv" } },
  },
}

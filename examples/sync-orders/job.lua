-- Pulls the orders that are new or changed since the last run, and pushes the paid ones to a flaky
-- warehouse, which ships each once. Run it in this folder:
--
--   sqlite3 services.db < seed.sql
--   rebatch run job.lua --next
--   sqlite3 services.db "UPDATE orders SET status = 'paid', updated_at = datetime() WHERE id = 10"
--   rebatch run job.lua --next

local rebatch = require "rebatch"
local services = require "services"

return rebatch.job {
  name = "sync-orders",
  strict = true,
  steps = {
    -- Pulling into a table first fixes what there is to push. Pushed straight from the shop, a
    -- chunk could have changed by the time it is sent again, and would be another request.
    { name = "pull",
      chunk = 25,
      reader = rebatch.readers.sql {
        database = "services.db", query = "SELECT * FROM orders", key = "id",
        cursor = { column = "updated_at", lag = 300 },
      },
      writer = rebatch.writers.table { name = "orders", key = "id", create = true } },

    -- The shop does not change an order once it is paid, so the cursor gives each of these once.
    { name = "push",
      chunk = 15,
      retry = { on = { "timeout" }, attempts = 5, delay = 0.005, multiplier = 2 },
      reader = rebatch.readers.sql {
        query = "SELECT * FROM orders WHERE status = 'paid'", key = "id",
        cursor = { column = "updated_at", lag = 300 },
      },
      -- A retry or a restart sends the same orders under the same key.
      writer = function(orders, ctx)
        if not services.ship(orders, ctx.write_key) then
          rebatch.raise("timeout", "the warehouse did not answer")
        end
      end },
  },
}

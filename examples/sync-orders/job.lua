-- Pulls the orders that are new since the last run, and pushes them to a flaky warehouse, which
-- ships each once. Run it in this folder:
--
--   sqlite3 services.db < seed.sql
--   rebatch run job.lua --next
--   sqlite3 services.db "INSERT INTO orders(item) VALUES ('one more')"
--   rebatch run job.lua --next

local rebatch = require "rebatch"
local services = require "services"

return rebatch.job {
  name = "sync-orders",
  strict = true,
  steps = {
    { name = "prepare",
      tasklet = function(ctx)
        ctx.db:exec "CREATE TABLE IF NOT EXISTS orders(id INTEGER PRIMARY KEY, item TEXT)"
        local since = ctx.last_completed and ctx.last_completed.job_state.watermark or 0
        ctx.job_state.since, ctx.job_state.watermark = since, since
      end },

    -- Pulling into a table first fixes what there is to push. Pushed straight from the shop, a
    -- chunk could have grown by the time it is sent again, and would be another request.
    { name = "pull",
      chunk = 25,
      reader = rebatch.readers.pages(function(cursor, ctx)
        local orders, has_more = services.orders_after(cursor or ctx.job_state.since)
        return orders, has_more and orders[#orders].id or nil
      end),
      processor = function(order, ctx)
        ctx.job_state.watermark = order.id -- commits with the chunk, or not at all
        return order
      end,
      writer = rebatch.writers.table { name = "orders", key = "id" } },

    { name = "push",
      chunk = 15,
      retry = { on = { "timeout" }, attempts = 5, delay = 0.005, multiplier = 2 },
      reader = rebatch.readers.sql {
        query = "SELECT id, item FROM orders WHERE id > ?",
        args = { function(ctx) return ctx.job_state.since end },
        key = "id",
      },
      -- A retry or a restart sends the same orders under the same key.
      writer = function(orders, ctx)
        if not services.ship(orders, ctx.write_key) then
          rebatch.raise("timeout", "the warehouse did not answer")
        end
      end },
  },
}

-- Exports a month of a ledger to gzipped CSV parts. Each ends in a trailer with its control totals,
-- and appears in `out` only when it is whole.
--
--   sqlite3 ledger.db < seed.sql
--   rebatch run job.lua ledger=ledger.db month=2026-06
--   zcat out/2026-06-1.csv.gz | tail -3

local rebatch = require "rebatch"

return rebatch.job {
  name = "export-ledger",
  strict = true,
  params = {
    ledger = { type = "string", help = "the ledger's SQLite file" },
    month = { type = "string", help = "a closed month, as YYYY-MM" },
  },
  steps = {
    { name = "folder", tasklet = rebatch.tasklets.command { "mkdir", "-p", "out" } },

    { name = "export",
      reader = rebatch.readers.sql {
        database = rebatch.param "ledger", -- only read; the checkpoint stays in the repository
        query = "SELECT * FROM entries WHERE substr(booked_on, 1, 7) = ?",
        args = { rebatch.param "month" },
        key = "id",
        exact = true, -- the amounts come as decimals
      },
      writer = rebatch.writers.csv {
        path = function(ctx) return ("out/%s-{part}.csv.gz"):format(ctx.params.month) end,
        max_items = 2500,

        -- The sums commit with each chunk, so a restart within a part gives the same trailer.
        totals = { "debit", "credit" },
        footer = function(part)
          return {
            id = "TRAILER", memo = ("part %d has %d entries"):format(part.number, part.count),
            debit = part.totals.debit, credit = part.totals.credit,
          }
        end,
      } },
  },
}

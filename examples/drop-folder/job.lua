-- Loads each file of a folder once, and whole or not at all. Of the four here, one is a repeat and one is broken.
--
--   rebatch run job.lua --next
--   rebatch ledger

local rebatch = require "rebatch"

return rebatch.job {
  name = "drop-folder",
  strict = true,
  steps = {
    { name = "load",
      -- Add settle = 60 if a file may still be arriving when the job runs.
      partition = rebatch.partitions.inbox { glob = "in/*.csv", done = "done", bad = "bad", resent = "load" },
      reader = rebatch.readers.csv {
        path = function(ctx) return ctx.partition.path end,
        columns = { id = "integer", customer = "string", amount = { "decimal", scale = 2 } },
        source = { file = "src_file" },
      },
      writer = rebatch.writers.table {
        name = "orders",
        create = true,
        replace = { src_file = function(ctx) return ctx.partition.file end }, -- a correction replaces its own rows
      } },
  },
}

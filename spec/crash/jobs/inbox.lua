-- A drop folder with good, broken, refused and repeated files, which all move; then parts that replace a table.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

return common.job("inbox", {
  common.schema,
  { name = "before",
    tasklet = rebatch.tasklets.sql [[
      CREATE UNIQUE INDEX once ON items (id) WHERE id = 50;
      INSERT INTO items VALUES (50, 'stays', 0), (51, 'e.csv', 0);
      INSERT INTO notes VALUES (0, 'goes', 0)]] },
  { name = "load",
    chunk = 2,
    partition = rebatch.partitions.inbox { glob = "in/*.csv", done = "done", bad = "bad", scope = {} },
    reader = common.reader(function(ctx) return ctx.partition.path end),
    processor = function(row, ctx) return { id = row.id, name = ctx.partition.file, amount = row.amount } end,
    writer = rebatch.writers.table {
      name = "items", replace = { name = function(ctx) return ctx.partition.file end },
    } },
  { name = "mirror",
    partition = function() return { even = { rest = 0 }, odd = { rest = 1 } } end,
    reader = rebatch.readers.sql { query = "SELECT * FROM items WHERE id < 50", key = "id" },
    processor = function(row, ctx) return row.id % 2 == ctx.partition.rest and row end,
    writer = rebatch.writers.table { name = "notes", replace = true } },
})

-- Two parts, each with its own rows and file.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

return common.job("parts", {
  common.schema,
  { name = "load",
    chunk = 5,
    partition = function() return { even = { rest = 0 }, odd = { rest = 1 } } end,
    reader = common.reader(),
    processor = function(row, ctx) return row.id % 2 == ctx.partition.rest and row end,
    writer = rebatch.writers.all {
      rebatch.writers.table { name = "items" },
      rebatch.writers.csv { path = function(ctx) return ("out-%d.csv"):format(ctx.partition.rest) end },
    } },
})

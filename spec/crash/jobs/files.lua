-- Every file writer: parts that end within a chunk and at its end, footers, gzip and an old target.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

local function footer(part)
  return ("%d items, %d in all"):format(part.count, part.totals.amount)
end

return common.job("files", {
  { name = "parts",
    chunk = 3,
    reader = common.reader(),
    writer = rebatch.writers.csv { path = "out-{part}.csv.gz", max_items = 2, totals = { "amount" }, footer = footer },
  },
  { name = "both",
    chunk = 4,
    reader = common.reader(),
    writer = rebatch.writers.all {
      rebatch.writers.table { name = "items", create = true },
      rebatch.writers.jsonl { path = "out.jsonl", totals = { "amount" }, footer = footer },
    } },
  { name = "names",
    chunk = 5,
    reader = common.reader(),
    processor = function(row) return row.name end,
    writer = rebatch.writers.lines { path = "out.txt", header = "names" } },
})

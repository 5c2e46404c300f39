-- Files that are assembled last, in another encoding, and a JSON array that is written and read again.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

local LAYOUTS = {
  H = { count = { 2, 4 }, total = { 5, 9, pad = "0" } },
  D = { id = { 2, 4 }, name = { 5, 9 }, amount = { 10, 12 } },
}

return common.job("bank-files", {
  { name = "array", chunk = 3, reader = common.reader(), writer = rebatch.writers.json { path = "out.json" } },
  { name = "fixed",
    chunk = 2,
    reader = rebatch.readers.file { path = "out.json" },
    processor = function(row)
      row.layout, row.name = "D", row.name:gsub("\n", " ")
      return row
    end,
    writer = rebatch.writers.fixed {
      path = "out-{part}.txt", max_items = 5, layouts = LAYOUTS, encoding = "cp1252", totals = { "amount" },
      header_totals = true,
      header = function(part) return { layout = "H", count = part.count, total = part.totals.amount } end,
    } },
})

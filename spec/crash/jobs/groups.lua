-- Groups that stay open across commits and across the readers of a chain, and are then taken apart again.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

local processors, writers = rebatch.processors, rebatch.writers

return common.job("groups", {
  common.schema,
  { name = "load",
    chunk = 2,
    skip = { on = { "bad", "constraint" } },
    reader = rebatch.readers.chain { common.reader(), common.reader() },
    processor = {
      processors.group { by = function(row) return row.id % 7 // 3 end },
      processors.expand(function(group, emit)
        for _, row in ipairs(group.items) do
          row.name, row.amount = "one of " .. #group.items, row.id == 5 and 1000 or row.amount
          emit(row)
        end
      end),
      processors.concurrent { process = function(row) return row.id ~= 3 and row or rebatch.raise "bad" end },
      processors.group { by = function(row) return row.id % 7 // 2 end },
    },
    writer = writers.each("items", writers.table { name = "items" }) },
})

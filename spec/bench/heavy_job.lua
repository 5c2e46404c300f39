-- A partitioned job whose time goes to its processor.

local rebatch = require "rebatch"

return rebatch.job {
  name = "heavy",
  params = { items = "integer" },
  steps = { {
    name = "stir",
    partition = rebatch.partitions.range { from = 1, to = rebatch.param "items", parts = 4 },
    reader = rebatch.readers.generator(function(state, ctx)
      for id = state.next or ctx.partition.from, ctx.partition.to do
        state.next = id + 1
        coroutine.yield(id)
      end
    end),
    processor = function(id)
      local value = id
      for _ = 1, 5000 do
        value = (value * 1103515245 + 12345) % 2147483648
      end
      return { id = id, qty = value }
    end,
    writer = rebatch.writers.table { name = "products" },
  } },
}

-- Enriches each of `calls` rows from the service at `url`, which takes 50 ms to answer.

local rebatch = require "rebatch"

return rebatch.job {
  name = "enrich",
  params = { url = "string", calls = "integer" },
  steps = {
    { name = "enrich",
      reader = rebatch.readers.generator(function(state, ctx)
        for id = (state.id or 0) + 1, ctx.params.calls do
          state.id = id
          coroutine.yield { id = id }
        end
      end),
      processor = rebatch.processors.concurrent {
        limit = 100,
        process = function(row, ctx)
          row.answer = rebatch.http.request { url = ("%s/play/%d?ms=50"):format(ctx.params.url, row.id) }.body
          return row
        end,
      },
      writer = rebatch.writers.table { name = "answers", create = true } },
  },
}

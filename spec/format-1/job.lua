-- The job that repository.sql has half finished. Like that file, it must never be brought up to date.

local rebatch = require "rebatch"

return rebatch.job {
  name = "format-1",
  version = "7",
  params = {
    day = "date",
    rate = { type = "number", default = 1.5 },
    fail_at = { type = "integer", default = 0, identifying = false },
  },
  steps = {
    { name = "schema",
      tasklet = function(ctx)
        ctx.db:exec "CREATE TABLE items (id INTEGER, name TEXT); CREATE TABLE marks (n INTEGER)"
        ctx.job_state.kept = { 1, 2.0, "\0\255", nested = { yes = true, none = rebatch.null } }
      end },
    { name = "choose",
      decide = function(ctx) return ctx.params.fail_at > 0 and "FIRST" or "LATER" end,
      on = { FIRST = "work", LATER = "not-taken" } },
    { name = "not-taken", tasklet = function() error "the decision was not kept" end },
    { name = "work",
      workers = 1,
      split = {
        { { name = "load",
            chunk = 2,
            skip = { on = { "parse" } },
            reader = rebatch.readers.csv { path = "input.csv", columns = { id = "integer", name = "string" } },
            processor = function(row, ctx)
              assert(row.id ~= ctx.params.fail_at, "failed on purpose")
              ctx.step_state.sum = (ctx.step_state.sum or 0) + row.id * ctx.params.rate
              return row
            end,
            writer = rebatch.writers.all {
              rebatch.writers.table { name = "items" },
              rebatch.writers.csv { path = "out.csv", totals = { "id" },
                footer = function(part) return { "total", part.totals.id } end },
            } } },
        { { name = "mark",
            chunk = 2,
            partition = rebatch.partitions.range { from = 1, to = 8, parts = 3 },
            reader = rebatch.readers.generator(function(state, ctx)
              for n = state.next or ctx.partition.from, ctx.partition.to do
                assert(n ~= ctx.params.fail_at, "failed on purpose")
                state.next = n + 1
                coroutine.yield { n = n }
              end
            end),
            writer = rebatch.writers.table { name = "marks" } } },
      } },
  },
}

-- Skips in every phase, then a failure that is routed, a decision and a loop.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

return common.job("skips-and-flow", {
  common.schema,
  { name = "load",
    chunk = 4,
    skip = { on = { "parse", "odd", "constraint" }, limit = math.huge },
    reader = common.reader(function(ctx) return ctx.params.input .. ".dirty" end),
    processor = function(row)
      row.amount = row.id % 7 == 2 and 1000 or row.amount
      return row.id % 7 == 6 and rebatch.raise("odd", "refused") or row
    end,
    writer = rebatch.writers.all {
      rebatch.writers.csv { path = "out.csv" },
      rebatch.writers.table { name = "items" },
    },
    listeners = { { on_skip = function(_, reject, ctx) common.note(ctx, reject.line, reject.phase, 0) end } } },
  { name = "doomed", tasklet = function() error "always" end, on = { FAILED = "repair", COMPLETED = "wrong" } },
  { name = "wrong", tasklet = function(ctx) common.note(ctx, -1, "wrong", 0) end },
  { name = "repair",
    tasklet = function(ctx)
      ctx.job_state.repairs = (ctx.job_state.repairs or 0) + 1
      common.note(ctx, -2, "repair", ctx.job_state.repairs)
    end },
  { name = "enough",
    decide = function(ctx) return ctx.job_state.repairs < 2 and "MORE" or "DONE" end,
    on = { MORE = "repair", DONE = rebatch.flow.complete "REPAIRED" } },
})

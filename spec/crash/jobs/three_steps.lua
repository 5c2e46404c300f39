-- A tasklet, a chunk step and a tasklet of two commits, which all keep state.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

return common.job("three-steps", {
  common.schema,
  { name = "load",
    chunk = 3,
    reader = common.reader(),
    processor = function(row, ctx)
      ctx.step_state.seen = (ctx.step_state.seen or 0) + 1
      ctx.job_state.total = (ctx.job_state.total or 0) + row.amount
      return row.id % 5 ~= 0 and row
    end,
    writer = rebatch.writers.table { name = "items" } },
  { name = "report",
    tasklet = function(ctx)
      ctx.job_state.reports = (ctx.job_state.reports or 0) + 1
      common.note(ctx, ctx.job_state.reports, "seen " .. ctx.steps.load.step_state.seen, ctx.job_state.total)
      return ctx.job_state.reports < 2 and rebatch.CONTINUE or nil
    end },
})

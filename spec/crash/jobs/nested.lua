-- A nested load, and then a job that a loop nests twice with the same parameters.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

local function same_params(ctx)
  return ctx.params
end

return common.job("parent", {
  common.schema,
  { name = "nest", params = same_params, job = common.job("load", {
    { name = "load", chunk = 4, reader = common.reader(), writer = rebatch.writers.table { name = "items" } } }) },
  { name = "again", params = same_params, job = common.job("note", {
    { name = "note", tasklet = function(ctx) common.note(ctx, 1, "visited", 0) end } }) },
  { name = "count",
    tasklet = function(ctx)
      ctx.job_state.rounds = (ctx.job_state.rounds or 0) + 1
      ctx.exit_code = ctx.job_state.rounds < 2 and "MORE" or nil
    end,
    on = { MORE = "again" } },
})

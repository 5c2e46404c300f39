-- Three rounds of changes to a table, each followed by cursors into a table, a staged table and a file.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

local CHANGES = {
  "(1, 'a', 10), (2, 'b', 95), (4, 'c', 100), (6, 'd', 100), (8, 'e', 100)",
  "(3, 'late', 92), (5, 'tied', 100), (6, 'd2', 100), (1, 'a2', 105)",
  "(7, 'f', 200), (8, 'e2', 101)",
}

local function changes()
  return rebatch.readers.sql {
    query = "SELECT * FROM source", key = "id", cursor = { column = "amount", lag = 10, scope = {} },
  }
end

return common.job("cursor", {
  common.schema,
  { name = "change",
    tasklet = function(ctx)
      ctx.job_state.round = (ctx.job_state.round or 0) + 1
      ctx.db:exec "CREATE TABLE IF NOT EXISTS source(id INTEGER PRIMARY KEY, name TEXT, amount INTEGER)"
      ctx.db:exec("INSERT OR REPLACE INTO source VALUES " .. CHANGES[ctx.job_state.round])
    end },
  { name = "copy", chunk = 2, reader = changes(), writer = rebatch.writers.table { name = "items" } },
  { name = "stage", chunk = 3, reader = changes(), writer = rebatch.writers.table { name = "notes", staged = true } },
  { name = "export", chunk = 3, reader = changes(),
    writer = rebatch.writers.csv { path = function(ctx) return ("out%d.csv"):format(ctx.job_state.round) end } },
  { name = "enough",
    decide = function(ctx) return CHANGES[ctx.job_state.round + 1] and "MORE" or "DONE" end,
    on = { MORE = "change" } },
})

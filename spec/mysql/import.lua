-- The job that the specs interrupt. It copies ids to a table with no key, a running total and a file.
--
-- $TARGET is its database, and $ROWS the number of ids. $STAGED stages the table, $PARTS makes the step partitioned,
-- and $FREEZE_AT names an id at whose write the process stops itself.

local rebatch = require "rebatch"

local rows, parts = tonumber(os.getenv "ROWS"), tonumber(os.getenv "PARTS" or "")
local freeze_at = tonumber(os.getenv "FREEZE_AT" or "")

local function ids(state, ctx)
  local range = ctx.partition or { from = 1, to = rows }
  for id = state.next or range.from, range.to do
    state.next = id + 1
    coroutine.yield { id = id }
  end
end

local function add_up(items, ctx)
  ctx.db:exec("UPDATE total SET n = n + ?", #items)
  for _, item in ipairs(items) do
    if item.id == freeze_at then
      os.execute "kill -STOP $PPID"
    end
  end
end

local function output_path(ctx)
  return ("ids-%d.csv"):format(ctx.partition and ctx.partition.from or 1)
end

return rebatch.job {
  name = "import",
  database = os.getenv "TARGET",
  steps = {
    { name = "schema",
      tasklet = rebatch.tasklets.sql "CREATE TABLE IF NOT EXISTS total (n BIGINT); INSERT INTO total VALUES (0)" },
    { name = "load",
      chunk = 10,
      partition = parts and rebatch.partitions.range { from = 1, to = rows, parts = parts },
      workers = parts and 2,
      reader = rebatch.readers.generator(ids),
      -- The total comes first, so that the table is created in a transaction that has written.
      writer = rebatch.writers.all {
        add_up,
        rebatch.writers.table { name = "ids", create = true, staged = os.getenv "STAGED" ~= nil },
        rebatch.writers.csv { path = output_path, columns = { "id" }, header = false },
      } },
  },
}

-- The job that the specs interrupt. It copies ids to a table with no key, a running total and a file.
--
-- $TARGET is its database, if that is not the repository. $ROWS is the number of ids, $PARTS makes
-- it partitioned, and $FREEZE_AT names an id at whose write the process stops itself.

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
  for _, item in ipairs(items) do
    if item.id == freeze_at then
      ctx.db:exec "UPDATE total SET n = n"
      os.execute "kill -STOP $PPID"
    end
  end
  ctx.db:exec("UPDATE total SET n = n + ?", #items)
end

local function output_path(ctx)
  return ("ids-%d.csv"):format(ctx.partition and ctx.partition.from or 1)
end

return rebatch.job {
  name = "import",
  database = os.getenv "TARGET",
  steps = {
    { name = "schema",
      tasklet = rebatch.tasklets.sql "CREATE TABLE ids(id bigint); CREATE TABLE total AS SELECT 0 AS n" },
    { name = "load",
      chunk = 10,
      partition = parts and rebatch.partitions.range { from = 1, to = rows, parts = parts },
      workers = parts and 2,
      reader = rebatch.readers.generator(ids),
      writer = rebatch.writers.all {
        rebatch.writers.table { name = "ids" },
        add_up,
        rebatch.writers.csv { path = output_path, columns = { "id" }, header = false },
      } },
  },
}

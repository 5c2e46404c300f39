-- A job whose steps have a database of their own. Like the dumps that have it half finished, it must never be
-- brought up to date.

local rebatch = require "rebatch"

-- With `fail`, it fails at the fifth row, when three are written and one is rejected.
return function(database)
  return rebatch.job {
    name = "copy",
    params = { fail = { type = "boolean", default = false, identifying = false } },
    steps = {
      { name = "schema", database = database, tasklet = rebatch.tasklets.sql [[
          CREATE TABLE source (price NUMERIC, id INTEGER);
          INSERT INTO source VALUES (0.1, 1), (0.1, 2), (0.25, 3), (0.3, 4), (0.3, 5), (7, 6), (10, 7);
          CREATE TABLE copied (id INTEGER CHECK (id <> 2))]] },
      { name = "copy", database = database, chunk = 2, skip = { on = { "constraint" } },
        reader = rebatch.readers.sql { query = "SELECT * FROM source", key = { "price", "id" } },
        processor = function(row, ctx)
          assert(not ctx.params.fail or row.id ~= 5, "failed on purpose")
          return { id = row.id }
        end,
        writer = rebatch.writers.table { name = "copied" } },
    },
  }
end

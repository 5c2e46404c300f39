-- Decimals in state and totals, a transform with `fields`, a row that the committing thread skips, and a
-- list of files that is kept in rebatch_entry.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

local CENT = rebatch.decimal "0.01"
local COPIES = { [3] = 2, [4] = 0 }

return common.job("typed-rows", {
  { name = "schema",
    tasklet = rebatch.tasklets.sql [[
      CREATE TABLE prices(id INTEGER CHECK (id <> 2), name TEXT, amount INTEGER, price DECIMAL TEXT);
      CREATE VIEW items AS SELECT id, name || ' ' || price AS name, amount FROM prices]] },
  { name = "load",
    chunk = 3,
    overlap = true,
    fields = { "id", "amount" },
    skip = { on = { "constraint" } },
    reader = rebatch.readers.files {
      glob = function(ctx) return ctx.params.input .. ".[0-9][0-9]" end,
      reader = function(path) return common.reader(path) end,
    },
    processor = rebatch.component {
      transform = function(_, row, emit, ctx)
        row.price = row.amount * CENT
        ctx.job_state.sum = (ctx.job_state.sum or 0) + row.price
        for _ = 1, COPIES[row.id] or 1 do
          emit(row)
        end
      end,
      finish = function(_, emit, ctx) emit { id = 0, name = "sum", amount = 0, price = ctx.job_state.sum } end,
    },
    writer = rebatch.writers.table { name = "prices" } },
  { name = "export",
    chunk = 4,
    reader = rebatch.readers.sql { query = "SELECT rowid AS n, * FROM prices", key = { "id", "n" }, exact = true },
    writer = rebatch.writers.csv { path = "out.csv", columns = { "id", "price" }, totals = { "price" },
      footer = function(part) return { "total", part.totals.price } end } },
})

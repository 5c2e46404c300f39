-- What the crash jobs share. No table has a unique key, so that nothing hides a repeated row.

local rebatch = require "rebatch"

local common = {}

function common.job(name, steps)
  return rebatch.job {
    name = name,
    params = { database = "string", input = "string" },
    database = rebatch.param "database",
    steps = steps,
  }
end

function common.reader(path)
  return rebatch.readers.csv {
    path = path or rebatch.param "input",
    columns = { id = "integer", name = "string", amount = "integer" },
  }
end

common.schema = {
  name = "schema",
  tasklet = rebatch.tasklets.sql [[
    CREATE TABLE items(id INTEGER, name TEXT, amount INTEGER CHECK (amount < 1000));
    CREATE TABLE notes(id INTEGER, name TEXT, amount INTEGER)]],
}

function common.note(ctx, id, name, amount)
  ctx.db:exec("INSERT INTO notes VALUES (?, ?, ?)", id, name, amount)
end

return common

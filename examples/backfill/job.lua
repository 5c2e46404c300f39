-- Fills a new column in a live database, a little at a time. With a deadline it stops after the
-- current chunk, with exit status 3, and the same command goes on from there.
--
--   sqlite3 app.db < seed.sql
--   rebatch run job.lua database=app.db --deadline 0.1

local rebatch = require "rebatch"

return rebatch.job {
  name = "backfill-domains",
  strict = true,
  params = { database = { type = "string", help = "the application's SQLite file" } },
  database = rebatch.param "database", -- the checkpoint commits there, with the rows
  steps = {
    { name = "fill",
      chunk = 500,
      pause = 0.02, -- leaves the application room for its own writes

      -- Paging is by key, so none is passed over as filled rows drop out of the query.
      reader = rebatch.readers.sql { query = "SELECT id, email FROM users WHERE domain IS NULL", key = "id" },

      processor = function(user)
        user.domain = user.email:lower():match "@([^@]+)$"
        return user.domain and user
      end,

      -- The application may have changed the row since it was read; then its value stands.
      writer = rebatch.writers.sql [[
        UPDATE users SET domain = :domain WHERE id = :id AND email = :email AND domain IS NULL]] },
  },
}

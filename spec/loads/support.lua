-- What the specs of staged tables and inboxes share.

local loads = {}

loads.NEXT = { next = true }

-- The names of the work tables that are there.
function loads.work_tables(world, location)
  return world.column(({
    sqlite = "SELECT name AS v FROM sqlite_master WHERE name GLOB '_rebatch_*'",
    postgresql = "SELECT relname::text AS v FROM pg_class WHERE relnamespace = current_schema()::regnamespace"
      .. " AND starts_with(relname, '_rebatch_')",
    mysql = "SELECT table_name AS v FROM information_schema.tables WHERE table_schema = database()"
      .. " AND left(table_name, 9) = '_rebatch_'",
  })[world.dialect], location)
end

-- Each row of `orders` as its columns' text with colons between, in order. A NULL is a dash.
function loads.rows(world, columns, location)
  local expression = columns:gsub("[%w_]+", "coalesce(CAST(%0 AS TEXT), '-')"):gsub("%), coal", ") || ':' || coal")
  return world.column(("SELECT %s AS v FROM orders ORDER BY 1"):format(expression), location)
end

return loads

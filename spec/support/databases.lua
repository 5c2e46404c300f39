-- Runs one source of specs on SQLite and, where $REBATCH_TEST_POSTGRES names a server, on PostgreSQL.
-- Those that need only a step's database can run on MySQL too.

local busted = require "busted"
local mysql = require "spec.mysql.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local databases = {}

local SERVER = os.getenv "REBATCH_TEST_POSTGRES"
local schemas_made = 0

local function psql(sql)
  local result = support.run { "env", "-u", "LD_PRELOAD", "psql", "-qX", "-v", "ON_ERROR_STOP=1", "-c", sql, SERVER }
  assert(result.status == 0, result.err)
end

-- A schema is as good as a database here, and far quicker to make.
local function postgresql(made)
  schemas_made = schemas_made + 1
  local schema = ("spec_%d_%d_%d"):format(os.time(), math.random(1 << 30), schemas_made)
  psql("CREATE SCHEMA " .. schema)
  made[#made + 1] = schema
  return ("%s%soptions=-csearch_path%%3D%s"):format(SERVER, SERVER:find "?" and "&" or "?", schema)
end

-- Calls `define(world)` inside a describe block for each database. In each spec:
--   world.dialect       "sqlite" or "postgresql"
--   world.location      that of a fresh repository, and world.repo is open on it
--   world.database      where a step writes unless it says otherwise: the same
--   world.another()     the location of another empty database
--   world.exec(sql [, location])    runs a script, outside any job
--   world.column(sql [, location])  the values of a query's column "v", as a list
-- With `in_memory`, SQLite's repository is no file, and only world.repo reaches it.
function databases.each(title, define, in_memory)
  for _, dialect in ipairs { "sqlite", "postgresql" } do
    busted.describe(("%s, on #%s"):format(title, dialect), function()
      if dialect == "postgresql" and not SERVER then
        return busted.pending "needs a PostgreSQL server, in $REBATCH_TEST_POSTGRES"
      end
      local world, made = { dialect = dialect }, {}
      support.in_scratch_folder()

      function world.another()
        if dialect == "postgresql" then
          return postgresql(made)
        end
        made[#made + 1] = ("db%d.sqlite"):format(#made + 1)
        return made[#made]
      end

      function world.exec(sql, location)
        local scratch <close> = assert(rebatch.open ":memory:")
        assert(scratch:run(rebatch.job {
          name = "setup",
          steps = { { name = "sql", database = location or world.location, tasklet = rebatch.tasklets.sql(sql) } },
        }))
      end

      function world.column(sql, location)
        local repo <close> = assert(rebatch.open(location or world.location, { create = false }))
        local values = {}
        for index, row in ipairs(repo:query(sql)) do
          values[index] = row.v
        end
        return values
      end

      busted.before_each(function()
        made = {}
        world.location = in_memory and dialect == "sqlite" and ":memory:" or world.another()
        world.database, world.repo = world.location, assert(rebatch.open(world.location))
      end)
      busted.after_each(function()
        world.repo:close()
        if dialect == "postgresql" then
          psql("DROP SCHEMA " .. table.concat(made, ", ") .. " CASCADE")
        end
      end)
      define(world)
    end)
  end
end

-- The same, and also on MySQL, where world.database is on the server and the repository is SQLite's.
function databases.all(title, define, in_memory)
  databases.each(title, define, in_memory)
  mysql.with_world(title .. ", on MySQL", define, in_memory)
end

return databases

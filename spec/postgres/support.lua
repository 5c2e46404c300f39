-- Databases and servers for the PostgreSQL specs. psql is the witness, so that no result rests on
-- the driver's own word.

local busted = require "busted"
local support = require "spec.support"

local postgres = {}

postgres.server_url = os.getenv "REBATCH_TEST_POSTGRES"

-- Like busted's `describe`, but its specs are left out where there is no server.
function postgres.describe(name, specs)
  if postgres.server_url then
    busted.describe(name .. " (#postgresql)", specs)
  else
    busted.pending "PostgreSQL's own specs, which `make test-postgres` runs"
  end
end

-- Returns the rows as lines, with | between fields.
function postgres.psql(url, sql)
  local result = support.run { "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-c", sql, url }
  assert(result.status == 0, result.err)
  return (result.out:gsub("\n$", ""))
end

function postgres.with_option(url, option)
  return url .. (url:find "?" and "&" or "?") .. option
end

local created = 0

function postgres.unique_name()
  created = created + 1
  return ("rebatch_spec_%x_%d"):format(math.random(0) ~ os.time(), created)
end

-- Gives each spec of the enclosing block a scratch folder, and an empty schema that `home.url` leads to.
function postgres.in_scratch_schema()
  local home = {}
  local schemas
  function home.another()
    local schema = postgres.unique_name()
    schemas[#schemas + 1] = schema
    postgres.psql(postgres.server_url, "CREATE SCHEMA " .. schema)
    return postgres.with_option(postgres.server_url, "options=-csearch_path%3D" .. schema), schema
  end
  function home.psql(sql)
    return postgres.psql(home.url, sql)
  end
  support.in_scratch_folder()
  busted.before_each(function()
    schemas = {}
    home.url, home.schema = home.another()
  end)
  busted.after_each(function()
    postgres.psql(postgres.server_url, "SET lock_timeout = '10s'; DROP SCHEMA " .. table.concat(schemas, ", ")
      .. " CASCADE")
  end)
  return home
end

-- Holds a transaction open in a session named `name`, until the returned function is called.
function postgres.hold(url, name, sql)
  local holder = support.spawn { "psql", "-Xq", "-c", "BEGIN", "-c", sql, "-c", "SELECT pg_sleep(60)",
    postgres.with_option(url, "application_name=" .. name) }
  local session = ("FROM pg_stat_activity WHERE application_name = '%s'"):format(name)
  support.wait_for("the lock to be taken", function()
    return postgres.psql(url, "SELECT wait_event " .. session) == "PgSleep"
  end)
  return function()
    postgres.psql(url, "SELECT pg_terminate_backend(pid) " .. session)
    holder.wait()
  end
end

-- A server that a spec may crash: { url, folder, crash(), start(), remove() }.
function postgres.own_server()
  local function control(...)
    local result = support.run { support.root .. "/spec/postgres/server", ... }
    assert(result.status == 0, result.err)
    return result.out:match "[^\n]*"
  end
  local server = { folder = control "create" }
  server.url = support.read(server.folder .. "/url"):match "[^\n]+"
  for _, action in ipairs { "crash", "start", "remove" } do
    server[action] = function() control(action, server.folder) end
  end
  return server
end

return postgres

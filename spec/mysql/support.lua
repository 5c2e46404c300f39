-- Databases and servers for the MySQL specs. The server's own client is the witness, so that no result rests on the
-- driver's word.

local database = require "rebatch.db"
local rebatch = require "rebatch"
local support = require "spec.support"

local mysql = {}

-- The benchmark uses this file too, and has no busted.
local function busted()
  return require "busted"
end

mysql.server_url = os.getenv "REBATCH_TEST_MYSQL"

-- Like busted's `describe`, but its specs are left out where there is no server.
function mysql.describe(name, specs)
  busted().describe(name .. " #mysql", function()
    if not mysql.server_url then
      return busted().pending "needs a MySQL server, which `make test-servers` starts"
    end
    specs()
  end)
end

-- The words that start the client.
function mysql.command(url, sql)
  local user, password, host, port, name = url:match "^%a+://([^:]+):([^@]*)@([^:]+):(%d+)/([^?]+)"
  return { "env", "-u", "LD_PRELOAD", "MYSQL_PWD=" .. password, "mariadb", "--no-defaults", "--protocol=tcp", "-h",
    host, "-P", port, "-u", user, "--default-character-set=utf8mb4", "--local-infile", "-NBrne",
    "SET time_zone = '+00:00', sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES';" .. sql,
    name }
end

-- Returns the rows as lines, with | between fields.
function mysql.client(url, sql)
  local result = support.run(mysql.command(url, sql))
  assert(result.status == 0, result.err)
  return (result.out:gsub("\n$", ""):gsub("\t", "|"))
end

local is_mariadb

function mysql.is_mariadb()
  if is_mariadb == nil then
    is_mariadb = mysql.client(mysql.server_url, "SELECT version()"):find "MariaDB" ~= nil
  end
  return is_mariadb
end

local created = 0

function mysql.unique_name()
  created = created + 1
  return ("spec_%x_%d"):format(math.random(0) ~ tonumber(support.read "/proc/self/stat":match "%d+"), created)
end

-- Gives each spec of the enclosing block a scratch folder, and an empty database that `home.url` leads to.
function mysql.in_scratch_database(options)
  local home, made = {}, nil
  function home.another()
    local name = mysql.unique_name()
    made[#made + 1] = ("DROP DATABASE %s;"):format(name)
    mysql.client(mysql.server_url, ("CREATE DATABASE %s %s"):format(name, options and options() or "CHARSET utf8mb4"))
    return (mysql.server_url:gsub("/[^/]*$", "/" .. name)), name
  end
  function home.sql(sql)
    return mysql.client(home.url, sql)
  end
  support.in_scratch_folder()
  busted().before_each(function()
    made = {}
    home.url, home.name = home.another()
  end)
  busted().after_each(function()
    mysql.client(mysql.server_url, "SET lock_wait_timeout = 10;" .. table.concat(made))
  end)
  return home
end

-- The shared specs set their tables up in the SQL that SQLite and PostgreSQL have in common.
local SPELLINGS = {
  { "AS TEXT%)", "AS CHAR)" }, { "%f[%w]TEXT%f[%W]", "VARCHAR(255)" }, { "%f[%w]TIMESTAMP%f[%W]", "DATETIME(6)" },
  { "TIMESTAMPTZ", "TIMESTAMP(6)" }, { "%f[%w]SERIAL", "BIGINT AUTO_INCREMENT" },
  { "(%f[%w]NUMERIC)%f[^%w(]", "%1(50, 20)" },
  { "ON CONFLICT %b() DO UPDATE SET", "ON DUPLICATE KEY UPDATE" }, { "excluded%.([%w_]+)", "VALUES(%1)" },
}

local function respell(sql)
  for _, spelling in ipairs(SPELLINGS) do
    sql = sql:gsub(spelling[1], spelling[2])
  end
  return sql
end

local function query(url, sql, ...)
  local db <close> = database.connect_to_source(url)
  sql = respell(sql):gsub("^SELECT (.*||.-) AS v", function(parts) return ("SELECT concat(%s) AS v")
    :format((parts:gsub(" || ", ", "))) end)
  return db:query(sql, ...)
end

local function send_to(url, steps)
  for _, step in ipairs(steps) do
    step.database = step.database or url
    for _, branch in ipairs(step.branches or {}) do
      send_to(url, branch)
    end
  end
end

-- The world of spec/support/databases.lua. Its `repo` sends steps and queries to world.database.
function mysql.with_world(title, define, in_memory)
  mysql.describe(title, function()
    local home = mysql.in_scratch_database(function()
      return "COLLATE " .. (mysql.is_mariadb() and "utf8mb4_nopad_bin" or "utf8mb4_0900_bin")
    end)
    local world = { dialect = "mysql", location = in_memory and ":memory:" or "repository.sqlite" }

    function world.another()
      return (home.another())
    end

    function world.exec(sql, location)
      mysql.client(location or home.url, respell(sql))
    end

    function world.column(sql, location)
      local values = {}
      for index, row in ipairs(query(location or home.url, sql)) do
        values[index] = row.v
      end
      return values
    end

    busted().before_each(function()
      local repo = assert(rebatch.open(world.location))
      local run = repo.run
      function repo.run(_, job, ...)
        send_to(home.url, job.steps)
        return run(repo, job, ...)
      end
      function repo.query(_, ...)
        return query(home.url, ...)
      end
      world.repo, world.database = repo, home.url
    end)
    busted().after_each(function() world.repo:close() end)
    define(world)
  end)
end

-- A server that a spec may crash: { url, folder, crash(), start(), remove() }.
function mysql.own_server(...)
  local function control(...)
    local result = support.run { support.root .. "/spec/mysql/server", ... }
    assert(result.status == 0, result.err)
    return result.out:match "[^\n]*"
  end
  local server = { folder = control("create", ...) }
  server.url = support.read(server.folder .. "/url"):match "[^\n]+"
  for _, action in ipairs { "crash", "start", "remove" } do
    server[action] = function() control(action, server.folder) end
  end
  return server
end

return mysql

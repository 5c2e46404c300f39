local jobs = require "spec.support.jobs"
local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"
local socket = require "socket"
local support = require "spec.support"

postgres.describe("a session with PostgreSQL", function()
  local home = postgres.in_scratch_schema()
  local helpers = {}

  local function start(words)
    helpers[#helpers + 1] = support.spawn(words)
  end

  after_each(function()
    for _, helper in ipairs(helpers) do
      helper.signal "KILL"
      helper.wait()
    end
    helpers = {}
  end)

  local function read_one(url, query)
    return rebatch.preview(rebatch.readers.sql { database = url, query = query, key = "v" })[1].v
  end

  local function copy_numbers(url)
    local repo <close> = assert(rebatch.open(url))
    assert(repo:run(jobs.of({ name = "make", tasklet = rebatch.tasklets.sql(jobs.SEEN) },
      { name = "copy", chunk = 3, reader = jobs.numbers(10), writer = jobs.insert })))
    assert.equal("55", home.psql "SELECT sum(v) FROM seen")
  end

  it("has the settings of a step's URL for that step alone, and those of a source's for the source", function()
    local ZONE, zones = "SELECT current_setting('TimeZone') AS v", {}
    local tokyo = home.url .. "%20-cTimeZone%3DAsia/Tokyo"
    local function note(ctx) zones[#zones + 1] = ctx.db:value(ZONE) end
    local repo <close> = assert(rebatch.open(home.url .. "%20-cTimeZone%3DEurope/Oslo"))
    assert(repo:run(jobs.of({ name = "own", database = tokyo, tasklet = note },
      { name = "source", reader = rebatch.readers.sql { database = tokyo, query = ZONE, key = "v" },
        writer = function(items, ctx)
          zones[#zones + 1] = items[1].v
          note(ctx)
        end })))
    assert.same({ "Asia/Tokyo", "Asia/Tokyo", "Europe/Oslo" }, zones)
  end)

  it("follows the search path of a step's URL, though that leads to the repository too", function()
    local _, tenant = home.another()
    home.psql(("CREATE TABLE t(v int); CREATE TABLE %s.t(v int)"):format(tenant))
    local repo <close> = assert(rebatch.open(home.url))
    assert(repo:run(jobs.of(
      { name = "tenant", database = home.url:gsub(home.schema, tenant .. ",%0"),
        tasklet = rebatch.tasklets.sql("INSERT INTO t VALUES (?)", 1) },
      { name = "home", tasklet = rebatch.tasklets.sql("INSERT INTO t VALUES (?)", 2) })))
    assert.equal("1|2", home.psql(("SELECT * FROM %s.t AS a, t"):format(tenant)))
  end)

  it("needs no schema to read a source", function()
    assert.equal(1, read_one(home.url .. "_missing", "SELECT 1 AS v"))
  end)

  it("gives up connecting after $PGCONNECT_TIMEOUT", function()
    local silent = assert(socket.bind("127.0.0.1", 0))
    finally(function() silent:close() end)
    local url = ("postgresql://nobody:made-up@127.0.0.1:%d/none"):format(select(2, silent:getsockname()))
    local result = support.run { "timeout", "25", "env", "PGCONNECT_TIMEOUT=2", support.rebatch, "list", "--repo", url }
    assert.matches("timeout expired", result.err)
  end)

  it("does without client_connection_check_interval where the server refuses it, as on Windows", function()
    start { support.lua, support.root .. "/spec/support/proxy.lua", home.url:match ":(%d+)/", "port", 0, "windows" }
    support.wait_for("the proxy", function() return support.exists "port" end)
    local url = postgres.with_option(home.url:gsub(":%d+/", ":" .. support.read "port" .. "/", 1), "sslmode=disable")
    copy_numbers(url)
    assert.equal("0", read_one(url, "SELECT current_setting('client_connection_check_interval') AS v"))
  end)

  describe("through PgBouncer", function()
    local function pooled(mode)
      local user, password, host, port, name = home.url:match "://([^:]+):([^@]+)@([^:]+):(%d+)/([^?]+)"
      local probe = assert(socket.bind("127.0.0.1", 0))
      local _, own_port = probe:getsockname()
      probe:close()
      support.write("users", ('"%s" "%s"\n'):format(user, password))
      support.write("pool.ini", table.concat({
        "[databases]",
        ("pool = host=%s port=%s dbname=%s connect_query='SET search_path = %s'"):format(host, port, name, home.schema),
        "[pgbouncer]", "listen_addr = 127.0.0.1", "listen_port = " .. own_port, "unix_socket_dir =",
        "auth_type = plain", "auth_file = users", "pool_mode = " .. mode,
        "server_reset_query = SELECT pg_advisory_unlock_all(); DEALLOCATE ALL",
        support.run "id -u".out == "0\n" and "user = postgres" or "", -- it refuses to run as root
      }, "\n") .. "\n")
      start { "env", "-u", "LD_PRELOAD", "PATH=" .. os.getenv "PATH" .. ":/usr/sbin", "pgbouncer", "pool.ini" }
      local url = ("postgresql://%s:%s@127.0.0.1:%d/pool"):format(user, password, own_port)
      support.wait_for("PgBouncer", function() return pcall(postgres.psql, url, "SELECT") end)
      return url
    end

    it("runs a job in session mode", function()
      copy_numbers(pooled "session")
    end)

    it("is refused in transaction mode, where its locks would outlive it", function()
      local repo, err = rebatch.open(pooled "transaction")
      assert.is_nil(repo)
      assert.matches("connect directly, or set pool_mode = session", err.message)
    end)

    it("reads a source in transaction mode, again and again", function()
      local url = pooled "transaction"
      for _ = 1, 4 do
        local reader = rebatch.readers.sql {
          database = url, query = "SELECT generate_series(1, ?) AS v", args = { 1500 }, key = "v",
        }
        assert.equal(1500, #rebatch.preview(reader, 2000))
      end
    end)
  end)
end)

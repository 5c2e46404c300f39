local mysql = require "spec.mysql.support"
local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"
local support = require "spec.support"
local system = require "system"

mysql.describe("exactly once on MySQL", function()
  local JOB = support.root .. "/spec/mysql/import.lua"
  local background = {}

  -- This comes first, since a process that is left over may keep its database from being dropped.
  after_each(function()
    for process in pairs(background) do
      process.signal "KILL"
      process.wait()
    end
    background = {}
  end)
  local home = mysql.in_scratch_database()

  local function command(variables, ...)
    local words = { "env", "REBATCH_REPO=repo.db" }
    for name, value in pairs(variables) do
      words[#words + 1] = name .. "=" .. value
    end
    return table.move({ support.rebatch, ... }, 1, select("#", ...) + 1, #words + 1, words)
  end

  local function start(words)
    local process = support.spawn(words)
    background[process] = true
    return process
  end

  local function finish(process, signal)
    background[process] = nil
    if signal then
      process.signal(signal)
    end
    return process.wait()
  end

  local function resume(variables)
    local result = support.run(command(variables, "run", JOB, "--recover"))
    assert(result.status == 0 or result.status == 4, result.err)
  end

  local function assert_each_once(url, variables)
    local rows = variables.ROWS
    assert.equal(("%d|%d|1|%d|%d|1"):format(rows, rows, rows, rows), mysql.client(url, [[SELECT count(*),
      count(DISTINCT id), min(id), max(id), (SELECT max(n) FROM total), (SELECT count(*) FROM total) FROM ids]]))
    assert.equal(support.run { "seq", rows }.out, support.run "cat ids-*.csv | tr -d '\\r' | sort -n".out)
    local repo <close> = assert(rebatch.open(variables.REBATCH_REPO or "repo.db"))
    local last = repo:executions { limit = 1 }[1]
    assert.same({ "COMPLETED", rows }, { last.status, last.totals.load.written })
  end

  -- Waits until more ids than `count` are committed, and returns how many.
  local function wait_for_more(url, count)
    local witness <close> = require("rebatch.db").connect_to_source(url)
    return support.wait_for("a chunk to commit", function()
      local ok, total = pcall(witness.value, witness, "SELECT n FROM total")
      return ok and total and total > count and total
    end)
  end

  local function proxied(url, commit, when)
    os.remove "port"
    local proxy = start { support.lua, support.root .. "/spec/support/proxy.lua", url:match ":(%d+)/", "port",
      commit, when }
    support.wait_for("the proxy", function() return support.exists "port" end)
    return url:gsub(":%d+/", ":" .. support.read "port" .. "/", 1) .. "?ssl-mode=DISABLED", proxy
  end

  it("survives random kills", function()
    math.randomseed(8)
    local variables, stored, kills = { TARGET = home.url, ROWS = 1500 }, 0, 0
    while kills < 8 and stored < 1000 do
      local worker = start(command(variables, "run", JOB, "--recover"))
      wait_for_more(home.url, stored)
      system.sleep(math.random() * 0.005)
      kills = kills + (finish(worker, "KILL").status == 137 and 1 or 0)
      stored = tonumber(home.sql "SELECT n FROM total FOR UPDATE")
    end
    assert.is_true(kills >= 2)
    resume(variables)
    assert_each_once(home.url, variables)
  end)

  -- The COMMITs include the one before each definition, so the engine's tables are left half made too.
  for _, when in ipairs { "before", "after" } do
    it(("survives a connection dropped just %s each COMMIT of a staged load"):format(when), function()
      local commit = 0
      repeat
        commit = commit + 1
        support.run "rm -f repo.db* ids-*.csv"
        local direct = home.another()
        local url, proxy = proxied(direct, commit, when)
        local variables = { TARGET = url, ROWS = 20, STAGED = 1 }
        local first = support.run(command(variables, "run", JOB))
        if first.status ~= 0 then
          assert.matches("lost the connection", first.err)
          resume(variables)
        end
        assert_each_once(direct, variables)
        assert.not_matches("_rebatch_", mysql.client(direct, "SHOW TABLES"))
        finish(proxy, "TERM")
      until first.status == 0
      assert.is_true(commit > 12)
    end)
  end

  it("lets parts that run at once create one table", function()
    local variables = { TARGET = home.url, ROWS = 200, PARTS = 4 }
    resume(variables)
    assert_each_once(home.url, variables)
  end)

  it("loses no commit to a crash of the server", function()
    local server = mysql.own_server()
    finally(server.remove)
    local variables, stored = { TARGET = server.url, ROWS = 2000 }, 0
    for _ = 1, 2 do
      local worker = start(command(variables, "run", JOB))
      stored = wait_for_more(server.url, stored + 50)
      server.crash()
      local result = finish(worker)
      assert.equal(1, result.status)
      assert.matches("lost the connection", result.err)
      server.start()
      local survived = tonumber(mysql.client(server.url, "SELECT count(*) FROM ids"))
      assert.is_true(survived >= stored)
      stored = survived
    end
    resume(variables)
    assert_each_once(server.url, variables)
  end)

  it("ends the statement of a dead worker, which the server would let run on", function()
    support.write("slow.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "slow", database = os.getenv "TARGET", steps = { { name = "count",
        tasklet = rebatch.tasklets.sql("UPDATE t SET n = n + 1 + benchmark(?, md5(n))",
          tonumber(os.getenv "WORK")) } } }]])
    home.sql "CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (0)"
    local function running()
      return home.sql [[SELECT count(*) FROM information_schema.processlist
        WHERE db = database() AND info LIKE 'UPDATE t%']]
    end
    local worker = start(command({ TARGET = home.url, WORK = 1 << 28 }, "run", "slow.lua"))
    support.wait_for("the statement to start", function() return running() == "1" end)
    finish(worker, "KILL")
    assert.equal("1", running())
    assert.equal(0, support.run(command({ TARGET = home.url, WORK = 1 }, "run", "slow.lua", "--recover")).status)
    assert.same({ "0", "1" }, { running(), home.sql "SELECT n FROM t" })
  end)

  it("fences a worker whose checkpoint another has claimed", function()
    home.sql "CREATE TABLE t (n BIGINT)"
    local repo <close> = assert(rebatch.open "repo.db")
    local _, err = repo:run(rebatch.job { name = "j", database = home.url, steps = { { name = "s", chunk = 1,
      overlap = false, reader = rebatch.readers.list { 1, 2 }, writer = rebatch.writers.table { name = "t" },
      processor = function(n)
        local _ = n == 2 and home.sql "UPDATE rebatch_checkpoint SET token = token + 1"
        return { n = n }
      end } } })
    assert.same({ "fenced", "1" }, { err.kind, home.sql "SELECT n FROM t" })
  end)

  -- Only a PostgreSQL repository lets a worker be replaced while it lives.
  describe("after a forced recovery", function()
    if not postgres.server_url then
      return pending "needs a PostgreSQL server, in $REBATCH_TEST_POSTGRES"
    end
    local repository = postgres.in_scratch_schema()

    local function freeze(variables, id)
      variables.FREEZE_AT = id
      local worker = start(command(variables, "run", JOB))
      variables.FREEZE_AT = nil
      support.wait_for("the worker to freeze", function()
        return support.run { "ps", "-o", "stat=", "-p", worker.pid }.out:find "^T"
      end)
      return worker
    end

    local function take_over(variables)
      local forced = support.run(command(variables, "recover", 1, "--force", "--reason", "host lost"))
      assert(forced.status == 0, forced.err)
    end

    it("a frozen worker holds nobody up, and changes nothing when it wakes beside its successor", function()
      local variables = { REBATCH_REPO = repository.url, TARGET = home.url, ROWS = 100 }
      local old = freeze(variables, 35)
      take_over(variables)
      local new = freeze(variables, 75)
      assert.is_not.equal(0, finish(old, "CONT").status)
      assert.equal(0, finish(new, "CONT").status)
      assert_each_once(home.url, variables)
    end)

    it("a frozen worker that wakes before any successor commits nothing", function()
      local variables = { REBATCH_REPO = repository.url, TARGET = home.url, ROWS = 100 }
      local old = freeze(variables, 35)
      take_over(variables)
      assert.is_not.equal(0, finish(old, "CONT").status)
      assert.equal("30", home.sql "SELECT count(*) FROM ids")
      resume(variables)
      assert_each_once(home.url, variables)
    end)
  end)
end)

local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"
local support = require "spec.support"
local system = require "system"

postgres.describe("exactly once on PostgreSQL", function()
  local JOB = support.root .. "/spec/postgres/import.lua"
  local background = {}

  -- This comes first, since a process that is left over may keep its schema from being dropped.
  after_each(function()
    for process in pairs(background) do
      process.signal "KILL"
      process.wait()
    end
    background = {}
  end)
  local home = postgres.in_scratch_schema()

  -- Where the repository and the rows go, given the URL that is under test.
  local LAYOUTS = {
    ["as repository and target"] = function(url) return { REBATCH_REPO = url } end,
    ["as the target of a SQLite repository"] = function(url)
      return { REBATCH_REPO = "repo.db", TARGET = url }
    end,
    ["as the target of another PostgreSQL repository"] = function(url)
      return { REBATCH_REPO = home.another(), TARGET = url }
    end,
  }

  local function command(variables, ...)
    local words = { "env" }
    for name, value in pairs(variables) do
      words[#words + 1] = name .. "=" .. value
    end
    return table.move({ support.rebatch, ... }, 1, select("#", ...) + 1, #words + 1, words)
  end

  local function with(variables, more)
    for name, value in pairs(variables) do
      more[name] = more[name] or value
    end
    return more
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

  -- The server drops a dead worker's lock a moment after its death.
  local function resume(variables)
    local result = support.wait_for("the old session to end", function()
      local result = support.run(command(variables, "run", JOB, "--recover"))
      return result.status ~= 5 and result
    end)
    assert(result.status == 0 or result.status == 4, result.err)
  end

  local function assert_each_once(url, variables)
    local rows = variables.ROWS
    assert.equal(("%d|%d|1|%d|%d"):format(rows, rows, rows, rows),
      postgres.psql(url, "SELECT count(*), count(DISTINCT id), min(id), max(id), (TABLE total) FROM ids"))
    assert.equal(support.run { "seq", rows }.out, support.run "cat ids-*.csv | tr -d '\\r' | sort -n".out)
    local repo <close> = assert(rebatch.open(variables.REBATCH_REPO))
    local last = repo:executions { limit = 1 }[1]
    assert.same({ "COMPLETED", rows }, { last.status, last.totals.load.written })
  end

  -- Waits until more ids than `count` are stored, and returns how many.
  local function wait_for_more(url, count)
    local witness <close> = assert(rebatch.open(url, { create = false }))
    return support.wait_for("a chunk to commit", function()
      local ok, rows = pcall(witness.query, witness, "SELECT count(*) AS n FROM ids")
      return ok and rows and rows[1].n > count and rows[1].n
    end)
  end

  local function proxied(url, commit, when)
    os.remove "port"
    local proxy = start { support.lua, support.root .. "/spec/support/proxy.lua", url:match ":(%d+)/", "port",
      commit, when }
    support.wait_for("the proxy", function() return support.exists "port" end)
    local through = url:gsub(":%d+/", ":" .. support.read "port" .. "/", 1)
    return postgres.with_option(through, "sslmode=disable"), proxy
  end

  for layout, place in pairs(LAYOUTS) do
    it("survives random kills " .. layout, function()
      math.randomseed(8)
      local variables = with(place(home.url), { ROWS = 3000 })
      local stored, kills = 0, 0
      while kills < 8 and stored < 2000 do
        local worker = start(command(variables, "run", JOB, "--recover"))
        wait_for_more(home.url, stored)
        system.sleep(math.random() * 0.005)
        kills = kills + (finish(worker, "KILL").status == 137 and 1 or 0)
        support.wait_for("the old session to end", function()
          return home.psql(("SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'rebatch pid %d %%'")
            :format(worker.pid)) == "0"
        end)
        stored = tonumber(home.psql "SELECT count(*) FROM ids")
      end
      assert.is_true(kills >= 2)
      resume(variables)
      assert_each_once(home.url, variables)
    end)
  end

  for _, layout in ipairs { "as repository and target", "as the target of a SQLite repository" } do
    for _, when in ipairs { "before", "after" } do
      it(("survives a connection dropped just %s each COMMIT, %s"):format(when, layout), function()
        local commit = 0
        repeat
          commit = commit + 1
          support.run "rm -f repo.db* ids-*.csv"
          local direct = home.another()
          local url, proxy = proxied(direct, commit, when)
          local variables = with(LAYOUTS[layout](url), { ROWS = 20 })
          local first = support.run(command(variables, "run", JOB))
          if first.status ~= 0 then
            assert.matches("lost the connection", first.err)
            resume(variables)
          end
          assert_each_once(direct, variables)
          finish(proxy, "TERM")
        until first.status == 0
        assert.is_true(commit > 6)
      end)
    end
  end

  it("survives random kills of the workers of a partitioned step", function()
    math.randomseed(8)
    local variables = { REBATCH_REPO = home.url, ROWS = 4000, PARTS = 8 }
    local manager = start(command(variables, "run", JOB))
    local stored, kills = 0, 0
    while kills < 4 and stored < 1500 do
      stored = wait_for_more(home.url, stored)
      local workers = support.run { "ps", "-o", "pid=,args=", "--ppid", manager.pid }.out
      local pid = workers:match "(%d+) [^\n]* worker "
      system.sleep(math.random() * 0.01)
      kills = kills + (pid and support.run { "kill", "-KILL", pid }.status == 0 and 1 or 0)
    end
    local result = finish(manager)
    assert.equal(1, result.status)
    assert.matches("died", result.err)
    resume(variables)
    assert_each_once(home.url, variables)
  end)

  it("loses no commit to an immediate shutdown, though the server's default is not to wait", function()
    local server = postgres.own_server()
    finally(server.remove)
    postgres.psql(server.url, "ALTER SYSTEM SET synchronous_commit = off")
    postgres.psql(server.url, "ALTER SYSTEM SET wal_writer_delay = '10s'")
    postgres.psql(server.url, "SELECT pg_reload_conf()")
    -- This repository would notice a target that had gone back in time, and refuse it.
    local variables = { REBATCH_REPO = "repo.db", TARGET = server.url, ROWS = 5000 }
    local stored = 0
    for _ = 1, 2 do
      local worker = start(command(variables, "run", JOB))
      stored = wait_for_more(server.url, stored + 50)
      server.crash()
      local result = finish(worker)
      assert.equal(1, result.status)
      assert.matches("lost the connection", result.err)
      server.start()
      local survived = tonumber(postgres.psql(server.url, "SELECT count(*) FROM ids"))
      assert.is_true(survived >= stored)
      stored = survived
    end
    resume(variables)
    assert_each_once(server.url, variables)

    support.run "rm ids-*.csv"
    postgres.psql(server.url, "CREATE DATABASE both_roles")
    local url = server.url:gsub("/postgres$", "/both_roles")
    variables = { REBATCH_REPO = url, ROWS = 5000 }
    local worker = start(command(variables, "run", JOB))
    wait_for_more(url, 50)
    server.crash()
    assert.is_not.equal(0, finish(worker).status)
    server.start()
    assert.equal(6, support.run(command(variables, "run", JOB)).status)
    resume(variables)
    assert_each_once(url, variables)
  end)

  describe("after a forced recovery", function()
    local function freeze(variables, id)
      local worker = start(command(with(variables, { FREEZE_AT = id }), "run", JOB))
      support.wait_for("the worker to freeze", function()
        return support.run { "ps", "-o", "stat=", "-p", worker.pid }.out:find "^T"
      end)
      return worker
    end

    local function take_over(variables, id)
      assert.equal(5, support.run(command(variables, "recover", id)).status)
      local forced = support.run(command(variables, "recover", id, "--force", "--reason", "host lost"))
      assert(forced.status == 0, forced.err)
      local repo <close> = assert(rebatch.open(variables.REBATCH_REPO))
      local entry = table.remove(repo:audit(id))
      assert.same({ "force_recover", "host lost" }, { entry.action, entry.reason })
    end

    for _, layout in ipairs { "as repository and target", "as the target of another PostgreSQL repository" } do
      it("a frozen worker that wakes when all is done changes nothing, " .. layout, function()
        local variables = with(LAYOUTS[layout](home.url), { ROWS = 100 })
        local old = freeze(variables, 35)
        take_over(variables, 1)
        resume(variables)
        assert.is_not.equal(0, finish(old, "CONT").status)
        assert_each_once(home.url, variables)
      end)

      it("a frozen worker that wakes beside its successor changes nothing, " .. layout, function()
        local variables = with(LAYOUTS[layout](home.url), { ROWS = 100 })
        local old = freeze(variables, 35)
        take_over(variables, 1)
        local new = freeze(variables, 75)
        assert.is_not.equal(0, finish(old, "CONT").status)
        assert.equal(0, finish(new, "CONT").status)
        assert_each_once(home.url, variables)
      end)

      it("a host that was lost with the checkpoint's row locked blocks nobody, " .. layout, function()
        local url = proxied(home.url, layout == "as repository and target" and 14 or 9, "stall")
        local variables = with(LAYOUTS[layout](url), { ROWS = 200 })
        start(command(variables, "run", JOB))
        support.wait_for("the COMMIT to stall", function() return support.exists "stalled" end)
        assert.is_true(tonumber(home.psql "SELECT count(*) FROM ids") > 0)
        take_over(variables, 1)
        resume(variables)
        assert_each_once(home.url, variables)
      end)
    end
  end)

  it("notices a worker's death in the middle of a long statement", function()
    support.write("slow.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "slow", steps = {
        { name = "sleep", tasklet = rebatch.tasklets.sql "SELECT pg_sleep(600)" } } }]])
    local worker = start(command({ REBATCH_REPO = home.url }, "run", "slow.lua"))
    support.wait_for("the statement to start", function()
      return home.psql(("SELECT wait_event FROM pg_stat_activity WHERE application_name LIKE 'rebatch pid %d %%'")
        :format(worker.pid)) == "PgSleep"
    end)
    local repo <close> = assert(rebatch.open(home.url))
    assert.is_true(repo:execution(1).alive)
    finish(worker, "KILL")
    support.wait_for("the lock to be free", function() return not repo:execution(1).alive end)
    assert.is_true(assert(repo:recover(1)).recovered)
  end)

  it("lets one of many launches create the repository and do the work", function()
    local variables = { REBATCH_REPO = home.url, ROWS = 50 }
    local launches, winners = {}, 0
    for index = 1, 8 do
      launches[index] = start(command(variables, "run", JOB))
    end
    for _, launch in ipairs(launches) do
      local result = finish(launch)
      assert(result.status == 0 or result.status == 4 or result.status == 5, result.err)
      winners = winners + (result.status == 0 and 1 or 0)
    end
    assert.equal(1, winners)
    assert_each_once(home.url, variables)
  end)

  it("keeps apart the locks of two repositories in one database", function()
    local elsewhere = { REBATCH_REPO = home.another(), ROWS = 20, FREEZE_AT = 5 }
    local here = { REBATCH_REPO = home.url, ROWS = 20, FREEZE_AT = 5 }
    local workers = { start(command(elsewhere, "run", JOB)), start(command(here, "run", JOB)) }
    support.wait_for("both to freeze", function()
      return support.run { "ps", "-o", "stat=", "-p", workers[1].pid .. "," .. workers[2].pid }.out
        :find "^T[^\n]*\nT"
    end)
    assert.equal(0, support.run(command(elsewhere, "recover", 1, "--force")).status)
    assert.equal(5, support.run(command(here, "run", JOB, "--recover")).status)
    assert.equal(0, finish(workers[2], "CONT").status)
    assert_each_once(home.url, here)
  end)
end)

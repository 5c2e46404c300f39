local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"

databases.all("ctx.db", function(world)
  local count = 0
  local function run_tasklet(tasklet)
    count = count + 1
    return world.repo:run(rebatch.job { name = "job" .. count, steps = { { name = "s", tasklet = tasklet } } })
  end
  before_each(function() world.exec(jobs.SEEN) end)

  it("binds ? and :name, and reads NULL as nil", function()
    assert(run_tasklet(function(ctx)
      local db = ctx.db
      assert.equal(0, db:exec "CREATE TABLE t (i BIGINT, f DOUBLE PRECISION, s TEXT)")
      assert.equal(2, db:exec("INSERT INTO t VALUES (?, ?, ?), (?, ?, ?)", math.maxinteger, 0.1, "it's ? :a", 1, nil,
        rebatch.null))
      assert.same({ { i = 1 }, { i = math.maxinteger, f = 0.1, s = "it's ? :a" } },
        db:query "SELECT * FROM t ORDER BY i")
      assert.same({ i = 1, q = ":n?" },
        db:row("SELECT i, ':n?' AS q FROM t WHERE i = :n OR i = :n -- :x", { n = 1, f = print }))
      assert.is_nil(db:row "SELECT * FROM t WHERE i = 0")
      assert.equal("integer", math.type(db:value "SELECT count(*), 9 FROM t"))
      assert.equal(0, db:exec "UPDATE t SET i = 2 WHERE i = 0")
    end))
  end)

  it("refuses too few arguments, too many, and one that is no scalar", function()
    for _, arguments in ipairs { {}, { 1, 2 }, { print }, { {} } } do
      local failure = jobs.failure(run_tasklet(function(ctx)
        ctx.db:exec("INSERT INTO seen VALUES (?)", table.unpack(arguments))
      end))
      assert.equal("db", failure.kind)
    end
  end)

  it("lets readers and processors only query", function()
    local function write(ctx) ctx.db:exec "INSERT INTO seen VALUES (0)" end
    for number, step in ipairs {
      { reader = { read = function(_, ctx) write(ctx) end } },
      { reader = { read = function() end, update = function(_, _, ctx) write(ctx) end } },
      { processor = function(_, ctx) return ctx.db:query "INSERT INTO seen VALUES (0) RETURNING v" end },
    } do
      assert.equal("db", jobs.failure(world.repo:run(jobs.copy(step, { name = "job" .. number }))).kind)
    end
    assert.same({}, jobs.seen(world))
    assert.has_error(function() world.repo:query "DELETE FROM seen" end)
  end)

  local forbidden = {
    "COMMIT", "END", "ROLLBACK", "BEGIN", "SAVEPOINT a", "RELEASE rebatch", "SELECT 1; /* */ commit",
    "DELETE FROM rebatch_checkpoint", 'UPDATE "rebatch_execution" SET pid = 0', "DROP TABLE rebatch_audit",
    "ALTER TABLE rebatch_step RENAME TO other", "CREATE TEMP TABLE rebatch_checkpoint (x TEXT)",
    "CREATE INDEX mine ON rebatch_step (status)",
  }
  if world.dialect == "mysql" then
    table.move({
      "SET autocommit = 1", "SET @a = 1, @@session.sql_mode = ''", "LOCK TABLES seen WRITE", "TRUNCATE seen",
      "USE mysql",
      "/*!50000 COMMIT */", "# x\nCOMMIT", "SELECT 1--1; COMMIT", "DO release_all_locks()", "XA START 'a'",
      "UPDATE seen JOIN `rebatch_checkpoint` ON v = 1 SET token = 0", "LOAD DATA LOCAL INFILE 'a' INTO TABLE seen",
    }, 1, 12, #forbidden + 1, forbidden)
  elseif world.dialect == "sqlite" then
    table.move({
      "PRAGMA synchronous = OFF", "PRAGMA writable_schema = ON", "PRAGMA query_only = ON", "PRAGMA wal_checkpoint",
      "ATTACH 'other.db' AS other", "CREATE TRIGGER spy AFTER UPDATE ON rebatch_step BEGIN SELECT 1; END",
      "CREATE TRIGGER t AFTER INSERT ON seen BEGIN DELETE FROM rebatch_step; END; INSERT INTO seen VALUES (2)",
      "CREATE TEMP TABLE t (x); ALTER TABLE t RENAME TO rebatch_checkpoint",
    }, 1, 8, #forbidden + 1, forbidden)
  end
  it("lets no statement commit part of a chunk or alter the engine's tables", function()
    for _, sql in ipairs(forbidden) do
      local execution, err = run_tasklet(function(ctx)
        jobs.insert({ 1 }, ctx)
        ctx.db:exec(sql)
      end)
      assert.same({ sql, "db" }, { sql, not execution and err.execution.error.kind })
    end
    assert.same({}, jobs.seen(world))
  end)

  -- MySQL's own specs have a deadlock for this. It has no RETURNING, and no repository.
  local it_unless_mysql = world.dialect ~= "mysql" and it or function() end

  it_unless_mysql("fails the chunk if a writer swallows an error that ended the transaction", function()
    world.exec "CREATE TABLE once (v BIGINT PRIMARY KEY); INSERT INTO once VALUES (1)"
    local ends_it = ("INSERT %s INTO once VALUES (1)"):format(world.dialect == "sqlite" and "OR ROLLBACK" or "")
    jobs.failure(run_tasklet(function(ctx)
      jobs.insert({ 1 }, ctx)
      pcall(ctx.db.exec, ctx.db, ends_it)
      pcall(jobs.insert, { 2 }, ctx)
    end))
    assert.same({}, jobs.seen(world))
  end)

  it_unless_mysql("commits though only the first row of a RETURNING was wanted", function()
    assert(run_tasklet(function(ctx) ctx.db:value "INSERT INTO seen VALUES (1), (2) RETURNING v" end))
    assert.same({ 1, 2 }, jobs.seen(world))
  end)

  it("cannot be closed by a callback", function()
    assert(world.repo:run(jobs.of { name = "close", tasklet = function(ctx)
      ctx.db:close()
      assert.equal(1, ctx.db:value "SELECT 1")
    end }))
  end)

  it("expires with its step", function()
    local kept
    assert(run_tasklet(function(ctx) kept = ctx end))
    assert.matches("closed", tostring(select(2, pcall(jobs.insert, { 1 }, kept))))
    assert.has_error(function() kept:stop() end)
  end)

  it_unless_mysql("keeps an operator's action from committing the chunk that it is called in", function()
    local failed = jobs.refused("failed", run_tasklet(error)).execution
    assert.matches("transaction is open", jobs.failure(run_tasklet(function(ctx)
      jobs.insert({ 1 }, ctx)
      world.repo:abandon(failed.id)
    end)).message)
    assert.same({}, jobs.seen(world))
  end)

  if world.dialect == "sqlite" then
    it("allows full-text search, pragmas that report, and the user's own version", function()
      assert(run_tasklet(function(ctx)
        ctx.db:exec "CREATE VIRTUAL TABLE words USING fts5(w); INSERT INTO words VALUES ('a b')"
        ctx.db:exec "PRAGMA user_version = 7"
        assert.equal("a b", ctx.db:value "SELECT w FROM words WHERE words MATCH 'b'")
        assert.same({ "v", "wal", 2, 1 }, { ctx.db:row("PRAGMA table_info(seen)").name,
          ctx.db:value "PRAGMA journal_mode", ctx.db:value "PRAGMA synchronous", ctx.db:value "PRAGMA foreign_keys" })
      end))
      assert.equal(7, world.repo:query("PRAGMA user_version")[1].user_version)
    end)
  end
end)

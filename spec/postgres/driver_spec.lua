local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"

postgres.describe("SQL on PostgreSQL", function()
  local home = postgres.in_scratch_schema()
  local repo

  before_each(function()
    repo = assert(rebatch.open(home.url))
  end)
  after_each(function()
    repo:close()
  end)

  local function run(step)
    step.name = "only"
    return repo:run(rebatch.job { name = postgres.unique_name(), steps = { step } })
  end

  local function with_db(action)
    return run { tasklet = function(ctx) action(ctx.db) end }
  end

  local function failure(action)
    local execution, err = with_db(action)
    assert.is_nil(execution)
    return err.execution.error
  end

  local function value(sql, ...)
    return repo:query("SELECT " .. sql .. " AS v", ...)[1].v
  end

  describe("types", function()
    it("reads each as the Lua value nearest to it", function()
      local expected = {
        ["1::smallint"] = 1,
        ["(-9223372036854775808)::bigint"] = math.mininteger,
        ["3::float8"] = 3.0,
        ["0.1::float8 + 0.2"] = 0.1 + 0.2,
        ["'-Infinity'::real"] = -math.huge,
        ["12.00"] = 12,
        ["12.50"] = 12.5,
        ["9223372036854775808"] = 2.0 ^ 63,
        ["sum(9007199254740993::bigint)"] = 9007199254740993,
        ["false"] = false,
        ["'\\x00ff5c'::bytea"] = "\0\xff\\",
        ["'007'"] = "007",
        ["date '2024-02-29'"] = "2024-02-29",
      }
      for sql, wanted in pairs(expected) do
        assert.same({ [sql] = wanted }, { [sql] = value(sql) })
      end
      assert.is_nil(value "NULL")
    end)

    it("gives an argument back as it was, whatever the statement got before", function()
      for _, sent in ipairs { 1, "1", 1.0, true, math.maxinteger, 0.1, 5e-324, math.huge, "é'\\?", "" } do
        assert.same({ sent }, { value("?", sent) })
      end
    end)

    it("fits arguments to the SQL around them", function()
      assert.is_true(value("3 > ?", 2.5))
      assert.is_true(value("3 < ?", 1 << 40))
      assert.is_true(value("'5'::text = ?", 5))
      assert.equal("cd", value("substr('abcd', ?)", 3))
      assert.is_true(value("date '2024-01-02' > ?", "2024-01-01"))
      assert.is_true(value("(? IS NULL OR 'a' = ?)", "a", "a"))
      assert.is_true(value("(? IS NULL OR 1 = ?)", nil, nil))
    end)

    it("stores a whole float or a boolean as an integer, but never rounds", function()
      home.psql "CREATE TABLE t(n integer)"
      assert(with_db(function(db) db:exec("INSERT INTO t VALUES (?), (?)", 3.0, true) end))
      assert.equal("constraint", failure(function(db) db:exec("INSERT INTO t VALUES (?)", 2.5) end).kind)
      assert.equal("3\n1", home.psql "TABLE t")
    end)

    it("stores any bytes as bytea, and refuses to cut text at a NUL", function()
      home.psql "CREATE DOMAIN picture AS bytea; CREATE TABLE t(b bytea, p picture, s text)"
      assert(with_db(function(db) db:exec("INSERT INTO t(b, p) VALUES (?, ?)", "\\x41\0\xff", "\0\\") end))
      assert.equal("constraint", failure(function(db) db:exec("UPDATE t SET s = ?", "a\0b") end).kind)
      assert.equal("constraint", failure(function(db) db:exec("UPDATE t SET s = ?", "\xff") end).kind)
      assert.equal([[\x5c78343100ff|\x005c|]], home.psql "TABLE t")
    end)
  end)

  describe("statements", function()
    it("finds placeholders only in code", function()
      assert.equal("?:a?'?x",
        value([[/* ? /* ? */ ? */ '?:a' || $q$?$q$ || E'\'?' || :a::text]], { a = "x" }))
      assert.is_true(value [['{"k": 1}'::jsonb ? 'k']])
    end)

    it("says when the arguments are too few or too many", function()
      assert.matches("takes 1 argument", failure(function(db) db:value "SELECT 1 + ?" end).message)
      assert.matches("takes 1 argument", failure(function(db) db:value("SELECT ?", 1, 2) end).message)
    end)

    it("runs a script whose functions and rules hold semicolons", function()
      assert(run { tasklet = rebatch.tasklets.sql [[
        CREATE TABLE t(n integer); CREATE TABLE twice(n integer);;
        CREATE FUNCTION one() RETURNS integer LANGUAGE plpgsql AS $$ BEGIN RETURN 1; END $$;
        CREATE FUNCTION two() RETURNS integer BEGIN ATOMIC SELECT 0; SELECT CASE WHEN true THEN 2 END; END;
        CREATE RULE r AS ON INSERT TO t DO (INSERT INTO twice VALUES (1); INSERT INTO twice VALUES (2));
        INSERT INTO t VALUES (one() + two()) -- the end;
      ]] })
      assert.equal("3|2", home.psql "SELECT n, (SELECT count(*) FROM twice) FROM t")
    end)

    it("counts the rows changed, and none for a query", function()
      assert(with_db(function(db)
        assert.equal(0, db:exec "CREATE TABLE t(n integer)")
        assert.equal(3, db:exec "INSERT INTO t VALUES (1), (2), (3)")
        assert.equal(2, db:exec("DELETE FROM t WHERE n > ?", 1))
        assert.equal(0, db:exec "SELECT * FROM t")
      end))
    end)

    it("keeps a bounded number prepared, and reuses them", function()
      assert(with_db(function(db)
        for index = 1, 200 do
          assert.equal(index + 1, db:value(("SELECT %d + ?"):format(index), 1))
          db:value("SELECT 'again', ?", index)
        end
        assert.is_true(db:value "SELECT count(*) FROM pg_prepared_statements" <= 64)
        assert.equal(200, db:value [[SELECT generic_plans + custom_plans FROM pg_prepared_statements
          WHERE statement LIKE '%again%']])
      end))
    end)

    it("follows a table whose columns change, here or in another session", function()
      home.psql "CREATE TABLE t AS SELECT 1 AS a"
      local query = "SELECT * FROM t WHERE a = ?"
      assert.same({ { a = 1 } }, repo:query(query, 1))
      home.psql "ALTER TABLE t ADD b integer DEFAULT 2"
      assert.same({ { a = 1, b = 2 } }, repo:query(query, 1))
      assert(with_db(function(db)
        db:row(query, 1)
        db:exec "ALTER TABLE t DROP b"
        assert.same({ a = 1 }, db:row(query, 1))
      end))
    end)

    it("reports a lock that another session holds as busy", function()
      home.psql "CREATE TABLE t(n integer)"
      repo:close()
      repo = assert(rebatch.open(home.url, { busy_timeout = 0.1 }))
      finally(postgres.hold(home.url, home.schema, "LOCK t"))
      assert.equal("busy", failure(function(db) db:exec "INSERT INTO t VALUES (1)" end).kind)
    end)

    it("names the session that keeps the engine waiting", function()
      assert(with_db(function() end))
      repo:close()
      repo = assert(rebatch.open(home.url, { busy_timeout = 0.1 }))
      finally(postgres.hold(home.url, home.schema, "LOCK rebatch_execution IN EXCLUSIVE MODE"))
      local _, err = with_db(function() end)
      assert.matches("held by session %d+ %(" .. home.schema, tostring(err))
    end)
  end)

  describe("guards", function()
    before_each(function()
      home.psql "CREATE TABLE t(n integer UNIQUE)"
    end)

    local function refuses(statements, message)
      for _, sql in ipairs(statements) do
        local err = failure(function(db)
          db:exec "INSERT INTO t VALUES (1)"
          db:exec(sql)
        end)
        assert.matches(message, err.message)
        assert.same({ sql, 0 }, { sql, value "(SELECT count(*) FROM t)" })
      end
    end

    it("refuses to end the transaction", function()
      refuses({ "COMMIT", "commit and chain", "/* c */ END", "SELECT 1; COMMIT", "ROLLBACK", "ABORT", "BEGIN",
        "START TRANSACTION", "SAVEPOINT s", "RELEASE rebatch_mark", "PREPARE TRANSACTION 'x'" },
        "commits each transaction itself")
      refuses({ "DO $$ BEGIN COMMIT; END $$" }, "invalid transaction termination")
    end)

    it("refuses to change what commits and locks rest on", function()
      refuses({ "SET synchronous_commit = off", "SET LOCAL synchronous_commit TO off", "RESET ALL",
        "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "SET TRANSACTION READ ONLY", "DISCARD ALL",
        "DEALLOCATE ALL", "SET NAMES 'LATIN1'" }, "how rebatch commits")
      refuses({ "SELECT pg_advisory_unlock_all()" }, "shows the job to be alive")
      refuses({ "COPY t FROM STDIN", "COPY t TO STDOUT" }, "writers.table")
    end)

    it("refuses to alter the engine's tables, even through a view or a function", function()
      assert(with_db(function() end))
      home.psql [[CREATE VIEW v AS TABLE rebatch_checkpoint;
        CREATE FUNCTION tidy() RETURNS void LANGUAGE sql AS 'DELETE FROM rebatch_checkpoint']]
      refuses({ "DELETE FROM rebatch_checkpoint", "TRUNCATE rebatch_checkpoint", "DELETE FROM v",
        "SELECT tidy()", 'DROP TABLE t, "rebatch_checkpoint"', "ALTER TABLE t RENAME TO rebatch_t",
        "ALTER TABLE " .. home.schema .. ".REBATCH_checkpoint ADD x integer",
        "CREATE TEMP TABLE rebatch_checkpoint(x integer)",
        "CREATE TABLE u(id bigint REFERENCES rebatch_execution)" }, "are the engine's")
    end)

    it("lets a job read the engine's tables, and name a column as it likes", function()
      assert(run { tasklet = rebatch.tasklets.sql [[
        CREATE TABLE u(rebatch_id bigint); ALTER TABLE u ADD COLUMN rebatch_note text;
        CREATE VIEW history AS SELECT id FROM rebatch_execution;
        INSERT INTO u(rebatch_id) SELECT id FROM rebatch_execution]] })
      assert.equal("1", home.psql "SELECT count(*) FROM u JOIN history ON id = rebatch_id")
    end)

    it("keeps its own tables when a job changes the search path or hides them", function()
      local execution = assert(with_db(function(db)
        db:exec "DO $$ BEGIN CREATE TEMP TABLE rebatch_execution(x integer); END $$"
        db:exec "SET search_path = pg_catalog"
      end))
      assert.equal("COMPLETED", repo:execution(execution.id).status)
      assert.equal("COMPLETED", home.psql "SELECT status FROM rebatch_execution")
    end)

    it("keeps its own tables when a schema appears earlier on the search path", function()
      local execution = assert(with_db(function() end))
      repo:close()
      repo = assert(rebatch.open(home.another() .. "," .. home.schema))
      assert.equal("COMPLETED", repo:execution(execution.id).status)
    end)

    it("fails a chunk whose callback swallowed the error that ended its transaction", function()
      local err = failure(function(db)
        db:exec "INSERT INTO t VALUES (1)"
        assert.is_false(pcall(db.exec, db, "INSERT INTO t VALUES (1)"))
      end)
      assert.matches("a callback caught it", err.message)
      assert.equal("", home.psql "TABLE t")
    end)

    it("lets no reader write, and loses nothing to a reader's failed query", function()
      home.psql "CREATE SEQUENCE s"
      local function misbehave(ctx)
        for _, sql in ipairs { "INSERT INTO t VALUES (9)", "SELECT nextval('s')", "DROP TABLE t",
          "WITH gone AS (DELETE FROM t RETURNING n) TABLE gone" } do
          assert.matches("only a writer", tostring(select(2, pcall(ctx.db.query, ctx.db, sql))))
        end
        assert.is_false(pcall(ctx.db.query, ctx.db, "SELECT 1 / ?", 0))
        assert.is_false(pcall(ctx.db.query, ctx.db, "SELECT nonsense, ?", 0))
      end
      assert(run {
        chunk = 2,
        reader = rebatch.readers.list { 1, 2, 3 },
        -- `process` runs before the transaction begins, and `update` inside it.
        processor = {
          process = function(_, n, ctx) misbehave(ctx) return { n = n } end,
          update = function(_, _, ctx) misbehave(ctx) end,
        },
        writer = rebatch.writers.table { name = "t" },
      })
      assert.equal("1\n2\n3", home.psql "TABLE t")
    end)
  end)
end)

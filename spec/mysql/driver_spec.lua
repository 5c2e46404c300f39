-- What is particular to MySQL's transactions, tables and values.

local files = require "spec.files.support"
local mysql = require "spec.mysql.support"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local clean, failed, into, list, d = steps.clean, steps.failed, steps.table, rebatch.readers.list, rebatch.decimal
local SKIP = { on = { "constraint", "parse" }, limit = 99 }

it("MySQL cannot be a repository, and says so", function()
  local repo, err = rebatch.open "mysql://me:sesame@/shop?socket=no-such-file"
  assert.same({ nil, "bad_repository" }, { repo, err.code })
  assert.matches("mysql:// cannot be a repository.*`database`", err.message)
  assert.not_matches("sesame", tostring(err))
end)

mysql.describe("MySQL", function()
  local home = mysql.in_scratch_database()
  local repo, jobs

  before_each(function() repo, jobs = assert(rebatch.open(":memory:", { busy_timeout = 2 })), 0 end)
  after_each(function() repo:close() end)

  local function again(step)
    step.name = "s"
    local execution, err = repo:run(rebatch.job { name = "job" .. jobs, database = home.url, steps = { step } })
    return execution or err.execution or error(tostring(err))
  end

  local function run(step)
    jobs = jobs + 1
    return again(step)
  end

  local function script(sql)
    return run { tasklet = rebatch.tasklets.sql(sql) }
  end

  local function read(options)
    local writer, kept = files.collector()
    options.query, options.key = options.query or "SELECT * FROM t", "id"
    return kept, run { reader = rebatch.readers.sql(options), writer = writer, skip = SKIP }
  end

  describe("DDL", function()
    before_each(function() home.sql "CREATE TABLE t (id BIGINT)" end)

    it("is refused within a chunk, and after a tasklet's rows, and commits nothing", function()
      for _, sql in ipairs { "CREATE TABLE u (id BIGINT)", "TRUNCATE t", "ANALYZE TABLE t", "RENAME TABLE t TO u" } do
        failed(run { reader = list { 1 }, writer = function(_, ctx) ctx.db:exec(sql) end }, "db", "tasklet of its own")
        failed(script("INSERT INTO t VALUES (1); " .. sql), "db", "tasklet of its own")
      end
      assert.equal("0", home.sql "SELECT count(*) FROM t")
    end)

    it("runs in a tasklet, bodies and all, and the rows that follow it are still one transaction", function()
      failed(script [[CREATE TABLE u (id BIGINT);
        CREATE TRIGGER doubles BEFORE INSERT ON t FOR EACH ROW BEGIN
          IF NEW.id > 0 THEN SET NEW.id = CASE WHEN NEW.id < 9 THEN NEW.id * 2 ELSE 0 END; END IF; # a comment; no more
        END; INSERT INTO t VALUES (1); INSERT INTO missing VALUES (1)]], "db", "missing")
      clean(script "CREATE TEMPORARY TABLE v (id BIGINT); INSERT INTO v VALUES (2); INSERT INTO t SELECT * FROM v")
      assert.equal("4|0", home.sql "SELECT id, (SELECT count(*) FROM u) FROM t")
    end)

    it("of writers.table commits none of the rows that came before it in the chunk", function()
      failed(run { reader = list { { id = 1 } }, writer = rebatch.writers.all {
        rebatch.writers.sql "INSERT INTO t VALUES (:id)", into { name = "made", create = true },
        function() rebatch.raise("planted", "no") end,
      } }, "planted")
      assert.equal("0|0", home.sql "SELECT count(*), (SELECT count(*) FROM made) FROM t")
    end)

    it("adds a column to a staged table, though the chunk that brought it was undone", function()
      home.sql "ALTER TABLE t ADD CHECK (id > 0)"
      clean(run { reader = list { { id = 1, size = 7 }, { id = -1 } }, skip = SKIP,
        writer = into { staged = true, new_columns = "add" } })
      assert.equal("1|7", home.sql "SELECT * FROM t")
    end)
  end)

  it("calls a procedure within the transaction, and tells of one that commits", function()
    home.sql "CREATE TABLE t (id BIGINT)"
    clean(script [[CREATE PROCEDURE put(n BIGINT) BEGIN INSERT INTO t VALUES (n); SELECT n + 1 AS m; END;
      CREATE PROCEDURE hasty() BEGIN COMMIT; START TRANSACTION; END]])
    failed(run { tasklet = function(ctx) rebatch.raise("planted", "got " .. ctx.db:value("CALL put(?)", 1)) end },
      "planted", "got 2")
    assert.equal("0", home.sql "SELECT count(*) FROM t")
    failed(script "CALL hasty()", "db", "a procedure has ended the transaction")
  end)

  it("lets no reader write, even through a function", function()
    home.sql "CREATE TABLE t (id BIGINT)"
    clean(script "CREATE FUNCTION sly() RETURNS BIGINT DETERMINISTIC BEGIN INSERT INTO t VALUES (1); RETURN 1; END")
    failed(select(2, read { query = "SELECT sly() AS id" }), "db", "only a writer")
    assert.equal("0", home.sql "SELECT count(*) FROM t")
  end)

  it("refuses to write to a table that cannot roll back, but reads one", function()
    home.sql "CREATE TABLE t (id BIGINT) ENGINE = MyISAM; INSERT INTO t VALUES (1); CREATE TABLE u (id BIGINT)"
    for _, writer in ipairs { into(), into { staged = true }, rebatch.writers.sql "INSERT t (id) VALUES (:id)",
      rebatch.writers.sql(("UPDATE u, `%s`.`t` SET t.id = :id"):format(home.name)),
      rebatch.writers.sql "DELETE FROM t" } do
      failed(run { reader = list { { id = 2 } }, writer = writer, skip = { on = { "db" } } }, "db", "MyISAM", "InnoDB")
    end
    clean(script "INSERT INTO u SELECT * FROM t")
    assert.equal("1|1", home.sql "SELECT * FROM t, u")
  end)

  it("commits no chunk whose view or trigger has written to a table that cannot roll back", function()
    home.sql [[CREATE TABLE old (id BIGINT) ENGINE = MyISAM; CREATE VIEW v AS SELECT * FROM old;
      CREATE TABLE t (id BIGINT); CREATE TRIGGER copies AFTER INSERT ON t FOR EACH ROW INSERT INTO old VALUES (NEW.id)]]
    for _, name in ipairs { "v", "t" } do
      failed(run { reader = list { { id = 1 } }, writer = into { name = name } }, "db", "cannot roll back", "InnoDB")
    end
    assert.equal("0", home.sql "SELECT count(*) FROM t")
  end)

  it("lets no job change a setting that it relies on, however that is spelled", function()
    for _, sql in ipairs { "SET @@session.`sql_mode` = ''", 'SET @a = 1, "time_zone" = \'+01:00\'',
      "SET unique_checks = 0" } do
      failed(script(sql), "db", "not allowed")
    end
  end)

  it("refuses a `key` that is not the table's one unique index", function()
    for columns, words in pairs {
      ["id BIGINT PRIMARY KEY, mail VARCHAR(9) UNIQUE"] = "index on (mail)",
      ["id BIGINT, mail VARCHAR(9), PRIMARY KEY (id, mail)"] = "index on (id, mail)",
      ["id VARCHAR(9), mail VARCHAR(9), UNIQUE starts (id(2))"] = "a part of a column",
      ["id BIGINT, mail VARCHAR(9), INDEX (id)"] = "no unique index",
    } do
      home.sql(("DROP TABLE IF EXISTS t; CREATE TABLE t (%s); INSERT INTO t VALUES (1, 'a')"):format(columns))
      for _, staged in ipairs { false, true } do
        failed(run { reader = list { { id = 2, mail = "a" } }, writer = into { key = "id", staged = staged } }, "db",
          "writers.table: t has", words)
      end
      assert.equal("1|a", home.sql "SELECT * FROM t")
    end
  end)

  it("keeps `a` and `A ` apart, in a key that it creates, in names of steps and in the ledger", function()
    clean(run { reader = list { { k = "a" }, { k = "A" }, { k = "a " }, { k = "á" }, { k = "a" } },
      writer = into { key = "k", create = true } })
    assert.equal("4", home.sql "SELECT count(*) FROM t")
    local function note(name)
      return { name = name, tasklet = function(ctx)
        assert.is_nil(ctx:ledger "seen":get(name))
        ctx:ledger "seen":put(name, true)
      end }
    end
    assert(repo:run(rebatch.job { name = "j", database = home.url, steps = { note "a", note "A" } }))
    assert.equal("2", home.sql "SELECT count(*) FROM rebatch_ledger")
  end)

  it("does not go on in another database than the one that has the work", function()
    local function copy(url)
      return { database = url, chunk = 1, reader = list { { id = 1 }, { id = 2 } }, writer = into { create = true },
        processor = function(item) return item.id == 2 and not url and rebatch.raise("planted", "no") or item end }
    end
    failed(run(copy()), "planted")
    failed(again(copy((home.another()))), "target_behind")
    clean(again(copy(home.url)))
    assert.equal("1\n2", home.sql "SELECT id FROM t ORDER BY id")
  end)

  it("counts a row that an UPDATE finds, even if it changes nothing", function()
    home.sql "CREATE TABLE t (id BIGINT); INSERT INTO t VALUES (1)"
    clean(run { tasklet = function(ctx) assert.equal(1, ctx.db:exec "UPDATE t SET id = 1") end })
  end)

  it("fails the chunk if a writer swallows a deadlock, which has ended the transaction", function()
    home.sql "CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0), (4, 0)"
    local rival, kind
    failed(run { tasklet = function(ctx)
      ctx.db:exec "UPDATE t SET n = 1 WHERE id = 1"
      rival = support.spawn(mysql.command(home.url,
        "BEGIN; UPDATE t SET n = 2 WHERE id > 1; SELECT 1; UPDATE t SET n = 2 WHERE id = 1; ROLLBACK"))
      rival.read_line()
      kind = select(2, pcall(ctx.db.exec, ctx.db, "UPDATE t SET n = 1 WHERE id = 2")).kind
      pcall(ctx.db.exec, ctx.db, "INSERT INTO t VALUES (5, 1)")
    end }, "db", "an earlier error ended")
    assert.same({ 0, "busy", "4|0" }, { rival.wait().status, kind, home.sql "SELECT count(*), sum(n) FROM t" })
  end)

  it("rejects what a lax server would change or pass over, and only that", function()
    home.sql [[CREATE TABLE t (id BIGINT PRIMARY KEY, n TINYINT UNSIGNED, s VARCHAR(3), l VARCHAR(3) CHARSET latin1,
      e ENUM('a'), day DATE, x DOUBLE, j JSON, b LONGBLOB, CHECK (id < 99))]]
    local bad = { { id = 1 }, { id = 99 }, { n = "abc" }, { n = -1 }, { n = 2.5 }, { n = "2.5" }, { n = d "2.5" },
      { s = "four" }, { s = 1.2345 }, { s = "\255" }, { l = "😀" }, { e = "b" }, { day = "0000-00-00" },
      { day = "01-02-03" }, { day = "2026-02-30" }, { x = math.huge }, { j = "{" } }
    local items = { { id = 1, n = 3.0, s = 0.5, l = "é", day = "2026-03-04", b = "\255\0" } }
    for index, item in ipairs(bad) do
      item.id, items[index + 1] = item.id or index, item
    end
    items[#items + 1] = { id = 0, n = d "4.00" }
    assert.equal(#bad, clean(run { reader = list(items), writer = into(), skip = SKIP }).totals.s.write_skips)
    assert.equal("0|4|NULL|NULL|NULL|NULL\n1|3|0.5|é|2026-03-04|FF00",
      home.sql "SELECT id, n, s, l, day, hex(b) FROM t ORDER BY id")
  end)

  it("names the limit for a row that is larger than the server takes", function()
    home.sql "CREATE TABLE t (b LONGBLOB)"
    failed(run { reader = list { { b = ("x"):rep(tonumber(home.sql "SELECT @@max_allowed_packet")) } },
      writer = into() }, "constraint", "max_allowed_packet")
  end)

  it("rejects what even a strict server would take for another value", function()
    home.sql [[CREATE TABLE t (n BIGINT, y YEAR, bits BIT(64), e ENUM('5', '1'), s SET('a', 'b'), span TIME,
      b VARBINARY(4), j JSON, at TIMESTAMP NOT NULL DEFAULT '2026-03-04 10:00:00')]]
    local items = { { n = "2.5\n" }, { n = 2.0 ^ 63 }, { y = 26 }, { bits = 2.5 }, { bits = -1 }, { e = 2 },
      { s = "3" }, { span = "1030" }, { span = "" }, { span = "2026-03-04 10:00:00" }, { b = 1.23456 },
      { at = rebatch.null } }
    items[#items + 1] = not mysql.is_mariadb() and { j = '["\\"", 0.12345678901234567891]' } or nil
    local bad, json = #items, '["0.12345678901234567891", 9007199254740993, 0.30000000000000004]'
    items[bad + 1] = { n = " 1e3", y = "0", bits = "5", e = 1, s = "a,b", span = "-100:30", b = 1.5, j = json }
    assert.equal(bad, clean(run { reader = list(items), writer = into(), skip = SKIP }).totals.s.write_skips)
    assert.equal("1000|0|5|1|a,b|-100:30:00|1.5|" .. json,
      home.sql "SELECT n, y + 0, bits + 0, e, s, span, b, j FROM t")
  end)

  it("fails where the server gives a part of a result with only a warning", function()
    local COUNT = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 200000) "
    failed(select(2, read { query = COUNT .. "SELECT count(*) AS id FROM r" }), "db", "recurs")
    failed(select(2, read { query = "SELECT 1 AS id, repeat('x', @@max_allowed_packet + 1) AS s" }), "db",
      "max_allowed_packet")
    local kept = read { query = "SELECT 1 AS id, group_concat(s) AS s FROM (SELECT repeat('x', 2000000) AS s) AS one" }
    assert.equal(2000000, #kept[1].s)
  end)

  it("replaces the rows of a text that spells the number, and no others", function()
    home.sql "CREATE TABLE t (code VARCHAR(9), n INT); INSERT INTO t VALUES ('7', 1), ('007', 2)"
    clean(run { reader = list { { code = 7, n = 3 } }, writer = into { staged = true, replace = { code = 7 } } })
    assert.equal("007|2\n7|3", home.sql "SELECT * FROM t ORDER BY n")
  end)

  it("keeps an id of 0, and makes one up for a nil", function()
    home.sql "CREATE TABLE t (id BIGINT AUTO_INCREMENT PRIMARY KEY, n BIGINT)"
    clean(run { reader = list { { id = 0, n = 1 }, { n = 2 } }, writer = into() })
    assert.equal("1|0\n2|1", home.sql "SELECT n, id > 0 FROM t ORDER BY n")
  end)

  it("stores a time with an offset as UTC, and the same text in a text column as it is", function()
    home.sql "CREATE TABLE t (s VARCHAR(40), at TIMESTAMP(3) NULL, local DATETIME)"
    local at = "2026-03-04T09:00:00+00:00"
    clean(run { reader = list { { s = at, at = "2026-03-04T10:00:00+01:00", ["local"] = at } }, writer = into() })
    clean(run { reader = list { { at = at }, { at = at } },
      writer = rebatch.writers.sql "INSERT INTO t VALUES (:at, :at, :at)" })
    assert.equal(at .. "|1772614800.000|2026-03-04 09:00:00|3",
      home.sql "SELECT s, unix_timestamp(at), local, count(*) FROM t GROUP BY s, at, local")
  end)

  it("gives each type's values to Lua", function()
    home.sql [[CREATE TABLE t (id INT, u BIGINT UNSIGNED, m INT UNSIGNED, f FLOAT, g FLOAT, x DOUBLE,
        n DECIMAL(6, 2) ZEROFILL, bits BIT(9), yes BOOLEAN, y YEAR, span TIME(1), day DATE, local DATETIME(3),
        at TIMESTAMP NULL, s TEXT, b BINARY(2), e ENUM('a', 'b'), j JSON);
      INSERT INTO t VALUES (-1, 18446744073709551615, 4294967295, 0.1, 16777216, 0.30000000000000004e0, 12.5, 257, true,
        2026, '-838:59:58.5', '2026-03-04', '2026-03-04 10:00:00.250', '2026-03-04 09:00:00', '😀', x'ff', 'b',
        '[1.5]')]]
    assert.same({ { id = -1, u = d "18446744073709551615", m = 4294967295, f = 0.1, g = 16777216.0,
      x = 0.30000000000000004, n = d "12.50", bits = 257, yes = 1, y = 2026, span = "-838:59:58.5", day = "2026-03-04",
      ["local"] = "2026-03-04T10:00:00.25", at = "2026-03-04T09:00:00+00:00", s = "😀", b = "\255\0", e = "b",
      j = { d "1.5" } } }, (read { exact = true }))
    assert.same({ { id = -1, n = 12.5, at = "2026-03-04 09:00:00+00:00", j = "[1.5]" } },
      (read { query = "SELECT id, n, at, j FROM t" }))
  end)

  it("takes a zero date for a bad record, unless the query makes NULL of it", function()
    home.sql [[CREATE TABLE t (id VARCHAR(9), day DATE, at TIMESTAMP NULL);
      INSERT INTO t VALUES ('a', '2026-03-04', NULL),
      ('b', '0000-00-00', NULL), ('c', '2026-00-04', NULL), ('d', NULL, '0000-00-00 00:00:00'), ('e', NULL, NULL)]]
    local kept, execution = read {}
    assert.same({ { id = "a", day = "2026-03-04" }, { id = "e" } }, kept)
    local rejects = repo:rejects(execution.id)
    assert.same({ 3, "read", "parse" }, { #rejects, rejects[1].phase, rejects[1].kind })
    steps.has(rejects[1].message, 'the column "day" is 0000-00-00', 'id = "b"')
    assert.same({ { id = "b" } },
      (read { query = "SELECT id, nullif(day, '0000-00-00') AS day FROM t WHERE id = 'b'" }))
  end)

  it("reads keys that start alike for longer than a sort looks by default, up to a limit", function()
    local Keyset, sizes = require "rebatch.db.keyset", require("rebatch.db.keyset").sizes
    Keyset.sizes = { rows = 1, growth = 1 }
    finally(function() Keyset.sizes = sizes end)
    home.sql [[CREATE TABLE t (id TEXT COLLATE utf8mb4_unicode_ci, n INT);
      INSERT INTO t VALUES ('c', 3), ('a', 1), ('b', 2)]]
    local query = "SELECT concat(repeat('x', %d), id) AS id, n FROM t"
    local kept = read { query = query:format(999) }
    assert.same({ 3, 1, 2, 3 }, { #kept, kept[1].n, kept[2].n, kept[3].n })
    failed(select(2, read { query = query:format(50000) }), "db", "key")
  end)

  it("refuses a cursor with a zero date, or with an offset that it would pass over", function()
    for declared, stamp in pairs { DATETIME = "0000-00-00 00:00:00", ["VARCHAR(40)"] = "2020-03-04 16:10:01-08:00" } do
      home.sql(("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, at %s);"
        .. " INSERT INTO t VALUES (1, '2020-03-04 10:00:00'), (2, '%s')"):format(declared, stamp))
      failed(select(2, read { cursor = { column = "at" } }), "db", 'the cursor "at" holds', stamp)
    end
  end)
end)

local jobs = require "spec.support.jobs"
local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers

postgres.describe("what a statement means on PostgreSQL", function()
  local home = postgres.in_scratch_schema()
  local SKIP = { on = { "constraint" }, limit = 100 }

  -- Returns the execution or nil, the error, and the rejects.
  local function run(step, url)
    local repo <close> = assert(rebatch.open(url or home.url))
    local execution, err = repo:run(jobs.copy(step, { name = postgres.unique_name() }))
    return execution, err, execution and repo:rejects(execution.id)
  end

  local function load(items, name, step, url)
    step = step or {}
    step.reader, step.writer, step.chunk = readers.list(items), writers.table { name = name }, step.chunk or 100
    return run(step, url)
  end

  local function numbered(count, fields)
    local items = {}
    for id = 1, count do
      items[id] = fields and fields(id) or {}
      items[id].id = id
    end
    return items
  end

  describe("an argument", function()
    it("keeps its type as an operand of a statement that stores", function()
      home.psql "CREATE TABLE t(id int, is_over boolean, price float8, quantity int)"
      local items = { { id = 1, spent = 9, cap = 10, cents = 250.0 }, { id = 2, spent = 100, cap = 20, cents = 199.0 } }
      assert(run { reader = readers.list(items),
        writer = writers.sql "INSERT INTO t VALUES (:id, :spent > :cap, :cents / 100, 10)" })
      assert(run { reader = readers.list { { by = 1.5, above = 1.5 } },
        writer = writers.sql "UPDATE t SET quantity = quantity * :by WHERE id > :above" })
      assert.equal("1|f|2.5|10\n2|t|1.99|15", home.psql "SELECT * FROM t ORDER BY id")
    end)

    it("may stand before any form of IS", function()
      local repo <close> = assert(rebatch.open(home.url))
      for test, argument in pairs {
        ["? IS DISTINCT FROM 1"] = 2, ["? IS TRUE"] = true, ["1 = ? IS NOT FALSE"] = 1, ["? IS NOT NULL"] = "a",
      } do
        assert.same({ { v = true } }, repo:query(("SELECT %s AS v"):format(test), argument))
      end
    end)

    it("is not added to a query that uses jsonb's ?, on any page", function()
      local query = [[SELECT id FROM generate_series(1, 1500) AS id WHERE '{"a":1}'::jsonb ? 'a']]
      local execution = assert(run { reader = readers.sql { query = query, key = "id" }, writer = function() end,
        chunk = 500 })
      assert.equal(1500, execution.totals.copy.read)
    end)
  end)

  describe("COPY and INSERT", function()
    local TYPES = { "smallint", "numeric(4,1)", "real", "boolean", "char(3)", "date", "timestamp(0)",
      "interval minute", "bytea", "jsonb", "bit(1)", "int[]" }
    local VALUES = { 5, 1, 2.5, 3.0, 1e300, true, "5", " 7 ", "", "abcd", "ab  ", "2026-03-04 10:00:00.6", "{1}",
      "\\x41", "a\0", rebatch.decimal "1.20" }

    it("store the same values, and refuse the same ones in the same words", function()
      for _, sql_type in ipairs(TYPES) do
        local outcomes = {}
        -- Each value leads a run that is long enough to copy.
        local items = numbered(#VALUES * 8, function(id) return { v = id % 8 == 1 and VALUES[id // 8 + 1] or nil } end)
        for way, rule in ipairs { "", "CREATE RULE no_copy AS ON DELETE TO t DO NOTHING" } do
          home.psql(("DROP TABLE IF EXISTS t; CREATE TABLE t(id int, v %s); %s"):format(sql_type, rule))
          local _, err, rejects = load(items, "t", { chunk = 8, skip = SKIP })
          outcomes[way] = { home.psql "SELECT * FROM t ORDER BY id" }
          for index, reject in ipairs(assert(rejects, err)) do
            outcomes[way][index + 1] = reject.message
          end
        end
        assert.same(outcomes[2], outcomes[1], sql_type)
      end
    end)

    it("fail a chunk with the same error", function()
      home.psql "CREATE TABLE t(id int CHECK (id <> 15))"
      local by_copy = jobs.failure(load(numbered(20), "t"))
      local by_insert = jobs.failure(load(numbered(20), "t", { chunk = 1 }))
      assert.same({ "constraint", by_insert.message }, { by_copy.kind, by_copy.message })
    end)

    it("follow a column whose type another session changes between chunks", function()
      home.psql "CREATE TABLE t(id int, amount bigint)"
      local listener = { after_chunk = function() home.psql "ALTER TABLE t ALTER amount TYPE float8" end }
      assert(load(numbered(30, function() return { amount = 250 } end), "t", { chunk = 10, listeners = { listener } }))
      assert.equal("250|30", home.psql "SELECT amount, count(*) FROM t GROUP BY 1")
    end)
  end)

  describe("one bad row", function()
    it("rejects no row that refers to a later one", function()
      home.psql "CREATE TABLE t(id int PRIMARY KEY CHECK (id <> 7), boss int REFERENCES t INITIALLY DEFERRED)"
      assert(load(numbered(20, function() return { boss = 20 } end), "t", { skip = SKIP }))
      assert.equal("19", home.psql "SELECT count(*) FROM t")
    end)

    it("can be skipped when it is too long for an index", function()
      home.psql "CREATE TABLE t(v text UNIQUE)"
      local long = home.psql "SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) AS n"
      assert(load({ { v = "x" }, { v = long }, { v = "y" } }, "t", { skip = SKIP }))
      assert.equal("x\ny", home.psql "SELECT v FROM t ORDER BY v")
    end)

    it("can be skipped, and read again, when the database's encoding lacks its characters", function()
      local name = postgres.unique_name()
      local url = postgres.with_option(postgres.server_url, "dbname=" .. name)
      home.psql(("CREATE DATABASE %s ENCODING 'LATIN1' TEMPLATE template0 LOCALE 'C'"):format(name))
      finally(function() home.psql(("DROP DATABASE %s WITH (FORCE)"):format(name)) end)
      postgres.psql(url, "CREATE TABLE t(v text)")
      local _, err, rejects = load({ { v = "café" }, { v = "Łódź 100%" } }, "t", { skip = SKIP }, url)
      assert.same({ v = "Łódź 100%" }, assert(rejects, err)[1].item)
      assert.equal("4", postgres.psql(url, "SELECT length(v) FROM t"))
      assert.matches("Łódź", jobs.failure(load({ { v = "Łódź" } }, "t", nil, url)).message)
    end)
  end)

  describe("a sequence", function()
    it("goes on after the ids that were loaded, and never back", function()
      home.psql "CREATE TABLE a(id serial); CREATE TABLE b(id int GENERATED ALWAYS AS IDENTITY (START 500))"
      assert(load(numbered(20), "a"))
      assert(load(numbered(20), "b"))
      assert.equal("21|t", home.psql "SELECT nextval('a_id_seq'), nextval('b_id_seq') >= 500")
    end)

    it("that has run out is no row's fault", function()
      home.psql "CREATE TABLE t(n serial, id int); SELECT setval('t_n_seq', 2147483645)"
      assert.equal("db", jobs.failure(load(numbered(20), "t", { skip = SKIP })).kind)
    end)
  end)

  it("refuses to create a name that the server would cut, and warns of one that it finds so", function()
    local long = ("я"):rep(32)
    for name, item in pairs { [long] = { id = 1 }, t = { [long] = 1 } } do
      local failure = jobs.failure(run { reader = readers.list { item },
        writer = writers.table { name = name, create = true } })
      assert.matches("has 64 bytes, and the database would cut it to 63", failure.message)
    end
    home.psql(("CREATE TABLE %s(id int)"):format(("t"):rep(63)))
    assert.matches("cuts the name", assert(load(numbered(1), ("t"):rep(64))).warnings[1])
  end)

  it("gives exact values as the manual shows them", function()
    local row = rebatch.preview(readers.sql { database = home.url, key = "n", exact = true,
      query = [[SELECT 1.50 AS n, timestamptz '2026-03-04 10:00+01' AS at, jsonb '[1]' AS doc]] })[1]
    assert.same({ "1.50", "2026-03-04T09:00:00+00:00", 1 }, { tostring(row.n), row.at, row.doc[1] })
  end)

  describe("parts that run at once", function()
    -- Another session runs `statement`, which holds the workers up until all three have met.
    local function run_parts(statement, writer, database)
      database = database or home.url
      support.write("job.lua", ([[local rebatch = require "rebatch"
        return rebatch.job { name = "parts", steps = { { name = "load", workers = 3, database = os.getenv "TARGET",
          partition = rebatch.partitions.range { from = 1, to = 3, parts = 3 },
          reader = rebatch.readers.generator(function(state, ctx)
            state.id = ctx.partition.from
            coroutine.yield { id = state.id }
          end),
          processor = function(item) item.late = 1; return item end,
          writer = rebatch.writers.table { name = "t", %s } } } }]]):format(writer))
      assert(rebatch.open(home.url)):close()
      local release = postgres.hold(database, "obstacle", statement)
      local manager = support.spawn { "env", "REBATCH_REPO=" .. home.url, "TARGET=" .. database,
        "PGAPPNAME=" .. home.schema, support.rebatch, "run", "job.lua" }
      support.wait_for("the workers to meet", function()
        return home.psql(("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
          .. " AND application_name = '%s'"):format(home.schema)) == "3"
      end)
      release()
      local result = manager.wait()
      assert.equal(0, result.status, result.err)
      assert.equal("6|3", postgres.psql(database, "SELECT sum(id), sum(late) FROM t"))
    end

    it("create one table", function()
      run_parts("CREATE TABLE t()", "create = true")
    end)

    it("create the engine's tables once in a step's own database", function()
      run_parts("CREATE TABLE rebatch_meta()", "create = true", (home.another()))
    end)

    it("add one column", function()
      home.psql "CREATE TABLE t(id int)"
      run_parts("LOCK t IN SHARE MODE", 'new_columns = "add"')
    end)
  end)
end)

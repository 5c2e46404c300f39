-- Slips and edits that would let a step complete with wrong data, and what the user is told of each.

local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers
local STRICT = function() return { strict = true } end

local function failing_at(id)
  return function(row) return assert(row.id ~= id) and row end
end

local function numbers(count)
  local items = {}
  for id = 1, count do
    items[id] = { id = id, v = "v" .. id }
  end
  return readers.list(items)
end

steps.each("a name that nothing has", function(world)
  local WRITERS = {
    function(optional) return writers.csv { path = "out.csv", columns = { "id", "customer" }, optional = optional } end,
    function(optional) return writers.jsonl { path = "out.csv", totals = { "customer" }, optional = optional } end,
    function(optional) return steps.table { columns = { "id", "customer" }, optional = optional } end,
    function(optional) return steps.table { columns = { "id", "customer" }, optional = optional, staged = true } end,
    function(optional) return writers.sql("INSERT INTO t VALUES (:id, :customer)", { optional = optional }) end,
  }

  it("is doubted in any writer once all items lack it, unless it is optional", function()
    for _, make in ipairs(WRITERS) do
      world.fresh "id BIGINT, customer TEXT"
      os.remove "out.csv"
      local function step(optional, processor)
        return { chunk = 2, reader = readers.list { { id = 1 }, { id = 2 }, { id = 3 } }, processor = processor,
          writer = make(optional) }
      end
      assert.equal("FAILED", world.run(step(nil, failing_at(3)), STRICT()).status)
      steps.failed(world.again(step(), STRICT()), "doubt", 'found no field "customer"')
      assert.is_false(support.exists "out.csv")
      steps.clean(world.again(step { "customer" }, STRICT()))
      steps.clean(world.run(step(nil, function(row) return { id = row.id, customer = row.id == 3 and 7 or nil } end)))
    end
  end)

  it("is doubted before anything is written, if the reader cannot give it", function()
    world.fresh "id BIGINT, customer TEXT"
    steps.failed(world.run({ reader = steps.csv "id,name\n1,a\n", writer = WRITERS[5]() }, STRICT()), "doubt")
    assert.same({}, world.rows { "id" })
  end)

  it("is told of when it is mended after its rows were committed", function()
    world.fresh "id BIGINT, customer TEXT"
    steps.failed(world.run({ reader = numbers(2), writer = WRITERS[5]() }, STRICT()), "doubt")
    steps.warned(world.again { reader = numbers(2), writer = writers.sql "INSERT INTO t VALUES (:id, :v)" },
      'were written with nil for "customer"')
  end)

  it("is doubted or refused in a query, though it is in quotes", function()
    world.fresh "id BIGINT, name TEXT"
    local function run(query)
      return world.run({ reader = readers.sql { query = query, key = "id" }, writer = function() end }, STRICT())
    end
    steps.failed(run 'SELECT id, "nmae" FROM t', world.pick("doubt", "db"), '"nmae"')
    steps.clean(run [[SELECT id, "name" AS "a ""b", '"c"' AS c FROM "t" -- it's "d"]])
  end)

  it("is shown in a statement as the job has it", function()
    world.fresh "id BIGINT"
    steps.failed(world.run { reader = numbers(1), writer = writers.sql "INSERT INTO t (nmae) VALUES (:id)" }, "db",
      "nmae", "in: INSERT INTO t (nmae) VALUES (:id)")
  end)

  it("is doubted or refused among a query's arguments", function()
    world.fresh "id BIGINT, v TEXT"
    local function run(args)
      local query = "SELECT * FROM t WHERE v = :v AND id > :least AND v <> ':no'"
      return world.run({ reader = readers.sql { query = query, key = "id", args = args }, writer = function() end },
        STRICT())
    end
    steps.failed(run { least = 0 }, "doubt", "no argument for :v")
    steps.failed(run(function() return {} end), "db", "the argument for :v is nil")
    steps.clean(run { least = 0, v = rebatch.null })
  end)
end)

steps.each("an edit between attempts", function(world)
  it("to a query or its arguments is doubted, until it is accepted", function()
    world.fresh "id BIGINT"
    world.sql "INSERT INTO t VALUES (1), (2), (3), (4)"
    local function step(query, args, processor)
      return { chunk = 2, reader = readers.sql { query = query, key = "id", args = args }, processor = processor,
        writer = function() end }
    end
    local query = "SELECT * FROM t WHERE id > :least"
    assert.equal("FAILED", world.run(step(query, { least = 0 }, failing_at(3))).status)
    steps.failed(world.again(step(query, { least = 1 }), STRICT()), "doubt", "its `args` have changed")
    steps.failed(world.again(step(query .. " + 1", { least = 0 }), STRICT()), "doubt", "its `query` has changed")
    steps.failed(world.again(step(query .. "\n", { least = 0, unused = 1 }, failing_at(3)), STRICT()), "lua")
    assert.equal("COMPLETED", world.again(step(query, { least = 1 }), STRICT(), { accept_changed_input = true }).status)
  end)

  it("to a query's database is doubted", function()
    local function step(path, processor)
      support.run { "sqlite3", path, "CREATE TABLE s (id); INSERT INTO s VALUES (1), (2), (3)" }
      return { chunk = 2, reader = readers.sql { database = path, query = "SELECT * FROM s", key = "id" },
        processor = processor, writer = function() end }
    end
    assert.equal("FAILED", world.run(step("a.db", failing_at(3))).status)
    steps.failed(world.again(step "b.db", STRICT()), "doubt", "its `database` has changed")
  end)

  it("to a file's path is followed if nothing is committed, and else doubted", function()
    local function step(path, bad)
      return { chunk = 2, reader = numbers(3), processor = failing_at(bad), writer = writers.csv { path = path } }
    end
    world.run(step("first.csv", 1))
    world.again(step("second.csv", 3))
    steps.failed(world.again(step "third.csv", STRICT()), "doubt", "its items go on to /", "/second.csv")
    steps.clean(world.again(step "./second.csv", STRICT()))
    assert.equal("second.csv\n", support.run "ls -A | grep csv".out)
  end)

  it("that drops a table's column is told of", function()
    world.fresh "id BIGINT, v TEXT"
    world.run { chunk = 2, reader = numbers(3), processor = failing_at(3), writer = steps.table() }
    steps.warned(world.again { reader = numbers(3), writer = steps.table { columns = { "id" } } }, 'no longer have "v"')
  end)
end)

steps.all("a column that would change a value", function(world)
  local function write(sql_type, value)
    world.fresh("v " .. sql_type)
    return world.run { reader = readers.list { { v = value } }, writer = steps.table() }
  end

  -- The type, a value that it changes, and some that it keeps.
  local CASES = world.pick({ { "REAL", 9007199254740993, 9007199254740992 } }, {
    { "float8", 9007199254740993, 9007199254740992 },
    { "real", 16777217, 16777216 },
    { "numeric(10,2)", 1.005, 0.1 + 0.2, 7, 1.25 },
    { "numeric(10,2)", " 1.005", "1.250", "NaN" },
    { "date", "2026-03-04T23:30:00", "2026-03-04", "2026-03-04T00:00:00+00:00" },
    { "timestamp", "2026-03-04T10:00:00+05:00", "2026-03-04T10:00:00+00:00", "2026-03-04 10:00:00.123456" },
    { "timestamp(0)", "2026-12-31T23:59:59.7", "2026-12-31T23:59:59.000" },
    { "timestamptz", "2026-12-31T23:59:59.9999999Z", "2026-03-04T10:00:00.5+05:00" },
    { "time(0)", "10:00:00+05", "10:00:00" },
    { "varchar(3)", "éb   ", "éb " },
  }, {
    { "double", 9007199254740993, 9007199254740992 },
    { "decimal(10,2)", 1.005, 0.1 + 0.2, 7, 1.25 },
    { "date", "2026-03-04T23:30:00", "2026-03-04", "2026-03-04T00:00:00+00:00" },
    { "datetime", "2026-12-31T23:59:59.7", "2026-12-31T23:59:59.000" },
    { "datetime(6)", "2026-03-04T10:00:00+05:00", "2026-03-04T10:00:00+00:00", "2026-03-04 10:00:00.123456" },
    { "timestamp(6) NULL", "2026-12-31T23:59:59.9999999Z", "2026-03-04T10:00:00.5+05:00" },
    { "time", "10:00:00.5", "-100:00:00" },
    { "varchar(3)", "éb   ", "éb " },
  })

  it("is doubted, and one that keeps it is not", function()
    for _, case in ipairs(CASES) do
      steps.warned(write(case[1], case[2]), 'the column "v"')
      for index = 3, #case do
        steps.clean(write(case[1], case[index]))
      end
    end
  end)
end)

describe("a job", function()
  support.in_scratch_folder()

  local function run(job, params, path)
    local repo <close> = rebatch.open(path or "repo.db")
    job.name = "job"
    local execution, err = repo:run(rebatch.job(job), params)
    return execution or err.execution
  end

  local function export(name, path, bad)
    return { name = name, reader = numbers(3), processor = failing_at(bad), writer = writers.csv { path = path } }
  end

  it("replaces no database, no part of one, and not its own file", function()
    assert.equal(0, support.run { "sqlite3", "shop.db", "CREATE TABLE t (a)" }.status)
    for _, path in ipairs { "shop.db", "shop.db-wal" } do
      steps.failed(run({ steps = { export("s", path) } }, {}, ":memory:"), "io", "is a SQLite database or part of one")
    end
    support.write("job.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "own", steps = {
        { name = "s", reader = rebatch.readers.list { "a" }, writer = rebatch.writers.lines { path = "job.lua" } },
      } }]])
    steps.has(support.run { support.rebatch, "run", "job.lua" }.err, "is the job's own file")
  end)

  it("doubts an output that replaces another step's before anything could read that", function()
    steps.warned(run({ steps = { export("a", "x.csv"), export("b", "./x.csv") } }, {}, ":memory:"), 'of the step "a"')
    for _, between in ipairs { { tasklet = function() end },
      { reader = readers.csv { path = "x.csv" }, writer = writers.csv { path = "x.csv" } } } do
      between.name = "between"
      local list = { export("a", "x.csv"), between, between.tasklet and export("b", "x.csv") }
      steps.clean(run({ steps = list }, {}, ":memory:"))
    end
  end)

  it("warns when it resumes with a default in place of a value that was given", function()
    local params = { mode = { type = "string", default = "plain", identifying = false } }
    run({ params = params, steps = { export("s", "x.csv", 3) } }, { mode = "rich" })
    steps.warned(run { params = params, steps = { export("s", "x.csv") } }, "ran with mode=rich", "mode=plain")
  end)

  it("warns when a completed step has been moved to after an unfinished one", function()
    run { steps = { export("a", "a.csv"), export("b", "b.csv", 3) } }
    steps.warned(run { steps = { export("b", "b.csv"), export("a", "a.csv") } }, '"a" has been moved to after "b"')
  end)

  it("warns when a new repository starts over what a lost one left half done", function()
    local function job(bad)
      return { database = "data.db", steps = { { name = "s", chunk = 2, reader = numbers(3),
        processor = failing_at(bad), writer = steps.table { create = true } } } }
    end
    run(job(3))
    steps.warned(run(job(), {}, "new.db"), "its database has 2 items from an unfinished run")
  end)

  it("warns of a step that rejects every record", function()
    local step = export("s", "x.csv")
    step.processor, step.skip = error, { on = { "lua" }, limit = 5 }
    steps.warned(run { steps = { step } }, "nothing was written, and 3 rejected")
  end)

  it("that copies a SQLite column of mixed types says what becomes of it", function()
    local cli = require "spec.cli.helper"
    cli.sql("from.db", [[CREATE TABLE a (id INTEGER PRIMARY KEY, v); INSERT INTO a VALUES (1, 7), (2, 'x');
      CREATE TABLE b (id INTEGER PRIMARY KEY, v); INSERT INTO b VALUES (1, x'00ff'), (2, 'x')]])
    local copied = cli.expect(0, "load", "from.db", "--from", "a", "--into", "to.db")
    cli.has(copied.out .. copied.err, "holds numbers as well as text")
    cli.has(cli.expect(1, "load", "from.db", "--from", "b", "--into", "to.db").err, "holds blobs as well")
  end)

  it("is not caught up where a later instance has completed", function()
    local cli = require "spec.cli.helper"
    cli.write_job()
    cli.run_until("fail", "no", "tag=monday")
    cli.expect(0, "run", "job.lua", "tag=tuesday")
    cli.has(cli.expect(0, "run", "job.lua", "tag=wednesday", "--catch-up", "-q").err, "--catch-up passes over it")
    assert.equal("26", cli.sql("rebatch.db", "SELECT count(*) FROM numbers"))
  end)
end)

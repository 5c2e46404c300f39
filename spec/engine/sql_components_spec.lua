local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers

databases.all("SQL components", function(world)
  local count = 0
  local function run(step)
    count = count + 1
    return world.repo:run(jobs.copy(step, { name = "job" .. count }))
  end
  local function write(items, options, chunk)
    return run { reader = readers.list(items), writer = writers.table(options), chunk = chunk }
  end
  local function rows(sql) return world.repo:query(sql) end
  local function fill(last)
    world.exec(("CREATE TABLE source (a BIGINT, b TEXT); INSERT INTO source WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL"
      .. " SELECT i + 1 FROM n WHERE i < %d) SELECT (i - i %% 7) / 7, 'k' || (i %% 7) FROM n"):format(last))
  end

  describe("writers.table", function()
    before_each(function() world.exec "CREATE TABLE t (id BIGINT PRIMARY KEY, name TEXT DEFAULT 'none', note TEXT)" end)

    it("gives a nil field its default, and rebatch.null NULL, in any chunk", function()
      local items, expected = {}, {}
      for id = 1, 200 do
        items[id] = { id = id, name = ({ "x", rebatch.null })[id // 40 % 3], note = id == 150 and "late" or nil }
        expected[id] = { id = id, name = ({ [0] = "none", "x" })[id // 40 % 3], note = items[id].note }
      end
      assert(write(items, { name = "t" }, 90))
      assert.same(expected, rows "SELECT * FROM t ORDER BY id")
    end)

    it("names a field that is no column, a missing table, and a value that no column can hold", function()
      assert.matches('"nmae" is no column of t; did you mean "name"',
        jobs.failure(write({ { nmae = 1 } }, { name = "t" })).message)
      assert.matches("create = true", jobs.failure(write({ { id = 1 } }, { name = "missing" })).message)
      assert.matches('"note" is a table', jobs.failure(write({ { id = 1, note = {} } }, { name = "t" })).message)
    end)

    it("names the row that breaks a constraint", function()
      local items = {}
      for id = 1, 100 do
        items[id] = { id = id == 50 and 17 or id, name = "x" }
      end
      assert.matches("id.?%s?=%s?.?17", jobs.failure(write(items, { name = "t" }, 100)).message)
    end)

    it("writes only the listed columns, and an upsert replaces just those", function()
      world.exec "INSERT INTO t VALUES (1, 'old', 'kept'), (2, 'old', 'kept')"
      assert(write({ { id = 1, name = "a", note = "no" }, { id = 2 }, { id = 3, name = "b" }, { id = 3, name = "c" } },
        { name = "t", columns = { "id", "name" }, key = "id" }, 10))
      assert.same({ { id = 1, name = "a", note = "kept" }, { id = 2, name = "none", note = "kept" },
        { id = 3, name = "c" } },
        rows "SELECT * FROM t ORDER BY id")
    end)

    it("without columns, upserts the fields that the items have", function()
      world.exec "INSERT INTO t VALUES (1, 'old', 'kept'), (2, 'old', 'kept')"
      assert(write({ { id = 1, name = "a" }, { id = 2 } }, { name = "t", key = { "id" } }, 1))
      assert.same({ { id = 1, name = "a", note = "kept" }, { id = 2, name = "none", note = "kept" } },
        rows "SELECT * FROM t ORDER BY id")
    end)

    it("creates a table from the reader's columns and the first items, whatever their names", function()
      support.write("in.csv", 'code,"a ""b"";",n\n007,,1\n')
      assert(run {
        reader = readers.csv { path = "in.csv" },
          writer = writers.table { name = 'odd "name', create = true, key = "code" },
        processor = function(row)
          row.n, row.half = tonumber(row.n), 0.5
          return row
        end,
      })
      assert.same({ { code = "007", ['a "b";'] = "", n = 1, half = 0.5 } }, rows 'SELECT * FROM "odd ""name"')
    end)

    it("loses no field that first appears after it has created the table", function()
      local items = { { id = 1 }, { id = 2 }, { id = 3 }, { id = 4, flag = "big" } }
      local writer = writers.table { name = "made", create = true }
      local job = jobs.copy { reader = readers.list(items), writer = writer, chunk = 2 }
      assert.matches('the field "flag" is no column', jobs.failure(world.repo:run(job)).message)
      world.exec "ALTER TABLE made ADD COLUMN flag TEXT"
      assert(world.repo:run(job))
      assert.same(items, rows "SELECT * FROM made ORDER BY id")
    end)

    it("does not create again a table that held its committed rows", function()
      local items = { { id = 1 }, { id = 2 }, { id = 3 } }
      local job = jobs.copy { reader = readers.list(items), processor = jobs.fail_once_at(items[3]),
        writer = writers.table { name = "made", create = true }, chunk = 2 }
      jobs.failure(world.repo:run(job))
      world.exec "DROP TABLE made"
      assert.equal("target_behind", jobs.failure(world.repo:run(job)).kind)
    end)

    it("creates the table for a file with no rows, and again after an undone write", function()
      support.write("in.csv", "a,b\n")
      assert(run { reader = readers.csv { path = "in.csv" }, writer = writers.table { name = "bare", create = true } })
      assert.same({}, rows "SELECT a, b FROM bare")
      assert(run {
        reader = readers.list { { v = {} }, { v = 1 } }, writer = writers.table { name = "new", create = true },
        skip = { on = { "constraint" } },
      })
      assert.equal(1, #rows "SELECT * FROM new")
    end)
  end)

  it("writers.sql and tasklets.sql fill their arguments", function()
    assert(world.repo:run(rebatch.job {
      name = "job", params = { n = "integer" },
      steps = {
        { name = "script", tasklet = rebatch.tasklets.sql(jobs.SEEN .. "; INSERT INTO seen VALUES (1); -- done") },
        { name = "list", tasklet = rebatch.tasklets.sql("INSERT INTO seen VALUES (?), (?)", 2, rebatch.param "n") },
        { name = "fields", tasklet = rebatch.tasklets.sql("INSERT INTO seen VALUES (:v)", { v = rebatch.param "n" }) },
        { name = "items", reader = readers.list { { v = 4 } }, writer = writers.sql "INSERT INTO seen VALUES (:v)" },
      },
    }, { n = 3 }))
    assert.same({ 1, 2, 3, 3, 4 }, jobs.seen(world))
  end)

  it("warn of a name that is close to an unused field, but not of one that is only rare", function()
    world.exec "CREATE TABLE people (id BIGINT, name TEXT, name2 TEXT)"
    local function warnings(writer, reader)
      reader = reader or readers.list { { id = 1, name = "a" }, { id = 2, name = "b" } }
      return table.concat(assert(run { reader = reader, writer = writer, chunk = 1 }).warnings, "\n")
    end
    assert.equal('step "copy": writers.sql found no field "nmae", and took it for nil; did you mean "name"? If not,'
      .. " list it in `optional`",
      warnings(writers.sql "INSERT INTO people (id, name) VALUES (:id, :nmae)"))
    assert.equal("", warnings(writers.sql "INSERT INTO people VALUES (:id, :name, :name2)",
      readers.list { { id = 1, name = "a" }, { id = 2, name = "b", name2 = "c" } }))
    assert.matches('"nmae"', warnings(writers.table { name = "made", create = true, columns = { "id", "nmae" } }))
    assert.matches('"Name".*"name"', warnings(writers.csv { path = "a.csv", columns = { "id", "Name" } }))
    assert.matches('"ids".*"id"', warnings(writers.csv { path = "b.csv", totals = { "ids" } }))
    assert.matches(':min.*"mni"', warnings(function() end,
      readers.sql { query = "SELECT * FROM people WHERE id > :min", args = { mni = 0 }, key = "id" }))
  end)

  describe("readers.sql", function()
    local function collect(into)
      return function(items) table.move(items, 1, #items, #into + 1, into) end
    end

    it("pages by a composite key, and resumes, though the processor changes the key", function()
      fill(2500)
      local found, fail, seen = {}, jobs.fail_once_at(1500), 0
      local job = jobs.copy {
        chunk = 400, writer = collect(found),
        reader = readers.sql { query = "SELECT * FROM source WHERE a >= :least;", key = { "a", "b" },
          args = { least = 1 } },
        processor = function(row)
          seen = fail(seen + 1)
          row.a = -row.a
          return row
        end,
      }
      jobs.refused("failed", world.repo:run(job))
      assert(world.repo:run(job))
      assert.same(rows "SELECT -a AS a, b FROM source WHERE a >= 1 ORDER BY source.a, b", found)
    end)

    it("names a key that the query does not select", function()
      fill(3)
      local reader = readers.sql { query = "SELECT b FROM source", key = "a" }
      assert.matches('the key "a" is no column of the query', jobs.failure(run { reader = reader }).message)
    end)

    it("names a key that has duplicates or NULLs", function()
      fill(1500)
      local function failure(query, key)
        return jobs.failure(run { reader = readers.sql { query = query, key = key }, writer = function() end,
          chunk = 500 })
      end
      assert.matches("key %(a%) has a duplicate", failure("SELECT * FROM source", "a").message)
      assert.matches("key %(a, b%) is NULL",
        failure("SELECT a, nullif(b, 'k3') AS b FROM source", { "a", "b" }).message)
      world.exec "INSERT INTO source VALUES (142, 'k' || (1000 % 7))"
      assert.matches("duplicate", failure("SELECT * FROM source", { "a", "b" }).message)
    end)

    it("reads another database, and shows its columns in order", function()
      local other = world.another()
      world.exec("CREATE TABLE t (z BIGINT, a TEXT); INSERT INTO t VALUES (2, 'b'), (1, NULL)", other)
      local reader = readers.sql { query = "SELECT * FROM t WHERE z > ?", key = "z", args = { 0 }, database = other }
      assert.same({ { { z = 1 }, { z = 2, a = "b" } }, { "z", "a" } }, { rebatch.preview(reader) })
    end)

    if world.dialect == "sqlite" then
      it("pages by a blob, and notices keys that only the collation takes for equal", function()
        fill(2100)
        local found = {}
        local query = "SELECT CAST(a || b AS BLOB) AS k FROM source"
        assert(run { reader = readers.sql { query = query, key = "k" }, writer = collect(found), chunk = 1000 })
        assert.equal(2100, #found)
        world.exec "CREATE TABLE names (k TEXT COLLATE NOCASE); INSERT INTO names VALUES ('a'), ('A')"
        assert.matches("duplicate",
          jobs.failure(run { reader = readers.sql { query = "SELECT * FROM names", key = "k" } }).message)
      end)
    end
  end)
end)

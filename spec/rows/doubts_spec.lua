-- A reading that may be wrong is kept and warned of, or in a strict job fails.

local cli = require "spec.cli.helper"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local readers, decimal = rebatch.readers, rebatch.decimal
local clean, csv, failed, into, jsonl, warned = steps.clean, steps.csv, steps.failed, steps.table, steps.jsonl,
  steps.warned

steps.all("a doubt", function(world)
  -- `make(way)` gives the step: as it is doubted without `way`, and else settled in that way.
  local function doubt(title, case)
    local function run(way, job, options)
      world.fresh(case.table)
      local _ = case.before and world.sql(case.before)
      return world.run(case.make(way), job, options)
    end
    it("about " .. title .. " warns once, fails a strict job, and can be settled", function()
      warned(run(), table.unpack(case.words))
      assert.same(case.rows, world.rows { "id", "v" })
      failed(run(nil, { strict = true }), "doubt", table.unpack(case.words))
      failed(run(nil, nil, { strict = true }), "doubt", table.unpack(case.words))
      for way, rows in pairs(case.settled) do
        clean(run(way, { strict = true }))
        assert.same(rows, world.rows { "id", "v" }, tostring(way))
      end
    end)
  end

  local LATER_FIELD = '{"id":1,"v":1}\n{"id":2,"v":2,"w":"x"}\n{"id":3,"v":3,"w":"y"}\n'
  doubt("a field with no column", {
    table = "id BIGINT, v BIGINT", words = { '"w"', "in.jsonl", "line 2", "new_columns" },
    rows = { "1|1", "2|2", "3|3" },
    make = function(way) return { chunk = 1, reader = jsonl(LATER_FIELD), writer = into { new_columns = way } } end,
    settled = { ignore = { "1|1", "2|2", "3|3" }, add = { "1|1", "2|2", "3|3" } },
  })

  it("about a field with no column is settled by a new column, or by a failure", function()
    world.fresh "id BIGINT, v BIGINT"
    failed(world.run { reader = jsonl(LATER_FIELD), writer = into { new_columns = "fail" } }, "db", '"w"', "line 2")
    clean(world.again { reader = jsonl(LATER_FIELD), writer = into { new_columns = "add" } })
    assert.same({ "1|~", "2|x", "3|y" }, world.rows { "id", "w" })
  end)

  doubt("a NULL that would take a default", {
    table = "id BIGINT, v BIGINT DEFAULT 9", words = { '"v"', "defaults" }, rows = { "1|9", "2|9" },
    make = function(way)
      return { chunk = 1, writer = into { defaults = way }, reader = readers.sql { key = "id",
        query = "SELECT 1 AS id, nullif(1, 1) AS v UNION SELECT 2, NULL" } }
    end,
    settled = { [true] = { "1|9", "2|9" }, [false] = { "1|~", "2|~" } },
  })

  doubt("a float that cannot hold its digits", {
    table = "id BIGINT, v TEXT", words = { "99999999999999.99", "in.jsonl", "line 1", "exact" },
    rows = { "1|number", "2|number" },
    make = function(way)
      return { chunk = 1, writer = into(), processor = function(row) return { id = row.id, v = type(row.v) } end,
        reader = jsonl('{"id":1,"v":99999999999999.99}\n{"id":2,"v":0.12345678901234567890}\n', { exact = way }) }
    end,
    settled = { [true] = { "1|userdata", "2|userdata" }, [false] = { "1|number", "2|number" } },
  })

  doubt("a decimal that its column rounds", {
    table = "id BIGINT, v " .. world.pick("REAL", "NUMERIC(9, 2)"), words = { '"v"', "line 2", "round" },
    rows = { "1|0.25", "2|0.25" },
    make = function(way)
      return { chunk = 1, writer = into(),
        processor = way and function(row) return { id = row.id, v = row.v:round(2) } end,
        reader = csv("id,v\n1,0.25000000000000000001\n2,0.25000000000000000002\n", { id = "integer", v = "decimal" }) }
    end,
    settled = { rounded = { "1|0.25", "2|0.25" } },
  })

  doubt("a nil in an upsert's key", {
    table = "id BIGINT UNIQUE, v TEXT", words = { '"id"', "line 3", "default" }, rows = { "1|a", "~|b", "~|c" },
    make = function()
      return { chunk = 1, reader = csv("id,v\n1,a\n,b\n,c\n", { id = "integer", v = "string" }),
        writer = into { key = "id" } }
    end,
    settled = {},
  })

  it("about a nil in an upsert's key is settled by a default", function()
    world.fresh "id BIGINT UNIQUE DEFAULT 0, v TEXT"
    clean(world.run { reader = readers.list { { id = 1, v = "a" }, { v = "b" } }, writer = into { key = "id" } })
    assert.same({ "0|b", "1|a" }, world.rows { "id", "v" })
  end)

  it("about a nil in an upsert's key covers the key that `create` makes", function()
    local execution = world.run { reader = csv("id,v\n1,one\n,no key\n2,two\n", { id = "integer", v = "string" }),
      writer = into { key = "id", create = true } }
    local _ = world.dialect == "sqlite" and warned(execution, '"id"', "line 3") or failed(execution, "constraint")
  end)

  doubt("an upsert that clears a column", {
    table = "id BIGINT PRIMARY KEY, v TEXT", before = "INSERT INTO t VALUES (2, 'old'), (3, 'old')",
    words = { '"v"', "line 2", "columns" }, rows = { "1|a", "2|~", "3|~" },
    make = function(way)
      return { chunk = 1, reader = jsonl '{"id":1,"v":"a"}\n{"id":2}\n{"id":3}\n',
        writer = into { key = "id", columns = way and { "id", "v" } } }
    end,
    settled = { listed = { "1|a", "2|~", "3|~" } },
  })

  doubt("one table that is given twice", {
    table = "id BIGINT, v TEXT", words = { "copy" }, rows = { "2|~", "2|~", "4|~", "4|~" },
    make = function(way)
      local shared = {}
      return { chunk = 2, reader = csv("id\n1\n2\n3\n4\n", { id = "integer" }), writer = into(),
        processor = function(row)
          shared.id = row.id
          return way and { id = row.id } or shared
        end }
    end,
    settled = { copied = { "1|~", "2|~", "3|~", "4|~" } },
  })

  it("about a restart whose reader saved nothing warns, or in a strict job commits no row again", function()
    for _, strict in ipairs { false, true } do
      local at
      local step = { chunk = 1, processor = jobs.fail_once_at(3), writer = jobs.insert, reader = {
        open = function(_, state) at = state.at or 0 end,
        update = function() end,
        read = function()
          at = at + 1
          return at <= 4 and at or nil
        end,
      } }
      world.fresh("v BIGINT", "seen")
      failed(world.run(step), "lua", "bad item")
      local execution = world.again(step, { strict = strict })
      local _ = strict and failed(execution, "doubt", "position") or warned(execution, "position")
      assert.same(strict and { "1", "2" } or { "1", "1", "2", "2", "3", "4" }, world.rows({ "v" }, "seen"))
    end
  end)

  it("warns once for each step, however many parts it has", function()
    world.fresh "id BIGINT, v BIGINT"
    local function step(name, partition)
      return { name = name, chunk = 1, reader = jsonl(LATER_FIELD), writer = into(), partition = partition }
    end
    local parts = rebatch.partitions.range { from = 1, to = 3, parts = 3 }
    local warnings = assert(world.repo:run(jobs.of(step "first", step("second", parts)))).warnings
    assert.equal(2, #warnings, table.concat(warnings, "\n"))
    steps.has(warnings[1], '"first"')
    steps.has(warnings[2], '"second"')
  end)

  it("is not skipped or retried in a strict job", function()
    world.fresh "id BIGINT, v BIGINT"
    local function anything() return true end
    failed(world.run({ reader = jsonl(LATER_FIELD), writer = into(), skip = { on = anything },
      retry = { on = anything } }, { strict = true }), "doubt", "new_columns")
    assert.same({}, world.rows { "id" })
  end)

  it("does not arise in ordinary jobs", function()
    world.fresh "id BIGINT PRIMARY KEY, name TEXT DEFAULT 'none', price NUMERIC(9, 2), rate DOUBLE PRECISION"
    local columns = { id = "integer", name = "string", price = "decimal", rate = "number" }
    for _, reader in ipairs {
      csv("id,name,price,rate\n1,a,19.90,0.1\n2,,0.100,\n1,b,,1e-3\n", columns),
      jsonl '{"id":3,"name":"c","price":19.9,"rate":0.30000000000000004}\n{"id":4,"name":null,"price":1,"rate":1.10}\n',
      readers.list { { id = 5, price = decimal "0.10" }, { id = 6, price = 1.5 } },
    } do
      for _, processor in ipairs { false, steps.pass } do
        clean(world.run({ reader = reader, processor = processor or nil, writer = into { key = "id" } },
          { strict = true }))
      end
    end
    clean(world.run({ reader = readers.sql { query = "SELECT * FROM t", key = "id" }, processor = steps.pass,
      writer = into { name = "copy", create = true } }, { strict = true }))
    assert.same({ "1", "2", "3", "4", "5", "6" }, world.rows({ "id" }, "copy"))
  end)

  it("is raised by a decision of FAILED that no transition matches", function()
    local function decide(name, strict, on)
      local execution, err = world.repo:run(rebatch.job { name = name, strict = strict, steps = {
        { name = "choose", decide = function() return "FAILED" end, on = on },
        { name = "last", tasklet = function() end },
      } })
      return execution or err.execution
    end
    warned(decide("lax", false), "FAILED", "choose")
    failed(decide("strict", true), "doubt", "FAILED")
    clean(decide("settled", true, { FAILED = "last" }))
  end)

  it("is raised by a method for an event that never reaches it, and by an exit code that comes too late", function()
    local deaf = { write = function() end, after_step = function() end }
    warned(world.run { reader = jobs.numbers(1), writer = deaf }, "after_step")
    failed(world.run({ reader = jobs.numbers(1), writer = deaf }, { strict = true }), "doubt", "after_step")
    local late = { { after_step = function(_, _, ctx) ctx.exit_code = "LATE" end } }
    local execution = warned(world.run { tasklet = function() end, listeners = late }, "exit_code")
    assert.equal("COMPLETED", execution.steps[1].exit_code)
  end)
end)

describe("--strict", function()
  support.in_scratch_folder()

  for _, workers in ipairs { 1, 2 } do
    it(("turns a warning into a failure, with %d workers"):format(workers), function()
      support.write("job.lua", [[
        local rebatch = require "rebatch"
        return rebatch.job { name = "j", steps = {
          { name = "schema", tasklet = rebatch.tasklets.sql "CREATE TABLE t (id)" },
          { name = "load", partition = rebatch.partitions.range { from = 1, to = 2, parts = 2 },
            reader = rebatch.readers.list { { id = 1 }, { id = 2, extra = 1 } },
            writer = rebatch.writers.table { name = "t" } } } }]])
      cli.has(cli.expect(1, "run", "job.lua", "--strict", "--workers", workers).err, "new_columns")
      assert.equal("0", cli.sql("rebatch.db", "SELECT count(*) FROM t"))
      cli.has(cli.expect(0, "run", "job.lua", "-q", "--workers", workers).err, "new_columns")
      assert.equal("4", cli.sql("rebatch.db", "SELECT count(*) FROM t"))
    end)
  end
end)

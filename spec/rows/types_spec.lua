-- Decimals, timestamps, blobs and JSON, and the schema that travels with the rows.

local files = require "spec.files.support"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local readers, writers, d = rebatch.readers, rebatch.writers, rebatch.decimal
local clean, csv, failed, into, jsonl = steps.clean, steps.csv, steps.failed, steps.table, steps.jsonl

local function raises(words, action)
  local ok, err = pcall(action)
  assert.is_false(ok)
  steps.has(tostring(err), words)
end

describe("a decimal", function()
  it("has exact arithmetic, with a float as its shortest spelling", function()
    for expected, value in pairs {
      ["12.50"] = d "12.50", ["0.30"] = d "0.10" + d "0.2", ["-0.90"] = d "0.10" - 1, ["14.8750"] = d "12.50" * 1.19,
      ["25.00"] = 2 * d "12.50", ["-1.5"] = -d "1.5", ["2.68"] = d "2.675":round(2, "half_up"),
      ["2.66"] = d "2.665":round(2, "half_even"), ["-2.67"] = d "-2.679":round(2, "down"), ["1.500"] = d "1.5":round(3),
      ["0.667"] = d "2":div(3, 3, "half_up"), ["0.00"] = d "-0.001":round(2, "down"),
      ["12.50 EUR"] = d "12.50" .. " EUR",
    } do
      assert.equal(expected, tostring(value))
    end
    assert.same({ -1, 0, 1, 12.5 }, { d "-0.01":sign(), d "0.00":sign(), d "3":sign(), d "12.50":tonumber() })
  end)

  it("compares by value, but Lua makes it unequal to a number", function()
    assert.same({ true, true, true, true, false, false },
      { d "1.50" == d "1.5", d "9" < d "10", d "0.1" <= 0.1, 1 < d "1.000000000000000000001", d "2" < 2, d "0" == 0 })
  end)

  it("cannot be changed, divided with /, or made of what is no number", function()
    raises("div", function() return d "1" / 3 end)
    raises("zero", function() return d "1":div(0, 2) end)
    assert.has_error(function() d "1".digits = 2 end)
    for _, bad in ipairs { "", "1,5", "abc", 0 / 0, math.huge, true } do
      assert.has_error(function() return d(bad) end)
    end
  end)

  it("holds 38 digits in arithmetic, and more only untouched", function()
    local nines = ("9"):rep(38)
    assert.equal(nines, tostring(d(("9"):rep(37) .. "8") + 1))
    raises("38", function() return d(nines) + 1 end)
    raises("38", function() return d(nines) * 10 end)
    assert.equal(nines .. "9.10", tostring(d(nines .. "9.10")))
  end)
end)

describe("a column", function()
  files.in_scratch_folder()

  -- Each cell, and what it reads as; false where it is a bad record.
  local function reads(column, cells)
    for cell, expected in pairs(cells) do
      local text, options = ('v\n"%s"\n'):format(cell), { columns = { v = column } }
      if expected then
        assert.equal(expected, tostring(files.read("csv", text, options)[1].v))
      else
        files.refuses("csv", text, options, "parse", "line 2")
      end
    end
  end

  it("of decimals keeps the digits as written, or has `scale` places", function()
    reads("decimal", { ["19.90"] = "19.90", ["-0.5"] = "-0.5", ["12"] = "12", ["1,5"] = false, nan = false })
    reads({ "decimal", scale = 2, decimal = ",", thousands = "." }, { ["1.234,5"] = "1234.50", ["0,125"] = false })
    for mode, expected in pairs { half_up = "-0.13", half_even = "-0.12", down = "-0.12" } do
      reads({ "decimal", scale = 2, round = mode }, { ["-0.125"] = expected })
    end
  end)

  it("of timestamps gives UTC where it has an offset or a zone, and else local time", function()
    reads("timestamp", { ["2026-03-04 10:00:00+01:00"] = "2026-03-04T09:00:00+00:00",
      ["2026-03-04T10:00:00.500"] = "2026-03-04T10:00:00.5", ["2026-03-04T10:00:00.000Z"] = "2026-03-04T10:00:00+00:00",
      ["2026-02-30T10:00:00"] = false })
    local function berlin(ambiguous)
      return { "timestamp", format = "%d.%m.%Y %H:%M", zone = "Europe/Berlin", ambiguous = ambiguous }
    end
    reads(berlin(), { ["04.03.2026 10:00"] = "2026-03-04T09:00:00+00:00", ["29.03.2026 02:30"] = false,
      ["25.10.2026 02:30"] = false })
    reads(berlin "earlier", { ["25.10.2026 02:30"] = "2026-10-25T00:30:00+00:00", ["29.03.2026 02:30"] = false })
    reads(berlin "later", { ["25.10.2026 02:30"] = "2026-10-25T01:30:00+00:00" })
    reads({ "date", format = "%d/%m/%y", first_year = 1930 },
      { ["01/02/30"] = "1930-02-01", ["01/02/29"] = "2029-02-01" })
  end)

  it("with an unknown zone is a mistake in the definition", function()
    raises("Europe/Atlantis", function() return csv("", { v = { "timestamp", zone = "Europe/Atlantis" } }) end)
  end)

  it("of JSON gives Lua values, and one of blobs strings", function()
    assert.same({ { j = { a = { 1, "x" } }, b = "\0\255" } },
      files.read("csv", 'j,b\n"{""a"":[1,""x""]}",00ff\n',
        { columns = { j = "json", b = { "blob", format = "hex" } } }))
    reads("json", { ["{"] = false })
  end)

  it("is added exactly by `totals`, which are decimals only if it is", function()
    local text = "v\n" .. ("1234567.89\n"):rep(1000)
    for kind, expected in pairs { string = "float 1234567890.0", number = "float 1234567890.0",
      decimal = "nil 1234567890.00" } do
      files.reset()
      local step = { chunk = 300, reader = csv(text, { v = kind }), processor = files.fail_at(700),
        writer = writers.csv { path = "out", totals = { "v" }, footer = function(part)
          return ("%s %s"):format(math.type(part.totals.v), part.totals.v)
        end } }
      files.fails(step, "planted")
      assert(files.run(step))
      assert.equal(expected, support.read "out":match "([^\n]*)\n$")
    end
  end)
end)

steps.all("a typed value", function(world)
  local LONG = "12345678901234567890123.10"
  -- On MySQL, a decimal column that `create` makes has 30 places, and a timestamp no zone.
  local PADDING, UTC = world.pick("", "", ("0"):rep(28)), world.pick("+00:00", "+00:00", "")
  local DECIMAL = world.pick("DECIMAL TEXT", "NUMERIC", "DECIMAL(30, 2)")

  it("that is a decimal works in state, SQL arguments, rejects and write_key", function()
    local keys, has_failed = {}, false
    local step = { chunk = 1, skip = { on = { "odd" } },
      reader = csv(("v\n%s\n7.0\n0.01\n"):format(LONG), { v = "decimal" }),
      writer = function(items, ctx)
        local value = items[1].v
        local _ = value == d(7) and rebatch.raise("odd", "no")
        keys[#keys + 1], ctx.job_state.sum = ctx.write_key, (ctx.job_state.sum or 0) + value
        ctx.db:exec("INSERT INTO t VALUES (?)", value)
        if value < 1 and not has_failed then
          has_failed = true
          error "not yet"
        end
      end }
    world.fresh("v " .. DECIMAL)
    failed(world.run(step), "lua", "not yet")
    local execution = clean(world.again(step))
    assert.equal(d "12345678901234567890123.11", execution.job_state.sum)
    assert.same({ "0.01", LONG }, world.rows { "v" })
    assert.equal("7.0", tostring(world.repo:rejects(execution.id)[1].item.v))
    assert.same({ false, true }, { keys[1] == keys[2], keys[2] == keys[3] })
  end)

  it("that is a decimal works as a parameter, and as the key of an upsert and of a query", function()
    local job = rebatch.job { name = "rate", params = { rate = "decimal" }, steps = { { name = "s",
      reader = readers.list { LONG, "12345678901234567890123.11", LONG }, writer = into { key = "k", create = true },
      processor = function(key, ctx) return { k = d(key), v = ctx.params.rate * 2 } end } } }
    assert(world.repo:run(job, { rate = "0.10" }))
    assert.equal("already_complete", select(2, world.repo:run(job, { rate = d "0.10" })).code)
    local step = { chunk = 1, reader = readers.sql { query = "SELECT * FROM t", key = "k", exact = true },
      processor = files.fail_at(2), writer = writers.csv { path = "out" } }
    failed(world.run(step), "planted")
    clean(world.again(step))
    assert.equal((("k,v\n%s@,0.20@\n12345678901234567890123.11@,0.20@\n"):format(LONG):gsub("@", PADDING)),
      support.read "out")
  end)

  it("keeps its type through `create` and a query with exact", function()
    clean(world.run { writer = into { create = true },
      reader = csv(('id,n,at,b,j\n1,%s,2026-03-04T10:00:00.25+01:00,00ff,"{""a"":[1.10]}"\n'):format(LONG),
        { id = "integer", n = "decimal", at = "timestamp", b = { "blob", format = "hex" }, j = "json" }) })
    clean(world.run { reader = readers.sql { query = "SELECT * FROM t", key = "id", exact = true },
      processor = steps.pass, writer = into { name = "copy", create = true } })
    local writer, kept = files.collector()
    clean(world.run { reader = readers.sql { query = "SELECT * FROM copy", key = "id", exact = true },
      writer = writer })
    assert.same({ { id = 1, n = d(LONG), at = "2026-03-04T09:00:00.25" .. UTC, b = "\0\255",
      j = { a = { d "1.10" } } } },
      kept)
    assert.same({ LONG .. PADDING .. "|00ff" }, world.rows({ "n", world.hex "b" }, "copy"))
    if world.dialect == "postgresql" then
      assert.same({ "numeric|timestamp with time zone" }, world.rows({ "pg_typeof(n)", "pg_typeof(at)" }, "copy"))
    end
  end)

  it("loses no digits in a copy that Lua never sees", function()
    local columns = ("id BIGINT, amount %s, ref %s"):format(world.pick("TEXT", "NUMERIC(16, 2)"),
      world.pick(DECIMAL, DECIMAL, "DECIMAL(30)"))
    world.fresh(columns)
    world.fresh(columns, "a")
    world.sql "INSERT INTO a VALUES (1, '99999999999999.99', '12345678901234567890123')"
    clean(world.run { reader = readers.sql { query = "SELECT * FROM a", key = "id" }, writer = into() })
    assert.same({ "99999999999999.99|12345678901234567890123" }, world.rows { "amount", "ref" })
  end)

  it("that is a blob stays one in a new item, and as a SQL argument", function()
    local reader = csv("b\n6162\n00ff\n", { b = { "blob", format = "hex" } })
    world.fresh("c " .. world.BLOB)
    clean(world.run { reader = reader, processor = function(row) return { c = row.b } end, writer = into() })
    clean(world.run { reader = reader, writer = function(items, ctx)
      for _, item in ipairs(items) do
        ctx.db:exec("INSERT INTO t VALUES (?)", item.b)
      end
    end })
    assert.same({ "00ff", "00ff", "6162", "6162" }, world.rows { world.hex "c" })
  end)

  it("is refused by a guessed column that would change it, also after a restart", function()
    for first, later in pairs { ["12345"] = '"01234"', ["1"] = '"1e5"', ["0.5"] = "9007199254740993", ['"a"'] = "1.5",
      ["true"] = '"1"', ["7"] = "true" } do
      world.fresh()
      local step = { chunk = 1, reader = jsonl(('{"v":%s}\n{"v":%s}\n'):format(first, later)),
        writer = into { create = true } }
      failed(world.run(step), "constraint", '"v"')
      failed(world.again(step), "constraint", '"v"')
      assert.same({ "1" }, world.rows { "count(*)" })
    end
  end)

  it("is converted by a column that the user declared", function()
    world.fresh "v BIGINT"
    clean(world.run { reader = jsonl '{"v":1}\n{"v":"01234"}\n', writer = into { create = true } })
    assert.same({ "1", "1234" }, world.rows { "v" })
  end)
end)

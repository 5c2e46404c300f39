local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local processors, readers, writers = rebatch.processors, rebatch.readers, rebatch.writers
local group, expand, concurrent = processors.group, processors.expand, processors.concurrent

local function spread(found, emit)
  for _, item in ipairs(found.items) do
    emit(item)
  end
end

local function stop_after_a_chunk(step)
  step.listeners = { { after_chunk = function(_, _, ctx) ctx:stop() end } }
  return step
end

steps.each("a step", function(world)
  local written
  before_each(function() written = {} end)

  local function collecting(step)
    step.writer = function(items) table.move(items, 1, #items, #written + 1, written) end
    return step
  end

  describe("with a list of processors", function()
    it("opens, commits and closes each, with a state of its own", function()
      local log = {}
      local function link(name)
        return rebatch.component {
          open = function(_, state) log[#log + 1], state.name = name .. (state.name or "+"), name end,
          process = function(_, item) return item .. name end,
          committed = function() log.committed = name end,
          close = function() log[#log + 1] = name .. "-" end,
        }
      end
      local step = { chunk = 1, reader = readers.list { "x", "y" }, processor = { link "a", link "b" } }
      world.run(stop_after_a_chunk(collecting(step)))
      step.listeners = nil
      steps.clean(world.again(step))
      assert.same({ "xab", "yab" }, written)
      assert.same({ "a+", "b+", "b-", "a-", "aa", "bb", "b-", "a-", committed = "b" }, log)
    end)

    it("retries only the one that failed", function()
      local calls = 0
      steps.clean(world.run(collecting { reader = jobs.numbers(2), retry = { on = { "lua" } },
        processor = { function(n) calls = calls + 1; return n * 10 end, jobs.fail_once_at(20) } }))
      assert.same({ 2, { 10, 20 } }, { calls, written })
    end)

    it("holds each to the rules for a result", function()
      local function run(second)
        return world.run(collecting { reader = jobs.numbers(1), processor = { steps.pass, second } })
      end
      steps.failed(run(function() end), "lua", "returned no value")
      steps.failed(run(function() return nil, "refused" end), "lua", "refused")
      steps.failed(run(concurrent { process = function() end }), "lua", "returned no value")
      steps.failed(run(concurrent { process = coroutine.yield }), "lua", "yield")
      steps.failed(run(expand(function(_, emit) emit(nil) end)), "lua", "needs an item")
      steps.failed(run(expand(function(n, emit) emit({ n }, { n }) end)), "lua", "takes one item")
      steps.failed(run(expand(function(n) return { n, n } end)), "lua", "returned a table")
    end)

    it("flushes one that is wrapped", function()
      steps.clean(world.run(collecting { reader = jobs.numbers(3),
        processor = { steps.pass, rebatch.wrap(concurrent { process = steps.pass, rate = 50 }) } }))
      assert.same({ 1, 2, 3 }, written)
    end)

    it("works with `fields`", function()
      steps.warned(world.run(collecting { reader = steps.csv "a,b\n1,2\n", fields = { "a" },
        processor = { function(row) row.a = row.a .. "!"; return row end, expand(function(row, emit)
          emit(row)
          emit { a = "copy" }
        end) } }), "new table")
      assert.same({ { a = "1!", b = "2" }, { a = "copy", b = "2" } }, written)
    end)

    it("counts what it drops and adds", function()
      local counts = steps.clean(world.run(collecting { reader = jobs.numbers(4), processor = {
        expand(function(n, emit) for _ = 2, n do emit(n) end end), function(n) return n ~= 3 and n end,
      } })).totals.s
      assert.same({ 4, 3, 3, 4 }, { counts.read, counts.added, counts.filtered, counts.written })
    end)
  end)

  describe("with a group", function()
    it("compares keys of several fields by their values", function()
      steps.clean(world.run(collecting { chunk = 1, processor = group { by = { "a", "b" } },
        reader = steps.csv("a,b\n1.0,x\n1.00,x\n1.0,\n1.0,\n2,\n", { a = "decimal", b = "string" }) }))
      assert.same({ 3, 2, 2, 1, "x" }, { #written, #written[1].items, #written[2].items, #written[3].items,
        written[1].key[2] })
    end)

    it("gives nothing for no input", function()
      steps.clean(world.run(collecting { reader = readers.list {}, processor = group { by = "id" } }))
      assert.same({}, written)
    end)

    it("refuses one over its limit, with advice, and resumes under a higher one", function()
      local function step(limit)
        return collecting { chunk = 2, skip = { on = function() return true end }, reader = jobs.numbers(4),
          processor = group { by = function() return 1 end, limit = limit } }
      end
      steps.failed(world.run(step(3)), "state", "over 3 items", "`add`")
      steps.clean(world.again(step(4)))
      assert.same({ { key = 1, items = { 1, 2, 3, 4 } } }, written)
    end)

    it("has no limit with `add`, which may return the group", function()
      steps.clean(world.run(collecting { reader = jobs.numbers(10001), processor = group {
        by = function() return 1 end, start = function() return 0 end, add = function(sum, n) return sum + n end } }))
      assert.same({ 50015001 }, written)
    end)

    it("keeps the origins of the rows that `add` makes, across a restart", function()
      local step = collecting { chunk = 2, reader = steps.csv "id\n1\n1\n1\n", processor = {
        group { by = "id", start = function() return { items = {} } end,
          add = function(found) table.insert(found.items, {}) end },
        expand(spread), function(_, ctx) return ctx.source.line end } }
      assert.equal("STOPPED", world.run(stop_after_a_chunk(step)).status)
      step.listeners = nil
      steps.clean(world.again(step))
      assert.same({ 2, 3, 4 }, written)
    end)

    it("doubts an item with no key", function()
      steps.warned(world.run(collecting { reader = steps.csv "id\n1\n", processor = group { by = "ID" } }),
        "no key", "line 2")
    end)

    it("doubts keys that would join or part the wrong items", function()
      local function run(by, ...)
        return world.run(collecting { chunk = 1, reader = readers.list { ... }, processor = group { by = by } })
      end
      steps.warned(run("a", { a = "" }), "no key")
      steps.warned(run({ "a" }, { a = rebatch.null }), "no key")
      steps.warned(run({ "a", "bb" }, { a = 1, b = 1 }, { a = 1, b = 2 }), 'no item has the field "bb"')
      steps.clean(run({ "a", "b" }, { a = 1 }, { a = 1, b = 2 }, { a = 2 }))
      steps.warned(run("a", { a = "02" }, { a = 2 }), "only in its type")
      steps.warned(run({ "a" }, { a = rebatch.decimal "2.0" }, { a = 2 }), "only in its type")
      steps.failed(run(function(row) return row.a, row.b end, { a = 1, b = 2 }), "lua", "two values")
    end)

    it("holds the skipped groups to skip.ratio", function()
      local function run(bad)
        return world.run(collecting { reader = jobs.numbers(100), skip = { on = { "lua" }, ratio = 0.1 }, processor = {
          group { by = function(n) return (n - 1) // 10 end }, function(found) return assert(found.key >= bad) end } })
      end
      steps.clean(run(1))
      steps.failed(run(2), "skip_limit", "2 of 10 grouped items")
    end)

    it("loses no held record to an edit of the job", function()
      local function step(processor)
        return collecting { chunk = 1, reader = readers.list { { id = 1 }, { id = 1 } }, processor = processor }
      end
      for _, wrap in ipairs { steps.pass, function(processor) return { processor, steps.pass } end } do
        written = {}
        world.run(stop_after_a_chunk(step(wrap(group { by = "id" }))))
        for _, edited in ipairs { false, wrap(steps.pass), wrap(group { by = "other" }),
          { steps.pass, group { by = "id" } }, { group { by = "id" } } } do
          steps.failed(world.again(step(edited or nil)), "state", "abandon")
        end
        steps.clean(world.again(step(wrap(group { by = "id" }))))
        assert.same({ { key = 1, items = { { id = 1 }, { id = 1 } } } }, written)
      end
    end)

    for name, shape in pairs {
      expand = function(writer) return { group { by = "k" }, expand(spread) }, writer end,
      ["writers.each"] = function(writer) return group { by = "k" }, writers.each("items", writer) end,
    } do
      it("keeps blobs, JSON and nulls across a restart, through " .. name, function()
        world.fresh("k BIGINT, b " .. world.BLOB .. ", j TEXT")
        local step = { chunk = 2, reader = steps.csv('k,b,j\n1,6162,"[{},[],null]"\n1,,\n1,00ff,{}\n',
          { k = "integer", b = { "blob", format = "hex" }, j = "json" }) }
        step.processor, step.writer = shape(steps.table())
        assert.equal("STOPPED", world.run(stop_after_a_chunk(step)).status)
        step.listeners = nil
        steps.clean(world.again(step))
        assert.same({ "00ff|{}", "6162|[{},[],null]", "~|~" }, world.rows { world.hex "b", "j" })
      end)
    end

    it("makes tables and files of the columns that the items have", function()
      world.fresh()
      steps.clean(world.run { reader = steps.csv("id,n\n1,0.10\n1,0.20\n", { id = "integer", n = "decimal" }),
        processor = group { by = "id", start = function(row) return { id = row.id, count = 2 } end },
        writer = writers.each("items",
          writers.all { steps.table { create = true }, writers.csv { path = "out.csv" } }) })
      assert.equal("id,n\n1,0.10\n1,0.20\n", support.read "out.csv")
      world.fresh()
      steps.clean(world.run { reader = steps.csv("id,n\n1,0.10\n", { id = "integer", n = "decimal" }),
        processor = { group { by = "id" }, function(found) return { id = found.key, count = #found.items } end },
        writer = steps.table { create = true } })
      assert.same({ "1|1" }, world.rows { "id", "count" })
      assert.has_error(function() world.rows { "n" } end)
    end)
  end)

  it("shows what all its processors give in a dry run", function()
    local execution = world.run(collecting { reader = jobs.numbers(3),
      processor = { concurrent { process = steps.pass }, group { by = function(n) return n // 2 end } } }, {},
      { dry_run = true })
    assert.same({ { key = 0, items = { 1 } }, { key = 1, items = { 2, 3 } } }, execution.steps[1].items)
  end)

  describe("with readers.chain", function()
    local function csv(name, text, columns)
      return readers.csv { path = support.write(name, text), columns = columns }
    end

    it("fails before any work if an input is missing", function()
      steps.failed(world.run(collecting { chunk = 1,
        reader = readers.chain { jobs.numbers(2), readers.csv { path = "gone.csv" } } }), "io", "gone.csv")
      assert.same({}, written)
    end)

    it("creates the columns of all, and upserts only those that an item has", function()
      world.fresh()
      steps.clean(world.run { chunk = 1, writer = steps.table { create = true },
        reader = readers.chain { csv("a.csv", "id,a\n1,x\n"), csv("b.csv", "id,b\n2,y\n") } })
      assert.same({ "1|x|~", "2|~|y" }, world.rows { "id", "a", "b" })
      world.sql "CREATE UNIQUE INDEX t_id ON t (id)"
      steps.clean(world.run { writer = steps.table { key = "id" },
        reader = readers.chain { csv("a.csv", "id,a\n2,z\n"), csv("b.csv", "id,b\n") } })
      assert.same({ "1|x|~", "2|z|y" }, world.rows { "id", "a", "b" })
    end)

    it("moves the mark of a cursor that had ended before a restart", function()
      world.fresh "id BIGINT"
      world.sql "INSERT INTO t VALUES (1)"
      local step = collecting { chunk = 2, reader = readers.chain {
        readers.sql { query = "SELECT id FROM t", key = "id", cursor = { column = "id" } }, jobs.numbers(2) } }
      assert.equal("STOPPED", world.run(stop_after_a_chunk(step)).status)
      step.listeners = nil
      steps.clean(world.again(step))
      steps.clean(world.again(step, {}, { next = true }))
      assert.same({ { id = 1 }, 1, 2, 1, 2 }, written)
    end)

    it("refuses to resume with other readers, or one that has no position", function()
      local function step(...) return collecting { chunk = 1, reader = readers.chain { ... } } end
      world.run(stop_after_a_chunk(step(jobs.numbers(2), jobs.numbers(2))))
      steps.failed(world.again(step(jobs.numbers(2))), "reader_not_restartable", "length")
      steps.failed(world.again(step(csv("a.csv", "a\n1\n"), jobs.numbers(2))), "reader_not_restartable", "readers.list")
      local forgetful = readers.generator(function() coroutine.yield(1); coroutine.yield(2) end)
      world.run(stop_after_a_chunk(step(forgetful)))
      steps.failed(world.again(step(forgetful)), "reader_not_restartable", "readers.chain[1]")
    end)
  end)

  it("with writers.each takes an empty or null list, doubts a missing one, and refuses any other value", function()
    local function run(text)
      return world.run { reader = steps.jsonl(text), writer = writers.each("l", collecting({}).writer) }
    end
    steps.clean(run '{"l":[1,2]}\n{"l":[]}\n{"l":null}\n{"l":[3]}\n')
    assert.same({ 1, 2, 3 }, written)
    steps.warned(run '{"L":[1]}\n', 'no field "l"')
    steps.failed(run '{"l":{"a":1}}\n', "route", "expected a list")
  end)

  it("with writers.each doubts a table that it gets twice, and refuses another field on a restart", function()
    local shared = {}
    steps.warned(world.run { reader = jobs.numbers(2), processor = function() return { l = { shared } } end,
      writer = writers.each("l", function() end) }, "given twice")
    local function step(field)
      return { chunk = 1, reader = readers.list { { l = { 1 }, m = { 2 } }, { l = { 3 }, m = { 4 } } },
        writer = writers.each(field, collecting({}).writer) }
    end
    world.run(stop_after_a_chunk(step "l"))
    steps.failed(world.again(step "m"), "target_behind", 'took the field "l"')
    steps.clean(world.again(step "l"))
    assert.same({ 1, 3 }, written)
  end)

  it("with readers.pages doubts a cursor that may lead nowhere", function()
    for cursor, words in pairs { [""] = "an empty cursor", same = "its own cursor" } do
      steps.failed(world.run(collecting { reader = readers.pages(function() return { 1 }, cursor end) },
        { strict = true }), "doubt", words)
    end
  end)

  it("with expect_rows refuses an item that changes another number of rows", function()
    world.fresh "id BIGINT, n BIGINT"
    world.sql "INSERT INTO t VALUES (1, 0), (3, 0), (3, 0), (4, 4)"
    local execution = steps.clean(world.run { reader = jobs.numbers(4), skip = { on = { "constraint" } },
      processor = function(id) return { id = id } end,
      writer = writers.sql("UPDATE t SET n = id WHERE id = :id", { expect_rows = 1 }) })
    assert.same({ "1|1", "3|0", "3|0", "4|4" }, world.rows { "id", "n" })
    local rejects = world.repo:rejects(execution.id)
    steps.has(rejects[1].message, "changed 0 rows", "expect_rows is 1")
    steps.has(rejects[2].message, "changed 2 rows")
  end)
end)

describe("a definition is refused", function()
  local function job(processor, fields)
    return jobs.copy { processor = processor, fields = fields }
  end
  local shared, list = group { by = "id" }, jobs.numbers(1)
  for words, define in pairs {
    ["processor[2]"] = function() job { steps.pass, 7 } end,
    ["the processor is a table with nil at position 2"] = function() job { steps.pass, nil, steps.pass } end,
    ["list of processors is empty"] = function() job {} end,
    ["not a table with nil at position 1"] = function() readers.chain { nil, list } end,
    ["processor twice"] = function() job { shared, shared } end,
    ['remove "fields"'] = function() job({ steps.pass, shared }, { "id" }) end,
    ["holds items back"] = function() job(rebatch.wrap(concurrent { process = steps.pass }), { "id" }) end,
    ['cannot go with "add"'] = function() group { by = "id", add = print, limit = 1 } end,
    ["at most 500"] = function() concurrent { process = print, limit = 501 } end,
    ["over 0"] = function() concurrent { process = print, rate = 0 } end,
    ["reader twice"] = function() readers.chain { list, list } end,
    ["readers.chain[1]"] = function() readers.chain {} end,
    expect_rows = function() writers.sql("DELETE FROM t", { expect_rows = -1 }) end,
  } do
    it("with: " .. words, function() assert.error_matches(define, words, 1, true) end)
  end
end)

describe("rebatch.json", function()
  local json = rebatch.json

  it("keeps what it decodes", function()
    local text = '{"a":[1,2.5,null,{},[]],"é":"\\"\\n"}'
    assert.equal(text, json.encode(json.decode("\u{FEFF} " .. text .. "\n")))
    assert.same({ rebatch.null, false, "x" }, { json.decode "null", json.decode "false", json.decode '"x"' })
    assert.equal("[99999999999999.990]", json.encode(json.decode("[99999999999999.990]", { exact = true })))
  end)

  it("raises kinds that a step can skip", function()
    for _, text in ipairs { "", "{", "<html>", "1 2", '"\xFF"', '"\\ud800"', ("["):rep(100000) } do
      assert.equal("parse", select(2, pcall(json.decode, text)).kind, text:sub(1, 10))
    end
    local circle = {}
    circle[1] = circle
    for _, value in ipairs { 0 / 0, { math.huge }, print, "\xFF", circle } do
      assert.equal("encoding", select(2, pcall(json.encode, value)).kind, tostring(value))
    end
  end)

  it("doubts a number that a float changes", function()
    local repo <close> = assert(rebatch.open ":memory:")
    local function run(options)
      return repo:run(jobs.of { name = "s", tasklet = function() json.decode("99999999999999.99", options) end }, {},
        { next = true })
    end
    steps.warned(run(), "exact")
    steps.clean(run { exact = false })
  end)
end)

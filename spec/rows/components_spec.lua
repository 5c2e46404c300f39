-- The public protocol, and what holds for an item on its way from reader to writer.

local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers
local clean, csv, failed, into, jsonl = steps.clean, steps.csv, steps.failed, steps.table, steps.jsonl

local ID = { id = "integer" }

local function each_file(glob, options)
  return readers.files { glob = glob, reader = function(path)
    return readers.csv { path = path, columns = ID, source = options and options.source }
  end }
end

steps.each("a component", function(world)
  it("that is not marked may have fields of any name", function()
    local reader = { _columns = { "id" }, _fraction = 0.1, _origin = "shop", resume = "count", at = 0 }
    local processor, writer = { process = function(_, item) return item end }, {}
    for _, name in ipairs { "schema", "origin", "progress", "committed", "finish", "outputs", "source", "sink" } do
      local function trap() error(name .. " was called") end
      reader[name], processor[name], writer[name] = trap, trap, trap
    end
    function reader:read()
      self.at = self.at + 1
      return self.at <= 2 and self.at or nil
    end
    function writer:write(items, ctx) jobs.insert(items, ctx) end
    world.sql(jobs.SEEN)
    clean(world.run { reader = reader, processor = processor, writer = writer, skip = { on = { "parse" } } })
    assert.same({ "1", "2" }, world.rows({ "v" }, "seen"))
  end)

  it("that is marked gives its schema, origins and progress", function()
    local at, fractions = 0, {}
    local reader = rebatch.component {
      resume = "fresh",
      schema = function() return { { name = "id", type = "integer" }, { name = "note", type = "string" } } end,
      origin = function() return { path = "feed/today", line = 10 * at, raw = "record " .. at } end,
      progress = function() return math.min(at / 4, 1) end,
      read = function()
        at = at + 1
        return at <= 4 and { id = at } or nil
      end,
    }
    local execution = clean(world.run({ chunk = 2, reader = reader, skip = { on = { "odd" } },
      processor = function(item, ctx)
        assert.same({ path = "feed/today", file = "today", line = 10 * item.id }, ctx.source)
        return item.id == 3 and rebatch.raise("odd", "no") or item
      end,
      writer = into { create = true },
    }, nil, { progress = function(progress) fractions[#fractions + 1] = progress.fraction end }))
    local reject = world.repo:rejects(execution.id)[1]
    assert.same({ "feed/today", 30, "record 3" }, { reject.file, reject.line, reject.raw })
    assert.same({ "1|~", "2|~", "4|~" }, world.rows { "id", "note" })
    assert.same({ 0.5, 1.0 }, { fractions[1], fractions[2] })
  end)

  it("that is marked hears of each commit, and of the end of input once", function()
    local log = {}
    local writer = rebatch.component {
      write = function(_, items) log[#log + 1] = "write " .. #items end,
      committed = function() log[#log + 1] = log[#log] ~= "committed" and "committed" or nil end,
      finish = function() log[#log + 1] = "finish" end,
      close = function() log[#log + 1] = "close" end,
    }
    clean(world.run { chunk = 2, reader = jobs.numbers(3), writer = writer })
    assert.equal("committed, write 2, committed, write 1, committed, finish, committed, close", table.concat(log, ", "))
  end)

  it("that is marked names its outputs, so that two branches cannot share one", function()
    local function branch(name)
      return { { name = name, reader = jobs.numbers(1),
        writer = rebatch.component { write = function() end, outputs = function() return { "same.txt" } end } } }
    end
    local ok, execution, err = pcall(function()
      return world.repo:run(jobs.of { name = "both", split = { branch "a", branch "b" } })
    end)
    steps.has(tostring(ok and err or execution), "same.txt")
  end)

  it("that is wrapped keeps its origins, progress, position and output", function()
    local fraction
    local step = { chunk = 2, skip = { on = { "parse", "odd" } },
      reader = rebatch.wrap(csv("id\n1\noops\n3\n4\n5\n", ID), { read = function(self, ctx)
        local row = self.inner:read(ctx)
        return row and row.id * 10
      end }),
      processor = rebatch.wrap(jobs.fail_once_at(40)),
      writer = rebatch.wrap(writers.lines { path = "out", footer = "end" }, { write = function(self, items, ctx)
        return items[1] == 30 and rebatch.raise("odd", "no") or self.inner:write(items, ctx)
      end }) }
    failed(world.run(step), "lua", "bad item")
    local execution = clean(world.again(step, nil, { progress = function(progress) fraction = progress.fraction end }))
    local rejects = world.repo:rejects(execution.id)
    assert.same({ "in.csv", 3, "oops", 4, "3" },
      { rejects[1].file, rejects[1].line, rejects[1].raw, rejects[2].line, rejects[2].raw })
    assert.same({ "10\n40\n50\nend\n", 1.0 }, { support.read "out", fraction })
  end)

  it("that forwards to a file reader by hand keeps the place of a bad record", function()
    local inner, reader, lines = csv("id\n1\noops\n3\n", ID), {}, {}
    for _, method in ipairs { "open", "read", "update", "close" } do
      reader[method] = function(_, ...) return inner[method](inner, ...) end
    end
    for index, each in ipairs { reader, inner, each_file "in.csv" } do
      local execution = clean(world.run { reader = each, writer = function() end, skip = { on = function(err)
        lines[index] = err.file .. ":" .. err.line
        return true
      end } })
      assert.equal("oops", world.repo:rejects(execution.id)[1].raw)
    end
    assert.same({ "in.csv:3", "in.csv:3", "in.csv:3" }, lines)
  end)

  it("that pages takes false for the last page's cursor", function()
    local pages = { { { v = 1 }, { v = 2 } }, { { v = 3 } } }
    clean(world.run({ writer = into { create = true }, reader = readers.pages(function(number)
      number = number or 1
      return pages[number], number < #pages and number + 1
    end) }, nil, { deadline = 20 }))
    assert.same({ "1", "2", "3" }, world.rows { "v" })
  end)

  it("that was never opened fails, and does not look empty", function()
    for _, inner in ipairs {
      csv("id\n1\n", ID), jsonl "1\n", each_file "in.csv", jobs.numbers(1), readers.generator(function() end),
      readers.sql { query = "SELECT 1 AS id", key = "id" }, readers.pages(function() return { 1 } end),
    } do
      failed(world.run { reader = { read = function(_, ctx) return inner:read(ctx) end }, writer = function() end },
        "lua", "before its `open`")
    end
  end)
end)

steps.each("an item", function(world)
  it("has its source in ctx, and in fields if asked", function()
    support.run "mkdir in"
    support.write("in/a.csv", "id\n1\n\n2\n")
    support.write("in/b.csv", "id\n3\n")
    clean(world.run { reader = each_file("in/*.csv", { source = { file = "src_file", line = "src_line" } }),
      processor = function(row, ctx)
        row.seen = ("%s %s %d"):format(ctx.source.path, ctx.source.file, ctx.source.line)
        return row
      end,
      writer = into { create = true } })
    assert.same({ "1|a.csv|2|in/a.csv a.csv 2", "2|a.csv|4|in/a.csv a.csv 4", "3|b.csv|2|in/b.csv b.csv 2" },
      world.rows { "id", "src_file", "src_line", "seen" })
  end)

  it("leaves ctx.source to a job that assigns it", function()
    clean(world.run { reader = csv("id\n1\n", ID), writer = into { create = true },
      listeners = { { before_step = function(_, ctx) ctx.source = "mine" end } },
      processor = function(_, ctx) return { v = ctx.source } end })
    assert.same({ "mine" }, world.rows { "v" })
  end)

  it("may become any number of items, with more at the end, and the counts add up", function()
    local processor = rebatch.component {
      transform = function(_, row, emit, ctx)
        ctx.step_state.seen = (ctx.step_state.seen or 0) + 1
        for copy = 1, row.id do
          emit { id = row.id, n = copy }
        end
      end,
      finish = function(_, emit, ctx) emit { id = 9, n = ctx.step_state.seen } end,
    }
    for _, chunk in ipairs { 1, 3, 1000 } do
      world.fresh "id BIGINT, n BIGINT"
      local totals = clean(world.run { chunk = chunk, reader = csv("id\n2\n0\n1\n", ID), processor = processor,
        writer = into() }).totals.s
      assert.same({ "1|1", "2|1", "2|2", "9|3" }, world.rows { "id", "n" })
      assert.same({ 3, 1, 2, 4 }, { totals.read, totals.filtered, totals.added, totals.written })
    end
  end)

  it("loses what its transform emitted before a failure", function()
    local calls = 0
    world.fresh "id BIGINT"
    clean(world.run { reader = csv("id\n1\n2\n3\n", ID), writer = into(), skip = { on = { "bad" } },
      retry = { on = { "flaky" } }, processor = rebatch.component { transform = function(_, row, emit)
        calls = calls + 1
        emit { id = row.id }
        local _ = calls == 1 and rebatch.raise("flaky", "again") or row.id == 2 and rebatch.raise("bad", "no")
        emit { id = -row.id }
      end } })
    assert.same({ "-1", "-3", "1", "3" }, world.rows { "id" })
  end)

  it("that is a list of rows is told of `transform`, not of the `create` that is set", function()
    local execution = world.run { reader = readers.list { { { a = 1 }, { a = 2 } } }, writer = into { create = true } }
    assert.not_matches("create = true", failed(execution, "db", "transform").error.message)
  end)

  it("shows a processor only its `fields`, and keeps the rest", function()
    local text = "id,price,note\n1,2,a\n2,3,b\n"
    for _, reader in ipairs {
      csv(text, { id = "integer", price = "integer", note = "string" }),
      jsonl '{"id":1,"price":2,"note":"a"}\n{"id":2,"price":3,"note":"b"}\n',
      readers.list { { id = 1, price = 2, note = "a" }, { id = 2, price = 3, note = "b" } },
    } do
      world.fresh "id BIGINT, price BIGINT, note TEXT, twice BIGINT"
      clean(world.run { reader = reader, fields = { "price" }, writer = into(), processor = function(row)
        assert.same({ price = row.price }, { [next(row)] = row.price, extra = next(row, "price") })
        row.twice, row.price = row.price == 2 and 4 or nil, row.price == 3 and 30 or nil
        return row
      end })
      assert.same({ "1|~|a|4", "2|30|b|~" }, world.rows { "id", "price", "note", "twice" })
      failed(world.run { reader = reader, fields = { "price" }, writer = into(),
        processor = function(row) return row.note and row end }, "lua", '"note"', "fields")
    end
  end)

  it("is taken when its chunk is written, in every chunk", function()
    for _, skip in ipairs { false, { on = { "never" } } } do
      local open
      world.fresh "id BIGINT, cents BIGINT"
      clean(world.run { chunk = 2, skip = skip or nil, reader = csv("id\n1\n1\n2\n2\n3\n3\n", ID), writer = into(),
        processor = function(line)
          local is_new = not open or open.id ~= line.id
          open = is_new and { id = line.id, cents = 0 } or open
          open.cents = open.cents + 10
          return is_new and open
        end })
      assert.same({ "1|20", "2|20", "3|20" }, world.rows { "id", "cents" })
    end
  end)

  local function multiply(items)
    for _, item in ipairs(items) do
      item.id = item.id * 100
    end
  end

  it("reaches an inner writer with an earlier one's changes", function()
    world.fresh "id BIGINT CHECK (id <> 300)"
    clean(world.run { chunk = 2, reader = csv("id\n1\n2\n3\n4\n", ID), skip = { on = { "constraint" } },
      writer = writers.all { writers.csv { path = "before" }, multiply, into(), writers.csv { path = "after" } } })
    assert.same({ "100", "200", "400" }, world.rows { "id" })
    assert.same({ "id\n1\n2\n4\n", "id\n100\n200\n400\n" }, { support.read "before", support.read "after" })
  end)

  it("reaches each inner writer under a write_key of its own, which a retry keeps", function()
    local keys, distinct = {}, {}
    local function post()
      return function(_, ctx)
        keys[#keys + 1], distinct[ctx.write_key] = ctx.write_key, true
        local _ = #keys == 4 and rebatch.raise("flaky", "again")
      end
    end
    clean(world.run { reader = readers.list { 1, 2 }, retry = { on = { "flaky" } }, writer = writers.all {
      post(), post(),
      writers.route { by = function(n) return n == 1 and "a" or "b" end, to = { a = post(), b = post() } },
    } })
    assert.same(table.move(keys, 1, 4, 1, {}), table.move(keys, 5, 8, 1, {}))
    assert.equal(4, require("pl.tablex").size(distinct))
  end)

  it("is seen by a retry, and by the search for a bad item, as the first call saw it", function()
    for _, make in ipairs {
      function() return csv("id\n1\n2\n3\n", ID) end, function() return jsonl '{"id":1}\n{"id":2}\n{"id":3}\n' end,
      function() return each_file "in.csv" end,
      function() return readers.list { { id = 1 }, { id = 2 }, { id = 3 } } end,
    } do
      local calls = 0
      world.fresh "id BIGINT CHECK (id <> 20000)"
      local execution = clean(world.run { reader = make(), retry = { on = { "flaky" } },
        skip = { on = { "constraint" } },
        processor = function(row)
          multiply { row }
          calls = calls + 1
          return calls == 1 and rebatch.raise("flaky", "again") or row
        end,
        writer = function(items, ctx)
          multiply(items)
          for _, item in ipairs(items) do
            ctx.db:exec("INSERT INTO t VALUES (:id)", item)
          end
        end })
      assert.same({ "10000", "30000" }, world.rows { "id" })
      assert.same({ id = 200 }, world.repo:rejects(execution.id)[1].item)
    end
  end)

  it("keeps its fields when a later file spells them in another case, but two cannot share a column", function()
    support.write("a.in", "id,name\n1,a\n")
    support.write("b.in", "ID,Name\n2,b\n")
    world.fresh "id TEXT, name TEXT"
    clean(world.run { writer = into(),
      reader = readers.files { glob = "*.in", reader = function(path) return readers.csv { path = path } end } })
    assert.same({ "1|a", "2|b" }, world.rows { "id", "name" })
    local execution = world.run { reader = csv "id,name,NAME\n3,x,y\n", writer = into() }
    assert.equal("FAILED", execution.status)
    steps.has(execution.error.message, "name", "NAME")
  end)

  it("may refer to a later row of its chunk, though another row is bad", function()
    for _, bad in ipairs { "7,20,-1", "7,99,30" } do
      local lines = { "id,boss,age" }
      for id = 1, 20 do
        lines[id + 1] = id == 7 and bad or ("%d,%s,30"):format(id, id < 20 and 20 or "")
      end
      world.fresh "id INT PRIMARY KEY, boss INT REFERENCES t DEFERRABLE INITIALLY DEFERRED, age INT CHECK (age > 0)"
      local execution = clean(world.run { skip = { on = { "constraint" }, limit = 100 }, writer = into(),
        reader = csv(table.concat(lines, "\n"), { id = "integer", boss = "integer", age = "integer" }) })
      assert.same({ "19|203" }, world.rows { "count(*)", "sum(id)" })
      assert.same({ 1, bad }, { execution.totals.s.write_skips, world.repo:rejects(execution.id)[1].raw })
    end
  end)

  it("has its secrets masked in errors and rejects, in any chunk", function()
    local getenv = stub(os, "getenv", function(name) return name == "TOKEN" and "made-up-s3cr3t" or nil end)
    finally(function() getenv:revert() end)
    for _, bad in ipairs { 1, 3 } do
      for _, skip in ipairs { false, { on = { "constraint" } } } do
        world.fresh(("id BIGINT CHECK (id <> %d), url TEXT"):format(bad))
        local execution = world.run({ chunk = 2, skip = skip or nil, reader = csv("id\n1\n2\n3\n4\n", ID),
          writer = into(),
          processor = function(row, ctx) return { id = row.id, url = "/x?key=" .. ctx.params.token } end,
        }, { params = { token = { type = "string", env = "TOKEN", secret = true } } })
        local stored = require("pl.pretty").write { execution.error, world.repo:rejects(execution.id)[1] }
        steps.has(stored, "key=***")
        assert.is_nil(stored:find("s3cr3t", 1, true))
      end
    end
  end)
end)

steps.each("a step's exit_code", function(world)
  local function run(name, step)
    step.name, step.on = "load", { DIRTY = rebatch.flow.complete "MEND" }
    step.exit_code = step.exit_code or function(outcome) return outcome.read_skips > 0 and "DIRTY" or nil end
    local execution, err = world.repo:run(rebatch.job { name = name, steps = { step } })
    return execution or err.execution
  end

  local function load(text, processor)
    return { chunk = 1, reader = csv(text, ID), processor = processor, writer = function() end,
      skip = { on = { "parse" } } }
  end

  it("chooses the transition from the outcome, and nil leaves it as it is", function()
    assert.equal("COMPLETED", clean(run("good", load "id\n1\n")).exit_code)
    local execution = clean(run("bad", load "id\nx\n1\n"))
    assert.same({ "MEND", "DIRTY" }, { execution.exit_code, execution.steps[1].exit_code })
  end)

  it("sees the counts of all attempts, and of all parts", function()
    failed(run("restarted", load("id\nx\n1\n", function() error "not yet" end)), "lua", "not yet")
    assert.equal("MEND", clean(run("restarted", load "id\nx\n1\n")).exit_code)
    local step = load "id\nx\n1\n"
    step.partition = rebatch.partitions.range { from = 1, to = 2, parts = 2 }
    function step.exit_code(outcome) return outcome.read_skips == 2 and outcome.written == 2 and "DIRTY" or "WRONG" end
    assert.equal("MEND", clean(run("parts", step)).exit_code)
  end)

  it("fails the step if it raises, and is asked again by the restart", function()
    local step = load "id\n1\n"
    function step.exit_code() error "undecided" end
    failed(run("job", step), "lua", "undecided")
    function step.exit_code(outcome) return outcome.written == 1 and "DIRTY" or "WRONG" end
    assert.equal("MEND", clean(run("job", step)).exit_code)
  end)
end)

-- Slips in a job that could lose or change data: each is an error, or a doubt.

local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers
local clean, csv, failed, into, warned = steps.clean, steps.csv, steps.failed, steps.table, steps.warned

local function payments()
  return csv("id,k,card\n1,a,4111\n2,a,4222\n3,b,4333\n", { id = "integer", k = "string", card = "string" })
end

local function failing(row)
  return assert(row.id ~= 3) and row
end

-- Counts the records of each `k`, and runs `check` between giving one count and beginning the next.
local function counts(check)
  return rebatch.component {
    open = function(self, state) self.state = state end,
    transform = function(self, row, emit)
      if row.k ~= self.state.k then
        self:finish(emit)
        self.state.k, self.state.id = row.k, 0
      end
      self.state.id = (check or steps.pass)(row) and self.state.id + 1
    end,
    finish = function(self, emit)
      return self.state.k and emit { k = self.state.k, id = self.state.id }
    end,
  }
end

steps.each("a slip", function(world)
  local function run(step)
    world.fresh "id BIGINT, k TEXT, card TEXT"
    step.reader, step.writer = step.reader or payments(), step.writer or into()
    return world.run(step)
  end

  it("with `fields` never passes on a hidden field unnoticed", function()
    for _, reader in ipairs { payments(), readers.list(rebatch.preview(payments())) } do
      local function with(processor) return run { reader = reader, fields = { "id" }, processor = processor } end
      clean(with(function(row)
        if row.id == 1 then
          row.card = nil
        elseif row.id == 2 then
          row.k, row.card = "z", "***"
          row.card = nil
        end
        return row
      end))
      assert.same({ "1|a|~", "2|z|~", "3|b|4333" }, world.rows { "id", "k", "card" })
      failed(with(function(row) return pairs(row) and row end), "lua", "`fields`")
      failed(with(function(row) return rebatch.json.encode { row } and row end), "lua", "`fields`")
      warned(with(function(row) return { id = row.id } end), "new table", '"card"')
    end
  end)

  it("in a processor that holds items back loses none, alone or in a list", function()
    for _, place in ipairs { steps.pass, function(processor) return { steps.pass, processor } end } do
      local function with(processor, rule)
        return run { [rule or "skip"] = { on = { "lua" } }, processor = place(processor) }
      end
      failed(with(counts(failing)), "lua", "held back")
      local calls = 0
      failed(with(rebatch.component { transform = function() end, finish = function()
        calls = calls + 1
        assert(calls > 1)
      end }, "retry"), "lua", "held back")
      failed(with(rebatch.component { transform = function(_, row) return row end }), "lua", "returned a table")
      failed(with(rebatch.component { transform = function() return rebatch.HELD end }), "lua", "HELD for 3")
    end
  end)

  it("in editing a list of processors is refused", function()
    failed(run { chunk = 1, processor = { failing, counts() } }, "lua")
    for _, processor in ipairs { counts(), { counts(), steps.pass } } do
      failed(world.again { reader = payments(), processor = processor, writer = into() }, "state", "would", "lost")
    end
    clean(world.again { reader = payments(), processor = { steps.pass, counts() }, writer = into() })
    assert.same({ "a|2", "b|1" }, world.rows { "k", "id" })
  end)

  it("in a wrapper's `update`, or a reader for each file, is doubted", function()
    warned(run { reader = rebatch.wrap(payments(), { update = function(_, state) state.at = os.clock() end }) },
      "self.inner:update")
    clean(run { reader = rebatch.wrap(payments(), { update = function(self, ...) self.inner:update(...) end }) })
    support.write("other.csv", "id\n9\n")
    warned(run { reader = readers.files { glob = "*.csv", reader = payments } }, "other.csv", "reads in.csv")
  end)

  it("in `totals` is doubted", function()
    local function sum(...)
      return run { chunk = 1, reader = readers.list { ... },
        writer = writers.csv { path = "out.csv", columns = { "v" }, totals = { "v" } } }
    end
    warned(sum({ v = "12345678901234567.89" }, { v = "0.01" }), "12345678901234567.89", "decimal")
    clean(sum({ v = "1.10" }, { v = "2.20" }))
  end)

  it("of leaving a field out of an upsert is doubted", function()
    world.fresh "id BIGINT PRIMARY KEY, k TEXT, card TEXT"
    local function upsert(processor, columns)
      return world.run { reader = payments(), processor = processor, writer = into { key = "id", columns = columns } }
    end
    local function project(row) return { id = row.id, k = row.k } end
    clean(upsert(function(row) row.card = row.id > 1 and row.card or nil; return row end))
    clean(upsert(project, { "id", "k" }))
    warned(upsert(project), '"card"', "leaves out")
  end)

  it("of changing a declared type is not hidden by `create`", function()
    for type, case in pairs {
      integer = { "7", "007" }, string = { "x", 7 }, boolean = { "true", "1" },
      date = { "2026-03-04", world.pick(20260304, "2026-03-04T10:00:00") },
    } do
      world.fresh()
      failed(world.run { chunk = 1, writer = into { create = true },
        reader = csv(("id,v\n1,%s\n2,%s\n"):format(case[1], case[1]), { id = "integer", v = type }),
        processor = function(row) row.v = row.id == 2 and case[2] or row.v; return row end,
      }, "constraint", "would change")
    end
    world.fresh()
    clean(world.run { reader = csv("v\n2026-03-04\n", { v = "date" }), writer = into { create = true },
      processor = function(row) return { v = row.v .. "T10:00:00" } end })
    assert.same({ "2026-03-04T10:00:00" }, world.rows { "v" })
  end)

  it("of a column that cannot hold a value is doubted", function()
    world.fresh "v JSON"
    clean(world.run { reader = csv("v\n12.50\n[1]\n", { v = "json" }), writer = into() })
    world.pick(warned, clean)(world.run { reader = csv("v\n12345678901234567890123\n", { v = "json" }),
      writer = into() }, "rounds")
    world.fresh()
    world.pick(warned, clean)(world.run { reader = readers.list { { v = 0 / 0 } }, writer = into { create = true } },
      "NaN as NULL")
  end)

  it("of passing SQL a string that is both text and a blob is doubted", function()
    local function with(insert)
      return run { writer = function(rows, ctx) insert(ctx.db, rows[1]) end,
        reader = csv("k,b\nhello,00\nx,68656c6c6f\n", { k = "string", b = { "blob", format = "hex" } }) }
    end
    warned(with(function(db, row) db:exec("INSERT INTO t (k) VALUES (?)", row.k) end), "both as text and as a blob")
    assert.same({ "hello" }, world.rows({ "k" }, "t WHERE k = 'hello'"))
    clean(with(function(db, row) db:exec("INSERT INTO t (k) VALUES (:k)", row) end))
  end)

  it("of one route among many is found by halves", function()
    local items, calls = {}, 0
    for id = 1, 1000 do
      items[id] = { id = id }
    end
    local inner = rebatch.wrap(into(), { overlaps = true, write = function(self, ...)
      calls = calls + 1
      self.inner:write(...)
    end })
    clean(run { reader = readers.list(items), skip = { on = { "route" } },
      writer = writers.route { by = function(item) return item.id == 700 and "none" or "t" end, to = { t = inner } } })
    assert.equal(999, #world.rows { "id" })
    assert.is_true(calls < 50, tostring(calls))
  end)

  it("of %m for %M is a mistake in the definition", function()
    assert.error_matches(function() csv("v\n", { v = { "timestamp", format = "%Y-%m-%d %H:%m" } }) end, "twice")
  end)
end)

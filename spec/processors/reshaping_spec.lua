-- An item that is made from a record may share the names of its fields, and nothing else.

local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local processors, readers, writers = rebatch.processors, rebatch.readers, rebatch.writers

-- Each gives the processor and the writer that write the list which `make` returns for a record.
local SHAPES = {
  each = function(make, writer)
    return function(row) return { list = make(row) } end, writers.each("list", writer)
  end,
  expand = function(make, writer)
    return processors.expand(function(row, emit)
      for _, item in ipairs(make(row)) do
        emit(item)
      end
    end), writer
  end,
  group = function(make, writer)
    return { processors.group { by = "id" }, function(found) return make(found.items[1])[1] end }, writer
  end,
}

steps.each("reshaped items", function(world)
  for name, shape in pairs(SHAPES) do
    local function run(reader, make, writer, job)
      local step = { chunk = 1, reader = reader }
      step.processor, step.writer = shape(make, writer)
      return world.run(step, job)
    end

    it("of " .. name .. " leave alone a column that only the reader has", function()
      world.fresh "id BIGINT PRIMARY KEY, note TEXT, y BIGINT"
      world.sql "INSERT INTO t VALUES (1, 'keep', 0), (2, 'keep', 0)"
      local function upsert(text)
        return run(steps.csv(text, { id = "integer", note = "string" }),
          function(row) return { { id = row.id, y = 2 } } end, steps.table { key = "id" }, { strict = true })
      end
      steps.clean(upsert "id,note\n1,order\n")
      local blank = upsert "id,note\n2,\n"
      if name ~= "each" then -- the new item may have been meant to copy that blank
        steps.failed(blank, "doubt", 'clears the column "note"')
      end
      assert.same({ "1|keep|2", name == "each" and "2|keep|2" or "2|keep|0" }, world.rows { "id", "note", "y" })
    end)

    it("of " .. name .. " clear a listed column that their own record leaves blank", function()
      world.fresh "id BIGINT PRIMARY KEY, note TEXT"
      world.sql "INSERT INTO t VALUES (1, 'old'), (2, 'old')"
      steps.clean(run(steps.csv("id,note\n1,\n2,new\n", { id = "integer", note = "string" }),
        function(row) return { row } end, steps.table { key = "id", columns = { "id", "note" } }))
      assert.same({ "1|~", "2|new" }, world.rows { "id", "note" })
    end)

    it("of " .. name .. " do not take the reader's types", function()
      local function reader()
        return steps.csv("id,at\n1,2026-01-01\n2,2026-01-02\n", { id = "integer", at = "date" })
      end
      world.fresh()
      steps.failed(run(reader(), function(row) return { { id = row.id == 1 and 10 or "0020" } } end,
        steps.table { create = true }), "constraint", "0020")
      world.fresh()
      steps.clean(run(reader(), function(row) return { { at = row.at .. "T10:30:00" } } end,
        steps.table { create = true }))
      assert.same({ "2026-01-01T10:30:00", "2026-01-02T10:30:00" }, world.rows { "at" })
    end)

    it("of " .. name .. " make no table or header from the reader's columns if there are none", function()
      for _, staged in ipairs { false, true } do
        world.fresh()
        steps.clean(run(steps.csv "id,note\n1,a\n", function() return {} end,
          writers.all { steps.table { create = true, staged = staged }, writers.csv { path = "out.csv" } }))
        assert.has_error(function() world.rows { "1" } end)
        assert.equal("", support.read "out.csv")
      end
    end)
  end

  it("of a plain processor lose no time of day to the reader's date", function()
    world.fresh()
    steps.clean(world.run { reader = steps.csv("at\n2026-01-01\n", { at = "date" }),
      writer = steps.table { create = true }, processor = function(row) return { at = row.at .. "T10:30:00" } end })
    assert.same({ "2026-01-01T10:30:00" }, world.rows { "at" })
  end)

  it("of a chain take no type that only one reader declares", function()
    world.fresh()
    steps.failed(world.run { chunk = 1, writer = steps.table { create = true }, reader = readers.chain {
      steps.csv("z\n1\n", { z = "integer" }), readers.list { { z = "007" } } } }, "constraint", "007")
  end)
end)

-- What an attempt tells a component, and what the operator learns of it afterwards.

local cli = require "spec.cli.helper"
local files = require "spec.files.support"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local readers = rebatch.readers

local function discard() end

it("attempt:claim names the earlier kind, whatever kinds are called", function()
  local attempt, state = rebatch.attempt(), {}
  assert.is_nil(attempt:claim(state, { kind = "tickets" }))
  assert.equal("it was tickets then", attempt:claim(state, { kind = "mail" }))
end)

steps.all("an attempt", function(world)
  it("lets a reader of your own refuse a position that means something else", function()
    local function step(order, processor)
      return { chunk = 1, writer = discard, processor = processor, reader = {
        open = function(self, state, ctx)
          rebatch.attempt(ctx):claim_position(state, state.at, { kind = "tickets", order = order })
          self.at = state.at or 0
        end,
        update = function(self, state) state.at = self.at end,
        read = function(self)
          self.at = self.at + 1
          return self.at <= 3 and { id = self.at } or nil
        end,
      } }
    end
    steps.failed(world.run(step("id", files.fail_at(3))), "planted")
    steps.failed(world.again(step "date"), "reader_not_restartable", 'its `order` was "id" then')
    assert.equal(3, steps.clean(world.again(step "id")).totals.s.written)
  end)

  it("warns for a component, even in a strict job", function()
    local step = { tasklet = function(ctx) rebatch.attempt(ctx):warn "mind the gap" end }
    steps.warned(world.run(step, { strict = true }), 'step "s": mind the gap')
  end)

  it("gives the error of repo:run the record's file and line", function()
    for name, text in pairs { parse = "id\n1\nx\n", planted = "id\n1\n2\n" } do
      local _, err = world.repo:run(rebatch.job { name = name, steps = { { name = "s", writer = discard,
        reader = steps.csv(text, { id = "integer" }), processor = files.fail_at(2) } } })
      assert.same({ name, "in.csv", 3 }, { err.kind, err.file:match "[^/]*$", err.line })
    end
  end)

  it("that completes tells once of the doubts of those that failed", function()
    world.fresh "id BIGINT"
    local function step(processor)
      return { chunk = 1, processor = processor, writer = steps.table(),
        reader = readers.list { { id = 1 }, { id = 2, note = "left out" }, { id = 3 }, { id = 4 } } }
    end
    local first = steps.failed(world.run(step(files.fail_at(3))), "planted")
    steps.failed(world.again(step(files.fail_at(2))), "planted")
    local last = steps.warned(world.again(step()), ('in execution %d, step "s": the field "note"'):format(first.id))
    assert.same(last.warnings, world.repo:execution(last.id).warnings)
  end)

  it("stores the same values or refuses them, whichever chunk `create` has to go by", function()
    local VALUES = { 1, 1.5, (1 << 53) + 1, "007", "x", true, rebatch.decimal "0.25" }
    local function stored(chunk, ...)
      world.fresh()
      local items = {}
      for id, value in ipairs { ... } do
        items[id] = { id = id, a = value }
      end
      local ended = world.run { chunk = chunk, reader = readers.list(items), writer = steps.table { create = true } }
      if ended.error then
        return assert.equal("constraint", ended.error.kind, ended.error.message) and nil
      end
      return world.repo:query "SELECT a FROM t ORDER BY id"
    end
    -- SQLite has no booleans, and a decimal comes back as text or as a number.
    local function is_kept(given, found)
      if given == true then
        return found == world.pick(1, true, 1)
      end
      return found == given or type(given) ~= "string" and world.dialect == "sqlite" and found == tostring(given)
        or type(given) == "userdata" and tostring(found) == tostring(given)
    end
    local changes = {}
    for _, first in ipairs(VALUES) do
      for _, second in ipairs(VALUES) do
        for chunk = 1, 2 do
          local rows = stored(chunk, first, second)
          assert(rows or not rawequal(first, second), "values of one type are refused")
          if rows and not (is_kept(first, rows[1].a) and is_kept(second, rows[2].a)) then
            changes[#changes + 1] = ("%s and %s at chunk %d: %q, %q"):format(first, second, chunk, rows[1].a, rows[2].a)
          end
        end
      end
    end
    assert.equal("", table.concat(changes, "\n"))
  end)
end)

describe("a process", function()
  support.in_scratch_folder()

  it("that completes prints the doubt of one that was killed", function()
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "j", steps = {
        { name = "schema", tasklet = rebatch.tasklets.sql "CREATE TABLE t (id)" },
        { name = "s", chunk = 1, overlap = false, writer = rebatch.writers.table { name = "t" },
          reader = rebatch.readers.list { { id = 1 }, { id = 2, note = "left out" }, { id = 3 } },
          processor = function(row)
            return row.id == 3 and os.remove "kill" and os.execute "kill -KILL $PPID" or row
          end } } }]])
    support.write("kill", "")
    cli.expect(137, "run", "job.lua")
    cli.has(cli.expect(0, "run", "job.lua", "--recover", "--quiet").err, 'in execution 1, step "s": the field "note"')
  end)

  it("syncs a file of your own before the commit that follows", function()
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "j", steps = { { name = "s", reader = rebatch.readers.list { "a" }, writer = {
        write = function(self, items) self.is_dirty = assert(io.open("mine", "w")):write(items[1]):close() end,
        update = function(self, _, ctx) return self.is_dirty and rebatch.attempt(ctx):sync "mine" or nil end,
      } } } }]])
    local calls = support.run { "env", "-u", "REBATCH_REPO", "LD_PRELOAD=" .. support.build .. "/lib/faults.so",
      "FAULT=list", "FAULT_AT=0", "FAULT_FOLDER=" .. require("lfs").currentdir(), "FAULT_DISK=", "FAULT_LOST_SYNC=",
      support.rebatch, "run", "job.lua" }
    assert.matches("sync /mine\n.*sync /rebatch%.db", calls.out, calls.err)
  end)
end)

local core = require "rebatch.core"
local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"

-- Stricter than assert.same, which takes 1 for 1.0 and 0.0 for -0.0.
local function assert_identical(expected, actual)
  assert.equal(math.type(expected) or type(expected), math.type(actual) or type(actual))
  if type(expected) == "table" then
    for key, value in pairs(expected) do
      assert_identical(value, actual[key])
    end
    for key in pairs(actual) do
      assert.not_nil(expected[key])
    end
  elseif math.type(expected) == "float" then
    assert(expected ~= expected and actual ~= actual or string.pack("d", expected) == string.pack("d", actual))
  else
    assert.equal(expected, actual)
  end
end

local function awkward_values()
  local bytes = string.char(table.unpack(jobs.range(0, 255)))
  return {
    true, false, 1, 1.0, -0.0, 0.1, 1 / 3, 1e300, 5e-324, math.huge, -math.huge, 0 / 0, 2.0 ^ 63, "", bytes, "é😀",
    rebatch.null, [100] = math.maxinteger, [-1] = math.mininteger, [1.5] = "float key", [true] = "true key",
    ["1"] = "text key", ["true"] = 1, ["a b"] = 2, [bytes] = 3, [""] = 4, nested = { { {} }, inf = { nan = 1 } },
  }
end

describe("the encoding of state", function()
  local function random_value(depth)
    local choice = math.random(depth > 0 and 6 or 4)
    if choice == 1 then
      return math.random(0)
    elseif choice == 2 then
      return (string.unpack("d", string.pack("j", math.random(0))))
    elseif choice == 3 then
      return string.pack("j", math.random(0)):sub(1, math.random(0, 8))
    elseif choice == 4 then
      return math.random(2) == 1
    end
    local made = {}
    for index = 1, math.random(0, 5) do
      local key = choice == 5 and index or random_value(0)
      made[key == key and key or 0] = random_value(depth - 1)
    end
    return made
  end

  it("gives random values back exactly, as UTF-8 that does not depend on the order of insertion", function()
    math.randomseed(11)
    for _ = 1, 1000 do
      local value = { random_value(4) }
      local text = core.encode_state(value)
      assert(utf8.len(text) and not text:find "\0")
      assert_identical(value, core.decode_state(text))
      assert.equal(text, core.encode_state(core.decode_state(text)))
    end
  end)

  it("is the text that format 1 stores", function()
    assert.equal([[{1,2.0,[true]=null,[7]=-inf,a="\x0A\"é\xFF",["b c"]={}}]],
      core.encode_state { 1, 2.0, [7] = -math.huge, a = '\n"é\255', ["b c"] = {}, [true] = rebatch.null })
  end)

  it("refuses damaged text", function()
    for _, text in ipairs { "{", "{a=}", '{"a}', "{1}x", "{[nan]=1}", "{99999999999999999999}", ("{"):rep(999) } do
      assert.matches("damaged", tostring(select(2, pcall(core.decode_state, text))))
    end
  end)
end)

databases.each("state", function(world)
  it("comes back exactly, for components, the step and the job", function()
    local found, fail = {}, jobs.fail_once_at(4)
    local writer = { write = function() end }
    function writer:open(state, ctx)
      found = { state.values, ctx.step_state.values, ctx.job_state.values }
      state.values, ctx.step_state.values, ctx.job_state.values = awkward_values(), awkward_values(), awkward_values()
    end
    local job = jobs.copy { processor = fail, writer = writer }
    jobs.refused("failed", world.repo:run(job))
    assert_identical(awkward_values(), assert(world.repo:run(job)).job_state.values)
    assert_identical({ awkward_values(), awkward_values(), awkward_values() }, found)
  end)

  it("fails the step before the commit on what it cannot keep, naming the key", function()
    world.exec(jobs.SEEN)
    local cycle = {}
    cycle.again = cycle
    for number, case in ipairs {
      { { f = print }, "step_state.bad.f is a function" },
      { cycle, "step_state.bad.again is a table that contains itself" },
      { { io.stdout }, "step_state.bad[1] is a userdata" },
      { { [{}] = 1 }, "step_state.bad has a key that is a table" },
      { setmetatable({}, {}), "step_state.bad is a table with a metatable" },
    } do
      local failure = jobs.failure(world.repo:run(jobs.copy({
        processor = function(n, ctx)
          ctx.step_state.bad = case[1]
          return n
        end,
      }, { name = "job" .. number })))
      assert.equal("state", failure.kind)
      assert.matches(case[2], failure.message, 1, true)
    end
    assert.same({}, jobs.seen(world))
  end)

  it("keeps nothing of a chunk that failed", function()
    local fail = jobs.fail_once_at(6)
    local job = jobs.copy {
      writer = function() end,
      processor = function(n, ctx)
        ctx.job_state.total = (ctx.job_state.total or 0) + n
        return fail(n)
      end,
    }
    assert.same({ total = 6 }, jobs.refused("failed", world.repo:run(job)).execution.job_state)
    assert.same({ total = 55 }, assert(world.repo:run(job)).job_state)
  end)

  it("is restored in place when a write is undone, nested tables too", function()
    local writer, calls = {}, 0
    function writer:open(state)
      state.list = {}
      self.state, self.list = state, state.list
    end
    function writer:write(items)
      self.list[#self.list + 1], calls = items[1], calls + 1
      if calls == 2 then
        self.state.list, self.state.stray = nil, true
        error "again"
      end
    end
    assert(world.repo:run(jobs.copy { writer = writer, retry = { on = { "lua" }, attempts = 2 } }))
    assert.same({ list = { 1, 4, 7, 10 } }, writer.state)
    assert.equal(writer.list, writer.state.list)
  end)

  it("may be replaced as a whole", function()
    local job = jobs.of { name = "s", tasklet = function(ctx) ctx.job_state = { new = true } end }
    assert.same({ new = true }, assert(world.repo:run(job)).job_state)
  end)

  it("of earlier steps is in ctx.steps, after a restart too", function()
    local seen
    local job = jobs.of(
      { name = "count", reader = jobs.numbers(4),
        writer = function(items, ctx) ctx.step_state.last = items[#items] end },
      jobs.logged({}, "look", {}, function(runs, ctx)
        seen = ctx.steps.count
        assert(runs > 1)
      end))
    jobs.refused("failed", world.repo:run(job))
    assert(world.repo:run(job))
    assert.same({ "COMPLETED", 4, { last = 4 } }, { seen.status, seen.totals.written, seen.step_state })
  end)

  it("of the last completion is fixed when the instance is created, and outlasts a purge", function()
    local marks, fail = {}, jobs.fail_once_at(2)
    local job = rebatch.job {
      name = "pull", params = { day = "integer" },
      steps = { {
        name = "s",
        tasklet = function(ctx)
          marks[#marks + 1] = ctx.last_completed and ctx.last_completed.job_state.mark or "none"
          ctx.job_state.mark = fail(ctx.params.day)
        end,
      } },
    }
    assert(world.repo:run(job, { day = 1 }))
    jobs.refused("failed", world.repo:run(job, { day = 2 }))
    assert(world.repo:run(job, { day = 3 }))
    assert.equal(0, world.repo:purge { older_than_days = 0 })
    assert(world.repo:run(job, { day = 2 }))
    assert.same({ "none", 1, 1, 1 }, marks)
  end)
end)

-- Whichever callback raises, a restart ends with what a clean run gives.

local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"

local function three_steps(name, tick, options)
  local function ticking(component)
    for _, method in ipairs { "open", "update", "close", "read", "process", "write", "execute" } do
      local original = component[method]
      if original or method == "open" or method == "update" or method == "close" then
        component[method] = function(...)
          local result = original and original(...)
          tick()
          return result
        end
      end
    end
    return component
  end
  local function insert(ctx, value)
    ctx.db:exec("INSERT INTO seen VALUES (?, ?)", name, value)
  end
  local writer = { open = function(self, state) self.state = state end }
  function writer:write(items, ctx)
    for _, item in ipairs(items) do
      insert(ctx, item)
      self.state.count = (self.state.count or 0) + 1
    end
    ctx.job_state.written = self.state.count
  end
  return rebatch.job {
    name = name, database = options.database,
    listeners = { { before_job = tick, before_step = tick } },
    steps = {
      { name = "prepare", tasklet = ticking {
        execute = function(_, ctx)
          ctx.step_state.n = (ctx.step_state.n or 0) + 1
          insert(ctx, -ctx.step_state.n)
          return ctx.step_state.n < 2 and rebatch.CONTINUE
        end,
      } },
      { name = "load", chunk = options.chunk, overlap = options.overlap, reader = ticking(jobs.numbers(7)),
        writer = ticking(writer), processor = ticking {
          process = function(_, n, ctx)
            ctx.step_state.sum = (ctx.step_state.sum or 0) + n
            return n ~= options.filtered and n
          end,
        } },
      { name = "finish", tasklet = ticking {
        execute = function(_, ctx)
          ctx.job_state.sum = ctx.steps.load.step_state.sum
          insert(ctx, 100 + ctx.job_state.written)
        end,
      } },
    },
  }
end

databases.each("a fault in the Nth callback", function(world)
  local function result_of(execution, location)
    for _, counts in pairs(execution.totals) do
      counts.rollbacks = nil
    end
    local sql = ("SELECT v FROM seen WHERE job = '%s' ORDER BY v"):format(execution.job)
    return { rows = world.column(sql, location), state = execution.job_state, totals = execution.totals }
  end

  for seed, case in ipairs {
    { title = "with one database", overlap = false },
    { title = "with two databases and #overlap", overlap = true, apart = true },
  } do
    it("changes nothing in the end, " .. case.title, function()
      math.randomseed(seed)
      local options = { chunk = math.random(2, 3), filtered = math.random(7), overlap = case.overlap }
      options.database = case.apart and world.another() or nil
      world.exec("CREATE TABLE seen (job TEXT, v BIGINT)", options.database)
      local total = 0
      local clean = assert(world.repo:run(three_steps("clean", function() total = total + 1 end, options)))
      local expected = result_of(clean, options.database)
      assert.same({ 9, { sum = 28, written = 6 } }, { #expected.rows, expected.state })
      for fault = 1, total do
        local calls = 0
        local job = three_steps("fault" .. fault, function()
          calls = calls + 1
          assert(calls ~= fault, "the fault")
        end, options)
        assert.matches("the fault", jobs.failure(world.repo:run(job)).message)
        assert.same(expected, result_of(assert(world.repo:run(job)), options.database))
      end
    end)
  end
end)

-- The wrappers leave `read` and `write` alone, so that rows stay with the native source and sink.
local function native_step(chunk, tick)
  local function ticking(inner)
    local methods = {}
    for _, name in ipairs { "open", "update", "close" } do
      methods[name] = function(_, ...)
        local _ = inner[name] and inner[name](inner, ...)
        tick()
      end
    end
    methods.overlaps = true
    return rebatch.wrap(inner, methods)
  end
  return {
    chunk = chunk, overlap = true, fields = { "id", "amount" }, skip = { on = { "parse", "constraint" }, limit = 3 },
    reader = ticking(steps.csv("id,amount,note\n1,0.10,a\n2,0.20,b\nx,0.30,c\n4,0.40,bad\n5,0.50,e\n6,0.60,f\n",
      { id = "integer", amount = "decimal", note = "string" })),
    processor = rebatch.component {
      transform = function(_, row, emit, ctx)
        ctx.step_state.sum = (ctx.step_state.sum or 0) + row.amount
        for _ = 1, row.id % 3 do
          emit(row)
          tick()
        end
      end,
      finish = function(_, emit, ctx)
        emit { id = 9, amount = ctx.step_state.sum, note = "sum" }
        tick()
      end,
    },
    writer = ticking(steps.table()),
    exit_code = function() tick() end,
  }
end

steps.all("a fault in the Nth callback of a step from CSV to a table", function(world)
  for _, chunk in ipairs { 2, "auto" } do
    it(("changes nothing in the end, at chunk %s with #overlap"):format(chunk), function()
      local fault = 0
      repeat
        local calls = 0
        fault = fault + 1
        world.fresh "id BIGINT, amount TEXT, note TEXT CHECK (note <> 'bad')"
        local step = native_step(chunk, function()
          calls = calls + 1
          assert(calls ~= fault, "the fault")
        end)
        local execution = world.run(step)
        local has_fired = calls >= fault
        if has_fired then
          steps.failed(execution, "lua", "the fault")
          execution = world.again(step)
        end
        local totals, raw = steps.clean(execution).totals.s, {}
        for index, reject in ipairs(world.repo:rejects(execution.id)) do
          raw[index] = reject.raw
        end
        totals.commits, totals.rollbacks = nil, nil
        assert.same({
          fault, { "1|0.10|a", "2|0.20|b", "2|0.20|b", "5|0.50|e", "5|0.50|e", "9|1.80|sum" },
          { "x,0.30,c", "4,0.40,bad" },
          { read = 5, added = 3, filtered = 1, written = 6, read_skips = 1, process_skips = 0, write_skips = 1 },
        }, { fault, world.rows { "id", "amount", "note" }, raw, totals })
      until not has_fired
      assert.is_true(fault > 14)
    end)
  end
end)

local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"
local system = require "system"

local function records(...)
  local items = {}
  for index, v in ipairs { ... } do
    items[index] = { v = v }
  end
  return rebatch.readers.list(items)
end

-- Inserts each item, and only then raises for those that `kind_of` names.
local function insert_then_raise(kind_of)
  return function(items, ctx)
    jobs.insert(items, ctx)
    for _, item in ipairs(items) do
      local kind = kind_of(item)
      if kind then
        rebatch.raise(kind, "item " .. item)
      end
    end
  end
end

databases.all("skip and retry", function(world)
  before_each(function() world.exec(jobs.SEEN) end)

  it("isolates a bad item without processing again, and leaves no row of it", function()
    local processed = 0
    local execution = assert(world.repo:run(jobs.copy {
      processor = function(n)
        processed = processed + 1
        return n
      end,
      writer = insert_then_raise(function(n) return n == 5 and "bad" end), skip = { on = { "bad" }, limit = 1 },
    }))
    assert.same({ 1, 2, 3, 4, 6, 7, 8, 9, 10 }, jobs.seen(world))
    local step = execution.steps[1]
    assert.same({ 10, 9, 1, 4 }, { processed, step.written, step.write_skips, step.commits })
    assert.same({ { step = "copy", phase = "write", kind = "bad", message = "item 5", item = 5,
      execution_id = execution.id } },
      world.repo:rejects(execution.id))
  end)

  it("loses nothing from a writer that buffers until update and drops all on rollback", function()
    local writer = { buffer = {} }
    function writer:write(items)
      for _, item in ipairs(items) do
        self.buffer[#self.buffer + 1] = item
        assert(item ~= 6)
      end
    end
    function writer:rollback() self.buffer = {} end
    function writer:update(_, ctx)
      jobs.insert(self.buffer, ctx)
      self.buffer = {}
    end
    assert(world.repo:run(jobs.copy { writer = writer, skip = { on = { "lua" } } }))
    assert.same({ 1, 2, 3, 4, 5, 7, 8, 9, 10 }, jobs.seen(world))
  end)

  it("stores file, line and the original record with each reject, once, across a restart", function()
    support.write("in.csv", "v\n1\nx\n3\n3\n5\n6\n")
    world.exec "CREATE TABLE once (v BIGINT PRIMARY KEY)"
    local fail = jobs.fail_once_at(6)
    local job = jobs.copy {
      chunk = 4, reader = rebatch.readers.csv { path = "in.csv", columns = { v = "integer" } },
      processor = function(row) return fail(row.v) == 5 and rebatch.raise "odd" or row end,
      writer = rebatch.writers.table { name = "once" }, skip = { on = { "parse", "constraint", "odd" }, limit = 3 },
    }
    jobs.refused("failed", world.repo:run(job))
    local found = {}
    for index, reject in ipairs(world.repo:rejects(assert(world.repo:run(job)).id)) do
      found[index] = { reject.phase, reject.kind, reject.line, reject.raw:match "%w+", reject.file:match "in.csv$" }
    end
    assert.same({
      { "read", "parse", 3, "x", "in.csv" }, { "write", "constraint", 5, "3", "in.csv" },
      { "process", "odd", 6, "5", "in.csv" },
    }, found)
  end)

  it("holds the skip limit over all attempts", function()
    local function job(limit)
      local skip = { on = { "lua" }, limit = limit }
      return jobs.copy { processor = function(n) return assert(n % 3 ~= 0 and n) end, skip = skip }
    end
    assert.equal("skip_limit", jobs.failure(world.repo:run(job(2))).kind)
    assert.equal("skip_limit", jobs.failure(world.repo:run(job(2))).kind)
    assert.equal(3, assert(world.repo:run(job(3))).totals.copy.process_skips)
  end)

  it("ends a step whose reader fails for ever without advancing", function()
    local job = jobs.copy { chunk = 500, reader = { read = error }, skip = { on = { "lua" }, limit = math.huge } }
    assert.matches("without advancing", jobs.failure(world.repo:run(job)).message)
  end)

  local it_defers = world.dialect ~= "mysql" and it or function() end
  it_defers("skips a row that breaks a deferred foreign key", function()
    world.exec [[CREATE TABLE parent (v BIGINT PRIMARY KEY); INSERT INTO parent VALUES (1), (3);
      CREATE TABLE child (v BIGINT REFERENCES parent DEFERRABLE INITIALLY DEFERRED)]]
    local step = { reader = records(1, 2, 3), writer = rebatch.writers.table { name = "child" } }
    assert.equal("constraint", jobs.failure(world.repo:run(jobs.copy(step))).kind)
    step.skip = { on = { "constraint" } }
    assert(world.repo:run(jobs.copy(step)))
    assert.same({ 1, 3 }, world.column "SELECT v FROM child ORDER BY v")
  end)

  it("keeps a table and a file in step when a row is skipped", function()
    world.exec "CREATE TABLE once (v BIGINT PRIMARY KEY)"
    assert(world.repo:run(jobs.copy {
      reader = records(1, 2, 1, 3, 3), skip = { on = { "constraint" } },
      writer = rebatch.writers.all {
        rebatch.writers.csv { path = "out.csv", columns = { "v" } }, rebatch.writers.table { name = "once" },
      },
    }))
    assert.same({ 1, 2, 3 }, world.column "SELECT v FROM once ORDER BY v")
    assert.equal("v123", (support.read("out.csv"):gsub("%s", "")))
  end)

  if world.dialect == "sqlite" then
    it("skips a row whose constraint rolls back the whole transaction", function()
      world.exec "CREATE TABLE once (v INTEGER UNIQUE ON CONFLICT ROLLBACK)"
      assert(world.repo:run(jobs.copy {
        chunk = 5, reader = records(1, 2, 1, 3, 2), writer = rebatch.writers.table { name = "once" },
        skip = { on = { "constraint" } },
      }))
      assert.same({ 1, 2, 3 }, world.column "SELECT v FROM once ORDER BY v")
    end)
  end

  it("retries before it skips, and counts all calls as attempts", function()
    local calls = 0
    local execution = assert(world.repo:run(jobs.copy {
      processor = function(n)
        calls = calls + (n == 2 and 1 or 0)
        return n ~= 2 and n or rebatch.raise "timeout"
      end,
      retry = { on = { "timeout" }, attempts = 4 }, skip = { on = { "timeout" } },
    }))
    assert.same({ 4, 1 }, { calls, execution.steps[1].process_skips })
  end)

  it("undoes a write before it tries again, also among single writes that must wait", function()
    local flaky = 0
    assert(world.repo:run(jobs.copy {
      writer = insert_then_raise(function(n)
        flaky = flaky + (n == 6 and 1 or 0)
        return n == 4 and "bad" or n == 6 and flaky < 3 and "timeout"
      end),
      retry = { on = { "timeout" }, attempts = 3, delay = 0.001 }, skip = { on = { "bad" } },
    }))
    assert.same({ 1, 2, 3, 5, 6, 7, 8, 9, 10 }, jobs.seen(world))
  end)

  it("retries a read only if the reader says that it may", function()
    local function job(retryable)
      local fail = jobs.fail_once_at(1)
      local reader = { retryable = retryable, read = function() fail(1) end }
      return jobs.copy { reader = reader, retry = { on = { "lua" }, attempts = 2 } }
    end
    jobs.refused("failed", world.repo:run(job(false)))
    assert(world.repo:run(job(true)))
  end)

  it("waits at least as long as the backoff says", function()
    local times = {}
    jobs.failure(world.repo:run(jobs.copy {
      writer = function()
        times[#times + 1] = system.monotime()
        error "down"
      end,
      retry = { on = { "lua" }, attempts = 4, delay = 0.01, multiplier = 1000, max_delay = 0.03 },
    }))
    assert.equal(4, #times)
    assert(times[2] - times[1] >= 0.01 and times[3] - times[2] >= 0.03)
  end)

  it("takes an error's retry_after over the delay, and gives rules the error's fields", function()
    local calls = 0
    assert(world.repo:run(jobs.copy {
      writer = function()
        calls = calls + 1
        return calls > 1 or rebatch.raise("http", "busy", { status = 429, retry_after = 0 })
      end,
      retry = { on = function(err) return err.status == 429 end, attempts = 2, delay = 3600 },
    }))
  end)

  it("ends a wait at a request to stop, and stores nothing of the chunk", function()
    local job = jobs.copy {
      writer = insert_then_raise(function(n) return n == 5 and "timeout" end),
      retry = { on = { "timeout" }, attempts = 2, delay = 3600 },
      listeners = { { on_retry = function(_, _, _, ctx) ctx:stop() end } },
    }
    jobs.refused("stopped", world.repo:run(job))
    assert.same({ 1, 2, 3 }, jobs.seen(world))
  end)

  it("never skips lack of memory or disk, nor the failure of a rule", function()
    for number, message in ipairs { "not enough memory", "out.txt: No space left on device" } do
      local step = { writer = function() return nil, message end, skip = { on = function() return true end } }
      assert.matches(message, jobs.failure(world.repo:run(jobs.copy(step, { name = "job" .. number }))).message)
    end
    local step = { processor = error, skip = { on = function() error("bad rule", 0) end } }
    assert.equal("bad rule", jobs.failure(world.repo:run(jobs.copy(step))).message)
  end)

  it("gives the same write_key to the same items, and another to any other write", function()
    local items_by_key, key_by_items, fail = {}, {}, jobs.fail_once_at(7)
    local job = jobs.copy {
      writer = function(items, ctx)
        local these = table.concat(items, ",")
        assert.equal(items_by_key[ctx.write_key] or these, these)
        assert.equal(key_by_items[these] or ctx.write_key, ctx.write_key)
        items_by_key[ctx.write_key], key_by_items[these] = these, ctx.write_key
        return fail(items[1]) and these:find "5" and rebatch.raise "bad"
      end,
      skip = { on = { "bad" } },
    }
    assert.equal("bad item", jobs.failure(world.repo:run(job)).message)
    assert(world.repo:run(job))
    assert.truthy(key_by_items["4,5,6"] and key_by_items["4"] and key_by_items["7,8,9"])
    local first = key_by_items["1,2,3"]
    items_by_key, key_by_items = {}, {}
    assert(world.repo:run(job, {}, { next = true }))
    assert.not_equal(first, key_by_items["1,2,3"])
  end)
end)

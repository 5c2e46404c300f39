-- Each job is failed before each of its commits, and must end as a clean run does. REBATCH_SWEEP_ALL takes
-- every chunk size.

local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local processors, readers, writers = rebatch.processors, rebatch.readers, rebatch.writers

local COLUMNS = { id = "integer", part = "integer", n = "decimal" }
local HEADER = "id,part,n\n"
local FIRST, SECOND = "1,1,0.10\n1,2,0.20\n2,1,1.00\n3,1,3.00\n", "3,2,0.03\n3,3,9.99\n1,3,0.50\n"
local RECORDS = 7

local function lines()
  return steps.csv(HEADER .. FIRST .. SECOND, COLUMNS)
end

local function spread(group, emit)
  for _, item in ipairs(group.items) do
    emit(item)
  end
end

-- Spoils each item, and fails, before it lets a second call succeed. It always fails where `is_bad`.
local function shaky(work, is_bad)
  local has_failed = {}
  return function(item, ...)
    local name = rebatch.json.encode(item)
    local is_first, is_lost = not has_failed[name], is_bad and is_bad(item)
    has_failed[name] = true
    if is_first or is_lost then
      item.id, item.items = nil, nil
      rebatch.raise(is_first and "shaky" or "bad")
    end
    return work(item, ...)
  end
end

local function has(id, part)
  return function(row) return row.id == id and row.part == part end
end

local function sum(group)
  local total = 0
  for _, item in ipairs(group.items) do
    total = total + item.n
  end
  return { id = group.key, part = #group.items, n = total }
end

-- `make` gives the reader, processor and writer. The table refuses an `n` of 9.99. Rejects are "phase line raw".
local CASES = {
  ["a list of processors"] = {
    make = function()
      local numbered = {
        open = function(self, state) self.state = state end,
        process = function(self, row)
          self.state.count = (self.state.count or 0) + 1
          return { id = self.state.count, part = row.part, n = row.n }
        end,
      }
      return lines(), { function(row) return row.id ~= 2 and row end, numbered, shaky(steps.pass, has(3, 1)) }
    end,
    rows = { "1|1|0.10", "2|2|0.20", "4|2|0.03", "6|3|0.50" },
    rejects = { "process 5 3,1,3.00", "write 7 3,3,9.99" },
  },
  expand = {
    make = function()
      return lines(), processors.expand(function(row, emit)
        for copy = 2, row.part do
          emit { id = row.id, part = copy, n = row.n }
        end
        return not has(3, 2)(row) or rebatch.raise "bad"
      end)
    end,
    rows = { "1|2|0.20", "1|2|0.50", "1|3|0.50" },
    rejects = { "process 6 3,2,0.03", "write 7 3,3,9.99", "write 7 3,3,9.99" },
  },
  ["group, and a processor that refuses one"] = {
    make = function()
      return lines(), { processors.group { by = "id" }, shaky(sum, function(group) return group.key == 3 end) }
    end,
    rows = { "1|1|0.50", "1|2|0.30", "2|1|1.00" },
    rejects = { "process 5 3,1,3.00\n3,2,0.03\n3,3,9.99" },
  },
  ["group, with an add that fails half way"] = {
    make = function()
      local check = shaky(steps.pass, has(3, 2))
      return lines(), processors.group {
        by = { "id" },
        start = function(row) return { id = row.id, part = 0, n = 0 } end,
        add = function(total, row)
          total.part, total.n = total.part + 1, total.n + row.n
          check(row)
        end,
      }
    end,
    rows = { "1|1|0.50", "1|2|0.30", "2|1|1.00", "3|2|12.99" },
    rejects = { "process 6 3,2,0.03" },
  },
  ["group, expand and concurrent"] = {
    make = function()
      return lines(), { processors.group { by = "id" }, processors.expand(shaky(spread)),
        processors.concurrent { limit = 2, process = shaky(steps.pass, has(3, 1)) } }
    end,
    rows = { "1|1|0.10", "1|2|0.20", "1|3|0.50", "2|1|1.00", "3|2|0.03" },
    rejects = { "process 5 3,1,3.00", "write 7 3,3,9.99" },
  },
  ["concurrent, then two groups"] = {
    make = function()
      return lines(), { processors.concurrent { process = shaky(steps.pass, has(3, 3)) },
        { processors.group { by = "id" }, sum },
        processors.group { by = function(total) return total.id // 2 end }, sum }
    end,
    rows = { "0|1|0.30", "0|1|0.50", "1|2|4.03" },
    rejects = { "process 7 3,3,9.99" },
  },
  ["group into writers.each"] = {
    make = function() return lines(), processors.group { by = "id" }, writers.each("items", steps.table()) end,
    rows = { "1|1|0.10", "1|2|0.20", "1|3|0.50", "2|1|1.00" },
    rejects = { "write 5 3,1,3.00\n3,2,0.03\n3,3,9.99" },
  },
  ["a group that spans the readers of a chain"] = {
    make = function()
      local position = 0
      local by_count = { resume = "count", read = function()
        position = position + 1
        return position < 3 and { id = 3, part = 0, n = rebatch.decimal "10.00" } or nil
      end }
      local second = readers.csv { path = support.write("two.csv", HEADER .. "x,,\n" .. SECOND),
        columns = COLUMNS }
      return readers.chain { steps.csv(HEADER .. FIRST, COLUMNS), readers.list {}, by_count, second },
        { processors.group { by = "id" }, sum }
    end,
    records = RECORDS + 3,
    rows = { "1|1|0.50", "1|2|0.30", "2|1|1.00", "3|5|33.02" },
    rejects = { "read 2 x,," },
  },
}

steps.each("whatever the chunk and wherever it fails, with and without #overlap", function(world)
  -- The writer fails at each update that `fails` picks, after the chunk's rows are written.
  local function outcome(case, chunk, overlap, fails)
    world.fresh "id BIGINT, part BIGINT, n TEXT CHECK (n <> '9.99')"
    local attempts, execution = 0
    repeat
      attempts = attempts + 1
      local step, updates = { chunk = chunk, overlap = overlap }, 0
      step.retry, step.skip = { on = { "shaky" } }, { on = { "bad", "parse", "constraint" } }
      step.reader, step.processor, step.writer = case.make()
      step.writer = rebatch.wrap(step.writer or steps.table(), { update = function(self, state, ctx)
        updates = updates + (rebatch.attempt(ctx).is_flushing and 0 or 1)
        assert(not fails(attempts, updates), "planned")
        return self.inner.update and self.inner:update(state, ctx)
      end })
      execution = (attempts == 1 and world.run or world.again)(step)
    until not (execution.error and execution.error.message:find "planned") or attempts > 20
    local found = { rows = world.rows { "id", "part", "n" }, rejects = {}, counts = steps.clean(execution).totals.s }
    for index, reject in ipairs(world.repo:rejects(execution.id)) do
      found.rejects[index] = ("%s %d %s"):format(reject.phase, reject.line, reject.raw)
    end
    table.sort(found.rejects)
    found.counts.commits, found.counts.rollbacks = nil, nil
    return found, attempts
  end

  for title, case in pairs(CASES) do
    it(title .. " gives each row and reject once", function()
      local clean, records = outcome(case, 1000, false, function() end), case.records or RECORDS
      assert.same({ case.rows, case.rejects }, { clean.rows, clean.rejects })
      for _, chunk in ipairs(os.getenv "REBATCH_SWEEP_ALL" and jobs.range(1, records + 1)
        or world.pick({ 1, 2, records }, { 4 })) do
        local overlap, commits = chunk % 2 == 0, records // chunk + 1
        for point = 1, commits do
          local found, attempts = outcome(case, chunk, overlap, function(attempt, update)
            return attempt == 1 and update == point
          end)
          assert.same({ clean, 2 }, { found, attempts }, ("chunk %d, commit %d"):format(chunk, point))
        end
        assert.same(clean, (outcome(case, chunk, not overlap, function(_, update) return update == 2 end)))
      end
    end)
  end
end)

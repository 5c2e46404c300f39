-- Random jobs against a model that knows nothing of chunks, transactions or restarts.

local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"

local PHASES = { "read", "process", "write" }
local JOBS = os.getenv "REBATCH_SANITIZED" and 20 or 60

-- Each item may be filtered, and may have one fault in one phase:
--   bad      fails every time, and is skippable
--   flaky    fails a few times, and is retryable
--   crash    fails the step once
--   stop     asks for a stop once
local function random_plan()
  local plan = { chunk = math.random(6), attempts = math.random(3), skips = math.random(4) > 1, items = {} }
  for n = 1, math.random(0, 25) do
    local fault = ({ plan.skips and "bad", "flaky", "crash", "stop" })[math.random(10)]
    plan.items[n] = {
      filtered = math.random(5) == 1, fault = fault, phase = PHASES[math.random(3)], times = math.random(4),
    }
  end
  return plan
end

local function model(plan)
  local expected = {
    rows = {}, rejects = {}, state = {},
    totals = { read = 0, added = 0, written = 0, filtered = 0, read_skips = 0, process_skips = 0, write_skips = 0 },
  }
  local function add(map, key, amount) map[key] = (map[key] or 0) + amount end
  for n, item in ipairs(plan.items) do
    local skipped_in = item.fault == "bad" and not (item.filtered and item.phase == "write") and item.phase
    add(expected.totals, "read", skipped_in == "read" and 0 or 1)
    if skipped_in ~= "read" and skipped_in ~= "process" then
      add(expected.state, "processed", n)
    end
    if skipped_in then
      add(expected.totals, skipped_in .. "_skips", 1)
      expected.rejects[#expected.rejects + 1] = ("%02d %s"):format(n, skipped_in)
    elseif item.filtered then
      add(expected.totals, "filtered", 1)
    else
      add(expected.totals, "written", 1)
      add(expected.state, "written", n)
      expected.rows[#expected.rows + 1] = n
    end
  end
  return expected
end

local function build(name, plan, step)
  local calls = {}
  local function provoke(phase, n, ctx)
    local item = plan.items[n]
    if item.phase ~= phase or not item.fault then
      return
    end
    calls[n] = (calls[n] or 0) + 1
    if item.fault == "stop" then
      return calls[n] == 1 and ctx:stop()
    elseif item.fault == "bad" or calls[n] <= (item.fault == "flaky" and item.times or 1) then
      rebatch.raise(item.fault, ("%02d"):format(n))
    end
  end
  step.reader = {
    retryable = true,
    open = function(self, state) self.at = state.at or 0 end,
    update = function(self, state) state.at = self.at end,
    read = function(self, ctx)
      local n = self.at + 1
      if plan.items[n] then
        self.at = plan.items[n].fault == "bad" and n or self.at
        provoke("read", n, ctx)
        self.at = n
        return n
      end
    end,
  }
  function step.processor(n, ctx)
    provoke("process", n, ctx)
    ctx.job_state.processed = (ctx.job_state.processed or 0) + n
    return not plan.items[n].filtered and n
  end
  function step.writer(items, ctx)
    for _, n in ipairs(items) do
      ctx.db:exec("INSERT INTO seen VALUES (?, ?)", name, n)
      ctx.job_state.written = (ctx.job_state.written or 0) + n
      provoke("write", n, ctx)
    end
  end
  step.chunk, step.retry = plan.chunk, { on = { "flaky" }, attempts = plan.attempts, delay = math.random(0, 1) / 1e4 }
  step.skip = plan.skips and { on = { "bad" }, limit = #model(plan).rejects } or nil
  return jobs.copy(step, { name = name })
end

databases.each("random jobs", function(world)
  local function run_to_the_end(job)
    for _ = 1, 200 do
      local execution, err = world.repo:run(job)
      local step = (execution or err.execution).steps[1]
      assert.equal(step.read, step.written + step.filtered + step.process_skips + step.write_skips)
      if execution then
        return execution
      end
      assert(err.code == "stopped" or err.kind == "crash" or err.kind == "flaky", tostring(err))
    end
    error "the job never completed"
  end

  for _, overlap in ipairs { false, true } do
    it("store what the model says, " .. (overlap and "with #overlap" or "in the plain loop"), function()
      local apart = world.another()
      world.exec "CREATE TABLE seen (job TEXT, v BIGINT)"
      world.exec("CREATE TABLE seen (job TEXT, v BIGINT)", apart)
      for seed = 1, JOBS do
        math.randomseed(seed)
        local plan, name, database = random_plan(), "seed" .. seed, seed % 4 == 0 and apart or nil
        local execution = run_to_the_end(build(name, plan, { overlap = overlap, database = database }))
        local totals, rejects = execution.totals.copy, {}
        totals.commits, totals.rollbacks = nil, nil
        for index, reject in ipairs(world.repo:rejects(execution.id)) do
          rejects[index] = reject.message .. " " .. reject.phase
        end
        table.sort(rejects)
        local rows = world.column(("SELECT v FROM seen WHERE job = '%s' ORDER BY v"):format(name), database)
        assert.same({ name, model(plan) },
          { name, { rows = rows, rejects = rejects, state = execution.job_state, totals = totals } })
      end
    end)
  end
end)

-- A CSV file into writers.table. A record may be one that the reader, the processor or the table refuses.
local function random_native_plan()
  local plan = { chunk = ({ 1, 2, 3, 5, 8, "auto" })[math.random(6)], records = {}, has_fields = math.random(2) == 1,
    stage = ({ "none", "process", "transform", "finish" })[math.random(4)] }
  for n = 1, math.random(0, 25) do
    plan.records[n] = {
      bad_in = PHASES[math.random(10)], mishap = ({ "flaky", "crash", "stop" })[math.random(12)],
      copies = plan.stage == "none" and 1 or math.min(math.random(0, 3), plan.stage == "process" and 1 or 3),
    }
  end
  return plan
end

local function native_model(plan)
  local totals = { read = 0, added = 0, written = 0, filtered = 0, read_skips = 0, process_skips = 0, write_skips = 0 }
  local rows, rejects, sum = {}, {}, 0
  local function add(key, amount) totals[key] = totals[key] + amount end
  local function reject(n, phase)
    add(phase .. "_skips", 1)
    rejects[#rejects + 1] = ("%02d %s"):format(n + 1, phase)
  end
  for n, record in ipairs(plan.records) do
    add("read", record.bad_in == "read" and 0 or 1)
    if record.bad_in == "read" or record.bad_in == "process" and plan.stage ~= "none" then
      reject(n, record.bad_in)
    else
      sum = sum + n
      add("filtered", record.copies == 0 and 1 or 0)
      add("added", math.max(record.copies - 1, 0))
      for copy = 1, record.copies do
        if record.bad_in == "write" then
          reject(n, "write")
        else
          rows[#rows + 1] = ("%d|%s|note %d"):format(n, plan.stage == "none" and "~" or copy, n)
        end
      end
    end
  end
  if plan.stage == "finish" then
    add("added", 1)
    rows[#rows + 1] = ("0|%d|end"):format(sum)
  end
  totals.written = #rows
  table.sort(rows)
  return { rows = rows, rejects = rejects, totals = totals }
end

local function build_native(plan)
  local lines, met = { "id,note" }, {}
  for n, record in ipairs(plan.records) do
    lines[n + 1] = ("%s,%s"):format(record.bad_in == "read" and "x" or n,
      record.bad_in == "write" and "bad" or "note " .. n)
  end
  local function transform(_, row, emit, ctx)
    local n, record = row.id, plan.records[row.id]
    local mishap = not met[n] and record.mishap
    met[n] = true
    if mishap == "stop" then
      mishap = nil
      ctx:stop()
    end
    local failure = mishap or record.bad_in == "process" and "bad"
    -- A processor with `finish` may hold items, so it must fail before it emits.
    for copy = 1, failure and plan.stage == "finish" and 0 or record.copies do
      row.copy = copy
      emit(plan.has_fields and row or { id = n, copy = copy, note = row.note })
    end
    if failure then
      rebatch.raise(failure, "planned")
    end
    ctx.step_state.sum = (ctx.step_state.sum or 0) + n
  end
  local processors = {
    process = function(row, ctx)
      transform(nil, row, function() end, ctx)
      return row.copy and row
    end,
    transform = rebatch.component { transform = transform },
    finish = rebatch.component { transform = transform, finish = function(_, emit, ctx)
      emit { id = 0, copy = ctx.step_state.sum or 0, note = "end" }
    end },
  }
  return {
    chunk = plan.chunk, overlap = true, retry = { on = { "flaky" } },
    skip = { on = { "parse", "bad", "constraint" }, limit = math.max(#native_model(plan).rejects, 1) },
    reader = steps.csv(table.concat(lines, "\n"), { id = "integer", note = "string" }), writer = steps.table(),
    processor = processors[plan.stage], fields = plan.has_fields and plan.stage ~= "none" and { "id" } or nil,
  }
end

steps.all("random jobs from CSV to a table", function(world)
  it("store what the model says, with #overlap", function()
    for seed = 1, world.pick(3, 1) * JOBS do
      math.randomseed(seed)
      world.fresh "id BIGINT, copy BIGINT, note TEXT CHECK (note <> 'bad')"
      local plan = random_native_plan()
      local step = build_native(plan)
      local execution = world.run(step)
      while execution.status ~= "COMPLETED" do
        assert(execution.status == "STOPPED" or execution.error.kind == "crash",
          execution.error and execution.error.message)
        execution = world.again(step)
      end
      local totals, rejects = execution.totals.s, {}
      totals.commits, totals.rollbacks = nil, nil
      for index, reject in ipairs(world.repo:rejects(execution.id)) do
        rejects[index] = ("%02d %s"):format(reject.line, reject.phase)
      end
      table.sort(rejects)
      assert.same({ seed, native_model(plan) },
        { seed, { rows = world.rows { "id", "copy", "note" }, rejects = rejects, totals = totals } })
      for _, warning in ipairs(execution.warnings) do
        assert(totals.written == 0 and warning:find "nothing was written", warning)
      end
    end
  end)
end)

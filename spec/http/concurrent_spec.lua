local core = require "rebatch.core"
local http = require "spec.http.support"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

http.describe("processors.concurrent, with a service,", function(service)
  local repo
  before_each(function() repo = assert(rebatch.open "repo.db") end)
  after_each(function() repo:close() end)

  -- Asks for each number from 1 to `count`, with the query that `queries` has for it.
  local function enrich(count, queries, step, options)
    options = options or {}
    function options.process(row, ctx)
      local url = ("%s/play/%d?%s"):format(service.url, row.id, queries[row.id] or queries.others or "")
      row.id, row.calls = -row.id, (row.calls or 0) + 1
      row.answer = rebatch.http.request { url = url, timeout = queries.timeout }.body
      row.id, row.line = -row.id, ctx.source.line
      return row
    end
    step.name, step.processor = "s", rebatch.processors.concurrent(options)
    step.reader = steps.csv("id\n" .. table.concat(jobs.range(1, count), "\n"), { id = "integer" })
    step.writer = steps.table { create = true }
    local execution, err = repo:run(jobs.of(step))
    return execution or err.execution
  end

  local function assert_written(ids)
    local expected = {}
    for index, id in ipairs(ids) do
      expected[index] = { id = id, answer = tostring(id), calls = 1, line = id + 1 }
    end
    assert.same(expected, { table.unpack(repo:query "SELECT * FROM t ORDER BY rowid") })
  end

  local function calls_by_id()
    local counts = {}
    for name, times in pairs((service.asked())) do
      counts[tonumber(name)] = #times
    end
    return counts
  end

  it("makes up to `limit` calls at once, and keeps the order", function()
    steps.clean(enrich(12, { "ms=400", others = "ms=150" }, {}, { limit = 6 }))
    assert_written(jobs.range(1, 12))
    assert.equal("6", service.get "/peak")
  end)

  for _, chunk in ipairs { 1, 3, 1000 } do
    it("retries or skips only the item that failed, at a chunk of " .. chunk, function()
      local queries = { "acts=429", "", "acts=500,503", "acts=404", "acts=cut", "acts=500,500,500", "acts=cut_head" }
      local execution = steps.clean(enrich(8, queries,
        { chunk = chunk, retry = { on = { "unavailable" } }, skip = { on = { "http", "unavailable" } } }))
      assert_written { 1, 2, 3, 5, 7, 8 }
      assert.same({ 2, 1, 3, 1, 2, 3, 2, 1 }, calls_by_id())
      local rejects = {}
      for index, reject in ipairs(repo:rejects(execution.id)) do
        rejects[index] = { reject.phase, reject.kind, reject.line, reject.raw, reject.item }
      end
      assert.same({ { "process", "http", 5, "4", { id = 4 } }, { "process", "unavailable", 7, "6", { id = 6 } } },
        rejects)
    end)
  end

  it("lets the others go on while one hangs, or waits for its Retry-After", function()
    steps.clean(enrich(9, { "acts=429&after=1", "acts=hang", timeout = 1 }, { retry = { on = { "unavailable" } } },
      { limit = 3 }))
    assert_written(jobs.range(1, 9))
    local asked = service.asked()
    assert.is_true(asked["1"][2] - asked["1"][1] >= 1)
    assert.is_true(asked["9"][1] < math.min(asked["1"][2], asked["2"][2]))
  end)

  it("keeps to `rate`, retries included", function()
    local began = core.monotonic()
    steps.clean(enrich(10, { others = "acts=500" }, { chunk = 3, retry = { on = { "unavailable" } } }, { rate = 50 }))
    assert.equal(20, #select(2, service.asked()))
    assert.is_true(core.monotonic() - began >= 19 / 50 - 0.005)
  end)

  it("names the record that failed the step, and never asks again for a committed one", function()
    local queries = { [5] = "acts=500&ms=50" }
    local failed = steps.failed(enrich(7, queries, { chunk = 3 }), "unavailable", "status 500")
    steps.has(failed.error.place, "in.csv", "line 6")
    steps.clean(enrich(7, queries, { chunk = 3 }))
    assert_written(jobs.range(1, 7))
    local calls = calls_by_id()
    assert.same({ 1, 1, 1, 2, 1 }, { calls[1], calls[2], calls[3], calls[5], calls[7] })
  end)

  local function write_job(step, query, options)
    support.write("job.lua", ([[local rebatch = require "rebatch"
      return rebatch.job { name = "job", params = { key = { type = "string", secret = true, env = "KEY" } },
        steps = { { name = "s", %s,
          reader = rebatch.readers.list { 1, 2, 3, 4, 5, 6 },
          processor = rebatch.processors.concurrent { %s process = function(n, ctx)
            local url = "%s/play/" .. n .. "?key=" .. ctx.params.key .. "&" .. (%s)
            assert(n ~= tonumber(os.getenv "BAD"), url)
            return { n = rebatch.http.request { url = url, timeout = math.huge }.body }
          end },
          writer = rebatch.writers.table { name = "t", create = true } } } }]]):format(step, options or "", service.url,
      query))
    return { "env", "KEY=made-up", "REBATCH_REPO=repo.db", support.rebatch, "run", "job.lua" }
  end

  for _, how in ipairs { "a signal", "rebatch stop" } do
    it(("ends calls that hang or wait, on %s, and resumes"):format(how), function()
      local run = write_job([[chunk = 3, retry = { on = { "unavailable" } }]],
        [[({ [5] = "acts=hang", [6] = "acts=429&after=9000" })[n] or ""]])
      local worker = support.spawn(run)
      support.wait_for("the calls", function() return service.asked()["5"] and service.asked()["6"] end)
      if how == "a signal" then
        worker.signal "TERM"
      else
        assert(repo:stop(1))
      end
      support.wait_for("the stop", function() return repo:execution(1).status == "STOPPED" end)
      worker.wait()
      assert.equal(3, #repo:query "SELECT * FROM t")
      assert.equal(0, support.run(run).status)
      assert.same({ n = "123456" }, repo:query "SELECT group_concat(n, '') AS n FROM t"[1])
      assert.same({ 1, 1, 1, 2, 2, 2 }, calls_by_id())
    end)
  end

  it("ends a reader's request on a stop too", function()
    local reader = rebatch.readers.pages(function()
      return { rebatch.http.request { url = service.url .. "/play/1?acts=hang", timeout = math.huge }.body }
    end)
    local job = jobs.of { name = "s", reader = reader, writer = function() end }
    assert.equal("STOPPED", select(2, repo:run(job, {}, { deadline = 0.3 })).execution.status)
  end)

  it("shares `rate` among workers", function()
    local run = write_job("workers = 2, partition = function() return { a = {}, b = {} } end", '""', "rate = 10,")
    assert.equal(0, support.run(run).status)
    local _, times = service.asked()
    assert.equal(12, #times)
    -- Each worker's six calls span a second at half of the rate, and half a second at all of it.
    assert.is_true(times[12] - times[1] >= 0.75)
  end)

  it("keeps secrets out of errors and rejects", function()
    local run = write_job([[chunk = 2, skip = { on = { "lua", "http" } }]],
      [[({ [2] = "acts=401", [3] = "acts=500" })[n] or ""]])
    table.insert(run, 2, "BAD=1")
    local result = support.run(run)
    steps.has(result.err .. result.out, "status 500")
    steps.has(repo:rejects(1)[1].message, "key=***")
    steps.has(repo:rejects(1)[2].message, "status 401")
    assert.not_matches("made-up", result.out .. result.err .. support.run "cat repo.db*".out, 1, true)
  end)
end)

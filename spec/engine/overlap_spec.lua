local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

databases.all("#overlap", function(world)
  before_each(function()
    support.write("in.csv", "v\n" .. table.concat(jobs.range(1, 100), "\n"))
    world.exec "CREATE TABLE seen (v BIGINT CHECK (v <> 35))"
  end)

  local function import(name, step)
    step.chunk, step.writer = 10, rebatch.writers.table { name = "seen" }
    step.reader = rebatch.readers.csv { path = "in.csv", columns = { v = "integer" } }
    return jobs.copy(step, { name = name })
  end

  it("stores what the plain loop does when the chunk in flight fails, but processes one more chunk", function()
    local results = {}
    for _, mode in ipairs { "plain", "default" } do
      local highest = 0
      local step = {
        processor = function(row, ctx)
          highest, ctx.job_state.sum = row.v, (ctx.job_state.sum or 0) + row.v
          return row
        end,
      }
      if mode == "plain" then
        step.overlap = false
      end
      local execution = jobs.refused("failed", world.repo:run(import(mode, step))).execution
      assert.same({ "constraint", 'step "copy", write' }, { execution.error.kind, execution.error.place })
      assert.equal(mode == "plain" and 40 or 50, highest)
      results[mode] = { jobs.seen(world), execution.job_state, execution.totals }
      world.exec "DELETE FROM seen"
    end
    assert.same(results.plain, results.default)
    assert.same({ jobs.range(1, 30), { sum = 465 } }, { results.plain[1], results.plain[2] })
  end)

  it("reports the failure of the chunk in flight, not that of the chunk after it", function()
    local job = import("job", { processor = function(row) return assert(row.v ~= 45 and row) end })
    assert.equal("constraint", jobs.failure(world.repo:run(job)).kind)
  end)

  it("lets a query see every earlier chunk", function()
    assert(world.repo:run(import("job", {
      processor = function(row, ctx)
        assert.equal((row.v - 1) // 10 * 10, ctx.db:value "SELECT count(*) FROM seen")
        assert.equal((row.v - 1) // 10 * 10, world.repo:execution(ctx.execution_id).steps[1].written)
        return { v = -row.v }
      end,
    })))
  end)

  it("calls a built-in component's method that someone has replaced", function()
    world.exec "DROP TABLE seen; CREATE TABLE seen (v BIGINT)"
    local job, calls = import("job", {}), 0
    for role, method in pairs { reader = "read", writer = "write" } do
      local component = job.steps[1][role]
      local original = component[method]
      component[method] = function(...)
        calls = calls + 1
        return original(...)
      end
    end
    assert(world.repo:run(job))
    assert.same({ 101 + 10, jobs.range(1, 100) }, { calls, jobs.seen(world) })
  end)
end)

local databases = require "spec.support.databases"
local history = require "rebatch.history"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"

databases.each("views of history", function(world)
  local function fail_and_resume()
    local fail = jobs.fail_once_at(3)
    local job = jobs.of {
      name = "a:b", chunk = 2, partition = function() return { x = {}, ["y:z"] = {} } end, reader = jobs.numbers(3),
      processor = function(n, ctx)
        ctx.step_state.last = n
        return fail(n)
      end,
      writer = function() end,
    }
    jobs.refused("failed", world.repo:run(job))
    return assert(world.repo:run(job))
  end

  it("give one step or part by its id, as its execution has it", function()
    local execution = fail_and_resume()
    local ids = world.column(("SELECT id AS v FROM rebatch_step WHERE execution_id = %d ORDER BY id")
      :format(execution.id))
    local db = world.repo._store.db
    assert.same(execution.steps, { history.step(db, ids[1]), history.step(db, ids[2]) })
  end)

  it("give an earlier step or part by its name, with totals and state", function()
    local id, db = fail_and_resume().instance_id, world.repo._store.db
    for name, expected in pairs { ["a:b"] = { 1, 6 }, ["a:b:x"] = { 1, 3, 3 }, ["a:b:y:z"] = { 3, 3, 3 } } do
      local step = history.earlier_step(db, id, name)
      assert.same(expected, { step.read, step.totals.read, step.step_state.last })
    end
    assert.is_nil(history.earlier_step(db, id, "a"))
  end)

  it("sum an instance once, however many attempts it has", function()
    local inspection = assert(world.repo:inspect(fail_and_resume().id))
    assert.equal(inspection.attempts[1].totals, inspection.attempts[2].totals)
  end)

  it("print an inspection and the jobs readably, and take a status in any case", function()
    local id = fail_and_resume().id
    assert.matches("^execution %d+ of job: COMPLETED\n.*\nOver all attempts\n", tostring(world.repo:inspect(id)))
    assert.matches("^JOB +LAST ID[^\n]*\njob +%d+ +COMPLETED +[%d :-]+ 1 COMPLETED$", tostring(world.repo:jobs()))
    assert.equal(id, world.repo:executions { status = "Completed" }[1].id)
  end)

  it("have no plan for a range with too many parts, which is refused before it is built", function()
    local job = jobs.of {
      name = "s", tasklet = function() end,
      partition = rebatch.partitions.range { from = 1, to = 1 << 40, parts = 1000000000 },
    }
    assert.matches("at most 100000 parts, not 1000000000", jobs.failure(world.repo:run(job)).message)
  end)
end)

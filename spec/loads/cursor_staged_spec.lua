local cursors = require "spec.loads.cursors"
local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"

local writers, NEXT = rebatch.writers, cursors.NEXT

it("`replace` is refused with a cursor, even among other writers", function()
  for _, writer in ipairs {
    writers.table { name = "got", key = "id", replace = true },
    writers.all { writers.csv { path = "out.csv" }, writers.table { name = "got", replace = { name = "a" } } },
  } do
    assert.error_matches(function() cursors.job { step = { writer = writer } } end, "`replace` would delete all")
  end
end)

databases.all("a cursor into a staged table", function(world)
  local function run(day, processor)
    return world.repo:run(cursors.job {
      job = { params = { day = "integer" } }, cursor = { scope = {} },
      step = { processor = processor, writer = writers.table { name = "got", staged = true } },
    }, { day = day })
  end

  before_each(function()
    cursors.create(world)
    cursors.put(world, { 1, "a", 0 })
    assert(run(1))
    cursors.put(world, { 2, "b", 100 }, { 3, "c", 200 }, { 4, "d", 300 })
    jobs.failure(run(2, cursors.fail_at "d"))
    assert.same({ "a", "2020-03-04T10:00:00" }, { cursors.given(world), cursors.mark(world) })
  end)

  it("moves its mark with the publication", function()
    assert(run(2))
    assert.same({ "b c d", "2020-03-04T10:05:00" }, { cursors.given(world), cursors.mark(world) })
  end)

  it("loses nothing to abandon", function()
    assert(world.repo:abandon(world.repo:unfinished "sync"[1].id))
    assert(run(3))
    assert.equal("b c d", cursors.given(world))
    assert.same({ 0 }, world.column "SELECT count(*) AS v FROM rebatch_pending")
  end)

  it("publishes nothing that another instance has published meanwhile", function()
    assert(run(3))
    cursors.put(world, { 5, "e", 400 })
    assert.equal("conflict", jobs.failure(run(2)).kind)
    assert(run(2))
    assert.equal("b c d e", cursors.given(world))
  end)
end)

databases.all("a whole table into `key` with `replace`", function(world)
  it("is not undone by a mirror that resumes after it", function()
    local function job(name, cursor, processor)
      return cursors.job { job = { name = name }, reader = { cursor = cursor }, step = { processor = processor,
        writer = rebatch.writers.table { name = "kept", key = "id", create = true, replace = cursor == false } } }
    end
    cursors.create(world)
    cursors.put(world, { 1, "a", 0 }, { 2, "b", 0 }, { 3, "c", 0 })
    assert.is_nil((world.repo:run(job("mirror", false, cursors.fail_at "c"))))
    cursors.put(world, { 1, "new", 600 })
    assert(world.repo:run(job "sync"))
    assert(world.repo:run(job("mirror", false)))
    assert.same({ "new", "b", "c" }, world.column "SELECT name AS v FROM kept ORDER BY id")
  end)

  it("mirrors deletions", function()
    cursors.create(world)
    cursors.put(world, { 1, "a", 0 }, { 2, "b", 0 }, { 3, "c", 0 })
    local job = cursors.job { reader = { cursor = false },
      step = { writer = writers.table { name = "mirror", create = true, key = "id", replace = true } } }
    assert(world.repo:run(job))
    world.exec "DELETE FROM src WHERE id = 2"
    cursors.put(world, { 3, "c2", 0 }, { 4, "d", 0 })
    assert(world.repo:run(job, {}, NEXT))
    assert.same({ "a", "c2", "d" }, world.column "SELECT name AS v FROM mirror ORDER BY id")
  end)
end)

local cli = require "spec.cli.helper"
local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

local NEXT = { next = true }

local function only_new(n, ctx)
  local seen = ctx:ledger "seen"
  if seen:get(n) then
    return nil
  end
  seen:put(n, true)
  return n
end

local function keys(repo, name)
  local found = {}
  for index, entry in ipairs(assert(repo:ledger { name = name })) do
    found[index] = entry.key
  end
  table.sort(found)
  return found
end

local function task(action, fields)
  fields = fields or {}
  fields.name, fields.tasklet = "task", action
  return jobs.of(fields)
end

databases.all("the ledger", function(world)
  it("remembers across instances and a purge, in the step's own database", function()
    local target = world.another()
    world.exec(jobs.SEEN, target)
    for _, count in ipairs { 4, 7, 7 } do
      assert(world.repo:run(jobs.copy { database = target, reader = jobs.numbers(count), processor = only_new }, {},
        NEXT))
      assert(world.repo:purge { older_than_days = 0 })
    end
    assert.same(jobs.range(1, 7), jobs.seen(world, target))
    assert.same(jobs.range(1, 7), keys(world.repo))
    local repo <close> = assert(rebatch.open(world.location))
    assert.same({}, repo:query "SELECT * FROM rebatch_ledger")
  end)

  it("commits with the chunk", function()
    world.exec(jobs.SEEN)
    local fail = jobs.fail_once_at(8)
    local job = jobs.copy { processor = function(n, ctx) return fail(only_new(n, ctx)) end }
    jobs.failure(world.repo:run(job))
    assert.same(jobs.range(1, 6), keys(world.repo))
    assert(world.repo:run(job))
    assert.same(jobs.range(1, 10), jobs.seen(world))
  end)

  it("drops what a write put, when the write is undone", function()
    assert(world.repo:run(jobs.copy {
      skip = { on = { "odd" } },
      writer = function(items, ctx)
        for _, n in ipairs(items) do
          local ledger = ctx:ledger "sums"
          ledger:put("sum", (ledger:get "sum" or 0) + n)
          local _ = n == 5 and rebatch.raise "odd"
        end
      end,
    }))
    assert.equal(50, world.repo:ledger()[1].value)
  end)

  it("holds any key and value that state can, and lists them with its own changes", function()
    local odd, listed = "\0\255", {}
    assert(world.repo:run(task(function(ctx)
      local ledger = ctx:ledger "things"
      for n = 1, 1001 do
        ledger:put(n, n)
      end
      ledger:put(odd, { rebatch.decimal "1.50", false })
    end)))
    assert(world.repo:run(task(function(ctx)
      local ledger = ctx:ledger "things"
      ledger:put(1, nil)
      ledger:put(2.0, false)
      ledger:put("2", "text")
      for key, value in ledger:entries() do
        listed[key] = value
      end
    end), {}, NEXT))
    assert.same({ nil, false, "text", 1001, "1.50" },
      { listed[1], listed[2], listed["2"], listed[1001], tostring(listed[odd][1]) })
    assert.equal(1002, #world.repo:ledger())
  end)

  it("waits for a staged file, so that an abandoned instance has used up nothing", function()
    local fail = jobs.fail_once_at(8)
    local job = jobs.copy {
      reader = rebatch.readers.list { 1, 2, 3, 1, 4, 5, 6, 8 },
      processor = function(n, ctx) return only_new(fail(n), ctx) and tostring(n) end,
      writer = rebatch.writers.lines { path = "out.txt" },
    }
    local _, err = world.repo:run(job)
    assert.same({}, keys(world.repo))
    assert(world.repo:abandon(err.execution.id))
    assert(world.repo:run(job, {}, NEXT))
    assert.equal("1\n2\n3\n4\n5\n6\n8\n", support.read "out.txt")
    assert.same({ 1, 2, 3, 4, 5, 6, 8 }, keys(world.repo))
  end)

  for title, before in pairs { ["a new key"] = false, ["a key that is there"] = true } do
    it("lets only one of two instances that race for " .. title .. " win", function()
      support.write("job.lua", ([[
        local rebatch = require "rebatch"
        return rebatch.job { name = "race", params = { who = "string", rival = { type = "string", default = "" } },
          database = %q, steps = {
          { name = "claim", tasklet = function(ctx)
            local ledger = ctx:ledger "claims"
            local claims = ledger:get "key" or ""
            assert(ctx.params.rival == "" or os.execute(ctx.params.rival))
            ledger:put("key", claims .. ctx.params.who)
            ctx.db:exec "INSERT INTO seen VALUES (1)"
          end } } }]]):format(world.database))
      world.exec(jobs.SEEN)
      local job = rebatch.load "job.lua"
      local _ = before and assert(world.repo:run(job, { who = "-" }))
      local rival = support.command { support.rebatch, "run", "-q", "job.lua", "who=b", "--repo", world.location }
      assert.equal("conflict", jobs.failure(world.repo:run(job, { who = "a", rival = rival })).kind)
      assert.equal(before and "-b" or "b", world.repo:ledger()[1].value)
      assert.equal(before and 2 or 1, #jobs.seen(world))
    end)
  end

  it("is the same for a partition function and its parts, and a dry run only reads it", function()
    local target = world.another()
    world.exec(jobs.SEEN, target)
    local job = jobs.copy {
      database = target, reader = jobs.numbers(1),
      partition = function(ctx)
        local plans = ctx:ledger "plans"
        plans:put("count", (plans:get "count" or 0) + 1)
        return not ctx:ledger "seen":get(1) and { a = {} } or {}
      end,
      processor = only_new,
    }
    assert(world.repo:run(job, {}, { dry_run = true }))
    assert.same({ "copy", "copy:a" }, jobs.step_names(assert(world.repo:run(job))))
    assert.same({ "copy" }, jobs.step_names(assert(world.repo:run(job, {}, NEXT))))
    assert.equal(2, world.repo:ledger { name = "plans" }[1].value)
  end)

  it("is listed by `rebatch ledger`, and --forget is audited", function()
    local execution = assert(world.repo:run(task(function(ctx)
      ctx:ledger "marks":put("orders", { id = 7 })
      ctx:ledger "marks":put(12, true)
      ctx:ledger "other":put("orders", 1)
    end, { database = world.another() })))
    local function ledger(status, ...) return cli.expect(status, "ledger", "--repo", world.location, ...) end
    cli.has(ledger(0).out, "job, ledger marks", "orders", "id = 7")
    cli.has(ledger(2, "job", "--forget", "orders").err, "--name: marks, other")
    cli.has(ledger(2, "job", "--forget", "none").err, 'no ledger of job has the key "none"')
    ledger(0, "job", "--forget", "orders", "--name", "marks", "--reason", "reload")
    ledger(0, "job", "--forget", "12")
    assert.same({}, keys(world.repo, "marks"))
    local entry = world.repo:audit(execution.id)[1]
    assert.same({ "forget", 'reload; "orders" in the ledger "marks" was {id=7}' }, { entry.action, entry.reason })
  end)
end)

-- Edits to a job's parameters and flow between attempts.

local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"

local logged = jobs.logged

databases.each("edited parameters", function(world)
  local DAY, ONE_TO_TEN = "2026-01-01", jobs.range(1, 10)
  local WITH_DEFAULT = { day = "date", careful = { type = "boolean", default = false } }
  before_each(function() world.exec(jobs.SEEN) end)

  local function run(declared, values, options)
    return world.repo:run(jobs.copy({}, { params = declared }), values, options)
  end

  local function restart(declared, id, values)
    return world.repo:restart(jobs.copy({}, { params = declared }), id, { params = values })
  end

  local function fail_halfway(declared, values)
    local job = jobs.copy({ processor = jobs.fail_once_at(8) }, { params = declared })
    return jobs.refused("failed", world.repo:run(job, values)).execution.id
  end

  for change, case in pairs {
    ["one is added with a default"] = { { day = "date" }, { day = DAY }, WITH_DEFAULT, { day = DAY } },
    ["one is renamed"] = { { day = "date" }, { day = DAY }, { date = "date" }, { date = DAY } },
    ["one has another type"] = { { n = "string" }, { n = "7" }, { n = "integer" }, { n = "7" } },
    ["one becomes identifying"] = { { n = { type = "integer", identifying = false } }, { n = 7 },
      { n = "integer" }, { n = 7 } },
    ["one stops being identifying"] = { { n = "integer" }, { n = 7 },
      { n = { type = "integer", identifying = false } }, { n = 7 } },
  } do
    it("resume the instance, and then refuse it, when " .. change, function()
      fail_halfway(case[1], case[2])
      local execution = assert(run(case[3], case[4]))
      assert.same({}, execution.warnings)
      assert.is_nil(jobs.refused("already_complete", run(case[3], case[4])).params_changed)
      assert.equal(execution.id, world.repo:last(jobs.copy({}, { params = case[3] }), case[4]).id)
      assert.same(ONE_TO_TEN, jobs.seen(world))
    end)
  end

  it("refuse a day that completed before a default was added, even once it is purged", function()
    assert(run({ day = "date" }, { day = DAY }))
    assert(run(WITH_DEFAULT, { day = "2026-01-02" }))
    assert.equal(1, world.repo:purge { older_than_days = 0 })
    assert.matches("It ran without careful=false",
      jobs.refused("already_complete", run(WITH_DEFAULT, { day = DAY })).message)
    assert(run(WITH_DEFAULT, { day = DAY, careful = true }))
    assert(run(WITH_DEFAULT, { day = DAY }, { next = true }))
  end)

  it("do not take every later day for an old instance when the new default is today's date", function()
    local function on(today) return { day = { type = "date", default = today } } end
    assert(run {})
    jobs.refused("already_complete", run(on(DAY)))
    assert(run(on(DAY), {}, { next = true }))
    assert(run(on "2026-01-02"))
  end)

  it("leave it to the user whether a new value means the same work, with advice that resumes it", function()
    local declared, values = { day = "date", region = "string" }, { day = DAY, region = "eu" }
    local id = fail_halfway({ day = "date" }, { day = DAY })
    assert.matches(("`rebatch restart %d region=eu`"):format(id),
      jobs.refused("definition_changed", run(declared, values)).message)
    assert.matches("pass region=VALUE", jobs.refused("invalid_params", restart(declared, id)).message)
    assert.matches("identifies its instance",
      jobs.refused("invalid_params", restart(declared, id, { day = "2026-01-02", region = "eu" })).message)
    assert(restart(declared, id, { region = "eu" }))
    jobs.refused("already_complete", run(declared, values))
    jobs.refused("already_complete", restart(declared, id))
    assert.same(ONE_TO_TEN, jobs.seen(world))
    assert(run(declared, { day = DAY, region = "us" }))
  end)

  it("do likewise when one is removed", function()
    local id = fail_halfway(WITH_DEFAULT, { day = DAY })
    assert.matches("ran with careful=false",
      jobs.refused("definition_changed", run({ day = "date" }, { day = DAY })).message)
    assert(restart({ day = "date" }, id))
    jobs.refused("already_complete", run({ day = "date" }, { day = DAY }))
    assert.same(ONE_TO_TEN, jobs.seen(world))
  end)

  it("warn that the work starts anew when the last identifying one is removed", function()
    assert(run({ day = "date" }, { day = DAY }))
    assert.matches("starts from the top", assert(run {}).warnings[1])
  end)

  it("say what to put back when a stored value does not fit its new type", function()
    local id = fail_halfway({ day = "string" }, { day = "monday" })
    assert.matches("day=monday, which is no date; put that parameter's type back",
      jobs.refused("invalid_params", restart({ day = "date" }, id)).message)
  end)
end)

databases.each("edited flows", function(world)
  local log, is_mended
  before_each(function() log, is_mended = {}, false end)

  local function step(name, fields)
    return logged(log, name, fields, function() assert(name ~= "bad" or is_mended) end)
  end

  local function split(...)
    return { name = "both", split = { ... } }
  end

  local function to(target)
    return { on = { COMPLETED = target } }
  end

  -- Each has the steps before and after the edit, and what is refused. Putting them back must resume.
  for change, case in pairs {
    ["a finished step moved into a split"] = function()
      return { step "a", step "bad" }, { split({ step "a" }, { step "bad" }) }, 'into the split "both"'
    end,
    ["a finished step moved out of a split"] = function()
      return { split({ step "a" }, { step "bad" }) }, { step "a", split { step "bad" } }, "out of its split"
    end,
    ["a half-done step moved into a completed branch"] = function()
      return { split({ step "a" }, { step "bad" }) }, { split { step "a", step "bad" } }, '"bad" would never run'
    end,
    ["a step added to a completed split"] = function()
      return { split { step "a" }, step "bad" }, { split({ step "a" }, { step "new" }), step "bad" },
        '"new" would never run'
    end,
    ["a half-done step moved off the stored path"] = function()
      return { step("a", to "c"), step "b", { name = "c", decide = function() return "GO" end }, step "bad" },
        { step("a", to "c"), step "bad", step "b", { name = "c", decide = function() return "GO" end } },
        'in the middle of the step "bad"'
    end,
  } do
    it("refuse " .. change, function()
      local before, after, message = case()
      jobs.refused("failed", world.repo:run(jobs.of(table.unpack(before))))
      is_mended = true
      assert.matches(message, jobs.refused("definition_changed", world.repo:run(jobs.of(table.unpack(after)))).message)
      assert(world.repo:run(jobs.of(table.unpack(before))))
      assert.same({ "a", "bad", "bad" }, log)
    end)
  end

  for change, case in pairs {
    ["steps change places"] = function()
      return { step "a", step "bad", step "z" }, { step "bad", step "z", step "a" }
    end,
    ["the half-done step moves into a split"] = function()
      return { step "a", step "bad" }, { step "a", split({ step "bad" }, { step "z" }) }
    end,
    ["a finished step moves to the head of another branch"] = function()
      return { split({ step "a" }, { step "bad", step "z" }) }, { split({ step "bad" }, { step "z", step "a" }) }
    end,
  } do
    it("run each step once when " .. change, function()
      local before, after = case()
      jobs.refused("failed", world.repo:run(jobs.of(table.unpack(before))))
      is_mended = true
      assert(world.repo:run(jobs.of(table.unpack(after))))
      assert.same({ "a", "bad", "bad", "z" }, log)
    end)
  end
end)

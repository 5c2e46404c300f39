-- Small pieces from which the engine's specs build their jobs.

local rebatch = require "rebatch"

local jobs = {}

function jobs.range(first, last)
  local numbers = {}
  for number = first, last do
    numbers[#numbers + 1] = number
  end
  return numbers
end

function jobs.numbers(count)
  return rebatch.readers.list(jobs.range(1, count))
end

-- The table has no unique key, so that nothing hides a row that is written twice.
jobs.SEEN = "CREATE TABLE seen (v BIGINT)"

function jobs.insert(items, ctx)
  for _, item in ipairs(items) do
    ctx.db:exec("INSERT INTO seen VALUES (?)", item)
  end
end

function jobs.seen(world, location)
  return world.column("SELECT v FROM seen ORDER BY v", location)
end

-- A job of one step, which by default copies 1 to 10 into `seen`, three at a time.
function jobs.copy(step, job)
  step, job = step or {}, job or {}
  step.name, step.chunk = step.name or "copy", step.chunk or 3
  step.reader, step.writer = step.reader or jobs.numbers(10), step.writer or jobs.insert
  job.name, job.steps = job.name or "copy", { step }
  return rebatch.job(job)
end

function jobs.of(...)
  return rebatch.job { name = "job", steps = { ... } }
end

-- A processor that fails the first time it meets `bad`.
function jobs.fail_once_at(bad)
  local has_failed = false
  return function(item)
    if item == bad and not has_failed then
      has_failed = true
      error("bad item", 0)
    end
    return item
  end
end

-- A tasklet step that adds its name to `log`, and then calls `action` with how often it has run.
function jobs.logged(log, name, fields, action)
  local step, runs = fields or {}, 0
  step.name = name
  function step.tasklet(ctx)
    log[#log + 1], runs = name, runs + 1
    return action and action(runs, ctx)
  end
  return step
end

function jobs.fail_first(times)
  return function(runs)
    assert(runs > times, "not yet")
  end
end

-- The error of a run that must not complete.
function jobs.refused(code, execution, err)
  assert(execution == nil, "the run completed")
  assert(err.code == code, ("expected %s, got %s: %s"):format(code, err.code, err))
  return err
end

function jobs.failure(execution, err)
  return jobs.refused("failed", execution, err).execution.error
end

function jobs.step_names(execution)
  local names = {}
  for index, step in ipairs(execution.steps) do
    names[index] = step.name
  end
  return names
end

return jobs

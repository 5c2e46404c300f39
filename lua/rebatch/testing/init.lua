-- Crash tests for your own jobs: kill at each commit, resume, and compare with a clean run.

local check = require "rebatch.define.check"
local Copies = require "rebatch.testing.copies"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local scratch = require "rebatch.testing.scratch"
local snapshot = require "rebatch.testing.snapshot"
local trial = require "rebatch.testing.trial"

---@class rebatch.testing.Options
---@field job string|rebatch.Job A job's file, or a job that was loaded from one.
---@field fixture string The folder that the job runs in. It is copied, and never changed.
---@field params? table<string, any>
---@field next? boolean Test a further instance, after those that the fixture has completed.
---@field repo? string The repository, relative to the fixture; "rebatch.db" by default.
---@field postgres? string The URL of a database. A copy of it stands in for each that the job names.
---@field ignore_columns? string[] Each a column, or "table.column".
---@field ignore_files? string[] Names of files or folders, with * and ?.
---@field kills? integer The most kills to try; 200 by default.
---@field seed? integer Chooses the kills, if there are more commit points than that; 1 by default.
---@field keep? boolean Leave the scratch folder behind after a failure.
---@field progress? fun(done: integer, total: integer)

---@class rebatch.testing.Result
---@field commit_points integer Moments just before or just after a commit in a clean run.
---@field kills integer How many of them were tried.
---@field compared string[] The files and tables.

---@class rebatch.testing.Failure: rebatch.Error
---@field kill_point? integer
---@field difference? string
---@field scratch? string The folder that `keep` left.

local testing = { run_step = require "rebatch.testing.run_step" }

local SHAPES = {
  job = "string|table", fixture = "string", params = "table?", repo = "string?", ignore_columns = "list?",
  ignore_files = "list?", kills = "positive?", seed = "integer?", keep = "boolean?", progress = "function?",
  postgres = "string?", next = "boolean?",
}

---One point from each of `wanted` equal stretches, so that a sample covers the whole job.
---@param total integer
---@param wanted integer
---@param seed integer
---@return integer[]
local function choose_points(total, wanted, seed)
  wanted = math.min(wanted, total)
  local points, random = {}, seed -- math.random belongs to the caller
  for index = 1, wanted do
    random = random * 6364136223846793005 + 1442695040888963407
    local before, last = (index - 1) * total // wanted, index * total // wanted
    points[index] = before + 1 + (random >> 33) % (last - before)
  end
  return points
end

---@param options rebatch.testing.Options
---@param fixture string
---@param space rebatch.testing.Scratch
---@return rebatch.testing.Request
local function new_request(options, fixture, space)
  local job = options.job
  local file = type(job) == "string" and job or job.file
  if not file then
    check.fail("crashtest", "the job runs in other processes, so it must come from a file; give its path")
  end
  file = core.absolute_path(file)
  if file:sub(1, #fixture + 1) == fixture .. "/" then
    file = space.work .. file:sub(#fixture + 1) -- what it keeps beside itself is then a copy too
  end
  return {
    job = file, params = options.params or {}, repo = options.repo or "rebatch.db", postgres = options.postgres,
    next = options.next,
  }
end

---@param space rebatch.testing.Scratch
---@param request rebatch.testing.Request
---@return integer commit_points
local function run_cleanly(space, request)
  space:refresh()
  local outcome = trial.launch(space, request)
  if outcome.code == "outside_scratch" or outcome.code == "usage" or outcome.code == "invalid_params" then
    error(errors.refusal(outcome.code, outcome.message))
  elseif outcome.code ~= "completed" then
    local code = outcome.code == "bad_repository" and outcome.code or "failed"
    error(errors.refusal(code, "the job must complete on the fixture before it can be crash tested, but "
      .. (outcome.code == "stopped" and "it stopped: " or "it did not: ") .. outcome.message))
  end
  request.completed_before = outcome.completed_before
  return outcome.commit_points
end

---@param summary string
---@param difference string
---@param kill_point integer?
local function differ(summary, difference, kill_point)
  error(errors.new("differs", summary .. "\n" .. difference,
    { code = "differs", difference = difference, kill_point = kill_point }))
end

---@param space rebatch.testing.Scratch
---@param request rebatch.testing.Request
---@param point integer
---@return boolean was_killed
---@return string? trouble Why the job did not complete after that.
local function kill_and_resume(space, request, point)
  space:refresh()
  local outcome = trial.launch(space, request, point)
  local was_killed = outcome.code == "killed"
  if was_killed then
    outcome = trial.launch(space, request)
  end
  if outcome.code == "outside_scratch" then
    error(errors.refusal(outcome.code, outcome.message))
  end
  local is_complete = outcome.code == "completed" or outcome.code == "already_complete"
  return was_killed, not is_complete and "the job did not complete: " .. outcome.message or nil
end

---@param options rebatch.testing.Options
---@param space rebatch.testing.Scratch
---@return rebatch.testing.Result
local function sweep(options, space)
  local fixture = core.absolute_path(options.fixture)
  local request = new_request(options, fixture, space)
  local ignored = { columns = options.ignore_columns or {}, files = options.ignore_files or {} }
  if options.postgres then
    local copies = Copies.new(options.postgres, space.root)
    copies:drop() -- if the server cannot be reached, there is nothing to clear away later
    space.copies = copies
  end
  space:take(fixture)
  local total = run_cleanly(space, request)
  local clean = snapshot.take(space, ignored)
  space:set_aside "clean"
  run_cleanly(space, request)
  local variation = snapshot.compare(clean, snapshot.take(space, ignored))
  if variation then
    differ("two clean runs differ, with no crash at all", variation)
  end

  local points, kills = choose_points(total, (options.kills or 200) | 0, (options.seed or 1) | 0), 0
  for index, point in ipairs(points) do
    local was_killed, trouble = kill_and_resume(space, request, point)
    local difference = trouble or snapshot.compare(clean, snapshot.take(space, ignored))
    if difference then
      differ(("killed just %s commit %d of %d (kill point %d) and resumed, the job differs from a clean run")
        :format(point % 2 == 1 and "before" or "after", (point + 1) // 2, total // 2, point),
        difference, point)
    end
    kills = kills + (was_killed and 1 or 0)
    if options.progress then
      options.progress(index, #points)
    end
  end
  return { commit_points = total, kills = kills, compared = check.sorted_keys(clean) }
end

---Runs a job on a copy of its fixture. Then, on fresh copies, kills it before and after each commit,
---recovers, resumes, and compares all files and tables with those of the clean run.
---@param options rebatch.testing.Options
---@return rebatch.testing.Result? result
---@return rebatch.testing.Failure? err Its `code` is "differs" if the job is not crash safe.
function testing.crashtest(options)
  check.options("crashtest", options, SHAPES)
  local fixture <close> = options.fixture ~= "" and io.open(options.fixture .. "/.") or nil
  if not fixture then
    return nil, errors.refusal("usage", ('the fixture "%s" is not a folder; give the one that holds the'
      .. " job's input"):format(options.fixture)) --[[@as rebatch.testing.Failure]]
  end
  local space <close> = scratch.new()
  local passed, result = pcall(sweep, options, space)
  if passed then
    return result
  elseif not errors.is(result) then
    error(result, 0)
  end
  local err = result --[[@as rebatch.testing.Failure]]
  if options.keep then
    space.keep, err.scratch = true, space.root
    err.message = ("%s\nthe runs are kept in %s"):format(err.message, space.root)
  end
  return nil, err
end

return testing

-- soak.lua KILLS [SEED]: kills the crash jobs at random moments, on the real disk, until that many
-- kills have landed. Each instance that completes is compared with a clean run.

package.path = "./?.lua;./?/init.lua;" .. package.path
local fork = require "fork"
local lfs = require "lfs"
local scenario = require "spec.crash.scenario"
local support = require "spec.support"
local system = require "system"
local victim = require "spec.crash.victim"

local ROWS, LONGEST_LIFE_SECONDS = 50, 0.02
local WORKERS_LIFE_SECONDS = 0.2 -- they are new processes, and need longer to start
local wanted, seed = math.tointeger(tonumber(arg[1])), math.tointeger(tonumber(arg[2] or os.time()))

local JOBS = {}
for _, file in ipairs(scenario.list "spec/crash/jobs") do
  JOBS[#JOBS + 1] = file ~= "common.lua" and file:match "^(.*)%.lua$" or nil
end
table.sort(JOBS)

local function choose(...)
  return (select(math.random(select("#", ...)), ...))
end

-- Lives grow longer, so that on a slow machine the kills do not all come before the first commit.
local function kill_until_complete(settings, clean)
  local longest = settings.workers and WORKERS_LIFE_SECONDS or math.min(LONGEST_LIFE_SECONDS, clean.seconds)
  local kills = 0
  for tries = 0, math.maxinteger do
    local process = victim.start(settings)
    system.sleep(math.random() * longest * (1 + tries / 10))
    process.kill()
    local result = process.wait()
    scenario.assert_no_half_file(clean.files)
    if result.status == 0 or result.out:find "^already_complete" then
      return kills
    end
    -- Workers outlive their manager by a moment.
    assert(result.status == 137 or settings.workers and result.out:find "^already_running", result.out)
    kills = kills + (result.status == 137 and 1 or 0)
  end
end

local function run_cleanly(home, settings)
  scenario.start_afresh(home, settings)
  local began = system.monotime()
  assert(scenario.run(settings))
  return { seconds = system.monotime() - began, result = scenario.result(settings), files = scenario.files() }
end

local function soak(home, share)
  assert(lfs.mkdir(home) and lfs.chdir(home))
  scenario.write_input(ROWS)
  local clean, kills, log = {}, 0, assert(io.open(home .. ".log", "w"))
  while kills < share do
    local settings = { job = choose(table.unpack(JOBS)), database = choose("repo.db", "target.db") }
    local case = settings.job .. " " .. settings.database
    clean[case] = clean[case] or run_cleanly(home, settings)
    settings.overlap = choose("on", "off", nil)
    settings.workers = settings.job == "parts" and choose(nil, 2) or nil
    scenario.start_afresh(home, settings)
    local landed = kill_until_complete(settings, clean[case])
    scenario.assert_same(clean[case].result, scenario.result(settings))
    log:write(settings.job, " ", landed, "\n"):flush()
    kills = kills + landed
  end
end

-- A lane spends half of its time waiting for the disk.
local lanes, count = {}, 2 * tonumber(support.run "nproc".out)
local folder = support.run "mktemp -d".out:match "[^\n]+"
print(("seed %d, in %s"):format(seed, folder))
for lane = 1, count do
  lanes[lane] = fork.start()
  if lanes[lane] == 0 then
    math.randomseed(seed, lane)
    local home = ("%s/%d"):format(folder, lane)
    local survived, problem = xpcall(soak, debug.traceback, home, math.ceil(wanted / count))
    io.stderr:write(survived and "" or ("in %s: %s\n"):format(home, problem))
    os.exit(survived, true)
  end
end

local kills, by_job, instances, all_survived = 0, {}, 0, true
for lane, pid in ipairs(lanes) do
  all_survived = fork.wait(pid) == 0 and all_survived
  for job, landed in support.read(("%s/%d.log"):format(folder, lane)):gmatch "(%S+) (%d+)" do
    kills, by_job[job], instances = kills + landed, (by_job[job] or 0) + landed, instances + 1
  end
end
assert(all_survived, "a lane failed, and its files are still there")
support.run { "rm", "-rf", folder }
for _, job in ipairs(JOBS) do
  print(("%8d  %s"):format(by_job[job] or 0, job))
end
print(("%d kills in %d instances; each stored what a clean run does"):format(kills, instances))

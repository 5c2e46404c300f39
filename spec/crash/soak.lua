-- soak.lua KILLS [SEED]: kills the crash jobs at random moments, on the real disk, until that many
-- kills have landed. Each instance that completes is compared with a clean run.

package.path = "./?.lua;./?/init.lua;" .. package.path
local lfs = require "lfs"
local scenario = require "spec.crash.scenario"
local support = require "spec.support"
local system = require "system"

local ROWS, LONGEST_LIFE_SECONDS = 200, 0.04
local wanted, seed = math.tointeger(tonumber(arg[1])), math.tointeger(tonumber(arg[2] or os.time()))
local home = support.run "mktemp -d".out:match "[^\n]+"
print(("seed %d, in %s"):format(seed, home))
math.randomseed(seed)

local function start_afresh()
  scenario.empty_folder(home .. "/live")
  assert(lfs.chdir(home .. "/live"))
  support.write("out.txt", scenario.OLD_TARGET)
end

local function choose(...)
  return (select(math.random(select("#", ...)), ...))
end

-- Workers need longer to start, and outlive their manager by a moment.
local function kill_until_complete(settings, clean_files)
  local kills = 0
  while true do
    local victim = support.spawn(scenario.command("victim", settings))
    assert(victim.read_line() == "ready")
    system.sleep(math.random() * LONGEST_LIFE_SECONDS * (settings.workers == 2 and 3 or 1))
    victim.signal "KILL"
    local result = victim.wait()
    scenario.assert_no_half_file(clean_files)
    if result.status == 0 or result.out:find "^already_complete" then
      return kills
    end
    assert(result.status == 137 or result.out:find "^already_running", result.out .. result.err)
    kills = kills + (result.status == 137 and 1 or 0)
  end
end

assert(lfs.chdir(home))
scenario.write_input(ROWS)
local clean, kills, instances = {}, 0, 0
while kills < wanted do
  local settings = { job = choose("three_steps", "files", "skips_and_flow", "parts"),
    database = choose("repo.db", "target.db"), overlap = choose("on", "off"), workers = choose(1, 2) }
  if not clean[settings.job] then
    start_afresh()
    assert(scenario.run { job = settings.job, database = settings.database })
    clean[settings.job] = { result = scenario.result(settings), files = scenario.files() }
  end
  settings.workers = settings.job == "parts" and settings.workers or nil
  start_afresh()
  local before = kills
  kills, instances = kills + kill_until_complete(settings, clean[settings.job].files), instances + 1
  scenario.assert_same(clean[settings.job].result, scenario.result(settings))
  if kills // 1000 > before // 1000 then
    print(("%d kills"):format(kills))
  end
end
support.run { "rm", "-rf", home }
print(("%d kills in %d instances; each stored what a clean run does"):format(kills, instances))

-- Spoils system call `first` of a scenario, restarts it and compares it with a clean run; then call
-- `first + stride`, and so on until the run has no such call. It prints the calls that it spoiled.
-- faults.so must be preloaded.
--
-- `fault` is kill, power, ENOSPC or EIO. With `orphan_after` the run that is spoiled is the recovery
-- from an earlier kill, at the sync of the commit after that many items. `lost_sync` is FAULT_LOST_SYNC of faults.c.
-- `cut` makes every power cut the one of that name in CUTS.

local lfs = require "lfs"
local scenario = require "spec.crash.scenario"
local support = require "spec.support"
local victims = require "spec.crash.victim"

local ROWS = 7
local SECTOR_SIZE, SMALL_SECTOR_SIZE = 512, 16
local settings = scenario.from_words(arg)
local home = lfs.currentdir()
support.root = assert(settings.root)

local function start_afresh()
  for _, folder in ipairs { "disk", "disk/names", "disk/inodes" } do
    scenario.empty_folder(home .. "/" .. folder)
  end
  for path, text in pairs(scenario.start_afresh(home, settings)) do
    local kept = support.write("../disk/inodes/" .. lfs.attributes(path, "ino"), text)
    assert(lfs.link(kept, "../disk/names/" .. path:gsub("/", ":")))
  end
end

local function run_victim(fault, call)
  return victims.start(settings, { FAULT = fault, FAULT_AT = call, FAULT_FOLDER = home .. "/live",
    FAULT_DISK = settings.fault == "power" and home .. "/disk" or "", FAULT_LOST_SYNC = settings.lost_sync }).wait()
end

local function read_folder(folder, read)
  local files = {}
  for _, name in ipairs(scenario.list(folder)) do
    files[name:gsub(":", "/")] = read(folder .. "/" .. name)
  end
  return files
end

local function read_synced(path)
  local copy = "../disk/inodes/" .. lfs.attributes(path, "ino")
  return support.exists(copy) and support.read(copy) or ""
end

-- Each sector is as it was last synced or as it was last written, whatever became of its neighbours,
-- and one that never reached the disk is zeros. The length is the new one, or ends with any sector
-- since the old one. A small file gets small sectors, so that its writes are torn too.
local function read_torn(path, keeps_length)
  local old, new = read_synced(path), support.read(path)
  if old == new then
    return new
  end
  local size = math.max(#old, #new) > SECTOR_SIZE and SECTOR_SIZE or SMALL_SECTOR_SIZE
  local odds_of_loss = 2 << math.random(0, 3)
  local sectors = {}
  for at = 1, math.max(#old, #new), size do
    local is_lost = at > #new or math.random(odds_of_loss) == 1
    local sector = (is_lost and old or new):sub(at, at + size - 1)
    sectors[#sectors + 1] = sector .. ("\0"):rep(size - #sector)
  end
  local shorter, longer = math.min(#old, #new), math.max(#old, #new)
  local length = (keeps_length or math.random(4) > 1) and #new
    or math.max(shorter, math.random(shorter, longer) // size * size)
  return table.concat(sectors):sub(1, length)
end

-- What a power cut may leave, since a disk may have stored more than it was asked to.
local CUTS = {
  synced = function() return read_folder("../disk/names", support.read) end,
  names = function() return read_folder(".", read_synced) end,
  some_files = function()
    return read_folder(".", function(path) return (math.random(2) == 1 and support.read or read_synced)(path) end)
  end,
  torn = function() return read_folder(".", read_torn) end,
  torn_within = function() return read_folder(".", function(path) return read_torn(path, true) end) end,
}
local TURNS = { "synced", "torn", "names", "some_files", "torn" }

local function cut_power(turn)
  math.randomseed(turn)
  local files = CUTS[settings.cut or TURNS[turn % #TURNS + 1]]()
  for _, name in ipairs(scenario.list ".") do
    -- An input keeps its time stamps.
    if name:find "^in/" and files[name] == support.read(name) then
      files[name] = nil
    else
      os.remove(name)
    end
  end
  for name, text in pairs(files) do
    support.write(name, text)
  end
end

local function check_ending(victim, fired)
  local killed = fired and (settings.fault == "kill" or settings.fault == "power")
  local reported = fired and victim.status == 1 and victim.out:find "\n[%a_]+: "
  assert(victim.status == (killed and 137 or 0) or not killed and reported,
    ("the run ended with status %d: %s"):format(victim.status, victim.out))
end

-- What the victim was told is committed must not be read again. In a job that `loops`, each visit counts from
-- nothing, so that cannot be told.
local function restart(victim)
  local resumed_at = {}
  local execution, err = scenario.run(settings, function(progress)
    resumed_at[progress.step] = resumed_at[progress.step] or progress.read
  end)
  assert(execution or err.code == "already_complete", "the restart failed: " .. tostring(err))
  assert(not (execution and victim.status == 0), "a run that had completed was done again")
  for step, read in (settings.loops and "" or victim.out):gmatch "committed (%S+) (%d+)" do
    assert((resumed_at[step] or math.huge) >= tonumber(read), "a commit of " .. step .. " was lost")
  end
end

scenario.write_input(ROWS)
start_afresh()
assert(scenario.run { job = settings.job, database = settings.database, overlap = "off" })
local clean_result, clean_files = scenario.result(settings), scenario.files()

local function check(victim, fired, turn)
  check_ending(victim, fired)
  if settings.fault == "power" then
    cut_power(fired and turn or 0)
  end
  scenario.assert_no_half_file(clean_files)
  restart(victim)
  scenario.assert_same(clean_result, scenario.result(settings))
end

-- That commit has reached the file but not the disk, and with two databases not the repository.
local function find_orphaning_call()
  start_afresh()
  local pattern = ("committed load %d\n.-call (%%d+): sync /%s"):format(settings.orphan_after, settings.database)
  return assert(run_victim("list", 0).out:match(pattern))
end
local orphaning_call = settings.orphan_after and find_orphaning_call()

for turn = 0, math.maxinteger do
  local call = math.tointeger(settings.first + turn * settings.stride)
  start_afresh()
  assert(not orphaning_call or run_victim("kill", orphaning_call).status == 137, "there is no orphan")
  local victim = run_victim(settings.fault == "power" and "kill" or settings.fault, call)
  local fired = victim.out:match "call %d+: ([^\n]*)"
  local ok, problem = pcall(check, victim, fired, turn)
  if not ok then
    io.stderr:write(("%s at call %d (%s): %s\n"):format(settings.fault, call, fired or "after the end", problem))
    os.exit(1, true)
  elseif not fired then
    break
  end
  print(call, fired)
end

-- Times whole processes in interleaved rounds, checks each output, and prints medians as a table.
-- Usage: run.lua BUILD_FOLDER [GROUP ...]

local core = require "rebatch.core"
local lfs = require "lfs"
local support = require "spec.support"
support.rebatch = arg[1] .. "/bin/rebatch"
local groups = require "spec.bench.cases"
local workload = require "spec.bench.workload"

local ROUNDS, ROWS = tonumber(os.getenv "ROUNDS") or 5, tonumber(os.getenv "ROWS") or 1000000
local FOLDER = arg[1] .. "/bench"

local inputs = {}

local function input(scale)
  local rows = math.max(math.floor(ROWS * scale), 1)
  inputs[rows] = inputs[rows] or workload.generate(("%s/w%d.csv"):format(FOLDER, rows), rows)
  return inputs[rows]
end

local function empty_folder(path)
  assert(lfs.chdir(support.root) and os.execute(support.command { "rm", "-rf", path }) and lfs.mkdir(path))
  assert(lfs.chdir(path))
end

local function measure(case)
  empty_folder(FOLDER .. "/run")
  if case.prepare then
    case.prepare()
  end
  os.execute "sync" -- so that one case does not pay for another's writes
  local started = core.monotonic()
  local result = support.run("/usr/bin/time -q -o time.txt -f '%U %S %M' " .. support.command(case.command))
  local seconds = core.monotonic() - started
  assert(result.status == (case.status or 0), ("%s: %s"):format(case.name, result.err))
  case.check()
  local user, system, kibibytes = support.read("time.txt"):match "(%S+) (%S+) (%d+)"
  local part = case.part and tonumber(support.read(case.part.file))
  return { seconds = seconds, cpu = user + system, mebibytes = kibibytes / 1024, part = part }
end

local function sorted(rounds, pick)
  local values = {}
  for index, round in ipairs(rounds) do
    values[index] = pick(round)
  end
  table.sort(values)
  return values
end

local function median(values)
  return (values[(#values + 1) // 2] + values[#values // 2 + 1]) / 2
end

local function report(case, rounds)
  local function figures(name) return sorted(rounds, function(round) return round[case.name][name] end) end
  local ratio, verdict = "", ""
  if case.against then
    local ratios = sorted(rounds, function(round) return round[case.name].seconds / round[case.against].seconds end)
    ratio = ("%.3g × %s (%.3g to %.3g)"):format(median(ratios), case.against, ratios[1], ratios[#ratios])
    verdict = case.target and ("%.3g, %s"):format(case.target, median(ratios) <= case.target and "met" or "MISSED")
      or ""
  end
  print(("| %s | %.3f | %.2f | %.0f | %s | %s |"):format(case.name, median(figures "seconds"), median(figures "cpu"),
    figures("mebibytes")[#rounds], ratio, verdict))
  if case.part then
    print(("| of which %s | %.3f | | | | |"):format(case.part.name, median(figures "part")))
  end
end

io.stdout:setvbuf "line"
empty_folder(FOLDER)
print(("%d rows, %d rounds\n"):format(ROWS, ROUNDS))
print "| Case | Wall, s | CPU, s | Peak MiB | Ratio of wall times (range) | Target |\n|---|--:|--:|--:|---|---|"
for _, name in ipairs(arg[2] and { table.unpack(arg, 2) } or groups.order) do
  local cases, rounds = assert(groups[name], "no such group")(input), {}
  for round = 1, ROUNDS do
    rounds[round] = {}
    for _, case in ipairs(cases) do
      rounds[round][case.name] = measure(case)
    end
  end
  for _, case in ipairs(cases) do
    report(case, rounds)
  end
end
empty_folder(FOLDER)

-- Faults at every write and sync; sweep.lua does the work. `make test` takes every third call of the
-- three-step job and a thinner sample of the rest, and `make test-crash` takes all.

local files = require "spec.files.support"
local scenario = require "spec.crash.scenario"
local support = require "spec.support"

local LANES = 2
local EVERY, IS_SANITIZED = tonumber(os.getenv "REBATCH_SWEEP_EVERY" or ""), os.getenv "REBATCH_SANITIZED"
local OFTEN = EVERY or IS_SANITIZED and 13 or 3
local SAMPLED = EVERY or IS_SANITIZED and 59 or 29
local SELDOM = EVERY or IS_SANITIZED and 199 or 97

local FAULTS = { kill = "a kill", power = "a power cut", ENOSPC = "a full disk", EIO = "an I/O error" }
local LAYOUTS = { ["repo.db"] = "one database", ["target.db"] = "two databases" }

-- Returns the calls that were spoiled, and the first problem. Real syncs would only slow it down,
-- so it works in memory.
local function sweep(stride, settings)
  local folder = support.run "mktemp -d /dev/shm/rebatch-sweep.XXXXXX".out:match "[^\n]+"
  finally(function() support.run { "rm", "-rf", folder } end)
  local lanes, calls, problem = {}, "", nil
  for lane = 1, LANES do
    settings.root, settings.first, settings.stride = support.root, 1 + (lane - 1) * stride, LANES * stride
    support.run { "mkdir", folder .. "/" .. lane }
    local words = { "env", "-C", folder .. "/" .. lane, ("LUA_PATH_5_4=%s/?.lua;%s/?/init.lua;;"):format(support.root,
      support.root), "LD_PRELOAD=" .. support.build .. "/lib/faults.so", support.lua,
      support.root .. "/spec/crash/sweep.lua" }
    for name, value in pairs(settings) do
      words[#words + 1] = ("%s=%s"):format(name, value)
    end
    lanes[lane] = support.spawn(words)
  end
  for _, lane in ipairs(lanes) do
    local result = lane.wait()
    calls, problem = calls .. result.out, problem or result.status ~= 0 and result.err or nil
  end
  return calls, problem
end

local function survives(stride, settings, ...)
  local calls, problem = sweep(stride, settings)
  assert.is_nil(problem)
  assert.is_true(select(2, calls:gsub("\n", "")) >= 100 // stride, "the faults did not reach the job")
  for _, call in ipairs(stride == 1 and { ... } or {}) do
    assert.matches(call, calls)
  end
end

for _, fault in ipairs { "kill", "power", "ENOSPC", "EIO" } do
  describe(FAULTS[fault] .. " at each write and sync leaves, after a restart, what a clean run does", function()
    for _, database in ipairs { "repo.db", "target.db" } do
      local function it_survives(title, stride, settings, ...)
        local calls = { ... }
        settings.fault, settings.database = fault, database
        local define = files.it_with(settings.module)
        define(("%s, with %s"):format(title, LAYOUTS[database]), function()
          survives(stride, settings, "sync /" .. database .. "%-wal", table.unpack(calls))
        end)
      end
      it_survives("in three steps, with #overlap", OFTEN, { job = "three_steps", overlap = "on" })
      it_survives("in three steps, without overlap", SAMPLED, { job = "three_steps", overlap = "off" })
      it_survives("in a recovery", SAMPLED, { job = "three_steps", orphan_after = 3 })
      it_survives("in file writers, with #overlap", SAMPLED, { job = "files", overlap = "on" },
        "write /%.out", "sync /%.out", "truncate /%.out", "rename /%.out")
      it_survives("in file writers, without overlap", SAMPLED, { job = "files", overlap = "off" })
      it_survives("in bank files, with #overlap", SAMPLED, { job = "bank_files" }, "write /%.out.*whole")
      it_survives("in XML, zstd and a workbook", SELDOM, { job = "office_files", module = "xlsx" },
        "write /%.out.xml.zst", "write /%.out.xlsx.*whole")
      it_survives("in skips and a branching flow", SAMPLED, { job = "skips_and_flow" })
      it_survives("in groups that span commits", SELDOM, { job = "groups" })
      it_survives("in a #nested job", SELDOM, { job = "nested" })
      it_survives("in cursors, with #overlap", SELDOM, { job = "cursor", loops = "yes" })
      it_survives("in parts", SAMPLED, { job = "parts" })
      it_survives("in typed rows from many files, with #overlap", SAMPLED, { job = "typed_rows" })
      it_survives("in an #inbox and staged tables", EVERY or 5 * SAMPLED + #fault, { job = "inbox" },
        "move /a%.csv", "move /b%.csv", "write /b%.csv%.why")
    end
  end)
end

describe("the clean run that the sweeps of typed rows compare with", function()
  support.in_scratch_folder()

  it("is right", function()
    scenario.write_input(7)
    support.run "mkdir live"
    assert(require("lfs").chdir "live")
    local settings = { job = "typed_rows", database = "repo.db" }
    assert(scenario.run(settings))
    assert.same({
      "ended COMPLETED COMPLETED", 'file out.csv "id,price\\\n0,1.96\\\n1,0.07\\\n3,0.21\\\n3,0.21\\\n5,0.35\\\n'
        .. '6,0.42\\\n7,0.49\\\ntotal,3.71\\\n"',
      "instance typed-rows", "items 0 sum 1.96 0", "items 1 né\n1 0.07 7", "items 3 né\n3 0.21 21",
      "items 3 né\n3 0.21 21", "items 5 né\n5 0.35 35", "items 6 né\n6 0.42 42", "items 7 né\n7 0.49 49",
      "job_state sum 1.96", "ok", "ok", 'reject write 2 "2,\\"né\\\n2\\",14"',
      "step export: read 7, written 7, filtered 0, skipped 0 0 0, commits 2",
      "step load: read 7, written 7, filtered 1, skipped 0 0 1, commits 3",
      "step schema: read 0, written 0, filtered 0, skipped 0 0 0, commits 1",
    }, scenario.result(settings))
  end)
end)

describe("the clean run that the sweeps of groups compare with", function()
  support.in_scratch_folder()

  it("is right", function()
    scenario.write_input(7)
    support.run "mkdir live"
    assert(require("lfs").chdir "live")
    local settings = { job = "groups", database = "repo.db" }
    assert(scenario.run(settings))
    -- Each 3 is skipped alone, and each 4 with the 5 of its group.
    assert.same({
      "ended COMPLETED COMPLETED", "instance groups", "items 1 one of 2 7", "items 1 one of 3 7", "items 2 one of 2 14",
      "items 2 one of 3 14", "items 6 one of 1 42", "items 6 one of 1 42", "items 7 one of 1 49", "items 7 one of 3 49",
      "ok", "ok", 'reject process 6 "3,\\"né\\\n3\\",21"', 'reject process 6 "3,\\"né\\\n3\\",21"',
      'reject write 8 "4,\\"né\\\n4\\",28\\\n5,\\"né\\\n5\\",35"',
      'reject write 8 "4,\\"né\\\n4\\",28\\\n5,\\"né\\\n5\\",35"',
      "step load: read 14, written 7, filtered 12, skipped 0 2 2, commits 8",
      "step schema: read 0, written 0, filtered 0, skipped 0 0 0, commits 1",
    }, scenario.result(settings))
  end)
end)

describe("the clean run that the sweeps of an #inbox compare with", function()
  support.in_scratch_folder()

  it("is right", function()
    support.run "mkdir in"
    for path, text in pairs(scenario.ARRIVALS) do
      support.write(path, text)
    end
    local settings, found = { job = "inbox", database = "repo.db" }, {}
    assert(scenario.run(settings))
    for _, line in ipairs(scenario.result(settings)) do
      found[#found + 1] = not line:find "^step" and (line:match "^file %S+" or line) or nil
    end
    assert.same({
      "ended COMPLETED COMPLETED", "file bad/b.csv", "file bad/b.csv.why", "file bad/d.csv", "file bad/d.csv.why",
      "file done/a.csv", "file done/c.csv", "file done/e.csv", "instance inbox", "items 1 a.csv 1", "items 2 a.csv 2",
      "items 3 a.csv 3", "items 50 stays 0", "items 8 e.csv 8", "ledger a.csv loaded 3", "ledger b.csv quarantined nil",
      "ledger c.csv duplicate nil", "ledger d.csv quarantined nil", "ledger e.csv loaded 1", "notes 1 a.csv 1",
      "notes 2 a.csv 2", "notes 3 a.csv 3", "notes 8 e.csv 8", "ok", "ok",
    }, found)
  end)
end)

describe("the clean run that the sweeps of cursors compare with", function()
  support.in_scratch_folder()

  it("is right", function()
    local settings = { job = "cursor", database = "repo.db" }
    assert(scenario.run(settings))
    local result, items = table.concat(scenario.result(settings), "\n"), {}
    for name in result:gmatch "items %d+ (%S+)" do
      items[#items + 1] = name
    end
    assert.equal("a a2 b late c tied d d2 f e e2", table.concat(items, " "))
    assert.equal("id,name,amount\n7,f,200\n8,e2,101\n", support.read "out3.csv")
    assert.matches('ledger cursor:copy "copy" {.*mark=200', result)
  end)
end)

describe("the power cuts notice a missing sync", function()
  for _, case in ipairs {
    { "of the repository", "three_steps", "repo.db", "*/repo.db-wal", "was lost" },
    { "of the step's database", "three_steps", "target.db", "*/target.db-wal", "lacks work" },
    { "of a staging file", "files", "repo.db", "*.staging", "out%-" },
    { "of the folder", "files", "repo.db", "*/live", "was lost" },
  } do
    local title, job, database, lost_sync, symptom = table.unpack(case)
    it(title, function()
      local _, problem = sweep(7, { fault = "power", job = job, database = database, lost_sync = lost_sync })
      assert.matches(symptom, problem)
    end)
  end
end)

-- Losing a file's end only makes it shorter. It takes a tear to leave wrong bytes within it.
-- These cuts keep every length, and the wrong bytes are found before the file is published or after.
it("the power cuts tear a write that was not synced", function()
  local _, problem = sweep(7, { fault = "power", cut = "torn_within", job = "files", database = "repo.db",
    overlap = "off", lost_sync = "*/.out.txt.*" })
  assert(problem, "no write was torn")
  assert(problem:find "differs from what was committed" or problem:find "out.txt is published, but is not", problem)
end)

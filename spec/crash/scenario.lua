-- A scenario is a table of strings: the `job` in spec/crash/jobs, its `database`, and optionally
-- `overlap` and `workers`. It runs in the current folder, on the input in the folder above.

local lfs = require "lfs"
local rebatch = require "rebatch"
local support = require "spec.support"

local scenario = {}

local MANY_FILES = 22 -- too many for readers.files to list in its state

scenario.OLD_TARGET = "from an earlier night\n"

-- What the job "inbox" finds.
scenario.ARRIVALS = {
  ["in/a.csv"] = "id,name,amount\n1,,1\n2,,2\n3,,3\n",
  ["in/b.csv"] = "id,name,amount\n4,,4\n5,,5\n6,,broken\n",
  ["in/c.csv"] = "id,name,amount\n1,,1\n2,,2\n3,,3\n",
  ["in/d.csv"] = "id,name,amount\n7,,7\n50,,8\n",
  ["in/e.csv"] = "id,name,amount\n8,,8\n",
}

-- The paths of the files in a folder and in its subfolders.
function scenario.list(folder, paths, prefix)
  paths, prefix = paths or {}, prefix or ""
  for name in lfs.dir(folder) do
    if lfs.attributes(folder .. "/" .. name, "mode") == "file" then
      paths[#paths + 1] = prefix .. name
    elseif not name:find "^%." then
      scenario.list(folder .. "/" .. name, paths, name .. "/")
    end
  end
  return paths
end

function scenario.from_words(words)
  local settings = {}
  for _, word in ipairs(words) do
    local name, value = word:match "^([%w_]+)=(.*)$"
    settings[name] = value
  end
  return settings
end

function scenario.write_input(rows)
  local clean, dirty = { "id,name,amount\n" }, { "id,name,amount\n" }
  for id = 1, rows do
    clean[#clean + 1] = ('%d,"né\n%d",%d\n'):format(id, id, id * 7 % 100)
    dirty[#dirty + 1] = id % 7 == 3 and ("%d,bad,many\n"):format(id) or clean[#clean]
  end
  for number = 1, MANY_FILES do
    support.write(("input.csv.%02d"):format(number), clean[1] .. (number % 3 == 0 and clean[number // 3 + 1] or ""))
  end
  support.write("input.csv", table.concat(clean))
  support.write("input.csv.dirty", table.concat(dirty))
end

function scenario.run(settings, progress)
  local job = assert(rebatch.load(package.searchpath("spec.crash.jobs." .. settings.job, package.path)))
  for _, step in ipairs(job.steps) do
    if step.reader and settings.overlap then
      step.overlap = settings.overlap == "on"
    end
  end
  local repo <close>, err = rebatch.open "repo.db"
  if not repo then
    return nil, err
  end
  return repo:run(job, { database = settings.database, input = "../input.csv" },
    { recover = true, progress = progress, workers = tonumber(settings.workers) })
end

-- What a consumer could pick up now, by name; staging files too if asked.
function scenario.files(with_staging)
  local files = {}
  for name in lfs.dir "." do
    if name:find "^out" or with_staging and name:find "staging$" then
      files[name] = support.read(name)
    end
  end
  return files
end

local function add_rows(lines, database, sql)
  for _, row in ipairs(database:query(sql)) do
    lines[#lines + 1] = row.line
  end
end

-- All that the instance has stored, as lines of text that do not depend on how often it crashed.
function scenario.result(settings)
  local repo <close> = assert(rebatch.open("repo.db", { create = false }))
  local target <close> = assert(rebatch.open(settings.database, { create = false }))
  local last = repo:executions { limit = 1 }[1]
  last = last.parent and repo:executions { job = last.parent.job, limit = 1 }[1] or last
  local lines = { ("ended %s %s"):format(last.status, last.exit_code) }
  for name, value in pairs(last.job_state) do
    lines[#lines + 1] = ("job_state %s %s"):format(name, value)
  end
  for name, counts in pairs(last.totals) do
    lines[#lines + 1] = ("step %s: read %d, written %d, filtered %d, skipped %d %d %d, commits %d"):format(name,
      counts.read, counts.written, counts.filtered, counts.read_skips, counts.process_skips, counts.write_skips,
      counts.commits)
  end
  for _, reject in ipairs(repo:rejects(last.id)) do
    lines[#lines + 1] = ("reject %s %d %q"):format(reject.phase, reject.line, reject.raw)
  end
  for name, text in pairs(scenario.files(true)) do
    lines[#lines + 1] = ("file %s %q"):format(name, text)
  end
  for _, path in ipairs(scenario.list ".") do
    lines[#lines + 1] = path:find "/" and ("file %s %q"):format(path, support.read(path)) or nil
  end
  for _, entry in ipairs(repo:ledger()) do
    lines[#lines + 1] = ("ledger %s %s %s"):format(entry.key, entry.value.outcome, entry.value.written)
  end
  add_rows(lines, target, "SELECT 'work table ' || name AS line FROM sqlite_schema WHERE name GLOB '_rebatch*'")
  add_rows(lines, repo, "SELECT 'instance ' || job AS line FROM rebatch_instance")
  add_rows(lines, repo, "SELECT 'still running: ' || step AS line FROM rebatch_step WHERE status = 'STARTED'")
  add_rows(lines, repo, "SELECT 'still running: ' || job AS line FROM rebatch_execution WHERE ended_at IS NULL")
  for _, database in ipairs { repo, target } do
    add_rows(lines, database, "SELECT integrity_check AS line FROM pragma_integrity_check")
  end
  add_rows(lines, target, "SELECT 'left in rebatch_entry: ' || name AS line FROM rebatch_entry")
  add_rows(lines, target, [[SELECT printf('ledger %s %s %s', name, entry_key, value) AS line FROM rebatch_ledger
    WHERE name LIKE '%cursor:%']])
  for _, found in ipairs(target:query "SELECT name FROM sqlite_schema WHERE name IN ('items', 'notes')") do
    add_rows(lines, target, ("SELECT printf('%s %%d %%s %%d', id, name, amount) AS line FROM %s"):format(found.name,
      found.name))
  end
  table.sort(lines)
  return lines
end

function scenario.assert_same(expected, actual)
  for index = 1, math.max(#expected, #actual) do
    if expected[index] ~= actual[index] then
      error(("a clean run has [%s] where this one has [%s]"):format(expected[index], actual[index]), 0)
    end
  end
end

function scenario.assert_no_half_file(clean_files)
  for name, text in pairs(scenario.files()) do
    assert(text == clean_files[name] or text == scenario.OLD_TARGET, name .. " is published, but is not whole")
  end
end

function scenario.empty_folder(folder)
  lfs.mkdir(folder)
  for _, name in ipairs(scenario.list(folder)) do
    os.remove(folder .. "/" .. name)
  end
end

-- Goes to the folder "live" of `home`, and leaves in it only what the job starts with. Returns those files.
function scenario.start_afresh(home, settings)
  scenario.empty_folder(home .. "/live")
  assert(lfs.chdir(home .. "/live"))
  lfs.rmdir "done"
  lfs.rmdir "bad"
  lfs.mkdir "in"
  local files = settings.job == "inbox" and scenario.ARRIVALS or { ["out.txt"] = scenario.OLD_TARGET }
  for path, text in pairs(files) do
    support.write(path, text)
  end
  return files
end

return scenario

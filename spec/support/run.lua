-- What `make test` runs: each spec file in a busted of its own, several at a time, and then one summary.
-- The arguments are files and folders, and options for busted in the form --name=value.
-- A file that passes prints a dot, or with V=1 all that it said.

local support = require "spec.support"
local tally = require "spec.support.tally"

local places, options, ending = {}, {}, "_spec"
for _, word in ipairs(arg) do
  ending = word:match "^%-%-pattern=([%w_]+)$" or ending
  table.insert(word:find "^%-" and options or places, word)
end

-- Specs spend much of their time waiting for a disk or a process, so one more than the cores fit.
local at_once = tonumber(os.getenv "SPEC_JOBS") or tonumber(support.run "nproc".out) + 1

local found = support.run(("find %s -name '*%s.lua'"):format(#places > 0 and support.command(places) or "spec", ending))
io.stderr:write(found.err)
local files = {}
for file in found.out:gmatch "[^\n]+" do
  files[#files + 1] = file
end

-- The sweeps take longest, so they must not start last.
table.sort(files, function(a, b)
  local a_sweeps, b_sweeps = a:find "sweep" ~= nil, b:find "sweep" ~= nil
  return a_sweeps and not b_sweeps or a_sweeps == b_sweeps and a < b
end)

local folder = support.run "mktemp -d".out:match "[^\n]+"
local busted = support.command { support.lua, support.run "command -v busted".out:match "[^\n]+",
  table.unpack(options) }
local ONE_FILE = [[out=$(REBATCH_TALLY="$0/$1" %s "$2" 2>&1 </dev/null) || : >"$0/$1.failed"
  if [ -n "$V" ] || [ -e "$0/$1.failed" ]; then [ -z "$out" ] || printf '%%s\n' "$out"; else printf .; fi]]
local xargs = assert(io.popen(support.command { "xargs", "-0", "-r", "-n", 2, "-P", at_once, "sh", "-c",
  ONE_FILE:format(busted), folder }, "w"))
for index, file in ipairs(files) do
  xargs:write(index, "\0", file, "\0")
end
xargs:close()
print()

local total = tally.new()
for index, file in ipairs(files) do
  local path = ("%s/%d"):format(folder, index)
  local part = support.exists(path) and tally.load(path) or tally.new()
  if not support.exists(path) or #part.problems == 0 and support.exists(path .. ".failed") then
    table.insert(part.problems, file .. "\nIts process died, or ended badly. Its output is above.")
  end
  tally.add(total, part)
end
support.run { "rm", "-rf", folder }
os.exit(tally.report(total) and found.status == 0)

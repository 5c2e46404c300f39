-- Kills `rebatch load` and `rebatch export` before their calls that change a file. The same line must finish the work.

local cli = require "spec.cli.helper"
local lfs = require "lfs"
local support = require "spec.support"

local KILLS = os.getenv "REBATCH_SWEEP_ALL" and math.huge or 8
local COUNT, SUM = 30000, 30000 * 30001 // 2

local function write_numbers(path, first, last, more)
  local lines = { "id,code" }
  for id = first, last do
    lines[#lines + 1] = ("%d,%d"):format(id, id)
  end
  support.write(path, table.concat(lines, "\n") .. "\n" .. (more or ""))
end

local function under_faults(fault, at, line)
  return support.run { "env", "-u", "REBATCH_REPO", "FAULT=" .. fault, "FAULT_AT=" .. at,
    "FAULT_FOLDER=" .. lfs.currentdir() .. "/live", "LD_PRELOAD=" .. support.build .. "/lib/faults.so",
    support.rebatch, table.unpack(line) }
end

-- `look` shows what others see. After a kill that must be one of `allowed`, and at the end the last of them.
local function sweep(line, look, allowed)
  local function start_over() assert(os.execute "rm -rf live && cp -r start live") end
  start_over()
  local listed = under_faults("list", 0, line)
  assert.equal(0, listed.status, listed.err)
  local calls, killed = select(2, (listed.out .. listed.err):gsub("\n", "")), 0
  for at = calls, 1, -math.max(math.floor(calls / KILLS), 1) do
    start_over()
    killed = killed + (under_faults("kill", at, line).status == 137 and 1 or 0)
    local seen = look()
    assert(("\n%s\n"):format(table.concat(allowed, "\n")):find("\n" .. seen .. "\n", 1, true), at .. ": " .. seen)
    cli.expect(0, table.unpack(line))
    assert.equal(allowed[#allowed], look(), "killed at call " .. at)
  end
  assert(killed >= 4, killed)
end

describe("killed at any moment", function()
  support.in_scratch_folder()

  local function rows()
    local result = support.run { "sqlite3", "live/s.db", "SELECT count(*), sum(id), max(code = '007') FROM t" }
    return result.err:find "no such table" and "none" or result.out:gsub("\n", "") .. result.err
  end

  before_each(function()
    assert(lfs.mkdir "start")
    write_numbers("a.csv", 1, 10)
    write_numbers("b.csv", 11, COUNT, "0,007\n")
  end)
  local WHOLE = ("%d|%d|1"):format(COUNT + 1, SUM)

  it("a load shows whole files, and the same line finishes it", function()
    sweep({ "load", "[ab].csv", "--into", "live/s.db", "--table", "t" }, rows, { "none", "10|55|0", WHOLE })
  end)

  it("a replacement shows the old rows or the new", function()
    cli.expect(0, "load", support.write("old.csv", "id,code\n7,x\n"), "--into", "start/s.db", "--table", "t")
    sweep({ "load", "[ab].csv", "--into", "live/s.db", "--table", "t", "--replace" }, rows, { "1|7|0", WHOLE })
    cli.has(cli.expect(0, "load", "b.csv", "--into", "live/s.db", "--table", "t").out, "passed over")
  end)

  it("an export appears whole", function()
    cli.expect(0, "load", "b.csv", "--into", "s.db")
    sweep({ "export", "s.db", "--table", "b", "--to", "live/out.csv" }, function()
      return not support.exists "live/out.csv" and "none"
        or tostring(support.read "live/out.csv" == support.read "b.csv")
    end, { "none", "true" })
    assert.equal("out.csv\n", support.run "ls -A live".out)
  end)
end)

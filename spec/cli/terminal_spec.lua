local cli = require "spec.cli.helper"
local support = require "spec.support"

local CTRL_C, CTRL_D = "\3", "\4"

describe("on a terminal", function()
  support.in_scratch_folder()
  before_each(cli.write_job)

  it("the bar starts from the resumed position, and is gone at the end", function()
    cli.run_until "fail"
    local terminal <close> = cli.on_terminal { support.rebatch, "run", "job.lua" }
    terminal.await "execution 2 of numbers tag=a: "
    local status, screen = terminal.finish()
    assert.equal(0, status)
    local filled, percent = screen:match "\rload  %[(#*)%-*%] (%d+)%%  %d+ items"
    assert.is_true(tonumber(percent) >= 60 and #filled == percent // 5, screen)
    cli.has(screen, "   \rexecution 2", "\27[32mCOMPLETED\27[0m")
  end)

  it("the bar fits a narrow window, and NO_COLOR leaves out all escapes", function()
    local terminal <close> = cli.on_terminal({ "env", "NO_COLOR=1", support.rebatch, "run", "job.lua" }, 30)
    terminal.await "COMPLETED"
    local _, screen = terminal.finish()
    assert.is_true(#screen:match "\r(load  %d[^\r]*)" < 30)
    cli.lacks(screen, "\27")
  end)

  it("Ctrl-C finishes the chunk and stops, ready to resume", function()
    support.write("hold", "")
    local terminal <close> = cli.on_terminal { support.rebatch, "run", "job.lua" }
    cli.wait_until_held()
    terminal.type(CTRL_C)
    terminal.await "^C"
    os.remove "hold"
    terminal.await "STOPPED"
    assert.equal(3, (terminal.finish()))
    assert.equal(1, cli.json(0, "run", "job.lua").steps[1].read)
  end)

  it("the REPL previews, loads and queries an unknown CSV", function()
    support.write("odd.csv", "code,label\n007,agent\n")
    local terminal <close> = cli.on_terminal { support.rebatch, "repl", "--repo", "it's.db" }
    terminal.await "> "
    terminal.type 'csv = rebatch.readers.csv { path = "odd.csv" }\n(rebatch.preview(csv, 1))\n'
    terminal.await "agent"
    terminal.type 'return repo:run(rebatch.job { name = "j", steps = { { name = "s", reader = csv,\n'
    terminal.type 'writer = rebatch.writers.table { name = "t", create = true } } } })\n'
    terminal.await "execution 1 of j: COMPLETED"
    terminal.type 'repo:query "SELECT code FROM t"\n'
    terminal.await "007"
    terminal.type "repo\n"
    terminal.await "it's.db"
    terminal.await "> "
    terminal.type(CTRL_D)
    assert.equal(0, (terminal.finish()))
  end)

  it("the REPL survives Ctrl-C in a job, which then resumes", function()
    support.write("hold", "")
    local terminal <close> = cli.on_terminal { support.rebatch, "repl" }
    terminal.await "> "
    terminal.type 'job = rebatch.load "job.lua"; return repo:run(job)\n'
    cli.wait_until_held()
    terminal.type(CTRL_C)
    terminal.await "^C"
    os.remove "hold"
    terminal.await "nil"
    terminal.type "repo:execution(1)\n"
    terminal.await "STOPPED"
    terminal.type "repo:run(job).steps[1]\n"
    terminal.await "step load: COMPLETED, 1 read"
    terminal.type "os.exit(0)\n"
    assert.equal(0, (terminal.finish()))
  end)

  it("plain lua prints a job, and runs it again once it is edited", function()
    support.write("fail", "no sevens")
    local terminal <close> = cli.on_terminal { support.lua, "-i" }
    terminal.await "> "
    terminal.type 'rebatch = require "rebatch"; repo = rebatch.open(); job = rebatch.load "job.lua"\njob\n'
    terminal.await "job numbers"
    terminal.await "readers.list"
    terminal.type "repo:run(job)\n"
    terminal.await "no sevens"
    terminal.type "job.steps[2].processor = function(n) return { n = -n } end\nrepo:run(job)\n"
    terminal.await "execution 2 of numbers tag=a: COMPLETED"
    terminal.type "os.exit(0)\n"
    terminal.finish()
    assert.equal("1,2,3,4,5,6,-7,-8,-9,-10", cli.sql("rebatch.db", "SELECT group_concat(n) FROM numbers"))
  end)
end)

describe("away from a terminal, progress", function()
  it("is a plain line every ten seconds", function()
    local result = support.run { support.lua, "-e", [[
      local now = 0
      require("rebatch.core").monotonic = function() return now end
      local meter = require("rebatch.cli.progress").new()
      for second = 1, 25 do
        now = second
        meter:show { step = "load", read = now * 1000, fraction = now / 100, rate = 1e3,
          seconds_left = 100 - now }
      end]] }
    assert.equal("load  10%  10,000 items  1,000/s  1 min 30 s left\n"
      .. "load  20%  20,000 items  1,000/s  1 min 20 s left\n", result.err)
  end)
end)

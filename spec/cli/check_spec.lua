local cli = require "spec.cli.helper"
local support = require "spec.support"

local function is_well(...)
  local result = cli.expect(0, "check", ...)
  assert.equal("", result.out .. result.err)
end

-- The kinds of trouble, one to a line, and all that was printed.
local function troubles(...)
  local result, kinds = cli.expect(1, "check", ...), {}
  assert.equal("", result.err)
  for line in result.out:gmatch "[^\n]+" do
    kinds[#kinds + 1] = assert(line:match "^[^:]+: ([%l ]+): ", line)
  end
  return table.concat(kinds, ", "), result.out
end

describe("rebatch check", function()
  support.in_scratch_folder()
  before_each(cli.write_job)

  it("tells of a missing repository, and creates none", function()
    assert.equal("no such repository", (troubles "numbers"))
    assert.equal("job.lua", cli.files())
  end)

  it("tells of a job that has never run, and of one that is late", function()
    cli.expect(0, "run", "job.lua")
    is_well("numbers", "--within", "1.5m")
    cli.has(select(2, troubles "number"), "never run", 'did you mean "numbers"?')
    cli.sql("rebatch.db", "UPDATE rebatch_execution SET ended_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-27 hours')")
    assert.equal("late", (troubles("numbers", "--within", "26h")))
    is_well("numbers", "--within", "1d4h")
    is_well "numbers"
    cli.has(cli.expect(2, "check", "numbers", "--within", "26").err, "such as 26h")
  end)

  it("tells of each failed or orphaned instance, until it is finished or abandoned", function()
    cli.run_until("fail", "two\nlines", "tag=x")
    cli.run_until("die", "", "tag=y")
    local kinds, out = troubles("numbers", "--within", "1h")
    assert.equal("late, failed, orphaned", kinds)
    cli.has(out, "execution 1 (tag=x)", "two lines", "`rebatch show 2`")
    cli.expect(0, "run", "job.lua", "tag=y", "--recover")
    assert.equal("failed", cli.json(1, "check", "numbers")[1].trouble)
    cli.expect(0, "abandon", "1")
    assert.same({}, cli.json(0, "check", "numbers"))
  end)

  it("tells of a ledger whose database is gone", function()
    support.write("remembers.lua", [[return require("rebatch").job { name = "remembers", database = "data.db",
      steps = { { name = "note", tasklet = function(ctx) ctx:ledger("seen"):put("a", true) end } } }]])
    cli.expect(0, "run", "remembers.lua")
    is_well "remembers"
    os.rename("data.db", "moved.db")
    assert.equal("unreadable", (troubles "remembers"))
  end)

  it("takes a running job for no trouble", function()
    support.write("hold", "")
    local worker = support.spawn { support.rebatch, "run", "job.lua", "--repo", "rebatch.db" }
    cli.wait_until_held()
    local result = support.run { support.rebatch, "check", "numbers", "--repo", "rebatch.db" }
    os.remove "hold"
    assert.same({ 0, 0, "" }, { worker.wait().status, result.status, result.out })
  end)
end)

describe("a job's marks", function()
  support.in_scratch_folder()
  before_each(function()
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      local function step(name, column)
        return { name = name, writer = function() end, reader = rebatch.readers.sql {
          query = "SELECT 7 AS id, '2020-03-04 10:00:00' AS \"<at>\"", key = "id", cursor = { column = column } } }
      end
      return rebatch.job { name = "sync", database = "target.db", steps = { step("t", "<at>"), step("n", "id") } }]])
    cli.expect(0, "run", "job.lua")
  end)

  it("are in the metrics and the report", function()
    cli.has(cli.expect(0, "metrics").out, 'rebatch_cursor_mark{job_name="sync",ledger="cursor:n",step="n"} 7\n',
      'rebatch_cursor_mark_timestamp_seconds{job_name="sync",ledger="cursor:t",step="t"} 1583316000\n')
    cli.has(cli.expect(0, "report").out, "<td>&lt;at&gt;</td><td>2020-03-04T10:00:00</td>")
  end)

  it("are a trouble if their database cannot be read, and leave the rest to be shown", function()
    support.write("target.db", ("not a database"):rep(100))
    assert.equal("unreadable", (troubles "sync"))
    cli.has(cli.expect(0, "metrics").out, 'rebatch_ledger_unreadable{job_name="sync"} 1\n', "rebatch_last_status{")
    cli.has(cli.expect(0, "report").out, "The ledger cannot be read", "Execution 1")
  end)
end)

describe("an inbox's files", function()
  support.in_scratch_folder()

  local function arrive(files)
    for name, number in pairs(files) do
      support.write("in/" .. name, ("n\n%s\n"):format(number))
    end
    cli.expect(0, "run", "job.lua", "--next")
  end

  before_each(function()
    support.run "mkdir in"
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "drop", steps = { { name = "load",
        partition = rebatch.partitions.inbox { glob = "in/*.csv", done = "done", bad = "bad", settle = 0 },
        reader = rebatch.readers.csv { path = function(ctx) return ctx.partition.path end,
          columns = { n = "integer" } },
        writer = rebatch.writers.table { name = "numbers", create = true } } } }]])
    arrive { ["a.csv"] = 1, ["<b>.csv"] = "<two>", ["twin.csv"] = 1 }
    arrive { ["a.csv"] = 3 }
  end)

  it("are troubles while quarantined or left, until a later one makes them good", function()
    local kinds, out = troubles "drop"
    assert.equal("quarantined, left", kinds)
    cli.has(out, "<b>.csv, of inbox:load", '"<two>"', "left: a.csv")
    arrive { ["<b>.csv"] = 2 }
    assert.equal("left", (troubles "drop"))
    os.rename("in/a.csv", "in/a2.csv")
    arrive {}
    is_well "drop"
  end)

  it("are in the metrics and the report", function()
    local series = 'rebatch_inbox_files{job_name="drop",ledger="inbox:load",outcome="%s"} %d\n'
    cli.has(cli.expect(0, "metrics").out, series:format("quarantined", 1), series:format("duplicate", 1),
      series:format("loaded", 0), 'rebatch_inbox_faults{job_name="drop",ledger="inbox:load"} 2\n')
    arrive { ["c.csv"] = 4 }
    local page = cli.expect(0, "report").out
    cli.has(page, "inbox:load: 1 duplicate, 1 left, 1 loaded, 1 quarantined", "<pre>&lt;b&gt;.csv</pre>",
      'loaded</span></td><td class="number">1</td><td class="number">1</td><td class="number">0</td>')
    cli.lacks(page, "<two>")
  end)
end)

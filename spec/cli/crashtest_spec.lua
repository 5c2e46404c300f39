local cli = require "spec.cli.helper"
local lfs = require "lfs"
local support = require "spec.support"

-- Writes a job of four items in two chunks. `parts` replaces its pieces.
local function write_job(parts)
  support.write("job.lua", ([[
    local rebatch = require "rebatch"
    local total = 0
    return rebatch.job { name = "sample", steps = {
      { name = "load", chunk = 2, reader = %s, processor = %s, writer = %s, %s },
      %s
    } }]]):format(parts.reader or "rebatch.readers.list { 1, 2, 3, 4 }",
    parts.processor or "function(n) return { n = n } end",
    parts.writer or 'rebatch.writers.table { name = "t", create = true }', parts.more or "",
    parts.step or ""))
end

local function crashtest(status, ...)
  return cli.expect(status, "crashtest", "job.lua", "--fixture", "fixture", ...)
end

describe("rebatch crashtest", function()
  support.in_scratch_folder()
  before_each(function() lfs.mkdir "fixture" end)

  it("passes a sound job at every commit point, and leaves nothing behind", function()
    write_job {}
    lfs.mkdir "tmp"
    local result = support.run {
      "env", "TMPDIR=tmp", "REBATCH_REPO=real.db",
      support.rebatch, "crashtest", "job.lua", "--fixture", "fixture",
    }
    assert.equal(0, result.status, result.err)
    local kills, points = result.out:match "killed at (%d+) of (%d+) commit points"
    assert.is_true(kills == points and tonumber(kills) >= 8)
    cli.has(result.out, "table t in rebatch.db")
    cli.has(result.err, "is real")
    assert.equal("fixture job.lua tmp", cli.files())
  end)

  it("tests a further instance with --next, and never a third", function()
    write_job {}
    cli.expect(0, "run", "job.lua", "--repo", "fixture/rebatch.db")
    cli.has(crashtest(0, "--next").out, "passed")
  end)

  it("catches an off-by-one reader", function()
    write_job { reader = [[{
      open = function(self, state) self.at = state.at or 0 end,
      read = function(self) self.at = self.at + 1; return self.at <= 4 and self.at or nil end,
      update = function(self, state) state.at = self.at - 1 end }]] }
    cli.has(crashtest(1).err, "killed just after commit",
      "table t in rebatch.db: 5 rows, and 4 in the clean run", "repeated: { n = 2 }")
  end)

  it("catches a total kept outside state", function()
    write_job {
      processor = "function(n) total = total + n; return { n = n } end",
      step = [[{ name = "sum", tasklet = function(ctx)
        ctx.db:exec "CREATE TABLE sums(total)"; ctx.db:exec("INSERT INTO sums VALUES (?)", total) end }]],
    }
    cli.has(crashtest(1).err, "missing:  { total = 10 }", "extra:    { total = 7 }")
  end)

  it("catches a writer that appends with io.write, and can keep the evidence", function()
    write_job { writer = [[function(items)
      io.output(io.open("out.txt", "a"))
      for _, item in ipairs(items) do io.write(item.n, "\n") end
      io.close() end]] }
    local failure = cli.json(1, "crashtest", "job.lua", "--fixture", "fixture", "--keep")
    finally(function() support.run { "rm", "-rf", failure.scratch } end)
    cli.has(failure.message, "killed just before commit", "file out.txt: line 3 differs")
    assert.equal(1, failure.kill_point % 2)
    assert.equal("1\n2\n3\n4\n", support.read(failure.scratch .. "/clean/out.txt"))
    assert.equal("1\n2\n1\n2\n3\n4\n", support.read(failure.scratch .. "/work/out.txt"))
  end)

  it("catches a job that cannot resume", function()
    write_job { more = "start_limit = 1" }
    cli.has(crashtest(1).err, "did not complete", "start_limit")
  end)

  it("tells what varies by nature from the work of a crash, and can ignore it", function()
    write_job { processor = [[function(n)
      local noise = string.unpack("i8", io.open "/dev/urandom":read(8))
      io.open("noise.log", "w"):write(noise):close()
      return { n = n, noise = noise } end]] }
    cli.has(crashtest(1).err, "two clean runs differ", "file noise.log")
    cli.has(crashtest(1, "--ignore-file", "*.log", "--ignore-column", "other.noise").err, "table t")
    cli.has(crashtest(0, "--ignore-file", "*.log", "--ignore-column", "t.noise", "--kills", "2").out,
      "at 2 of")
  end)

  it("refuses a repository, a database or a file outside the scratch folder", function()
    local here = lfs.currentdir()
    write_job {}
    cli.has(crashtest(2, "--repo", here .. "/real.db").err, "outside")
    write_job { more = ("database = %q"):format(here .. "/real.db") }
    cli.has(crashtest(2).err, "outside")
    write_job { writer = ("rebatch.writers.jsonl { path = %q }"):format(here .. "/real.jsonl") }
    cli.has(crashtest(2).err, "outside")
    assert.equal("fixture job.lua", cli.files())
  end)

  it("does not write through a link in the fixture", function()
    cli.sql("real.db", "CREATE TABLE t(n)")
    lfs.link(lfs.currentdir() .. "/real.db", "fixture/app.db", true)
    write_job { more = 'database = "app.db"' }
    cli.has(crashtest(0, "--kills", "2").out, "table t in app.db")
    assert.equal("0", cli.sql("real.db", "SELECT count(*) FROM t"))
  end)

  it("says why it cannot begin", function()
    write_job { processor = 'function() error "no input" end' }
    cli.has(crashtest(1).err, "must complete", "no input")
    cli.has(crashtest(2, "typo=1").err, "typo")
    cli.has(cli.expect(2, "crashtest", "job.lua", "--fixture", "job.lua").err, "not a folder")
    cli.has(cli.expect(2, "crashtest", "absent.lua", "--fixture", "fixture").err, "absent.lua")
  end)

  it("is there for specs, as rebatch.testing, with a sample that the seed decides", function()
    local rebatch, testing = require "rebatch", require "rebatch.testing"
    write_job {}
    local result = assert(testing.crashtest { job = rebatch.load "job.lua", fixture = "fixture", kills = 3 })
    assert.equal(3, result.kills)
    write_job { processor = [[function(n, ctx) return { n = ctx.execution_id } end]] }
    local function kill_point(seed)
      local _, err = testing.crashtest { job = "job.lua", fixture = "fixture", kills = 3, seed = seed }
      assert.equal("differs", err.code)
      return err.kill_point
    end
    assert.equal(kill_point(7), kill_point(7))
    assert.error_matches(function() testing.crashtest { job = "job.lua", fixtrue = "." } end, "did you mean")
  end)
end)

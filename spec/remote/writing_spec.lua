local cli = require "spec.cli.helper"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local remote = require "spec.remote.support"
local support = require "spec.support"

local run = remote.run

remote.each("writing", function(place)
  local LINES, LINE = 20000, ("x"):rep(1000)

  local function write_job(url)
    support.write("job.lua", ([[local rebatch = require "rebatch"
      return rebatch.job { name = "j", steps = { { name = "s", chunk = 5000,
        reader = rebatch.readers.generator(function() for n = 1, %d do coroutine.yield(n .. %q) end end),
        writer = rebatch.writers.lines { path = %q } } } }]]):format(LINES, LINE, url .. "/big.txt"))
  end

  local function command(setting, ...)
    return { "env", "REBATCH_STAGING=staging", "REBATCH_REPO=repo.db", setting, support.rebatch, ... }
  end

  local function assert_published()
    assert.is_true(place.get "big.txt" == table.concat(jobs.range(1, LINES), LINE .. "\n") .. LINE .. "\n")
    assert.same({ "big.txt" }, place.names())
    assert.equal(0, place.unfinished())
    assert.equal("", support.run "find staging -type f".out)
  end

  -- Returns the relay, and the setting that leads through it.
  local function crash_in_mid_upload()
    place.put("big.txt", "old")
    local relay = remote.relay(place.port, "hold", "up", 18e6)
    finally(function() local _ <close> = relay end)
    local url, setting = place.through(relay)
    write_job(url)
    local process = support.spawn(command(setting, "run", "job.lua"))
    repeat until assert(relay.read_line()) == "now"
    process.signal "KILL"
    process.wait()
    assert.equal("old", place.get "big.txt")
    assert.equal(1, place.unfinished())
    return relay, setting
  end

  it("finishes an upload that a crash cut off, but not without its staging folder", function()
    local relay, setting = crash_in_mid_upload()
    local before = tonumber(relay.read_line())
    assert(os.rename("staging", "elsewhere"))
    local result = support.run(command(setting, "run", "job.lua", "--recover"))
    assert.equal(1, result.status)
    cli.has(result.err, "which is not on this host")
    support.run "rm -r staging && mv elsewhere staging"
    result = support.run(command(setting, "run", "job.lua", "--recover"))
    assert.equal(0, result.status, result.err)
    assert_published()
    if place.kind == "s3" then -- which keeps the two parts that it has
      assert.is_true(tonumber(relay.read_line()) - before < 5e6)
    end
  end)

  it("does not take a staged file that is gone for one that was uploaded", function()
    local _, setting = crash_in_mid_upload()
    support.run "find staging -type f -not -name '*-upload.staging' -delete"
    local result = support.run(command(setting, "run", "job.lua", "--recover"))
    assert.equal(1, result.status)
    cli.has(result.err, "is gone")
    assert.equal(0, support.run(command(setting, "abandon", "1")).status)
  end)

  it("sends no part again that has been taken away, and misses none", function()
    local step = { chunk = 3, reader = jobs.numbers(4), processor = { jobs.fail_once_at(4), tostring },
      writer = rebatch.writers.lines { path = place.url .. "/{part}", max_items = 2 } }
    jobs.failure(run(step))
    assert(place.folder and os.remove(place.folder .. "/1") or place.ask("1", "-X", "DELETE"))
    assert(run(step))
    assert.same({ "2" }, place.names())
  end)

  if place.kind == "s3" then
    it("starts an upload over if its note of the parts is wrong", function()
      local _, setting = crash_in_mid_upload()
      assert.equal(0, support.run [[sed -i '$s/"./"f0/' staging/*/.*-upload.staging]].status)
      local result = support.run(command(setting, "run", "job.lua", "--recover"))
      assert.equal(0, result.status, result.err)
      assert_published()
    end)
  end

  it("removes a cut upload when the instance is abandoned", function()
    local _, setting = crash_in_mid_upload()
    support.run(command(setting, "recover", "1"))
    local result = support.run(command(setting, "abandon", "1"))
    assert.equal(0, result.status, result.err)
    assert.equal(0, place.unfinished())
    assert.equal("old", place.get "big.txt")
    assert.equal("", support.run "find staging -type f".out)
  end)

  it("gets over a lost connection", function()
    local relay <close> = remote.relay(place.port, "cut", "up", 10e6)
    local url, setting = place.through(relay)
    write_job(url)
    local result = support.run(command(setting, "run", "job.lua"))
    assert.equal(0, result.status, result.err)
    repeat until assert(relay.read_line()) == "now"
    assert_published()
  end)

  it("shows each part when it is whole, and every item once after a restart", function()
    local step = { chunk = 2, reader = jobs.numbers(7), processor = { jobs.fail_once_at(6), tostring },
      writer = rebatch.writers.lines { path = place.url .. '/a "{part}".txt', max_items = 3 } }
    jobs.failure(run(step))
    assert.equal(1, #place.names())
    assert(run(step))
    assert.same({ "1\n2\n3\n", "4\n5\n6\n", "7\n" },
      { place.get 'a "1".txt', place.get 'a "2".txt', place.get 'a "3".txt' })
  end)

  it("makes an empty file", function()
    assert(run { reader = rebatch.readers.list {}, writer = rebatch.writers.lines { path = place.url .. "/a" } })
    assert.equal("", place.get "a")
  end)

  it("refuses a missing folder or bucket before it reads", function()
    local err = jobs.failure(run { reader = jobs.numbers(1), processor = error,
      writer = rebatch.writers.lines { path = place.url .. "x/a" } })
    cli.has(err.message, "cannot write", "create it")
  end)

  it("lets no output replace an input", function()
    place.put("1.txt", "a\nb\n")
    local spelling = place.kind == "sftp" and place.url .. "/x/..//" or place.url:gsub("^s3", "S3") .. "/"
    local err = jobs.failure(run { reader = rebatch.readers.lines { path = place.url .. "/1.txt" },
      writer = rebatch.writers.lines { path = spelling .. "{part}.txt", max_items = 1 } })
    cli.has(err.message, "the output would replace the input")
    assert.equal("a\nb\n", place.get "1.txt")
  end)

  it("exports and loads with the commands, and stores no credential", function()
    cli.sql("a.db", "CREATE TABLE t (id INTEGER PRIMARY KEY, s TEXT); INSERT INTO t VALUES (1, 'ä'), (2, 'b')")
    cli.expect(0, "export", "a.db", "--table", "t", "--to", place.url .. "/t.csv.gz")
    cli.expect(0, "load", place.url .. "/t.csv.gz", "--into", "b.db")
    cli.has(cli.expect(0, "load", place.url .. "/*.gz", "--into", "b.db", "--table", "t").out, "passed over")
    cli.expect(0, "load", place.url .. "/*.gz", "--into", "b.db", "--table", "t", "--replace")
    assert.equal("1|ä\n2|b", cli.sql("b.db", "SELECT * FROM t"))
    cli.lacks(cli.sql("b.db", ".dump"), os.getenv "AWS_SECRET_ACCESS_KEY")
  end)
end)

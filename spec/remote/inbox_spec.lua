local cli = require "spec.cli.helper"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local remote = require "spec.remote.support"
local support = require "spec.support"

local run = remote.run

remote.each("an inbox", function(place)
  local function load(options)
    local inbox = { glob = place.url .. "/in/*.csv", done = place.url .. "/in/done", bad = place.url .. "/x/bad" }
    for key, value in pairs(options or {}) do
      inbox[key] = value
    end
    return run({ partition = rebatch.partitions.inbox(inbox),
      reader = rebatch.readers.csv { path = function(ctx) return ctx.partition.path end, columns = { id = "integer" } },
      writer = rebatch.writers.table { name = "t", create = true } }, { next = true })
  end

  it("loads each file once, and moves it to done or bad, over no other", function()
    place.put("in/a b.csv", "id\n1\n")
    place.put("in/b.csv", "id\n2\nx\n")
    assert(load())
    support.run "sleep 1" -- S3 tells two uploads of the same bytes apart only by the second
    place.put("in/a b.csv", "id\n1\n")
    place.put("in/c.csv", "id\n3\n")
    assert(load())
    assert.equal("1\n3", cli.sql("repo.db", "SELECT id FROM t"))
    assert.same({ "in/done/a b.2.csv", "in/done/a b.csv", "in/done/c.csv", "x/bad/b.csv", "x/bad/b.csv.why" },
      place.names())
    assert.equal("id\n2\nx\n", place.get "x/bad/b.csv")
    cli.has(place.get "x/bad/b.csv.why", "line 3")
  end)

  it("leaves each row once, and each file in its place, after a kill at any commit", function()
    support.write("job.lua", [[local rebatch = require "rebatch"
      require("rebatch.core").kill_at_commit_point(tonumber(os.getenv "POINT"))
      local url = os.getenv "URL"
      return rebatch.job { name = "j", steps = { { name = "s",
        partition = rebatch.partitions.inbox { glob = url .. "/in/*", done = url .. "/done" },
        reader = rebatch.readers.csv { path = function(ctx) return ctx.partition.path end },
        writer = rebatch.writers.all { rebatch.writers.table { name = "t", create = true },
          rebatch.writers.csv { path = url .. "/out.csv" } } } } }]])
    for point = 1, math.huge do
      local repo = ("%d.db"):format(point)
      local function attempt(kill_at)
        return support.run { "env", "POINT=" .. kill_at, ("URL=%s/%d"):format(place.url, point), support.rebatch,
          "run", "job.lua", "--repo", repo, "--recover" }
      end
      place.put(point .. "/in/a.csv", "id\n1\n2\n")
      local first = attempt(point)
      local second = first.status == 0 and first or attempt(0)
      assert.equal("1\n2", cli.sql(repo, "SELECT id FROM t"), second.err)
      assert.equal("id\n1\n2\n", place.get(point .. "/out.csv"))
      assert.equal("id\n1\n2\n", place.get(point .. "/done/a.csv"))
      assert.equal(2 * point, #place.names())
      if first.status == 0 then
        return assert.is_true(point > 5)
      end
      assert.equal(137, first.status, first.err)
    end
  end)

  it("leaves a file that has not settled", function()
    place.put("in/a.csv", "id\n1\n")
    local _ = place.folder and require("lfs").touch(place.folder .. "/in/a.csv")
    assert(load { settle = 600 })
    assert.same({ "in/a.csv" }, place.names())
    assert(load())
    assert.same({ "in/done/a.csv" }, place.names())
  end)

  it("moves nothing in a crash test", function()
    place.put("in/a.csv", "id\n1\n")
    support.run "mkdir fixture"
    support.write("job.lua", ([[local rebatch, url = require "rebatch", %q
      return rebatch.job { name = "j", steps = { { name = "s",
        writer = rebatch.writers.table { name = "t", create = true },
        partition = rebatch.partitions.inbox { glob = url .. "/in/*", done = url .. "/done" },
        reader = rebatch.readers.csv { path = function(ctx) return ctx.partition.path end } } } }]]):format(place.url))
    cli.has(cli.expect(2, "crashtest", "job.lua", "--fixture", "fixture").err, "would change it for real")
    assert.same({ "in/a.csv" }, place.names())
  end)

  it("refuses a `done` on another machine", function()
    place.put("in/a.csv", "id\n1\n")
    cli.has(jobs.failure(load { done = "done" }).message, "on the same machine")
  end)

  if place.kind == "s3" then
    it("finishes a move that stopped between its copy and its deletion", function()
      local aws = require "rebatch.stores.aws"
      local ask = aws.ask
      finally(function() aws.ask = ask end)
      function aws.ask(path, call) return call.method == "DELETE" and error "stopped" or ask(path, call) end
      place.put("in/a.csv", "id\n1\n")
      jobs.failure(load())
      assert.same({ "in/a.csv", "in/done/a.csv" }, place.names())
      aws.ask = ask
      assert(load())
      assert.same({ "in/done/a.csv" }, place.names())
      assert.equal("1", cli.sql("repo.db", "SELECT id FROM t"))
    end)

    it("deletes no file whose copy was answered with an empty 200", function()
      local transfer = require "rebatch.stores.transfer"
      local start = transfer.start
      finally(function() transfer.start = start end)
      function transfer.start(request) -- a listing of nothing is such a reply
        local aws = require "rebatch.stores.aws"
        return start(request.method == "PUT" and aws.request(place.url, { query = { ["max-keys"] = 0 } }) or request)
      end
      place.put("in/a.csv", "id\n1\n")
      cli.has(jobs.failure(load()).message, "does not confirm")
      assert.same({ "in/a.csv" }, place.names())
    end)

    it("moves an object that is too large for one copy", function()
      local s3, text = require "rebatch.stores.s3", remote.csv(200000)
      local largest = s3.largest_copy
      finally(function() s3.largest_copy = largest end)
      s3.largest_copy = 1
      place.put("a", text)
      assert.is_true(s3.move(place.url .. "/a", place.url .. "/b", (s3.stat(place.url .. "/a"))))
      assert.same({ "b" }, place.names())
      assert.is_true(place.get "b" == text)
    end)
  end
end)

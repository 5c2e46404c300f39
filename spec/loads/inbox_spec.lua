local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local lfs = require "lfs"
local loads = require "spec.loads.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local NEXT = loads.NEXT

local function own_file(ctx)
  return ctx.partition.file
end

local function inbox_job(options, step, writer, job)
  step, writer = step or {}, writer or { replace = { src = own_file } }
  options.glob, writer.name, writer.create = options.glob or "in/*.csv", "orders", true
  step.partition, step.chunk = rebatch.partitions.inbox(options), 2
  step.reader = rebatch.readers.csv {
    path = function(ctx) return ctx.partition.path end, columns = { id = "integer" }, source = { file = "src" },
  }
  step.writer = step.writer or rebatch.writers.table(writer)
  return jobs.copy(step, job)
end

-- The file is dated an hour back.
local function drop(name, ...)
  support.write("in/" .. name, "id\n" .. table.concat({ ... }, "\n") .. "\n")
  lfs.touch("in/" .. name, os.time() - 3600)
end

local function files()
  return support.run "find in done bad -type f 2>/dev/null | LC_ALL=C sort | xargs".out:sub(1, -2)
end

local function fail_once_at(id)
  local fail = jobs.fail_once_at(id)
  return function(item) return fail(item.id) and item end
end

databases.all("an inbox", function(world)
  before_each(function() lfs.mkdir "in" end)

  local function rows(location)
    return table.concat(loads.rows(world, "id, src", location), " ")
  end

  local function night(job, params)
    return assert(world.repo:run(job, params, NEXT))
  end

  local function ledger()
    local entries = {}
    for _, entry in ipairs(assert(world.repo:ledger())) do
      entries[entry.key] = entry.value
    end
    return entries
  end

  it("completes when it is empty, and fails when its folder is missing", function()
    assert.same({}, night(inbox_job {}).warnings)
    lfs.rmdir "in"
    assert.matches("the inbox in/ is no folder", jobs.failure(world.repo:run(inbox_job {}, {}, NEXT)).message)
  end)

  it("fails if `done` is a link that leads nowhere", function()
    drop("a.csv", 1)
    lfs.link("unmounted/done", "done", true)
    assert.matches("cannot move", jobs.failure(world.repo:run(inbox_job { done = "done" })).message)
  end)

  if world.dialect == "sqlite" then
    it("passes over the job's own database", function()
      support.write("a.csv", "id\n1\n")
      assert.same({ "copy", "copy:a.csv" }, jobs.step_names(night(inbox_job { glob = "*", bad = "bad" })))
    end)
  end

  it("loads each file once, however late or old, and records its hash and counts", function()
    local job = inbox_job({}, { processor = function(item) return item.id ~= 4 and item end })
    drop("b.csv", 2, 3, 4)
    night(job)
    drop("a.csv", 1)
    lfs.touch("in/a.csv", 0)
    drop("b.csv", 2, 3, 4)
    assert.same({ "copy", "copy:a.csv" }, jobs.step_names(night(job)))
    assert.same({ "copy" }, jobs.step_names(night(job)))
    assert.equal("1:a.csv 2:b.csv 3:b.csv", rows())
    local entry = ledger()["b.csv"]
    assert.same({ "loaded", support.run "sha256sum in/b.csv".out:match "%x+", 3, 2, 1, 0 },
      { entry.outcome, entry.sha256, entry.read, entry.written, entry.filtered, entry.rejected })
  end)

  it("names a file by its path below the fixed folder", function()
    support.run "mkdir in/north in/south"
    drop("north/a.csv", 1)
    drop("south/a.csv", 2)
    night(inbox_job({ glob = "in/*/*.csv", done = "in/done" }, { processor = function(item, ctx)
      assert.equal(ctx.partition.file, ctx.source.file)
      return item
    end }))
    assert.equal("1:north/a.csv 2:south/a.csv", rows())
    assert.equal("in/done/north/a.csv in/done/south/a.csv", files())
  end)

  it("leaves a file that is still being written for the next run", function()
    local job = inbox_job { settle = 60, done = "done" }
    drop("a.csv", 1)
    support.write("in/b.csv", "id\n2\n3")
    night(job)
    assert.equal("done/a.csv in/b.csv", files())
    drop("b.csv", 2, 34)
    night(job)
    assert.equal("1:a.csv 2:b.csv 34:b.csv", rows())
  end)

  it("leaves a corrected file with a warning, or with `resent` replaces exactly its rows", function()
    drop("a.csv", 1, 2)
    drop("b.csv", 3)
    night(inbox_job { done = "done" })
    drop("a.csv", 1, 5)
    assert.matches("in/a.csv was loaded with other content", night(inbox_job { done = "done" }).warnings[1])
    assert.same({ "left", "1:a.csv 2:a.csv 3:b.csv" }, { ledger()["a.csv"].outcome, rows() })
    night(inbox_job { done = "done", resent = "load" })
    assert.same({ "loaded", "1:a.csv 3:b.csv 5:a.csv" }, { ledger()["a.csv"].outcome, rows() })
    assert.equal("done/a.2.csv done/a.csv done/b.csv", files())
    assert.equal("id\n1\n2\n", support.read "done/a.csv")
    drop("a.csv", 1, 2)
    night(inbox_job { resent = "load" })
    assert.equal("1:a.csv 2:a.csv 3:b.csv", rows())
  end)

  it("passes over a repeat under a new name, in one night or two, unless `duplicates` says to load", function()
    drop("a.csv", 1)
    drop("b.csv", 1)
    night(inbox_job { done = "done" })
    drop("c.csv", 1)
    night(inbox_job { done = "done" })
    assert.same({ "1:a.csv", "done/a.csv done/b.csv done/c.csv" }, { rows(), files() })
    assert.same({ "duplicate", "a.csv", "duplicate" },
      { ledger()["b.csv"].outcome, ledger()["b.csv"].same_as, ledger()["c.csv"].outcome })
    drop("d.csv", 1)
    night(inbox_job { duplicates = "load" })
    assert.equal("1:a.csv 1:d.csv", rows())
  end)

  local function warnings(job, params)
    return table.concat(night(job, params).warnings, "\n")
  end

  it("takes no file for a repeat of content that `replace` has deleted", function()
    local job = inbox_job { done = "done", resent = "load" }
    drop("mon.csv", 1)
    night(job)
    drop("mon.csv", 2)
    drop("tue.csv", 1)
    night(job)
    assert.equal("1:tue.csv 2:mon.csv", rows())
    drop("wed.csv", 1)
    night(job)
    drop("tue.csv", 3)
    assert.matches("wed.csv was passed over as a repeat of tue.csv, whose rows are now replaced", warnings(job))
    drop("wed.csv", 1)
    night(job)
    assert.equal("1:wed.csv 2:mon.csv 3:tue.csv", rows())
  end)

  it("with `key` loads a state that returns, and lets no old repeat undo a later file", function()
    local job = inbox_job({}, nil, { key = "id" })
    drop("d1.csv", 1)
    drop("d2.csv", 1)
    night(job)
    drop("d3.csv", 1, 2)
    night(job)
    night(job)
    assert.same({ "1:d3.csv 2:d3.csv", "duplicate" }, { rows(), ledger()["d2.csv"].outcome })
    drop("d4.csv", 1)
    drop("d5.csv", 1, 2)
    drop("d6.csv", 1)
    assert.matches("in/d4.csv has the content of d1.csv", warnings(job))
    assert.equal("1:d6.csv 2:d5.csv", rows())
  end)

  it("with `key` holds later files behind one that is being written, and warns of one that comes late", function()
    local job = inbox_job({ settle = 60 }, nil, { key = "id" })
    drop("d8.csv", 1)
    support.write("in/d9.csv", "id\n1\n")
    drop("d10.csv", 1, 2)
    assert.matches("in/d9.csv is still being written.* 1 file after it", warnings(job))
    drop("d9.csv", 1, 3)
    assert.same({ "", "1:d10.csv 2:d10.csv 3:d9.csv" }, { warnings(job), rows() })
    drop("d7.csv", 4)
    assert.matches("in/d7.csv is loaded after d10.csv", warnings(job))
  end)

  it("refuses inferred text that an earlier file's column would make a number of", function()
    local job = jobs.copy {
      partition = rebatch.partitions.inbox { glob = "in/*", bad = "bad" },
      reader = rebatch.readers.csv { path = function(ctx) return ctx.partition.path end, columns = "infer" },
      writer = rebatch.writers.table { name = "orders", create = true },
    }
    drop("a.csv", 10)
    drop("b.csv", "007")
    assert.matches('b.csv is quarantined.*would change "007"', warnings(job))
    assert.same({ "10" }, loads.rows(world, "id"))
  end)

  describe("in a strict job", function()
    local function strict(options, step, writer, params)
      return inbox_job(options, step, writer, { strict = true, params = params })
    end

    local function doubt(job, params)
      local err = jobs.failure(world.repo:run(job, params, NEXT))
      assert.equal("doubt", err.kind)
      return err.message
    end

    it("doubts a table that is gone, until the files are forgotten", function()
      drop("a.csv", 1)
      night(strict { done = "done" })
      world.exec "DROP TABLE orders"
      drop("a.csv", 1)
      assert.matches("no table orders.*%-%-forget%-all %-%-name inbox:copy", doubt(strict { done = "done" }))
      assert.equal(0, support.run { support.rebatch, "ledger", "copy", "--forget-all", "--name", "inbox:copy",
        "--repo", world.location }.status)
      night(strict { done = "done" })
      assert.equal("1:a.csv", rows())
    end)

    it("doubts a glob that renames a loaded file, and a renamed step", function()
      lfs.mkdir "in/north"
      drop("north/a.csv", 1)
      night(strict { glob = "in/north/*.csv" })
      drop("north/a.csv", 2)
      local wider = strict { glob = "in/*/*.csv" }
      assert.matches("was loaded as a.csv, and this `glob` calls it north/a.csv", doubt(wider))
      assert(world.repo:abandon(world.repo:executions()[1].id))
      assert.matches("inbox:copy is of a step that is gone", doubt(strict({ glob = "in/*/*.csv" }, { name = "new" })))
    end)

    it("doubts a `replace` that would delete another scope's rows", function()
      local job = strict({ scope = { "shop" } }, nil, nil, { shop = "string" })
      drop("a.csv", 1)
      night(job, { shop = "north" })
      drop("a.csv", 2)
      assert.matches("`replace` would delete the rows of orders", doubt(job, { shop = "south" }))
      assert.equal("1:a.csv", rows())
    end)

    it("doubts a reader that opens another file", function()
      support.write("sample.csv", "id\n9\n")
      drop("a.csv", 1)
      assert.matches("the reader opens .*sample.csv", doubt(jobs.copy({
        partition = rebatch.partitions.inbox { glob = "in/*", bad = "bad" },
        reader = rebatch.readers.csv { path = "sample.csv" },
        writer = rebatch.writers.table { name = "orders", create = true },
      }, { strict = true })))
      assert.same({ {}, "in/a.csv" }, { ledger(), files() })
    end)
  end)

  it("forgets a quarantined correction by itself, and quarantines a file with the longest name", function()
    local job = inbox_job { bad = "bad", resent = "load" }
    drop("a.csv", 1)
    night(job)
    local loaded = ledger()["a.csv"].sha256
    drop("a.csv", "one")
    drop(("l"):rep(251) .. ".csv", "two")
    night(job)
    assert.matches("bad/l+~1.csv.why$", files())
    assert(world.repo:forget("copy", "a.csv"))
    assert.same({ "loaded", loaded }, { ledger()["a.csv"].outcome, ledger()["a.csv"].sha256 })
  end)

  it("quarantines broken files with their causes, and loads the rest", function()
    world.exec "CREATE TABLE orders (id BIGINT UNIQUE, src TEXT)"
    local job = inbox_job { glob = "in/*", done = "done", bad = "bad" }
    drop("a.csv", 1)
    drop("b.csv", 2, 3, 4, "five")
    drop("c.csv", 6, 7, 1)
    support.run "(echo id; seq 100 900) | gzip | head -c 900 > in/d.csv.gz"
    drop("e.csv", 8)
    local done = night(job)
    assert.equal("1:a.csv 8:e.csv", rows())
    assert.equal("bad/b.csv bad/b.csv.why bad/c.csv bad/c.csv.why bad/d.csv.gz bad/d.csv.gz.why done/a.csv done/e.csv",
      files())
    assert.matches("line 5.*five", support.read "bad/b.csv.why")
    assert.matches("refuses the row .*id = 1", ledger()["c.csv"].cause)
    assert.same({ 3, 2 }, { #done.warnings, done.totals.copy.written })
    assert.same({}, loads.work_tables(world))
    drop("b.csv", 2, 5)
    night(job)
    assert.same({ "loaded", "1:a.csv 2:b.csv 5:b.csv 8:e.csv" }, { ledger()["b.csv"].outcome, rows() })
  end)

  it("quarantines nothing for a fault that is not the file's, and keeps later files waiting their turn", function()
    drop("a.csv", 1, 2, 3)
    drop("b.csv", 1)
    local job = inbox_job({ bad = "bad" }, { processor = fail_once_at(3) }, { key = "id" })
    world.exec "CREATE TABLE orders (id BIGINT PRIMARY KEY, src TEXT)"
    assert.equal("bad item", jobs.failure(world.repo:run(job)).message)
    assert.same({ "", "in/a.csv in/b.csv" }, { rows(), files() })
    assert(world.repo:run(job))
    assert.equal("1:b.csv 2:a.csv 3:a.csv", rows())
  end)

  it("quarantines for too many skips only if they are the file's fault", function()
    local function job(kind)
      return inbox_job({ bad = "bad" },
        { skip = { on = { kind }, limit = 1 }, processor = function() rebatch.raise(kind) end })
    end
    drop("a.csv", 1, 2)
    assert.same({ "skip_limit", "in/a.csv" }, { jobs.failure(world.repo:run(job "unavailable")).kind, files() })
    assert(world.repo:run(job "parse"))
    assert.equal("bad/a.csv bad/a.csv.why", files())
  end)

  it("without `bad` fails on a broken file, and loads the mended one from the top", function()
    drop("a.csv", 1, 2, 3, "four")
    assert.equal("parse", jobs.failure(world.repo:run(inbox_job {})).kind)
    drop("a.csv", 7, 8, 9)
    assert.equal(3, assert(world.repo:run(inbox_job {})).totals.copy.read)
    assert.equal("7:a.csv 8:a.csv 9:a.csv", rows())
  end)

  it("records the bytes that it read, if a file grows meanwhile", function()
    drop("a.csv", 1, 2, 3)
    local has_grown = false
    night(inbox_job({ done = "done" }, { processor = function(item)
      if item.id == 3 and not has_grown then
        has_grown = true
        support.run "echo 4 >> in/a.csv"
      end
      return item
    end }))
    assert.equal("1:a.csv 2:a.csv 3:a.csv 4:a.csv", rows())
    assert.equal(support.run "sha256sum done/a.csv".out:match "%x+", ledger()["a.csv"].sha256)
  end)

  it("does not move a file that has changed since its commit", function()
    drop("a.csv", 1)
    night(inbox_job({ done = "done" }, { writer = rebatch.wrap(rebatch.writers.table { name = "orders", create = true },
      { close = function(self, ...)
        drop("a.csv", 2)
        return self.inner:close(...)
      end }) }))
    assert.same({ "1:a.csv", "in/a.csv" }, { rows(), files() })
  end)

  it("loses nothing to abandon", function()
    drop("a.csv", 1)
    drop("b.csv", 2, 3, 4)
    local job = inbox_job({ done = "done" }, { processor = fail_once_at(4) })
    assert(world.repo:abandon(jobs.refused("failed", world.repo:run(job)).execution.id))
    assert.same({ {}, "1:a.csv", "done/a.csv in/b.csv" }, { loads.work_tables(world), rows(), files() })
    night(job)
    assert.equal("1:a.csv 2:b.csv 3:b.csv 4:b.csv", rows())
  end)

  it("keeps a ledger for each scope, and loads again what is forgotten", function()
    local params = { params = { day = "integer", shop = "string" } }
    assert.error_matches(function() inbox_job({}, nil, nil, params) end, 'parameter "day".*needs a `scope`')
    local job = inbox_job({ scope = { "shop" } }, nil, {}, params)
    drop("a.csv", 1)
    for day, shop in ipairs { "north", "north", "south" } do
      night(job, { day = day, shop = shop })
    end
    assert.equal("1:a.csv 1:a.csv", rows())
    assert(world.repo:forget("copy", "a.csv", { name = world.repo:ledger()[1].ledger }))
    night(job, { day = 4, shop = "north" })
    assert.equal("1:a.csv 1:a.csv 1:a.csv", rows())
  end)

  it("keeps other instances off a file that a writer of your own has begun", function()
    world.exec "CREATE TABLE orders (id BIGINT, src TEXT)"
    drop("a.csv", 1, 2, 3)
    local job = inbox_job({ scope = {} },
      { processor = fail_once_at(3), writer = rebatch.writers.sql "INSERT INTO orders VALUES (:id, :src)" }, nil,
      { params = { day = "integer" } })
    jobs.failure(world.repo:run(job, { day = 1 }))
    assert.matches("another instance has written part", table.concat(night(job, { day = 2 }).warnings))
    assert(world.repo:run(job, { day = 1 }))
    assert.same({ "1:a.csv 2:a.csv 3:a.csv", "loaded" }, { rows(), ledger()["a.csv"].outcome })
  end)

  it("changes nothing in a dry run", function()
    drop("a.csv", 1, 2)
    local sampled = assert(world.repo:run(inbox_job { done = "done" }, {}, { dry_run = true }))
    assert.same({ { id = 1, src = "a.csv" }, { id = 2, src = "a.csv" } }, { table.unpack(sampled.steps[1].items) })
    assert.same({ "in/a.csv", {} }, { files(), ledger() })
  end)

  describe("in several processes", function()
    -- A part with the id 0 waits there for the file "go".
    local JOB = [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "drop", params = { day = "integer" }, database = %q, steps = { {
        name = "load", chunk = 2,
        partition = rebatch.partitions.inbox { glob = "in/*.csv", done = "done", bad = "bad", scope = {} },
        reader = rebatch.readers.csv { path = function(ctx) return ctx.partition.path end,
          columns = { id = "integer" }, source = { file = "src" } },
        processor = function(item, ctx)
          if item.id == 0 then
            os.execute(("touch waits%%d; until test -e go; do sleep 0.01; done"):format(ctx.params.day))
          end
          return item
        end,
        writer = rebatch.writers.table { name = "orders", create = true, key = %s },
      } } }]]

    local function start(day, ...)
      return support.spawn { support.rebatch, "run", "job.lua", "day=" .. day, "--repo", world.location, ... }
    end

    local function finish(process)
      local result = process.wait()
      assert(result.status == 0, result.err)
    end

    it("is loaded once by two instances that race", function()
      local target = world.another()
      support.write("job.lua", JOB:format(target, "nil"))
      drop("a.csv", 1, 2, 0)
      drop("b.csv", 3)
      local first, second = start(1), start(2)
      local waited = pcall(support.wait_for, "both", function()
        return support.exists "waits1" and support.exists "waits2"
      end)
      support.write("go", "")
      finish(first)
      finish(second)
      assert.same({ true, "0:a.csv 1:a.csv 2:a.csv 3:b.csv", "done/a.csv done/b.csv", {} },
        { waited, rows(target), files(), loads.work_tables(world, target) })
    end)

    it("is published in the order of the names by several workers", function()
      local target = world.another()
      support.write("job.lua", JOB:format(target, '"id"'))
      drop("a.csv", 1, 2, 3, 0)
      drop("b.csv", 1, 2, "broken")
      drop("c.csv", 2, 3)
      drop("d.csv", 3)
      local process = start(1, "--workers", 4)
      local waited = pcall(support.wait_for, "the last file's rows", function()
        return support.exists "waits1" and world.column("SELECT count(*) AS v FROM rebatch_checkpoint"
          .. " WHERE part IN ('c.csv', 'd.csv') AND exhausted = 1", target)[1] == 2
      end)
      support.write("go", "")
      finish(process)
      assert.same({ true, "0:a.csv 1:a.csv 2:c.csv 3:d.csv" }, { waited, rows(target) })
      assert.equal("bad/b.csv bad/b.csv.why done/a.csv done/c.csv done/d.csv", files())
    end)
  end)

  it("loads again what a restored backup of the step's database lacks, and no more", function()
    local target = world.another()
    local job = inbox_job({}, { database = target }, {})
    local schema = target:match "search_path%%3D(.*)"
    drop("a.csv", 1)
    night(job)
    collectgarbage()
    local function copy(sql, command)
      for name in (world.dialect == "mysql" and "orders rebatch_ledger rebatch_checkpoint" or ""):gmatch "%S+" do
        world.exec((sql:gsub("@", name)), target)
      end
      assert(world.dialect == "mysql" or support.run(command).status == 0)
    end
    copy("CREATE TABLE old_@ AS SELECT * FROM @",
      schema and { "pg_dump", "--clean", "-n", schema, "-f", "backup", target } or { "cp", target, "backup" })
    drop("b.csv", 2)
    night(job)
    copy("DELETE FROM @; INSERT INTO @ SELECT * FROM old_@",
      schema and { "psql", "-qX", "-v", "ON_ERROR_STOP=1", "-f", "backup", target } or { "cp", "backup", target })
    assert.equal("1:a.csv", rows(target))
    night(job)
    assert.equal("1:a.csv 2:b.csv", rows(target))
  end)
end)

it("an inbox refuses what would lose rows", function()
  assert.error_matches(function() inbox_job({}, nil, { replace = true }) end, "replace = true would leave only")
  assert.error_matches(function() inbox_job({ bad = "bad" }, { writer = print }) end, "`bad` needs staged writers")
  assert.error_matches(function() inbox_job { scope = { "day" } } end, "no stored parameter")
  assert.error_matches(function() inbox_job { resent = "yes" } end, "resent")
end)

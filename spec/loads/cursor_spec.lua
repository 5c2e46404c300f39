local cli = require "spec.cli.helper"
local cursors = require "spec.loads.cursors"
local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

local NEXT = cursors.NEXT
local BY_DAY = { job = { params = { day = "integer" } }, cursor = { scope = {} } }

local function with_step(changes, step)
  return { job = changes.job, cursor = changes.cursor, reader = changes.reader, step = step }
end

describe("a cursor's definition", function()
  local function refuses(words, changes)
    assert.error_matches(function() cursors.job(changes) end, words, 1, true)
  end

  it("needs a scope where the job has identifying parameters, even inside a wrap", function()
    refuses('identifying parameter "day", so its cursor needs a `scope`', { job = BY_DAY.job })
    refuses('did you mean "day"?', { job = BY_DAY.job, cursor = { scope = { "dya" } } })
    local reader = rebatch.readers.sql { query = "SELECT 1", key = "id", cursor = { column = "at" } }
    refuses("needs a `scope`", { job = BY_DAY.job, step = { reader = rebatch.wrap(reader) } })
    assert(cursors.job { job = { params = { size = { type = "integer", identifying = false } } } })
  end)

  it("refuses options that make no sense", function()
    refuses('"column" is missing', { cursor = { column = false } })
    refuses('"lag" must be a number, 0 or more', { cursor = { lag = -1 } })
    refuses('"lag" must be below', { cursor = { lag = math.huge } })
  end)
end)

databases.all("a cursor", function(world)
  local function put(...) cursors.put(world, ...) end
  local function night(...) return cursors.night(world, ...) end
  local function failure(changes, params)
    return jobs.failure(world.repo:run(cursors.job(changes), params, NEXT))
  end

  it("doubts a table that `create` would make anew, until the mark is dropped", function()
    cursors.create(world)
    local function into(name) return { step = { writer = rebatch.writers.table { name = name, create = true } } } end
    put({ 1, "a", 0 }, { 2, "b", 600 })
    night(into "copy")
    assert.matches("no table other.*%-%-forget copy", failure(into "other").message)
    world.exec "DROP TABLE copy"
    assert.equal("doubt", failure(into "copy").kind)
    assert(world.repo:forget("sync", "copy"))
    assert(world.repo:run(cursors.job(into "copy")))
    assert.same({ "a", "b" }, world.column "SELECT name AS v FROM copy ORDER BY id")
  end)

  it("warns once if its mark was made for other `args` or another `database`", function()
    cursors.create(world)
    put { 1, "a", 0 }
    local function warnings(least, database)
      local reader = { query = "SELECT * FROM src WHERE id >= ?", args = { least }, database = database }
      return table.concat(assert(world.repo:run(cursors.job { reader = reader }, {}, NEXT)).warnings)
    end
    assert.equal("", warnings(1))
    assert.matches("`args` has changed", warnings(0))
    assert.equal("", warnings(0))
    assert.matches("`database` has changed", warnings(0, world.database))
  end)

  -- MySQL's own specs have its kinds of time.
  local it_has_offsets = world.dialect ~= "mysql" and it or function() end

  it_has_offsets("names the row whose stamp is of another kind, or keeps to the local clock", function()
    cursors.create(world)
    if world.dialect == "sqlite" then
      put { 1, "a", 0 }
      night()
      put { 5, "b", "1700000000" }
      return assert.matches("holds 1700000000 in the row .*5", failure().message)
    end
    local west = { reader = { database = world.location .. "%20-ctimezone%3DAmerica/Los_Angeles" } }
    local now = "(now() AT TIME ZONE 'America/Los_Angeles')"
    put({ 1, "a", now }, { 2, "b", now .. " + interval '5 hours'" })
    assert.equal("a b", night(west))
    put { 3, "c", now }
    assert.equal("c", night(west))
  end)
  local function five()
    cursors.create(world)
    put({ 1, "a", 0 }, { 2, "b", 100 }, { 3, "c", 200 }, { 4, "d", 290 }, { 5, "e", 300 })
  end
  local function fail_at_d(changes, params)
    local _, err = world.repo:run(cursors.job(with_step(changes or {}, { processor = cursors.fail_at "d" })), params,
      NEXT)
    assert.equal("a b", cursors.given(world))
    return err.execution.id
  end

  it("gives tied stamps, late commits and changes under the same stamp, each once", function()
    cursors.create(world)
    assert.equal("", night())
    put({ 1, "a", 0 }, { 3, "b", 300 }, { 5, "c", 300 })
    assert.equal("a b c", night())
    assert.equal("", night())
    put({ 2, "tied", 300 }, { 4, "late", 240 }, { 5, "c2", 300 }, { 6, "too late", 239 })
    assert.equal("c2 late tied", night())
    put({ 5, "c", 300 }, { 1, "a2", 1000 })
    assert.equal("a2 c", night())
    assert.equal("", night())
    assert.equal("2020-03-04T10:16:40", cursors.mark(world))
  end)

  it("gives a row for a new column only if it has a value there", function()
    five()
    night()
    world.exec "ALTER TABLE src ADD COLUMN note TEXT; UPDATE src SET note = 'new' WHERE id = 4"
    assert(world.repo:run(cursors.job(), {}, NEXT))
    assert.same({ "d new" }, world.column "SELECT name || ' ' || note AS v FROM got WHERE note IS NOT NULL")
    assert.equal("d", cursors.given(world))
  end)

  it("fails if a column is added between two pages, and then goes on", function()
    local sizes = require("rebatch.db.keyset").sizes
    local usual = sizes.rows
    finally(function() sizes.rows = usual end)
    sizes.rows = 2
    five()
    local alter = "ALTER TABLE src ADD COLUMN note TEXT"
    local function run_alter(_, ctx)
      if world.dialect == "mysql" then -- which takes no DDL in a chunk
        return world.exec("SET lock_wait_timeout = 5;" .. alter)
      end
      ctx.db:exec(alter)
    end
    local changes = { step = { writer = rebatch.writers.all {
      rebatch.writers.table { name = "got", new_columns = "add" }, run_alter,
    } } }
    assert.matches("columns have changed", failure(changes).message)
    alter = "DELETE FROM src WHERE id = 0"
    assert(world.repo:run(cursors.job(changes)))
    assert.equal("a b c d e", cursors.given(world))
    assert.equal("", night())
  end)

  it("fails for a NULL, however old the row, and loses nothing", function()
    five()
    night()
    put({ 1, "a2", "NULL" }, { 6, "f", 400 })
    assert.matches('the cursor "at" is NULL in the row id = 1', failure().message)
    put { 1, "a2", 400 }
    assert(world.repo:run(cursors.job()))
    assert.equal("a2 f", cursors.given(world))
  end)

  it("gives a row from the future once, and leaves the mark in the past", function()
    five()
    put({ 6, "future", "'9999-12-31 23:59:59'" }, { 7, "g", world.dialect == "postgresql" and "'infinity'" or 0 })
    assert.equal("a b c d e future g", night())
    assert.equal("2020-03-04T10:05:00", cursors.mark(world))
    put { 8, "h", 301 }
    assert.equal("h", night())
  end)

  it_has_offsets("reads times as times, whatever their spelling and offset", function()
    cursors.create(world, world.dialect == "sqlite" and "TEXT" or "TIMESTAMPTZ")
    put { 1, "a", "'2020-03-05T00:10:00.250Z'" }
    night()
    put({ 2, "west", "'2020-03-04 16:10:01-08:00'" }, { 3, "old", "'2020-03-05T01:00:00+01:00'" })
    assert.equal("west", night())
    assert.equal("2020-03-05T00:10:01", cursors.mark(world))
  end)

  it("reads the day before again, for a date", function()
    cursors.create(world, "DATE")
    put { 1, "a", "'2020-03-05'" }
    night()
    put({ 2, "late", "'2020-03-04'" }, { 3, "tied", "'2020-03-05'" })
    assert.equal("late tied", night())
  end)

  it("follows numbers, to their last digit", function()
    cursors.create(world, "NUMERIC")
    put({ 1, "a", "-0.5" }, { 2, "b", "100.25" })
    assert.equal("a b", night())
    put({ 3, "late", "40.5" }, { 4, "d", "9223372036854775806" })
    assert.equal("d late", night())
    put { 5, "e", "9223372036854775807" }
    assert.equal("e", night())
    assert.equal(math.maxinteger, cursors.mark(world))
  end)

  it("refuses a column that is missing, or holds anything else", function()
    cursors.create(world, "TEXT")
    put { 1, "a", "'04/03/2020'" }
    assert.matches('holds "04/03/2020"', failure().message)
    assert.matches('the cursor "ta" is no column of the query',
      jobs.failure(world.repo:run(cursors.job { cursor = { column = "ta" } })).message)
    put({ 1, "a", 0 }, { 2, "b", "'soon'" })
    assert.matches('"soon"', jobs.failure(world.repo:run(cursors.job())).message)
    put { 2, "b", 0 }
    assert(world.repo:run(cursors.job()))
    assert.equal("a b", cursors.given(world))
  end)

  it("keeps its bound over a restart, and moves the mark at completion", function()
    five()
    fail_at_d()
    assert.is_nil(cursors.mark(world))
    put({ 6, "f", 301 }, { 1, "a2", 290 })
    assert(world.repo:run(cursors.job { cursor = { lag = 20 } }))
    assert.equal("c d e", cursors.given(world))
    assert.equal("a2 f", night())
  end)

  it("refuses to resume with another column or scope, or with none", function()
    five()
    local by_day = { job = BY_DAY.job, cursor = { scope = {} } }
    fail_at_d(by_day, { day = 1 })
    for _, edit in ipairs { { cursor = { scope = {}, column = "id" } }, { cursor = { scope = { "day" } } },
      { reader = { cursor = false } } } do
      edit.job = BY_DAY.job
      assert.equal("reader_not_restartable", jobs.failure(world.repo:run(cursors.job(edit), { day = 1 })).kind)
    end
    by_day.reader = { key = { "id", "name" } }
    assert(world.repo:run(cursors.job(by_day), { day = 1 }))
    assert.equal("c d e", cursors.given(world))
  end)

  it("refuses the mark of another column, until that is forgotten", function()
    five()
    night()
    local by_id = { cursor = { column = "id" } }
    assert.matches('is of the column "at".*%-%-forget copy', failure(by_id).message)
    local listed = cli.expect(0, "ledger", "--repo", world.location).out
    assert.matches("sync, ledger cursor:copy\n.*\ncopy +at +2020%-03%-04T10:05:00 +60 ", listed)
    cli.expect(0, "ledger", "sync", "--forget", "copy", "--repo", world.location)
    assert(world.repo:run(cursors.job(by_id)))
    assert.equal("a b c d e", cursors.given(world))
  end)

  it("reaches further back for a longer lag, and says what that repeats", function()
    five()
    night()
    put { 6, "late", 210 }
    local execution = assert(world.repo:run(cursors.job { cursor = { lag = 100 } }, {}, NEXT))
    assert.matches("longer lag than the 60 it had", execution.warnings[1])
    assert.equal("c late", cursors.given(world))
    assert.equal("", night { cursor = { lag = 0 } })
    assert.equal("", night { cursor = { lag = 0 } })
  end)

  it("has a mark for each scope and part", function()
    five()
    local changes = {
      job = { params = { shop = "string", day = "integer" } }, cursor = { scope = { "shop" } },
      reader = { query = "SELECT * FROM src WHERE id % 2 = :rest", args = function(ctx) return ctx.partition end },
      step = { partition = function() return { even = { rest = 0 }, odd = { rest = 1 } } end },
    }
    assert.equal("a b c d e", night(changes, { shop = "north", day = 1 }))
    put({ 6, "f", 235 }, { 7, "too late", 235 })
    assert.equal("f", night(changes, { shop = "north", day = 2 }))
    assert.equal("a b c d e f too late", night(changes, { shop = "south", day = 2 }))
    changes.step.partition = function() return { even = { rest = 1 } } end
    local execution = assert(world.repo:run(cursors.job(changes), { shop = "north", day = 3 }))
    assert.matches("other values for its part", execution.warnings[1])
  end)

  it("goes on from an unfinished instance, which then has nothing to repeat", function()
    five()
    fail_at_d(BY_DAY, { day = 1 })
    put({ 1, "a2", 400 }, { 6, "f", 400 })
    assert.equal("a2 c d e f", night(BY_DAY, { day = 2 }))
    assert(world.repo:run(cursors.job(BY_DAY), { day = 1 }))
    assert.equal("", cursors.given(world))
  end)

  it("starts from the mark after an abandoned instance, or one that may hold rows back", function()
    five()
    assert(world.repo:abandon(fail_at_d(BY_DAY, { day = 1 })))
    local holder = rebatch.component { process = function(_, row) return cursors.fail_at "d"(row) end, finish = print }
    failure(with_step(BY_DAY, { processor = holder }), { day = 2 })
    assert.equal("a b", cursors.given(world))
    local execution = assert(world.repo:run(cursors.job(BY_DAY), { day = 3 }))
    assert.matches("gives those rows again", table.concat(execution.warnings))
    assert.equal("a b c d e", cursors.given(world))
  end)

  it("lets one of two instances that run at once go on, and gives no row twice", function()
    five()
    support.write("job.lua", ([[
      package.path = %q
      return require "spec.loads.cursors".job { job = { params = { day = "integer" }, database = %q },
        cursor = { scope = {} } }]]):format(package.path, world.database))
    local function overtake(row)
      return (row.name ~= "d" or cli.expect(0, "run", "job.lua", "day=2", "--repo", world.location)) and row
    end
    assert.equal("conflict", failure(with_step(BY_DAY, { processor = overtake, overlap = false }), { day = 1 }).kind)
    assert(world.repo:run(cursors.job(BY_DAY), { day = 1 }))
    assert.equal("a b c d e", cursors.given(world))
  end)

  it("waits for a staged file, so that abandon loses nothing", function()
    five()
    local step = { writer = rebatch.writers.csv { path = "out.csv", columns = { "name" } } }
    assert(world.repo:run(cursors.job { step = step }))
    put({ 6, "f", 400 }, { 7, "g", 400 }, { 8, "h", 400 })
    step.processor = cursors.fail_at "h"
    local _, err = world.repo:run(cursors.job { step = step }, {}, NEXT)
    assert.is_nil(world.repo:ledger()[1].value.pass)
    assert(world.repo:abandon(err.execution.id))
    step.processor = nil
    assert(world.repo:run(cursors.job { step = step }, {}, NEXT))
    assert.equal("name\nf\ng\nh\n", support.read "out.csv")
  end)

  it("moves the mark when only the completion was left to do", function()
    five()
    jobs.failure(world.repo:run(cursors.job { step = { exit_code = function() error "not yet" end } }))
    assert.is_nil(cursors.mark(world))
    assert(world.repo:run(cursors.job()))
    assert.equal("a b c d e", cursors.given(world))
    assert.equal("", night())
  end)

  it("uses up nothing in a dry run or a preview, and keeps one window", function()
    five()
    local job = cursors.job { reader = { database = world.database } }
    assert(world.repo:run(job, {}, { dry_run = true }))
    assert.equal(5, #rebatch.preview(job.steps[1].reader))
    assert.equal("a b c d e", night())
    night()
    night()
    assert.equal(1, #world.repo:ledger { name = ".cursor:copy" })
  end)

  it("works as one of several readers, but refuses to share its mark, also after a restart", function()
    five()
    local function chain(...)
      local readers = {}
      for index, query in ipairs { ... } do
        readers[index] = rebatch.readers.sql { query = query, key = "id", cursor = { column = "at" } }
      end
      return { step = { chunk = 1, reader = rebatch.readers.chain(readers) } }
    end
    assert.equal("a b c d e", night(chain "SELECT * FROM src"))
    assert.equal("", night(chain "SELECT * FROM src"))
    for _ = 1, 2 do
      assert.matches("two cursors", failure(chain("SELECT * FROM src", "SELECT * FROM src WHERE id > 1")).message)
    end
  end)

  it("warns when the source's numbers have gone back", function()
    cursors.create(world, "BIGINT")
    put({ 1, "a", "1" }, { 2, "b", "500" })
    night()
    world.exec "DELETE FROM src WHERE id = 2"
    assert.matches("is at 500.*restored", assert(world.repo:run(cursors.job(), {}, NEXT)).warnings[1])
  end)
end)

describe("a cursor after a restored backup", function()
  support.in_scratch_folder()

  for _, restored in ipairs { "target.db", "repo.db" } do
    it("of " .. restored .. " gives what the target lacks, and no more", function()
      local function night(values)
        cli.sql("source.db", "CREATE TABLE IF NOT EXISTS src (id, name, at); INSERT INTO src VALUES " .. values)
        local repo <close> = assert(rebatch.open "repo.db")
        local step = { database = "target.db", writer = rebatch.writers.table { name = "got", create = true } }
        assert(repo:run(cursors.job { reader = { database = "source.db" }, step = step }, {}, NEXT))
      end
      night(("(1, 'a', %s)"):format(cursors.at(0)))
      local backup = support.read(restored)
      night(("(2, 'b', %s)"):format(cursors.at(1000)))
      support.write(restored, backup)
      night(("(3, 'c', %s)"):format(cursors.at(2000)))
      night(("(4, 'too late', %s)"):format(cursors.at(0)))
      assert.equal("a b c", cli.sql("target.db", "SELECT group_concat(name, ' ') FROM got"))
    end)
  end
end)

-- A cursor against a model of a busy table: tied stamps, transactions that commit late, stamps from the future, and
-- runs that fail, resume, or are overtaken. SEED repeats a run.

local cursors = require "spec.loads.cursors"
local databases = require "spec.support.databases"
local Keyset = require "rebatch.db.keyset"
local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local SEED = tonumber(os.getenv "SEED") or 1
local SEEDS = os.getenv "REBATCH_SWEEP_ALL" and 100 or 2
local NIGHTS, IDS, LAG = 25, 30, 60
local TO_THE_FUTURE = 5000000000
local random = math.random

databases.each("a cursor on a busy table", function(world)
  local usual_page = Keyset.sizes.rows
  before_each(function() Keyset.sizes.rows = 4 end)
  after_each(function() Keyset.sizes.rows = usual_page end)

  local is_staged

  local function run(day, fails_after)
    local function fail(row)
      fails_after = fails_after - 1
      return fails_after < 0 and error("planned", 0) or row
    end
    local execution, err = world.repo:run(cursors.job {
      job = { params = { day = "integer" } }, cursor = { lag = LAG, scope = {} },
      step = { chunk = random(5), overlap = random(2) == 1, processor = fails_after and fail,
        writer = rebatch.writers.table { name = "got", staged = is_staged } },
    }, { day = day })
    assert(execution or err.message:find "planned" or is_staged and err.execution.error.kind == "conflict",
      err and err.message)
    return execution
  end

  -- Each version of a row has a name of its own.
  local function new_table()
    local now, versions, open = 0, 0, {}
    return function()
      now = now + random(0, 5) * 10
      for _ = 1, random(0, 12) do
        local id, stamp = random(IDS), random(40) == 1 and now + TO_THE_FUTURE or now
        versions = versions + 1
        open[id] = open[id] or { id, "v" .. versions, stamp, commits_by = now + random(0, 1) * random(LAG) }
      end
      local due = {}
      for id = 1, IDS do
        if open[id] and open[id].commits_by <= now then
          due[#due + 1], open[id] = open[id], nil
        end
      end
      return due[1] and cursors.put(world, table.unpack(due))
    end
  end

  for seed = SEED, SEED + SEEDS - 1 do
    it("gives each version that it finds, once, with seed " .. seed, function()
      math.randomseed(seed)
      finally(function() math.randomseed() end)
      cursors.create(world)
      is_staged = seed % 2 == 0
      local let_time_pass, failed = new_table(), {}
      for day = 1, NIGHTS do
        let_time_pass()
        if failed[1] and random(2) == 1 then
          local earlier = table.remove(failed, random(#failed))
          failed[#failed + 1] = not run(earlier, random(2) == 1 and random(0, 4) or nil) and earlier or nil
          let_time_pass()
        end
        if run(day, random(3) == 1 and random(0, 6) or nil) then
          assert.same({}, world.column "SELECT name AS v FROM src WHERE name NOT IN (SELECT name FROM got)")
        else
          failed[#failed + 1] = day
        end
      end
      assert.same({}, world.column "SELECT name AS v FROM got GROUP BY name HAVING count(*) > 1")
      assert.is_true(#world.column "SELECT name AS v FROM got" > IDS)
    end)
  end
end)

postgres.describe("a cursor among real transactions", function()
  local home = postgres.in_scratch_schema()

  local function sync(lag)
    local repo <close> = assert(rebatch.open "repo.db")
    assert(repo:run(cursors.job { cursor = { lag = lag }, reader = { database = home.url },
      job = { name = "lag " .. lag },
      step = { chunk = 50, database = home.url, writer = rebatch.writers.table { name = "got" .. lag } },
    }, {}, cursors.NEXT))
  end

  local function missing(lag)
    return home.psql(("SELECT count(*) FROM src WHERE name NOT IN (SELECT name FROM got%d)"):format(lag))
  end

  before_each(function()
    home.psql [[CREATE TABLE src (id BIGINT PRIMARY KEY, name TEXT, at TIMESTAMPTZ DEFAULT now());
      CREATE TABLE got0 (LIKE src); CREATE TABLE got60 (LIKE src)]]
  end)

  it("finds a row that commits behind the mark, which it misses with no lag", function()
    local release = postgres.hold(home.url, home.schema, "SELECT pg_advisory_xact_lock(hashtext(current_schema))")
    local slow = support.spawn { "psql", "-Xq1", "-c", "INSERT INTO src VALUES (1, 'slow')", "-c",
      "SELECT pg_advisory_xact_lock(hashtext(current_schema))",
      postgres.with_option(home.url, "application_name=slow" .. home.schema) }
    support.wait_for("the slow transaction to be a second old", function()
      return home.psql(("SELECT 1 FROM pg_stat_activity WHERE application_name = 'slow%s'"
        .. " AND xact_start < now() - interval '1 s'"):format(home.schema)) == "1"
    end)
    home.psql "INSERT INTO src VALUES (2, 'quick')"
    sync(0)
    sync(60)
    release()
    assert.equal(0, slow.wait().status)
    sync(0)
    sync(60)
    assert.same({ "1", "0" }, { missing(0), missing(60) })
  end)

  it("loses and repeats nothing while four sessions write", function()
    local writers = {}
    for number = 1, 4 do
      writers[number] = support.spawn { "psql", "-Xq", home.url, "-c", ([[DO $$ BEGIN FOR n IN 1..60 LOOP
        INSERT INTO src VALUES (n %% 25 * 4 + %d, '%d-' || n)
          ON CONFLICT (id) DO UPDATE SET name = excluded.name, at = now();
        PERFORM pg_sleep(random() * 0.04); COMMIT; END LOOP; END $$]]):format(number, number) }
    end
    support.wait_for("the sessions to finish", function()
      sync(60)
      return home.psql "SELECT count(*) FROM src WHERE name LIKE '%-60'" == "4"
    end)
    for _, writer in ipairs(writers) do
      assert.equal(0, writer.wait().status)
    end
    sync(60)
    assert.equal("0", missing(60))
    assert.equal("0", home.psql "SELECT count(name) - count(DISTINCT name) FROM got60")
  end)
end)

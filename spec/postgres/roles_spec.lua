local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"
local support = require "spec.support"

postgres.describe("PostgreSQL beside another database", function()
  local home = postgres.in_scratch_schema()

  -- Copies `source` to `copy`, and fails once on the way.
  local function copy_job(source, target)
    local failed = false
    return rebatch.job { name = "copy", steps = {
      { name = "copy",
        database = target,
        chunk = 7,
        reader = rebatch.readers.sql { database = source, key = { "day", "id" },
          query = "SELECT day, id, amount FROM source WHERE id > ?", args = { 0 } },
        processor = function(row)
          if row.id == 30 and not failed then
            failed = true
            error "not yet"
          end
          return row
        end,
        writer = rebatch.writers.table { name = "copy", create = true } },
    } }
  end

  local function copy(location, job)
    local repo <close> = assert(rebatch.open(location))
    assert.equal("failed", select(2, repo:run(job)).code)
    local execution = assert(repo:run(job))
    assert.equal(50, execution.totals.copy.written)
    assert.is_true(execution.steps[1].read < 50)
  end

  local TOTALS = "SELECT count(*), count(DISTINCT id), sum(amount), max(day) FROM copy"
  local EXPECTED = "50|50|637.5|2024-01-03"

  before_each(function()
    home.psql [[CREATE TABLE source AS SELECT date '2024-01-01' + id % 3 AS day, id, id / 2.0::float8 AS amount
      FROM generate_series(1, 50) id]]
  end)

  it("is a source that is only read", function()
    copy("repo.db", copy_job(home.url))
    assert.equal(EXPECTED .. "\n", support.run { "sqlite3", "repo.db", TOTALS }.out)
    assert.equal("source", home.psql "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
  end)

  it("holds a step's rows and checkpoint for a SQLite repository", function()
    copy("repo.db", copy_job(nil, home.url))
    assert.equal(EXPECTED, home.psql(TOTALS))
    assert.equal("50|", home.psql "SELECT written_count, to_regclass('rebatch_execution') FROM rebatch_checkpoint")
  end)

  it("holds them for a PostgreSQL repository", function()
    copy(home.another(), copy_job(nil, home.url))
    assert.equal(EXPECTED, home.psql(TOTALS))
  end)

  it("is the repository of a step that writes to SQLite", function()
    copy(home.url, copy_job(home.url, "target.db"))
    assert.equal(EXPECTED .. "\n", support.run { "sqlite3", "target.db", TOTALS }.out)
  end)

  it("is one database under two spellings of its URL", function()
    local respelled = postgres.with_option(home.url:gsub("^postgresql:", "postgres:"), "connect_timeout=9")
    copy(home.url, copy_job(nil, respelled))
    assert.equal(EXPECTED, home.psql(TOTALS))
    assert.equal("", home.psql "SELECT location FROM rebatch_checkpoint")
  end)

  it("can be opened again after the server has ended a session", function()
    local repo <close> = assert(rebatch.open(home.url))
    home.psql(("SELECT pg_terminate_backend(%d, 5000)"):format(repo:query "SELECT pg_backend_pid() AS p"[1].p))
    for _ = 1, 2 do
      local _, first, second = pcall(repo.query, repo, "SELECT 1")
      assert.matches("lost the connection", tostring(first or second))
    end
    local again <close> = assert(rebatch.open(home.url))
    assert.same({ { n = 1 } }, again:query "SELECT 1 AS n")
  end)

  it("refuses a search path that leads nowhere", function()
    local repo, err = rebatch.open(home.url .. "_missing")
    assert.is_nil(repo)
    assert.equal("bad_repository", err.code)
    assert.matches("correct search_path", tostring(err))
  end)
end)

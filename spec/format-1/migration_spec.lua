local databases = require "spec.support.databases"
local lfs = require "lfs"
local rebatch = require "rebatch"
local support = require "spec.support"

local KEPT = support.root .. "/spec/format-1/"
local job_on = dofile(KEPT .. "own_database.lua")

-- Each is run without rebatch, which would migrate. `freeze` makes the last statement of a migration fail.
local CLIENTS = {
  sqlite = {
    command = "sqlite3 -bail %s < script.sql",
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1",
    freeze = "CREATE TRIGGER frozen BEFORE UPDATE ON rebatch_meta BEGIN SELECT raise(ABORT, 'frozen'); END",
    thaw = "DROP TRIGGER frozen",
  },
  postgresql = {
    command = "env -u LD_PRELOAD psql -qXAt -v ON_ERROR_STOP=1 -f script.sql %s",
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema ORDER BY 1",
    freeze = "ALTER TABLE rebatch_meta ADD CONSTRAINT frozen CHECK (value <> '2')",
    thaw = "ALTER TABLE rebatch_meta DROP CONSTRAINT frozen",
  },
}

databases.each("a repository and a step's database of format 1", function(world)
  local client, at = CLIENTS[world.dialect], {}

  local function sql(role, script)
    support.write("script.sql", script .. ";")
    local result = support.run(client.command:format(support.quote(at[role])))
    assert(result.status == 0, result.err)
    return result.out
  end

  local function format_of(role)
    return tonumber(sql(role, "SELECT value FROM rebatch_meta WHERE name = 'format'"))
  end

  local function contents(role)
    local tables = sql(role, client.tables)
    return tables .. sql(role, (tables:gsub("[^\n]+", "SELECT * FROM %0;")))
  end

  local function run(params, options)
    local repo <close>, refusal = rebatch.open(at.repository)
    if not repo then
      return nil, refusal
    end
    return repo:run(job_on(at.target), params, options)
  end

  local function assert_resumes()
    local execution = assert(run { fail = false })
    assert.same({ 1, 6, 1, {} },
      { execution.instance_id, execution.totals.copy.written, execution.totals.copy.write_skips, execution.warnings })
    assert.equal("1\n3\n4\n5\n6\n7\n", sql("target", "SELECT id FROM copied ORDER BY id"))
    assert.same({ 2, 2 }, { format_of "repository", format_of "target" })
  end

  before_each(function()
    for _, role in ipairs { "repository", "target" } do
      at[role] = world.another()
      sql(role, (support.read(("%s%s-%s.sql"):format(KEPT, world.dialect, role)):gsub("@FOLDER@", lfs.currentdir())))
    end
  end)

  it("become format 2 when the job resumes, with the tables that new ones get", function()
    assert_resumes()
    local migrated = { sql("repository", client.tables), sql("target", client.tables) }
    at.repository, at.target = world.another(), world.another()
    assert(run())
    assert.same({ sql("repository", client.tables), sql("target", client.tables) }, migrated)
  end)

  it("are left as they are by reading the history, and by a dry run", function()
    local before = { contents "repository", contents "target" }
    local repo <close> = assert(rebatch.open(at.repository))
    assert.same({ "FAILED", 3 }, { repo:execution(1).status, repo:execution(1).totals.copy.written })
    run({}, { dry_run = true })
    assert.same(before, { contents "repository", contents "target" })
  end)

  for _, role in ipairs { "repository", "target" } do
    it(("stay format 1 if the migration of the %s fails, and resume afterwards"):format(role), function()
      sql(role, client.freeze)
      local before = contents(role)
      assert.matches("frozen", select(2, run()).message)
      assert.same({ 1, before }, { format_of(role), contents(role) })
      sql(role, client.thaw)
      assert_resumes()
    end)

    it(("are refused, untouched, if the %s has a newer format"):format(role), function()
      sql(role, "UPDATE rebatch_meta SET value = '3' WHERE name = 'format'")
      local before = contents(role)
      assert.matches("format 3.*upgrade rebatch", select(2, run()).message)
      assert.equal(before, contents(role))
    end)
  end
end)

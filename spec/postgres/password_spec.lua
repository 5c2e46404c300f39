local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"
local support = require "spec.support"

postgres.describe("a PostgreSQL password", function()
  local home = postgres.in_scratch_schema()
  local PASSWORD, ENCODED = "sesame@/sesame", "sesame%40%2Fsesame"
  local address, role

  before_each(function()
    role = postgres.unique_name()
    address = home.url:match "^[^/]*//[^/]*@(.*)" or home.url:match "//(.*)"
    home.psql(("CREATE ROLE %s LOGIN PASSWORD '%s'; GRANT ALL ON SCHEMA %s TO %s")
      :format(role, PASSWORD, home.schema, role))
  end)
  after_each(function()
    home.psql(("DROP OWNED BY %s; DROP ROLE %s"):format(role, role))
  end)

  local function assert_hidden(text)
    assert.is_true(#text > 0)
    assert.not_matches("sesame", text)
  end

  local SPELLINGS = {
    ["before the host"] = function() return ("postgresql://%s:%s@%s"):format(role, ENCODED, address) end,
    ["in the query"] = function() return ("postgresql://%s@%s&password=%s"):format(role, address, ENCODED) end,
    ["under an encoded name"] = function()
      return ("postgresql://%s@%s&pass%%77ord=%s&sslpassword=sesame"):format(role, address, ENCODED)
    end,
  }

  -- Each part notes its own command line and its manager's, and one fails.
  local JOB = [[local rebatch = require "rebatch"
    return rebatch.job { name = "secretive", database = os.getenv "TARGET", steps = {
      { name = "load",
        partition = rebatch.partitions.range { from = 1, to = 2, parts = 2 },
        workers = 2,
        reader = rebatch.readers.list { 1 },
        writer = function(_, ctx)
          os.execute "ps -ww -o args= -p $PPID >>command-lines"
          ctx.db:exec("SELECT 1 / ?", ctx.partition.from - 1)
        end } } }]]

  local function everything_shown(repository, target)
    support.write("job.lua", JOB)
    local shown = {}
    for _, words in ipairs { "run job.lua", "run job.lua --json", "show 1", "show 1 --json", "list --json",
      "report", "metrics", "rejects 1", "abandon 2" } do
      local result = support.run(("REBATCH_REPO=%s TARGET=%s %s %s"):format(support.quote(repository),
        support.quote(target), support.quote(support.rebatch), words))
      assert(result.status == (words:find "^run" and 1 or 0), result.err)
      shown[#shown + 1] = result.out .. result.err
    end
    assert.matches("division by zero", shown[1])
    assert.matches(" worker ", support.read "command-lines")
    return table.concat(shown) .. support.read "command-lines"
  end

  it("of a repository is not stored, printed or put on a worker's command line", function()
    local url = SPELLINGS["before the host"]()
    assert_hidden(everything_shown(url, url))
    assert_hidden(support.run { "pg_dump", "--schema", home.schema, home.url }.out)
  end)

  it("of a step's database is not either", function()
    assert_hidden(everything_shown("repo.db", SPELLINGS["in the query"]()))
    local stored = support.run "sqlite3 repo.db .dump".out
    assert.matches(role, stored)
    assert_hidden(stored)
    assert_hidden(support.run { "pg_dump", "--schema", home.schema, home.url }.out)
  end)

  for place, spell in pairs(SPELLINGS) do
    it(place .. " is used, and left out of the location", function()
      local repo <close> = assert(rebatch.open(spell()))
      assert.equal(("postgresql://%s@%s"):format(role, address), repo.location)
      assert_hidden(tostring(repo))
    end)
  end

  it("is not repeated when the URL is wrong or malformed", function()
    local host = address:match "^[^/]*"
    for _, url in ipairs {
      "ROLE:sesame@HOST/no_such_database",
      "no_such_role:sesame@HOST/postgres",
      "ROLE:open@sesame@HOST/postgres",
      "ROLE:sesame/sesame@HOST/postgres",
      "ROLE:sesame%zz@HOST/postgres",
      "ROLE:sesame@[HOST/postgres",
      "HOST?password=sesame@sesame",
      "HOST/postgres?password=open&sesame",
      "HOST/postgres?passwrod=sesame",
    } do
      local repo, err = rebatch.open("postgresql://" .. url:gsub("%u+", { ROLE = role, HOST = host }))
      assert.is_nil(repo)
      assert.equal("bad_repository", err.code)
      assert.matches("URL", tostring(err))
      assert_hidden(tostring(err))
    end
  end)
end)

local database = require "rebatch.db"
local mysql = require "spec.mysql.support"
local rebatch = require "rebatch"
local support = require "spec.support"

mysql.describe("a connection to MySQL", function()
  local home = mysql.in_scratch_database()
  local ENCODED = "sesame%40%2Fsesame"
  local user, address, url

  before_each(function()
    user, address = mysql.unique_name(), home.url:match "@(.*)"
    url = ("mysql://%s:%s@%s"):format(user, ENCODED, address)
    home.sql(("CREATE USER %s IDENTIFIED BY 'sesame@/sesame'; GRANT SELECT ON %s.* TO %s")
      :format(user, home.name, user))
  end)
  after_each(function() mysql.client(mysql.server_url, "DROP USER " .. user) end)

  local function assert_hidden(text)
    assert.is_true(#text > 0)
    assert.not_matches("sesame", text)
  end

  local function refusal(location)
    local ok, err = pcall(database.connect_to_source, location)
    assert.is_false(ok)
    return tostring(err)
  end

  -- Each part notes its own command line, and one fails.
  local JOB = [[local rebatch = require "rebatch"
    return rebatch.job { name = "secretive", database = os.getenv "TARGET", steps = {
      { name = "load",
        partition = rebatch.partitions.range { from = 1, to = 2, parts = 2 },
        workers = 2,
        reader = rebatch.readers.sql { database = os.getenv "TARGET", query = "SELECT 1 AS id", key = "id" },
        writer = function(_, ctx)
          os.execute "ps -ww -o args= -p $PPID >>command-lines"
          ctx:ledger "parts":put(ctx.partition.from, true)
          ctx.db:exec(ctx.partition.from == 1 and "SELECT 1" or "SELECT nonsense")
        end } } }]]

  it("stores and prints no password, and puts none on a worker's command line", function()
    home.sql(("GRANT ALL ON %s.* TO %s"):format(home.name, user))
    support.write("job.lua", JOB)
    local shown = {}
    for _, words in ipairs { "run job.lua", "run job.lua --json", "show 1", "show 1 --json", "list --json", "report",
      "ledger", "abandon 2", 'list --repo "$TARGET"', 'run "$TARGET"' } do
      local result = support.run(("export REBATCH_REPO=repo.db TARGET=%s; %s %s"):format(support.quote(url),
        support.quote(support.rebatch), words))
      shown[#shown + 1] = result.out .. result.err
    end
    assert.matches("Unknown column 'nonsense'", shown[1])
    assert.matches(" worker ", support.read "command-lines")
    local stored = support.run "sqlite3 repo.db .dump".out .. home.sql "SELECT * FROM rebatch_checkpoint"
    assert.matches(("mysql://%s@%s"):format(user, address), stored, 1, true)
    assert_hidden(table.concat(shown) .. support.read "command-lines" .. stored)
  end)

  it("does not repeat the password when the URL is wrong or malformed", function()
    for _, wrong in ipairs {
      "USER:sesame@HOST/no_such_database", "USER:sesame@HOST", "USER:open@sesame@HOST/shop", "USER:sesame%zz@HOST/shop",
      "USER:sesame/sesame@HOST/shop", "HOST/sesame@HOST/shop", "USER:open?sesame@HOST/shop", "USER:sesame@[HOST/shop",
      "HOST/shop?password=sesame", "HOST/shop?ssl-mode=sesame", "USER:sesame%00@HOST/shop",
    } do
      local message = refusal("mysql://" .. wrong:gsub("%u+", { USER = user, HOST = address:match "^[^/]*" }))
      assert.matches("URL", message)
      assert_hidden(message)
    end
  end)

  it("takes the password from $MYSQL_PWD or ~/.my.cnf, and the port even for localhost", function()
    support.write("ask.lua", ('print(require "rebatch.db".connect_to_source "mariadb://%s@%s":value "SELECT 7")')
      :format(user, address:gsub("127.0.0.1", "localhost")))
    assert.equal("7\n", support.run { "env", "MYSQL_PWD=sesame@/sesame", "HOME=.", support.lua, "ask.lua" }.out)
    support.write(".my.cnf", '[client]\npassword = "sesame@/sesame"\n')
    assert.equal("7\n", support.run(('env -u MYSQL_PWD HOME="$PWD" %s ask.lua'):format(support.quote(support.lua))).out)
  end)

  it("reads a view with no right but SELECT, and makes no table", function()
    home.sql "CREATE TABLE t (id INT); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT * FROM t"
    assert.same({ { id = 1 } }, (rebatch.preview(rebatch.readers.sql { database = url, query = "SELECT * FROM v",
      key = "id" })))
    assert.equal("t\nv", home.sql "SHOW TABLES")
  end)

  it("uses TLS where the server has it, and checks the certificate if asked to", function()
    for _, name in ipairs { "right", "wrong" } do
      assert.equal(0, support.run(("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj"
        .. " /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1 -keyout %s.key -out %s.pem"):format(name, name)).status)
    end
    local here = require("lfs").currentdir()
    local server = mysql.own_server("ssl-cert=" .. here .. "/right.pem", "ssl-key=" .. here .. "/right.key")
    finally(server.remove)
    local function is_encrypted(options)
      local db <close> = database.connect_to_source(server.url .. options)
      return db:row("SHOW SESSION STATUS LIKE 'Ssl_cipher'").Value ~= ""
    end
    assert.same({ true, true, false }, { is_encrypted "", is_encrypted "?ssl-mode=VERIFY_IDENTITY&ssl-ca=right.pem",
      is_encrypted "?ssl-mode=DISABLED" })
    assert.matches("SSL", refusal(server.url .. "?ssl-ca=wrong.pem"))
    assert.matches("SSL", refusal(server.url .. "?ssl-mode=VERIFY_IDENTITY"))
    support.write(".my.cnf", "[client]\nssl-verify-server-cert = 0\n")
    support.write("ask.lua", 'require "rebatch.db".connect_to_source(arg[1])')
    assert.matches("option file", support.run { "env", "HOME=" .. here, support.lua, "ask.lua",
      server.url .. "?ssl-mode=VERIFY_IDENTITY" }.err)
    if mysql.is_mariadb() and home.sql "SELECT @@have_ssl" ~= "YES" then
      assert.matches("TLS", refusal(url .. "?ssl-mode=REQUIRED"))
      assert.matches("SSL", refusal(url .. "?ssl-ca=right.pem"))
    end
  end)
end)

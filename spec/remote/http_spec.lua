local cli = require "spec.cli.helper"
local http = require "spec.http.support"
local rebatch = require "rebatch"
local remote = require "spec.remote.support"
local support = require "spec.support"

http.describe("a file on a web server", function(service)
  remote.hurry()

  local ROWS = 8000
  local TEXT = remote.csv(ROWS)
  local SERVERS = { "ranges,tags", "ranges", "tags", "plain", "chunked", "unframed", "ranges,tags,weak,dated",
    "ranges,tags,unmarked" }

  before_each(function() support.write("a.csv", TEXT) end)

  local function url(traits, name)
    return ("%s/files/%s/%s"):format(service.url, traits, name or "a.csv")
  end

  local function copying(traits, bad, name)
    return remote.copying(rebatch.readers.csv { path = url(traits, name) }, bad)
  end

  -- Where each reply since the last call started.
  local function starts()
    local list = {}
    for from in support.read "served":gmatch "(%d+) %d+" do
      list[#list + 1] = tonumber(from)
    end
    os.remove "served"
    return list
  end

  local function assert_whole(text, err)
    assert.is_nil(err and err.message)
    assert.is_true(text == TEXT)
  end

  for _, traits in ipairs(SERVERS) do
    it(("is read whole through cut replies, failures and a restart (%s)"):format(traits), function()
      local attempt = copying(traits, 7500)
      support.write("acts", "503 cut 500")
      assert.matches("not yet", select(2, attempt()).message)
      support.write("acts", "whole 500 cut")
      assert_whole(attempt())
    end)

    it(("is input_changed if it is replaced between two replies (%s)"):format(traits), function()
      support.write("other", remote.csv(ROWS, "wxyz"))
      support.write("acts", "cut swap")
      local text, err = copying(traits)()
      assert.equal("input_changed", err.kind)
      cli.lacks(text, "wxyz")
    end)
  end

  it("goes on at the byte where its connection was lost", function()
    support.write("acts", "whole cut")
    assert_whole(copying "ranges,tags" ())
    assert.same({ 0, 131072, 131072 + (#TEXT - 131072) // 2 }, starts())
  end)

  it("is fetched from the first uncommitted record at a restart", function()
    local attempt = copying("ranges,tags", 7500)
    attempt()
    starts()
    assert_whole(attempt())
    assert.same({ 0, #remote.csv(7000) }, starts())
  end)

  it("resumes if only its uncommitted part has changed, as a local file does", function()
    local attempt = copying("ranges,tags", 7500)
    attempt()
    support.write("a.csv", (TEXT:gsub("^id,text\n1,a", "id,text\n1,b")))
    assert.equal("input_changed", select(2, attempt()).kind)
    support.write("a.csv", TEXT .. "8001,more\n")
    assert.is_true(attempt() == TEXT .. "8001,more\n")
  end)

  it("is not taken for empty if its server refuses a range that is too long", function()
    support.write("a.csv", remote.csv(3))
    assert.equal(remote.csv(3), (copying "ranges,tags,strict" ()))
  end)

  it("is input_changed if a second reply from the top differs, whatever its date says", function()
    support.write("other", remote.csv(ROWS, "wxyz"))
    support.write("acts", "cut swap")
    assert.equal("input_changed", select(2, copying "dated" ()).kind)
  end)

  it("is not taken for another query's file of the same size and time", function()
    support.write("a.csv", "id\n1\n")
    support.write("b.csv", "id\n2\n")
    for _, file in ipairs { "a.csv", "b.csv" } do
      cli.expect(0, "load", url("ranges,dated", "t.csv?file=" .. file), "--into", "shop.db", "--key", "id")
    end
    assert.equal("1\n2", cli.sql("shop.db", "SELECT id FROM t"))
  end)

  it("is asked for as it is stored, and refused in an encoding that cannot be unpacked", function()
    cli.has(select(2, copying "brotli" ()).message, "Content-Encoding")
    cli.has(support.read "asked", "Accept-Encoding: identity")
  end)

  it("is unavailable if no try gets further", function()
    support.write("acts", ("cut "):rep(9))
    local _, err = copying "tags" ()
    assert.equal("unavailable", err.kind)
    cli.has(err.message, "cannot read " .. url "tags", "cut its reply short")
  end)

  it("says that there is no such file", function()
    local _, err = copying("plain", nil, "b.csv")()
    assert.equal("io", err.kind)
    cli.has(err.message, "b.csv", "404")
  end)

  for _, traits in ipairs { "ranges,tags", "chunked" } do
    it(("may be empty (%s)"):format(traits), function()
      support.write("a.csv", "")
      assert.same({}, { table.unpack((assert(rebatch.preview(rebatch.readers.lines { path = url(traits) })))) })
    end)

    for name, command in pairs { ["a.gz"] = "gzip -c a.csv >a.gz", ["a.zip"] = "zip -q0 a.zip a.csv" } do
      it(("is unpacked, and resumes (%s, %s)"):format(name, traits), function()
        support.run(command)
        local attempt = remote.copying(rebatch.readers.file { path = url(traits, name) }, 7500)
        assert.matches("not yet", select(2, attempt()).message)
        assert_whole(attempt())
      end)
    end
  end

  it("is found through a redirect", function()
    assert_whole(remote.copying(rebatch.readers.csv { path = service.url .. "/go?to=" .. url "ranges,tags" })())
  end)

  it("is refused at a circle of redirects", function()
    cli.has(select(2, remote.copying(rebatch.readers.csv { path = service.url .. "/circle" })()).message, "redirects")
  end)

  it("is loaded by the command, which neither stores nor prints a query", function()
    support.write("b.jsonl", '{"id":1}\n{"id":2}\n')
    local words = { "load", url("ranges,tags", "b.jsonl?key=hush/hush"), "--into", "shop.db" }
    local first, second = cli.expect(0, table.unpack(words)), cli.expect(0, table.unpack(words))
    assert.equal("1\n2", cli.sql("shop.db", "SELECT id FROM b"))
    cli.has(support.read "asked", "?key=hush/hush ")
    cli.has(second.out, "b.jsonl?***: passed over")
    cli.lacks(first.out .. first.err .. cli.sql("shop.db", ".dump"), "hush")
  end)

  it("keeps a query out of a job's errors, rejects and state", function()
    support.write("a.csv", TEXT .. "1,2,3\n")
    local _, err = copying("ranges,tags", nil, "a.csv?key=hush")()
    assert.equal("parse", err.kind)
    cli.has(err.message, "a.csv?***")
    cli.lacks(err.message .. cli.sql("repo.db", ".dump"), "hush")
  end)

  it("takes a login from a netrc file, and refuses one in the URL", function()
    support.write("netrc", "machine 127.0.0.1 login ann password hush\n")
    local result = support.run { "env", "NETRC=netrc", support.rebatch, "load", url "tags", "--into", "shop.db" }
    assert.equal(0, result.status, result.err)
    cli.has(support.read "asked", "Authorization: Basic YW5uOmh1c2g=")
    local _, err = remote.copying(rebatch.readers.csv { path = url "tags":gsub("//", "//ann:hush@") })()
    cli.has(err.message, "~/.netrc")
    cli.lacks(err.message .. cli.sql("repo.db", ".dump"), "hush")
  end)

  it("must have a certificate that is trusted", function()
    assert.equal(0, support.run [[openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
      -subj /CN=spec -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out own.pem]].status)
    support.write("b.csv", "HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nid\n1\n")
    local server = support.spawn "openssl s_server -accept 127.0.0.1:0 -cert own.pem -key key.pem -HTTP"
    finally(function()
      server.signal "KILL"
      server.wait()
    end)
    local port = support.wait_for("the port", function() return server.read_line():match "^ACCEPT .*:(%d+)" end)
    local words = { "load", ("https://127.0.0.1:%s/b.csv"):format(port), "--into", "shop.db" }
    cli.has(cli.expect(1, table.unpack(words)).err, "certificate")
    assert.equal(0, support.run { "env", "SSL_CERT_FILE=own.pem", support.rebatch, table.unpack(words) }.status)
    assert.equal("1", cli.sql("shop.db", "SELECT id FROM b"))
  end)

  it("is given up at a signal, if its server is silent", function()
    support.write("job.lua", ([[local rebatch = require "rebatch"
      return rebatch.job { name = "j", steps = { { name = "s", writer = print,
        reader = rebatch.readers.lines { path = %q } } } }]]):format(service.url .. "/play/a?acts=hang"))
    local process = support.spawn { support.rebatch, "run", "job.lua", "--repo", "repo.db" }
    support.wait_for("the request", function() return service.asked().a end)
    process.signal "TERM"
    cli.has(process.wait().err, "fallen silent")
  end)

  it("cannot be written", function()
    cli.sql("shop.db", "CREATE TABLE t (id INTEGER PRIMARY KEY)")
    cli.has(cli.expect(1, "export", "shop.db", "--table", "t", "--to", url "tags").err, "only read")
  end)

  it("may be a workbook, even without ranges", function()
    if not require("rebatch.modules").find "xlsx" then
      return pending "needs the xlsx module"
    end
    cli.sql("shop.db", "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    cli.expect(0, "export", "shop.db", "--table", "t", "--to", "b.xlsx")
    cli.expect(0, "load", url("chunked", "b.xlsx"), "--into", "shop.db")
    assert.equal("1\n2", cli.sql("shop.db", "SELECT id FROM b"))
  end)

  it("has a bucket's own host at Amazon, unless a dot would spoil the certificate", function()
    local bucket_url = require("rebatch.stores.aws").bucket_url
    assert.equal("https://a-b.s3.eu-west-1.amazonaws.com", bucket_url("a-b", { region = "eu-west-1" }))
    assert.equal("https://s3.eu-west-1.amazonaws.com/a.b", bucket_url("a.b", { region = "eu-west-1" }))
  end)

  it("is not taken for written by a server that answers 200 to anything", function()
    support.write("job.lua", [[local rebatch = require "rebatch"
      require("rebatch.stores.transfer").delays = { 0 }
      return rebatch.job { name = "j", steps = { { name = "s", reader = rebatch.readers.list { "a" },
        writer = rebatch.writers.lines { path = "s3://bucket/a" } } } }]])
    local result = support.run { "env", "AWS_ENDPOINT_URL_S3=" .. service.url .. "/play", "AWS_ACCESS_KEY_ID=made-up",
      "AWS_SECRET_ACCESS_KEY=made-up", "REBATCH_STAGING=staging", support.rebatch, "run", "job.lua", "--repo", "r.db" }
    assert.equal(1, result.status)
    cli.has(result.err, "does not confirm")
  end)

  for _, target in ipairs { "s3://bucket/a.csv", "sftp://ann@127.0.0.1:PORT/a.csv" } do
    it(("is not written by a crash test (%s)"):format(target:match "%w+"), function()
      support.run "mkdir fixture"
      support.write("job.lua", ([[local rebatch = require "rebatch"
        return rebatch.job { name = "j", steps = { { name = "s", reader = rebatch.readers.list { "a" },
          writer = rebatch.writers.lines { path = %q } } } }]]):format(target:gsub("PORT", service.url:match "%d+$")))
      local result = support.run { "env", "AWS_ENDPOINT_URL_S3=" .. url("tags", ""), "AWS_ACCESS_KEY_ID=made-up",
        support.rebatch, "crashtest", "job.lua", "--fixture", "fixture" }
      assert.not_equal(0, result.status)
      cli.has(result.err, "the crash test would change it for real")
      assert.is_false(support.exists "asked")
    end)
  end
end)

local cli = require "spec.cli.helper"
local jobs = require "spec.support.jobs"
local paths = require "rebatch.files.paths"
local rebatch = require "rebatch"
local remote = require "spec.remote.support"
local support = require "spec.support"

local run = remote.run

remote.each("reading", function(place)
  local TEXT = remote.csv(60000)

  local function write_job(url)
    support.write("job.lua", ([[local rebatch = require "rebatch"
      return rebatch.job { name = "j", steps = { { name = "s", reader = rebatch.readers.lines { path = %q },
        processor = function(line) return line:find "^59500," and os.remove "die" and os.exit(9) or line end,
        chunk = 1000, writer = rebatch.writers.lines { path = "out" } } } }]]):format(url))
  end

  local function run_job(setting)
    return support.run { "env", setting, support.rebatch, "run", "job.lua", "--repo", "repo.db", "--recover" }
  end

  it("fetches only the rest after a crash", function()
    local text = remote.csv(60000, ("abcd"):rep(5))
    place.put("a.csv", text)
    local relay <close> = remote.relay(place.port, "cut", "down", "never")
    local url, setting = place.through(relay)
    write_job(url .. "/a.csv")
    support.write("die", "")
    assert.equal(9, run_job(setting).status)
    local before = relay.total_above(#remote.csv(59500, ("abcd"):rep(5)))
    assert.equal(0, run_job(setting).status)
    assert.is_true(support.read "out" == text)
    local total = relay.total_above(before + #text - #remote.csv(59000, ("abcd"):rep(5))) - before
    assert.is_true(total < #text / 4, total)
  end)

  it("goes on at its byte after a lost connection", function()
    place.put("a.csv", TEXT)
    local relay <close> = remote.relay(place.port, "cut", "down", #TEXT * 3 // 4)
    local url, setting = place.through(relay)
    write_job(url .. "/a.csv")
    local result = run_job(setting)
    assert.equal(0, result.status, result.err)
    assert.is_true(support.read "out" == TEXT)
    repeat until assert(relay.read_line()) == "now"
    relay.read_line()
    assert.is_true(tonumber(relay.read_line()) < #TEXT * 1.5)
  end)

  it("is input_changed if the file is replaced meanwhile", function()
    place.put("a.csv", TEXT)
    local err = jobs.failure(run { reader = rebatch.readers.csv { path = place.url .. "/a.csv" },
      processor = function(row) return row.id == "1" and place.put("a.csv", remote.csv(60000, "wxyz")) or nil end,
      writer = function() end })
    assert.equal("input_changed", err.kind)
  end)

  it("is input_changed if the committed part differs at a restart", function()
    place.put("a.csv", remote.csv(3000))
    local attempt = remote.copying(rebatch.readers.csv { path = place.url .. "/a.csv" }, 2500)
    attempt()
    place.put("a.csv", remote.csv(3000, "wxyz"))
    assert.equal("input_changed", select(2, attempt()).kind)
  end)

  it("takes a zip file, an empty file and an odd name", function()
    support.write("a.csv", TEXT)
    support.run "zip -q0 a.zip a.csv"
    place.put("ä +%41&#\".zip", support.read "a.zip")
    place.put("empty", "")
    assert.is_true(remote.copying(rebatch.readers.file { path = place.url .. "/ä +%41&#\".zip" })() == TEXT)
    assert.equal(0, #assert(rebatch.preview(rebatch.readers.lines { path = place.url .. "/empty" })))
  end)

  it("names a file that is not there", function()
    local _, err = remote.copying(rebatch.readers.csv { path = place.url .. "/a.csv" })()
    assert.equal("io", err.kind)
    cli.has(err.message, "cannot read " .. place.url .. "/a.csv")
  end)

  it("matches patterns as a shell does", function()
    for _, file in ipairs { "b.csv", "B +.csv", ".c.csv", "d.txt", "e.csv/f.csv", "g/h.csv", "g/i/j.csv",
      "k[1].csv" } do
      place.put(file, "x")
    end
    for pattern, expected in pairs {
      ["*.csv"] = "B +.csv|b.csv|k[1].csv", ["*/*.csv"] = "e.csv/f.csv|g/h.csv", ["?/i/j.csv"] = "g/i/j.csv",
      ["[bd].*"] = "b.csv|d.txt", ["k\\[1].csv"] = "k[1].csv", ["none/*"] = "", ["g"] = "", ["B *"] = "B +.csv",
    } do
      local found = table.concat(paths.matching(place.url .. "/" .. pattern), "|")
      assert.equal(expected, (found:gsub(place.url:gsub("%p", "%%%0") .. "/", "")), pattern)
    end
  end)

  it("reads the files of a glob in turn", function()
    place.put("1.csv", "id,text\n1,a\n")
    place.put("2.csv", "id,text\n2,b\n")
    assert.equal("id,text\n1,a\n2,b\n", (remote.copying(rebatch.readers.files { glob = place.url .. "/*.csv",
      reader = function(path) return rebatch.readers.csv { path = path } end })()))
  end)
end)

local function load_with(url, ...)
  local words = { "env", ... }
  table.move({ support.rebatch, "load", url, "--into", "shop.db" }, 1, 5, #words + 1, words)
  return support.run(words)
end

remote.each("S3", function(place)
  it("lists more than a page", function()
    assert(support.run { "curl", "-K", "curlrc", "-X", "PUT", "-d", "", "-H",
      "x-amz-content-sha256: " .. require("rebatch.core").sha256 "",
      ("%s/%s/[0001-1005].csv"):format(os.getenv "REBATCH_TEST_S3", place.url:match "[^/]*$") }.status == 0)
    local found = paths.matching(place.url .. "/*.csv")
    assert.same({ 1005, place.url .. "/0001.csv", place.url .. "/1005.csv" }, { #found, found[1], found[#found] })
  end)

  it("takes credentials from a profile, and says what is wrong with others", function()
    place.put("a.csv", "id\n1\n")
    local url = place.url .. "/a.csv"
    cli.has(load_with(url, "AWS_ACCESS_KEY_ID=").err, "set AWS_ACCESS_KEY_ID")
    local wrong = load_with(url, "AWS_SECRET_ACCESS_KEY=hush").err
    cli.has(wrong, "403", "check the credentials")
    cli.lacks(wrong, "hush")
    support.write("credentials", ("[shop]\r\naws_access_key_id = %s\r\naws_secret_access_key=%s\r\n[default]\r\n"
      .. "aws_access_key_id = other\r\n"):format(os.getenv "AWS_ACCESS_KEY_ID", os.getenv "AWS_SECRET_ACCESS_KEY"))
    assert.equal(0, load_with(url, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_PROFILE=shop",
      "AWS_SHARED_CREDENTIALS_FILE=credentials").status)
  end)
end, { "s3" })

remote.each("SFTP", function(place)
  it("refuses an unknown or changed host key, and names a refused login", function()
    place.put("a.csv", "id\n1\n")
    local url = place.url .. "/a.csv"
    support.run { "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "other" }
    support.write("changed", ("[127.0.0.1]:%s %s"):format(place.port, support.read "other.pub"))
    for _, file in ipairs { "missing", "changed" } do
      cli.has(load_with(url, "REBATCH_SSH_KNOWN_HOSTS=" .. file).err, "host key that is unknown or has changed")
    end
    cli.has(load_with(url, "REBATCH_SSH_KEY=other").err, "refuses the login")
    assert.equal(0, load_with(url).status)
  end)

  it("takes no lost connection for a missing folder", function()
    for _, file in ipairs { "a/x/1", "b/y/2", "c/y/3", "d/x/4", "e/x/5", "f/x/6" } do
      place.put(file, "line\n")
    end
    support.write("job.lua", [[local paths = require "rebatch.files.paths"
      print(#paths.matching(os.getenv "URL" .. "/*/x/*"))
      os.exit(0)]])
    for bytes = 4000, 7000, 500 do
      local relay <close> = remote.relay(place.port, "cut", "up", bytes)
      local url, setting = place.through(relay)
      local result = support.run { "env", setting, "URL=" .. url, support.rebatch, "run", "job.lua" }
      assert.equal("4\n", result.out, result.err)
    end
  end)

  it("takes no lost connection for a changed file", function()
    place.put("a", "line\n")
    support.write("job.lua", [[local stores, url = require "rebatch.stores", os.getenv "URL" .. "/a"
      local stamp = stores.stat(url)
      for _ = 1, 10 do
        assert(stores.stat(url) == stamp)
      end
      os.exit(0)]])
    for bytes = 4000, 4480, 120 do
      local relay <close> = remote.relay(place.port, "cut", "up", bytes)
      local url, setting = place.through(relay)
      local result = support.run { "env", setting, "URL=" .. url, support.rebatch, "run", "job.lua" }
      assert.equal(0, result.status, result.err)
    end
  end)

  it("takes no file for one of the same name, size and time in another folder", function()
    for folder, text in pairs { east = "id\n1\n", west = "id\n2\n" } do
      place.put(folder .. "/a.csv", text)
      assert(require("lfs").touch(("%s/%s/a.csv"):format(place.folder, folder), 1e9))
    end
    cli.expect(0, "load", place.url .. "/east/a.csv", "--into", "shop.db", "--key", "id")
    cli.expect(0, "load", place.url .. "/west/a.csv", "--into", "shop.db", "--key", "id")
    assert.equal("1\n2", cli.sql("shop.db", "SELECT id FROM a"))
  end)
end, { "sftp" })

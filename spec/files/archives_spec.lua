-- What is particular to the codecs of rebatch.archive. codecs_spec.lua has what all codecs share.

local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local function sh(script)
  local result = support.run(script)
  assert.equal(0, result.status, result.err)
  return result.out
end

local function zip_of(members, flags)
  local names = {}
  for name, text in pairs(members) do
    sh { "mkdir", "-p", name:match "^(.*)/" or "." }
    names[#names + 1] = support.write(name, text)
  end
  table.sort(names)
  return sh(("zip -q %s z.zip %s && cat z.zip && rm z.zip"):format(flags or "", support.command(names)))
end

local function lines(bytes, options)
  return files.read("lines", bytes, options)
end

files.describe_with("archive", "a zip archive", function()
  local MANY = { ["README.txt"] = "hello\n", ["data/Orders.CSV"] = "o\n", ["__MACOSX/data/._Orders.CSV"] = "\0" }

  it("gives its only file, whatever a Mac has added", function()
    assert.same({ "a" }, lines(zip_of { ["d/a.txt"] = "a\n", ["d/.DS_Store"] = "x", ["__MACOSX/d/._a.txt"] = "x" }))
    assert.same({ "a" }, lines(sh "rm d/.DS_Store; zip -qr - d | cat"))
  end)

  it("gives the file that `member` names", function()
    local archive = zip_of(MANY)
    for _, member in ipairs { "*.csv", "orders.csv", "data/Orders.CSV", "data/*" } do
      assert.same({ "o" }, lines(archive, { member = member }))
    end
    local alike = zip_of { ["a[1].txt"] = "exact\n", ["a1.txt"] = "alike\n" }
    assert.same({ "exact" }, lines(alike, { member = "a[1].txt" }))
  end)

  it("may have names that are marked as UTF-8", function()
    local marked = zip_of { ["März.txt"] = "m\n", ["b.txt"] = "b\n" }
      :gsub("(PK\3\4...).", "%1\8"):gsub("(PK\1\2.....).", "%1\8")
    assert.same({ "m" }, lines(marked, { member = "März.txt" }))
  end)

  it("lists its files unless exactly one fits", function()
    local archive = zip_of(MANY)
    files.refuses("lines", archive, {}, "io", '2 files to choose from: "README.txt", "data/Orders.CSV"', "`member`")
    files.refuses("lines", archive, { member = "*.xml" }, "io", 'no member like "*.xml"', '"README.txt"')
    files.refuses("lines", "PK\5\6" .. ("\0"):rep(18), {}, "io", "zip")
  end)

  it("is refused if another was joined to it", function()
    files.refuses("lines", zip_of { a = "a\n" } .. zip_of { a = "b\n" }, {}, "io", "were joined")
  end)

  it("is not written, whatever the name", function()
    local step = { reader = rebatch.readers.list { "a" }, writer = rebatch.writers.lines { path = "out.zip" } }
    assert.matches("written unpacked", assert(files.run(step)).warnings[1])
  end)

  it("commits nothing if only its checksum is wrong", function()
    support.write("in", (zip_of({ a = ("line\n"):rep(50000) .. "last\n" }, "-0"):gsub("last", "lost")))
    local writer, kept = files.collector()
    files.fails({ chunk = 10, reader = rebatch.readers.lines { path = "in" }, writer = writer }, "io", "damaged", "CRC")
    assert.same({}, kept)
  end)

  it("says so if it has a password, holds a packed file, or is a pipe", function()
    files.refuses("lines", zip_of({ a = "a\n" }, "-P secret"), {}, "io", "password")
    files.refuses("lines", zip_of { a = files.gzip "a\n" }, {}, "parse", "gzip file within")
    support.write("in", zip_of { a = "a\n" })
    local script = [[local rebatch = require "rebatch"
      print(select(2, pcall(rebatch.preview, rebatch.readers.lines { path = "/dev/stdin" })))]]
    assert.matches("save it to a file", sh("cat in | " .. support.command { support.lua, "-e", script }))
  end)
end)

files.describe_with("archive", "a packed file", function()
  local function verify(options)
    options.path = "in"
    return { reader = rebatch.readers.lines(options), writer = function() rebatch.raise("planted", "reached") end }
  end

  it("that unpacks without end is refused, unless `max_expansion` allows it", function()
    local piece = sh "yes | head -c 8000000 | zstd"
    support.write("in", piece:rep(5000)) -- 40 GB
    files.fails(verify {}, "io", "over 500 times its size", "`max_expansion`")
    support.write("in", piece:rep(10))
    files.fails(verify { max_expansion = 100000 }, "planted")
    support.write("in", sh "yes | head -c 150000000 | zip -q -1 - - | cat")
    files.fails(verify { max_expansion = 50 }, "io", "over 50 times its size")
  end)

  it("is refused if it would take too much memory", function()
    files.refuses("lines", sh "echo a | zstd --long=30", {}, "io", "over 128 MiB", "unpack it with zstd")
    files.refuses("lines", sh "echo a | xz --lzma2=preset=0,dict=200MiB", {}, "io", "over 128 MiB")
  end)

  it("is damaged if other bytes follow it", function()
    for _, tool in ipairs { "zstd", "bzip2", "xz" } do
      files.refuses("lines", sh("echo a | " .. tool) .. "a row that was appended\n", {}, "io", "damaged " .. tool)
    end
  end)

  it("is written as zstd, even with no items", function()
    assert(files.run { reader = rebatch.readers.list {}, writer = rebatch.writers.lines { path = "out.zst" } })
    assert.equal("", sh "zstd -t out.zst && zstd -dc out.zst")
    assert.same({}, lines(support.read "out.zst"))
  end)
end)

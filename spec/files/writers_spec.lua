local core = require "rebatch.core"
local files = require "spec.files.support"
local lfs = require "lfs"
local rebatch = require "rebatch"
local support = require "spec.support"

local writers = rebatch.writers

local function step_of(items, writer, processor)
  return { chunk = 2, reader = rebatch.readers.list(items), processor = processor, writer = writer }
end

local function written(format, items, options)
  files.reset()
  options = options or {}
  options.path = "out"
  assert(files.run(step_of(items, writers[format](options))))
  return support.read "out"
end

describe("writers.csv", function()
  files.in_scratch_folder()

  it("quotes only where it must", function()
    local items = { { a = 'x"y', b = "1,2" }, { a = 0.1, b = false }, { a = " x", b = rebatch.null }, {} }
    assert.equal('a,b\n"x""y","1,2"\n0.1,false\n" x",\n"",\n', written("csv", items))
    assert.equal("1,2;-3\r\n", written("csv", { { b = "1,2", a = -3, c = 0 } },
      { columns = { "b", "a" }, header = false, delimiter = ";", line_end = "\r\n" }))
    assert.equal("1,2\n", written("csv", { { 1, 2 } }))
  end)

  it("keeps text from being taken for a formula when asked", function()
    local items = { { a = "=1+1", b = -1 }, { a = "@x", b = " -x" }, { a = "+1", b = "a;=b" } }
    assert.equal("a,b\n'=1+1,-1\n'@x,\"' -x\"\n'+1,\"a;=b\"\n", written("csv", items, { spreadsheet = true }))
    assert.equal("a,b\n=1+1,-1\n", written("csv", { items[1] }))
  end)

  it("takes the reader's order, with columns that start empty and without those that were dropped", function()
    local reader = rebatch.readers.csv { path = support.write("in", "z,late,secret,a\n1,,s,2\n3,x,s,4\n"),
      columns = { z = "integer", late = "string", secret = "string", a = "integer" } }
    assert(files.run { chunk = 1, reader = reader, writer = writers.csv { path = "out" }, processor = function(row)
      row.secret, row.added = nil, row.z + row.a
      return row
    end })
    assert.equal("z,late,a,added\n1,,2,3\n3,x,4,7\n", support.read "out")
  end)

  it("keeps a query's column that is NULL in the first rows", function()
    local reader = rebatch.readers.sql { query = "SELECT 1 AS z, NULL AS a UNION SELECT 2, 'x'", key = "z" }
    assert(files.run { chunk = 1, reader = reader, writer = writers.csv { path = "out" } })
    assert.equal("z,a\n1,\n2,x\n", support.read "out")
  end)

  it("tells such a column from one that the processor dropped", function()
    local query = "SELECT 1 AS z, NULL AS a, 's' AS secret UNION SELECT 2, 'x', 's'"
    assert(files.run { chunk = 1, reader = rebatch.readers.sql { query = query, key = "z" },
      writer = writers.csv { path = "out" }, processor = function(row)
        row.secret = nil
        return row
      end })
    assert.equal("z,a\n1,\n2,x\n", support.read "out")
  end)

  it("refuses what it would lose", function()
    files.fails(step_of({ { a = 1 }, { a = 2 }, { b = 3 } }, writers.csv { path = "out" }), "encoding", '"b"')
    files.reset()
    files.fails(step_of({ { a = {} } }, writers.csv { path = "out" }), "encoding", 'column "a"')
  end)
end)

describe("writers.jsonl and writers.lines", function()
  files.in_scratch_folder()

  it("order keys by name, or as the columns say", function()
    local items = { { b = 1, a = { 1.0, rebatch.null }, ab = "\1" } }
    assert.equal('{"a":[1.0,null],"ab":"\\u0001","b":1}\n', written("jsonl", items))
    assert.equal('{"b":1,"ab":"\\u0001"}\n', written("jsonl", items, { columns = { "b", "none", "ab" } }))
  end)

  it("refuse what JSON cannot hold, naming the field", function()
    local loop = {}
    loop.v = loop
    for _, value in ipairs { 0 / 0, math.huge, "\xFF", print, { 1, nil, 3 }, { 1, x = 2 }, loop } do
      files.reset()
      files.fails(step_of({ { v = value } }, writers.jsonl { path = "out" }), "encoding", 'field "v"')
      assert.equal(1, #files.read("jsonl", core.encode_json { v = value }))
    end
  end)

  it("write strings and numbers as lines, and nothing else", function()
    assert.equal("top\na\n\n0.30000000000000004\n", written("lines", { "a", "", 0.1 + 0.2 }, { header = "top" }))
    files.reset()
    files.fails(step_of({ {} }, writers.lines { path = "out" }), "encoding", "a table")
  end)
end)

describe("a file writer", function()
  files.in_scratch_folder()

  local LETTERS = { "a", "b", "c", "d", "e" }

  local function interrupted(options)
    local step = step_of(LETTERS, writers.lines(options or { path = "out" }), files.fail_at(3))
    files.fails(step, "planted")
    return step, core.glob(".*.staging")[1]
  end

  it("leaves the old file until the new one is whole, and keeps its permissions", function()
    support.write("out", "old")
    support.run { "chmod", "640", "out" }
    local step = interrupted()
    assert.equal("old", support.read "out")
    assert(files.run(step))
    assert.same({ out = "a\nb\nc\nd\ne\n" }, files.contents ".")
    assert.equal("rw-r-----", lfs.attributes("out", "permissions"))
  end)

  it("gives each gzipped part its header, footer and totals", function()
    assert(files.run(step_of(files.numbered(5), writers.csv {
      path = "p{part}.csv.gz", max_items = 3, columns = { "id" }, totals = { "id" },
      footer = function(part) return { "end", part.number, part.count, part.totals.id } end,
    })))
    assert.same({ "p1.csv.gz", "p2.csv.gz" }, core.glob "*")
    assert.equal("id\n1\n2\n3\nend,1,3,6\n", files.gunzip "p1.csv.gz")
    assert.equal("id\n4\n5\nend,2,2,9\n", files.gunzip "p2.csv.gz")
  end)

  it("makes one file of no items, and no empty part after a full one", function()
    assert.equal("a\n", written("csv", {}, { columns = { "a" } }))
    files.reset()
    assert(files.run(step_of({ "a", "b" }, writers.lines { path = "out{part}", max_items = 2 })))
    assert.same({ "out1" }, core.glob "out?")
  end)

  it("does not write again a part that a consumer has taken", function()
    local step = interrupted { path = "p{part}", max_items = 2 }
    assert(os.remove "p1")
    assert(files.run(step))
    assert.same({ p2 = "c\nd\n", p3 = "e\n" }, files.contents ".")
  end)

  it("keeps the first attempt's path", function()
    local calls = 0
    assert(files.run((interrupted { path = function()
      calls = calls + 1
      return "out" .. calls
    end })))
    assert.same({ out1 = "a\nb\nc\nd\ne\n" }, files.contents ".")
  end)

  it("drops what was staged but not committed", function()
    local step, staging = interrupted()
    support.write(staging, "a\nb\n" .. ("uncommitted\n"):rep(9))
    assert(files.run(step))
    assert.equal("a\nb\nc\nd\ne\n", support.read "out")
  end)

  it("refuses a staging file that was cut, changed or deleted", function()
    local step, staging = interrupted()
    support.write(staging, "a\n")
    files.fails(step, "output_changed", "shorter")
    support.write(staging, "a\nB\n")
    files.fails(step, "output_changed", "differs")
    os.remove(staging)
    files.fails(step, "output_changed", "is gone")
    files.reset()
    files.fails(step_of(LETTERS, writers.lines { path = "out" }, function(item)
      os.remove(core.glob(".*.staging")[1] or "")
      return item
    end), "output_changed", "was deleted")
  end)

  it("takes a copy from a worker that still holds the file, which can then do no harm", function()
    local step, staging = interrupted()
    local old <close>, is_locked = core.open_staging(core.absolute_path(staging))
    assert.is_true(is_locked)
    assert(files.run(step))
    old:append({ length = 4 }, "X\n")
    assert.same({ out = "a\nb\nc\nd\ne\n" }, files.contents ".")
  end)

  local function fail_to_rename()
    local step = step_of(LETTERS, writers.lines { path = "out", footer = function()
      assert(lfs.mkdir "out")
      return "end"
    end })
    files.fails(step, "io", "cannot publish")
    return step
  end

  it("finishes a file that was sealed but could not be renamed", function()
    local step = fail_to_rename()
    lfs.rmdir "out"
    assert(files.run(step))
    assert.same({ out = "a\nb\nc\nd\ne\nend\n" }, files.contents ".")
  end)

  it("warns if a sealed file is gone, and is not at its target either", function()
    local step = fail_to_rename()
    support.run "rmdir out && rm .out.*.staging && echo old >out"
    assert.matches("out is not the file that this step finished", assert(files.run(step)).warnings[1])
  end)

  it("leaves a skipped item out of parts and totals", function()
    local items = files.numbered(7)
    items[3].name, items[5].name = "\xFF", "\xFF"
    local step = step_of(items, writers.jsonl { path = "p{part}", max_items = 2, totals = { "id" },
      footer = function(part) return part.totals end })
    step.chunk, step.skip = 5, { on = { "encoding" }, limit = 2 }
    assert(files.run(step))
    assert.same({
      p1 = '{"id":1,"name":"né1"}\n{"id":2,"name":"né2"}\n{"id":3}\n',
      p2 = '{"id":4,"name":"né4"}\n{"id":6,"name":"né6"}\n{"id":10}\n',
      p3 = '{"id":7,"name":"né7"}\n{"id":7}\n',
    }, files.contents ".")
  end)

  it("refuses an item that it cannot add to its totals", function()
    local cases = { ["has none"] = "7", ["no number"] = { n = "x" }, ["64-bit"] = { n = math.maxinteger } }
    for words, item in pairs(cases) do
      files.reset()
      files.fails(step_of({ { n = 1 }, item }, writers.jsonl { path = "out", totals = { "n" } }), "encoding", words)
    end
  end)

  it("blames no item for a footer that fails", function()
    local step = step_of(LETTERS, writers.lines { path = "p{part}", max_items = 1, footer = function() error "no" end })
    step.skip = { on = { "lua" }, limit = 9 }
    files.fails(step, "lua", "no")
  end)

  it("refuses a second writer of the same numbered files", function()
    local options = { path = "out-{part}", max_items = 1 }
    local both = writers.all { writers.lines(options), writers.lines(options) }
    files.fails(step_of(LETTERS, both), "io", "another writer")
  end)

  it("does not begin a file in the middle of a step, in another writer's place", function()
    local writer = writers.lines { path = "out" }
    files.fails(step_of(LETTERS, writer, files.fail_at(3)), "planted")
    files.fails(step_of(LETTERS, writers.all { writer }), "output_changed", "no longer where it was")
    assert(files.run(step_of(LETTERS, writer)))
    assert.equal(table.concat(LETTERS, "\n") .. "\n", support.read "out")
  end)

  it("refuses parts that would share a file, before any starts", function()
    for _, path in ipairs { "out", "out-{part}", function() return "out" end } do
      files.reset()
      local step = step_of(LETTERS, writers.all { writers.lines { path = path } })
      step.partition = rebatch.partitions.range { from = 1, to = 2, parts = 2 }
      files.fails(step, "lua", 'the parts "1" and "2" would both write out')
      assert.same({}, files.contents ".")
    end
    local step = step_of(LETTERS, writers.lines { path = function(ctx) return "out" .. ctx.partition.from end })
    step.partition = rebatch.partitions.range { from = 1, to = 2, parts = 2 }
    assert(files.run(step))
    assert.equal(support.read "out1", support.read "out2")
  end)

  it("refuses branches that would share a file", function()
    local function branch(name)
      return { { name = name, reader = rebatch.readers.list {}, writer = writers.lines { path = "out" } } }
    end
    assert.error_matches(function() files.run { split = { branch "a", branch "b" } } end, "another branch writes out")
  end)

  it("refuses a path that it cannot replace whole", function()
    support.run { "mkfifo", "pipe" }
    for path, words in pairs { pipe = "not a plain file", ["none/out"] = "folder does not exist" } do
      files.reset()
      files.fails(step_of(LETTERS, writers.lines { path = path }), "io", words)
    end
    files.reset()
    files.fails(step_of(LETTERS, writers.all { writers.lines { path = "out" }, writers.jsonl { path = "out" } }),
      "io", "another writer")
    assert.error_matches(function() writers.csv { path = "out", max_items = 2 } end, "{part}")
  end)
end)

describe("writers.all and writers.route", function()
  files.in_scratch_folder()

  it("undo a file's share of an item that a table refuses", function()
    local step = step_of({ { id = 1 }, { id = 1 }, { id = 2 } }, writers.all {
      writers.csv { path = "out" },
      function(_, ctx) ctx.db:exec "CREATE TABLE IF NOT EXISTS t(id UNIQUE)" end,
      writers.table { name = "t" },
    })
    step.skip = { on = { "constraint" }, limit = 1 }
    assert(files.run(step))
    assert.equal("id\n1\n2\n", support.read "out")
    assert.same({ { id = 1 }, { id = 2 } }, files.repo:query "SELECT id FROM t")
  end)

  it("close the children that opened, last first, whatever fails", function()
    local log = {}
    local function child(name, fails_in)
      local function method(what)
        return function()
          log[#log + 1] = what .. " " .. name
          return nil, what == fails_in and "failed in " .. what or nil
        end
      end
      return { open = method "open", write = method "write", close = method "close" }
    end
    files.fails(step_of({ 1 }, writers.all { child "a", child("b", "close"), child("c", "open") }), "lua", "in open")
    assert.same({ "open a", "open b", "open c", "close b", "close a" }, log)
  end)

  it("refuse one writer inside two others", function()
    local audit = writers.lines { path = "audit" }
    assert.error_matches(function()
      writers.route { by = tostring, to = { a = writers.all { audit }, b = writers.all { audit } } }
    end, "in two of the inner writers")
  end)

  it("route by name, share a writer among names, and refuse an unknown one", function()
    local vowels = writers.lines { path = "vowels" }
    local route = writers.route { by = string.lower, to = { a = vowels, e = vowels, b = writers.lines { path = "b" } } }
    local step = step_of({ "A", "b", "e", "x" }, route)
    files.fails(step, "route", '"x"')
    step.skip = { on = { "route" }, limit = 1 }
    assert(files.run(step))
    assert.same({ vowels = "A\ne\n", b = "b\n" }, files.contents ".")
  end)
end)

local core = require "rebatch.core"
local files = require "spec.files.support"
local lfs = require "lfs"
local rebatch = require "rebatch"
local support = require "spec.support"

describe("readers.jsonl", function()
  files.in_scratch_folder()

  it("keeps integers, floats, null, and empty arrays apart from empty objects", function()
    local line = '{"a":[],"big":9223372036854775807,"f":1.0,"n":null,"o":{},"s":"é\\u0000\\n","t":[false,[1]]}'
    local items = files.read("jsonl", "\xEF\xBB\xBF" .. line .. "\r\n \n7")
    assert.same({ math.maxinteger, 1.0, 7 }, { items[1].big, items[1].f, items[2] })
    assert.equal(rebatch.null, items[1].n)
    assert.equal(line, core.encode_json(items[1]))
  end)

  it("takes a line of false or null for an item, not for the end", function()
    local reader = rebatch.readers.jsonl { path = support.write("in", "false\nnull\n1\n") }
    assert(files.run { reader = reader, writer = rebatch.writers.jsonl { path = "out" } })
    assert.equal("false\nnull\n1\n", support.read "out")
  end)

  it("names the line of what it cannot read exactly", function()
    for _, line in ipairs { "{", '{"a":1},', "NaN", '{"a":1,"a":2}', "9223372036854775808", '"\\ud800"' } do
      assert.equal(2, files.refuses("jsonl", "1\n" .. line, {}, "parse", "in.jsonl, line 2").line)
    end
    files.refuses("jsonl", '"\xE9"', {}, "encoding", "`encoding`")
  end)
end)

describe("readers.lines", function()
  files.in_scratch_folder()

  it("gives every line without its end, blank ones too", function()
    assert.same({ "a", "", ' "b ', "c", "d" }, files.read("lines", 'a\r\n\n "b \rc\nd'))
    assert.same({ "é" }, files.read("lines", "x\n#y\n\xE9\n", { encoding = "latin1", skip_lines = 1, comment = "#" }))
    assert.same({}, files.read("lines", ""))
  end)
end)

describe("readers.fixed", function()
  files.in_scratch_folder()

  it("counts characters, types its columns, and gives nil beyond a short line's end", function()
    local text, rows = "Zoë   12\r\n\nAl\n", { { name = "Zoë", n = 12 }, { name = "Al" } }
    assert.same(rows, files.read("fixed", text, { columns = { name = { 1, 5 }, n = { 6, 8, "integer" } } }))
    local list = { { name = "name", width = 5 }, { name = "n", width = 3, type = "integer" } }
    assert.same(rows, files.read("fixed", text, { columns = list }))
    files.refuses("fixed", text .. "Bob   1x", { columns = list }, "parse", 'line 4: column "n": "1x"')
  end)

  it("asks for each column's position", function()
    assert.error_matches(function() rebatch.readers.fixed { path = "x", columns = { a = { from = 3, to = 2 } } } end,
      'column "a" needs `from`')
  end)
end)

describe("readers.files", function()
  files.in_scratch_folder()

  local function each_csv()
    return rebatch.readers.files { glob = "*.csv",
      reader = function(path) return rebatch.readers.csv { path = path } end }
  end

  it("gives the paths of files in byte order, frozen when the step first opens", function()
    support.write("b.csv", "")
    support.write("Z.csv", "")
    lfs.mkdir "folder.csv"
    local writer, kept = files.collector()
    local step = { chunk = 1, reader = rebatch.readers.files { glob = "*.csv" }, processor = files.fail_at(1),
      writer = writer }
    files.fails(step, "planted")
    support.write("a.csv", "")
    assert(files.run(step))
    assert.same({ "Z.csv", "b.csv" }, kept)
  end)

  it("fails when nothing matches, unless that is allowed", function()
    files.fails({ reader = each_csv(), writer = error }, "io", "*.csv matches no file")
    assert.same({}, files.items(rebatch.readers.files { glob = "*.csv", allow_empty = true }))
  end)

  it("skips a bad record, but never a whole file", function()
    support.write("a.csv", "n,m\n1\n2,2\n")
    support.write("b.csv", "")
    local writer, kept = files.collector()
    local step = { chunk = 1, reader = each_csv(), writer = writer, skip = { on = { "parse" }, limit = 9 } }
    files.fails(step, "parse", "b.csv is empty")
    support.write("b.csv", "n\n3\n")
    local rejects = files.repo:rejects(assert(files.run(step)).id)
    assert.same({ { n = "2", m = "2" }, { n = "3" } }, kept)
    assert.same({ 1, "a.csv", 2 }, { #rejects, rejects[1].file, rejects[1].line })
  end)

  it("tells a reader of the user's that it completed only once its items are committed", function()
    support.write("a.csv", "")
    support.write("b.csv", "")
    local closes = {}
    local function reader(path)
      local left = { path }
      return { read = function() return table.remove(left) end,
        close = function(_, completed) closes[#closes + 1] = path .. " " .. tostring(completed) end }
    end
    local step = { reader = rebatch.readers.files { glob = "*.csv", reader = reader }, processor = files.fail_at(2),
      writer = files.collector() }
    files.fails(step, "planted")
    assert(files.run(step))
    assert.same({ "b.csv false", "a.csv false", "b.csv true", "a.csv true" }, closes)
  end)

  it("does so with #overlap too, when the next chunk has finished more files", function()
    local completed = {}
    for _, name in ipairs { "1", "2", "3", "4" } do
      support.write(name .. ".csv", "")
    end
    local function reader(path)
      local left = { path }
      return { read = function() return table.remove(left) end,
        close = function(_, is_completed) completed[#completed + 1] = is_completed and path or nil end }
    end
    files.fails({ chunk = 2, overlap = true, reader = rebatch.readers.files { glob = "*.csv", reader = reader },
      writer = function(items) assert(items[1] == "1.csv") end }, "lua")
    assert.same({ "1.csv" }, completed)
  end)

  it("resumes a generator with no cursor only by count", function()
    support.write("a.csv", "")
    local resume
    local function reader()
      local generator = rebatch.readers.generator(function()
        for n = 1, 6 do
          coroutine.yield(n)
        end
      end)
      generator.resume = resume
      return generator
    end
    local writer, kept = files.collector()
    local step = { chunk = 2, reader = rebatch.readers.files { glob = "*.csv", reader = reader },
      processor = files.fail_at(5), writer = writer }
    files.fails(step, "planted")
    files.fails(step, "reader_not_restartable", "a.csv")
    resume = "count"
    assert(files.run(step))
    assert.same({ 1, 2, 3, 4, 5, 6 }, kept)
  end)

  it("does not start from the top in another reader's place", function()
    local function lines(path) return rebatch.readers.lines { path = path } end
    local step = { chunk = 1, reader = lines(support.write("a.txt", "1\n2\n")), processor = files.fail_at(2),
      writer = files.collector() }
    files.fails(step, "planted")
    local others = { rebatch.readers.files { glob = "*.txt", reader = lines }, rebatch.readers.list { 1, 2 } }
    for _, other in ipairs(others) do
      step.reader = other
      files.fails(step, "reader_not_restartable", "it was readers.lines then")
    end
  end)

  it("refuses to resume within a file whose reader cannot say where it was", function()
    support.write("a.csv", "")
    local endless = { read = function() return "item" end }
    local reader = rebatch.readers.files { glob = "*.csv", reader = function() return endless end }
    local step = { chunk = 1, reader = reader, processor = files.fail_at(2), writer = files.collector() }
    files.fails(step, "planted")
    files.fails(step, "reader_not_restartable", "a.csv")
  end)
end)

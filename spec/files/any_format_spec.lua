-- readers.file and writers.file

local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers

local function read(path, text, options)
  options = options or {}
  options.path = support.write(path, text)
  return files.items(readers.file(options))
end

local function refusal(...)
  return select(2, pcall(read, ...)).message
end

describe("readers.file", function()
  files.in_scratch_folder()

  it("goes by the name, in any case and below a packing, and takes an unknown one for CSV", function()
    assert.same({ { id = "1" } }, read("a.csv", "id\n1\n"))
    assert.same({ { id = "1", b = "x,y" } }, read("a.tsv", "id\tb\n1\tx,y\n"))
    assert.same({ { id = 1 } }, read("a.ndjson", '{"id":1}\n'))
    assert.same({ 1, 2 }, read("A.JSONL.GZ", files.gzip "1\n2\n"))
    assert.same({ { ["[id]"] = "1" } }, read("export.dat", "[id]\n1\n"))
  end)

  it("goes by first bytes that leave no doubt, and by `format` above all", function()
    local lines = '{"id":1}\r\n{"id":2}\r\n'
    assert.same({ { id = 1 }, { id = 2 } }, read("a.json", "\u{FEFF}" .. lines))
    assert.same({ { id = 1 } }, read("download", '[\n  {\n    "id": 1\n  }\n]'))
    assert.same({ { id = 1 }, { id = 2 } }, read("a.csv", files.gzip(lines)))
    assert.same({ '{"id":1}', '{"id":2}' }, read("a.jsonl", lines, { format = "lines" }))
  end)

  it("refuses another format by its name", function()
    assert.matches("a.csv is an HTML page", refusal("a.csv", "<!DOCTYPE html>\n<p>Please log in"), 1, true)
    assert.matches("a.yml is YAML", refusal("a.yml", "- id: 1\n"), 1, true)
    assert.matches("a Parquet file", refusal("a.csv", "PAR1\x15\0"), 1, true)
  end)

  it("finds a mistake in the options before the job runs", function()
    assert.error_matches(function() readers.file { path = "a.csv", delimter = ";" } end, "delimiter")
    assert.error_matches(function() readers.file { path = "a", format = "cvs" } end, '"format"')
  end)

  it("reads files that differ in format, each with its options, and resumes in any", function()
    support.write("1.csv", "title\nid\n1\n2\n")
    support.write("2.jsonl", '{"id":"3"}\n{"id":"4"}\n')
    for failing = 1, 4 do
      local writer, kept = files.collector()
      local step = { chunk = 1, writer = writer, processor = files.fail_at(failing), reader = readers.files {
        glob = "[12].*",
        reader = function(path)
          return readers.file { path = function() return path end, csv = { skip_lines = 1 }, source = { line = "at" } }
        end,
      } }
      files.reset()
      files.fails(step, "planted")
      assert(files.run(step))
      assert.same({ { id = "1", at = 3 }, { id = "2", at = 4 }, { id = "3", at = 1 }, { id = "4", at = 2 } }, kept)
    end
  end)
end)

describe("writers.file", function()
  files.in_scratch_folder()

  local function written(path, options)
    options = options or {}
    options.path = path
    files.reset()
    assert(files.run { reader = readers.list(files.numbered(1)), writer = writers.file(options) })
    return path
  end

  it("goes by the name, or by `format`", function()
    assert.equal("id,name\n1,né1\n", support.read(written "a.csv"))
    assert.equal("id\tname\n1\tné1\n", support.read(written "a.tsv"))
    assert.equal('{"id":1,"name":"né1"}\n', files.gunzip(written "a.jsonl.gz"))
    assert.equal("id;name\n1;né1\n", support.read(written("a.txt", { format = "csv", csv = { delimiter = ";" } })))
  end)

  it("refuses a name of another format, or of none", function()
    assert.error_matches(function() writers.file { path = "a.parquet" } end, "would be a Parquet file")
    assert.error_matches(function() writers.file { path = "a.txt" } end, "names no format")
    assert.error_matches(function() writers.file { path = "a.csv.xz" } end, "names a packing")
  end)

  it("keeps the format of the first attempt's path", function()
    local path = "first.csv"
    local step = { chunk = 1, reader = readers.list(files.numbered(2)), processor = files.fail_at(2),
      writer = writers.file { path = function() return path end } }
    files.fails(step, "planted")
    path = "second.jsonl"
    assert(files.run(step))
    assert.same({ ["first.csv"] = "id,name\n1,né1\n2,né2\n" }, files.contents ".")
  end)
end)

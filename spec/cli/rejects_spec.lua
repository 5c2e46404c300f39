local cli = require "spec.cli.helper"
local support = require "spec.support"

describe("rebatch rejects", function()
  support.in_scratch_folder()

  before_each(function()
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "stock", params = { glob = "string" }, steps = {
        { name = "load", skip = { on = { "parse" }, limit = 9 },
          reader = rebatch.readers.files { glob = rebatch.param "glob", reader = function(path)
            return rebatch.readers.csv { path = path, columns = { name = "string", count = "integer" } }
          end },
          writer = rebatch.writers.table { name = "stock", create = true } } } }]])
    support.write("a.csv", 'name,count\nbolt,1\n"two\nlines",many\n=1+1,few\nnut,4\n')
  end)

  it("lists each with its file, line and cause", function()
    cli.expect(0, "run", "job.lua", "glob=a.csv")
    assert.matches("a.csv:3 +parse [^\n]*many[^\n]*\n[^\n]*a.csv:5 ", cli.expect(0, "rejects", "1").out)
    assert.equal(5, cli.json(0, "rejects", "1")[2].line)
    assert.same({}, cli.json(0, "rejects", "1", "--step", "lo"))
  end)

  it("prints the original records, which load once they are mended", function()
    cli.expect(0, "run", "job.lua", "glob=a.csv")
    local raw = cli.expect(0, "rejects", "1", "--raw").out
    assert.equal('name,count\n"two\nlines",many\n=1+1,few\n', raw)
    support.write("mended.csv", (raw:gsub("many", "2"):gsub("few", "3")))
    cli.expect(0, "run", "job.lua", "glob=mended.csv")
    assert.equal("4|10", cli.sql("rebatch.db", "SELECT count(*), sum(count) FROM stock"))
  end)

  it("prints a record once, however many of its items were skipped", function()
    support.write("job.lua", (support.read "job.lua":gsub('skip = { on = { "parse" }', [[
      processor = { rebatch.processors.expand(function(row, emit) emit(row.name); emit(row.count) end),
        function() error "bad" end },
      skip = { on = { "lua" }]])))
    support.write("a.csv", "name,count\nbolt,1\nbolt,1\n")
    cli.expect(0, "run", "job.lua", "glob=a.csv")
    local result = cli.expect(0, "rejects", "1", "--raw")
    assert.equal(support.read "a.csv", result.out)
    cli.has(result.err, "may be written already")
  end)

  it("prints them in their file's encoding", function()
    support.write("job.lua", (support.read "job.lua":gsub("path = path,", '%0 encoding = "cp1252",')))
    support.write("a.csv", "name,count\nCr\xE8me,many\n")
    cli.expect(0, "run", "job.lua", "glob=a.csv")
    assert.equal(support.read "a.csv", cli.expect(0, "rejects", "1", "--raw").out)
    assert.equal("Crème,many", cli.json(0, "rejects", "1")[1].raw)
  end)

  it("tells a filter that matches nothing from there being no rejects", function()
    cli.expect(0, "run", "job.lua", "glob=a.csv")
    cli.has(cli.expect(0, "rejects", "1", "--step", "lod").err, "none of the 2 rejects matches")
  end)

  it("will not put records under another file's header", function()
    support.write("b.csv", "count,name\nsome,washer\n")
    cli.expect(0, "run", "job.lua", "glob=*.csv")
    local refused = cli.expect(2, "rejects", "1", "--raw")
    assert.equal("", refused.out)
    cli.has(refused.err, "--file")
    assert.equal("count,name\nsome,washer\n", cli.expect(0, "rejects", "1", "--raw", "--file", "b.csv").out)
  end)

  it("prints CSV in which no record is a formula", function()
    cli.expect(0, "run", "job.lua", "glob=a.csv")
    support.write("rejects.csv", cli.expect(0, "rejects", "1", "--csv").out)
    local result = support.run { "sqlite3", ":memory:", ".import --csv rejects.csv r",
      "SELECT line, substr(raw, 1, 5) FROM r" }
    assert.equal("3|\"two\n\n5|'=1+1\n", result.out)
  end)
end)

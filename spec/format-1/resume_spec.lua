local cli = require "spec.cli.helper"
local lfs = require "lfs"
local rebatch = require "rebatch"
local support = require "spec.support"

local KEPT = support.root .. "/spec/format-1/"

describe("a half-finished job in a format 1 repository", function()
  support.in_scratch_folder()

  before_each(function()
    local dump = support.read(KEPT .. "repository.sql"):gsub("@FOLDER@", lfs.currentdir())
    cli.sql("rebatch.db", ".read " .. support.write("dump.sql", dump))
    support.write(dump:match 'staging="(.-)"', support.read(KEPT .. "staged.csv"))
    support.write("input.csv", support.read(KEPT .. "input.csv"))
  end)

  it("has its history", function()
    local repo <close> = assert(rebatch.open "rebatch.db")
    local execution = repo:execution(1)
    assert.same({ day = "2026-06-01", fail_at = 6, rate = 1.5 }, execution.params)
    assert.same({ "FAILED", "job.lua:31: failed on purpose", 10 },
      { execution.status, execution.error.message, #execution.steps })
    assert.equal("three,bad", repo:rejects(1)[1].raw)
  end)

  it("resumes, and ends as a clean run does", function()
    local repo <close> = assert(rebatch.open "rebatch.db")
    local execution = assert(repo:run(assert(rebatch.load(KEPT .. "job.lua")), { day = "2026-06-01" }))
    assert.same({ 2, 1 }, { execution.id, execution.instance_id })
    assert.same({ 1, 2.0, "\0\255", nested = { yes = true, none = rebatch.null } }, execution.job_state.kept)
    assert.same({ 6, 1, 8 }, { execution.totals.load.written, #repo:rejects(2), execution.totals.mark.written })
    assert.equal("1\n2\n4\n5\n6\n7", cli.sql("rebatch.db", "SELECT id FROM items ORDER BY id"))
    assert.equal("1\n2\n3\n4\n5\n6\n7\n8", cli.sql("rebatch.db", "SELECT n FROM marks ORDER BY n"))
    assert.equal('id,name\n1,one\n2,"twö, too"\n4,four\n5,five\n6,six\n7,seven\ntotal,25\n', support.read "out.csv")
    for _, step in ipairs(repo:inspect(2).steps) do
      if step.name == "load" then
        return assert.same({ sum = 37.5 }, step.state.step)
      end
    end
    error "the step load is not shown"
  end)
end)

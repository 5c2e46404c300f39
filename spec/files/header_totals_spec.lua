-- Files that are assembled last.

local files = require "spec.files.support"
local rebatch = require "rebatch"

describe("header_totals", function()
  files.in_scratch_folder()

  local function step_to(path, failing)
    return { chunk = 2, reader = rebatch.readers.list(files.numbered(5)), processor = files.fail_at(failing),
      writer = rebatch.writers.csv { path = path, columns = { "id" }, totals = { "id" }, header_totals = true,
        max_items = path:find "{part}" and 3, footer = "end",
        header = function(part) return { "H", part.count, part.totals.id } end } }
  end

  it("gives each part's header its final count and totals, wherever the step fails", function()
    for failing = 1, 5 do
      local step = step_to("{part}.csv", failing)
      files.reset()
      files.fails(step, "planted")
      assert(files.run(step))
      assert.same({ ["1.csv"] = "H,3,6\n1\n2\n3\nend\n", ["2.csv"] = "H,2,9\n4\n5\nend\n" }, files.contents ".")
      assert(os.remove "1.csv" and os.remove "2.csv")
    end
  end)

  it("packs the assembled file", function()
    local step = step_to("all.csv.gz", 4)
    files.fails(step, "planted")
    assert(files.run(step))
    assert.equal("H,5,15\n1\n2\n3\n4\n5\nend\n", files.gunzip "all.csv.gz")
  end)

  it("leaves out an item that is skipped after its part was assembled", function()
    local step = step_to "{part}.csv"
    step.chunk, step.skip = 5, { on = { "planted" } }
    step.writer = rebatch.writers.all { step.writer, function(items)
      for _, item in ipairs(items) do
        local _ = item.id == 3 and rebatch.raise("planted", "refused")
      end
    end }
    assert(files.run(step))
    assert.same({ ["1.csv"] = "H,3,7\n1\n2\n4\nend\n", ["2.csv"] = "H,1,5\n5\nend\n" }, files.contents ".")
  end)

  it("cannot be turned off once a file is begun", function()
    local step = step_to("all.csv", 4)
    files.fails(step, "planted")
    step.writer = rebatch.writers.csv { path = "all.csv", columns = { "id" }, totals = { "id" } }
    files.fails(step, "output_changed", "header_totals")
  end)
end)

local lfs = require "lfs"
local support = require "spec.support"

describe("a file writer", function()
  support.in_scratch_folder()

  local function run(fault, call)
    support.write("job.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "copy", steps = { { name = "copy",
        reader = rebatch.readers.list { "a" }, writer = rebatch.writers.lines { path = "out/a.txt" } } } }]])
    assert(lfs.mkdir "out")
    return support.run { "env", "LD_PRELOAD=" .. support.build .. "/lib/faults.so", "FAULT=" .. fault,
      "FAULT_AT=" .. call, "FAULT_FOLDER=" .. lfs.currentdir() .. "/out", support.rebatch, "run", "job.lua" }
  end

  it("publishes on a file system that cannot sync a folder", function()
    local result = run("EINVAL", 0)
    assert.equal(0, result.status, result.err)
    assert.equal("a\n", support.read "out/a.txt")
  end)

  it("fails if the folder's sync meets an I/O error", function()
    local result = run("EIO", 1)
    assert.equal(1, result.status)
    assert.matches("cannot sync [^\n]*/out/: ", result.err)
  end)
end)

-- Lua moves its stack when that grows, which may happen at any call from the binding.

local support = require "spec.support"

local JOB = [[
local rebatch = require "rebatch"
local repo = rebatch.open ":memory:"
local function run(depth)
  return repo:run(rebatch.job { name = "at" .. depth, steps = { {
    name = "s", processor = function(row) return row end,
    reader = rebatch.readers.csv { path = "in.csv", columns = { id = "integer", j = "json" } },
    writer = rebatch.writers.route { by = function() return "a" end, to = { a = rebatch.writers.csv { path = "o" } } },
  } } })
end
for depth = 0, 60 do
  -- A new coroutine has a small stack, and each argument takes one more slot of it.
  assert(coroutine.wrap(function(...) return assert(run(depth)), ... end)(table.unpack({}, 1, depth)))
  assert(io.open("o"):read "a" == "id,j\n1,[ 1]\n2,{}\n")
end
]]

describe("JSON that passes through Lua", function()
  support.in_scratch_folder()

  it("is written whole, however full Lua's stack is", function()
    support.write("in.csv", "id,j\n1,[ 1]\n2,{}\n")
    local result = support.run { "env", "MALLOC_PERTURB_=165", support.lua, support.write("job.lua", JOB) }
    assert.equal(0, result.status, result.err)
  end)
end)

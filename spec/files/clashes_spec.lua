-- No output replaces another, or an input that is still needed, however the paths are spelled.

local files = require "spec.files.support"
local lfs = require "lfs"
local rebatch = require "rebatch"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers

local function lines_of(path)
  return readers.lines { path = path }
end

local function from_part(key)
  return function(ctx) return ctx.partition[key] end
end

local function in_parts(parts, max_items)
  return { partition = function() return parts end, reader = rebatch.wrap(lines_of(from_part "from")),
    writer = writers.lines { path = from_part "to", max_items = max_items } }
end

local function branch(name, from, to)
  return { { name = name, reader = lines_of(from), writer = writers.lines { path = function() return to end } } }
end

describe("an output", function()
  files.in_scratch_folder()

  local INPUTS = { ["d-1"] = "a\nb\nc\n", ["d-2"] = "x\ny\n" }

  before_each(function()
    for path, text in pairs(INPUTS) do
      support.write(path, text)
    end
    lfs.link(".", "here", true)
  end)

  for name, case in pairs {
    ["a numbered file over an input"] = { "both read and written",
      { reader = readers.files { glob = "d-*", reader = lines_of },
        writer = writers.lines { path = "here/d-{part}", max_items = 2 } } },
    ["a numbered file over another writer's"] = { "another writer",
      { reader = lines_of "d-1", writer = writers.all { writers.lines { path = "o-{part}", max_items = 2 },
        writers.lines { path = "./o-1" } } } },
    ["two parts' spellings of one file"] = { "would both write",
      in_parts { a = { from = "d-1", to = "o" }, b = { from = "d-2", to = "here/o" } } },
    ["two parts' numbers that run together"] = { "would both write",
      in_parts({ a = { from = "d-1", to = "o1{part}" }, b = { from = "d-2", to = "o11{part}" } }, 1) },
    ["one part's over another's input"] = { 'would replace an input of the part "b"',
      in_parts { a = { from = "d-1", to = "here/d-2" }, b = { from = "d-2", to = "o" } } },
    ["two branches' computed paths"] = { "and so does this one",
      { split = { branch("a", "d-1", "o"), branch("b", "d-2", "here/o") } } },
    ["one branch's over another's input"] = { "this one reads it",
      { split = { branch("a", "d-1", "d-2"), branch("b", "d-2", "o") } } },
  } do
    it("is refused for " .. name, function()
      local execution, err = files.run(case[2])
      assert.is_nil(execution)
      assert.matches(case[1], err.message, 1, true)
      assert.same(INPUTS, files.contents ".")
    end)
  end

  it("may rewrite its step's input, once, wherever an attempt fails", function()
    for _, failing in ipairs { "process", "committed", "close" } do
      files.reset()
      support.write("d-1", INPUTS["d-1"])
      local fail = { process = files.fail_at(), committed = files.fail_at(), close = files.fail_at() }
      fail[failing] = files.fail_at(failing == "process" and 3 or 1)
      local step = { chunk = 2, reader = lines_of "d-1",
        processor = function(line) return fail.process(line) .. "!" end,
        writer = rebatch.wrap(writers.lines { path = "here/d-1" }, {
          committed = function(self, ctx)
            self.inner:committed(ctx)
            local _ = support.read "d-1" ~= INPUTS["d-1"] and fail.committed()
          end,
          close = function(self, ...)
            self.inner:close(...)
            fail.close()
          end,
        }) }
      files.fails(step, "planted")
      assert.same({}, assert(files.run(step)).warnings)
      assert.equal("a!\nb!\nc!\n", support.read "d-1")
    end
  end)

  it("may rewrite each part's own input", function()
    local step = in_parts { a = { from = "d-1", to = "d-1" }, b = { from = "d-2", to = "d-2" } }
    step.processor = function(line) return line:upper() end
    assert(files.run(step, { strict = true }))
    assert.same({ ["d-1"] = "A\nB\nC\n", ["d-2"] = "X\nY\n" }, files.contents ".")
  end)

  it("is doubted as one of several inputs", function()
    local step = { reader = readers.files { glob = "d-*", reader = lines_of }, writer = writers.lines { path = "d-1" } }
    assert.equal("doubt", select(2, files.run(step, { strict = true })).execution.error.kind)
    assert.same(INPUTS, files.contents ".")
    assert.matches("one of several inputs", assert(files.run(step)).warnings[1])
    assert.equal("a\nb\nc\nx\ny\n", support.read "d-1")
  end)
end)

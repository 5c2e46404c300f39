local support = require "spec.support"

describe("the spec runner", function()
  support.in_scratch_folder()

  local function run_specs(source, ...)
    local file = require("lfs").currentdir() .. "/sample_spec.lua"
    support.write(file, source)
    local result = support.run { "env", "-C", support.root, support.lua, "spec/support/run.lua", file, ... }
    return result.status, result.out:match "([^\n]*)\n$", result.out
  end

  it("ends with the counts, and says what it left out", function()
    local status, last, out = run_specs [[it("a", function() end) it("b", function() pending "no moon" end)]]
    assert.same({ 0, "1 passed, 0 failed, 1 skipped" }, { status, last })
    assert.matches("Left out (1): no moon", out, 1, true)
  end)

  it("is not ended early by os.exit", function()
    local status, last = run_specs [[it("a", function() error "x" end) it("b", function() os.exit(0) end)]]
    assert.same({ 1, "0 passed, 2 failed" }, { status, last })
  end)

  it("fails when a tag matches nothing", function()
    local status, last = run_specs([[it("a", function() end)]], "--tags=absent")
    assert.same({ 1, "0 passed, 0 failed" }, { status, last })
  end)

  it("counts a file that does not load", function()
    local status, last = run_specs "it("
    assert.equal(1, status)
    assert.matches("^0 passed, [1-9] failed$", last)
  end)

  it("counts a file whose process dies", function()
    local status, last = run_specs [[it("a", function() os.execute "kill -9 $PPID" end)]]
    assert.same({ 1, "0 passed, 1 failed" }, { status, last })
  end)

  it("fails when a named file is missing", function()
    local status, last = run_specs([[it("a", function() end)]], "absent_spec.lua")
    assert.same({ 1, "1 passed, 0 failed" }, { status, last })
  end)

  it("tells an integer from a float", function()
    assert.has_error(function() assert.same({ a = { 1 } }, { a = { 1.0 } }) end)
    assert.same({ a = { 1, 2.0 } }, { a = { 1, 2.0 } })
  end)
end)

local rebatch = require "rebatch"

describe("a tasklet whose work committed, but whose step did not complete,", function()
  local function calls_over_two_attempts(allow_start_if_complete)
    local calls, may_close = 0, false
    local job = rebatch.job { name = "tidy", steps = { {
      name = "sweep",
      allow_start_if_complete = allow_start_if_complete,
      tasklet = {
        execute = function() calls = calls + 1 end,
        close = function() assert(may_close) end,
      },
    } } }
    local repo <close> = rebatch.open ":memory:"
    assert.is_nil(repo:run(job))
    may_close = true
    assert(repo:run(job))
    return calls
  end

  it("is not called again", function()
    assert.equal(1, calls_over_two_attempts(false))
  end)

  it("is called again if it allows a start when complete", function()
    assert.equal(2, calls_over_two_attempts(true))
  end)
end)

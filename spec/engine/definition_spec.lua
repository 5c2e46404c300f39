local cli = require "spec.cli.helper"
local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

local function noop() end

describe("a job's definition", function()
  local reader = jobs.numbers(1)
  local mistakes = {
    { { name = "load", reader = reader, writer = noop, chunck = 5 },
      'steps[2] "load": unknown key "chunck"; did you mean "chunk"?' },
    { { tasklet = noop }, 'steps[2]: "name" is missing' },
    { { name = "first", tasklet = noop }, "a duplicate name" },
    { { name = "s", reader = reader }, '"writer" is missing' },
    { { name = "s", writer = noop }, '"reader" is missing' },
    { { name = "s", reader = noop, writer = noop }, "readers.generator" },
    { { name = "s", reader = reader, writer = {} }, "method write" },
    { { name = "s", reader = reader, writer = noop, chunk = 0 },
      '"chunk" must be a whole number, 1 or more or "auto", not 0' },
    { { name = "s", reader = reader, writer = noop, tasklet = noop }, 'either "reader" or "tasklet"' },
    { { name = "s", reader = reader, writer = noop, skip = { on = "parse" } }, 'skip: "on" must be a list' },
    { { name = "s", reader = reader, writer = noop, retry = { on = {}, attemps = 2 } }, 'did you mean "attempts"?' },
    { { name = "s", reader = reader, writer = noop, workers = 2 }, 'needs a "partition"' },
    { { name = "s", tasklet = noop, chunk = 5 }, '"chunk" belongs to a chunk step' },
    { { name = "s", tasklet = noop, on = { FAILED = "frist" } }, 'unknown step "frist"; did you mean "first"?' },
    { { name = "s", tasklet = noop, on = { FAILED = rebatch.flow.fail } }, "a call such as" },
    { { name = "s", tasklet = noop, listeners = { { after_stpe = noop } } }, 'did you mean "after_step"?' },
    { { name = "s", split = { { { name = "t", taskelt = noop } } } }, 'steps[2].split[1][1] "t": unknown key' },
  }
  for _, mistake in ipairs(mistakes) do
    it("is refused with: " .. mistake[2], function()
      assert.error_matches(function() jobs.of({ name = "first", tasklet = noop }, mistake[1]) end, mistake[2], 1, true)
    end)
  end

  it("is refused if a step is unreachable", function()
    assert.error_matches(function()
      jobs.of({ name = "a", tasklet = noop, on = { ["*"] = "c" } }, { name = "b", tasklet = noop },
        { name = "c", tasklet = noop })
    end, '"b": the step is unreachable')
  end)

  describe("in a file", function()
    support.in_scratch_folder()
    it("is refused with the file's name", function()
      for source, message in pairs {
        ["return {"] = "job.lua:1:", ["return 1"] = "job.lua returns no job",
        ['return require "rebatch".job { name = "x" }'] = 'job.lua: rebatch.job: "steps" is missing',
      } do
        support.write("job.lua", source)
        assert.matches(message, select(2, pcall(rebatch.load, "job.lua")), 1, true)
      end
    end)

    it("is doubted if it reads a name that nothing sets", function()
      local function warnings(setting)
        support.write("job.lua", ([[local rebatch = require "rebatch"
          %s
          return rebatch.job { name = "x", steps = { { name = "s", tasklet = function() end } } }]]):format(setting))
        return cli.expect(0, "run", "job.lua", "--next").err
      end
      cli.has(warnings "local columns = { price = decimal }", "job.lua:2: nothing is named decimal")
      cli.has(cli.expect(1, "run", "job.lua", "--next", "--strict").err, "nothing is named decimal")
      cli.lacks(warnings 'count = (count or 0) + 1; assert(not rawget(_G, "jit"))', "nothing is named")
      cli.lacks(warnings 'require "pl.strict"; assert(not pcall(function() return jit end))', "nothing is named")
    end)
  end)
end)

describe("parameters", function()
  local repo
  before_each(function() repo = assert(rebatch.open ":memory:") end)
  after_each(function() repo:close() end)
  local function job(params)
    return rebatch.job { name = "job", params = params, steps = { { name = "s", tasklet = noop } } }
  end

  it("name one instance however they are spelled", function()
    local typed = job {
      n = "integer", x = "number", day = "date", on = "boolean", tag = { type = "string", default = "a" },
      note = { type = "string", default = "", identifying = false },
    }
    local execution = assert(repo:run(typed, { n = "007", x = 2, day = "2024-2-29", on = "no" }))
    assert.same({ n = 7, x = 2.0, day = "2024-02-29", on = false, tag = "a", note = "" }, execution.params)
    assert.equal("float", math.type(execution.params.x))
    jobs.refused("already_complete",
      repo:run(typed, { n = 7.0, x = "2.0", day = "2024-02-29", on = false, tag = "a", note = "x" }))
  end)

  it("are refused, with nothing stored, if unknown, missing or of the wrong type", function()
    assert.matches('did you mean "day"',
      jobs.refused("invalid_params", repo:run(job { day = "date" }, { dya = 1 })).message)
    assert.matches("pass day=", jobs.refused("invalid_params", repo:run(job { day = "date" })).message)
    for kind, values in pairs {
      integer = { "1.5", "0x10", "", "9223372036854775808", true }, number = { "nan", "1e999", 0 / 0, "1,5" },
      date = { "2023-02-29", "2024-13-01", "01/02/2024" }, boolean = { "maybe" }, string = { {}, true },
    } do
      for _, value in ipairs(values) do
        jobs.refused("invalid_params", repo:run(job { p = kind }, { p = value }))
      end
    end
    assert.same({}, repo:executions())
  end)

  it("come from the environment, and a secret from nowhere else", function()
    assert.equal(os.getenv "PATH", assert(repo:run(job { p = { type = "string", env = "PATH" } })).params.p)
    local secret = job { p = { type = "string", env = "PATH", secret = true } }
    assert.not_matches("hunter", jobs.refused("invalid_params", repo:run(secret, { p = "hunter" })).message)
    assert.same({}, assert(repo:run(secret)).params)
  end)

  it("must be declared well", function()
    assert.error_matches(function() job { p = "interger" } end, 'did you mean "integer"')
    assert.error_matches(function() job { p = { type = "date", default = "soon" } } end, "the default must be a date")
    assert.error_matches(function() job { p = { type = "string", secret = true } } end, '"env"')
  end)
end)

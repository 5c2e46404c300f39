local cli = require "spec.cli.helper"
local json = require "dkjson"
local support = require "spec.support"

-- Every line of standard error, decoded, and the names of their events.
local function entries_of(result)
  local entries, events = {}, {}
  for line in result.err:gmatch "[^\n]+" do
    local entry, after = json.decode(line)
    assert(type(entry) == "table" and after == #line + 1 and utf8.len(line), line)
    assert.matches("^%d+%-%d+%-%d+T[%d:.]+Z$", entry.time)
    entry.time = nil
    entries[#entries + 1], events[#events + 1] = entry, entry.event
  end
  return entries, table.concat(events, " ")
end

describe("--log json", function()
  support.in_scratch_folder()

  it("tells of a load and an export", function()
    support.write("t.csv", "id\n1\n")
    for _, words in ipairs { { "load", "t.csv", "--into" }, { "export", "--table", "t", "--to", "out.csv" } } do
      table.move({ "t.db", "--log", "json" }, 1, 3, #words + 1, words)
      assert.matches("^job_started .* job_ended", (select(2, entries_of(cli.expect(0, table.unpack(words))))))
    end
  end)

  it("tells of a failure, a restart and a refusal, and leaves the result on standard output", function()
    cli.write_job()
    local entries, events = entries_of(cli.run_until("fail", 'two\n"lines" \xff\27', "--log", "json"))
    assert.equal("job_started step_started chunk_committed step_ended step_started chunk_committed chunk_committed"
      .. " step_ended job_ended error", events)
    assert.same({ event = "job_started", level = "info", job = "numbers", execution_id = 1, instance_id = 1,
      params = { tag = "a" } }, entries[1])
    local ended = entries[8]
    assert.same({ "error", "load", "FAILED", 6, "lua" },
      { ended.level, ended.step, ended.status, ended.written, ended.kind })
    assert.matches('^two\n"lines" ', ended.message)

    local result = cli.expect(0, "restart", "1", "--log", "json", "--json")
    assert.equal("COMPLETED", json.decode(result.out).status)
    entries = entries_of(result)
    assert.same({ event = "job_ended", level = "info", job = "numbers", execution_id = 2, status = "COMPLETED",
      exit_code = "COMPLETED" }, entries[#entries])
    assert.equal("already_complete", entries_of(cli.expect(4, "run", "job.lua", "--log", "json"))[1].code)
  end)

  it("tells of retries, committed skips and warnings, from workers and nested jobs, with no secret", function()
    support.write("in.csv", "n\n1\n2\n3\n4\n")
    support.write("child.lua", [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "child", params = { token = { type = "string", secret = true, env = "TOKEN" } },
        steps = { { name = "load", chunk = 2, reader = rebatch.readers.csv { path = "in.csv" }, writer = function() end,
          retry = { on = { "denied" }, attempts = 2 }, skip = { on = { "denied" }, limit = 2 },
          processor = function(row, ctx)
            return row.n == "1" and row or rebatch.raise("denied", "bad " .. ctx.params.token)
          end } } }]])
    support.write("job.lua", [[
      local rebatch = require "rebatch"
      return rebatch.job { name = "parent", steps = { { name = "each", job = "child.lua", workers = 2,
        partition = function() return { only = 1 } end, on = { FAILED = rebatch.flow.complete() } } } }]])
    local result = support.run { "env", 'TOKEN=hu"sh', support.rebatch, "run", "job.lua", "--log", "json",
      "--repo", "r.db" }
    local entries, events = entries_of(result)
    assert.matches("^job_started step_started step_started job_started step_started retry skip chunk_committed retry"
      .. " retry step_ended job_ended step_ended error step_ended job_ended warning", events)
    assert.same({ "only", 1, "bad ***" }, { entries[3].part, entries[4].parent_execution_id, entries[6].message })
    assert.same({ event = "skip", level = "warning", job = "child", execution_id = 2, step = "load", phase = "process",
      kind = "denied", message = "bad ***", file = "in.csv", line = 3 }, entries[7])
    assert.same({ "parent", 1 }, { entries[#entries].job, entries[#entries].execution_id })
    cli.lacks(result.err, '"sh')
  end)
end)

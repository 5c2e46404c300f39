-- busted's output: a line for each file in which a spec ran, and then the tally. run.lua gathers the
-- tallies of many processes, and names a file for each in $REBATCH_TALLY.

local pretty = require "pl.pretty"
local system = require "system"
local tally = require "spec.support.tally"

local MARKS = { success = ".", pending = "s", failure = "F", error = "F" }

local function describe_problem(problem)
  local trace = problem.element.trace or {}
  local message = problem.message
  return ("%s\n%s:%s\n%s%s"):format(problem.name, trace.short_src or "?", trace.currentline or "?",
    type(message) == "string" and message or pretty.write(message),
    problem.isError and problem.trace and problem.trace.traceback and "\n" .. problem.trace.traceback or "")
end

local function count(handler)
  local outcome = tally.new()
  outcome.passed = handler.successesCount
  for _, problems in ipairs { handler.failures, handler.errors } do
    for _, problem in ipairs(problems) do
      table.insert(outcome.problems, describe_problem(problem))
    end
  end
  for index, pending in ipairs(handler.pendings) do
    outcome.left_out[index] = tostring(pending.message or pending.element.name):gsub("^[^\n]-:%d+: ", "")
  end
  return outcome
end

return function()
  local busted = require "busted"
  local handler = require "busted.outputHandlers.base"()
  local file_name, file_started, has_line

  local function on(event, action)
    busted.subscribe(event, function(...)
      action(...)
      io.flush()
      return nil, true
    end)
  end

  on({ "file", "start" }, function(file)
    file_name, file_started, has_line = file.name, system.monotime(), false
  end)
  on({ "test", "end" }, function(_, _, status)
    io.write(has_line and "" or file_name .. " ", MARKS[status])
    has_line = true
  end)
  on({ "file", "end" }, function()
    if has_line then
      print((" %.1f s"):format(system.monotime() - file_started))
    end
  end)

  on({ "exit" }, function()
    local path = os.getenv "REBATCH_TALLY"
    if path then
      tally.save(count(handler), path)
    elseif not tally.report(count(handler)) then
      os.exit(1, true)
    end
  end)

  return handler
end

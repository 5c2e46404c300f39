-- busted's output: a line for each file, then what failed and what was left out, then the counts.

local pretty = require "pl.pretty"
local system = require "system"

local function print_problem(problem)
  local trace = problem.element.trace or {}
  local message = problem.message
  print(("\nFAILED %s\n%s:%s"):format(problem.name, trace.short_src or "?", trace.currentline or "?"))
  print(type(message) == "string" and message or pretty.write(message))
  if problem.isError and problem.trace and problem.trace.traceback then
    print(problem.trace.traceback)
  end
end

local function print_left_out(pendings)
  local reasons, counts = {}, {}
  for _, pending in ipairs(pendings) do
    local reason = tostring(pending.message or pending.name):gsub("^[^\n]-:%d+: ", "")
    if not counts[reason] then
      reasons[#reasons + 1] = reason
    end
    counts[reason] = (counts[reason] or 0) + 1
  end
  for _, reason in ipairs(reasons) do
    print(("Left out (%d): %s"):format(counts[reason], reason))
  end
  if not os.getenv "REBATCH_TEST_POSTGRES" then
    print "Left out: all that needs PostgreSQL, since REBATCH_TEST_POSTGRES names no server"
  end
end

return function()
  local busted = require "busted"
  local handler = require "busted.outputHandlers.base"()
  local MARKS = { success = ".", pending = "s", failure = "F", error = "F" }
  local file_started

  local function on(event, action)
    busted.subscribe(event, function(...)
      action(...)
      io.flush()
      return nil, true
    end)
  end

  on({ "file", "start" }, function(file)
    file_started = system.monotime()
    io.write(file.name, " ")
  end)
  on({ "test", "end" }, function(_, _, status) io.write(MARKS[status]) end)
  on({ "file", "end" }, function() print((" %.1f s"):format(system.monotime() - file_started)) end)

  on({ "exit" }, function()
    local problems = table.move(handler.errors, 1, #handler.errors, #handler.failures + 1, handler.failures)
    for _, problem in ipairs(problems) do
      print_problem(problem)
    end
    print()
    print_left_out(handler.pendings)
    local passed, skipped = handler.successesCount, handler.pendingsCount
    if passed + #problems == 0 then
      print "No spec ran, which counts as a failure. Check the file names and tags."
    end
    print(("%d passed, %d failed%s"):format(passed, #problems,
      skipped > 0 and (", %d skipped"):format(skipped) or ""))
    if passed + #problems == 0 then
      os.exit(1, true)
    end
  end)

  return handler
end

-- Runs a scenario, in a process that is to be killed. It prints what it has been told is committed.

local scenario = require "spec.crash.scenario"

io.stdout:setvbuf "line"
print "ready"
local execution, err = scenario.run(scenario.from_words(arg), function(progress)
  print(("committed %s %d"):format(progress.step, progress.read))
end)
print(execution and "completed" or err.code .. ": " .. err)
os.exit(execution and 0 or 1, true)

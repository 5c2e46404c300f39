-- A process that runs a scenario, and is to be killed. It prints what it has been told is committed.
-- It is forked, since loading rebatch anew would take longer than the run.

local fork = require "fork"
local scenario = require "spec.crash.scenario"
local support = require "spec.support"

local victim = {}

local function live(settings)
  local execution, err = scenario.run(settings, function(progress)
    io.stdout:write(("committed %s %d\n"):format(progress.step, progress.read)):flush()
  end)
  print(execution and "completed" or err.code .. ": " .. err)
  return execution and 0 or 1
end

-- Returns { kill(), wait() }, and wait returns { status, out }.
function victim.start(settings, environment)
  local output = os.tmpname()
  local pid = fork.start()
  if pid == 0 then
    fork.print_to(output)
    for name, value in pairs(environment or {}) do
      fork.setenv(name, value)
    end
    local ended, status = xpcall(live, function(err) print(debug.traceback(tostring(err))) end, settings)
    os.exit(ended and status or 2, true)
  end
  return {
    kill = function() fork.kill(pid) end,
    wait = function()
      local result = { status = fork.wait(pid), out = support.read(output) }
      os.remove(output)
      return result
    end,
  }
end

return victim

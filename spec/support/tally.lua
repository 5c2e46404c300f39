-- The outcome of some specs: how many passed, what failed, and why others were left out.

local pretty = require "pl.pretty"

local tally = {}

function tally.new()
  return { passed = 0, problems = {}, left_out = {} }
end

function tally.save(outcome, path)
  assert(pretty.dump(outcome, path))
end

function tally.load(path)
  local file <close> = assert(io.open(path))
  return assert(load("return " .. file:read "a", path, "t", {}))()
end

function tally.add(total, part)
  total.passed = total.passed + part.passed
  table.move(part.problems, 1, #part.problems, #total.problems + 1, total.problems)
  table.move(part.left_out, 1, #part.left_out, #total.left_out + 1, total.left_out)
end

local function print_left_out(left_out)
  local reasons, counts = {}, {}
  for _, reason in ipairs(left_out) do
    if not counts[reason] then
      reasons[#reasons + 1] = reason
    end
    counts[reason] = (counts[reason] or 0) + 1
  end
  for _, reason in ipairs(reasons) do
    print(("Left out (%d): %s"):format(counts[reason], reason))
  end
end

-- Prints what failed and what was left out, then the counts. Returns whether the run is a success.
function tally.report(outcome)
  for _, problem in ipairs(outcome.problems) do
    print("\nFAILED " .. problem)
  end
  print()
  print_left_out(outcome.left_out)
  local passed, failed, skipped = outcome.passed, #outcome.problems, #outcome.left_out
  if passed + failed == 0 then
    print "No spec ran, which counts as a failure. Check the file names and tags."
  end
  print(("%d passed, %d failed%s"):format(passed, failed, skipped > 0 and (", %d skipped"):format(skipped) or ""))
  return passed > 0 and failed == 0
end

return tally

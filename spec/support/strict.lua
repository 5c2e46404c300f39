-- Closes two ways for a spec to pass when it should fail.

local assert = require "luassert"
local busted = require "busted"

-- os.exit(0) in a spec would end the run as a success, and hide earlier failures.
local exit = os.exit
rawset(os, "exit", function(status)
  error(("os.exit(%s) was called in a spec; run that code in a process of its own"):format(status), 2)
end)
busted.subscribe({ "exit" }, function()
  rawset(os, "exit", exit)
  return nil, true
end, { priority = 1 })

-- Where two values that are otherwise the same hold an integer and a float.
local function subtype_difference(expected, actual, place, seen)
  if math.type(expected) ~= math.type(actual) then
    return ("%s is the %s %s, not the %s %s"):format(place, math.type(actual), actual, math.type(expected),
      expected)
  elseif type(expected) ~= "table" or type(actual) ~= "table" or seen[expected] == actual then
    return nil
  end
  seen[expected] = actual
  for key, value in next, expected do
    local difference = subtype_difference(value, rawget(actual, key), ("%s[%s]"):format(place, key), seen)
    if difference then
      return difference
    end
  end
end

-- luassert's `same` takes 1 for 1.0, but rebatch promises to keep them apart.
local same = require("luassert.namespaces").assertion.same.callback
assert:register("assertion", "same", function(state, arguments, level)
  local expected, actual = arguments[1], arguments[2]
  local result = same(state, arguments, level)
  local difference = result and subtype_difference(expected, actual, "the value", {})
  if difference then
    state.failure_message = difference
  end
  return result and not difference
end, "assertion.same.positive", "assertion.same.negative")

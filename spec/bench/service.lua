-- Calls to a slow service on loopback, against the time that waiting alone would take.

local http = require "spec.http.support"
local support = require "spec.support"

local ROWS_PER_CALL, AT_ONCE, SECONDS_PER_CALL = 50, 100, 0.05

return function(input)
  local calls = input(1 / ROWS_PER_CALL).all.rows
  local ideal = { name = "the waits alone", command = { "sleep", calls / AT_ONCE * SECONDS_PER_CALL } }
  local case, service = { name = calls .. " calls of 50 ms, 100 at once", against = ideal.name, target = 1.3 }, nil
  function ideal.check() end
  function case.prepare()
    service = http.start()
    case.command = { support.rebatch, "run", support.root .. "/spec/bench/service_job.lua", "url=" .. service.url,
      "calls=" .. calls, "-q", "--repo", "bench.db" }
  end
  function case.check()
    local _ <close> = service
    local right = support.run { "sqlite3", "bench.db", "SELECT count(*) FROM answers WHERE answer = id AND id = rowid" }
    assert(tonumber(right.out) == calls and #select(2, service.asked()) == calls, "wrong answers, or repeated calls")
    assert(tonumber(service.get "/peak") <= AT_ONCE, "too many calls at once")
  end
  return { ideal, case }
end

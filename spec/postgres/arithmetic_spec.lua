-- Decimals and zones against PostgreSQL's own results.

local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local d = rebatch.decimal

local function digits(count)
  local text = ""
  for _ = 1, count do
    text = text .. ({ 0, 5, 9, math.random(0, 9), math.random(0, 9) })[math.random(5)]
  end
  return text
end

local function random_decimal()
  local places = math.random(0, 8)
  return (math.random(2) == 1 and "-" or "") .. digits(math.random(10)) .. (places > 0 and "." .. digits(places) or "")
end

-- PostgreSQL rounds half away from zero, so a tie that goes to even is found by hand.
local HALF_EVEN = "CASE WHEN abs(@ - trunc(@, s)) * 2 * power(10.0, s) = 1 AND mod(trunc(@, s) * power(10.0, s), 2) = 0"
  .. " THEN trunc(@, s) ELSE round(@, s) END"

postgres.describe("PostgreSQL agrees", function()
  support.in_scratch_folder()

  it("on sums, products, quotients, comparisons and rounding", function()
    math.randomseed(1)
    local rows, ours = {}, {}
    for index = 1, 1500 do
      local a, b, scale = random_decimal(), random_decimal(), math.random(0, 8)
      b = index % 3 == 0 and ({ "2", "-8", "0.4" })[math.random(3)] or d(b):sign() == 0 and "3" or b
      rows[index] = ("(%d, %s, %s, %d)"):format(index, a, b, scale)
      local x, y = d(a), d(b)
      local results = { a, b, scale, x + y, x - y, x * y, x < y, x <= y, x == y, x:sign() }
      for _, mode in ipairs { "half_up", "down", "half_even" } do
        table.move({ x:round(scale, mode), x:div(y, scale, mode) }, 1, 2, #results + 1, results)
      end
      ours[index] = ("%s|"):rep(#results - 3):format(table.unpack(results, 4)):sub(1, -2)
    end
    local theirs = postgres.psql(postgres.server_url, ([[
      SELECT a + b, a - b, a * b, (a < b)::text, (a <= b)::text, (a = b)::text, sign(a), round(a, s), round(q, s),
        trunc(a, s), trunc(q, s), %s, %s
      FROM (SELECT *, round(a, 60) / b AS q FROM (VALUES %s) AS given (n, a, b, s)) AS divided ORDER BY n]])
      :format(HALF_EVEN:gsub("@", "a"), HALF_EVEN:gsub("@", "q"), table.concat(rows, ",")))
    local index = 0
    for line in theirs:gmatch "[^\n]+" do
      index = index + 1
      assert.equal(line, ours[index], rows[index])
    end
    assert.equal(#rows, index)
  end)

  -- For local times round each change of offset, and some others: the first and last instant that shows as each.
  local INSTANTS = [[
    SET timezone = 'UTC';
    WITH days AS (
      SELECT day, (day AT TIME ZONE '@') - (day AT TIME ZONE 'UTC') AS before,
        ((day + '1 day') AT TIME ZONE '@') - ((day + '1 day') AT TIME ZONE 'UTC') AS after
      FROM unnest('{1947, 1995, 2011, 2026, 2040, 2150}'::int[]) AS year,
        generate_series(make_timestamptz(year, 1, 1, 0, 0, 0), make_timestamptz(year, 12, 31, 0, 0, 0),
          '1 day') AS day),
    times AS (
      SELECT (day AT TIME ZONE 'UTC') + before + step * interval '30 minutes' + nudge AS shown, before, after
      FROM days, generate_series(0, 50) AS step, unnest('{0, -1 second}'::interval[]) AS nudge
      WHERE before <> after OR step = 24 AND extract(day FROM day) = 15)
    SELECT to_char(shown, 'YYYY-MM-DD"T"HH24:MI:SS'), to_json(min(instant)) #>> '{}', to_json(max(instant)) #>> '{}'
    FROM times LEFT JOIN LATERAL (VALUES ((shown - before) AT TIME ZONE 'UTC'), ((shown - after) AT TIME ZONE 'UTC'))
      AS tried (instant) ON instant AT TIME ZONE '@' = shown
    GROUP BY shown]]

  -- If the server has zone rules of its own, set $TZDIR to their folder.
  for _, zone in ipairs { "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "Europe/Dublin",
    "America/Sao_Paulo", "Africa/Casablanca", "America/Nuuk", "Asia/Jerusalem" } do
    it("on the gaps and repeated hours of " .. zone, function()
      local times, expected = {}, { earlier = {}, later = {}, unsaid = {} }
      local gaps, repeats = 0, 0
      local lines = postgres.psql(postgres.server_url, (INSTANTS:gsub("@", zone)))
      for shown, first, last in lines:gmatch "([^|\n]+)|([^|\n]*)|([^|\n]*)" do
        times[#times + 1] = shown .. "," .. shown
        expected.earlier[shown], expected.later[shown] = first ~= "" and first or nil, last ~= "" and last or nil
        expected.unsaid[shown] = first == last and expected.earlier[shown] or nil
        gaps, repeats = gaps + (first == "" and 1 or 0), repeats + (first ~= last and 1 or 0)
      end
      assert.is_true(gaps > 0 and repeats > 0)
      support.write("in.csv", "shown,at\n" .. table.concat(times, "\n"))
      for ambiguous, instants in pairs(expected) do
        local repo <close>, found = assert(rebatch.open ":memory:"), {}
        assert(repo:run(rebatch.job { name = "zones", steps = { { name = "read",
          skip = { on = { "parse" }, limit = gaps + repeats },
          reader = rebatch.readers.csv { path = "in.csv", columns = { shown = "string",
            at = { "timestamp", zone = zone, ambiguous = ambiguous ~= "unsaid" and ambiguous or nil } } },
          writer = function(items)
            for _, item in ipairs(items) do
              found[item.shown] = item.at
            end
          end } } }))
        for _, line in ipairs(times) do
          local shown = line:match "[^,]+"
          assert.equal(instants[shown], found[shown], shown .. ", " .. ambiguous)
        end
      end
    end)
  end
end)

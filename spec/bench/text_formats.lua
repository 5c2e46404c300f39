-- W's rows, read from each text format and written to each, with no processor.

local support = require "spec.support"

local JOB = support.root .. "/spec/bench/text_job.lua"

local function copy(from, to)
  return { "env", "FROM=" .. from, "TO=" .. to, support.rebatch, "run", JOB, "-q", "--repo", "bench.db" }
end

local function output_of(command)
  local result = support.run(command)
  assert(result.status == 0, result.err)
  return result.out
end

return function(input)
  local data, cases = input(1), {}
  local function check()
    local found = output_of { "sqlite3", "bench.db", "SELECT count(*), sum(id) FROM products" }
    assert(found == ("%d|%d\n"):format(data.all.rows, data.all.ids), found)
  end
  for _, ending in ipairs { "csv", "jsonl", "json", "fixed" } do
    local stored = data.path:gsub("csv$", "text." .. ending)
    cases[#cases + 1] = {
      name = ("readers.%s into SQLite"):format(ending), command = copy(stored, "products"), check = check,
      prepare = function() return support.exists(stored) or output_of(copy(data.path, stored)) end,
      against = cases[1] and cases[1].name,
    }
    cases[#cases + 1] = {
      name = ("CSV into writers.%s"):format(ending), command = copy(data.path, "out." .. ending),
      check = function()
        output_of(copy("out." .. ending, "copies"))
        assert(output_of { "sqlite3", "bench.db", "SELECT sum(id) FROM copies" } == data.all.ids .. "\n")
      end,
      against = cases[2] and cases[2].name,
    }
  end
  return cases
end

-- W's rows, read from each format and packing and written to each, with no processor.

local support = require "spec.support"

local JOB = support.root .. "/spec/bench/formats_job.lua"
local SHEET_ROWS = 1048575

-- The packings that only another program writes.
local PACKERS = { ["csv.zip"] = "zip -qj - %s", ["csv.bz2"] = "bzip2 -c %s", ["csv.xz"] = "xz -c -1 %s" }

local function copy(from, to)
  return { "env", "FROM=" .. from, "TO=" .. to, support.rebatch, "run", JOB, "-q", "--repo", "bench.db" }
end

local function output_of(command)
  local result = support.run(command)
  assert(result.status == 0, result.err)
  return result.out
end

local function check_table(name, data)
  local found = output_of { "sqlite3", "bench.db", "SELECT count(*), sum(id) FROM " .. name }
  assert(found == ("%d|%d\n"):format(data.all.rows, data.all.ids), found)
end

local function reading(ending, data)
  local stored, packer = data.path:gsub("csv$", "stored." .. ending), PACKERS[ending]
  local make = packer and ("%s > %s"):format(packer:format(support.quote(data.path)), support.quote(stored))
  return {
    name = ending .. " into SQLite", command = copy(stored, "products"),
    prepare = function() return support.exists(stored) or output_of(make or copy(data.path, stored)) end,
    check = function() check_table("products", data) end,
  }
end

local function writing(ending, data)
  return {
    name = "csv into " .. ending, command = copy(data.path, "out." .. ending),
    check = function()
      output_of(copy("out." .. ending, "copies"))
      check_table("copies", data)
    end,
  }
end

return function(input)
  local all, cases = input(1), {}
  for _, make in ipairs { reading, writing } do
    local first
    for ending in ("csv jsonl json fixed xml xlsx csv.gz csv.zst csv.zip csv.bz2 csv.xz"):gmatch "%S+" do
      local data = ending == "xlsx" and all.all.rows > SHEET_ROWS and input(SHEET_ROWS / all.all.rows) or all
      if make == reading or not PACKERS[ending] then
        local case = make(ending, data)
        if data == all then
          case.against, first = first, first or case.name
        else
          case.name = case.name .. ", a full sheet"
        end
        cases[#cases + 1] = case
      end
    end
  end
  return cases
end

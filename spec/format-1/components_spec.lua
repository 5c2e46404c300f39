local cli = require "spec.cli.helper"
local lfs = require "lfs"
local rebatch = require "rebatch"
local support = require "spec.support"

local KEPT = support.root .. "/spec/format-1/"

local function lines(format, first, last)
  local text = ""
  for id = first or 1, last or 7 do
    text = text .. format:gsub("#", id) .. "\n"
  end
  return text
end

local ROWS, CSV, JSON = lines "#|né#", "#,né#", '{"id":#,"name":"né#"}'

-- What each writer's job leaves, by table or file. Every other job fills the table `seen`.
local WRITTEN = {
  ["writers.table"] = { plain = ROWS },
  ["writers.table_upsert"] = { keyed = ROWS },
  ["writers.sql"] = { ["seen WHERE job = 'statement'"] = ROWS },
  ["writers.csv"] = { ["out.csv"] = "id,name\n" .. lines(CSV) .. "7 in all, 28\n" },
  ["writers.csv_parts"] = {
    ["out-1.csv.gz"] = "name;id\n" .. lines("né#;#", 1, 3), ["out-2.csv.gz"] = "name;id\n" .. lines("né#;#", 4, 6),
    ["out-3.csv.gz"] = "name;id\nné7;7\n",
  },
  ["writers.jsonl"] = { ["out.jsonl"] = lines(JSON) .. "7 in all, 28\n" },
  ["writers.lines"] = { ["out.txt"] = "top\n" .. lines "né#" },
  ["writers.all"] = { of_all = ROWS, ["out-all.csv"] = "id,name\n" .. lines(CSV) },
  ["writers.route"] = {
    ["out-rest.jsonl"] = lines(JSON, 1, 5), ["out-six.csv"] = "id,name\n6,né6\n", of_route = "7|né7\n",
  },
}

local function contents(target)
  if target:find "^out" then
    return support.run { "gzip", "-cdf", target }.out
  end
  return cli.sql("rebatch.db", ("SELECT id, name FROM %s ORDER BY id"):format(target)) .. "\n"
end

describe("a job that release 1.0.0 left half finished", function()
  support.in_scratch_folder()

  before_each(function()
    local dump = support.read(KEPT .. "components.sql"):gsub("@FOLDER@", lfs.currentdir())
    cli.sql("rebatch.db", ".read " .. support.write("dump.sql", dump))
    cli.sql("rebatch.db", "SELECT writefile(name, data) FROM frozen_file")
  end)

  for name, job in require("pl.tablex").sort(dofile(KEPT .. "components.lua").jobs) do
    it("resumes in " .. name, function()
      local repo <close> = assert(rebatch.open "rebatch.db")
      local execution = assert(repo:run(job, { fail = false }, { strict = true }))
      local last = execution.steps[#execution.steps]
      assert.same({ 3, 7, {} }, { last.written, execution.totals.copy.written, execution.warnings })
      for target, expected in pairs(WRITTEN[name] or { [("seen WHERE job = '%s'"):format(name)] = ROWS }) do
        assert.equal(expected, contents(target), target)
      end
    end)
  end
end)

local arguments = require "rebatch.cli.arguments"
local output = require "rebatch.cli.output"
local progress = require "rebatch.cli.progress"
local text = require "rebatch.text"

local NAMES_SHOWN = 10

---@param result rebatch.testing.Result
---@return string
local function verdict(result)
  local left_out = math.max(#result.compared - NAMES_SHOWN, 0) -- files, which come before tables
  local names = table.move(result.compared, left_out + 1, #result.compared, 1, {})
  if left_out > 0 then
    names[#names + 1] = ("and %s more"):format(text.count(left_out))
  end
  return ("passed: killed at %s of %s, the job always resumed to the result of a clean run\ncompared: %s")
    :format(text.count(result.kills), text.plural(result.commit_points, "commit point"),
      names[1] and text.printable(table.concat(names, ", ")) or "nothing, since it leaves no file or table")
end

---@type rebatch.cli.Command
return {
  summary = "Kill a job at each commit, resume it, and compare with a clean run.",

  declare = function(command)
    arguments.declare_job_file(command)
    arguments.declare_params(command)
    command:option("--fixture", "The folder to run the job in. It is copied, and --repo is relative to it.")
      :argname "DIR":count(1)
    command:flag("--next", "Test a further instance, after those that the fixture has completed.")
    command:option("--postgres", "A database to copy. A copy stands in for each one that the job names."):argname "URL"
    command:option("--ignore-column", "A column that varies by nature. May be repeated.")
      :argname "[TABLE.]COLUMN":count "*"
    command:option("--ignore-file", "A file or folder that does; * and ? match. May be repeated.")
      :argname "GLOB":count "*"
    command:option("--kills", "The most kills to try (200)."):argname "N"
      :convert(arguments.whole_number("--kills", 1))
    command:option("--seed", "Chooses the kills in a longer job (1)."):argname "N"
      :convert(arguments.whole_number("--seed", 0))
    command:flag("--keep", "After a failure, keep the clean run and the failed one.")
    command:flag("-q --quiet", "Show no progress.")
  end,
  json = true,

  run = function(args)
    local params = arguments.params(args.params)
    output.warn("the job runs many times. Its files and databases are copies, but whatever else its callbacks"
      .. " do is real.")
    local meter <close> = progress.new()
    local result, err = require("rebatch.testing").crashtest {
      job = args.job_file, params = params, fixture = args.fixture, repo = args.repo, postgres = args.postgres,
      ignore_columns = args.ignore_column, ignore_files = args.ignore_file,
      kills = args.kills, seed = args.seed, keep = args.keep, next = args.next,
      progress = not args.quiet and function(done, total)
        meter:show { step = ("kill %d of %d"):format(done, total), fraction = done / total }
      end or nil,
    }
    meter:clear()
    if err and err.code == "differs" then
      err.message = err.message .. "\nIf that varies by nature, pass --ignore-column or --ignore-file."
    end
    assert(result, err)
    if args.json then
      output.json(result)
    else
      output.print(verdict(result))
    end
  end,
}

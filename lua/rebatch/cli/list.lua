local arguments = require "rebatch.cli.arguments"
local describe = require "rebatch.history.describe"
local output = require "rebatch.cli.output"

local STATUSES = require("rebatch.history").STATUSES

---@param word string
---@return string?, string?
local function status_named(word)
  for _, status in ipairs(STATUSES) do
    if status == word:upper() then
      return status
    end
  end
  return nil, ("--status must be one of %s, not '%s'"):format(table.concat(STATUSES, ", "), word)
end

---@type rebatch.cli.Command
return {
  summary = "List executions, newest first.",
  json = true,

  declare = function(command)
    command:argument("job", "Only those of the job with this name."):argname "JOB":args "?"
    command:option("--status", "Only those with this status: " .. table.concat(STATUSES, ", ") .. ".")
      :argname "STATUS":convert(status_named)
    command:option("--limit", "At most this many.", "50"):argname "N"
      :convert(arguments.whole_number("--limit", 1))
  end,

  run = function(args)
    local repo <close> = arguments.repository(args)
    local one_more = math.min(args.limit, math.maxinteger - 1) + 1
    local executions = assert(repo:executions { job = args.job, status = args.status, limit = one_more })
    local has_more = executions[one_more] ~= nil
    executions[one_more] = nil
    if args.json then
      output.json(executions)
    elseif #executions > 0 then
      output.print(describe.history(executions))
    else
      output.say(("no %sexecutions%s in %s"):format(args.status and args.status .. " " or "",
        args.job and (' of a job named "%s"'):format(args.job) or "", repo.location))
    end
    if has_more then
      output.say "there are older ones; --limit N shows more"
    end
  end,
}

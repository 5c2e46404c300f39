local arguments = require "rebatch.cli.arguments"
local launch = require "rebatch.cli.launch"

---@type rebatch.cli.Command
return {
  summary = "Resume an execution's instance, with its parameters.",
  json = true,

  declare = function(command)
    arguments.declare_job_file(command)
    arguments.declare_id(command)
    launch.declare(command)
  end,

  run = function(args)
    launch.check(args)
    local job = arguments.job(args.job_file)
    local repo <close> = arguments.repository(args)
    launch.attempt(args, function(options) return repo:restart(job, args.id, options) end)
  end,
}

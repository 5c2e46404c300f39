local arguments = require "rebatch.cli.arguments"
local launch = require "rebatch.cli.launch"

---@type rebatch.cli.Command
return {
  summary = "Run a job, or resume it where it left off.",
  json = true,

  declare = function(command)
    arguments.declare_job_file(command)
    arguments.declare_params(command)
    command:flag("--next", "If these parameters are finished with, start a further instance.")
    launch.declare(command)
  end,

  run = function(args)
    launch.check(args)
    local params, job = arguments.params(args.params), arguments.job(args.job_file)
    local repo <close> = arguments.repository(args, not args.dry_run)
    launch.attempt(args, function(options) return repo:run(job, params, options) end)
  end,
}

local arguments = require "rebatch.cli.arguments"
local describe = require "rebatch.history.describe"
local operate = require "rebatch.cli.operate"

---@type rebatch.cli.Command
return {
  summary = "Prove that an execution's worker is dead, and mark it FAILED.",
  json = true,

  declare = function(command)
    arguments.declare_id(command)
    operate.declare_reason(command)
    command:flag("--force", "PostgreSQL only: take over from a lost host, and fence its worker.")
  end,

  run = function(args)
    local repo <close> = arguments.repository(args)
    local execution = assert(repo:recover(args.id, { reason = args.reason, force = args.force }))
    local can_resume = assert(repo:inspect(args.id)).next_action == "restart"
    local restart = execution.job_file and describe.command(args.repo, "restart", args.id)
      or describe.command(args.repo, "restart", "JOB.lua", args.id) .. ", or run the program that started it"
    operate.report(args, execution, can_resume and "next: " .. restart or nil)
  end,
}

local arguments = require "rebatch.cli.arguments"
local operate = require "rebatch.cli.operate"

---@type rebatch.cli.Command
return {
  summary = "Close a FAILED or STOPPED instance for good.",
  json = true,

  declare = function(command)
    arguments.declare_id(command)
    operate.declare_reason(command)
  end,

  run = function(args)
    local repo <close> = arguments.repository(args)
    operate.report(args, (assert(repo:abandon(args.id, { reason = args.reason }))),
      "What it had only staged is dropped, and what else it wrote stays.\n"
        .. "Undo that before you run the job with --next, which starts from the top.")
  end,
}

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
    local execution = assert(repo:abandon(args.id, { reason = args.reason }))
    local loads = repo:loads(execution.job)
    operate.report(args, execution, "What it had only staged is dropped, and what else it wrote stays.\n"
      .. (loads and (loads.inboxes[1] or loads.marks[1])
        and ("So do the files that it loaded and the marks that it moved, which --next does not read again.\n"
          .. "Keep their rows, or forget them with `rebatch ledger %s`."):format(execution.job)
        or "Undo that before you run the job with --next, which starts from the top."))
  end,
}

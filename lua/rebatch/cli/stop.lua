local arguments = require "rebatch.cli.arguments"
local core = require "rebatch.core"
local describe = require "rebatch.history.describe"
local errors = require "rebatch.errors"
local operate = require "rebatch.cli.operate"

local POLL_SECONDS = 0.05

---@type rebatch.cli.Command
return {
  summary = "Ask an execution to stop after its current chunk.",
  json = true,

  declare = function(command)
    arguments.declare_id(command)
    command:flag("--wait", "Return only when it has ended.")
  end,

  run = function(args)
    local repo <close> = arguments.repository(args)
    assert(repo:stop(args.id))
    local execution = assert(repo:execution(args.id))
    while args.wait and execution.alive do
      core.sleep(POLL_SECONDS)
      execution = assert(repo:execution(args.id))
    end
    if describe.is_running(execution) and not execution.alive then
      error(errors.refusal("orphaned", ("the worker of execution %d died before it could stop; next: %s")
        :format(args.id, arguments.command_line(args, "recover", args.id)), execution))
    end
    operate.report(args, execution)
  end,
}

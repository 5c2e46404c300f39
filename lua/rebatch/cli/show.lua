local arguments = require "rebatch.cli.arguments"
local output = require "rebatch.cli.output"
local screen = require "rebatch.history.screen"

---@type rebatch.cli.Command
return {
  summary = "Show what became of an execution, and what to do next.",
  json = true,
  declare = arguments.declare_id,

  run = function(args)
    local repo <close> = arguments.repository(args)
    local inspection = assert(repo:inspect(args.id))
    if not args.json then
      return output.print(screen(inspection, args.repo))
    end
    -- The execution's own fields stand at the top, as they do for every other command.
    local result = { instance = inspection }
    for key, value in pairs(inspection.execution) do
      result[key] = value
    end
    inspection.execution = nil
    output.json(result)
  end,
}

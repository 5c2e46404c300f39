-- What `stop`, `recover` and `abandon` share: each acts on one execution, and says how it left it.

local describe = require "rebatch.history.describe"
local output = require "rebatch.cli.output"

local operate = {}

---@param command table
function operate.declare_reason(command)
  command:option("--reason", "Why, for the audit trail."):argname "TEXT"
end

---@param args table
---@param execution rebatch.Execution
---@param advice? string
function operate.report(args, execution, advice)
  if args.json then
    return output.json(execution)
  end
  output.say(("execution %d of %s is %s%s"):format(execution.id, describe.instance(execution),
    describe.status(execution), advice and "\n" .. advice or ""))
end

return operate

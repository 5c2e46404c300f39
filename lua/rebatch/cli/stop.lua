local arguments = require "rebatch.cli.arguments"
local core = require "rebatch.core"
local describe = require "rebatch.history.describe"
local errors = require "rebatch.errors"
local operate = require "rebatch.cli.operate"
local output = require "rebatch.cli.output"

local POLL_SECONDS = 0.05

---@param args table
---@param repo rebatch.Repository
---@param id integer
---@return rebatch.Execution
local function await(args, repo, id)
  local execution = assert(repo:execution(id))
  while args.wait and execution.alive do
    core.sleep(POLL_SECONDS)
    execution = assert(repo:execution(id))
  end
  if describe.is_running(execution) and not execution.alive then
    error(errors.refusal("orphaned", ("the worker of execution %d died before it could stop; next: `rebatch recover"
      .. " %d`"):format(id, id), execution))
  end
  return execution
end

---Asks all of the job's live executions before it waits for any, or complains of a dead one.
---@param args table
---@param repo rebatch.Repository
---@param job string
local function stop_job(args, repo, job)
  if not assert(repo:executions { job = job, limit = 1 })[1] then
    error(errors.refusal("not_found", ('no job named "%s" has run in %s; give an id or a name that `rebatch list`'
      .. " shows"):format(job, repo.location)))
  end
  local running = describe.as_rows {}
  for _, execution in ipairs(assert(repo:unfinished(job))) do
    running[#running + 1] = describe.is_running(execution) and execution or nil
    if execution.alive then
      local asked, err = repo:stop(execution.id, { reason = args.reason })
      assert(asked or err and err.code == "orphaned", err)
    end
  end
  for index, execution in ipairs(running) do
    running[index] = await(args, repo, execution.id)
    if not args.json then
      operate.report(args, running[index])
    end
  end
  if args.json then
    output.json(running)
  elseif #running == 0 then
    output.say(("no execution of %s is running"):format(job))
  end
end

---@type rebatch.cli.Command
return {
  summary = "Ask an execution, or all of a job's, to stop after the current chunk.",
  json = true,

  declare = function(command)
    command:argument("target", "An execution's id, or a job's name, as `rebatch list` shows them."):argname "ID_OR_JOB"
    command:flag("--wait", "Return only when it has ended.")
    operate.declare_reason(command)
  end,

  run = function(args)
    local repo <close> = arguments.repository(args)
    local id = arguments.whole_number("ID", 0)(args.target)
    if not id then
      return stop_job(args, repo, args.target)
    end
    assert(repo:stop(id, { reason = args.reason }))
    operate.report(args, await(args, repo, id))
  end,
}

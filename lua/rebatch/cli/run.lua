local arguments = require "rebatch.cli.arguments"
local core = require "rebatch.core"
local launch = require "rebatch.cli.launch"
local output = require "rebatch.cli.output"

---Finishes the job's other instances in the order in which they began, so that later data has the last word.
---@param args table
---@param repo rebatch.Repository
---@param job rebatch.Job
---@param params table<string, string>
local function catch_up(args, repo, job, params)
  local own, problem = repo:last(job, params)
  assert(not problem, problem)
  local ends_at = args.deadline and core.monotonic() + args.deadline
  local unfinished = {}
  for _, execution in ipairs(assert(repo:unfinished(job))) do
    if execution.is_overtaken and not execution.alive and not (own and own.instance_id == execution.instance_id) then
      output.warn(("execution %d is unfinished, and a later instance has completed, so --catch-up passes over it. If"
        .. " its data cannot replace newer data, `rebatch restart %d`; otherwise `rebatch abandon %d`")
        :format(execution.id, execution.id, execution.id), execution)
    elseif not execution.parent then
      unfinished[#unfinished + 1] = execution
    end
  end
  for _, earlier in ipairs(unfinished) do
    if own and own.instance_id == earlier.instance_id then
      break
    end
    launch.attempt(args, function(options)
      options.next, options.accept_changed_input = nil, nil -- they are meant for the instance that is named
      local completed, err = repo:restart(job, earlier.id, options)
      if err and err.code ~= "stopped" then
        err.message = ("%s\nWith --catch-up, later instances wait until this one has completed, or until `rebatch"
          .. " abandon %d`."):format(err.message, (err.execution or earlier).id)
      end
      return completed, err
    end, true)
    args.deadline = ends_at and math.max(ends_at - core.monotonic(), 0)
  end
end

---@type rebatch.cli.Command
return {
  summary = "Run a job, or resume it where it left off.",
  json = true,

  declare = function(command)
    arguments.declare_job_file(command)
    arguments.declare_params(command)
    command:flag("--next", "If these parameters are finished with, start a further instance.")
    command:flag("--catch-up", "First finish the job's other unfinished instances, oldest first.")
    launch.declare(command)
  end,

  run = function(args)
    launch.check(args)
    local params, job = arguments.params(args.params), arguments.job(args.job_file)
    local repo <close> = arguments.repository(args, not args.dry_run)
    if args.catch_up and not args.dry_run then
      catch_up(args, repo, job, params)
    end
    launch.attempt(args, function(options) return repo:run(job, params, options) end)
  end,
}

-- What `run` and `restart` share: their options, and how an attempt is shown.

local arguments = require "rebatch.cli.arguments"
local describe = require "rebatch.history.describe"
local output = require "rebatch.cli.output"
local progress = require "rebatch.cli.progress"

local launch = {}

---@param command table
function launch.declare(command)
  command:flag("--recover", "If the last worker died, prove it, recover its execution and resume.")
  command:flag("--accept-changed-input", "Resume by record count although the input changed. Audited.")
  command:flag("--strict", "Make each doubt an error, not a warning.")
  command:flag("--dry-run", "Read and process a sample; write and store nothing.")
  command:option("--limit", "Items a step in a dry run (100)."):argname "N"
    :convert(arguments.whole_number("--limit", 1))
  command:option("--deadline", "Stop after this long, ready to resume."):argname "SECONDS"
    :convert(arguments.amount "--deadline")
  command:option("--workers", "Parts to run at a time, in place of each step's own number."):argname "N"
    :convert(arguments.whole_number("--workers", 1))
  command:option("--launcher", "Where parts run (local)."):choices { "local", "slurm" }
  command:option("--sbatch", "An option for sbatch, as in --sbatch=--time=30. May be repeated.")
    :argname "OPTION":count "*"
  arguments.declare_log(command)
  command:flag("-q --quiet", "Print only warnings and errors.")
end

---@param args table
---@return boolean # Whether to tell a person how the run goes.
local function is_chatty(args)
  return not args.quiet and args.log ~= "json"
end

---@param args table
---@param meter rebatch.cli.Progress
---@return table
local function run_options(args, meter)
  return {
    recover = args.recover,
    next = args.next,
    accept_changed_input = args.accept_changed_input,
    strict = args.strict,
    dry_run = args.dry_run,
    limit = args.limit,
    deadline = args.deadline,
    workers = args.workers,
    launcher = args.launcher,
    sbatch = args.sbatch[1] and args.sbatch,
    log = args.log == "json" and output.log or nil,
    progress = is_chatty(args) and function(update) meter:show(update) end or nil,
  }
end

---@param args table
function launch.check(args)
  if args.limit and not args.dry_run then
    arguments.refuse "--limit goes with --dry-run; to run for a limited time, use --deadline"
  elseif args.sbatch[1] and args.launcher ~= "slurm" then
    arguments.refuse "--sbatch goes with --launcher slurm"
  end
end

---Makes one attempt, and raises its error unless it completes.
---@param args table
---@param attempt fun(options: table): rebatch.Execution?, rebatch.Error?
---@param is_prelude? boolean Another attempt follows if this one completes, and is the command's result.
function launch.attempt(args, attempt, is_prelude)
  local meter <close> = progress.new()
  local options, warned = run_options(args, meter), 0
  local function warn_anew(execution)
    local warnings = execution.warnings or {}
    for index = warned + 1, #warnings do
      output.warn(warnings[index], execution)
    end
    warned = #warnings
  end
  function options.started(execution)
    warn_anew(execution)
    if is_chatty(args) and not args.dry_run then
      output.say(("starting execution %d of %s"):format(execution.id, describe.instance(execution)))
    end
  end

  local completed, err = attempt(options)
  meter:clear()
  local execution = completed or err and (err.code == "failed" or err.code == "stopped") and err.execution
  if execution then
    warn_anew(execution)
    if args.json and not (is_prelude and completed) then
      output.json(execution)
    elseif args.dry_run then
      output.print(describe.outcome(execution))
    elseif is_chatty(args) then
      output.say(describe.outcome(execution))
    end
  end
  assert(completed, err)
end

return launch

local arguments = require "rebatch.cli.arguments"
local output = require "rebatch.cli.output"

---@type rebatch.cli.Command
return {
  summary = "Run one part of a partitioned step. Launchers and schedulers call this.",

  declare = function(command)
    arguments.declare_job_file(command)
    command:argument("execution", "The id of the running execution."):argname "EXECUTION"
      :convert(arguments.whole_number("EXECUTION", 1))
    command:argument("step", "The step's name."):argname "STEP"
    command:mutex(
      command:option("--part", "The part's name."):argname "NAME",
      command:option("--index", "The part's place in the plan, from 1."):argname "N"
      :convert(arguments.whole_number("--index", 1)))
    command:flag("--accept-changed-input", "Resume by record count although the input changed.")
    command:flag("--strict", "Make each doubt an error, not a warning.")
    command:option("--peers", "How many parts run at a time, and so share a `rate`."):argname "N"
      :convert(arguments.whole_number("--peers", 1))
    arguments.declare_log(command)
  end,

  run = function(args)
    if not args.part and not args.index then
      arguments.refuse "say which part to run, with --part NAME or --index N"
    end
    local job = arguments.job(args.job_file)
    local repo <close> = arguments.repository(args)
    output.advise_on(args.repo or os.getenv "REBATCH_REPO") -- the manager's --repo comes that way
    assert(repo:work(job, args.execution, args.step, args.part or args.index, {
      accept_changed_input = args.accept_changed_input, strict = args.strict, peers = args.peers,
      log = args.log == "json" and output.log or nil,
    }))
  end,
}

-- The `rebatch` command: finds the command, runs it, and turns its outcome into an exit status.

local argparse = require "argparse"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local output = require "rebatch.cli.output"

---@class rebatch.cli.Command
---@field summary string
---@field json? boolean Whether it takes --json.
---@field repo_help? string Where --repo has another default.
---@field declare? fun(command: table) Adds arguments and options to an argparse command.
---@field run fun(args: table) Raises an error with a `code` to end with another status than 0.

local cli = {}

local COMMANDS = {
  "load", "export",
  "run", "restart", "stop", "recover", "abandon", "list", "show", "rejects", "ledger", "purge", "crashtest",
  "check", "report", "metrics", "repl", "new", "worker",
}

-- Any other code is a failure, with status 1.
local EXIT_STATUS = {
  usage = 2, invalid_params = 2, bad_repository = 2, not_found = 2, outside_scratch = 2,
  stopped = 3,
  already_complete = 4,
  already_running = 5,
  orphaned = 6,
  abandoned = 7, not_restartable = 7, definition_changed = 7,
}

local REPO_HELP = "The repository: a SQLite file or a postgresql:// URL. By default $REBATCH_REPO, else rebatch.db."

local EPILOG = [[
Exit status: 0 done, 1 failed, 2 bad usage, 3 stopped, 4 already complete,
5 already running, 6 orphaned, 7 cannot be restarted.
`rebatch COMMAND --help` has each command's options.]]

-- Raised to end parsing once the answer, such as the help, has been printed.
local ANSWERED = {}

---@param answer string
local function answer_with(answer)
  output.print(answer)
  error(ANSWERED)
end

---Replaces argparse's own help, which would end the process.
---@param parser table
local function add_help(parser)
  parser:add_help(false):help_max_width(80):usage_max_width(80)
  parser:flag("-h --help", "Show this help."):action(function(args)
    local names_a_file = args.job_file and not args.job_file:find "^%d+$" -- as opposed to `restart ID`
    local job_help = names_a_file and require("rebatch.cli.arguments").job_help(args.job_file)
    answer_with(parser:get_help() .. (job_help and "\n\n" .. job_help or ""))
  end)
end

---@return table
local function new_parser()
  local parser = argparse("rebatch", "Restartable batch jobs.", EPILOG):command_target "command"
  add_help(parser)
  parser:flag("--version", "Show the version."):action(function()
    answer_with("rebatch " .. require("rebatch").version)
  end)
  for _, name in ipairs(COMMANDS) do
    local definition = require("rebatch.cli." .. name) --[[@as rebatch.cli.Command]]
    local command = parser:command(name, definition.summary):target("is_" .. name)
    if definition.declare then
      definition.declare(command)
    end
    command:option("--repo", definition.repo_help or REPO_HELP):argname "PATH_OR_URL"
    if definition.json then
      command:flag("--json", "Print the result as JSON.")
    end
    add_help(command)
  end
  local completion = parser:command("completion", "Print a shell completion script.")
  completion:argument("shell"):choices { "bash", "zsh", "fish" }:action(function(_, _, shell)
    answer_with(parser["get_" .. shell .. "_complete"](parser))
  end)
  add_help(completion)
  function parser.error(command, message)
    error(errors.refusal("usage", ("%s\n\n%s"):format(message, command:get_usage())))
  end
  return parser
end

---@param err any
---@return any
local function with_traceback(err)
  if err == ANSWERED or errors.is(err) then
    return err
  end
  local message = tostring(err)
  if message:find "interrupted!$" then -- how the interpreter reports Ctrl-C
    return errors.refusal("stopped", "interrupted")
  end
  return errors.new("lua", debug.traceback(message, 2))
end

---Whether it is what a cron line meets at most of its ticks.
---@param err rebatch.Error|table
---@return boolean
local function is_routine(err)
  return err.code == "already_running" or err.code == "already_complete" and not err.params_changed
end

---@param argv string[] The words after the program's name.
---@return integer status
function cli.main(argv)
  core.own_allocator()
  collectgarbage("generational", 100, 200) -- room for a chunk's items, so that none is marked before it dies
  local args = {}
  local done, err = xpcall(function()
    args = new_parser():parse(#argv > 0 and argv or { "--help" })
    if args.log == "json" then
      output.log_as_json()
    end
    require("rebatch.cli." .. args.command).run(args)
  end, with_traceback)
  if done or err == ANSWERED then
    return 0
  end
  ---@cast err rebatch.Error
  output.complain(err, args.json, err.code == "troubled" or args.quiet and is_routine(err))
  return EXIT_STATUS[err.code] or 1
end

return cli

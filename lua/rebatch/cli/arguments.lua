-- The arguments that several commands take, and the jobs and repositories that they name.

local describe = require "rebatch.history.describe"
local errors = require "rebatch.errors"
local output = require "rebatch.cli.output"
local rebatch = require "rebatch"

local arguments = {}

---@param format string
---@param ... any
function arguments.refuse(format, ...)
  error(errors.refusal("usage", format:format(...)))
end

---A converter for argparse.
---@param name string
---@param least integer
---@return fun(word: string): integer?, string?
function arguments.whole_number(name, least)
  return function(word)
    local number = word:find "^%d+$" and math.tointeger(tonumber(word))
    if number and number >= least then
      return number
    end
    return nil, ("%s must be a whole number, %d or more, not '%s'"):format(name, least, word)
  end
end

---A converter for argparse.
---@param name string
---@return fun(word: string): number?, string?
function arguments.amount(name)
  return function(word)
    local number = word:find "^[%d.]+$" and tonumber(word)
    if number then
      return number
    end
    return nil, ("%s must be a number, 0 or more, not '%s'"):format(name, word)
  end
end

---@param command table
function arguments.declare_id(command)
  command:argument("id", "An execution's id, as `rebatch list` shows it."):argname "ID"
    :convert(arguments.whole_number("ID", 0))
end

---@param command table
function arguments.declare_job_file(command)
  command:argument("job_file", "A Lua file that returns a job."):argname "JOB.lua"
end

---@param command table
function arguments.declare_params(command)
  command:argument("params", "The job's parameters. --help after JOB.lua lists them."):argname "name=value"
    :args "*"
end

---@param command table
function arguments.declare_log(command)
  command:option("--log", "With json, standard error gets one line for each event (text).")
    :choices { "text", "json" }
end

---@param words string[]
---@return table<string, string>
function arguments.params(words)
  local params = {}
  for _, word in ipairs(words) do
    local name, value = word:match "^([^=]+)=(.*)$"
    if not name then
      arguments.refuse("a parameter is written name=value, with no spaces round the sign, not '%s'", word)
    elseif params[name] then
      arguments.refuse('the parameter "%s" is given twice', name)
    else
      params[name] = value
    end
  end
  return params
end

---@param path string
---@return rebatch.Job
function arguments.job(path)
  local loaded, job = pcall(rebatch.load, path)
  if not loaded then
    arguments.refuse("%s", job)
  end
  for _, param in pairs(job.params) do
    local secret = param.secret and os.getenv(param.env)
    if secret and secret ~= "" then
      output.hide(secret)
    end
  end
  return job
end

---@param path string
---@return string
function arguments.job_help(path)
  local job = arguments.job(path)
  return describe.job(job) .. (next(job.params) and "" or "\n  It takes no parameters.")
end

---Opens the repository. Only a command that starts new work may create one.
---@param args table
---@param create? boolean
---@return rebatch.Repository
function arguments.repository(args, create)
  if args.repo == "" then
    arguments.refuse "--repo is empty; give a SQLite file or a postgresql:// URL"
  end
  output.advise_on(args.repo)
  return (assert(rebatch.open(args.repo, { create = create or false })))
end

return arguments

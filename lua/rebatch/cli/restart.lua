local arguments = require "rebatch.cli.arguments"
local core = require "rebatch.core"
local database = require "rebatch.db"
local launch = require "rebatch.cli.launch"
local output = require "rebatch.cli.output"

---The parser fills arguments from the left, so it cannot tell by itself that the first was left out.
---@param args table
---@return string? job_file
---@return integer id
local function sort_out_words(args)
  local job_file, id = args.job_file, args.id
  if job_file and (not id or id:find "=") then
    table.insert(args.params, 1, id)
    job_file, id = nil, job_file
  end
  local number, problem = arguments.whole_number("ID", 0)(id or "")
  if not number then
    arguments.refuse("%s; `rebatch list` shows the ids", job_file and problem or "missing argument 'ID'")
  end
  return job_file, number --[[@as integer]]
end

---Goes to the folder that the instance last ran in, to which the job's paths are relative.
---@param args table
---@param id integer
---@return string job_file
local function return_to_job(args, id)
  local repo <close> = arguments.repository(args)
  local inspection = assert(repo:inspect(id))
  local job_file, folder = inspection.attempts[#inspection.attempts].job_file, inspection.folder
  local name_it = ("name the job's file, as in `rebatch restart JOB.lua %d`"):format(id)
  if not job_file then
    arguments.refuse("execution %d was run by a program, and not from a job file; run that again, or %s", id, name_it)
  elseif not core.file_type(job_file) then
    arguments.refuse("execution %d was run from %s, which is gone; %s", id, job_file, name_it)
  elseif folder and folder ~= core.absolute_path "." then
    if not database.scheme(repo.location) then
      args.repo = repo.location -- which is absolute
    end
    local entered, reason = core.change_folder(folder)
    if not entered then
      arguments.refuse("execution %d was run in %s; go to its new place, and %s", id, reason, name_it)
    elseif not args.quiet then
      output.say("working in " .. folder)
    end
  end
  return job_file --[[@as string]]
end

---@type rebatch.cli.Command
return {
  summary = "Resume an execution's instance, with its parameters.",
  json = true,

  declare = function(command)
    command:argument("job_file", "A Lua file that returns the job. By default the one that last ran, in the"
      .. " folder that it ran in."):argname "JOB.lua":args "?"
    command:argument("id", "Required. An execution's id, as `rebatch list` shows it."):argname "ID":args "?"
    command:argument("params", "Parameters that the job has gained since, or that are not identifying.")
      :argname "name=value":args "*"
    launch.declare(command)
  end,

  run = function(args)
    launch.check(args)
    local job_file, id = sort_out_words(args)
    local params = arguments.params(args.params)
    local job = arguments.job(job_file or return_to_job(args, id))
    local repo <close> = arguments.repository(args)
    launch.attempt(args, function(options)
      options.params = params
      return repo:restart(job, id, options)
    end)
  end,
}

-- A health check for cron, or for anything else that goes by an exit status.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local database = require "rebatch.db"
local describe = require "rebatch.history.describe"
local errors = require "rebatch.errors"
local history = require "rebatch.history"
local output = require "rebatch.cli.output"
local rebatch = require "rebatch"
local text = require "rebatch.text"

---@alias rebatch.cli.Tell fun(trouble: string, format: string, ...: any)

local SECONDS_IN = { s = 1, m = 60, h = 3600, d = 86400 }
local CAUSE_WIDTH = 300

---@param word string
---@return { seconds: number, word: string }?, string?
local function duration(word)
  local seconds = 0
  local rest = word:gsub("(%d+%.?%d*)([smhd])", function(number, unit)
    seconds = seconds + tonumber(number) * SECONDS_IN[unit]
    return ""
  end)
  if rest == "" and word ~= "" then
    return { seconds = seconds, word = word }
  end
  return nil, ("--within must be a number with s, m, h or d, such as 26h, not '%s'"):format(word)
end

---@param repo rebatch.Repository
---@param name string
---@param tell rebatch.cli.Tell
---@return rebatch.JobSummary?
local function find_job(repo, name, tell)
  local jobs = {}
  for _, job in ipairs(assert(repo:jobs())) do
    jobs[job.name] = job
  end
  if not jobs[name] then
    tell("never run", "no job of this name has run in %s; %s", repo.location, check.suggest(name, jobs))
  end
  return jobs[name]
end

---@param success? rebatch.Execution
---@param within { seconds: number, word: string }
---@param tell rebatch.cli.Tell
local function check_time(success, within, tell)
  if not success then
    tell("late", "it has never completed")
  elseif os.time() - text.epoch_seconds(success.ended_at) > within.seconds then
    tell("late", "it last completed at %s UTC, which is more than %s ago", text.time(success.ended_at), within.word)
  end
end

---@param unfinished rebatch.Execution[]
---@param tell rebatch.cli.Tell
local function check_instances(unfinished, tell)
  for _, execution in ipairs(unfinished) do
    local id, params = execution.id, next(execution.params) and (" (%s)"):format(text.params(execution.params)) or ""
    if execution.status == "FAILED" then
      local cause = execution.error and describe.error(execution.error) or "it ended as FAILED"
      tell("failed", "execution %d%s: %s; see `rebatch show %d`", id, params,
        text.shorten(text.printable((cause:gsub("%s+", " "))), CAUSE_WIDTH), id)
    elseif describe.is_running(execution) and not execution.alive then
      tell("orphaned", "the worker of execution %d%s has died; see `rebatch show %d`", id, params, id)
    end
  end
end

---@param inbox rebatch.InboxSummary
---@param is_idle boolean Whether no instance is left that could finish a file.
---@param tell rebatch.cli.Tell
local function check_files(inbox, is_idle, tell)
  for _, file in ipairs(inbox.faults) do
    local name = ("%s, of %s"):format(file.file, inbox.ledger)
    if file.outcome == "quarantined" then
      tell("quarantined", "%s: %s", name, text.shorten(text.printable(file.cause), CAUSE_WIDTH))
    elseif file.outcome == "left" then
      tell("left", "%s: that name was loaded with other content", name)
    elseif is_idle then
      tell("left", "%s: an abandoned instance has written part of it", name)
    end
  end
end

---@param args table
---@param tell rebatch.cli.Tell
local function examine(args, tell)
  local repo <close>, err = rebatch.open(args.repo, { create = false })
  if not repo then
    return tell("no such repository", "%s", assert(err).message)
  elseif not database.scheme(repo.location) and not core.file_type(repo.location) then
    return tell("no such repository", "there is no file %s; check --repo", repo.location)
  end
  local job = find_job(repo, args.job, tell)
  if not job then
    return
  elseif args.within then
    check_time(job.last_completed, args.within, tell)
  end
  local unfinished = assert(repo:unfinished(job.name))
  check_instances(unfinished, tell)
  for _, inbox in ipairs(assert(repo:loads(job.name)).inboxes) do
    check_files(inbox, not unfinished[1], tell)
  end
end

---@type rebatch.cli.Command
return {
  summary = "Say what is wrong with a job, or nothing if all is well.",
  json = true,

  declare = function(command)
    command:argument("job", "The job's name."):argname "JOB"
    command:option("--within", "It must have completed within this time, such as 90m, 26h or 8d."):argname "TIME"
      :convert(duration)
  end,

  run = function(args)
    local troubles = history.list()
    local function tell(trouble, format, ...)
      troubles[#troubles + 1] = { job = args.job, trouble = trouble, message = output.masked(format:format(...)) }
    end
    output.advise_on(args.repo)
    local ok, err = pcall(examine, args, tell)
    if not ok then
      tell("unreadable", "%s", errors.is(err) and assert(err).message or error(err, 0))
    end
    if args.json then
      output.json(troubles)
    end
    for _, each in ipairs(args.json and {} or troubles) do
      output.print(text.printable(("%s: %s: %s"):format(each.job, each.trouble, each.message)))
    end
    if troubles[1] then
      error(errors.refusal("troubled", ""))
    end
  end,
}

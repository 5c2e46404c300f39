-- Jobs: making one, and loading one from a file.

local component = require "rebatch.component"
local core = require "rebatch.core"
local define = require "rebatch.define.definition"
local describe = require "rebatch.history.describe"
local unset_names = require "rebatch.define.unset_names"

---@class rebatch.SkipRule
---@field on string[]|fun(err: rebatch.Error): any The error kinds to skip, or a test.
---@field limit? number|fun(ctx: rebatch.Context): number? Over all attempts of the step; 10, or none with `ratio`.
---@field ratio? number The largest share of the whole input that may be skipped, from 0 to 1.

---@class rebatch.RetryRule
---@field on string[]|fun(err: rebatch.Error): any
---@field attempts? integer All calls, the first included; 3.
---@field delay? number Seconds before the second call; 0.
---@field multiplier? number For each later delay; 2.
---@field max_delay? number

---@class rebatch.Step
---@field name string
---@field allow_start_if_complete? boolean Run it again, from empty state, on every restart.
---@field start_limit? integer
---@field database? string|fun(ctx: rebatch.Context): string A SQLite path, or a postgresql:// or mysql:// URL.
---@field on? table<string, string|rebatch.Ending> Where each exit code leads.
---@field listeners? rebatch.Listener[]
---@field reader? rebatch.Reader
---@field processor? rebatch.Processor|fun(item: any, ctx: rebatch.Context): any
---@field writer? rebatch.Writer|fun(items: any[], ctx: rebatch.Context)
---@field chunk? integer|"auto"|function Records to a commit; 1000.
---@field fields? string[] The only fields that the processor gets.
---@field exit_code? fun(step: rebatch.StepExecution, ctx: rebatch.Context): string? Chooses it once the step is done.
---@field skip? rebatch.SkipRule
---@field retry? rebatch.RetryRule
---@field overlap? boolean Whether to commit one chunk while reading the next.
---@field pause? number Seconds between chunks.
---@field partition? fun(ctx: rebatch.Context): table<string, any>
---@field workers? integer|function How many parts or branches run at a time.
---@field tasklet? rebatch.Tasklet|fun(ctx: rebatch.Context): any
---@field decide? fun(ctx: rebatch.Context): string
---@field split? rebatch.Step[][]
---@field job? rebatch.Job|string|fun(ctx: rebatch.Context): rebatch.Job|string Another job to run, or its file.
---@field params? table<string, any>|fun(ctx: rebatch.Context): table For that job. Each may be a function of `ctx`.

---@class rebatch.JobSpec
---@field name string
---@field steps rebatch.Step[]
---@field params? table<string, rebatch.ParamType|rebatch.Param>
---@field restartable? boolean
---@field strict? boolean Makes each doubt an error.
---@field database? string|fun(ctx: rebatch.Context): string The default for its steps.
---@field version? string|number An unfinished instance resumes only under the version it began with.
---@field listeners? rebatch.Listener[]

---@class rebatch.Job: rebatch.JobSpec
---@field params table<string, rebatch.Param>
---@field file? string Set by `rebatch.load`; worker processes load the job from it.

local job = {}

local Job = { __name = "rebatch.job", __tostring = describe.job }

---Checks the whole definition, and raises on a mistake.
---@param spec rebatch.JobSpec
---@return rebatch.Job
function job.new(spec)
  local definition = define(spec)
  local made = component.merge({}, spec)
  made.params = definition.declared
  return setmetatable(made, Job)
end

---@param value any
---@return boolean
function job.is(value)
  return getmetatable(value) == Job
end

---@type table<rebatch.Job, string?>
local doubts = setmetatable({}, { __mode = "k" })

---The job's definition as it stands now, for it may have been edited in the REPL.
---@param made rebatch.Job
---@return rebatch.Definition
function job.definition(made)
  local spec = component.merge({}, made)
  spec.file = nil
  local definition = define(spec)
  definition.file, definition.doubt = made.file, doubts[made]
  return definition
end

---@type table<string, boolean?>
local is_loading = {}

---The job that a file returns. Raises if there is none.
---@param path string
---@return rebatch.Job
function job.load(path)
  local file = core.absolute_path(path)
  local chunk, problem = loadfile(path, "t")
  if not chunk then
    error(problem, 0)
  elseif is_loading[file] then
    error(("%s loads itself; a job cannot nest itself"):format(path), 0)
  end
  is_loading[file] = true
  local ok, result, doubt = unset_names.watch(chunk, path)
  is_loading[file] = nil
  if not ok then
    local is_unplaced = type(result) == "string" and not result:find "^[^\n]-:%d+:"
    error(is_unplaced and path .. ": " .. result or result, 0)
  elseif not job.is(result) then
    error(path .. ' returns no job; end it with "return rebatch.job { ... }"', 0)
  end
  result.file, doubts[result] = file, doubt
  return result
end

return job

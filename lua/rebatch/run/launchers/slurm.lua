-- Runs parts as the tasks of a Slurm job array. The repository says how they fared, so Slurm is
-- asked only whether any task may still run. A requeued task needs no care here: its worker waits
-- for the part's lock, and then finds whatever its old self committed.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local text = require "rebatch.text"

local FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 5 -- between two calls of squeue
local STUCK_SECONDS = 10 -- before tasks that cannot start are given up
local SILENCE_SECONDS = 600 -- before a controller that does not answer is given up
local LEAVING_SECONDS = 2 -- for the workers of completed parts to exit by themselves
local CANCEL_ATTEMPTS = 3
local USUAL_ARRAY_SIZE = 1001

local ENDED = {
  BOOT_FAIL = true, CANCELLED = true, COMPLETED = true, DEADLINE = true, FAILED = true, NODE_FAIL = true,
  OUT_OF_MEMORY = true, PREEMPTED = true, REVOKED = true, TIMEOUT = true,
}

-- Patterns for the states and reasons that only a person can clear.
local STUCK = {
  "[Hh]eld", "Hold", "_HOLD", "SPECIAL_EXIT", "DependencyNeverSatisfied", "BadConstraints", "Invalid",
  "NotAllowed", "PartitionConfig", "PartitionNodeLimit", "PartitionTimeLimit", "Max%a+PerJob",
  "Max%a+PerNode", "QOSMin",
}

-- Patterns for the options that would change what is submitted, or keep sbatch from returning its id: --array,
-- --quiet, --test-only, --wait, --wrap and --export-file. sbatch takes abbreviations, and short flags in a row.
local RESERVED = {
  "^%-%-ar", "^%-%-qu", "^%-%-tes", "^%-%-wait$", "^%-%-wr", "^%-%-export%-", "^%-[HOsv]*[aQW]",
}

-- People keep filters in these variables, and a filter could hide the array.
local RUN_TOOL = [[
unset SBATCH_WAIT $(env | sed -nE 's/^((SQUEUE|SCANCEL)_[A-Z0-9_]+)=.*/\1/p')
output=$1; shift; exec "$@" >"$output" 2>&1]]

---Starts one of Slurm's commands, which may take long when the controller is busy.
---@param words string[]
---@param environment? table<string, string>
---@return fun(wait?: boolean): boolean?, string? outcome Whether it succeeded, and what it printed.
local function start(words, environment)
  local path, settings = os.tmpname(), {}
  for name, value in pairs(environment or {}) do
    settings[#settings + 1] = name .. "=" .. value
  end
  local child = core.spawn({ "/bin/sh", "-c", RUN_TOOL, "sh", path, table.unpack(words) }, settings)
  local file = assert(io.open(path))
  return function(wait)
    local how, status = child[wait and "wait" or "poll"](child)
    if not how then
      return nil
    end
    local output = file:read "a"
    file:close()
    os.remove(path)
    return how == "exit" and status == 0, (output:gsub("%s+$", ""))
  end
end

---`exec` lets scancel's SIGTERM reach the worker. Task N runs the part at indexes[N + 1].
---@param command string[]
---@param indexes integer[]
---@return string
local function batch_script(command, indexes)
  return ('#!/bin/sh\nset -- %s\nshift "$SLURM_ARRAY_TASK_ID"\nexec %s --index "$1"\n')
    :format(table.concat(indexes, " "), text.shell_command(command))
end

---The user's options between rebatch's defaults and what it cannot do without. Only the names of
---variables go on the command line: sbatch takes their values from its own environment.
---@param work rebatch.Work
---@return string[]
local function sbatch_words(work)
  local words = { "sbatch", "--job-name=" .. work.name, "--open-mode=append" }
  local exported = "ALL"
  for position, word in ipairs(work.sbatch) do
    for _, pattern in ipairs(RESERVED) do
      if word:match "^[^=]*":find(pattern) then
        errors.raise("launcher", ("the sbatch option %s cannot be used: rebatch submits and follows the array "
          .. "itself. Leave it out; `workers` limits how many tasks run at a time"):format(word))
      end
    end
    exported = word == "--export" and work.sbatch[position + 1] or word:match "^%-%-export=(.*)" or exported
    words[#words + 1] = word
  end
  local names = check.sorted_keys(work.environment)
  if exported ~= "NONE" and exported ~= "NIL" then
    table.insert(names, 1, exported)
  end
  words[#words + 1] = "--export=" .. table.concat(names, ",")
  words[#words + 1] = "--parsable"
  return words
end

---@return integer
local function largest_array()
  local settings = assert(select(2, start { "scontrol", "show", "config" }(true)))
  local size = math.tointeger(settings:match "MaxArraySize%s*=%s*(%d+)") or USUAL_ARRAY_SIZE
  return math.max(1, math.min(size, math.tointeger(settings:match "max_array_tasks=(%d+)") or size))
end

---@param listing string squeue's lines: state, then reason.
---@return boolean any_left
---@return string? obstacle Why none of those left can start, if that is so.
local function read_queue(listing)
  local any_left, obstacle = false, nil
  for state, reason in listing:gmatch "task ([%u_]+) ([^\n]*)" do
    if not ENDED[state] then
      local stuck = false
      for _, pattern in ipairs(STUCK) do
        stuck = stuck or (state == "PENDING" and reason or state):find(pattern) ~= nil
      end
      if not stuck then
        return true
      end
      any_left, obstacle = true, state == "PENDING" and reason or state
    end
  end
  return any_left, obstacle
end

---@class rebatch.SlurmBatch: rebatch.Batch
---@field work rebatch.Work
---@field sbatch string[]
---@field array_size integer
---@field submitted integer How many of the work's indexes.
---@field array? { id: string, cluster?: string } Until it has left the queue.
---@field asking? fun(wait?: boolean): boolean?, string? The squeue that is under way.
---@field pause number
---@field ask_at number
---@field answered_at number
---@field stuck_since? number
---@field stopping? boolean
---@field cancelled? boolean
---@field trouble? string Why some tasks never ran.
local Batch = {}
Batch.__index = Batch

---More parts than an array holds go as one array after another, so that `workers` still holds.
function Batch:submit()
  local work = self.work
  local count = math.min(self.array_size, #work.indexes - self.submitted)
  local indexes = table.move(work.indexes, self.submitted + 1, self.submitted + count, 1, {})
  local script = os.tmpname()
  local file = assert(io.open(script, "w"))
  assert(file:write(batch_script(work.command, indexes)))
  assert(file:close())
  local words = table.move(self.sbatch, 1, #self.sbatch, 1, {})
  words[#words + 1] = ("--array=0-%d%%%d"):format(count - 1, math.min(work.workers, count))
  words[#words + 1] = script
  local ok, output = start(words, work.environment)(true)
  os.remove(script)
  local id, cluster = ("\n" .. output .. "\n"):match "\n(%d+);?([^%s]*)\n"
  if not ok then
    errors.raise("launcher", ("sbatch did not queue the parts of %s: %s"):format(work.name, output))
  elseif not id then
    errors.raise("launcher", ("sbatch printed no job id, so the parts of %s cannot be followed; if squeue lists"
      .. " them, cancel them. It printed: %s"):format(work.name, output))
  end
  self.array = { id = id, cluster = cluster ~= "" and "--clusters=" .. cluster or nil }
  self.submitted = self.submitted + count
  self.pause, self.answered_at = FIRST_PAUSE_SECONDS, core.monotonic()
  self.ask_at = self.answered_at + self.pause
end

---@return boolean cancelled
function Batch:cancel()
  local array = self.array
  self.cancelled = self.cancelled or not array or start { "scancel", array.id, array.cluster }(true)
  return self.cancelled == true
end

---@param ok boolean
---@param output string
function Batch:take_answer(ok, output)
  local now = core.monotonic()
  self.pause = math.min(self.pause * 1.5, LONGEST_PAUSE_SECONDS)
  self.ask_at = now + self.pause
  -- Slurm forgets a job some minutes after its end.
  if not ok and not output:find "Invalid job id" then
    if now - self.answered_at > SILENCE_SECONDS then
      errors.raise("launcher", ("squeue has failed for %d s (%s); once Slurm answers, run `scancel %s`, and "
        .. "then the job again"):format(SILENCE_SECONDS, output, self.array.id))
    end
    return
  end
  self.answered_at = now
  local any_left, obstacle = read_queue(output)
  self.stuck_since = obstacle and (self.stuck_since or now)
  if not any_left then
    self.array = nil
  elseif obstacle and now - self.stuck_since >= STUCK_SECONDS then
    self.trouble = ("Slurm's job %s was cancelled, since its tasks could not start (%s); correct the sbatch "
      .. "options, and run the job again"):format(self.array.id, obstacle)
    self:stop()
  elseif self.stopping then
    self:cancel()
  end
end

---@return boolean running Whether any task may still run or start.
function Batch:poll()
  if self.array and not self.asking and core.monotonic() >= self.ask_at then
    self.asking = start { "squeue", "--noheader", "--all", "--states=all", "--format=task %T %r",
      "--jobs=" .. self.array.id, self.array.cluster }
  end
  if self.asking then
    local ok, output = self.asking()
    if ok ~= nil then
      self.asking = nil
      self:take_answer(ok, assert(output))
    end
  end
  if not self.array and self.trouble then
    errors.raise("launcher", self.trouble)
  elseif not self.array and not self.stopping and self.submitted < #self.work.indexes then
    self:submit()
  end
  return self.array ~= nil
end

---Tasks that wait are dropped. Those that run get SIGTERM, and finish their chunk.
function Batch:stop()
  if not self.stopping then
    self.stopping, self.pause, self.ask_at = true, FIRST_PAUSE_SECONDS, 0
    self:cancel()
  end
end

function Batch:close()
  -- Cancelling a worker that is about to exit would leave a false CANCELLED in Slurm's accounts.
  local deadline = core.monotonic() + LEAVING_SECONDS
  self.submitted, self.pause, self.ask_at = #self.work.indexes, FIRST_PAUSE_SECONDS, 0
  while self.array and not self.stopping and core.monotonic() < deadline and pcall(self.poll, self) do
    core.sleep(0.02)
  end
  if self.asking then
    self.asking(true)
    self.asking = nil
  end
  -- Should a task outlive these, its worker finds that the execution needs it no more.
  for _ = 1, CANCEL_ATTEMPTS do
    if self:cancel() then
      return
    end
    core.sleep(FIRST_PAUSE_SECONDS)
  end
end

---@param work rebatch.Work
---@return rebatch.SlurmBatch
return function(work)
  local batch = setmetatable({ work = work, sbatch = sbatch_words(work), submitted = 0 }, Batch)
  batch.array_size = largest_array()
  batch:poll()
  return batch
end

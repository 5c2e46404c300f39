-- Prometheus's text format, for a textfile collector.

local arguments = require "rebatch.cli.arguments"
local check = require "rebatch.define.check"
local describe = require "rebatch.history.describe"
local output = require "rebatch.cli.output"
local text = require "rebatch.text"

local STATUSES = require("rebatch.history").STATUSES
local OUTCOMES = { "loaded", "duplicate", "left", "quarantined", "begun" }
local COUNTS = { "read", "added", "written", "filtered", "read_skips", "process_skips", "write_skips" }

-- All are gauges, since a purge can lower any of them.
local FAMILIES = {
  { "last_success_timestamp_seconds", "When the job last completed; 0 if it never has." },
  { "last_success_duration_seconds", "How long the execution that last completed took." },
  { "last_start_timestamp_seconds", "When the job's newest execution started." },
  { "last_duration_seconds", "How long the newest execution took, or has taken so far." },
  { "last_status", "1 for the status of the newest execution, and 0 for the others." },
  { "last_items", "Items that the newest execution's instance has committed, over all attempts." },
  { "last_warnings", "Warnings of the newest execution, such as of a failure that a transition handled." },
  { "instances", "Instances by the status of their last execution." },
  { "running", "Executions whose worker is alive." },
  { "orphaned", "Executions whose worker died, and which await recovery." },
  { "inbox_files", "Files in an inbox's ledger, by the outcome of the latest under each name." },
  { "inbox_faults", "Files that are quarantined or left, and that no later one has made good." },
  { "cursor_mark_timestamp_seconds", "The time up to which a cursor has read." },
  { "cursor_mark", "The same, for a cursor on numbers." },
  { "ledger_unreadable", "1 if a database that holds the job's files or marks cannot be read." },
}

local LABEL_ESCAPES = { ["\\"] = "\\\\", ['"'] = '\\"', ["\n"] = "\\n" }

---@param name string
---@param value string
---@return string
local function label(name, value)
  return ('%s="%s"'):format(name, (value:gsub('[\\"\n]', LABEL_ESCAPES)))
end

---@param repo rebatch.Repository
---@param job string
---@return integer running
---@return integer orphaned
local function count_workers(repo, job)
  local running, orphaned = 0, 0
  for _, status in ipairs { "STARTED", "STOPPING" } do
    local executions = assert(repo:executions { job = job, status = status, limit = math.maxinteger })
    for _, execution in ipairs(executions) do
      running, orphaned = running + (execution.alive and 1 or 0), orphaned + (execution.alive and 0 or 1)
    end
  end
  return running, orphaned
end

---@param job rebatch.JobSummary
---@param add fun(family: string, value: number?, ...: string)
local function sample_history(job, add)
  local last, success = job.last, job.last_completed
  add("last_success_timestamp_seconds", success and text.epoch_seconds(success.ended_at) or 0)
  add("last_success_duration_seconds", success and describe.seconds(success, success))
  for _, status in ipairs(STATUSES) do
    add("instances", job.instances[status] or 0, label("status", status))
  end
  if not last then
    return
  end
  add("last_start_timestamp_seconds", text.epoch_seconds(last.started_at))
  add("last_warnings", #last.warnings)
  add("last_duration_seconds", describe.seconds(last, last))
  for _, status in ipairs(STATUSES) do
    add("last_status", last.status == status and 1 or 0, label("status", status))
  end
  for _, step in ipairs(check.sorted_keys(last.totals)) do
    for _, count in ipairs(COUNTS) do
      add("last_items", last.totals[step][count], label("step", step), label("count", count))
    end
  end
end

---@param loads rebatch.Loads
---@param add fun(family: string, value: number?, ...: string)
local function sample_loads(loads, add)
  for _, inbox in ipairs(loads.inboxes) do
    local ledger, faults = label("ledger", inbox.ledger), 0
    for _, outcome in ipairs(OUTCOMES) do
      add("inbox_files", inbox.counts[outcome] or 0, ledger, label("outcome", outcome))
    end
    for _, file in ipairs(inbox.faults) do
      faults = faults + (file.outcome == "begun" and 0 or 1)
    end
    add("inbox_faults", faults, ledger)
  end
  -- A step that has had several databases has a mark in each, and a series may appear only once.
  local furthest = {}
  for _, mark in ipairs(loads.marks) do
    local labels, value = label("ledger", mark.ledger) .. "," .. label("step", mark.step), mark.seconds or mark.mark
    if not furthest[labels] or furthest[labels].value < value then
      furthest[labels] = { family = mark.seconds and "cursor_mark_timestamp_seconds" or "cursor_mark", value = value }
    end
  end
  for _, labels in ipairs(check.sorted_keys(furthest)) do
    add(furthest[labels].family, furthest[labels].value, labels)
  end
end

---@type rebatch.cli.Command
return {
  summary = "Print metrics in Prometheus's text format.",

  run = function(args)
    local repo <close> = arguments.repository(args)
    local lines = {}
    for _, family in ipairs(FAMILIES) do
      local name, help = family[1], family[2]
      lines[name] = { ("# HELP rebatch_%s %s\n# TYPE rebatch_%s gauge\n"):format(name, help, name) }
    end
    local jobs = assert(repo:jobs())
    if #jobs == 0 then
      output.warn(("no job has run in %s, so there are no series; check --repo"):format(repo.location))
    end
    for _, job in ipairs(jobs) do
      -- Prometheus keeps the label "job" for the scrape's own name.
      local function add(family, value, ...)
        if value then
          local labels = table.concat({ label("job_name", job.name), ... }, ",")
          local number = math.type(value) == "float" and ("%.3f"):format(value) or value
          table.insert(lines[family], ("rebatch_%s{%s} %s\n"):format(family, labels, number))
        end
      end
      sample_history(job, add)
      local running, orphaned = count_workers(repo, job.name)
      add("running", running)
      add("orphaned", orphaned)
      local loads, err = repo:loads(job.name)
      add("ledger_unreadable", loads and 0 or 1)
      if loads then
        sample_loads(loads, add)
      else
        output.warn(("the ledger of %s cannot be read: %s"):format(job.name, assert(err).message))
      end
    end
    for _, family in ipairs(FAMILIES) do
      output.records(table.concat(lines[family[1]]))
    end
  end,
}

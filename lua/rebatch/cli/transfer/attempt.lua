-- Runs the job of a `load` or an `export`. Its writer is staged, so work that cannot be resumed can always be dropped.

local arguments = require "rebatch.cli.arguments"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local output = require "rebatch.cli.output"
local progress = require "rebatch.cli.progress"
local source = require "rebatch.cli.transfer.source"
local terms = require "rebatch.cli.transfer.terms"
local text = require "rebatch.text"

local attempt = {}

local CANNOT_RESUME = {
  input_changed = true, output_changed = true, reader_not_restartable = true, target_behind = true,
  table_changed = true,
}
local SKIPPABLE = { parse = true, encoding = true, constraint = true }
local SHOWN_ROWS, SHOWN_WIDTH = 5, 24

---@param command table
function attempt.declare(command)
  command:option("--option", "An option of the reader or writer, as in encoding=cp1252. May be repeated.")
    :argname "NAME=VALUE":count "*"
  command:flag("--dry-run", "Show the columns, their types and some rows, and write nothing.")
  command:flag("--print-job", "Print the job as a Lua file, and do not run it.")
  command:flag("-q --quiet", "Print only warnings and errors.")
  arguments.declare_log(command)
end

---Calls a function that may raise a mistake in a definition, which here is one in the options.
---@param action function
---@param ... any
---@return any, any
function attempt.define(action, ...)
  local ok, result, second = pcall(action, ...)
  if not ok then
    local message = tostring(result):gsub("^.-%.lua:%d+: ", "")
    arguments.refuse("%s", (terms.translate(message):gsub('unknown key "', 'unknown --option "')))
  end
  return result, second
end

---@param code string
---@param environment table<string, string>
---@return rebatch.Job
function attempt.job(code, environment)
  return (attempt.define(source.run, code, environment))
end

---The error of the step or part that failed first.
---@param err rebatch.Error
---@return rebatch.Error
local function cause_of(err)
  for _, step in ipairs(err.code == "failed" and err.execution and err.execution.steps or {}) do
    if step.part and step.error then
      return step.error
    end
  end
  return err.code == "failed" and err.execution and err.execution.error or err
end

---@param repo rebatch.Repository
---@param execution rebatch.Execution
function attempt.drop(repo, execution)
  if not execution.ended_at then
    assert(repo:recover(execution.id))
  end
  assert(repo:abandon(execution.id, { reason = "its input or its options have changed" }))
end

---Resumes the job if its last run is unfinished, and else starts it anew.
---@param repo rebatch.Repository
---@param job rebatch.Job
---@param basis string If this differs from the unfinished run's, that is dropped.
---@param args table The command's.
---@return rebatch.Execution? execution Whether or not it has completed.
---@return rebatch.Error? err
---@return boolean is_resumed
function attempt.run(repo, job, basis, args)
  job.version = ("%016x"):format(core.hash(basis))
  local meter <close> = progress.new()
  local options = { recover = true, next = true, log = args.log == "json" and output.log or nil }
  options.progress = not (args.quiet or options.log) and function(update) meter:show(update) end or nil
  local last = repo:last(job)
  local is_resumed = last ~= nil and last.status ~= "COMPLETED" and last.status ~= "ABANDONED"
  local execution, err = repo:run(job, {}, options)
  if err and (err.code == "definition_changed" or is_resumed and CANNOT_RESUME[cause_of(err).kind]) then
    attempt.drop(repo, assert(repo:last(job)))
    is_resumed, execution, err = false, repo:run(job, {}, options)
  end
  return execution or err and (err.code == "failed" or err.code == "stopped") and err.execution or nil, err, is_resumed
end

---A file that has changed is read from the top, but nothing shows that a database's rows have.
---@param repo rebatch.Repository
---@param job rebatch.Job
---@return string? # What to say if the next run of the job turns out to resume.
function attempt.note_of_resuming(repo, job)
  local last = repo:last(job)
  local counts = last and last.totals[job.steps[1].name]
  return last and counts and counts.written > 0 and ("this went on from the run of %s, which read %s as the source was"
    .. " then"):format(last.started_at, text.plural(counts.written, "row")) or nil
end

---Ends the command with an error, in its own terms.
---@param err rebatch.Error
---@param can_skip? boolean
function attempt.fail(err, can_skip)
  local cause = cause_of(err)
  local message = terms.translate(cause.message, err.execution and err.execution.job)
  if err.code == "stopped" then
    message = "stopped. The same command goes on from there."
  elseif err.code == "failed" then
    local place = cause.place or ""
    local part = place:match '^step "load:(.*)"'
    part = part and not part:find "^stdin%-%x+$" and part
    message = part and not message:find(part:match "[^/]*$", 1, true) and ("%s: %s"):format(part, message) or message
    if can_skip and cause.kind == "skip_limit" then
      message = message .. "\nGive a larger --skip N to go on from here."
    elseif can_skip and SKIPPABLE[cause.kind] and (place:find ", read" or place:find ", write")
      and not (place:find "er's " or message:find "%-%-skip") then
      message = message .. "\nIf only some records are bad, --skip N sets up to N aside."
    elseif message:find " refuses the row " then
      message = message .. "\nMend that row, or if the table has it already, give --key COLUMN or --replace."
    end
  end
  error(errors.new(cause.kind, message, { code = err.code }))
end

---The warnings of an execution, each once.
---@param execution? rebatch.Execution
---@param into table A list, which also has `true` under each.
---@param except? string Words of those that are told otherwise.
function attempt.collect_warnings(execution, into, except)
  for _, warning in ipairs(execution and execution.warnings or {}) do
    warning = terms.translate(warning, execution and execution.job)
    local is_told = into[warning] or except and warning:find(except, 1, true)
    into[#into + 1], into[warning] = not is_told and warning or nil, true
  end
end

---@param value any
---@return string
local function show(value)
  return text.shorten(value == nil and "" or type(value) == "string" and text.printable(value) or text.value(value),
    SHOWN_WIDTH)
end

---Shows a line for each column: its type, and its first values.
---@param repo rebatch.Repository
---@param job rebatch.Job
---@param as_json? boolean
function attempt.dry_run(repo, job, as_json)
  local result, err = repo:run(job, {}, { dry_run = true, limit = SHOWN_ROWS, next = true })
  if not result then
    return attempt.fail(err --[[@as rebatch.Error]])
  end
  local items, columns, rows, notes = {}, {}, {}, {}
  for _, step in ipairs(result.steps) do
    items = step.items and step.items[1] and step.items or items
  end
  local headings = { "column", "type" }
  for number = 1, #items do
    headings[number + 2] = "row " .. number
  end
  for index, column in ipairs(job.steps[1].reader:schema() or {}) do
    columns[index] = { name = column.name, type = column.type }
    rows[index] = { text.printable(column.name), column.type or "any" }
    for number, item in ipairs(items) do
      rows[index][number + 2] = show((type(item) == "table" and item or {})[column.name])
    end
  end
  attempt.collect_warnings(result, notes)
  if as_json then
    return output.json { columns = columns, rows = items, notes = table.move(notes, 1, #notes, 1, {}) }
  end
  output.print(text.table(headings, rows))
  for _, note in ipairs(notes) do
    output.print("note: " .. note)
  end
end

return attempt

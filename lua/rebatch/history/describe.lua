-- How jobs, repositories, executions and steps print, in the REPL and on the command line.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local text = require "rebatch.text"

local describe = {}

---@param counts rebatch.Counts A step's counts, or its totals.
---@return integer
function describe.skips(counts)
  return counts.read_skips + counts.process_skips + counts.write_skips
end

---@param run table An execution, or one of its steps.
---@return boolean
function describe.is_running(run)
  return run.status == "STARTED" or run.status == "STOPPING"
end

---How long an execution or a step took, or has taken so far. Nobody knows that for a dead worker.
---@param run table
---@param execution rebatch.Execution
---@return number?
function describe.seconds(run, execution)
  local ended = run.ended_at and text.epoch_seconds(run.ended_at) or execution.alive and os.time()
  local died = execution.recovered and run.status == "FAILED"
  return ended and not died and math.max(ended - text.epoch_seconds(run.started_at), 0) or nil
end

---@param run table
---@param execution rebatch.Execution
---@return string
function describe.took(run, execution)
  local seconds = describe.seconds(run, execution)
  return seconds and text.duration(seconds) or "-"
end

---The status of an execution or a step, with whatever qualifies it.
---@param run table
---@return string
function describe.status(run)
  local note
  if describe.is_running(run) then
    note = run.alive == false and "orphaned" or run.fraction and math.floor(run.fraction * 100) .. "%"
  elseif run.recovered then
    note = "recovered"
  elseif run.status ~= "ABANDONED" and run.exit_code ~= run.status then
    note = run.exit_code
  end
  return note and ("%s (%s)"):format(run.status, text.shorten(text.printable(note), 40)) or run.status
end

---@param err { kind: string, message: string }
---@return string
function describe.error(err)
  return ("[%s] %s"):format(text.printable(err.kind), text.shorten(text.printable_lines(err.message), 2000))
end

---@param entry rebatch.AuditEntry
---@return string
function describe.audit(entry)
  return text.printable(("%s  %s, execution %s, by %s%s%s"):format(text.time(entry.at), entry.action,
    entry.execution_id, entry.who, entry.reason and "; reason: " .. entry.reason or "",
    entry.proof and "; proof: " .. entry.proof or ""))
end

---A command for the user to paste.
---@param repo? string Its --repo, if it needs one.
---@param ... any Its words after "rebatch".
---@return string
function describe.command(repo, ...)
  return text.shell_command { "rebatch", ... } .. (repo and " --repo " .. text.shell_word(repo) or "")
end

---@param reject rebatch.Reject
---@return string # Its file and line, if it has them.
function describe.origin(reject)
  local line = reject.line and (reject.file and ":" or "line ") .. reject.line or ""
  return text.printable((reject.file or "") .. line)
end

local STEPS_SHOWN = 30

---A screenful of a list that may have thousands of parts, in which the dull ones give way first.
---@generic T
---@param steps T[]
---@param is_dull fun(step: T): boolean
---@return T[] shown
---@return string note A line about the rest, with its line break before it, or nothing.
function describe.screenful(steps, is_dull)
  local room_for_dull, shown = STEPS_SHOWN, {}
  for _, step in ipairs(steps) do
    room_for_dull = room_for_dull - (is_dull(step) and 0 or 1)
  end
  for _, step in ipairs(steps) do
    room_for_dull = room_for_dull - (is_dull(step) and 1 or 0)
    if #shown < STEPS_SHOWN and (room_for_dull >= 0 or not is_dull(step)) then
      shown[#shown + 1] = step
    end
  end
  return shown, #shown < #steps and ("\nand %s more"):format(text.count(#steps - #shown)) or ""
end

---@param rows string[][]
---@param execution rebatch.Execution
---@param prefix string For the steps of a nested job.
---@return table[] # Each row also has `is_dull`.
local function add_step_rows(rows, execution, prefix)
  for _, step in ipairs(execution.steps) do
    local name = prefix .. text.printable(step.name)
    rows[#rows + 1] = {
      name, describe.status(step), text.count(step.read), text.count(step.written),
      text.count(step.filtered), text.count(describe.skips(step)), text.count(step.commits),
      describe.took(step, execution), is_dull = (step.part ~= nil or prefix ~= "") and step.status == "COMPLETED",
    }
    if step.nested then
      add_step_rows(rows, step.nested, name .. "/")
    end
  end
  return rows
end

---@param execution rebatch.Execution
---@return string
function describe.steps(execution)
  local rows, rest = describe.screenful(add_step_rows({}, execution, ""), function(row) return row.is_dull end)
  return text.table({ "STEP", "STATUS", ">READ", ">WRITTEN", ">FILTERED", ">SKIPPED", ">COMMITS", ">TOOK" },
    rows) .. rest
end

---@param execution rebatch.Execution
---@return string # Such as "import-products archive=june.zip".
function describe.instance(execution)
  local params = text.params(execution.params)
  return text.printable(execution.job) .. (params ~= "" and " " .. params or "")
end

---@param step rebatch.StepExecution
---@return string
function describe.step(step)
  return ("step %s: %s, %s read, %s written, %s filtered, %s skipped, %s"):format(text.printable(step.name),
    describe.status(step), text.count(step.read), text.count(step.written), text.count(step.filtered),
    text.count(describe.skips(step)), text.plural(step.commits, "commit"))
end

local SAMPLE_ITEMS = 5

---@param result rebatch.Execution
---@return string
local function dry_run(result)
  local lines = { ("dry run of %s: nothing was written or stored"):format(describe.instance(result)) }
  for _, step in ipairs(result.steps) do
    local items = step.items or {}
    lines[#lines + 1] = ("  %s: %s read, %s filtered, %s skipped, %s to write"):format(
      text.printable(step.name), text.count(step.read), text.count(step.filtered),
      text.count(describe.skips(step)), text.count(#items))
    for index = 1, math.min(#items, SAMPLE_ITEMS) do
      lines[#lines + 1] = "    " .. text.shorten(text.value(items[index]), 300)
    end
    if #items > SAMPLE_ITEMS then
      lines[#lines + 1] = ("    and %s more"):format(text.count(#items - SAMPLE_ITEMS))
    end
  end
  if #result.passed_over > 0 then
    lines[#lines + 1] = "  passed over: " .. text.printable(table.concat(result.passed_over, ", "))
  end
  return table.concat(lines, "\n")
end

---The first line of an execution's description, and its steps.
---@param execution rebatch.Execution
---@return string
function describe.outcome(execution)
  if execution.dry_run then
    return dry_run(execution)
  end
  local title = ("execution %d of %s: %s"):format(execution.id, describe.instance(execution),
    describe.status(execution))
  return #execution.steps == 0 and title or title .. "\n" .. text.indent(describe.steps(execution), "  ")
end

---@param execution rebatch.Execution
---@return string
function describe.execution(execution)
  local outcome = describe.outcome(execution)
  return execution.error and outcome .. "\n" .. text.indent(describe.error(execution.error), "  ") or outcome
end

---@param component any
---@return string
local function component_name(component)
  if type(component) == "function" then
    return "function"
  end
  return text.describes_itself(component) and text.shorten(text.printable(component), 60) or "custom"
end

---@param step rebatch.Step
---@return string
local function step_work(step)
  if step.tasklet then
    return component_name(step.tasklet)
  elseif step.decide then
    return "decision"
  elseif step.job then
    local name = type(step.job) == "table" and step.job.name or step.job
    return "job " .. (type(name) == "string" and text.printable(name) or "from a function")
  elseif step.split then
    return ("split, %d ways"):format(#step.split)
  end
  return component_name(step.reader) .. (step.processor and " -> " .. component_name(step.processor) or "")
    .. " -> " .. component_name(step.writer) .. (step.partition and ", partitioned" or "")
end

---@param param rebatch.Param
---@return string
local function param_notes(param)
  local notes = { param.help and text.printable(param.help) }
  if param.default == nil then
    notes[#notes + 1] = param.optional and "optional" or "required"
  elseif not param.secret then
    notes[#notes + 1] = "default " .. text.value(param.default)
  end
  if param.env then
    notes[#notes + 1] = (param.secret and "secret, from $" or "or from $") .. text.printable(param.env)
  end
  if not param.identifying and not param.secret then
    notes[#notes + 1] = "not identifying"
  end
  return table.concat(notes, "; ")
end

---@param job rebatch.Job
---@return string
function describe.job(job)
  local params, steps = {}, {}
  for index, name in ipairs(check.sorted_keys(job.params)) do
    params[index] = { text.printable(name), job.params[name].type, param_notes(job.params[name]) }
  end
  for index, step in ipairs(job.steps) do
    steps[index] = { text.printable(step.name), step_work(step) }
  end
  local tables = { #params > 0 and text.table({ "PARAMETER", "TYPE", "" }, params) or nil }
  tables[#tables + 1] = text.table({ "STEP", "DOES" }, steps)
  return ("job %s\n%s"):format(text.printable(job.name), text.indent(table.concat(tables, "\n"), "  "))
end

---@param execution rebatch.Execution
---@return string[]
local function history_row(execution)
  local read, written, status = 0, 0, describe.status(execution)
  for _, step in ipairs(execution.steps) do
    if not step.part then -- a partitioned step has its parts' counts
      read, written = read + step.read, written + step.written
    end
  end
  local current = execution.alive and execution.steps[#execution.steps]
  if current then
    local percent = current.fraction and (" %d%%"):format(math.floor(current.fraction * 100)) or ""
    status = ("%s (%s%s)"):format(status, text.printable(current.name), percent)
  elseif execution.status == "COMPLETED" and #execution.warnings > 0 then
    status = ("%s (%s)"):format(status, text.plural(#execution.warnings, "warning"))
  end
  return {
    tostring(execution.id), text.printable(execution.job), status, text.time(execution.started_at),
    describe.took(execution, execution), text.count(read), text.count(written),
    text.shorten(text.params(execution.params), 100),
  }
end

---@param executions rebatch.Execution[]
---@return string
function describe.history(executions)
  local rows = {}
  for index, execution in ipairs(executions) do
    rows[index] = history_row(execution)
  end
  return text.table({ ">ID", "JOB", "STATUS", "START (UTC)", ">TOOK", ">READ", ">WRITTEN", "PARAMETERS" },
    rows)
end

---@param jobs rebatch.JobSummary[]
---@return string
local function job_table(jobs)
  local rows = {}
  for index, job in ipairs(jobs) do
    local last, success, instances = job.last, job.last_completed, {}
    for place, status in ipairs(check.sorted_keys(job.instances)) do
      instances[place] = text.count(job.instances[status]) .. " " .. status
    end
    rows[index] = {
      text.printable(job.name), last and tostring(last.id) or "-", last and describe.status(last) or "-",
      success and text.time(success.ended_at) or "never", table.concat(instances, ", "),
    }
  end
  return text.table({ "JOB", ">LAST ID", "STATUS", "LAST COMPLETED (UTC)", "INSTANCES" }, rows)
end

---@param job rebatch.JobSummary
---@return string
function describe.job_summary(job)
  return job_table { job }
end

---@param repo rebatch.Repository
---@return string
function describe.repository(repo)
  local title = "repository " .. text.printable(repo.location)
  local is_open, executions = pcall(repo.executions, repo, { limit = 5 })
  if not is_open or not executions then
    return title .. " (closed)"
  end
  return #executions == 0 and title .. ", with no executions"
    or title .. "\n" .. text.indent(describe.history(executions), "  ")
end

local ROWS_SHOWN, CELL_WIDTH = 40, 40

---@type table<table, string[]>
local column_orders = setmetatable({}, { __mode = "k" })

---@param rows table[]
---@param columns string[]
---@return string
local function grid(rows, columns)
  local headings, lines = {}, {}
  for number = 1, #rows do
    lines[number] = {}
  end
  for index, column in ipairs(columns) do
    headings[index] = text.printable(column):gsub("^>", " >")
    for number, row in ipairs(rows) do
      lines[number][index] = text.shorten(text.value(row[column], 2), CELL_WIDTH)
    end
  end
  return text.table(headings, lines)
end

-- For things that print by the function on the left, a list of them prints by the one on the right.
local TABLE_OF = { [describe.execution] = describe.history, [describe.job_summary] = job_table }

---@param item any
---@return (fun(items: any[]): string)?
local function table_of(item)
  return TABLE_OF[(debug.getmetatable(item) or {}).__tostring]
end

---@param list any[]
---@return string
local function describe_list(list)
  local shown, columns = table.move(list, 1, math.min(#list, ROWS_SHOWN), 1, {}), column_orders[list]
  local rest = #list > #shown and ("\nand %s more"):format(text.count(#list - #shown)) or ""
  local are_tables, as_table = #shown > 0, table_of(shown[1])
  for _, item in ipairs(shown) do
    are_tables = are_tables and type(item) == "table"
    as_table = table_of(item) == as_table and as_table or nil
  end
  if not are_tables then
    return text.value(shown) .. rest
  elseif as_table then
    return as_table(shown) .. rest
  elseif columns and columns[1] then
    return grid(shown, columns) .. rest
  end
  for index, item in ipairs(shown) do
    shown[index] = text.shorten(text.value(item), 300)
  end
  return table.concat(shown, "\n") .. rest
end

core.array_metatable.__tostring = describe_list

---Makes a list print readably: as a table, if it is given the columns.
---@generic T: table
---@param list T
---@param columns? string[]
---@return T
function describe.as_rows(list, columns)
  column_orders[list] = columns
  return setmetatable(list, core.array_metatable)
end

return describe

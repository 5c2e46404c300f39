-- One self-contained HTML page about recent instances.

local arguments = require "rebatch.cli.arguments"
local describe = require "rebatch.history.describe"
local html = require "rebatch.cli.html"
local loads_section = require "rebatch.cli.report_loads"
local output = require "rebatch.cli.output"
local text = require "rebatch.text"

local fill = html.fill

local ATTEMPTS_SHOWN, REJECTS_SHOWN, TEXT_WIDTH = 20, 20, 300

---@param run table An execution or a step.
---@param execution rebatch.Execution
---@return string
local function tone(run, execution)
  return describe.is_running(run) and not execution.alive and "orphaned" or run.status
end

---@param run table
---@param execution rebatch.Execution
---@return rebatch.cli.Markup
local function status(run, execution)
  return fill('<span class="status %s">%s</span>', tone(run, execution), describe.status(run))
end

---Where a step lies within its attempt, in seconds.
---@param step rebatch.StepExecution
---@param execution rebatch.Execution
---@return number from
---@return number to
local function span(step, execution)
  local from = math.max(text.epoch_seconds(step.started_at) - text.epoch_seconds(execution.started_at), 0)
  return from, from + (describe.seconds(step, execution) or 0)
end

---Lays attempts end to end: the days between them would dwarf the work.
---@param attempts rebatch.Execution[]
---@return number[] starts
---@return number length
local function timeline(attempts)
  local starts, length = {}, 0
  for index, execution in ipairs(attempts) do
    starts[index] = length
    for _, step in ipairs(execution.steps) do
      length = math.max(length, starts[index] + select(2, span(step, execution)))
    end
  end
  return starts, math.max(length, 0.001)
end

---@param step rebatch.StepExecution
---@param execution rebatch.Execution
---@param start number
---@param length number
---@return rebatch.cli.Markup
local function step_row(step, execution, start, length)
  local from, to = span(step, execution)
  local numbers = {
    text.count(step.read), text.count(step.written), text.count(step.filtered),
    text.count(describe.skips(step)), describe.took(step, execution),
    step.read > 0 and to > from and text.count(step.read / (to - from)) or "-",
  }
  local cells = {}
  for index, number in ipairs(numbers) do
    cells[index] = fill('<td class="number">%s</td>', number)
  end
  local place = ("margin-left:%.2f%%;width:%.2f%%"):format((start + from) / length * 100,
    (to - from) / length * 100)
  return fill('<tr><td>%s</td><td>%s</td>%s<td><div class="track"><div class="bar %s" style="%s"></div></div>'
    .. "</td></tr>\n", step.name, status(step, execution), cells, tone(step, execution), place)
end

---@param kind string The class that colours it.
---@param words string
---@return rebatch.cli.Markup
local function note_row(kind, words)
  return fill('<tr><td colspan="9"><pre class="note %s">%s</pre></td></tr>\n', kind, words)
end

---@param execution rebatch.Execution
---@param audit rebatch.AuditEntry[]
---@param start number
---@param length number
---@return rebatch.cli.Markup
local function attempt_rows(execution, audit, start, length)
  local rows = {}
  for index, step in ipairs(execution.steps) do
    rows[index] = step_row(step, execution, start, length)
    if step.error and step.error.message ~= (execution.error or {}).message then
      rows[index] = { rows[index], note_row("FAILED", describe.error(step.error)) }
    end
  end
  rows[#rows + 1] = execution.error and note_row("FAILED", describe.error(execution.error)) or nil
  for _, warning in ipairs(execution.warnings) do
    rows[#rows + 1] = note_row("STOPPED", warning)
  end
  for _, entry in ipairs(audit) do
    if entry.execution_id == execution.id then
      rows[#rows + 1] = note_row("ABANDONED", describe.audit(entry))
    end
  end
  return fill('<tbody><tr><th colspan="9">Execution %s &nbsp;%s &nbsp;<span class="faint">%s UTC</span></th>'
    .. "</tr>\n%s</tbody>\n", execution.id, status(execution, execution), text.time(execution.started_at),
    rows)
end

---@param rejects rebatch.Reject[]
---@param id integer
---@return rebatch.cli.Markup|false
local function rejects_table(rejects, id)
  local rows = {}
  for index = 1, math.min(#rejects, REJECTS_SHOWN) do
    local reject = rejects[index]
    local record = reject.raw and text.printable((reject.raw:gsub("\r?\n$", "")))
      or reject.item ~= nil and text.value(reject.item) or ""
    local cause = describe.error(reject)
    if reject.file and not reject.message:find(reject.file, 1, true) then
      cause = describe.origin(reject) .. ": " .. cause
    end
    rows[index] = fill("<tr><td>%s</td><td>%s</td><td><pre>%s</pre></td><td><pre>%s</pre></td></tr>\n",
      reject.step, reject.phase, text.shorten(cause, TEXT_WIDTH), text.shorten(record, TEXT_WIDTH))
  end
  local rest = #rejects > #rows
    and fill('<p class="faint"><code>rebatch rejects %s</code> lists them all.</p>', id)
  return #rejects > 0 and fill("<details open><summary>%s</summary><table><thead><tr><th>Step</th>"
    .. "<th>Phase</th><th>Cause</th><th>Record</th></tr></thead><tbody>\n%s</tbody></table>%s</details>\n",
    text.plural(#rejects, "reject"), rows, rest)
end

local INSTANCE = [[
<section>
<h2>%s <code class="faint">%s</code> %s</h2>%s
<table class="steps"><thead><tr><th>Step</th><th>Status</th><th class="number">Read</th>
<th class="number">Written</th><th class="number">Filtered</th><th class="number">Skipped</th>
<th class="number">Took</th><th class="number">Items/s</th><th>Timeline, %s of work</th></tr></thead>
%s</table>
%s%s</section>
]]

---@param repo rebatch.Repository
---@param last rebatch.Execution
---@return rebatch.cli.Markup
local function instance_section(repo, last)
  local inspection = assert(repo:inspect(last.id))
  local earlier = math.max(#inspection.attempts - ATTEMPTS_SHOWN, 0)
  local attempts = table.move(inspection.attempts, earlier + 1, #inspection.attempts, 1, {})
  local starts, length = timeline(attempts)
  local rows = {}
  for index, execution in ipairs(attempts) do
    rows[index] = attempt_rows(execution, inspection.audit, starts[index], length)
  end
  local nested = {}
  for index, execution in ipairs(inspection.nested) do
    nested[index] = { fill('<p class="faint">Nested in the step %s:</p>', execution.parent.step),
      instance_section(repo, execution) }
  end
  local left_out = earlier > 0
    and fill('<p class="faint">After %s:</p>', text.plural(earlier, "earlier attempt"))
  return fill(INSTANCE, last.job, text.params(last.params), status(last, last), left_out,
    text.duration(length), rows, rejects_table(assert(repo:rejects(last.id)), last.id), nested)
end

---The last execution of each of the most recently active instances. A nested one is left to its parent.
---@param repo rebatch.Repository
---@param job string?
---@param wanted integer
---@return rebatch.Execution[]
local function recent_instances(repo, job, wanted)
  local limit = wanted
  while true do
    local executions, found, seen = assert(repo:executions { job = job, limit = limit }), {}, {}
    for _, execution in ipairs(executions) do
      if not seen[execution.instance_id] and #found < wanted and (job or not execution.parent) then
        found[#found + 1], seen[execution.instance_id] = execution, true
      end
    end
    if #found == wanted or #executions < limit then
      return found
    end
    limit = limit * 2
  end
end

---@type rebatch.cli.Command
return {
  summary = "Print an HTML page about recent instances.",

  declare = function(command)
    command:argument("job", "Only those of the job with this name."):argname "JOB":args "?"
    command:option("--limit", "At most this many instances.", "20"):argname "N"
      :convert(arguments.whole_number("--limit", 1))
  end,

  run = function(args)
    local repo <close> = arguments.repository(args)
    local sections, loads, is_shown = {}, {}, {}
    for index, last in ipairs(recent_instances(repo, args.job, args.limit)) do
      sections[index] = instance_section(repo, last)
      loads[index], is_shown[last.job] = not is_shown[last.job] and loads_section(repo, last.job), true
    end
    if #sections == 0 then
      output.warn(("no job%s has run in %s, so the report is empty"):format(
        args.job and (' named "%s"'):format(args.job) or "", repo.location))
    end
    local header = fill('<header><h1>rebatch report</h1><p class="faint">%s of %s, newest first, as of %s UTC'
      .. "</p></header>\n", text.plural(#sections, "instance"), repo.location:match "[^/]*$",
      os.date "!%Y-%m-%d %H:%M:%S")
    output.write(html.render(fill(require "rebatch.cli.report_page", { header, loads, sections })))
  end,
}

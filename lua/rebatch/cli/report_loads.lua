-- The report's section on a job's files and marks.

local check = require "rebatch.define.check"
local fill = require("rebatch.cli.html").fill
local text = require "rebatch.text"

local FAULTS_SHOWN, TEXT_WIDTH = 20, 300
local TONES = { loaded = "COMPLETED", duplicate = "ABANDONED", left = "STOPPED", quarantined = "FAILED" }

local FILES = [[
<details open><summary>%s</summary><table><thead><tr><th>File</th><th>Outcome</th><th class="number">Read</th>
<th class="number">Written</th><th class="number">Rejected</th><th>Changed, UTC</th></tr></thead><tbody>
%s</tbody></table>%s</details>
]]
local FILE = [[
<tr><td><pre>%s</pre></td><td><span class="status %s">%s</span></td>%s<td>%s</td></tr>%s
]]

---@param file rebatch.ListedFile
---@return rebatch.cli.Markup
local function file_row(file)
  local counts = {}
  for index, count in ipairs { "read", "written", "rejected" } do
    counts[index] = fill('<td class="number">%s</td>', file.outcome == "loaded" and text.count(file[count]) or "-")
  end
  local cause = file.cause
    and fill('<tr><td colspan="6"><pre class="note FAILED">%s</pre></td></tr>', text.shorten(text.printable(file.cause),
      TEXT_WIDTH))
  return fill(FILE, file.file, TONES[file.outcome] or "STARTED", file.outcome, counts, text.time(file.changed_at),
    cause or false)
end

---@param inbox rebatch.InboxSummary
---@return rebatch.cli.Markup
local function files_table(inbox)
  local counts, total, rows, is_shown = {}, 0, {}, {}
  for index, outcome in ipairs(check.sorted_keys(inbox.counts)) do
    counts[index], total = ("%s %s"):format(text.count(inbox.counts[outcome]), outcome), total + inbox.counts[outcome]
  end
  for _, files in ipairs { table.move(inbox.faults, 1, FAULTS_SHOWN, 1, {}), inbox.latest } do
    for _, file in ipairs(files) do
      rows[#rows + 1], is_shown[file] = not is_shown[file] and file_row(file) or nil, true
    end
  end
  return fill(FILES, ("%s: %s"):format(inbox.ledger, table.concat(counts, ", ")), rows,
    total > #rows and fill('<p class="faint"><code>rebatch ledger</code> lists them all.</p>'))
end

---@param marks rebatch.MarkSummary[]
---@return rebatch.cli.Markup|false
local function marks_table(marks)
  local rows = {}
  for index, mark in ipairs(marks) do
    rows[index] = fill("<tr><td>%s</td><td>%s</td><td>%s</td><td>%s</td></tr>\n", mark.ledger, mark.step, mark.column,
      mark.mark)
  end
  return #rows > 0 and fill("<table><thead><tr><th>Cursor</th><th>Step</th><th>Column</th><th>Mark</th></tr></thead>"
    .. "<tbody>\n%s</tbody></table>\n", rows)
end

---@param repo rebatch.Repository
---@param job string
---@return rebatch.cli.Markup|false # False for a job that has neither.
return function(repo, job)
  local loads, err = repo:loads(job)
  local parts = { loads and marks_table(loads.marks) }
  if not loads then
    parts[1] = fill('<pre class="note FAILED">The ledger cannot be read: %s</pre>', assert(err).message)
  end
  for index, inbox in ipairs(loads and loads.inboxes or {}) do
    parts[index + 1] = files_table(inbox)
  end
  return (parts[1] or parts[2] or false)
    and fill('<section>\n<h2>%s <span class="faint">files and marks</span></h2>\n%s</section>\n', job, parts)
end

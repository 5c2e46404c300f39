-- What `rebatch load` says at its end: a line for each file.

local core = require "rebatch.core"
local describe = require "rebatch.history.describe"
local memory = require "rebatch.cli.transfer.memory"
local output = require "rebatch.cli.output"
local text = require "rebatch.text"
local workers = require "rebatch.run.workers"

---@class rebatch.cli.ReceiptLine
---@field source string
---@field outcome "loaded"|"passed over"|"left"|"quarantined"|"not loaded"
---@field why? string
---@field read? integer
---@field written? integer
---@field filtered? integer
---@field rejected? integer
---@field execution? integer

local receipt = {}

local MOST_PASSED_OVER = 5

---@param label string
---@param execution rebatch.Execution
---@param step string
---@return rebatch.cli.ReceiptLine
function receipt.of_step(label, execution, step)
  local counts = execution.totals[step]
  if not counts or execution.status ~= "COMPLETED" then
    return { source = label, outcome = "not loaded" }
  end
  return {
    source = label, outcome = "loaded", read = counts.read + counts.read_skips, written = counts.written,
    filtered = counts.filtered, rejected = describe.skips(counts), execution = execution.id,
  }
end

---@param db rebatch.Database
---@param request rebatch.cli.Load
---@param path string
---@param executions rebatch.Execution[] Of this command.
---@return rebatch.cli.ReceiptLine
function receipt.of_file(db, request, path, executions)
  local label, last = request.label or path, executions[#executions]
  local step = "load:" .. workers.name_for_file(memory.name_of(request.from, path))
  if request.args.replace then
    return receipt.of_step(label, last, step)
  end
  local entry, is_planned = memory.entry(db, request, path) or {}, false
  for _, execution in ipairs(executions) do
    is_planned = is_planned or execution.totals[step] ~= nil
    if entry.outcome == "loaded" and entry.execution == execution.id and execution.totals[step] then
      return {
        source = label, outcome = "loaded", read = entry.read, written = entry.written, filtered = entry.filtered,
        rejected = entry.rejected, execution = execution.id,
      }
    end
  end
  local outcome, why = "not loaded", nil
  if entry.outcome == "quarantined" then
    outcome, why = "quarantined", entry.cause
  elseif last.status ~= "COMPLETED" and (is_planned or not entry.outcome) then
    outcome = "not loaded"
  elseif entry.outcome == "left" then
    outcome, why = "left", "a file of that name was loaded with other content"
  elseif entry.outcome == "loaded" or entry.outcome == "duplicate" then
    outcome = "passed over"
    why = entry.same_as and ("%s had the same content"):format(entry.same_as) or "the table has it already"
    why = (entry.rejected or 0) > 0 and ("%s, but for %s; --replace would load it anew")
      :format(why, text.plural(entry.rejected, "reject")) or why
  elseif not entry.outcome then
    why = "it has changed too lately, or is gone"
  end
  return { source = label, outcome = outcome, why = why }
end

---@param line rebatch.cli.ReceiptLine
---@return string
local function describe_line(line)
  local name = text.printable(line.source)
  if line.outcome ~= "loaded" then
    return ("%s: %s%s"):format(name, line.outcome, line.why and ", since " .. line.why or "")
  end
  return ("%s: %s read = %s written + %s filtered + %s rejected"):format(name, text.count(line.read),
    text.count(line.written), text.count(line.filtered), text.count(line.rejected))
end

---@param request rebatch.cli.Load
---@param lines rebatch.cli.ReceiptLine[]
---@param notes string[]
function receipt.show(request, lines, notes)
  local args, passed_over, rejected_in = request.args, 0, {}
  for _, line in ipairs(lines) do
    passed_over = passed_over + (line.outcome == "passed over" and 1 or 0)
    if (line.rejected or 0) > 0 and not rejected_in[line.execution] then
      rejected_in[line.execution] = true
      notes[#notes + 1] = ("`rebatch rejects %d` lists the rejected records"):format(line.execution)
    end
  end
  if request.args.cursor and next(rejected_in) then
    notes[#notes + 1] = "the cursor gives a rejected row again only once it changes; --key alone reads all rows"
  end
  if table.concat(notes):find "stays text, since" and not args.replace then
    notes[#notes + 1] = "to convert a column of rows that are loaded, drop the table and load them again with its flags"
  end
  if args.json then
    local listed = table.move(notes, 1, #notes, 1, setmetatable({}, core.array_metatable))
    return output.json { table = request.table, sources = lines, notes = listed }
  end
  for _, line in ipairs(not args.quiet and lines or {}) do
    if line.outcome ~= "passed over" or passed_over <= MOST_PASSED_OVER then
      output.print(describe_line(line))
    end
  end
  if passed_over > MOST_PASSED_OVER and not args.quiet then
    output.print(("%s: passed over, since the table has them already"):format(text.plural(passed_over, "file")))
  end
  for _, note in ipairs(notes) do
    (args.quiet and output.say or output.print)("note: " .. note)
  end
end

return receipt

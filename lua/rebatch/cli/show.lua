-- One screen that says what became of an execution, and what to do about it.

local arguments = require "rebatch.cli.arguments"
local describe = require "rebatch.history.describe"
local output = require "rebatch.cli.output"
local text = require "rebatch.text"

local STATE_OWNERS = { "reader", "processor", "writer", "tasklet", "step" }
local STATE_WIDTH, TRACEBACK_WIDTH, ATTEMPTS_SHOWN = 400, 2000, 10

---@param execution rebatch.Execution
---@return string
local function worker(execution)
  local place = ("pid %s on %s"):format(execution.pid, text.printable(execution.host))
  if not describe.is_running(execution) then
    return place
  end
  return place .. (execution.alive and ", alive" or ", dead: it no longer holds its lock")
end

---@param execution rebatch.Execution
---@return string
local function heading(execution)
  local lines = {
    ("execution %d of %s: %s"):format(execution.id, describe.instance(execution), describe.status(execution)),
    ("  started  %s UTC"):format(text.time(execution.started_at)),
  }
  if execution.ended_at then
    lines[#lines + 1] = ("  ended    %s UTC"):format(text.time(execution.ended_at))
  end
  lines[#lines + 1] = "  worker   " .. worker(execution)
  if next(execution.job_state or {}) then
    lines[#lines + 1] = "  state    " .. text.shorten(text.value(execution.job_state), STATE_WIDTH)
  end
  for _, warning in ipairs(execution.warnings) do
    lines[#lines + 1] = "  warning  " .. text.printable(warning)
  end
  return table.concat(lines, "\n")
end

---@param execution rebatch.Execution
---@return string?
local function failures(execution)
  local lines, told = {}, {}
  for _, step in ipairs((describe.screenful(execution.steps, function(step) return not step.error end))) do
    if step.error then
      lines[#lines + 1] = ("%s: %s"):format(text.printable(step.name), describe.error(step.error))
      told[step.error.message] = true
    end
  end
  local err = execution.error
  if err and not told[err.message] then
    lines[#lines + 1] = describe.error(err)
  end
  if err and err.kind == "lua" and err.traceback then
    lines[#lines + 1] = text.shorten(text.printable_lines(err.traceback), TRACEBACK_WIDTH)
  end
  return lines[1] and table.concat(lines, "\n")
end

---@param step rebatch.StepInspection
---@return boolean
local function is_at_rest(step)
  return step.on_restart ~= "resume"
end

---@param inspection rebatch.Inspection
---@return string?
local function totals(inspection)
  local rows, will_restart = {}, inspection.next_action ~= nil
  local steps, rest = describe.screenful(inspection.steps, is_at_rest)
  for index, step in ipairs(steps) do
    local counts = step.totals
    rows[index] = {
      text.printable(step.name), text.count(counts.read), text.count(counts.written),
      text.count(counts.filtered), text.count(describe.skips(counts)),
      step.starts .. (step.starts_left and (" (%d left)"):format(step.starts_left) or ""),
      will_restart and step.on_restart or "",
    }
  end
  return rows[1] and text.table({ "STEP", ">READ", ">WRITTEN", ">FILTERED", ">SKIPPED", "STARTS",
    will_restart and "A RESTART WOULD" or "" }, rows) .. rest
end

---@param steps rebatch.StepInspection[]
---@return string?
local function committed_state(steps)
  local lines = {}
  for _, step in ipairs((describe.screenful(steps, is_at_rest))) do
    local facts = { step.database and "database  " .. text.printable(step.database) or nil }
    for _, owner in ipairs(STATE_OWNERS) do
      local state = step.state and step.state[owner]
      if state and next(state) then
        facts[#facts + 1] = ("%-9s %s"):format(owner, text.shorten(text.value(state), STATE_WIDTH))
      end
    end
    if step.exhausted and step.on_restart == "resume" then
      facts[#facts + 1] = "all input is committed"
    end
    if #facts > 0 then
      lines[#lines + 1] = text.printable(step.name) .. "\n" .. text.indent(table.concat(facts, "\n"), "  ")
    end
  end
  return lines[1] and table.concat(lines, "\n")
end

---@param all rebatch.Execution[]
---@return string?
local function attempts(all)
  local earlier = math.max(#all - ATTEMPTS_SHOWN, 0)
  local history = describe.history(table.move(all, earlier + 1, #all, 1, {}))
  return #all > 1 and history .. (earlier > 0 and ("\nand %d before these"):format(earlier) or "") or nil
end

---@param entries rebatch.AuditEntry[]
---@return string?
local function audit_trail(entries)
  local lines = {}
  for index, entry in ipairs(entries) do
    lines[index] = describe.audit(entry)
  end
  return lines[1] and table.concat(lines, "\n")
end

---@param args table
---@param inspection rebatch.Inspection
---@return string?
local function next_commands(args, inspection)
  local last, lines = inspection.attempts[#inspection.attempts], {}
  local function suggest(purpose, ...)
    lines[#lines + 1] = text.printable(("%s   # %s"):format(arguments.command_line(args, ...), purpose))
  end
  local skips, out_of_starts = 0, nil
  for _, step in ipairs(inspection.steps) do
    skips = skips + describe.skips(step.totals)
    out_of_starts = out_of_starts or step.starts_left == 0 and step.on_restart ~= "pass over" and step.name
  end
  local action, job_file = inspection.next_action, last.job_file or "JOB.lua"
  if action == "wait" then
    suggest("or just wait: it is running", "stop", last.id, "--wait")
  elseif action == "recover" then
    suggest("records the worker's death", "recover", last.id)
  end
  if action == "recover" or action == "restart" then
    suggest(out_of_starts and ('once the start_limit of "%s" is raised'):format(out_of_starts)
      or last.error and not last.recovered and "once the cause is mended" or "resumes",
      "restart", job_file, last.id)
  elseif not action and (last.status == "FAILED" or last.status == "STOPPED") then
    suggest("it cannot be restarted", "abandon", last.id)
  end
  if action == "restart" and last.error and last.error.kind == "flow" then
    suggest("if it would be routed the same way; then run it with --next", "abandon", last.id)
  end
  if skips > 0 then
    suggest("lists the skipped items", "rejects", last.id)
  end
  return lines[1] and table.concat(lines, "\n")
end

---@param args table
---@param inspection rebatch.Inspection
---@return string
local function screen(args, inspection)
  local execution = inspection.execution
  local sections = { heading(execution) }
  local function add(title, body)
    sections[#sections + 1] = body and title .. "\n" .. text.indent(body, "  ") or nil
  end
  add("What failed", failures(execution))
  add("This attempt", execution.steps[1] and describe.steps(execution))
  if inspection.next_action or #inspection.attempts > 1 then
    add("Over all attempts", totals(inspection))
  end
  add("Committed state", committed_state(inspection.steps))
  add("Attempts", attempts(inspection.attempts))
  add("Audit trail", audit_trail(inspection.audit))
  add("Next", next_commands(args, inspection))
  return table.concat(sections, "\n\n")
end

---@type rebatch.cli.Command
return {
  summary = "Show what became of an execution, and what to do next.",
  json = true,
  declare = arguments.declare_id,

  run = function(args)
    local repo <close> = arguments.repository(args)
    local inspection = assert(repo:inspect(args.id))
    if not args.json then
      return output.print(screen(args, inspection))
    end
    -- The execution's own fields stand at the top, as they do for every other command.
    local result = { instance = inspection }
    for key, value in pairs(inspection.execution) do
      result[key] = value
    end
    inspection.execution = nil
    output.json(result)
  end,
}

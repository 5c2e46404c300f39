-- One screen that says what became of an execution, and what to do about it.

local describe = require "rebatch.history.describe"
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
  if execution.parent then
    lines[#lines + 1] = ("  within   execution %d of %s"):format(execution.parent.execution_id,
      text.printable(execution.parent.job))
  end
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
  return step.on_restart ~= "resume" and step.on_restart ~= "fail"
end

---@param inspection rebatch.Inspection
---@return string?
local function totals(inspection)
  local rows, will_restart = {}, inspection.next_action ~= nil and inspection.restartable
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

---@param nested rebatch.Execution[]
---@return string?
local function nested_jobs(nested)
  local shown, rest = describe.screenful(nested, function(execution) return execution.status == "COMPLETED" end)
  return shown[1] and describe.history(shown) .. rest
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

-- The failures that may be past mending, and when that is so.
local WHEN_TO_GIVE_UP = {
  flow = "if it would be routed the same way", input_changed = "if the input cannot be put back",
  output_changed = "if the staging file cannot be put back", target_behind = "if the rows cannot be brought back",
}

---@param inspection rebatch.Inspection
---@param suggest fun(purpose: string, ...: any)
local function suggest_restart(inspection, suggest)
  local last, out_of_starts = inspection.attempts[#inspection.attempts], nil
  for _, step in ipairs(inspection.steps) do
    out_of_starts = out_of_starts or step.on_restart == "fail" and step.name
  end
  local kind = last.error and not last.recovered and last.error.kind
  local words = last.job_file and { last.id } or { "JOB.lua", last.id }
  local purpose = out_of_starts and ('once the start_limit of "%s" is raised'):format(out_of_starts)
    or kind and "once the cause is mended" or "resumes"
  suggest(last.job_file and purpose or purpose .. "; or run the program that started it", "restart",
    table.unpack(words))
  if kind == "input_changed" then
    words[#words + 1] = "--accept-changed-input"
    suggest("if only the spelling of the records has changed", "restart", table.unpack(words))
  end
  local give_up = out_of_starts and "to give it up" or WHEN_TO_GIVE_UP[kind]
  if give_up then
    suggest(give_up .. "; then undo what it wrote, and run it with --next", "abandon", last.id)
  end
end

---@param inspection rebatch.Inspection
---@param repo? string
---@return string?
local function next_commands(inspection, repo)
  local last, action, lines = inspection.attempts[#inspection.attempts], inspection.next_action, {}
  local function suggest(purpose, ...)
    lines[#lines + 1] = text.printable(("%s   # %s"):format(describe.command(repo, ...), purpose))
  end
  if action == "wait" then
    suggest("or just wait: it is running", "stop", last.id, "--wait")
  elseif action == "recover" then
    suggest("records the worker's death", "recover", last.id)
  end
  local is_at_a_halt = action == "recover" or last.status == "FAILED" or last.status == "STOPPED"
  if is_at_a_halt and last.parent then
    suggest("it resumes only with the job that nests it", "show", last.parent.execution_id)
  elseif is_at_a_halt and inspection.restartable then
    suggest_restart(inspection, suggest)
  elseif is_at_a_halt then
    suggest("it cannot be restarted; then undo what it wrote, and run it with --next", "abandon", last.id)
  end
  for _, step in ipairs(inspection.steps) do
    if describe.skips(step.totals) > 0 then
      suggest("lists the skipped items", "rejects", last.id)
      break
    end
  end
  return lines[1] and table.concat(lines, "\n")
end

---@param inspection rebatch.Inspection
---@param repo? string What the commands that it suggests need as --repo.
---@return string
return function(inspection, repo)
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
  add("Nested jobs", nested_jobs(inspection.nested))
  add("Committed state", committed_state(inspection.steps))
  add("Attempts", attempts(inspection.attempts))
  add("Audit trail", audit_trail(inspection.audit))
  add("Next", repo ~= ":memory:" and next_commands(inspection, repo))
  return table.concat(sections, "\n\n")
end

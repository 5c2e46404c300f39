-- What to tell the user after a run that has not completed, or has been refused for an edit to its job.

local core = require "rebatch.core"
local text = require "rebatch.text"

local advice = {}

-- Errors whose cause may be past mending.
local MAY_BE_LASTING = {
  input_changed = true, output_changed = true, target_behind = true, reader_not_restartable = true,
}

---@param execution rebatch.Execution
---@return string
function advice.start_afresh(execution)
  local first = execution.ended_at and "" or ("`rebatch recover %d` and "):format(execution.id)
  return ("%s`rebatch abandon %d`, undo what it wrote, and run the job with --next"):format(first, execution.id)
end

---@param session rebatch.Session
---@param execution rebatch.Execution
---@return string? # A step that a restart would have to start, and could not.
local function out_of_starts(session, execution)
  local last_status = {}
  for _, step in ipairs(execution.steps) do
    last_status[step.name] = step.status
  end
  local place = execution.error and execution.error.place or ""
  for _, step in ipairs(session.definition.all_steps) do
    local was_cut_short = last_status[step.name] == "STOPPED" or place:find('^step "' .. step.name:gsub("%p", "%%%0")
      .. '[":]')
    local is_due = was_cut_short or step.allow_start_if_complete and last_status[step.name]
    if step.start_limit and is_due
      and core.history(session.store.db, "starts", execution.instance_id, step.name)[1].starts >= step.start_limit then
      return step.name
    end
  end
end

---@param session rebatch.Session
---@param status rebatch.Status
---@param execution? rebatch.Execution
---@return string
function advice.after_run(session, status, execution)
  if session.store.address == ":memory:" then
    return "The repository is in memory, so once this program ends, a new run starts from the top. To resume"
      .. " from one program to the next, keep the repository in a file."
  elseif not execution or not execution.ended_at then
    return "Its end could not be stored. Mend the cause, then run the job again with --recover (recover = true)."
  elseif execution.recovered then
    return ("It has been recovered from elsewhere, and may have been resumed there; see `rebatch show %d`.")
      :format(execution.id)
  elseif not session.definition.restartable then
    return ("The job is not restartable: %s."):format(advice.start_afresh(execution))
  end
  local exhausted = out_of_starts(session, execution)
  if exhausted then
    return ('The step "%s" has no starts left. Raise its start_limit and run the job again, or %s.')
      :format(exhausted, advice.start_afresh(execution))
  elseif execution.error and execution.error.kind == "flow" then
    return ("A restart routes that step again, but repeats no completed work. To do the work anew: %s.")
      :format(advice.start_afresh(execution))
  elseif execution.error and MAY_BE_LASTING[execution.error.kind] then
    return ("Once that is settled, run the job again with the same parameters. To start afresh instead: %s.")
      :format(advice.start_afresh(execution))
  end
  return (status == "STOPPED" and "Run" or "Mend the cause, then run")
    .. " the job again with the same parameters: it resumes after its last commit."
end

---How the parameters that an instance ran with differ from a launch's.
---@param match rebatch.InstanceMatch
---@return string? # Such as "with region=eu and without day=2026-06-01".
function advice.difference(match)
  local phrases = { next(match.dropped) and "with " .. text.params(match.dropped) or nil }
  phrases[#phrases + 1] = next(match.added) and "without " .. text.params(match.added) or nil
  return phrases[1] and table.concat(phrases, " and ")
end

---@param match rebatch.InstanceMatch
---@param execution rebatch.Execution
---@return string
function advice.on_other_params(match, execution)
  local words = { tostring(execution.id) }
  words[#words + 1] = next(match.added) and text.params(match.added) or nil
  words[#words + 1] = not execution.ended_at and "--recover" or nil
  return ("execution %d of %s is unfinished, and ran %s, before the job's parameters changed. If this is the same"
    .. " work, resume it with `rebatch restart %s`. If not, finish it first, or %s"):format(execution.id,
    execution.job, advice.difference(match), table.concat(words, " "), advice.start_afresh(execution))
end

---A launch that leaves out a parameter which is not identifying gets its default, whatever the last one had.
---@param session rebatch.Session
---@param match rebatch.InstanceMatch An unfinished instance.
---@return string?
function advice.on_defaults(session, match)
  local before, now = {}, {}
  for name, was in pairs(core.decode_state(match.last_params)) do
    local param, value = session.definition.declared[name], session.params.stored[name]
    if param and not param.identifying and not param.secret and (session.given or {})[name] == nil
      and core.encode_state { was } ~= core.encode_state { value } then
      before[name], now[name] = was, value
    end
  end
  return next(before) and ("execution %d ran with %s, and the rest runs %s; `rebatch restart` keeps such values")
    :format(match.execution_id, text.params(before),
      next(now) and "with the default, " .. text.params(now) or "without that")
end

---@param execution rebatch.Execution
---@return string
function advice.on_nested(execution)
  return ("execution %d is nested in the job %s, and resumes only with it; see `rebatch show %d`")
    :format(execution.id, execution.parent.job, execution.parent.execution_id)
end

return advice

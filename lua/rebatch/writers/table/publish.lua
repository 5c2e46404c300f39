-- Publishing a work table, within the caller's transaction.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local plan = require "rebatch.writers.table.plan"
local quote = require("rebatch.db.names").quote
local Target = require "rebatch.writers.table.target"
local text = require "rebatch.text"
local Work = require "rebatch.writers.table.work"

local publish = {}

local SHOWN_WIDTH = 300

---A fault in the data.
---@param format string
---@param ... any
local function refuse(format, ...)
  errors.raise("constraint", format:format(...) .. ". Nothing is published", { fatal = true, starts_over = true })
end

---@param row table
---@return string
local function show(row)
  for name in pairs(row) do
    row[name] = not name:find(Work.WITNESS) and row[name] or nil
  end
  return text.shorten(text.value(row), SHOWN_WIDTH)
end

---@param target rebatch.Target
---@param key? string[]
function publish.check_replaceable(target, key)
  local referrer = not key and #target.columns > 0 and target.driver.work:referrer(target.db, target.name)
  if referrer then
    plan.refuse("`replace` would delete rows of %s that a foreign key of %s may refer to; give it a `key`, so that"
      .. " the rows that stay are updated in place", target.given, referrer)
  end
end

---@param replace boolean|table|nil
---@param ctx rebatch.Context
---@return table<string, any>? # Empty for every row.
function publish.resolve_match(replace, ctx)
  local values = {}
  for name, option in pairs(type(replace) == "table" and replace or {}) do
    values[name] = component.resolve(option, ctx)
    if values[name] == nil or values[name] == core.null then
      plan.refuse('`replace` has no value for the column "%s", and so cannot say which rows to delete', name)
    end
  end
  return replace and values or nil
end

-- For each attempt, by writer, its table and the values of the rows that it replaces.
local claims = setmetatable({}, { __mode = "k" })

---@param values? table<string, any>
---@param others? table<string, any>
---@return boolean # Whether one writer is sure to delete rows of the other.
local function are_rivals(values, others)
  if not values or not others then
    local only = values or others
    return only ~= nil and next(only) == nil
  end
  for name, value in pairs(values) do
    if others[name] ~= nil and others[name] ~= value then
      return false
    end
  end
  return true
end

---@param attempt rebatch.Attempt
---@param writer table
---@param name string
---@param values? table<string, any>
function publish.check_alone(attempt, writer, name, values)
  claims[attempt] = claims[attempt] or {}
  for other, claim in pairs(claims[attempt]) do
    if other ~= writer and claim.name == name and are_rivals(values, claim.values) then
      plan.refuse("two writers of this step fill %s, and the `replace` of one would delete the other's rows; use one"
        .. " writer in both places, or give each its own values to replace", name)
    end
  end
  claims[attempt][writer] = { name = name, values = values }
end

---@param values table<string, any>
---@param of rebatch.Target
---@return rebatch.Match
local function match_in(values, of)
  local match, find = {}, plan.finder(of.columns)
  for index, name in ipairs(check.sorted_keys(values)) do
    local column = find(name) ---@type any
      or plan.refuse('"%s" in `replace` is no column of %s; %s', name, of.given, plan.suggest(of, name))
    match[index] = { name = column.name, value = of.driver.work.comparable(column, values[name]) }
  end
  return match
end

---@param work rebatch.Target
---@param state rebatch.WorkState
---@param values table<string, any>
---@param rejected integer
local function check_replacement(work, state, values, rejected)
  local sql, is_there = work.driver.work, #work.columns > 0
  if rejected > 0 and not state.allow_rejects then
    refuse("the load of %s has %s, so `replace` would delete rows that are only missing for that reason; mend the"
      .. " input and restart, or set allow_rejects = true", work.given, text.plural(rejected, "reject"))
  elseif not state.allow_empty and (not is_there or sql:is_empty(work.db, work.name)) then
    refuse("the load of %s has no rows, so `replace` would only delete; mend the input and restart, or set"
      .. " allow_empty = true", work.given)
  end
  local stranger = is_there and next(values) and sql:find_stranger(work.db, work.name, match_in(values, work))
  if stranger then
    refuse("the row %s does not match replace = %s, so no later load of %s would replace it", show(stranger),
      text.value(values), work.given)
  end
end

---@param target rebatch.Target
---@param how string
local function refuse_as_stale(target, how)
  errors.raise("table_changed", ("the table %s has changed since its rows were staged: %s. Nothing is published")
    :format(target.given, how), { fatal = true, starts_over = true })
end

---Gives the table the columns that the work table has gained, and says what to copy.
---@param attempt rebatch.Attempt
---@param work rebatch.Target
---@param target rebatch.Target
---@param state rebatch.WorkState
---@return rebatch.Copy
local function plan_copy(attempt, work, target, state)
  local copy = { from = work.name, into = target.name, columns = {}, key = state.key and {} }
  local fresh_ids, is_key = target.driver.work:fresh_ids(target.db, target.name), {}
  for index, name in ipairs(state.key or {}) do
    copy.key[index] = (plan.finder(work.columns)(name) or { name = name }).name
    is_key[copy.key[index]] = true
  end
  for _, column in ipairs(work.columns) do
    local name = column.name
    if state.added[name] and not plan.finder(target.columns)(name) then
      target:add(state.added[name], attempt)
    end
    local own = plan.finder(target.columns)(name)
    if state.provided[name] and not (own and own.holds == column.holds and own.is_zoned == column.is_zoned) then
      refuse_as_stale(target, ('its column "%s" is %s'):format(name, own and "of another type" or "missing"))
    end
    copy.columns[#copy.columns + 1] = state.provided[name] and {
      name = name, is_key = is_key[name], witness = state.witnesses[name], fresh_id = fresh_ids[name],
      is_occasional = state.provided[name] == "sometimes",
    } or nil
  end
  return copy
end

---@param db rebatch.Database
---@param action function
---@return rebatch.Error? # If the database refused it for a row's values.
local function refusal_of(db, action)
  local err = core.try(db, action)
  return err and err.kind ~= "constraint" and error(err, 0) or err
end

---@param err rebatch.Error
---@return string
local function cause_of(err)
  return (err.message:gsub("[,;]? +in: .*", ""))
end

---If the rows are refused, they are copied by halves, to find the first that is to blame.
---@param work rebatch.Target
---@param copy rebatch.Copy
local function copy_rows(work, copy)
  local db, sql = work.db, work.driver.work
  local err = refusal_of(db, function() sql:copy(db, copy) end)
  if not err then
    return
  end
  local offset, count = 0, sql:count(db, work.name)
  while count > 1 do
    local half = count // 2
    if refusal_of(db, function() sql:copy(db, copy, offset, half) end) then
      count = half
    else
      offset, count = offset + half, count - half
    end
  end
  local own = refusal_of(db, function() sql:copy(db, copy, offset, 1) end)
  local row = own and sql:row_at(db, work.name, offset)
  refuse("%s refuses %s: %s", work.given, row and "the row " .. show(row) or "the rows", cause_of(own or err))
end

---@param target rebatch.Target
---@param values? table<string, any>
---@param copy? rebatch.Copy
local function delete_rows(target, values, copy)
  local match = values and #target.columns > 0 and match_in(values, target)
  local err = match and refusal_of(target.db, function()
    target.driver.work:delete(target.db, target.name, match, copy)
  end)
  if err then
    refuse("%s must keep a row that the load lacks: %s", target.given, cause_of(err))
  end
end

---@param attempt rebatch.Attempt
---@param work rebatch.Target
---@param state rebatch.WorkState
local function warn_of_repeats(attempt, work, state)
  local key = {}
  for index, name in ipairs(state.key) do
    key[index] = quote((plan.finder(work.columns)(name) or { name = name }).name)
  end
  local repeats = state.written - work.db:value(("SELECT count(*) FROM (SELECT DISTINCT %s FROM %s) AS different")
    :format(table.concat(key, ", "), work.name.quoted))
  if repeats > 0 then
    attempt:warn(("%s: %s had the key of an earlier one in this load, and took its place; if they differ, add a column"
      .. " to the `key`"):format(attempt.file and attempt.file.path or state.target, text.plural(repeats, "record")))
  end
end

---@param attempt rebatch.Attempt Its `db` is the step's.
---@param state rebatch.WorkState
---@param values? table<string, any> Those of the rows to replace.
---@param rejected integer
function publish.table(attempt, state, values, rejected)
  local work, target = Work.table_of(attempt, state), Target.find(attempt, state.target)
  local db, sql = work.db, work.driver.work
  if state.has_rows then
    work:check_committed(0, true)
  end
  target.driver.take_turn(db, target.name)
  target:look()
  if values then
    publish.check_replaceable(target, state.key)
    check_replacement(work, state, values, rejected)
  end
  if state.written and #work.columns > 0 then
    warn_of_repeats(attempt, work, state)
  end
  if #work.columns == 0 then
    return delete_rows(target, values)
  elseif #target.columns == 0 then
    target:check_new_name("table", target.name.name)
    if not sql.create_like then
      sql:rename(db, work.name, target.name) -- first, since SQLite drops no column while a view lacks its table
      for _, witness in pairs(state.witnesses) do
        sql:drop_column(db, target.name, witness)
      end
      return
    end
    sql:create_like(db, work.name, target.name)
    target:look()
  end
  target:check_key(state.key)
  local copy, is_adopted = plan_copy(attempt, work, target, state), false
  if copy.columns[1] and not next(state.witnesses) and sql:is_empty(db, target.name)
    and refusal_of(db, function() is_adopted = sql:adopt(db, work.name, target.name) end) then
    is_adopted = false
  end
  if not is_adopted then
    delete_rows(target, values, copy)
    local _ = copy.columns[1] and copy_rows(work, copy)
    sql:drop(db, work.name)
  end
end

---Publishes the tables that a step's parts have filled together.
---@param attempt rebatch.Attempt
---@param states rebatch.WorkState[] One for each part and table.
---@param rejected integer
function publish.shared(attempt, states, rejected)
  local by_name, tables = {}, {}
  for _, state in ipairs(states) do
    local all = by_name[state.name] or state
    by_name[state.name], tables[#tables + 1] = all, all == state and all or nil
    all.has_rows = all.has_rows or state.has_rows
    all.written = all ~= state and state.written and (all.written or 0) + state.written or all.written
    component.merge(all.witnesses, state.witnesses)
    component.merge(all.added, state.added)
    for name, how_often in pairs(state.provided) do
      all.provided[name] = all.provided[name] == "always" and "always" or how_often
    end
  end
  table.sort(tables, function(a, b) return a.number < b.number or a.number == b.number and a.name < b.name end)
  for _, state in ipairs(tables) do
    publish.table(attempt, state, {}, rejected)
  end
end

return publish

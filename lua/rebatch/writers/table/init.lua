-- Inserts items into a table.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local names = require "rebatch.db.names"
local plan = require "rebatch.writers.table.plan"
local predecessor = require "rebatch.writers.predecessor"
local protocol = require "rebatch.component.protocol"
local publish = require "rebatch.writers.table.publish"
local spelling = require "rebatch.component.spelling"
local Target = require "rebatch.writers.table.target"
local types = require "rebatch.writers.table.types"
local Work = require "rebatch.writers.table.work"

local WHERE = "writers.table"

---@class rebatch.TableWriter
---@field [string] any
---@field _sink any
local Table = component.class(WHERE)
Table.overlaps = true

-- Each has the column, the table, the place and the value to show.
local DOUBTS = {
  defaults = 'a NULL takes the default of the column "%s" of %s%s; give writers.table defaults = false to keep it'
    .. " NULL, or defaults = true",
  rounded = 'the column "%s" of %s%s rounds %s; round it first, or give the column a type that holds it',
  inexact = 'the column "%s" of %s%s rounds %s; make a float of it first, or give the column a type that holds it',
  cut_time = 'the column "%s" of %s%s keeps only part of %s; cut the rest off first, or give the column a type that'
    .. " holds it",
  cut_text = 'the column "%s" of %s%s cuts spaces off %s; trim it first, or make the column longer',
  nan = 'the column "%s" of %s%s would store NaN as NULL; make it nil or text in the processor',
  left_out = 'an upsert clears the column "%s" of %s, which the reader has and the processor leaves out; list the'
    .. " `columns` to replace",
  nil_key = 'the key "%s" of %s has no value%s, so the row gets an id that a later one may replace, or matches'
    .. " none; filter such items out, or give the column a default",
  cleared = 'an upsert clears the column "%s" of %s%s, only because an earlier item or the record had that field;'
    .. " list the `columns` to replace",
}

---The table that takes the rows, which for a staged writer is its work table.
---@param attempt rebatch.Attempt
---@return rebatch.Target
function Table:_find(attempt)
  return self._work and self._work:find() or Target.find(attempt, self._name)
end

---Refuses to go on unless the committed items are in this table.
---@param before table What made the state.
---@param difference? string
---@param ctx rebatch.Context
function Table:_check_resumable(before, difference, ctx)
  local attempt, state = protocol.attempt(ctx), self._state
  local was_another = state.path or before.kind and before.kind ~= WHERE
  local key = self._options.key or {}
  if was_another or state.has_rows and before.key and table.concat(before.key, "\0") ~= table.concat(key, "\0") then
    errors.raise("target_behind", ("%d items are committed, but the step's writer has changed (%s); put it back, or"
      .. " abandon this instance"):format(attempt.written, difference or "it wrote a file then"), { fatal = true })
  elseif state.has_rows then
    local fewest = state.has_all and attempt.written or 1
    self:_find(attempt):check_committed(fewest, attempt.accept_changed_input and not self._work)
    state.has_all = state.has_all and not attempt.accept_changed_input or nil
    if before.name and before.name ~= self._name then
      predecessor.check_accepted(("the table was %s then, and is %s now"):format(before.name, self._name), ctx)
    end
  elseif attempt.writer == self and not state.fields and not attempt.has_committed then
    predecessor.check_no_file(state, ctx)
    predecessor.check_accepted(("the writer of the table %s has come since"):format(self._name), ctx)
  end
end

---@param written any[] The fields that the committed rows got.
---@param attempt rebatch.Attempt
function Table:_warn_of_dropped(written, attempt)
  local listed = self._options.columns
  local all = listed and "\0" .. table.concat(listed, "\0"):lower() .. "\0"
  for _, field in ipairs(all and written or {}) do
    if not all:find("\0" .. tostring(field):lower() .. "\0", 1, true) then
      attempt:warn(("the `columns` of %s no longer have %s, so only the rows that are committed have it")
        :format(self._name, check.show(field)))
    end
  end
end

---@return rebatch.Staging[]
function Table:staging()
  local options = self._options
  return { {
    is_table = true, is_staged = options.staged, is_staged_in_inbox = true, replaces = options.replace ~= nil,
    is_ordered = (options.key or options.replace) ~= nil, has_key = options.key ~= nil,
    table_name = type(options.name) == "string" and options.name or nil, creates = options.create,
    has_rows = self._state and self._state.has_rows,
    replaced = type(options.replace) == "table" and function(ctx)
      return ("%s with %s"):format(self:_resolve_name(ctx),
        core.encode_state(publish.resolve_match(options.replace, ctx)))
    end or nil,
    publish_parts = options.replace == true and function(attempt, states, rejected, ctx)
      publish.shared(attempt, states[1] and states or { Work.new_state(attempt, self:_resolve_name(ctx), options) },
        rejected)
    end or nil,
  } }
end

---@param ctx rebatch.Context
---@return string
function Table:_resolve_name(ctx)
  local name = component.resolve(self._options.name, ctx)
  check.value(WHERE, "name", name, "name")
  return name
end

---@param state table
---@param ctx rebatch.Context
function Table:_open_work(state, ctx)
  local attempt, options = protocol.attempt(ctx), self._options
  local is_staged = options.staged or attempt.file ~= nil
  if state.has_rows and is_staged ~= (state.work ~= nil) then
    errors.raise("target_behind", ("rows are committed to %s, but its writer was %s then; put it back, or abandon this"
      .. " instance"):format(self._name, is_staged and "not staged" or "staged"), { fatal = true })
  elseif options.replace == true and attempt.id ~= attempt.step_id and not attempt.is_gathered then
    plan.refuse("the parts cannot replace %s together, since the writer that holds this one does not forward"
      .. " `staging`; make it with rebatch.wrap", self._name)
  end
  self._match = publish.resolve_match(options.replace, ctx)
  publish.check_alone(attempt, self, self._name, self._match)
  if self._match then
    publish.check_replaceable(Target.find(attempt, self._name), options.key)
  end
  self._work = is_staged and Work.open(attempt, state, self._name, options) or nil
  if options.replace == true and state.has_rows then
    self._work:check_overtaken()
  end
  if is_staged then
    attempt:enlist(self)
  end
end

---@param state table
---@param ctx rebatch.Context
function Table:open(state, ctx)
  local attempt, options = protocol.attempt(ctx), self._options
  self._name = self:_resolve_name(ctx)
  self._state, self._sink, self._new_table, self._has_altered = state, nil, nil, false
  self._is_reshaped = attempt.is_reshaped -- `publish` does not come by way of writers.each
  local before = state.made_by or {}
  local difference = attempt:claim(state, { kind = WHERE, name = self._name, key = options.key })
  self:_open_work(state, ctx)
  if attempt.written > 0 then
    self:_check_resumable(before, difference, ctx)
    self:_warn_of_dropped(state.listed or state.fields or {}, attempt)
  end
  self._watch = spelling.watch(WHERE, options.columns or {}, options.optional, state, ctx)
end

---@param rows? rebatch.Rows
---@param ctx rebatch.Context
---@return rebatch.Target
function Table:_ensure_table(rows, ctx)
  local options, target = self._options, self:_find(protocol.attempt(ctx))
  if #target.columns == 0 and self._work and self._work:clone(target) then
    self._has_altered = true
  elseif #target.columns == 0 and options.create then
    -- The whole first chunk decides, even if it must be written again item by item.
    local schema = (rows or not self._is_reshaped) and protocol.attempt(ctx):schema(rows) or {}
    local columns = self._new_table
      or types.columns(options.columns, schema, rows and rows:survey(options.columns) or {})
    if #columns > 0 then
      self._new_table, self._has_altered = columns, true
      self._state.created = types.trusted(columns)
      target:create(columns, options.key)
    end
  end
  return target
end

---@param rows rebatch.Rows
---@return any[]
local function fields_of_first(rows)
  local fields = {}
  for name, seen in pairs(rows:slice(1, 1):survey()) do
    fields[name] = seen.present
  end
  return check.sorted_keys(fields)
end

---@param rows rebatch.Rows
---@param ctx rebatch.Context
function Table:_make_sink(rows, ctx)
  local options = self._options
  local made = plan.make(self._target, options, protocol.attempt(ctx):schema(rows), self._first)
  for _, column in ipairs(made) do
    column.is_reshaped = self._is_reshaped
    local trusted = (self._state.created or {})[column.name]
    column.is_guessed = column.is_guessed or trusted ~= nil
    column.holds = trusted == "boolean" and trusted or column.holds
  end
  if self._work then
    self._work:extend(self._target, made)
  end
  self._sink = core.table_sink(made)
  for topic, is_settled in pairs {
    new_columns = options.columns ~= nil or options.new_columns == "ignore",
    defaults = options.defaults ~= nil,
    cleared = options.columns ~= nil,
  } do
    if is_settled then
      self._sink:settle(topic)
    end
  end
end

---A field that only some items lack has been set to nil on purpose.
---@param rows rebatch.Rows The step's first.
---@param attempt rebatch.Attempt
function Table:_doubt_left_out(rows, attempt)
  local survey, find = rows:survey(), plan.finder(self._target.columns)
  local written = {}
  for name, seen in pairs(survey) do
    written[find(name) or false] = written[find(name) or false] or seen.present
  end
  for _, declared in ipairs(attempt:schema(rows)) do
    local column = not declared.partial and find(declared.name)
    if column and not written[column] and (survey[declared.name] or { absent = true }).absent then
      return attempt:doubt("left_out", DOUBTS.left_out:format(column.name, self._name))
    end
  end
end

---@param rows rebatch.Rows
---@param ctx rebatch.Context
function Table:_begin(rows, ctx)
  local options = self._options
  self._target = self:_ensure_table(rows, ctx)
  if #self._target.columns == 0 and options.create then
    plan.refuse("the table %s cannot be made, since the items have no named fields. If the processor returns a"
      .. " list of rows, give them one by one from its `transform`", self._name)
  elseif #self._target.columns == 0 then
    plan.refuse("no such table: %s; create it in an earlier step, or set create = true", self._name)
  end
  self._target:check_key(options.key --[[@as string[]?]])
  for _, name in ipairs(self._work and options.new_columns == "add" and self._work:strays(self._target) or {}) do
    self._work.state.added[name] = types.columns({ name }, protocol.attempt(ctx):schema(), rows:survey())[1]
  end
  if options.key and not options.columns and protocol.attempt(ctx).has_processor and not self._state.has_rows
    and not self._new_table then
    self:_doubt_left_out(rows, protocol.attempt(ctx))
  end
  -- The first item is that of the whole step, so that a restart plans as a clean run does.
  self._first = self._state.fields or fields_of_first(rows)
  local find = plan.finder(self._target.columns)
  for _, field in ipairs(not options.columns and not options.new_columns and self._first or {}) do
    if not find(field) then
      self:_refuse_field(field, "")
    end
  end
  self:_make_sink(rows, ctx)
end

---@param field any
---@param place string
function Table:_refuse_field(field, place)
  plan.refuse('the field %s%s is no column of %s; %s. Add one and restart, or set new_columns = "add" or "ignore"',
    check.show(field), place, self._name, plan.suggest(self._target, field))
end

---@param found { name: any, place: string }
---@param rows rebatch.Rows
---@param ctx rebatch.Context
function Table:_meet_new_field(found, rows, ctx)
  local choice = self._options.new_columns or self._options.create and "fail"
  local attempt, target, name = protocol.attempt(ctx), self._target, found.name
  if choice == "add" and type(name) == "string" and not name:find "\0" then
    target:look() -- another part may have been quicker
    if not plan.finder(target.columns)(name) then
      self._has_altered = true
      local column = types.columns({ name }, attempt:schema(rows), rows:survey())[1]
      target:add(column, not self._work and attempt or nil)
      if self._work then
        self._work.state.added[column.name] = column
      end
    end
    if plan.finder(target.columns)(name) then
      return self:_make_sink(rows, ctx)
    end
  end
  if choice then
    self:_refuse_field(name, found.place)
  end
  attempt:doubt("new_columns", ('the field %s%s is no column of %s, and is left out; give writers.table new_columns'
    .. ' = "add", "ignore" or "fail"'):format(check.show(name), found.place, self._name))
  self._sink:settle "new_columns"
end

---@param rows rebatch.Rows
---@param ctx rebatch.Context
---@return userdata|rebatch.Writer[] # An empty list for no rows.
function Table:sink(rows, ctx)
  local state, attempt = self._state or protocol.refuse_unopened(WHERE), protocol.attempt(ctx)
  if #rows == 0 then
    return {}
  elseif not self._sink then
    self:_begin(rows, ctx)
  end
  self._watch:see(rows)
  for found in function() return self._sink:bind(rows) end do
    if found.topic == "new_columns" then
      self:_meet_new_field(found, rows, ctx)
    else
      attempt:doubt(found.topic, DOUBTS[found.topic]:format(found.name, self._name, found.place, found.value))
      self._sink:settle(found.topic)
    end
  end
  if self._work and self._work:meet(self._target, self._sink) then
    self._has_altered = true
    self:_make_sink(rows, ctx)
    return self:sink(rows, ctx)
  end
  -- Whether each item that the step has written is a row of its own here.
  state.has_all = (state.has_all or not state.has_rows and attempt.written == 0)
    and not attempt.delivery.is_forwarded and not self._options.key or nil
  state.fields, state.has_rows = not self._options.columns and self._first or nil, true
  state.listed = self._options.columns
  return self._sink
end

function Table:rollback()
  self._sink = not self._has_altered and self._sink or nil
end

function Table:committed()
  self._has_altered = false
end

---@param counts { written: integer, rejected: integer }
---@param ctx rebatch.Context
function Table:publish(counts, ctx)
  local state = self._work.state
  self._watch:conclude()
  if self._options.create and not state.has_rows then
    self:_ensure_table(nil, ctx)
  end
  state.written = self._options.warn_of_repeats and self._options.key and counts.written or nil
  if not state.is_shared then
    publish.table(protocol.attempt(ctx), state, self._match, counts.rejected)
    self._state.work = nil
  end
end

---A file with a header and no rows still gets its table.
---@param completed boolean
---@param ctx rebatch.Context
function Table:close(completed, ctx)
  if completed and self._state and not self._work then
    self._watch:conclude()
  end
  if completed and self._options.create and not self._work then
    self:_ensure_table(nil, ctx)
  end
  self._sink, self._state, self._work = nil, nil, nil
end

---@class rebatch.TableWriterOptions
---@field name string|fun(ctx: rebatch.Context): string
---@field columns? string[] The fields to write; by default, all.
---@field optional? string[] Those of them that all items may lack.
---@field key? string|string[] Makes it an upsert on these columns, which need a unique index.
---@field create? boolean Make the table if it is missing.
---@field new_columns? "add"|"ignore"|"fail" What to do with a field that the table has no column for.
---@field defaults? boolean Whether a nil takes its column's default, or is NULL.
---@field staged? boolean Fill a work table, and publish it when the step or part completes.
---@field replace? boolean|table<string, any> Also delete the other rows: all, or those with these values.
---@field allow_empty? boolean Whether a load with no rows may replace.
---@field allow_rejects? boolean Whether one with rejects may.
---@field warn_of_repeats? boolean Whether to warn if items of one staged load share a key.

---@param options rebatch.TableWriterOptions
local function check_replace(options)
  local replace = options.replace
  if replace and options.staged == false then
    check.fail(WHERE, '"replace" needs a staged table; drop staged = false')
  elseif not replace and (options.allow_empty or options.allow_rejects) then
    check.fail(WHERE, '"allow_empty" and "allow_rejects" say when to `replace`, and there is no "replace"')
  elseif type(replace) == "table" and next(replace) == nil then
    check.fail(WHERE, '"replace" has no column with a value; give one, or true to replace every row')
  end
  for name in pairs(type(replace) == "table" and replace or {}) do
    check.value(WHERE, "a column in replace", name, "string")
  end
end

---Writes each item as a row of a table in the step's database.
---@param options rebatch.TableWriterOptions
---@return rebatch.Writer
return function(options)
  check.options(WHERE, options, {
    name = "name|function", columns = "list?", key = "string|list?", create = "boolean?", new_columns = "string?",
    defaults = "boolean?", staged = "boolean?", replace = "boolean|table?", allow_empty = "boolean?",
    allow_rejects = "boolean?", warn_of_repeats = "boolean?", optional = "list?",
  })
  check_replace(options)
  check.choice(WHERE, "new_columns", options.new_columns, { "add", "ignore", "fail" })
  if options.columns and options.new_columns then
    check.fail(WHERE, '"columns" says which fields to write, so "new_columns" has nothing to decide; drop one')
  end
  options = component.merge({}, options, {
    key = names.list(WHERE, "key", options.key), columns = names.list(WHERE, "columns", options.columns),
  })
  options.replace, options.staged = options.replace or nil, options.replace and true or options.staged
  return component.new(Table, type(options.name) == "string" and options.name or nil, options)
end

-- `columns = "infer"`: a reader that looks at its whole input, and then gives it with the types that lose nothing.

local Attempt = require "rebatch.run.attempt"
local check = require "rebatch.define.check"
local columns = require "rebatch.files.columns"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local formats = require "rebatch.files.formats"
local names = require "rebatch.infer.names"
local paths = require "rebatch.files.paths"
local plan = require "rebatch.infer.plan"
local protocol = require "rebatch.component.protocol"
local quote = require("rebatch.db.names").quote
local Survey = require "rebatch.infer.survey"
local Target = require "rebatch.writers.table.target"
local types = require "rebatch.infer.types"

---@class rebatch.InferOptions
---@field types? table<string, rebatch.ColumnType|rebatch.ColumnOptions> For the columns that are not to be inferred.
---@field table? string|fun(ctx: rebatch.Context): string If it exists, its columns set the names and types.
---@field glob? string|fun(ctx: rebatch.Context): string Files whose values must fit a new column too.
---@field simple_names? boolean Whether "Unit Price" becomes unit_price.
---@field key? string[] The columns that tell the records apart. They need a value, and stay text if they have a point.

local SHAPES = {
  types = "table?", table = "name|function?", glob = "name|function?", simple_names = "boolean?", key = "list?",
}

local Inferring = {}

-- For each `infer` option, what the files of its glob need, as one execution found it.
local needs_of = setmetatable({}, { __mode = "k" })

---Another file is read as this one is, unless its name says that it has another format.
---@param path string
---@param attempt rebatch.Attempt
---@return rebatch.InputSurvey
function Inferring:_survey_other(path, attempt)
  local aside = Attempt.new { is_preview = true, report = function(_, ...) return attempt:report(...) end }
  local own, ctx = self._plain, { [protocol.ATTEMPT] = aside }
  local format, like = formats.named(path, {}), self
  if format ~= formats.named(self._path, {}) then
    like = formats.make(formats.of_input(path, { encoding = own.encoding }), "readers", { columns = "infer" }, path)
  end
  return Survey.take(like._kind, component.merge({}, like._plain, { path = path }), ctx, error)
end

---A file that cannot be read has no say. It fails when its own turn comes.
---@param existing rebatch.TableColumn[]
---@param ctx rebatch.Context
---@return table<string, rebatch.Choice>
function Inferring:_needs_of_others(existing, ctx)
  local given = self._options.infer
  if not self._infer.glob then
    return {}
  end
  local known = needs_of[given]
  if not known or known.execution_id ~= ctx.execution_id or not ctx.execution_id then
    known = { execution_id = ctx.execution_id, needs = {} }
    local matching = paths.matching(paths.resolve(given.glob, ctx))
    for _, path in ipairs((matching[2] or matching[1] ~= self._path) and matching or {}) do
      local is_read, survey = pcall(self._survey_other, self, path, protocol.attempt(ctx))
      if survey == Survey.STOPPED then
        error(survey)
      end
      for field, name in pairs(is_read and plan.names(survey, existing, self._infer) or {}) do
        local choice = types.choose(survey.tallies[field] or types.NO_VALUES, survey.spelling)
        known.needs[name] = types.join(known.needs[name] or choice, choice)
      end
    end
    needs_of[given] = known
  end
  return known.needs
end

---Where a timestamp is only text to the database, the values that are there say whether it has a zone.
---@param ctx rebatch.Context
---@return rebatch.TableColumn[] # With the names that are `reserved`.
---@return string? name
function Inferring:_look_at_table(ctx)
  local attempt, name = protocol.attempt(ctx), component.resolve(self._infer.table, ctx)
  local target = name and attempt.db and Target.find(attempt, name)
  if not target then
    return {}, name
  end
  for _, column in ipairs(target.columns) do
    local sample = column.takes == "timestamp" and column.keeps_misfits and target.db:value(
      ("SELECT %s FROM %s WHERE %s IS NOT NULL LIMIT 1"):format(quote(column.name), target.name.quoted,
        quote(column.name)))
    if type(sample) == "string" then
      column.is_zoned = sample:find ":[%d.]+ ?[Zz+-]" ~= nil
    end
  end
  return component.merge({ reserved = target.driver.reserved }, target.columns), name
end

---The rows so far were read for the table as it was.
---@param inferred table
---@param ctx rebatch.Context
function Inferring:_check_table(inferred, ctx)
  local existing, name = self:_look_at_table(ctx)
  local type_of = {}
  for _, column in ipairs(existing) do
    type_of[column.name] = column.takes or column.holds
  end
  for _, column in ipairs(inferred.columns) do
    if column.by == "table" and type_of[column.name] ~= column.type then
      errors.raise("table_changed", ('the column "%s" of %s was of type %s when this step began; change it back, or'
        .. " abandon this instance"):format(column.name, name, column.type), { fatal = true, starts_over = true })
    end
  end
end

---@param options table
---@param ctx rebatch.Context
---@return { columns: rebatch.InferredColumn[], found: table?, notes: string[] }
function Inferring:_find_columns(options, ctx)
  local has_type, existing, name = {}, self:_look_at_table(ctx)
  for _, column in ipairs(existing) do
    has_type[names.simple(column.name)] = column.takes or column.holds
  end
  local survey = Survey.take(self._kind, options, ctx, function(field) return has_type[names.simple(field)] end)
  local needs
  survey.table = name
  local list, notes = plan.make(survey, existing, self._infer, function()
    needs = needs or self:_needs_of_others(existing, ctx)
    return needs
  end)
  local skipped = survey.found and survey.found.skip_lines
  notes[#notes + 1] = skipped and ("%s: the header is taken to be line %d, below a title; set skip_lines = %d to"
    .. " confirm that"):format(survey.label, skipped + 1, skipped)
  return { columns = list, found = survey.found, notes = notes }
end

---@param column rebatch.InferredColumn
---@return table
function Inferring:_rule_for(column)
  local rule = component.merge({ empty_is_nil = true, misfit = plan.misfit(column) }, column)
  rule.decimal, rule.thousands = columns.marks(self._where, column, column.by == "user" and self._plain or {})
  rule.shapes, rule.is_inferred = column.by ~= "user" and types.shapes(column) or nil, column.by == "values"
  rule.quoted_is_text = self._plain.quoted_null == false and column.type == "string"
  rule.is_of_sheet = self._kind.name == "xlsx" and column.by ~= "values"
  return rule
end

---The inner reader has the whole state, apart from `inferred`.
---@param state table
---@param ctx rebatch.Context
function Inferring:open(state, ctx)
  self:_let_go()
  local attempt, inferred = protocol.attempt(ctx), state.inferred
  local options = component.merge({}, self._plain)
  if not attempt.exhausted then
    self._path = options.path and paths.resolve(options.path, ctx)
    options.path = self._path
  end
  if not attempt.exhausted and not (inferred and attempt.taken > 0) then
    local is_found, result = pcall(self._find_columns, self, options, ctx)
    inferred = is_found and result or result ~= Survey.STOPPED and error(result, 0) or nil
  elseif not attempt.exhausted then
    self:_check_table(inferred, ctx)
  end
  self._inferred = inferred or { columns = {}, notes = {} }
  self._inner, self._has_ended = self._kind.make(component.merge(options, self._inferred.found or {})), false
  component.call(self._inner, "open", state, ctx)
  local rules = {}
  for index, column in ipairs(self._inferred.columns) do
    rules[index] = self:_rule_for(column)
  end
  self._typing, state.inferred = inferred and core.typing(rules), inferred
  for _, note in ipairs(not attempt.is_preview and self._inferred.notes or {}) do
    attempt:warn(note)
  end
end

---@param ctx rebatch.Context
---@return userdata?
function Inferring:source(ctx)
  local inner
  if not self._has_ended then
    local reader = self._inner or protocol.refuse_unopened(self._where) ---@type any
    inner, self._owner = protocol.find_reader(reader, ctx)
  end
  return inner and assert(self._typing, "the columns have not been inferred"):attach(inner)
end

---@param ctx rebatch.Context
function Inferring:advance(ctx)
  self._has_ended = not self._owner
  protocol.call(self._owner, "advance", ctx)
end

function Inferring:_let_go()
  local _ <close> = self._typing
  self._typing, self._owner = nil, nil
end

function Inferring:close(...)
  self:_let_go()
  return self._inner and component.call(self._inner, "close", ...)
end

---@return rebatch.Column[]
function Inferring:schema()
  local schema, declared = {}, {}
  for _, column in ipairs(protocol.call(self._inner, "schema") or {}) do
    declared[column.name] = column
  end
  for index, column in ipairs(self._inferred and self._inferred.columns or {}) do
    schema[index] = component.merge({}, column.by == "source" and declared[column.field]
      or { type = column.type, zoned = column.zoned }, { name = column.name, is_inferred = true })
  end
  return columns.add_source(schema, self._plain.source)
end

function Inferring:update(...)
  return self._inner and component.call(self._inner, "update", ...)
end

function Inferring:check_step(...)
  return protocol.call(self._kind.make(self._plain), "check_step", ...)
end

---@param ctx rebatch.Context
---@return string[]
function Inferring:inputs(ctx)
  return { self._plain.path and paths.resolve(self._plain.path, ctx) }
end

for _, method in ipairs { "origin", "progress", "committed", "finish" } do
  Inferring[method] = function(self, ...) return protocol.call(self._inner, method, ...) end
end

---The options of a reader that gives the same input as it is.
---@param name string
---@param options table
---@return table
local function plain_options(name, options)
  local plain = component.merge({}, options)
  plain.infer, plain.columns = nil, name == "fixed" and options.columns or nil
  if name == "sql" or name:find "^json" then
    plain.exact = true
  end
  if name ~= "sql" and name ~= "xlsx" then
    plain.verify = false -- the census reads it to its end
  end
  if options.quoted_null == false then
    plain.null = { "", table.unpack(type(options.null) == "table" and options.null or { options.null }) }
  end
  return plain
end

---@param where string
---@param options table
---@return rebatch.InferOptions
local function check_infer(where, options)
  local infer = component.merge({}, options.infer or {})
  check.options(where .. ": infer", infer, SHAPES)
  local given = next(infer.types or {})
    and columns.declare(where .. ": infer.types", infer.types, {}, { "type" }, options)
  infer.types = {}
  for _, column in ipairs(given or {}) do
    infer.types[column.name], column.has_unsaid_marks, column.empty_is_nil = column, nil, nil
  end
  return infer
end

---Gives a reader the options `columns = "infer"` and `infer`.
---@generic F: function
---@param name string Its name in rebatch.readers.
---@param make F
---@return F
return function(name, make)
  local where = "readers." .. name
  local class = component.merge(component.class(where), Inferring)
  class._where, class._kind = where, { name = name, make = make }
  return function(options)
    if type(options) ~= "table" or options.columns ~= "infer" and options.infer == nil then
      return make(options)
    elseif options.columns ~= "infer" and name ~= "fixed" then
      check.fail(where, '"infer" goes with columns = "infer"; list the columns that have a type in its `types`')
    end
    check.value(where, "infer", options.infer, "table?")
    local plain = plain_options(name, options)
    local checked = make(plain)
    local reader = component.new(class, checked._label, options)
    reader._plain, reader._infer, reader.retryable = plain, check_infer(where, options), checked.retryable
    return reader
  end
end

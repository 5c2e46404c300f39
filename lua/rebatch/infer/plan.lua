-- From the census of an input to its columns. The user's `types` come first, then the table's, then the values.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local errors = require "rebatch.errors"
local names = require "rebatch.infer.names"
local text = require "rebatch.text"
local types = require "rebatch.infer.types"

---A column as the reader's state keeps it.
---@class rebatch.InferredColumn: rebatch.Choice
---@field field string Its name in the input.
---@field by "values"|"table"|"user"|"source" What settled its type.
---@field wider? "decimal" A type short of text that would hold the values that its table cannot.
---@field keeps_fine? boolean Its table keeps times that are finer than a microsecond.
---@field is_of_other_type? boolean Its misfits are good values of another type, so no conversion would mend them.
---@field is_numeric? boolean Its table makes a number of text that spells one.

---@class rebatch.Plan
---@field input rebatch.InputSurvey
---@field options rebatch.InferOptions
---@field existing table<string, rebatch.TableColumn>
---@field others fun(): table<string, rebatch.Choice> What the other files need of each new column.
---@field empty string[] The new columns that no value speaks for, in quotes.
---@field notes string[]
local Plan = {}
Plan.__index = Plan

local plan = {}

local MOST_NAMED = 6
local NUMERIC = types.NUMERIC
-- The other types whose values a column holds as they are.
local ALSO_HOLDS = {
  integer = { boolean = true }, decimal = NUMERIC, number = NUMERIC, timestamp = { date = true },
  json = { string = true },
}

---The option that gives a column a type, for a message.
---@param name string
---@param choice rebatch.Choice
---@return string
function plan.advise(name, choice)
  local words = { text.lua_string(choice.type) }
  for _, key in ipairs { "format", "decimal", "thousands", "zone" } do
    words[#words + 1] = choice[key] and ("%s = %s"):format(key, text.lua_string(choice[key]))
  end
  return ("types = { %s = %s }"):format(text.lua_key(name),
    words[2] and ("{ %s }"):format(table.concat(words, ", ")) or words[1])
end

---@param name string
---@param type rebatch.ColumnType
---@return string
local function widen(name, type)
  return "alter the table's column and set " .. plan.advise(name, { type = type })
end

---@param name string
---@param hint rebatch.Hint
---@return string
local function describe_hint(name, hint)
  local key, value = next(hint.option or {})
  local advice = key and ("%s = %s"):format(key, value == true and "true" or text.lua_string(tostring(value)))
    or plan.advise(name, hint.type) .. (hint.other and " or " .. plan.advise(name, hint.other) or "")
  return ('the column "%s" stays text, since %s; to convert it, set %s'):format(name, hint.why, advice)
end

---@param format string
---@param ... any
function Plan:refuse(format, ...)
  errors.raise("parse", self.input.label .. ": " .. format:format(...), { fatal = true })
end

---@param type rebatch.ColumnType
---@param field string
---@param name string
---@return table # Its format or its marks.
---@return boolean disagree
function Plan:reading(type, field, name)
  local readings, disagree = types.readings(type, self.input:tally_as(field, type) or types.NO_VALUES,
    self.input.spelling)
  if readings[2] then
    self:refuse('the values for the %s column "%s" can be read in two ways; say which, with %s or %s', type, name,
      plan.advise(name, readings[1]), plan.advise(name, readings[2]))
  end
  return readings[1] or {}, disagree
end

---Marks or a format that the user leaves out are the ones that the values call for.
---@param field string
---@param given table
---@param existing? rebatch.TableColumn
---@return table
function Plan:by_user(field, given, existing)
  local holds = existing and (existing.takes or existing.holds)
  local is_held = not holds or holds == given.type or holds == "string" and not (existing or {}).is_numeric
    or (ALSO_HOLDS[holds] or {})[given.type]
  if existing and holds and not is_held then
    self:refuse('the column "%s" of %s is of type %s, and would change values of type %s; %s', existing.name,
      self.input.table, holds, given.type, types.can_widen(holds, given.type) and widen(existing.name, given.type)
      or types.can_widen(holds, "string") and widen(existing.name, "string") or "name another `table`")
  end
  local is_said = given.format or given.decimal or given.thousands
  local reading = not is_said and self:reading(given.type, field, given.name) or {}
  return component.merge({ zoned = given.zone and true }, reading, given, { by = "user" })
end

---@param field string
---@param existing rebatch.TableColumn
---@return table
function Plan:by_table(field, existing)
  local type = existing.takes or existing.holds --[[@as rebatch.ColumnType]]
  local reading, disagree = self:reading(type, field, existing.name)
  if disagree then
    local example = NUMERIC[type] and { type = type, decimal = "." } or { type = type, format = "%d/%m/%Y" }
    self:refuse('the values for the %s column "%s" are spelled in more than one way; mend them, or say which is right,'
      .. " as in %s", type, existing.name, plan.advise(existing.name, example))
  end
  local own = types.choose(self.input.tallies[field] or types.NO_VALUES, self.input.spelling)
  local like = own.hint and own.hint.type or own
  local is_respelled = own.type ~= "string" and (own.format or own.thousands or own.decimal == ",")
  local is_typed = own.is_from_json and (NUMERIC[own.type] or own.type == "boolean" or own.type == "json")
  self.notes[#self.notes + 1] = existing.holds == "string" and type == "string" and (is_respelled or is_typed)
    and ('the column "%s" of %s is text, so its %s values are kept as text, as they are written')
      :format(existing.name, self.input.table, own.type) or nil
  local zoned = existing.is_zoned == nil and type == "timestamp" and like.zoned or existing.is_zoned or nil
  local wider = type == "integer" and NUMERIC[own.type] and "decimal" or nil
  return component.merge({
    type = type, by = "table", wider = wider, zoned = zoned, is_numeric = existing.is_numeric or nil,
    keeps_fine = type == "timestamp" and existing.keeps_misfits or nil,
    is_of_other_type = wider ~= nil or like.type == "timestamp" and (type == "date" or like.zoned and not zoned) or nil,
  }, reading)
end

---@param field string
---@param name string
---@param is_key? boolean
---@return table
function Plan:by_values(field, name, is_key)
  local own = types.choose(self.input.tallies[field] or types.NO_VALUES, self.input.spelling)
  local other, kinds = self.others()[name], (self.input.tallies[field] or types.NO_VALUES).kinds
  local is_mixed = self.input.spelling.is_stored and own.type == "string" and #check.sorted_keys(kinds) > 1
  if is_mixed and kinds.blob then
    self:refuse('the column "%s" holds blobs as well as other values; read it with a `query` that casts it to one type',
      name)
  elseif is_mixed then
    self.notes[#self.notes + 1] = ('the column "%s" holds numbers as well as text, and all become text'):format(name)
  end
  local joined = other and types.join(own, other) or own
  if is_key and not joined.is_from_json and not self.input.spelling.is_stored and NUMERIC[joined.type]
    and joined.type ~= "integer" then
    joined = { type = "string", hint = { why = "as numbers, keys such as 1.1 and 1.10 would be one", type = joined } }
  end
  self.notes[#self.notes + 1] = joined.hint and describe_hint(name, joined.hint)
  self.empty[#self.empty + 1] = joined.is_empty and text.lua_string(name) or nil
  local spelled = joined.type ~= "string" and joined.type ~= "json" and own or {}
  return {
    type = joined.type, zoned = joined.zoned, format = spelled.format, decimal = spelled.decimal,
    thousands = spelled.thousands, by = "values",
  }
end

---@param assigned table<string, string>
function Plan:check_types_are_used(assigned)
  local known = component.merge({}, self.existing)
  for field, name in pairs(assigned) do
    known[field], known[name] = true, true
  end
  for _, name in ipairs(check.sorted_keys(self.options.types or {})) do
    if not known[name] and not self.others()[name] then
      self:refuse('it has no column "%s" for `types`; %s', name, check.suggest(name, known))
    end
  end
end

---@param list string[]
---@return string
local function some_of(list)
  return table.concat(list, ", ", 1, math.min(#list, MOST_NAMED))
    .. (#list > MOST_NAMED and (" and %d more"):format(#list - MOST_NAMED) or "")
end

---A wrong table, a missing header and a renamed heading all look like new columns.
---@param columns rebatch.InferredColumn[]
---@param existing rebatch.TableColumn[]
function Plan:compare_with_table(columns, existing)
  local new, lacking, is_given, name = {}, {}, {}, self.input.table
  for _, column in ipairs(columns) do
    is_given[column.name], new[#new + 1] = true, not self.existing[column.name] and text.lua_string(column.name) or nil
  end
  local is_from_source, shared = {}, 0
  for _, field in pairs(self.input.source) do
    is_from_source[field] = true
  end
  for _, column in ipairs(existing) do
    shared = shared + (is_given[column.name] and 1 or 0)
    lacking[#lacking + 1] = not is_given[column.name] and not is_from_source[column.name]
      and text.lua_string(column.name) or nil
  end
  if new[1] and lacking[1] and shared == 0 then
    self:refuse("it has %s, and none of the columns of %s, which are %s; name another `table`%s", some_of(new), name,
      some_of(lacking), self.input.kind.name == "csv" and ". If its first line is a record, name its columns with"
      .. " `header`" or "")
  elseif new[1] and existing[1] then
    self.notes[#self.notes + 1] = ("%s has columns that are new to %s: %s%s"):format(self.input.label, name,
      some_of(new), lacking[1] and ("; and it lacks %s"):format(some_of(lacking)) or "")
  end
  self.notes[#self.notes + 1] = name and self.empty[1] and ("no value shows the type of %s, so %s has text there, for"
    .. " later files too; `types` can give another"):format(some_of(self.empty), name) or nil
end

---@param input rebatch.InputSurvey
---@param existing { [integer]: rebatch.TableColumn, reserved: string[]? }
---@param options rebatch.InferOptions
---@return table<string, string>
function plan.names(input, existing, options)
  local fields, taken = {}, {}
  for index, column in ipairs(input.columns) do
    fields[index] = column.name
  end
  for index, column in ipairs(existing) do
    taken[index] = column.name
  end
  return names.assign(fields, taken, options.simple_names == true, existing.reserved)
end

---@param input rebatch.InputSurvey
---@param existing rebatch.TableColumn[]
---@param options rebatch.InferOptions With checked `types`.
---@param others fun(): table<string, rebatch.Choice>
---@return rebatch.InferredColumn[]
---@return string[] notes
function plan.make(input, existing, options, others)
  local self = setmetatable({ input = input, options = options, others = others, existing = {}, empty = {},
    notes = {} }, Plan)
  local is_key = check.set_of(options.key)
  for _, column in ipairs(existing) do
    self.existing[column.name] = column
  end
  local assigned, columns, given = plan.names(input, existing, options), {}, options.types or {}
  self:check_types_are_used(assigned)
  for index, declared in ipairs(input.columns) do
    local field, name = declared.name, assigned[declared.name]
    local own, column = given[field] or given[name], self.existing[name]
    local chosen = own and self:by_user(field, own --[[@as table]], column)
      or column and (column.takes or column.holds) and self:by_table(field, column)
      or input:is_settled(declared) and { by = "source", type = declared.type == "date" and "date" or "any" }
      or self:by_values(field, name, is_key[name])
    columns[index] = component.merge(chosen, { name = name, field = field, required = is_key[name] })
  end
  self:compare_with_table(columns, existing)
  return columns, self.notes
end

---What a value that does not fit is told.
---@param column rebatch.InferredColumn
---@return string
function plan.misfit(column)
  if column.by == "values" then
    return ("does not fit the type %s, which all values had when it was inferred; put the input back as it was, or"
      .. " abandon this instance"):format(column.type)
  elseif column.by ~= "table" then
    return ("is no %s; to keep it as it is, set %s"):format(column.type, plan.advise(column.name, { type = "string" }))
  end
  local is_zoned = column.type == "timestamp" and column.zoned
  local conversion = { type = column.is_numeric and "decimal" or column.type, zone = is_zoned and "UTC" or nil }
  local keep = types.can_widen(column.type, column.wider or "string")
    and ("To keep it as it is, %s. "):format(widen(column.name, column.wider or "string")) or ""
  local convert = column.is_of_other_type and ""
    or ("To convert what can be, set %s. "):format(plan.advise(column.name, conversion))
  return ("does not fit the table's %s column. %s%sIf it stands for no value, set `null`; or put such records aside"
    .. " with `skip`"):format(is_zoned and "zoned timestamp" or column.is_numeric and "numeric" or column.type, keep,
    convert)
end

return plan

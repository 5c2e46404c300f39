-- The columns that writers.table makes, from the reader's schema and the first rows.

local check = require "rebatch.define.check"

---@class rebatch.NewColumn: rebatch.Column
---@field type string One of a column's, or "any".
---@field is_guessed? boolean It was chosen by these rows alone.
---@field is_mixed? boolean Some timestamps have a zone, and some none.
---@field longest? integer The length of the longest, without its offset.

local types = {}

local KINDS = { "json", "decimal", "number", "integer", "boolean", "blob", "string" }
-- The kinds that a type holds as well.
local TAKES = {
  json = { decimal = true, number = true, integer = true, boolean = true, string = true },
  decimal = { number = true, integer = true },
  number = { integer = true },
  blob = { string = true },
}

---The values decide, since a processor may have changed a field's type. The reader refines. A value that no column
---can hold has no say, so that it gets no good row refused.
---@param seen rebatch.FieldSurvey
---@param declared? string
---@return string? type None if there is no value to go by.
local function type_of(seen, declared)
  local widest
  for _, kind in ipairs(KINDS) do
    if seen[kind] and widest and not (TAKES[widest] or {})[kind] then
      return "any"
    end
    widest = widest or seen[kind] and kind
  end
  local refines = widest == "integer" and declared == "number"
    or widest == "string" and (declared == "date" and (seen.longest or 0) <= #"2026-03-04" or declared == "timestamp")
  return refines and declared or widest
end

---@param name string
---@param seen? rebatch.FieldSurvey
---@param declared? rebatch.Column
---@return rebatch.NewColumn
function types.column(name, seen, declared)
  seen, declared = seen or {}, declared or { name = name }
  local found = type_of(seen, declared.type)
  local column = { name = name, type = found or declared.type or "any" }
  column.is_guessed, column.is_inferred = column.type ~= declared.type, declared.is_inferred
  if column.type == "timestamp" then
    column.zoned = seen.zoned or not seen.unzoned and declared.zoned
    column.is_mixed, column.longest = seen.zoned and seen.unzoned, seen.longest
  elseif column.type == "json" then
    column.verbatim = declared.verbatim
  elseif column.type == "decimal" and declared.precision and not seen.number and not seen.integer
    and (seen.places or 0) <= declared.scale and (seen.whole_digits or 0) <= declared.precision - declared.scale then
    column.precision, column.scale = declared.precision, declared.scale
  end
  return column
end

---The listed columns, or else the reader's and then the other fields by name.
---@param listed? string[]
---@param schema rebatch.Column[]
---@param survey table<any, rebatch.FieldSurvey>
---@return rebatch.NewColumn[]
function types.columns(listed, schema, survey)
  local names, declared, folded, columns = {}, {}, {}, {}
  for index, column in ipairs(schema) do
    names[index], declared[column.name], folded[column.name:lower()] = column.name, column, true
  end
  for _, name in ipairs(check.sorted_keys(survey)) do
    if type(name) == "string" and survey[name].present and not folded[name:lower()] then
      names[#names + 1], folded[name:lower()] = name, true
    end
  end
  for index, name in ipairs(listed or names) do
    columns[index] = types.column(name, survey[name], declared[name])
  end
  return columns
end

local PLAIN = { string = true, integer = true, number = true, boolean = true, date = true }

---A processor or another file may yet give such a column a value of another type.
---@param columns rebatch.NewColumn[]
---@return table<string, string>? # The plain types that were taken on the reader's word, by column.
function types.trusted(columns)
  local trusted = {}
  for _, column in ipairs(columns) do
    trusted[column.name] = PLAIN[column.type] and not (column.is_guessed or column.is_inferred) and column.type or nil
  end
  return next(trusted) and trusted
end

return types

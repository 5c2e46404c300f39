-- Which field goes to which column of a table, and what a nil does there.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local errors = require "rebatch.errors"

---What csrc/binding/sinks.c makes a sink of. It is a list of rebatch.TableColumn as well.
---@class rebatch.TablePlan
---@field table string Quoted.
---@field work_name? string If it is a work table, errors name `real_name` instead.
---@field real_name? string
---@field upsert boolean
---@field is_listed boolean
---@field fields string[] Of the columns, in order.

local plan = {}

local NUMBERS = { integer = true, number = true, decimal = true }

---@param format string
---@param ... any
---@return any # It never returns.
function plan.refuse(format, ...)
  return errors.raise("db", "writers.table: " .. format:format(...), { fatal = true })
end

---The column for a field: by its exact name, or else in any case.
---@param columns rebatch.TableColumn[]
---@return fun(field: any): table?
function plan.finder(columns)
  local exact, folded = {}, {}
  for _, column in ipairs(columns) do
    exact[column.name], folded[column.name:lower()] = column, column
  end
  return function(field) return type(field) == "string" and (exact[field] or folded[field:lower()]) or nil end
end

---@param target rebatch.Target
---@param field any
---@return string
function plan.suggest(target, field)
  local names = {}
  for _, column in ipairs(target.columns) do
    names[column.name] = true
  end
  return check.suggest(field, names)
end

---@param target rebatch.Target
---@param options rebatch.TableWriterOptions
---@param schema rebatch.Column[] The reader's.
---@param first any[] The fields of the step's first item.
---@return rebatch.TablePlan
function plan.make(target, options, schema, first)
  local all, listed, chosen = {}, options.columns, {}
  for index, column in ipairs(target.columns) do
    all[index] = component.merge({}, column)
  end
  local find = plan.finder(all)
  ---@param what string
  ---@param field string
  ---@return table
  local function require_column(what, field)
    return find(field)
      or plan.refuse("%s %s is no column of %s; %s", what, check.show(field), target.given, plan.suggest(target, field))
  end
  for _, declared in ipairs(schema) do
    -- Inference kept it as text, such as "007", so the column's numbers came from the guess for another file.
    local column = declared.is_inferred and declared.type == "string" and find(declared.name)
    if column and NUMBERS[column.holds] then
      column.is_guessed = true
    end
  end
  for _, declared in ipairs(listed and {} or schema) do
    local in_all = not declared.partial or nil
    component.merge(find(declared.name) or {},
      { field = declared.name, always_replaced = in_all, is_declared = in_all })
  end
  for index, field in ipairs(listed or first) do
    local column = listed and require_column("the column", field) or find(field) or {}
    column.field, column.always_replaced, chosen[index] = field, true, column
  end
  for _, field in ipairs(options.key --[[@as string[]?]] or {}) do
    local column = require_column("the key", field)
    if listed and not column.field then
      plan.refuse('the key "%s" must be among "columns"', field)
    end
    column.is_key, column.always_replaced, column.field = true, true, column.field or field
  end
  local made = listed and chosen or all
  made.table, made.upsert, made.is_listed, made.fields = target.name.quoted, options.key ~= nil, listed ~= nil, {}
  for index, column in ipairs(made) do
    column.field, column.takes_null = column.field or column.name, options.defaults == false and column.always_replaced
    made.fields[index] = column.field
  end
  return made
end

return plan

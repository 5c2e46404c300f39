-- The CREATE TABLE of writers.table, from the reader's columns and the first items.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local database = require "rebatch.db"

local SQL_TYPES = {
  sqlite = { string = "TEXT", integer = "INTEGER", number = "REAL", boolean = "INTEGER", date = "TEXT", any = "" },
  postgresql = {
    string = "TEXT", integer = "BIGINT", number = "DOUBLE PRECISION", boolean = "BOOLEAN", date = "DATE",
    any = "TEXT",
  },
}

---The items decide, since a processor may have changed a field's type. The reader refines.
---@param name string
---@param declared? string
---@param items table[]
---@return string
local function type_of(name, declared, items)
  local seen = {}
  for _, item in ipairs(items) do
    local value = type(item) == "table" and item[name]
    if type(item) == "table" and value ~= nil and value ~= core.null then
      seen[math.type(value) == "integer" and "integer" or type(value)] = true
    end
  end
  if seen.integer and (seen.number or declared == "number") then
    seen.integer, seen.number = nil, true
  end
  local only = next(seen)
  if not only or only == "string" and declared == "date" and not next(seen, only) then
    return declared or "any"
  end
  return next(seen, only) and "any" or only
end

---@param declared rebatch.Column[]
---@param items table[]
---@return string[]
local function all_fields(declared, items)
  local names, others = {}, {}
  for _, item in ipairs(items) do
    for key in pairs(type(item) == "table" and item or {}) do
      others[key] = type(key) == "string" or nil
    end
  end
  for index, column in ipairs(declared) do
    names[index], others[column.name] = column.name, nil
  end
  others = check.sorted_keys(others)
  return table.move(others, 1, #others, #names + 1, names)
end

---@param db rebatch.Database
---@param quoted_name string
---@param options { columns: string[]?, key: string[]? }
---@param declared rebatch.Column[] The reader's.
---@param items table[]
---@return string? sql None if no column is known.
return function(db, quoted_name, options, declared, items)
  local sql_types, declared_types, lines = SQL_TYPES[database.dialect(db)], {}, {}
  for _, column in ipairs(declared) do
    declared_types[column.name] = column.type
  end
  for index, name in ipairs(options.columns or all_fields(declared, items)) do
    local sql_type = sql_types[type_of(name, declared_types[name], items)] or sql_types.any
    lines[index] = database.quote(name) .. (sql_type == "" and "" or " " .. sql_type)
  end
  if #lines == 0 then
    return nil
  end
  local key = {}
  for index, name in ipairs(options.key or {}) do
    key[index] = database.quote(name)
  end
  lines[#lines + 1] = #key > 0 and ("PRIMARY KEY (%s)"):format(table.concat(key, ", ")) or nil
  return ("CREATE TABLE IF NOT EXISTS %s (%s)"):format(quoted_name, table.concat(lines, ", "))
end

-- The Lua half of the SQLite driver.

local core = require "rebatch.core"
local database = require "rebatch.db"
local quote = require("rebatch.db.names").quote

---@class rebatch.SqliteDriver: rebatch.Driver
local sqlite = { folds_case = true }

sqlite.work = require "rebatch.db.work.sqlite"

local FLOAT_DIGITS = 15
local GUESSED = "/* guessed */"

-- A name that ends in TEXT keeps a value's text, and still tells readers.sql what it is.
local TYPES = {
  string = "TEXT", integer = "INTEGER", number = "REAL", boolean = "INTEGER", date = "TEXT", any = "",
  decimal = "DECIMAL TEXT", timestamp = "TIMESTAMP TEXT", blob = "BLOB", json = "JSON TEXT",
}
local INFERRED_TYPES = { boolean = "BOOLEAN", date = "DATE TEXT" }
-- What a column is meant for, by the first word of its type.
local MEANT_FOR = {
  BOOL = "boolean", BOOLEAN = "boolean", DATE = "date", DATETIME = "timestamp", TIMESTAMP = "timestamp",
  TIMESTAMPTZ = "timestamp", DECIMAL = "decimal", NUMERIC = "decimal", NUMBER = "decimal", MONEY = "decimal",
}

---@param schema string
---@return boolean
function sqlite.has_schema(schema)
  return schema == "main" or schema == "temp"
end

---By SQLite's rules of affinity.
---@param declared string
---@return rebatch.TableColumn
local function behaviour_of(declared)
  local upper = declared:upper()
  if upper:find "INT" then
    return { holds = "integer", digits = FLOAT_DIGITS }
  elseif upper:find "CHAR" or upper:find "CLOB" or upper:find "TEXT" then
    return { holds = upper:find "^DECIMAL" and "decimal" or upper:find "^JSON" and "json" or "string", is_text = true }
  elseif upper:find "BLOB" or upper == "" then
    return { holds = upper ~= "" and "blob" or nil }
  elseif upper:find "REAL" or upper:find "FLOA" or upper:find "DOUB" then
    return { holds = "number", digits = FLOAT_DIGITS }
  end
  return { holds = upper:find "^JSON" and "json" or "decimal", digits = FLOAT_DIGITS }
end

---@param db rebatch.Database
---@param name rebatch.TableName
---@return string
local function definition_of(db, name)
  local sql = "SELECT sql FROM %s.sqlite_master WHERE name = ? COLLATE NOCASE"
  return db:value(sql:format(quote(name.schema or "main")), name.name) or ""
end

function sqlite.columns(db, name)
  local schema = name.schema and quote(name.schema) .. "." or ""
  local rows = db:query(("PRAGMA %stable_info(%s)"):format(schema, quote(name.name)))
  local columns, definition = {}, rows[1] and definition_of(db, name)
  for index, row in ipairs(rows) do
    local column = behaviour_of(row.type)
    local mark = definition:find(GUESSED, 1, true) and ("%s %s"):format(quote(row.name), GUESSED)
    column.name, column.has_default, column.keeps_misfits = row.name, row.dflt_value ~= nil, true
    -- A NULL in the rowid's column gets a number, whatever that is declared as.
    column.is_nullable = row.notnull == 0 or row.pk == 1 and row.type:upper() == "INTEGER"
    column.takes = MEANT_FOR[row.type:upper():match "^%a*"]
    if column.holds == "decimal" and not column.takes then
      column.takes, column.is_numeric = "string", true
    end
    column.is_guessed = mark and definition:find(mark, 1, true) ~= nil
    if column.is_guessed and definition:find(mark .. " /* boolean */", 1, true) then
      column.holds = "boolean"
    end
    columns[index] = column
  end
  return columns
end

function sqlite.keeps_every_row(db, name)
  local definition = definition_of(db, name):upper()
  return definition:find "^CREATE%s+TABLE" ~= nil and not definition:find "ON%s+CONFLICT"
    and not db:value("SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE", name.name)
end

sqlite.list_tables = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'"

function sqlite.unique_keys(db, name)
  return database.group_keys(db:query([[
    SELECT '' AS key, name, 1 AS is_primary, pk AS place FROM pragma_table_info(:name, :schema) WHERE pk > 0
    UNION ALL SELECT i.name, c.name, 0, c.seqno FROM pragma_index_list(:name, :schema) i,
      pragma_index_info(i.name, :schema) c WHERE i."unique" AND NOT i.partial
    ORDER BY key, place]], { name = name.name, schema = name.schema or "main" }))
end

function sqlite.identify(db, name)
  return ("%s in %s"):format(name.name:lower(), core.absolute_path((core.about_database(db))))
end

function sqlite.row_id(db, name)
  return not definition_of(db, name):upper():find "^CREATE%s+VIEW" and "_rowid_" or nil
end

---SQLite keeps a table's definition as it was written, so a comment there can say what was guessed.
function sqlite.define(column)
  local is_short = column.type == "decimal" and column.precision and column.precision <= FLOAT_DIGITS
  local sql_type = is_short and ("DECIMAL(%d,%d)"):format(column.precision, column.scale)
    or column.is_inferred and not column.is_guessed and INFERRED_TYPES[column.type] or TYPES[column.type]
  local words = { quote(column.name) }
  if column.is_guessed and column.type ~= "any" then
    words[2] = column.type == "boolean" and GUESSED .. " /* boolean */" or GUESSED
  end
  words[#words + 1] = sql_type ~= "" and sql_type or nil
  return table.concat(words, " ")
end

function sqlite.create(db, name, columns)
  db:exec(("CREATE TABLE IF NOT EXISTS %s (%s)"):format(name.quoted, columns))
end

function sqlite.add_column(db, name, column)
  db:exec(("ALTER TABLE %s ADD COLUMN %s"):format(name.quoted, sqlite.define(column)))
end

function sqlite.annotate() end

---A writer has the whole database to itself.
function sqlite.take_turn() end

local paging = { nulls_sort_last = false, explain = "EXPLAIN QUERY PLAN" }
sqlite.paging = paging

---@param rows table[]
---@return rebatch.QueryPlan
function paging.read_plan(rows)
  local plan = { sorts = false }
  for _, row in ipairs(rows) do
    plan.sorts = plan.sorts or row.detail:find "^USE TEMP B%-TREE FOR .*ORDER BY" ~= nil
    plan.is_compound = plan.is_compound or row.detail:find "^COMPOUND" or row.detail:find "^MERGE"
      or row.detail:find "^RECURSIVE"
  end
  return plan
end

---SQLite takes "name" for text where there is no such column, but never does so with `name`.
function paging.misread_name(query, try)
  local names = {}
  local strictly = query:gsub("%b''", "''"):gsub('"([^"`\n]+)"', function(name)
    names[name] = true
    return "`" .. name .. "`"
  end)
  if next(names) then
    local ok, err = pcall(try, strictly)
    local name = not ok and tostring(err):match "no such column: (.-), in: "
    return names[name] and name or nil
  end
end

---Lua has one type for text and blobs, so the SQL must say which is meant.
---@param part rebatch.KeyPart
---@return string
local function spell(part)
  if part.is_blob then
    return ("x'%s'"):format((part.value:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)))
  end
  return type(part.value) == "string" and ("(%s || '')"):format(part.mark) or part.mark
end

---A comparison converts a value to the column's affinity, and sorting does not. The two agree except in a compound
---query, whose arms may differ. There `+` takes the affinity away, but also the use of an index.
---@param column string
---@param part rebatch.KeyPart
---@param plan table
---@return string equal
---@return string[] greater
function paging.compare(column, part, plan)
  local value = spell(part)
  local equal, greater = column .. " = " .. value, column .. " > " .. value
  -- Of two lower bounds SQLite seeks to the less likely, and the query's own would be the same for every page.
  local seek = "likelihood(" .. greater .. ", 0.000001)"
  if not plan.is_compound then
    return equal, { seek }
  elseif plan.sorts then
    return "+" .. equal, { "+" .. greater }
  end
  equal, greater = equal .. " AND +" .. equal, seek .. " AND +" .. greater
  if type(part.value) == "string" then
    return equal, { greater }
  end
  -- All text follows every number, though an arm of text would compare the number's digits.
  return equal, { greater .. " AND " .. column .. " < ''", column .. " >= ''" }
end

local stamping = { clock = "CAST(strftime('%s', 'now') AS INTEGER)" }
sqlite.stamping = stamping

---A time is text, and two spellings or two offsets do not compare as the times do.
---@param column rebatch.StampColumn
---@return string
local function ticks_of(column)
  return column.kind == "time" and ("CAST(strftime('%%s', %s) AS INTEGER)"):format(column.term) or column.term
end

---What an index can serve: every spelling of a later time sorts after the day before.
---@param column rebatch.StampColumn
---@param tick integer
---@return string
local function roughly_since(column, tick)
  local least = column.kind == "time" and os.date("!'%Y-%m-%d'", tick - 86400) or tick
  return ("likelihood(%s >= %s, 0.001)"):format(column.term, least)
end

function stamping.greatest(column)
  return ("max(%s)"):format(ticks_of(column))
end

function stamping.since(column, tick)
  return ("%s AND +%s >= %d"):format(roughly_since(column, tick), ticks_of(column), tick)
end

function stamping.before(column, tick)
  return ("+%s < %d"):format(ticks_of(column), tick)
end

function stamping.misfit(column, tick)
  if column.kind == "number" then
    return ("%s >= ''"):format(column.term) -- text and blobs follow every number
  end
  local condition = ("(%s IS NULL OR %s NOT GLOB '????-*')"):format(ticks_of(column), column.term)
  return tick and roughly_since(column, tick) .. " AND " .. condition or condition
end

return sqlite

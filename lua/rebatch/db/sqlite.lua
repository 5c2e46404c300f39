-- The Lua half of the SQLite driver.

local quote = require("rebatch.db.names").quote

---@type rebatch.Driver
local sqlite = { folds_case = true, nulls_sort_last = false } ---@diagnostic disable-line: missing-fields

local FLOAT_DIGITS = 15
local GUESSED = "/* guessed */"

-- A name that ends in TEXT keeps a value's text, and still tells readers.sql what it is.
local TYPES = {
  string = "TEXT", integer = "INTEGER", number = "REAL", boolean = "INTEGER", date = "TEXT", any = "",
  decimal = "DECIMAL TEXT", timestamp = "TIMESTAMP TEXT", blob = "BLOB", json = "JSON TEXT",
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

---SQLite keeps a table's definition as it was written, so a comment there can say what was guessed.
function sqlite.define(column)
  local is_short = column.type == "decimal" and column.precision and column.precision <= FLOAT_DIGITS
  local sql_type = is_short and ("DECIMAL(%d,%d)"):format(column.precision, column.scale) or TYPES[column.type]
  local words = { quote(column.name) }
  if column.is_guessed and column.type ~= "any" and column.type ~= "decimal" then
    words[2] = column.type == "boolean" and GUESSED .. " /* boolean */" or GUESSED
  end
  words[#words + 1] = sql_type ~= "" and sql_type or nil
  return table.concat(words, " ")
end

function sqlite.annotate() end

---A Lua value is not enough to name a key again: SQLite must be told which are blobs.
function sqlite.key_argument(mark, is_blob)
  return is_blob and ("CAST(%s AS BLOB)"):format(mark) or mark
end

function sqlite.exact_key(column)
  return column
end

return sqlite

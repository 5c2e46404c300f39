-- The Lua half of the driver for MySQL and MariaDB.

local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local quote = require("rebatch.db.names").quote

---@class rebatch.MysqlDriver: rebatch.Driver
local mysql = {
  module = "mysql", folds_case = true, holds_no_history = true,
  work = require "rebatch.db.work.mysql",
}

local GUESSED = "rebatch guessed this type"
local IN_UTC = GUESSED .. "; its times are UTC"
local LONGEST_TIMESTAMP = #"2026-03-04T10:00:00.123456"
local MOST_DIGITS, MOST_PLACES = 65, 30
-- A table's key has 3,072 bytes, and a character may take four.
local KEY_CHARACTERS = 768

local TYPES = {
  string = "LONGTEXT", integer = "BIGINT", number = "DOUBLE", boolean = "BOOLEAN", date = "DATE", any = "LONGTEXT",
  decimal = ("DECIMAL(%d,%d)"):format(MOST_DIGITS, MOST_PLACES), timestamp = "DATETIME(6)", blob = "LONGBLOB",
  json = "JSON",
}
local KEY_TYPES = { LONGTEXT = "VARCHAR(%d)", LONGBLOB = "VARBINARY(%d)" }
local HOLDS = {
  longtext = "string", varchar = "string", bigint = "integer", float = "number", double = "number", decimal = "decimal",
  datetime = "timestamp", timestamp = "timestamp", json = "json", tinyblob = "blob", blob = "blob", mediumblob = "blob",
  longblob = "blob", binary = "blob", varbinary = "blob", date = "date",
}
local TAKES = {
  tinyint = "integer", smallint = "integer", mediumint = "integer", int = "integer", year = "integer", bit = "integer",
  float = "decimal",
}
local FLOAT_DIGITS = { float = 6, double = 15 }
local TIMES = { datetime = true, timestamp = true, time = true }
local CUTS_SPACES = { varchar = true, tinytext = true, text = true }

local OF_TABLE = "table_schema = coalesce(?, database()) AND table_name = ?"
-- MariaDB spells the lack of a default as the word NULL.
local COLUMNS = [[
  SELECT column_name AS name, is_nullable AS nullable, extra AS extra, data_type AS type, column_type AS declared,
    CAST(coalesce(numeric_scale, datetime_precision) AS SIGNED) AS scale, column_comment AS note,
    CAST(character_maximum_length AS SIGNED) AS longest, collation_name AS collated,
    column_default IS NOT NULL AND (column_default <> 'NULL' OR version() NOT LIKE '%MariaDB%') AS has_default
  FROM information_schema.columns WHERE ]] .. OF_TABLE .. [[ AND coalesce(generation_expression, '') = ''
  ORDER BY ordinal_position]]

function mysql.has_schema()
  return true
end

---MariaDB's JSON is text with a check.
---@param db rebatch.Database
---@param name rebatch.TableName
---@param row table
---@return boolean
local function is_checked_json(db, name, row)
  local definition = row.type == "longtext" and row.collated == "utf8mb4_bin"
    and db:row("SHOW CREATE TABLE " .. name.quoted)["Create Table"]
  return (definition or ""):find(("CHECK (json_valid(%s))"):format(quote(row.name)), 1, true) ~= nil
end

---It reads only the catalog. A query of the table itself would keep `add_column` waiting until the chunk's end.
function mysql.columns(db, name)
  local columns = {}
  for index, row in ipairs(db:query(COLUMNS, name.schema, name.name)) do
    local is_guessed, makes_ids = row.note == GUESSED or row.note == IN_UTC, row.extra:find "auto_increment" ~= nil
    local holds = is_checked_json(db, name, row) and "json" or HOLDS[row.type]
    columns[index] = {
      name = row.name, is_nullable = row.nullable == "YES" or makes_ids, has_default = row.has_default == 1,
      holds = is_guessed and row.declared == "tinyint(1)" and "boolean" or holds, is_guessed = is_guessed,
      takes = row.declared == "tinyint(1)" and "boolean" or row.declared:find "^bigint.* unsigned" and "decimal"
        or TAKES[row.type] or holds or "string",
      is_zoned = row.type == "timestamp" or row.note == IN_UTC, digits = FLOAT_DIGITS[row.type],
      places = (row.type == "decimal" or FLOAT_DIGITS[row.type] or TIMES[row.type]) and row.scale or nil,
      is_time = TIMES[row.type], longest = CUTS_SPACES[row.type] and row.longest or nil,
    }
  end
  return columns
end

function mysql.keeps_every_row(db, name)
  return db:value(([[SELECT 1 FROM information_schema.tables WHERE %s AND table_type = 'BASE TABLE' AND NOT EXISTS
      (SELECT 1 FROM information_schema.triggers
        WHERE event_object_schema = coalesce(?, database()) AND event_object_table = ?)]]):format(OF_TABLE),
    name.schema, name.name, name.schema, name.name) ~= nil
end

mysql.list_tables = "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = database()"

---A part of an index that has only the start of a value has no name.
function mysql.unique_keys(db, name)
  return database.group_keys(db:query(([[SELECT index_name AS "key", index_name = 'PRIMARY' AS is_primary,
      CASE WHEN sub_part IS NULL THEN column_name END AS name
    FROM information_schema.statistics WHERE %s AND non_unique = 0
    ORDER BY is_primary DESC, index_name, seq_in_index]]):format(OF_TABLE), name.schema, name.name))
end

---MariaDB has no id that stays with its data, so there a server is known by where it runs.
function mysql.identify(db, name)
  local facts = {}
  for _, row in ipairs(db:query [[SHOW VARIABLES
    WHERE variable_name IN ('server_uuid', 'server_uid', 'hostname', 'datadir')]]) do
    facts[row.Variable_name] = row.Value
  end
  local place = ("%s:%s %s"):format(facts.hostname, facts.datadir, facts.server_uid or "")
  local spelled = db:value("SELECT concat(table_schema, '.', table_name) FROM information_schema.tables WHERE "
    .. OF_TABLE, name.schema, name.name)
  return ("%s on %s"):format(spelled, facts.server_uuid or place), place
end

function mysql.row_id() end

---@param column rebatch.NewColumn
---@return string type
---@return string? note
local function type_of(column)
  if column.precision and (column.precision > MOST_DIGITS or column.scale > MOST_PLACES)
    or column.type == "timestamp" and (column.is_mixed or (column.longest or 0) > LONGEST_TIMESTAMP) then
    return "LONGTEXT"
  elseif column.precision then
    return ("DECIMAL(%d,%d)"):format(column.precision, column.scale)
  end
  -- The next decimal may have more places, and the next time a zone. TIMESTAMP would end in 2038.
  local is_guessed = column.is_guessed or column.type == "decimal" or column.type == "timestamp"
  return TYPES[column.type], column.zoned and IN_UTC or is_guessed and GUESSED or nil
end

function mysql.define(column, key)
  local sql_type, note = type_of(column)
  for _, name in ipairs(KEY_TYPES[sql_type] and key or {}) do
    if name:lower() == column.name:lower() then
      sql_type = KEY_TYPES[sql_type]:format(KEY_CHARACTERS // #key)
      break
    end
  end
  return ("%s %s%s"):format(quote(column.name), sql_type, note and (" COMMENT '%s'"):format(note) or "")
end

---The usual collations take `a` and `A ` for one key. Each server has its own name for one that does not.
function mysql.create(db, name, columns)
  local collation = db:value [[SELECT min(collation_name) FROM information_schema.collations
    WHERE collation_name IN ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin')]]
  core.define(db, ("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = InnoDB ROW_FORMAT = DYNAMIC COLLATE = %s")
    :format(name.quoted, columns, collation))
end

mysql.alter = core.define

---MySQL has no IF NOT EXISTS for a column.
function mysql.add_column(db, name, column)
  local ok, err = pcall(core.define, db, ("ALTER TABLE %s ADD COLUMN %s"):format(name.quoted, mysql.define(column)))
  if not ok and not db:value(("SELECT 1 FROM information_schema.columns WHERE %s AND column_name = ?"):format(OF_TABLE),
    name.schema, name.name, column.name) then
    error(err, 0)
  end
end

function mysql.annotate() end

---A work table needs none: it is made at once, and only one publishes it.
function mysql.take_turn(db, name)
  if not name.name:find "^_rebatch_" then
    core.take_turn(db, name.name)
  end
end

---ON DUPLICATE KEY UPDATE takes a clash in any unique index for a match.
function mysql.object_to_key(db, name, key)
  local is_key, indexes = {}, mysql.unique_keys(db, name)
  for _, column in ipairs(key) do
    is_key[column:lower()] = true
  end
  for _, columns in ipairs(indexes) do
    local matches = #columns == #key
    for index, column in ipairs(columns) do
      matches, columns[index] = matches and is_key[column:lower()], column ~= "" and column or "a part of a column"
    end
    if not matches then
      return ("has a unique index on (%s), which is not the `key`. MySQL would update a row that clashes there too, and"
        .. " so overwrite another; drop that index, or write the statement with writers.sql")
        :format(table.concat(columns, ", "))
    end
  end
  return not indexes[1] and "has no unique index on the `key`; add one" or nil
end

local paging = { nulls_sort_last = false, explain = "EXPLAIN FORMAT = TRADITIONAL", may_hide_plan = true }
mysql.paging = paging

-- In bytes. The session's sorts look this far, whatever the collation.
local LONGEST_KEY = 1000

---@param rows table[]
---@return rebatch.QueryPlan
function paging.read_plan(rows)
  local sorts = false
  for _, row in ipairs(rows) do
    sorts = sorts or (row.Extra or ""):find "Using filesort" ~= nil
  end
  return { sorts = sorts }
end

---@param column rebatch.Column
---@return boolean
function paging.is_plain(column)
  return column.type == "integer"
end

---A FLOAT is exact only as a double, and an ENUM sorts by its number.
---@param term string
---@param column rebatch.Column
---@return string
function paging.exact_key(term, column)
  if column.type == "json" then
    errors.raise("db", ('readers.sql: the key "%s" is JSON, which has no order to rely on; choose another')
      :format(column.name), { fatal = true })
  end
  local form = column.is_ordinal and "CAST(CAST(%s AS UNSIGNED) AS CHAR)"
    or ({ number = "%s + 0e0", decimal = "CAST(%s + 0 AS CHAR)", date = "CAST(%s AS CHAR)",
      timestamp = "CAST(%s AS CHAR)" })[column.type]
  return (form or "%s"):format(term)
end

---Digits in quotes would be compared as floats.
---@param term string
---@param part rebatch.KeyPart
---@return string equal
---@return string[] greater
function paging.compare(term, part)
  local value, column = part.mark, part.column
  if type(part.value) == "string" and #part.value > LONGEST_KEY then
    errors.raise("db", ('readers.sql: the key "%s" has a value of %d bytes, and MySQL sorts only the first %d reliably;'
      .. " choose a shorter key"):format(column.name, #part.value, LONGEST_KEY), { fatal = true })
  elseif part.is_blob then
    value = ("x'%s'"):format((part.value:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)))
  elseif column.type == "decimal" or column.is_ordinal then
    value = tostring(part.value):match "^%-?[%d.]+$" or value
  end
  term = column.is_ordinal and ("CAST(%s AS UNSIGNED)"):format(term) or term
  return term .. " = " .. value, { term .. " > " .. value }
end

local EPOCH = "TIMESTAMP '1970-01-01 00:00:00'"
local LAST_TICK = 253402300799

local stamping = { clock = ("timestampdiff(SECOND, %s, utc_timestamp())"):format(EPOCH) }
mysql.stamping = stamping

---@param column rebatch.StampColumn
---@return boolean
local function is_text(column)
  return column.kind == "time" and column.type ~= "timestamp" and column.type ~= "date"
end

---@param column rebatch.StampColumn
---@return string
local function typed(column)
  return (is_text(column) and "CAST(%s AS DATETIME(6))" or "%s"):format(column.term)
end

function stamping.greatest(column)
  local greatest = ("max(%s)"):format(typed(column))
  return column.kind == "time" and ("timestampdiff(SECOND, %s, %s)"):format(EPOCH, greatest) or greatest
end

function stamping.since(column, tick)
  if column.kind == "time" and tick > LAST_TICK then
    return "1 = 0"
  end
  local value = column.kind == "time" and os.date("!TIMESTAMP '%Y-%m-%d %H:%M:%S'", tick) or tick
  return ("%s >= %s"):format(typed(column), value)
end

function stamping.before(column, tick)
  return ("NOT (%s)"):format(stamping.since(column, tick))
end

---A zero date is as bad as a NULL. In a text, MariaDB would pass over an offset.
function stamping.misfit(column)
  if is_text(column) then
    return ("%s NOT REGEXP '^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}([T ][0-9:.]+([+]00:00)?)?$'"):format(column.term)
  end
  return column.kind == "time" and ("%s < '0001-01-01'"):format(column.term) or "1 = 0"
end

return mysql

-- The Lua half of the PostgreSQL driver.

local database = require "rebatch.db"
local quote = require("rebatch.db.names").quote

---@class rebatch.PostgresqlDriver: rebatch.Driver
local postgresql = {
  module = "postgres", folds_case = false, longest_name = 63,
  work = require "rebatch.db.work.postgresql",
}

local GUESSED = "rebatch guessed this type"
local LONGEST_TIMESTAMP = #"2026-03-04T10:00:00.123456"

local TYPES = {
  string = "TEXT", integer = "BIGINT", number = "DOUBLE PRECISION", boolean = "BOOLEAN", date = "DATE", any = "TEXT",
  decimal = "NUMERIC", timestamp = "TIMESTAMP", blob = "BYTEA", json = "JSONB",
}
local HOLDS = {
  text = "string", int8 = "integer", float4 = "number", float8 = "number", bool = "boolean", numeric = "decimal",
  timestamp = "timestamp", timestamptz = "timestamp", bytea = "blob", date = "date", json = "json", jsonb = "json",
}
local TAKES = { int2 = "integer", int4 = "integer", float4 = "decimal", money = "decimal" }
local TIMES = { timestamp = true, timestamptz = true, time = true, timetz = true }
local SECOND_PLACES = 6
local FLOAT_DIGITS = { float4 = 6, float8 = 15 }

-- A view passes on its table's defaults. A domain is looked through once.
local COLUMNS = [[
  SELECT attname AS name, NOT attnotnull AS is_nullable, coalesce(base.typname, t.typname) AS type,
    (atthasdef OR attidentity <> '' OR t.typdefault IS NOT NULL OR relkind = 'v') AS has_default,
    greatest(atttypmod, t.typtypmod) AS modifier, pg_catalog.col_description(attrelid, attnum) AS note
  FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid
    LEFT JOIN pg_catalog.pg_type base ON base.oid = t.typbasetype JOIN pg_catalog.pg_class c ON c.oid = attrelid
  WHERE attrelid = pg_catalog.to_regclass(?) AND attnum > 0 AND attgenerated = '' ORDER BY attnum]]

function postgresql.has_schema()
  return true
end

---@param row table
---@return integer? # The places to which the column rounds a number, or seconds.
local function places_of(row)
  if row.type == "numeric" and row.modifier >= 4 then
    local scale = (row.modifier - 4) & 0x7FF
    return scale < 0x400 and scale or scale - 0x800 -- the upper half is negative
  elseif TIMES[row.type] then
    return row.modifier >= 0 and row.modifier or SECOND_PLACES
  end
  return row.type == "money" and 2 or nil
end

function postgresql.columns(db, name)
  local columns = {}
  for index, row in ipairs(db:query(COLUMNS, name.quoted)) do
    columns[index] = {
      name = row.name, has_default = row.has_default, is_nullable = row.is_nullable, holds = HOLDS[row.type],
      is_guessed = row.note == GUESSED, is_zoned = row.type == "timestamptz" or row.type == "timetz",
      places = places_of(row), is_time = TIMES[row.type],
      longest = row.type == "varchar" and row.modifier > 4 and row.modifier - 4 or nil,
      digits = FLOAT_DIGITS[row.type], takes = TAKES[row.type] or HOLDS[row.type] or "string",
    }
  end
  return columns
end

function postgresql.keeps_every_row(db, name)
  return db:value([[SELECT relkind IN ('r', 'p') AND NOT (relhasrules OR relrowsecurity) AND NOT EXISTS
      (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
    FROM pg_catalog.pg_class c WHERE oid = pg_catalog.to_regclass(?)]], name.quoted)
end

postgresql.list_tables = [[SELECT table_name AS name FROM information_schema.tables
  WHERE table_schema = ANY (pg_catalog.current_schemas(false))]]

function postgresql.unique_keys(db, name)
  return database.group_keys(db:query([[
    SELECT CAST(indexrelid AS TEXT) AS key, attname AS name, indisprimary AS is_primary
    FROM pg_catalog.pg_index CROSS JOIN unnest(indkey) WITH ORDINALITY AS k (number, place)
      LEFT JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = number
    WHERE indrelid = pg_catalog.to_regclass(?) AND indisunique AND indpred IS NULL AND place <= indnkeyatts
    ORDER BY indisprimary DESC, indexrelid, place]], name.quoted))
end

postgresql.reserved = { "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid" }

function postgresql.identify(db, name)
  local may_ask = db:value "SELECT pg_catalog.has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE')"
  local row = db:query(([[SELECT pg_catalog.format('%%s.%%s in %%s on %%s', relnamespace::regnamespace, relname,
      pg_catalog.current_database(), %s) AS name,
      CAST(EXTRACT(EPOCH FROM pg_catalog.pg_postmaster_start_time()) AS TEXT) AS server
    FROM pg_catalog.pg_class WHERE oid = pg_catalog.to_regclass(?)]]):format(may_ask
    and "(pg_catalog.pg_control_system()).system_identifier" or "pg_catalog.inet_server_addr()"), name.quoted)[1]
  return row.name, row.server
end

function postgresql.row_id(db, name)
  return db:value([[SELECT 'ctid' FROM pg_catalog.pg_class
    WHERE oid = pg_catalog.to_regclass(?) AND relkind IN ('r', 'm') AND NOT relhassubclass]], name.quoted), true
end

function postgresql.define(column)
  local sql_type = TYPES[column.type]
  if column.precision then
    sql_type = ("NUMERIC(%d,%d)"):format(column.precision, column.scale)
  elseif column.type == "timestamp" and (column.is_mixed or (column.longest or 0) > LONGEST_TIMESTAMP) then
    sql_type = "TEXT"
  elseif column.zoned or column.verbatim then
    sql_type = column.zoned and "TIMESTAMPTZ" or "JSON"
  end
  return ("%s %s"):format(quote(column.name), sql_type)
end

function postgresql.create(db, name, columns)
  db:exec(("CREATE TABLE IF NOT EXISTS %s (%s)"):format(name.quoted, columns))
end

function postgresql.add_column(db, name, column)
  db:exec(("ALTER TABLE %s ADD COLUMN IF NOT EXISTS %s"):format(name.quoted, postgresql.define(column)))
end

---Whether a timestamp has a zone is always a guess, for the next value may differ.
function postgresql.annotate(db, name, column)
  if column.is_guessed or column.type == "timestamp" then
    db:exec(("COMMENT ON COLUMN %s.%s IS '%s'"):format(name.quoted, quote(column.name), GUESSED))
  end
end

---CREATE TABLE IF NOT EXISTS fails if another session has made the table, and has yet to commit.
function postgresql.take_turn(db, name)
  db:exec("SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtextextended(?, 0))", "rebatch creates " .. name.name)
end

local paging = { nulls_sort_last = true, explain = "EXPLAIN (COSTS OFF)" }
postgresql.paging = paging

---@param rows table[]
---@return rebatch.QueryPlan
function paging.read_plan(rows)
  local sorts = false
  for _, row in ipairs(rows) do
    sorts = sorts or row["QUERY PLAN"]:find "Sort$" ~= nil
  end
  return { sorts = sorts }
end

---PostgreSQL's types are exact only as its own text.
---@param column string
---@return string
function paging.exact_key(column)
  return ("CAST(%s AS TEXT)"):format(column)
end

---The value is a literal, since an argument would make placeholders of jsonb's operators. COALESCE gives it the
---column's very type, and the planner reduces that to a constant.
---@param column string
---@param part rebatch.KeyPart
---@return string equal
---@return string[] greater
function paging.compare(column, part)
  local value = ("COALESCE('%s', %s)"):format(part.value:gsub("'", "''"), column)
  return column .. " = " .. value, { column .. " > " .. value }
end

local stamping = { clock = "CAST(EXTRACT(EPOCH FROM pg_catalog.clock_timestamp()) AS DOUBLE PRECISION)" }
postgresql.stamping = stamping

---@param column rebatch.StampColumn
---@return string term
---@return boolean? is_zoned
local function typed(column)
  if column.kind == "time" and column.type ~= "timestamp" and column.type ~= "date" then
    return ("CAST(%s AS TIMESTAMPTZ)"):format(column.term), true
  end
  return column.term, column.zoned
end

---@param column rebatch.StampColumn
---@param operator string
---@param tick integer
---@return string
local function compare_stamp(column, operator, tick)
  local term, is_zoned = typed(column)
  local value = column.kind == "number" and tick
    or (is_zoned and "pg_catalog.to_timestamp(%d)" or "(pg_catalog.to_timestamp(%d) AT TIME ZONE 'UTC')"):format(tick)
  return ("%s %s %s"):format(term, operator, value)
end

---A column with no zone may hold UTC or local time, and the earlier of the two is safe for both.
function stamping.clock_for(column)
  return not select(2, typed(column)) and ("least(%s, CAST(EXTRACT(EPOCH FROM CAST(pg_catalog.clock_timestamp()"
    .. " AS TIMESTAMP)) AS DOUBLE PRECISION))"):format(stamping.clock) or nil
end

function stamping.greatest(column)
  return (column.kind == "time" and "floor(EXTRACT(EPOCH FROM max(%s)))" or "max(%s)"):format((typed(column)))
end

function stamping.since(column, tick)
  return compare_stamp(column, ">=", tick)
end

function stamping.before(column, tick)
  return compare_stamp(column, "<", tick)
end

return postgresql

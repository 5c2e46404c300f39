-- Work tables on SQLite. A table's definition is text there, so a work table is made from that text.

local names = require "rebatch.db.names"

local quote = names.quote

---@class rebatch.SqliteWork: rebatch.WorkTables
local work = require("rebatch.db.work").derive()
work.as_stored, work.in_order, work.keeps_ids = "NOT INDEXED WHERE true", "NOT INDEXED %s", ""

local CLOSERS = { ["'"] = "'", ['"'] = '"', ["`"] = "`", ["["] = "]", ["--"] = "\n", ["/*"] = "*/" }
local KEY_CLAUSES = {
  "^%s*%b()", "^%s*ON%s+%a+%s+SET%s+%a+", "^%s*ON%s+%a+%s+NO%s+ACTION", "^%s*ON%s+DELETE%s+%a+",
  "^%s*ON%s+UPDATE%s+%a+", "^%s*MATCH%s+%a+", "^%s*NOT%s+DEFERRABLE", "^%s*DEFERRABLE", "^%s*INITIALLY%s+%a+",
}

---The same length in upper case, with `#` for each byte of quoted text and a space for each of a comment.
---@param sql string
---@return string
local function outline(sql)
  local pieces, at = {}, 1
  while at <= #sql do
    local opener = CLOSERS[sql:sub(at, at + 1)] and sql:sub(at, at + 1) or sql:sub(at, at)
    local last = CLOSERS[opener] and (select(2, sql:find(CLOSERS[opener], at + #opener, true)) or #sql) or at
    pieces[#pieces + 1] = CLOSERS[opener] and (#opener == 2 and " " or "#"):rep(last - at + 1) or opener:upper()
    at = last + 1
  end
  return table.concat(pieces)
end

---@param sql string A CREATE TABLE or a CREATE INDEX.
---@return string # From the list of columns on.
local function body_of(sql)
  return sql:sub(outline(sql):find "%(" or 1)
end

---A check or an index may put the table's name before a column's, and only that can stand before a dot there.
---@param body string
---@return string
local function unqualified(body)
  local shape = outline(body)
  local first, last = shape:find "%f[%w_$#\128-\255][%a_#\128-\255][%w_$#\128-\255]*%s*%."
  return first and unqualified(body:sub(1, first - 1) .. body:sub(last + 1)) or body
end

---A check that always holds can stand wherever a foreign key can.
---@param body string
---@return string
local function without_foreign_keys(body)
  local shape = outline(body)
  local first, last = shape:find "%f[%w_$\128-\255]REFERENCES%f[%s#]%s*[%w_$#\128-\255]+"
  if not first then
    return body
  end
  repeat
    local before = last
    for _, clause in ipairs(KEY_CLAUSES) do
      last = before == last and select(2, shape:find(clause, last + 1)) or last
    end
  until last == before
  first = shape:sub(1, first - 1):find "FOREIGN%s+KEY%s*%b()%s*$" or first
  return without_foreign_keys(body:sub(1, first - 1) .. "CHECK (1) " .. body:sub(last + 1))
end

---@param db rebatch.Database
---@param name rebatch.TableName
---@param kind string
---@return { sql: string, name: string }[]
local function definitions(db, name, kind)
  return db:query(("SELECT name, sql FROM %s.sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND type = ?"
    .. " AND sql IS NOT NULL"):format(quote(name.schema or "main")), name.name, kind)
end

---@param db rebatch.Database
---@param name rebatch.TableName
---@return string? # None for a view or a virtual table.
local function plain_body(db, name)
  local found = definitions(db, name, "table")[1]
  return found and found.sql:find "^CREATE TABLE" and body_of(found.sql) or nil
end

function work.clone(_, db, name, made)
  local body = plain_body(db, name)
  db:exec(("CREATE TABLE %s %s"):format(made.quoted,
    body and unqualified(without_foreign_keys(body)) or ("AS SELECT * FROM %s WHERE false"):format(name.quoted)))
  for number, index in ipairs(definitions(db, name, "index")) do
    if index.sql:find "^CREATE UNIQUE" then
      db:exec(("CREATE UNIQUE INDEX %s ON %s %s"):format(names.table(made.schema, made.name .. "_" .. number).quoted,
        quote(made.name), unqualified(body_of(index.sql))))
    end
  end
end

---Without the pragma, any view that names a missing table would stop it.
function work.rename(_, db, made, name)
  db:exec "PRAGMA legacy_alter_table = ON"
  local _ <close> = setmetatable({}, { __close = function() pcall(db.exec, db, "PRAGMA legacy_alter_table = OFF") end })
  db:exec(("ALTER TABLE %s RENAME TO %s"):format(made.quoted, quote(name.name)))
end

---Triggers and foreign keys must see each row, and AUTOINCREMENT remembers rows that are gone.
function work:adopt(db, made, name)
  local body, indexes = plain_body(db, name), definitions(db, name, "index")
  if not body or body ~= plain_body(db, made) or outline(body):find "AUTOINCREMENT"
    or definitions(db, name, "trigger")[1] then
    return false
  end
  local spelled = names.table(name.schema, definitions(db, name, "table")[1].name)
  for _, index in ipairs(definitions(db, made, "index")) do
    db:exec("DROP INDEX " .. names.table(made.schema, index.name).quoted)
  end
  self:drop(db, name)
  self:rename(db, made, spelled)
  for _, index in ipairs(indexes) do
    db:exec(index.sql)
  end
  return true
end

---@param body string
---@param number integer Of the column, from 1.
---@param was string Its declared type.
---@param type string
---@return string
local function with_type(body, number, was, type)
  local shape = "," .. outline(body):sub(2):gsub("%b()", function(nested) return (nested:gsub(",", " ")) end)
  local at = 0
  for _ = 1, number do
    at = shape:find(",", at + 1, true) --[[@as integer]]
  end
  local _, name_end = shape:find("^,%s*[%w_$#\128-\255]+", at)
  local first, last = body:upper():find(was:upper(), shape:find("%S", name_end + 1), true)
  return body:sub(1, first - 1) .. type .. body:sub(last + 1)
end

---SQLite cannot alter a column, so the table is made again.
function work:retype(db, name, column, was)
  local body, quoted = plain_body(db, name), quote(column.name)
  local referrer = self:referrer(db, name)
  if not body or referrer then
    error(referrer and ("a foreign key of %s refers to the table"):format(referrer) or "it is no plain table", 0)
  elseif db:value(("SELECT 1 FROM %s WHERE typeof(%s) = 'real' AND CAST(CAST(%s AS TEXT) AS REAL) <> %s")
    :format(name.quoted, quoted, quoted, quoted)) then
    error("SQLite would round its floats as text", 0)
  end
  local spelled = names.table(name.schema, definitions(db, name, "table")[1].name)
  local type = require("rebatch.db.sqlite").define(column):sub(#quoted + 2)
  local made, listed, values = names.table(name.schema, "_rebatch_retyped"), {}, {}
  for _, row in ipairs(db:query("SELECT * FROM pragma_table_xinfo(?, ?)", name.name, name.schema or "main")) do
    local is_it, each = row.name == column.name, quote(row.name)
    body = is_it and with_type(body, row.cid + 1, row.type, type) or body
    if row.hidden == 0 then
      listed[#listed + 1], values[#values + 1] = each, is_it and was == "boolean"
        and ("CASE %s WHEN 1 THEN 'true' WHEN 0 THEN 'false' ELSE %s END"):format(each, each) or each
    end
  end
  local indexes, triggers = definitions(db, name, "index"), definitions(db, name, "trigger")
  db:exec(("CREATE TABLE %s %s"):format(made.quoted, unqualified(body)))
  if outline(body):find "%f[%w_]AUTOINCREMENT%f[^%w_]" then
    db:exec(("UPDATE %s SET name = ? WHERE name = ?"):format(names.table(name.schema, "sqlite_sequence").quoted),
      made.name, spelled.name)
  end
  db:exec(("INSERT INTO %s (%s) SELECT %s FROM %s"):format(made.quoted, table.concat(listed, ", "),
    table.concat(values, ", "), name.quoted))
  self:drop(db, name)
  self:rename(db, made, spelled)
  for _, each in ipairs(table.move(triggers, 1, #triggers, #indexes + 1, indexes)) do
    db:exec(each.sql)
  end
end

function work.fresh_ids(_, db, name)
  local key = db:query("SELECT name, upper(type) AS type FROM pragma_table_info(?, ?) WHERE pk > 0", name.name,
    name.schema or "main")
  return #key == 1 and key[1].type == "INTEGER" and { [key[1].name] = "NULL" } or {}
end

function work.referrer(_, db, name)
  return db:value([[SELECT m.name FROM sqlite_master m, pragma_foreign_key_list(m.name) k
    WHERE m.type = 'table' AND k."table" = ? COLLATE NOCASE]], name.name)
end

return work

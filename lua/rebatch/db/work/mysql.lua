-- Work tables on MySQL. DDL commits there, so rows are always copied, and a work table is dropped after the commit.

local core = require "rebatch.core"
local quote = require("rebatch.db.names").quote

---@class rebatch.MysqlWork: rebatch.WorkTables
local work = require("rebatch.db.work").derive()
work.in_order = "USE INDEX () %s"

function work.clone(_, db, name, made)
  core.define(db, ("CREATE TABLE IF NOT EXISTS %s LIKE %s"):format(made.quoted, name.quoted))
end

function work.drop(_, db, name)
  core.define(db, "DROP TABLE IF EXISTS " .. name.quoted, true)
end

---@param db rebatch.Database
---@param name rebatch.TableName
---@return string # From the list of columns on.
local function body_of(db, name)
  return db:row("SHOW CREATE TABLE " .. name.quoted)["Create Table"]:match " %(\n.*"
end

---MODIFY states the whole column anew, so it gets all that follows the old type.
function work.retype(_, db, name, column)
  local body = body_of(db, name)
  local start = select(2, body:find("\n  " .. quote(column.name) .. " ", 1, true))
  local rest = body:match("^%S+(.-),?\n", start + 1):gsub("^ unsigned", ""):gsub("^ zerofill", "")
  core.define(db, ("ALTER TABLE %s MODIFY %s%s"):format(name.quoted,
    require("rebatch.db.mysql").define(column):gsub(" COMMENT '[^']*'$", ""), rest))
end

---The server gives each column a line. A table with witnesses has a key, so none of them is the last.
function work.create_like(_, db, made, name)
  local body = body_of(db, made):gsub('\n *"_rebatch_has_[^\n]*', "")
  core.define(db, ("CREATE TABLE IF NOT EXISTS %s%s"):format(name.quoted, body))
end

---Text would be compared with a number as a float, so that 7 would match `007`.
function work.comparable(column, value)
  local is_number = type(value) == "number" or core.is_decimal(value)
  return column.takes == "string" and is_number and tostring(value) or value
end

function work.adopt()
  return false
end

function work.copy(_, db, copy, offset, count)
  local names, values, changes = {}, {}, {}
  for index, column in ipairs(copy.columns) do
    local name, witness = quote(column.name), column.witness and "staged." .. quote(column.witness)
    local kept, new = copy.into.quoted .. "." .. name, ("VALUES(%s)"):format(name)
    names[index], values[index] = name, "staged." .. name
    if column.fresh_id and witness then
      values[index] = ("CASE WHEN coalesce(%s, %d) = 1 THEN %s END"):format(witness, column.is_occasional and 0 or 1,
        values[index])
    end
    changes[index] = ("%s = %s"):format(kept, column.is_key and kept
      or column.is_occasional and witness and ("CASE WHEN %s IS NULL THEN %s ELSE %s END"):format(witness, kept, new)
      or new)
  end
  db:exec(("INSERT INTO %s (%s) SELECT %s FROM %s AS staged USE INDEX ()%s%s"):format(copy.into.quoted,
    table.concat(names, ", "), table.concat(values, ", "), copy.from.quoted,
    count and (" LIMIT %d OFFSET %d"):format(count, offset) or "",
    copy.key and " ON DUPLICATE KEY UPDATE " .. table.concat(changes, ", ") or ""))
end

function work.fresh_ids(_, db, name)
  local column = db:value([[SELECT column_name FROM information_schema.columns
    WHERE table_schema = coalesce(?, database()) AND table_name = ? AND extra LIKE '%auto_increment%']],
    name.schema, name.name)
  return column and { [column] = "NULL" } or {}
end

function work.referrer(_, db, name)
  return db:value([[SELECT table_name FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = coalesce(?, database()) AND referenced_table_name = ?]], name.schema, name.name)
end

return work

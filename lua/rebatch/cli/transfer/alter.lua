-- What `rebatch load` does to a table that exists, before its job runs. Neither change loses a value.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local names = require "rebatch.infer.names"
local quote = require("rebatch.db.names").quote
local tables = require "rebatch.cli.transfer.tables"
local Target = require "rebatch.writers.table.target"
local types = require "rebatch.infer.types"

local alter = {}

---@param db rebatch.Database
---@param action function
---@param refusal string With %s for the database's reason.
local function try(db, action, refusal)
  local ok, err = pcall(core.transact, db, action)
  if not ok then
    errors.raise("db", (refusal:gsub("%%s", { ["%s"] = tostring(err):gsub("[,;]? +in: .*", "") }, 1)))
  end
end

---@param db rebatch.Database
---@param request rebatch.cli.Load
---@param notes string[]
function alter.index_key(db, request, notes)
  local target, key, quoted = Target.named(db, request.table), request.key, {}
  if not key or #target.columns == 0 or tables.is_unique(target, key) then
    return
  elseif target.driver.unique_keys(db, target.name)[1] then
    target:check_key(key) -- a second index may be of no use
  end
  for index, name in ipairs(key) do
    quoted[index] = quote(name)
  end
  local list = table.concat(quoted, ", ")
  local name = ("%s_key_%08x"):format(target.name.name:gsub("[^%w_]", ""):sub(1, 40),
    core.hash(target.name.quoted .. list) >> 32)
  local sql = ("CREATE UNIQUE INDEX %s ON %s (%s)"):format(quote(name), target.name.quoted, list)
  try(db, function() (target.driver.alter or db.exec)(db, sql) end,
    "--key needs a unique index, and the table cannot have one (%s); give another --key, or --replace without it")
  notes[#notes + 1] = ("%s has gained the unique index %s, which --key needs"):format(request.table, name)
end

---@param db rebatch.Database
---@param request rebatch.cli.Load
---@param given table<string, table> From --type.
---@param notes string[]
function alter.widen(db, request, given, notes)
  local target, wanted = Target.named(db, request.table), {}
  for name, column in pairs(given) do
    wanted[names.simple(name)] = column[1]
  end
  for _, column in ipairs(target.columns) do
    local was, type = column.takes or column.holds, wanted[names.simple(column.name)]
    if type and was and types.can_widen(was, type) then
      try(db, function() target.driver.work:retype(db, target.name, { name = column.name, type = type }, was) end,
        ('--widen cannot change the column "%s" (%%s); alter it yourself, or give another --table'):format(column.name))
      notes[#notes + 1] = ('the column "%s" of %s has become %s'):format(column.name, request.table, type)
    end
  end
end

return alter

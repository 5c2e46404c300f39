-- A misspelt field reads as nil, and so does one that is only rare. So a name is doubted when no item of the whole
-- step has had it, and at once if it is close to a field which nothing uses, or if the reader can never give it.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"

local spelling = {}

local MOST_COMPARISONS = 10000

---@param missing string[]
---@param names string[] All that are asked for.
---@param present table<any, any> Its keys are the fields that there are.
---@return string? name One of the missing.
---@return string? closest
local function near_miss(missing, names, present)
  local unused, candidates = component.merge({}, present), {}
  for _, name in ipairs(names) do
    unused[name] = nil
  end
  for _, field in ipairs(check.sorted_keys(unused)) do
    candidates[#candidates + 1] = type(field) == "string" and field or nil
  end
  for index, name in ipairs(missing) do
    local closest = index * #candidates <= MOST_COMPARISONS and check.closest(name, candidates)
    if closest then
      return name, closest
    end
  end
end

---@param closest? string
---@return string
local function advise(closest)
  return closest and ('did you mean "%s"? If not,'):format(closest) or "check the name, or"
end

---Watches for the fields that a writer asks for. Its state's `unseen` lists those that no item has had yet.
---@class rebatch.FieldWatch
---@field package where string
---@field package names string[]
---@field package state table
---@field package key string
---@field package is_of_some boolean
---@field package attempt rebatch.Attempt
---@field package awaited string[]
---@field package has_looked? boolean
local Watch = {}
Watch.__index = Watch

---@param names string[]
---@param keep fun(name: string): any
---@return string[]
local function those(names, keep)
  local kept = {}
  for _, name in ipairs(names) do
    kept[#kept + 1] = keep(name) and name or nil
  end
  return kept
end

---Call it when the writer opens.
---@param where string
---@param names string[]
---@param optional? string[] Those that all items may lack.
---@param state table
---@param ctx rebatch.Context
---@param kind? string Where it sees only one kind of item, whose first may come at any time.
---@return rebatch.FieldWatch
function spelling.watch(where, names, optional, state, ctx, kind)
  local key = kind and "unseen in " .. kind or "unseen"
  local attempt, is_asked, is_optional = protocol.attempt(ctx), check.set_of(names), check.set_of(optional)
  for _, name in ipairs(state[key] or {}) do
    if not is_asked[name] then
      attempt:warn(('the items that are committed were written with nil for "%s", which none of them had; to write'
        .. " them again, undo that and run the job with --next"):format(name))
    end
  end
  local awaited = those(attempt.written == 0 and names or state[key] or kind and names or {},
    function(name) return is_asked[name] and not is_optional[name] end)
  state[key] = state[key] and (awaited[1] or kind) and awaited or nil
  return setmetatable({ where = where, names = names, state = state, attempt = attempt, awaited = awaited, key = key,
    is_of_some = kind ~= nil }, Watch)
end

---@return boolean
function Watch:is_waiting()
  return self.awaited[1] ~= nil
end

---@param name string
---@param closest? string
function Watch:_doubt(name, closest)
  self.attempt:doubt("missing_field", ('%s found no field "%s", and took it for nil; %s list it in `optional`')
    :format(self.where, name, advise(closest)))
end

---@param rows rebatch.Rows
function Watch:see(rows)
  if not self.awaited[1] or #rows == 0 then
    return
  end
  local attempt, present = self.attempt, {}
  local schema = attempt:schema(rows)
  for _, column in ipairs(schema) do
    present[column.name] = true
  end
  for name, seen in pairs(#those(self.awaited, function(name) return not present[name] end) > 0
    and rows:survey(self.names) or {}) do
    present[name] = present[name] or seen.present or seen.blank
  end
  local missing = those(self.awaited, function(name) return not present[name] end)
  if missing[1] and not self.has_looked then
    local name, closest = near_miss(missing, self.names, present)
    name = name or schema[1] and not (attempt.has_processor or attempt.delivery.is_forwarded) and missing[1] or nil
    if name then
      self:_doubt(name, closest)
    end
  end
  self.awaited, self.has_looked = missing, true
  self.state[self.key] = (missing[1] or self.is_of_some) and missing or nil
end

---Call it when all items are written. A part has too few of them to tell.
function Watch:conclude()
  local attempt = self.attempt
  if self.awaited[1] and self.state[self.key] and (attempt.id == attempt.step_id or attempt.token == 0) then
    self:_doubt(self.awaited[1])
  end
end

---@param where string
---@param db rebatch.Database
---@param sql string
---@param arguments table From component.resolve_arguments.
---@param ctx rebatch.Context
---@return any[] used The keys of the arguments that the statement takes.
function spelling.check_arguments(where, db, sql, arguments, ctx)
  local names = select(2, core.statement_sink(db, sql))
  local missing = those(arguments.named and names or {}, function(name) return arguments[1][name] == nil end)
  if missing[1] then
    local name, closest = near_miss(missing, names, arguments[1])
    protocol.attempt(ctx):doubt("missing_argument", ("%s has no argument for :%s, and took it for NULL; %s give it"
      .. " as rebatch.null"):format(where, name or missing[1], advise(closest)))
  elseif arguments.is_empty and names[1] then
    errors.raise("db", ("%s: the argument for :%s is nil; check the name, or give it as rebatch.null")
      :format(where, names[1]), { fatal = true })
  end
  return arguments.named and names or check.sorted_keys(table.move(arguments, 1, arguments.n, 1, {}))
end

return spelling

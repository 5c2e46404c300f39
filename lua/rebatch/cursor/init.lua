-- The cursor of readers.sql: which rows to read, and which of those to leave out.
--
-- A pass reads the rows between two ticks, in the order of their key. It is kept in the mark's own entry, which
-- every commit therefore swaps. So of two instances only one goes on, and it knows how far the other has come.

local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local params = require "rebatch.define.params"
local protocol = require "rebatch.component.protocol"
local rules = require "rebatch.cursor.rules"
local Stamps = require "rebatch.cursor.stamps"
local targets = require "rebatch.ledger.targets"
local Window = require "rebatch.cursor.window"

---A cursor's entry in the ledger.
---@class rebatch.Mark
---@field column? string
---@field kind? rebatch.StampKind
---@field mark? string|integer The `tick`, for people.
---@field tick? integer Of the greatest stamp that was read, and was not in the future.
---@field floor? integer From this tick on, the window has the rows that were given.
---@field lag? number
---@field side? 1|2 The window's.
---@field blocks? integer
---@field part? string A hash of the part's values.
---@field source? table<string, integer?> Hashes of the reader's `database` and `args`.
---@field tables? string[] Those that the step's writers fill.
---@field pass? rebatch.Pass One that is unfinished.

---@class rebatch.Pass
---@field from? integer
---@field to? integer
---@field key string[]
---@field position rebatch.Position
---@field next rebatch.Mark What the entry becomes.
---@field by string The attempts that are at it.
---@field instance integer
---@field is_held? boolean A processor may have held rows back.
---@field is_inherited? boolean Another instance began it, so one of this instance's own follows.

---@class rebatch.Cursor
---@field options rebatch.CursorOptions
---@field ctx rebatch.Context
---@field attempt rebatch.Attempt
---@field name string The mark's key.
---@field marks rebatch.Ledger
---@field windows rebatch.Ledger
---@field entry rebatch.Mark
---@field key string[]
---@field keyset rebatch.Keyset
---@field source table<string, integer?>
---@field stamps rebatch.Stamps
---@field known table<integer, true> The digests of the rows to leave out.
---@field filling rebatch.Window
local Cursor = {}
Cursor.__index = Cursor

local DEFAULT_LAG = 300
local NO_LEDGER = { get = function() end, put = function() end }

---Tells a resumed reader whether it has the mark that it began with.
---@param options rebatch.CursorOptions
---@return table
function Cursor.identity(options)
  local scope = table.move(options.scope or {}, 1, #(options.scope or {}), 1, {})
  table.sort(scope)
  return { column = options.column, scope = scope }
end

---@param options rebatch.CursorOptions
---@param ctx rebatch.Context
---@return rebatch.Cursor
function Cursor.new(options, ctx)
  local attempt = protocol.attempt(ctx)
  local self = setmetatable({
    options = options, ctx = ctx, attempt = attempt, name = attempt.name or "", marks = NO_LEDGER, windows = NO_LEDGER,
  }, Cursor)
  if attempt.declared_params then
    rules.check_step(rules.WHERE, options, attempt.declared_params, attempt.writer)
    local ledger = "cursor:" .. attempt.step .. params.encode_scope(options.scope, ctx.params)
    self.marks, self.windows = ctx:ledger(ledger), ctx:ledger("." .. ledger)
  end
  self.entry = self.marks:get(self.name) or {}
  return self
end

---A reader that is one of several notes that the mark is its own, for this instance.
---@param source table What it reads.
function Cursor:claim_mark(source)
  local holder, hash = self.windows:get(self.name), core.hash(core.encode_state(source))
  if holder and holder.by == self.attempt.id and holder.source ~= hash then
    errors.raise("state", "readers.sql: a step has one mark, so it cannot have two cursors; give each a step or a part",
      { fatal = true })
  end
  self.windows:put(self.name, { by = self.attempt.id, source = hash })
end

---@param mark rebatch.Mark
---@return rebatch.Window
function Cursor:window_of(mark)
  return Window.new(self.windows, self.name, mark.side or 1, mark.blocks or 0)
end

---@param was string
function Cursor:refuse_change(was)
  self.stamps:refuse(("has no mark, for this step's %s; put that back, or drop the mark with `rebatch ledger JOB"
    .. " --forget %s` to read every row again"):format(was, self.name))
end

---@param old rebatch.Mark
---@param new rebatch.Mark
---@param from? integer
---@param top? integer
function Cursor:warn_of_gaps(old, new, from, top)
  local function warn(format, ...) self.attempt:warn(("the cursor " .. format):format(...)) end
  if old.floor and (not from or from < old.floor) then
    warn("%s, so some rows from before %s are given again", new.lag > old.lag
      and ("has a longer lag than the %s it had"):format(old.lag) or "has met a date with no time",
      self.stamps:show(old.floor))
  end
  for _, option in ipairs(old.tick and old.source and { "database", "args" } or {}) do
    if old.source[option] ~= new.source[option] then
      warn("keeps its mark %s, though the reader's `%s` has changed. If that gives other rows, the older ones are"
        .. " missed until you drop the mark with `rebatch ledger JOB --forget %s`", old.mark, option, self.name)
    end
  end
  if old.tick and not top and new.kind == "number" then
    warn("is at %d, but the source has no number near that. If the source was restored or renumbered, its new rows"
      .. " are missed until you drop the mark with `rebatch ledger JOB --forget %s`", old.tick, self.name)
  end
  if old.tick and old.part ~= new.part then
    warn('of "%s" had other values for its part last time; a row that moves between parts can be missed or given'
      .. " again, so keep each part to the same rows", self.name)
  end
end

---The clock is asked first, so a row that this pass misses has committed after the mark that it sets.
---@param old rebatch.Mark
---@return rebatch.Pass? # None if the source is empty.
function Cursor:plan(old)
  local stamps, lag, values = self.stamps, self.options.lag or DEFAULT_LAG, self.ctx.partition
  if not stamps.kind then
    return nil
  elseif old.kind and old.kind ~= stamps.kind then
    stamps:check_alike(old.kind)
    self:refuse_change("is a " .. old.kind)
  end
  local now = stamps.kind == "time" and stamps:clock()
  local from = old.tick and stamps:start_of_window(old.tick, math.max(lag, old.lag))
  stamps:check_from(from)
  local top = stamps:greatest(from)
  local tick = top
  if now and top and top > now then
    tick = stamps:greatest(from, now + 1)
  end
  tick = tick and old.tick and math.max(tick, old.tick) or tick or old.tick
  local new = {
    column = stamps.name, kind = stamps.kind, tick = tick, mark = tick and stamps:show(tick), lag = lag,
    floor = tick and stamps:start_of_window(tick, lag), side = 3 - (old.side or 1), blocks = 0,
    part = values and ("%x"):format(core.hash(core.encode_state(values))),
    source = self.source, tables = targets.names(protocol.staging(self.attempt.writer)),
  }
  self:warn_of_gaps(old, new, from, top)
  local to = top and top < math.maxinteger and top + 1 or not top and from or nil
  return { from = from, to = to, key = self.key, position = {}, next = new, by = "", instance = 0 }
end

---Whether the rows that a pass has given are safe with their writer, and the key still says which they were.
---@param pass rebatch.Pass
---@param is_resumed boolean
---@return boolean
function Cursor:can_go_on(pass, is_resumed)
  local is_usable = pass.next.column == self.stamps.name and pass.next.kind == (self.stamps.kind or pass.next.kind)
  for index in ipairs(pass.position.after or {}) do
    is_usable = is_usable and pass.key[index] == self.key[index]
  end
  if pass.by == self.attempt.id and pass.instance == self.ctx.instance_id then
    return is_usable and is_resumed
  elseif not pass.position.after or not self.attempt:is_unfinished(pass.instance) then
    return false
  elseif pass.is_held or not is_usable then
    self.attempt:warn(("the cursor cannot go on where the unfinished instance %d stopped, so it gives those rows"
      .. " again"):format(pass.instance))
    return false
  end
  pass.is_inherited = true
  return true
end

---@param pass? rebatch.Pass
---@return rebatch.Keyset? rows
function Cursor:narrow(pass)
  local stamps = self.stamps
  stamps.kind = pass and pass.next.kind
  return pass and self.keyset:narrow(stamps:between(pass.from, pass.to), stamps:between(pass.next.floor))
end

---@param pass? rebatch.Pass
function Cursor:take_up(pass)
  self.entry.pass = pass
  if pass then
    pass.by, pass.instance, pass.key = self.attempt.id, self.ctx.instance_id, self.key
    pass.is_held = pass.is_held or self.attempt.holds_back or nil
    self.filling = self:window_of(pass.next)
    if self.filling.blocks == 0 then
      self.filling:clear()
    end
  end
end

---Notes what the reader reads, so that a change is noticed. A part's own values have a warning of their own.
---@param location? string
---@param arguments any
function Cursor:note_source(location, arguments)
  self.source = {
    database = location and database.fingerprint(location),
    args = self.ctx.partition == nil and arguments ~= nil and core.hash(core.encode_state(arguments)) or nil,
  }
end

function Cursor:check_tables()
  local filled = self.entry.tick and self.entry.tables
  local lost = filled and targets.find_lost(self.attempt.db, protocol.staging(self.attempt.writer), function()
    local index = 0
    return function()
      index = index + 1
      return filled[index]
    end
  end)
  if lost then
    self.attempt:doubt("lost_table", targets.describe_loss(lost, "the rows from before the cursor's mark",
      "--forget " .. self.name))
  end
end

---@param keyset rebatch.Keyset The whole query's.
---@param key string[]
---@param is_resumed boolean
---@return rebatch.Keyset? rows None if there are none.
---@return rebatch.Position
function Cursor:open(keyset, key, is_resumed)
  local entry, pass = self.entry, self.entry.pass
  self.keyset, self.key, self.stamps = keyset, key, Stamps.new(keyset, self.options.column)
  if entry.column and entry.column ~= self.stamps.name then
    self:refuse_change(('is of the column "%s"'):format(entry.column))
  end
  self:check_tables()
  self.stamps:inspect()
  if not (pass and self:can_go_on(pass, is_resumed)) then
    pass = self:plan(entry)
  end
  self.known = self:window_of(entry):load()
  self:take_up(pass)
  return self:narrow(pass), pass and pass.position or {}
end

---Makes the entry what its pass has planned.
function Cursor:move_mark()
  self.filling:save()
  self:window_of(self.entry):clear()
  self.entry = self.entry.pass.next
  self.entry.blocks = self.filling.blocks
end

---Comes when a pass has no more rows. Whatever can fail comes first, so that it can be retried.
---@return rebatch.Keyset? rows Those of the next.
function Cursor:go_on()
  local ended = self.entry.pass
  if not (ended and ended.is_inherited) then
    return nil
  end
  self.stamps:inspect()
  local pass, known = self:plan(ended.next), self.filling:load()
  local rows = self:narrow(pass)
  self:move_mark()
  self.known = known
  self:take_up(pass)
  return rows
end

---@param position rebatch.Position
function Cursor:save(position)
  local pass = self.entry.pass
  if not self.keyset then -- an earlier attempt has read all
    return
  elseif pass then
    self.filling:save()
    pass.position, pass.next.blocks = position, self.filling.blocks
  end
  self.marks:put(self.name, next(self.entry) and self.entry or nil)
end

---If another instance has taken the pass over, the mark is that one's to move.
function Cursor:complete()
  local pass = self.entry.pass
  if pass and pass.by == self.attempt.id then
    self.filling = self.filling or self:window_of(pass.next)
    self:move_mark()
    self.marks:put(self.name, self.entry)
  end
end

return Cursor

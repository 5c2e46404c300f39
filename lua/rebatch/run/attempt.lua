-- What a component can learn of the attempt that it is part of, through `rebatch.attempt(ctx)`.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local Delivery = require "rebatch.run.delivery"
local errors = require "rebatch.errors"
local protocol = require "rebatch.component.protocol"
local snapshot = require "rebatch.run.snapshot"
local waiting = require "rebatch.run.waiting"

---@class rebatch.Attempt
---@field id string Hex digits that name this instance, step and part, on every attempt.
---@field step_id string The same for the step, whatever the part.
---@field token integer Higher on every attempt. It is 0 where nothing is stored, as in a dry run.
---@field taken integer How many records earlier attempts have committed or skipped.
---@field written integer How many items they have written.
---@field exhausted boolean All input was committed by an earlier attempt: touch none.
---@field accept_changed_input boolean
---@field is_preview? boolean
---@field has_committed boolean Whether this attempt has, which it first does when all is open.
---@field is_flushing boolean This `update` follows one of the single writes after a skip; no commit does.
---@field has_processor boolean
---@field on_progress? fun(progress: rebatch.Progress)
---@field has_rules? boolean The step may skip or retry.
---@field is_reshaped? boolean The items are no longer the reader's records, but groups or parts of them.
---@field workers integer How many parts of the step run at a time.
---@field in_hand? rebatch.Origin Of the item being processed, if that is not the record last read.
---@field origins table<table, rebatch.Origin> Of the items that have been traced.
---@field holds_back? boolean The processor has a `finish`.
---@field file? { path: string, name: string } The one of an inbox that this part loads.
---@field is_gathered? boolean The step's manager knows of a table that its parts share.
---@field may_be_refused? boolean Its publication can fail once all is written.
---@field instance_id? integer
---@field execution_id? integer
---@field step? string
---@field name? string "step:part" for a part.
---@field repository? rebatch.Database
---@field db? rebatch.Database
---@field declared_params? table<string, rebatch.Param> The job's.
---@field reader? rebatch.Reader The step's.
---@field reader_state? table
---@field writer? any The step's, or while it is being opened, an inner one that also gets every item.
---@field paths table<string, string> The real paths of the files that it reads or writes, and which of the two.
---@field unread_outputs table<string, string> The step that made each file of this execution that none has read.
---@field job_file? string
---@field delivery rebatch.Delivery
---@field enlisted table[]
---@field claimed table<table, boolean>
local Attempt = {}
Attempt.__index = Attempt

---@param fields table
---@return rebatch.Attempt
function Attempt.new(fields)
  local self = {
    id = "0", step_id = "0", token = 0, taken = 0, written = 0, exhausted = false, accept_changed_input = false,
    has_committed = false, is_flushing = false, has_processor = false, paths = {}, delivery = Delivery.new(),
    enlisted = {}, claimed = setmetatable({}, { __mode = "k" }), origins = setmetatable({}, { __mode = "k" }),
    workers = 1, unread_outputs = {},
  }
  for key, value in pairs(fields) do
    self[key] = value
  end
  return setmetatable(self, Attempt)
end

---As name_output in csrc/engine/attempt.c.
---@param instance_key string
---@param step string
---@param part string
---@return string
function Attempt.id_of(instance_key, step, part)
  return ("%016x"):format(core.hash(("%s\n%s\n%s"):format(instance_key, step, part)))
end

---What `ctx.source.file` is for a path. It is always the path's end.
---@param path string
---@return string
function Attempt:name_of(path)
  return self.file and self.file.path == path and self.file.name or path:match "[^/]*$"
end

---Adds to the instance's audit trail, unless it says so already. Where the repository is the step's database, that
---commits with the chunk.
---@param action string
---@param reason string
function Attempt:audit(action, reason)
  local db = self.repository
  for _, row in ipairs(db and core.history(db, "audit", self.instance_id) or {}) do
    db = (row.action ~= action or row.reason ~= reason) and db or nil
  end
  if db then
    core.transact(db, function() core.audit(db, self.execution_id, action, reason) end)
  end
end

---The fields of the step's reader, as far as it has said.
---A reshaped item's field may share no more than its name with the reader's, so that gives only the order.
---@param rows? rebatch.Rows If they are reshaped, the fields that none of them has are left out.
---@return rebatch.Column[]
function Attempt:schema(rows)
  local schema = protocol.call(self.reader, "schema") or {}
  if not self.is_reshaped then
    return schema
  elseif not rows then
    return {}
  end
  local survey, kept = rows:survey(), {}
  for _, column in ipairs(schema) do
    local seen = survey[column.name] or {}
    kept[#kept + 1] = (seen.present or seen.blank and not seen.absent) and { name = column.name, partial = true } or nil
  end
  return kept
end

---Whether an instance is running, or can be restarted.
---@param instance_id integer
---@return boolean
function Attempt:is_unfinished(instance_id)
  local instance = core.history(self.repository, "instance", instance_id)[1]
  return instance ~= nil and instance.status ~= "COMPLETED" and instance.status ~= "ABANDONED"
end

---Warns once for each step and topic, or in a strict job raises.
---@param topic string
---@param message string It names the place, and the option that settles it.
function Attempt:doubt(topic, message)
  core.doubt(self.step, topic, message)
end

---Shows how far some long work in `open` has come.
---@param activity string
---@param fraction? number
---@return boolean should_stop If so, `open` may leave that work undone, for nothing will be read.
function Attempt:report(activity, fraction)
  if self.on_progress then
    self.on_progress { step = activity, read = 0, rate = 0, fraction = fraction, is_opening = true }
  end
  return self.token > 0 and not self.has_committed and core.should_stop()
end

---Adds to the execution's warnings, even in a strict job.
---@param message string
function Attempt:warn(message)
  core.warn(('step "%s": %s'):format(self.step or "", message))
end

---Has the next commit first make a file durable, or the names in a folder. Call it in `update`.
---@param path string
function Attempt:sync(path)
  if self.token > 0 then
    core.sync_before_commit(path, self.db)
  end
end

---Has `committed` and `finish` reach a component, even through one that does not forward them. It may
---then hear each twice. It also hears `publish`, once.
---@param component table
function Attempt:enlist(component)
  self.enlisted[#self.enlisted + 1] = component
end

---Gives some items to an inner writer, under a write_key of its own.
---@param name string|integer Tells that writer from the others.
---@param writer rebatch.Writer|function
---@param items any[]
---@param ctx rebatch.Context
function Attempt:write(name, writer, items, ctx)
  local rows <close> = core.rows_of(items)
  self.delivery:forward(writer, rows, ctx, name)
end

---Notes in a component's state what made it, and says how that differs from what made it before.
---@param state table
---@param maker table Its `kind`, and the options that give the state its meaning.
---@return string? difference None if the state is new, or all is as it was.
function Attempt:claim(state, maker)
  local before = state.made_by
  state.made_by, self.claimed[state] = maker, true
  if before and before.kind ~= maker.kind then
    return ("it was %s then"):format(before.kind)
  end
  for _, options in ipairs(before and { before, maker } or {}) do
    for _, name in ipairs(check.sorted_keys(options)) do
      local was = before[name] == nil and "not set" or core.encode_item(before[name])
      if was ~= (maker[name] == nil and "not set" or core.encode_item(maker[name])) then
        return ("its `%s` was %s then"):format(name, was)
      end
    end
  end
end

---Claims a reader's state, and refuses to resume from one that another reader made.
---@param state table
---@param position any Something that it always leaves in its state.
---@param maker table As for `claim`.
function Attempt:claim_position(state, position, maker)
  local is_used, difference = next(state) ~= nil, self:claim(state, maker)
  if position == nil and (is_used or state == self.reader_state) then
    difference = difference or "it was a reader of another kind then"
  end
  if difference and self.taken > 0 and not self.exhausted then
    errors.raise("reader_not_restartable", ("%d records are committed, but %s cannot go on from there, since %s;"
      .. " put the reader back as it was, or abandon this instance"):format(self.taken, maker.kind, difference),
      { fatal = true })
  end
end

---Keeps a large value that does not change beside the state, which is written whole at each commit.
---It works in `open`, and with nil in `close`.
---@param name string
---@param value any
---@return boolean is_kept If not, put it in state.
function Attempt:keep(name, value)
  local can_keep = self.token > 0 and (value == nil or not self.has_committed)
  if can_keep then
    core.store_entry(self.db, self.id, name, value ~= nil and core.encode_state(value, name) or nil)
  end
  return can_keep
end

---@param name string
---@return any
function Attempt:kept(name)
  local text = core.load_entry(self.db, self.id, name)
  return core.decode_state(text or errors.raise("state", "a value that the step kept in rebatch_entry is gone;"
    .. " restore the database from a backup, or abandon this instance", { fatal = true }))
end

-- For a processor that holds items back, or answers for single items itself

---Where the item in hand came from, and its types, as plain data that may be kept in state.
---@return rebatch.Origin
function Attempt:origin()
  return self.in_hand or core.origin()
end

---Lets a table keep its origin wherever it turns up, in `emit` or in an inner writer.
---@param item any
---@param origin rebatch.Origin
function Attempt:trace(item, origin)
  if type(item) == "table" then
    self.origins[item] = origin
  end
  if origin.has_blob then
    core.recall_blobs(origin)
  end
end

local function do_nothing() end

---@param item any
---@return function undo Puts the item back as it is now, if the step may skip or retry.
function Attempt:remember(item)
  local copies = self.has_rules and type(item) == "table" and snapshot.take(item)
  return copies and function() snapshot.restore(copies) end or do_nothing
end

---The engine has the cause, and fails the step whether or not this reaches it.
---@param goes_on boolean
---@param ... any
---@return any
local function unless_lost(goes_on, ...)
  if not goes_on then
    errors.raise("lua", "the step has failed", { fatal = true })
  end
  return ...
end

---Applies the step's rules to a failure of the item in hand. If none covers it, the step fails.
---@param failure any
---@param calls integer How many have failed for this item.
---@return number? delay Before the next call. None if the item is to be skipped.
function Attempt:judge(failure, calls)
  return unless_lost(core.judge(failure, self.in_hand, calls))
end

---@param failure any
---@param item any
---@param origin? rebatch.Origin If it is not that of the item in hand.
function Attempt:skip(failure, item, origin)
  unless_lost(core.skip(failure, origin or self.in_hand, item))
end

---Counts an item as filtered out.
function Attempt:filter() -- luacheck: ignore 212
  core.filter()
end

---@param work function
---@return rebatch.Call
function Attempt:start(work) -- luacheck: ignore 212
  return waiting.start(work)
end

---Waits for up to so long, or until a request has news.
---@param seconds number
function Attempt:wait(seconds) -- luacheck: ignore 212
  waiting.wait(seconds)
end

---@param seconds number
function Attempt:sleep(seconds)
  local due = core.monotonic() + seconds
  repeat
    self:wait(due - core.monotonic())
  until core.monotonic() >= due
end

return Attempt

-- One version of a remote file, read at any offset. A connection that is lost goes on at its byte.
--
-- Every reply must be of the version that the first one was. Where the server cannot vouch for that, each further
-- reply starts at the top. One that does must repeat the bytes that have been given.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local stores = require "rebatch.stores"
local transfer = require "rebatch.stores.transfer"

---A reply whose body is on its way.
---@class rebatch.Flow
---@field transfer? rebatch.Transfer None if there is nothing to come.
---@field first? string What has already been taken of it.
---@field from integer The offset of its first byte. A server without ranges starts at 0.
---@field to? integer The offset at which it ends, where that is known.
---@field size? integer Of the whole file.
---@field version? string Only if any change to the file would alter it.
---@field has_ranges boolean
---@field may_be_cut? boolean Its end cannot be told from a lost connection.
---@field is_current? fun(): boolean Asked at its end, where a file can change while it is sent.

---Asks for a file from an offset. `to` and `version` are hints. It gives a flow or a failure.
---@alias rebatch.Fetch fun(path: string, from: integer, to: integer?, version: string?): rebatch.Flow?, table?

---@class rebatch.Download
---@field size? integer
---@field stamp string Without a version, it is like no other download's.
---@field private path string
---@field private fetch rebatch.Fetch
---@field package version? string
---@field package has_ranges? boolean
---@field private flow? rebatch.Flow
---@field private block string The latest bytes of the flow.
---@field private offset integer Of the block.
---@field private sum integer The CRC-32 of the flow so far, if that starts at the top.
---@field private known { length: integer, sum: integer } The same of the furthest flow.
---@field private failures integer
---@field private ended_at? integer
---@field private copy? file*
local Download = {}
Download.__index = Download

-- The first request is short, since a restart, or a look at the format, wants no more of the top.
local FIRST_BYTES, MOST_PASSED_BYTES, BLOCK_BYTES = 128 << 10, 1 << 20, 64 << 10

function Download:fail_as_changed()
  errors.raise("input_changed", ("%s was replaced or changed while it was being read; restart, which goes on if the"
    .. " part that is committed is still the same"):format(self.path), { fatal = true })
end

function Download:hang_up()
  if self.flow and self.flow.transfer then
    self.flow.transfer:close()
  end
  self.flow = nil
end

---@param failure table
function Download:recover_from(failure)
  self:hang_up()
  self.failures = self.failures + 1
  if self.stamp and (failure.status == 404 or failure.status == 412 or failure.status == 416) then
    self:fail_as_changed()
  elseif not transfer.pause_after(failure, self.failures) then
    transfer.fail("read", self.path, failure)
  end
end

---@param offset integer
function Download:connect(offset)
  self:hang_up()
  while not self.flow do
    local flow, failure = self.fetch(self.path, self.version and offset or 0, not self.stamp and FIRST_BYTES or nil,
      self.version)
    self.flow = flow or self:recover_from(assert(failure))
  end
  local flow = self.flow --[[@as rebatch.Flow]]
  if not self.stamp then
    self.size, self.version, self.has_ranges = flow.size, flow.version, flow.has_ranges
    self.stamp = transfer.stamp(assert(stores.reveal(self.path)), flow.size,
      flow.version or ("%s %s %p"):format(core.now(), core.monotonic(), self))
  elseif self.version and flow.version ~= self.version or (flow.size or self.size) ~= (self.size or flow.size) then
    self:fail_as_changed()
  end
  self.block, self.offset, self.sum = "", flow.from, 0
end

---@param bytes string They follow the block.
function Download:compare(bytes)
  local known, at = self.known, self.offset + #self.block
  local repeated = known.length - at
  if repeated > 0 and repeated <= #bytes and core.crc32(self.sum, bytes:sub(1, repeated)) ~= known.sum then
    self:fail_as_changed()
  end
  self.sum = core.crc32(self.sum, bytes)
  if repeated < #bytes then
    known.length, known.sum = at + #bytes, self.sum
  end
end

---@param flow rebatch.Flow It has given its last byte.
function Download:conclude(flow)
  local at, failure = self.offset + #self.block, flow.transfer and flow.transfer:conclude().failure
  self:hang_up()
  if flow.is_current and not flow.is_current() then
    self:fail_as_changed()
  elseif failure then
    self:recover_from(failure)
  elseif at ~= (flow.to or at) or flow.may_be_cut and at ~= self.ended_at then
    self.ended_at = math.max(at, self.ended_at or 0) -- it is the end if a second reply stops there too
    self:recover_from { kind = "unavailable", message = "the server keeps cutting its reply short" }
  elseif not flow.to or at == flow.size then
    self.size = at >= self.known.length and at or self:fail_as_changed()
  end
end

---Moves on by a block, or ends the flow. The last bytes wait for the flow's end, which may show a change.
---@param wanted integer
function Download:advance(wanted)
  local flow = self.flow --[[@as rebatch.Flow]]
  local bytes = flow.first or flow.transfer and flow.transfer:wait(true)
  flow.first = nil
  if bytes then
    local _ = flow.from == 0 and self:compare(bytes)
    self.offset, self.block = self.offset + #self.block, bytes
    self.failures = self.offset + #bytes > wanted and 0 or self.failures
  end
  local at = self.offset + #self.block
  if bytes and flow.to and (at > flow.to or at == flow.to and assert(flow.transfer):wait(true)) then
    transfer.fail("read", self.path, { kind = "io", message = "the server sends more than it announces" })
  elseif not bytes or at == flow.to then
    self:conclude(flow)
  end
end

---@param offset integer
---@return string bytes At least one, or none at the end.
function Download:read_at(offset)
  if self.copy then
    assert(self.copy:seek("set", offset))
    local bytes, problem = self.copy:read(BLOCK_BYTES)
    return bytes or problem and error(problem, 0) or ""
  end
  while offset < self.offset or offset >= self.offset + #self.block do
    local is_far = self.version and self.has_ranges and offset > self.offset + #self.block + MOST_PASSED_BYTES
    if self.size and offset >= self.size then
      return ""
    elseif not self.flow or offset < self.offset or is_far then
      self:connect(offset)
    end
    self:advance(offset)
  end
  return self.block:sub(offset - self.offset + 1)
end

---Into a file that has no name, and so outlasts no crash.
function Download:copy_whole()
  local copy, problem = io.tmpfile()
  local offset, bytes = 0, self:read_at(0)
  while copy and bytes ~= "" do
    copy, problem = copy:write(bytes)
    offset = offset + #bytes
    bytes = self:read_at(offset)
  end
  self.copy = copy or transfer.fail("copy", self.path, { kind = "io", message = "in /tmp: " .. problem })
end

function Download:close()
  self:hang_up()
  local _ <close> = self.copy
  self.copy = nil
end
Download.__close = Download.close

---A zip file is read back and forth, from its end, so without ranges it is copied.
---@param path string
---@param fetch rebatch.Fetch
---@return rebatch.Download
function Download.open(path, fetch)
  local self = setmetatable({ path = path, fetch = fetch, known = { length = 0, sum = 0 }, failures = 0 }, Download)
  local ok, err = pcall(function()
    self:connect(0)
    if not (self.version and self.has_ranges) and self:read_at(0):find "^PK[\3\5\7]" then
      self:copy_whole()
    end
  end)
  if not ok then
    self:close()
    error(err, 0)
  end
  return self
end

return Download

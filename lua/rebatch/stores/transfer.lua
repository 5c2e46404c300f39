-- Requests to a store's server: waiting, trying again, and what their failures are called.

local core = require "rebatch.core"
local curl = require "rebatch.curl"
local errors = require "rebatch.errors"

---A request. It may also have the fields of rb_transfer in csrc/http/transfer.h.
---@class rebatch.TransferRequest
---@field url string
---@field method? string GET.
---@field lines? string[] Headers, or the commands of SFTP.
---@field body? string
---@field ca_file? string
---@field most_tries? integer
---@field [string] any

---@class rebatch.TransferReply
---@field status? integer None if no whole answer came.
---@field headers table<string, string> By their names in lower case.
---@field body? string
---@field redirect? string
---@field length? integer Of the body, or of the file where only that was asked.
---@field time? integer When an SFTP server's file was written.
---@field port? integer This end's, which tells one connection from another.
---@field failure? { kind: string, message: string, retry_after: number?, code: string? }

---A request on its way.
---@class rebatch.Transfer
---@field private exchange any
local Transfer = {}
Transfer.__index = Transfer

local transfer = {}

local SILENT_SECONDS, SILENT_SECONDS_AT_A_STOP, LONGEST_DELAY = 60, 2, 60
local MOST_REPLY_BYTES = 256 << 20

---The seconds before each further try. Any progress starts them again.
transfer.delays = { 0.05, 0.5, 1, 2, 4, 8 }

---@param request rebatch.TransferRequest
---@return rebatch.Transfer
function transfer.start(request)
  return setmetatable({ exchange = curl.start(request.url, request.method or "GET", request.lines or {}, request.body,
    0, MOST_REPLY_BYTES, request.ca_file, request) }, Transfer)
end

---@param is_taking boolean Whether to return at the first bytes of the body.
---@return string? bytes None once it has ended, or has been silent for too long.
function Transfer:wait(is_taking)
  local exchange, moved, moved_at = self.exchange, nil, 0
  repeat
    local bytes = is_taking and exchange:take() or ""
    if bytes ~= "" or exchange:has_ended() then
      return bytes ~= "" and bytes or nil
    elseif exchange:moved() ~= moved then
      moved, moved_at = exchange:moved(), core.monotonic()
    end
    curl.advance(0.1)
    local silence = exchange:moved() == moved and core.monotonic() - moved_at or 0
  until silence > SILENT_SECONDS or silence > SILENT_SECONDS_AT_A_STOP and core.should_stop()
end

---What is known of the reply while its body is still coming.
---@return rebatch.TransferReply
function Transfer:glance()
  local head, length, time, port = self.exchange:facts()
  local headers = {}
  for name, value in head:gmatch "\n([^:%s]+):[ \t]*([^\r\n]*)" do
    headers[name:lower()] = value
  end
  return { status = tonumber(head:match "^%S+ (%d+)"), headers = headers, is_framed = not head:find "^HTTP/1"
    or length >= 0 or (headers["transfer-encoding"] or ""):lower():find "chunked" ~= nil,
    length = length >= 0 and length or nil, time = time >= 0 and time or nil, port = port > 0 and port or nil }
end

---@return rebatch.TransferReply
function Transfer:conclude()
  local reply = self:glance()
  reply.status = nil
  if not self.exchange:has_ended() then
    reply.failure = { kind = "unavailable", message = "the server has fallen silent" }
    return reply
  end
  local whole, failure = self.exchange:conclude()
  reply.status, reply.body, reply.redirect, reply.failure = whole.status, whole.body, whole.redirect, failure
  return reply
end

function Transfer:close()
  self.exchange:close()
end
Transfer.__close = Transfer.close

---Waits, if another try may help, one is left, and the job has not been told to stop.
---@param failure { kind: string, retry_after: number? }
---@param failures integer How many there have been in a row.
---@return boolean
function transfer.pause_after(failure, failures)
  local delay = failure.kind == "unavailable" and not core.should_stop() and transfer.delays[failures]
  if delay then
    core.sleep(math.max(delay, math.min(failure.retry_after or 0, LONGEST_DELAY)))
  end
  return delay and true or false
end

---Makes a request that may be repeated. A failure is left in the reply.
---@param request rebatch.TransferRequest
---@param review? fun(reply: rebatch.TransferReply) It may set, or reword, the failure.
---@return rebatch.TransferReply
function transfer.ask(request, review)
  local failures = 0
  while true do
    local each <close> = transfer.start(request)
    each:wait(false)
    local reply = each:conclude()
    failures = failures + 1
    if review then
      review(reply)
    end
    if failures == request.most_tries or not (reply.failure and transfer.pause_after(reply.failure, failures)) then
      return reply
    end
  end
end

---The message does not start with the path, as one does that blames a file's content.
---@param verb string Such as "read".
---@param path string
---@param failure { kind: string, message: string }
function transfer.fail(verb, path, failure)
  errors.raise(failure.kind == "unavailable" and "unavailable" or "io",
    ("cannot %s %s: %s"):format(verb, path, failure.message), { fatal = true })
end

---@param verb string
---@param path string
---@param reply rebatch.TransferReply
---@return rebatch.TransferReply
function transfer.must(verb, path, reply)
  return reply.failure and transfer.fail(verb, path, reply.failure) or reply
end

---A tag or a time tells apart only the versions at one URL, so a stamp is of both.
---@param url string
---@param size? integer
---@param version? string|integer
---@return string
function transfer.stamp(url, size, version)
  return core.sha256(("%s %s %s"):format(size, version, url)):sub(1, 32)
end

---@param text string
---@param keeps_slashes? boolean
---@return string
function transfer.escape(text, keeps_slashes)
  return (text:gsub(keeps_slashes and "[^A-Za-z0-9._~/-]" or "[^A-Za-z0-9._~-]",
    function(byte) return ("%%%02X"):format(byte:byte()) end))
end

---@param left string
---@param right string
---@return boolean # Whatever the locale.
function transfer.is_in_byte_order(left, right)
  local at = 1
  while at <= #left and left:byte(at) == right:byte(at) do
    at = at + 1
  end
  return (left:byte(at) or -1) < (right:byte(at) or -1)
end

---@param name string
---@return string? # None if the variable is empty, too.
function transfer.variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---A file that a variable names, or else its usual one below the home folder.
---@param variable string
---@param usual string
---@return string
function transfer.settings_file(variable, usual)
  return transfer.variable(variable) or ("%s/%s"):format(transfer.variable "HOME" or "", usual)
end

---@return string?
function transfer.netrc()
  local path = transfer.settings_file("NETRC", ".netrc")
  return core.file_type(path) and path
end

return transfer

-- Reading a file by HTTP, from a web server or from S3.

local curl = require "rebatch.curl"
local transfer = require "rebatch.stores.transfer"

local ranges = {}

-- A file's time has whole seconds, or pairs of them.
local SECONDS_OF_DOUBT = 2
local MOST_ERROR_BYTES = 64 << 10
-- Other encodings are known by their first bytes, or are a mislabelling such as "UTF-8".
local UNREADABLE = { br = true, deflate = true, compress = true }

---@param headers table<string, string>
---@return string? version Only if any change would alter it.
---@return number age Seconds since the file was written, by the server's clock.
function ranges.version(headers)
  local written, tag = curl.parse_date(headers["last-modified"]), headers.etag
  local age = written and (curl.parse_date(headers.date) or os.time()) - written
  return tag and tag:find '^"' and tag
    or age and age > SECONDS_OF_DOUBT and ("written %d %s"):format(written, tag) or nil, age or math.huge
end

---@param from integer
---@param to? integer
---@param version? string
---@return string[]
local function lines_for(from, to, version)
  local lines = { "Accept-Encoding: identity" }
  lines[2] = (from > 0 or to) and ("Range: bytes=%d-%s"):format(from, to and to - 1 or "") or nil
  lines[#lines + 1] = version and version:find '^"' and "If-Match: " .. version or nil
  return lines
end

---@param reply rebatch.TransferReply
---@param from integer What was asked for.
---@return rebatch.Flow?
local function flow_of(reply, from)
  local flow = { from = 0, to = reply.length, size = reply.length, version = ranges.version(reply.headers),
    has_ranges = reply.status == 206 or reply.headers["content-range"] ~= nil,
    may_be_cut = not (reply --[[@as table]]).is_framed }
  if not flow.has_ranges then
    return flow
  end
  local first, last, size = (reply.headers["content-range"] or ""):match "^bytes (%d+)%-(%d+)/(%d*)"
  flow.from, flow.size, flow.may_be_cut = math.tointeger(tonumber(first)), math.tointeger(tonumber(size)), false
  flow.to = flow.from and math.tointeger(tonumber(last) + 1)
  return flow.to and flow.size and flow.from <= from and from < flow.to and flow.to <= flow.size and flow or nil
end

---@param request_with fun(lines: string[]): rebatch.TransferRequest
---@param from integer
---@param to? integer
---@param version? string
---@return rebatch.Flow? flow
---@return rebatch.TransferReply reply Without a flow, it has a failure or a redirect.
function ranges.begin(request_with, from, to, version)
  local request = request_with(lines_for(from, to, version))
  request.is_streamed = true
  local each = transfer.start(request)
  local first = each:wait(true)
  local reply = first and each:glance() or each:conclude()
  local is_file = reply.status == 200 or reply.status == 206
  local flow = is_file and flow_of(reply, from)
  local encoding = (reply.headers["content-encoding"] or ""):lower()
  if flow and UNREADABLE[encoding] then
    each:close()
    return nil, { headers = {}, failure = { kind = "http",
      message = ("it comes with the Content-Encoding %s; have it sent plain, or as gzip or zstd"):format(encoding) } }
  elseif flow then
    flow.transfer, flow.first = each, first
    return flow, reply
  end
  local _ <close>, body = each, ""
  while first and #body < MOST_ERROR_BYTES do
    body, first = body .. first, each:wait(true)
    reply = first and reply or each:conclude()
  end
  if reply.status == 416 and from == 0 and to then -- it is empty, or its server wants a range to end within it
    return ranges.begin(request_with, 0, nil, version)
  end
  reply.body, reply.failure = body, reply.failure or not reply.redirect and { kind = "http", message = is_file
    and "the server sent another part than was asked for" or ("the server answered with status %d"):format(reply.status)
  } or nil
  if reply.failure then
    (reply.failure --[[@as table]]).status = reply.status
  end
  return nil, reply
end

return ranges

-- S3, and what speaks its protocol, as a store. A folder is the keys that start with its name.

local aws = require "rebatch.stores.aws"
local core = require "rebatch.core"
local ranges = require "rebatch.stores.ranges"
local transfer = require "rebatch.stores.transfer"
local walk = require "rebatch.stores.walk"

local s3 = {}

local PART_BYTES, MOST_PARTS = 8 << 20, 10000
local MOVED_FROM = "x-amz-meta-rebatch-moved-from"

local must = transfer.must

---@param path string
---@return string
function s3.absolute(path)
  return ("s3://%s/%s"):format(aws.split((path:gsub("/%.$", "/"))))
end

---@type rebatch.Fetch
function s3.fetch(path, from, to, version)
  local flow, reply = ranges.begin(function(lines) return aws.request(path, { lines = lines }) end, from, to, version)
  if not flow then
    aws.review(reply)
  end
  return flow, reply.failure
end

---@param path string
---@return rebatch.TransferReply? # None if there is no such object.
local function look(path)
  local reply = select(2, aws.split(path)):find "[^/]$" and aws.ask(path, { method = "HEAD" })
  return reply and reply.status ~= 404 and must("look at", path, reply) or nil
end

---@param reply rebatch.TransferReply
---@return string
local function stamp_of(reply)
  return core.sha256(("%s %s %s"):format(reply.length, reply.headers.etag, reply.headers["last-modified"])):sub(1, 32)
end

---@param path string
---@return string?, number, boolean
function s3.stat(path)
  local reply = look(path)
  if not reply then
    return nil, 0, false
  end
  local version, age = ranges.version(reply.headers)
  return stamp_of(reply), age, version ~= nil
end

---@param path string
---@return string?
function s3.kind(path)
  return path:find "/%.?$" and "folder" or look(path) and "file" or nil
end

---@param text string
---@return string
local function unescape(text)
  return (text:gsub("%+", " "):gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

---@type rebatch.Lister
local function list(folder, start)
  local bucket, above = aws.split(folder)
  local entries, query = {}, { ["list-type"] = 2, ["encoding-type"] = "url", delimiter = "/", prefix = above .. start }
  repeat
    local page = must("list", folder, aws.ask("s3://" .. bucket, { query = query })).body or ""
    local is_escaped = aws.element(page, "EncodingType") == "url"
    for group, field in pairs { Contents = "Key", CommonPrefixes = "Prefix" } do
      for entry in page:gmatch(("<%s>(.-)</%s>"):format(group, group)) do
        local key = aws.element(entry, field) or ""
        local name, slash = (is_escaped and unescape(key) or key):match("^([^/]+)(/?)$", #above + 1)
        entries[#entries + 1] = name and { name = name, is_folder = slash == "/" }
      end
    end
    local is_last, token = aws.element(page, "IsTruncated") == "false", aws.element(page, "NextContinuationToken")
    if not is_last and (not token or token == query["continuation-token"]) then
      transfer.fail("list", folder, { kind = "io", message = "the answer is no whole listing; check AWS_ENDPOINT_URL" })
    end
    query["continuation-token"] = token
  until is_last
  return entries
end

---@param pattern string
---@return string[]
function s3.glob(pattern)
  return walk(pattern, list, function(path) return look(path) ~= nil end)
end

---@param path string
---@param text string
function s3.write(path, text)
  must("write", path, aws.ask(path, { method = "PUT", body = text }))
end

---Credentials that may write need not be allowed to list.
---@param target string
function s3.check_target(target)
  local bucket, key = aws.split(target)
  if not key:find "[^/]$" then
    transfer.fail("write", target, { kind = "io", message = "it names no object; add a file's name" })
  end
  local request = aws.request("s3://" .. bucket, { query = { ["list-type"] = 2, ["max-keys"] = 1, prefix = key } })
  local reply = transfer.ask(request, aws.review)
  if not (request.is_signed and (reply.failure or {} --[[@as table]]).code == "AccessDenied") then
    must("write", target, reply)
  end
end

---Makes an object from parts, after those that `sent` lists. Nothing shows until the last request.
---@param target string
---@param size integer
---@param sent string[] The upload's id, and then the tag of each part.
---@param note fun(line: string) Adds to `sent`.
---@param part_of fun(from: integer, to: integer): rebatch.AwsCall
---@return rebatch.TransferReply # The last, or the one that failed.
local function send_parts(target, size, sent, note, part_of)
  local part_bytes, listed = math.max(PART_BYTES, size // MOST_PARTS + 1), {}
  for number = 1, (size - 1) // part_bytes + 1 do
    if not sent[number + 1] then
      local call = part_of((number - 1) * part_bytes, math.min(number * part_bytes, size))
      call.method, call.query = "PUT", { partNumber = number, uploadId = sent[1] }
      local reply = aws.ask(target, call)
      if reply.failure then
        return reply
      end
      note(aws.element(reply.body, "ETag") or reply.headers.etag)
    end
    listed[number] = ("<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>"):format(number, sent[number + 1])
  end
  return aws.ask(target, { method = "POST", query = { uploadId = sent[1] },
    body = ("<CompleteMultipartUpload>%s</CompleteMultipartUpload>"):format(table.concat(listed)) })
end

---@param target string
---@param lines? string[]
---@return string id
local function begin_parts(target, lines)
  local reply = aws.ask(target, { method = "POST", query = { uploads = "" }, body = "", lines = lines })
  local id = aws.element(must("write", target, reply).body, "UploadId")
    or transfer.fail("write", target, { kind = "io", message = "the answer is not S3's; check AWS_ENDPOINT_URL" })
  return id --[[@as string]]
end

---An upload that the server no longer knows was completed, or has expired. Sending it again is right for both, and
---for a journal that a crash has garbled.
---@param staged string
---@param target string
---@param journal rebatch.Journal
function s3.upload(staged, target, journal)
  local file <close> = assert(io.open(staged, "rb"))
  local function part_of(from, to)
    local body = file:seek("set", from) and file:read(to - from) or ""
    return { body = #body == to - from and body or error(("cannot read %s back"):format(staged), 0) }
  end
  local size, reply = assert(file:seek "end"), nil
  if size <= PART_BYTES then
    return s3.write(target, part_of(0, size).body)
  end
  for _ = 1, 2 do
    local _ = journal.lines[1] or journal:add(begin_parts(target))
    reply = send_parts(target, size, journal.lines, function(tag) journal:add(tag) end, part_of)
    if reply.failure and reply.failure.code == "InvalidPart" then
      s3.cancel(target, journal)
    elseif reply.status ~= 404 then
      break
    end
    journal:clear()
  end
  must("write", target, reply)
end

---@param target string
---@param journal { lines: string[] }
function s3.cancel(target, journal)
  local _ = journal.lines[1] and aws.ask(target, { method = "DELETE", query = { uploadId = journal.lines[1] } })
end

---@param path string
---@param source rebatch.TransferReply
---@return string
local function mark_of(path, source)
  return core.sha256(s3.absolute(path) .. stamp_of(source))
end

---A move is a copy and a deletion. The copy names its source, so that one which a crash has left is known again.
---@param target string
---@param path string
---@return boolean
function s3.is_taken(target, path)
  local there = look(target)
  local source = there and there.headers[MOVED_FROM] and look(path)
  return there ~= nil and not (source and there.headers[MOVED_FROM] == mark_of(path, source))
end

---@param path string
---@param target string
---@param source rebatch.TransferReply
---@return rebatch.TransferReply
local function copy(path, target, source)
  local kept = { ("%s: %s"):format(MOVED_FROM, mark_of(path, source)) }
  for name, value in pairs(source.headers) do
    local is_kept = name:find "^x%-amz%-meta%-" or name == "content-type" or name == "content-encoding"
    kept[#kept + 1] = is_kept and name ~= MOVED_FROM and ("%s: %s"):format(name, value) or nil
  end
  local from = "x-amz-copy-source: " .. transfer.escape(("/%s/%s"):format(aws.split(path)), true)
  local unchanged = "x-amz-copy-source-if-match: " .. source.headers.etag
  if source.length <= s3.largest_copy then
    return aws.ask(target, { method = "PUT", body = "",
      lines = { from, unchanged, "x-amz-metadata-directive: REPLACE", table.unpack(kept) } })
  end
  local sent = { begin_parts(target, kept) }
  local reply = send_parts(target, source.length, sent, function(tag) sent[#sent + 1] = tag end, function(first, to)
    return { body = "", lines = { from, unchanged, ("x-amz-copy-source-range: bytes=%d-%d"):format(first, to - 1) } }
  end)
  local _ = reply.failure and s3.cancel(target, { lines = sent })
  return reply
end

---The most bytes that one request can copy.
s3.largest_copy = 5 << 30

---@param path string
---@param target string
---@param stamp string
---@return boolean
function s3.move(path, target, stamp)
  local source = look(path)
  if not source or stamp_of(source) ~= stamp or s3.is_taken(target, path) then
    return false
  end
  local reply = copy(path, target, source)
  if not reply.failure and s3.stat(path) == stamp then
    reply = aws.ask(path, { method = "DELETE", lines = { "If-Match: " .. source.headers.etag } })
    reply = reply.status == 501 and aws.ask(path, { method = "DELETE" }) or reply -- it knows no condition there
  end
  return not (reply.status == 412 and s3.stat(path) ~= stamp) and must("move", path, reply) ~= nil
end

return s3

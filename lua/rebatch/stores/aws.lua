-- Requests to S3: where they go, and who signs them. Credentials come from variables and files, and nowhere else.

local core = require "rebatch.core"
local transfer = require "rebatch.stores.transfer"

local aws = {}

local variable, is_in_byte_order = transfer.variable, transfer.is_in_byte_order

local ADVICE = {
  InvalidAccessKeyId = "check AWS_ACCESS_KEY_ID, or the profile",
  SignatureDoesNotMatch = "check AWS_SECRET_ACCESS_KEY, or the profile",
  AuthorizationHeaderMalformed = "check AWS_REGION",
  PermanentRedirect = "check AWS_REGION",
  ExpiredToken = "renew the credentials, and restart",
  NoSuchBucket = "check the bucket's name, or create it",
  NoSuchKey = "check the URL",
}
-- For the codes whose status misleads.
local KINDS = { InternalError = "unavailable", SlowDown = "unavailable", RequestTimeout = "unavailable",
  ServiceUnavailable = "unavailable", NotImplemented = "http" }

---@param path string
---@param section string
---@param settings table<string, string> It gains those that the file has there.
local function read_section(path, section, settings)
  local file <close>, is_within = io.open(path), false
  for line in (file and file:read "a" or ""):gmatch "[^\r\n]+" do
    local title, name, value = line:match "^%s*%[%s*(.-)%s*%]", line:match "^([%w_]+)%s*=%s*(%S.-)%s*$"
    if title then
      is_within = title == section
    elseif name and is_within then
      settings[name] = value
    end
  end
end

---They are read for each request, since another program may renew them.
---@return table<string, string>
local function read_settings()
  local profile, settings = variable "AWS_PROFILE" or "default", {}
  read_section(transfer.settings_file("AWS_CONFIG_FILE", ".aws/config"),
    profile == "default" and profile or "profile " .. profile, settings)
  read_section(transfer.settings_file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), profile, settings)
  if variable "AWS_ACCESS_KEY_ID" then
    for _, name in ipairs { "aws_access_key_id", "aws_secret_access_key", "aws_session_token" } do
      settings[name] = variable(name:upper())
    end
  end
  settings.region = variable "AWS_REGION" or variable "AWS_DEFAULT_REGION" or settings.region or "us-east-1"
  settings.endpoint_url = variable "AWS_ENDPOINT_URL_S3" or variable "AWS_ENDPOINT_URL" or settings.endpoint_url
  settings.ca_bundle = variable "AWS_CA_BUNDLE" or settings.ca_bundle
  return settings
end

---@param path string
---@return string bucket
---@return string key
function aws.split(path)
  return path:match "^%w+://([^/]*)/?(.*)$"
end

---A name with a dot would not fit the certificate of a bucket's own host.
---@param bucket string
---@param settings table<string, string>
---@return string
function aws.bucket_url(bucket, settings)
  if not settings.endpoint_url and bucket:find "^[a-z0-9-]+$" then
    return ("https://%s.s3.%s.amazonaws.com"):format(bucket, settings.region)
  end
  local endpoint = settings.endpoint_url or ("https://s3.%s.amazonaws.com"):format(settings.region)
  return ("%s/%s"):format(endpoint:gsub("/+$", ""), transfer.escape(bucket))
end

---@class rebatch.AwsCall
---@field method? string
---@field query? table<string, string|integer>
---@field lines? string[]
---@field body? string

---Signature Version 4. libcurl 7.88 has it too, but puts the headers of a copy in the wrong order.
---@param method string
---@param url string Its query is sorted and escaped.
---@param headers table<string, string> By their names in lower case. It gains the signature.
---@param settings table<string, string>
local function sign(method, url, headers, settings)
  local host, place, query = url:match "^%w+://([^/]*)([^?]*)%??(.*)$"
  local time, lines = os.date "!%Y%m%dT%H%M%SZ" --[[@as string]], {}
  headers.host, headers["x-amz-date"], headers["x-amz-security-token"] = host, time, settings.aws_session_token
  local names = {}
  for name in pairs(headers) do
    names[#names + 1] = name
  end
  table.sort(names, is_in_byte_order)
  for index, name in ipairs(names) do
    lines[index] = ("%s:%s\n"):format(name, headers[name]:gsub(" +", " "))
  end
  local signed, scope = table.concat(names, ";"), ("%s/%s/s3/aws4_request"):format(time:sub(1, 8), settings.region)
  local request =
    table.concat({ method, place, query, table.concat(lines), signed, headers["x-amz-content-sha256"] }, "\n")
  local key = "AWS4" .. (settings.aws_secret_access_key or "")
  for part in scope:gmatch "[^/]+" do
    key = core.hmac_sha256(key, part)
  end
  local signature = core.hmac_sha256(key, table.concat({ "AWS4-HMAC-SHA256", time, scope, core.sha256(request) }, "\n"))
  headers.authorization = ("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s")
    :format(settings.aws_access_key_id, scope, signed, ("%02x"):rep(#signature):format(signature:byte(1, -1)))
end

---Without credentials it is not signed, as suits a public bucket.
---@param path string
---@param call rebatch.AwsCall
---@return rebatch.TransferRequest
function aws.request(path, call)
  local settings, query, bucket, key = read_settings(), {}, aws.split(path)
  for name, value in pairs(call.query or {}) do
    query[#query + 1] = ("%s=%s"):format(name, transfer.escape(tostring(value)))
  end
  table.sort(query, is_in_byte_order)
  local url = ("%s/%s%s%s"):format(aws.bucket_url(bucket, settings), transfer.escape(key, true), query[1] and "?" or "",
    table.concat(query, "&"))
  local headers, lines = { ["content-type"] = call.body and "application/octet-stream" }, {}
  for _, line in ipairs(call.lines or {}) do
    local name, value = line:match "^(.-): *(.-) *$"
    headers[name:lower()] = value ~= "" and value or nil
  end
  if not url:find "^https?://[^/@]+/" then
    transfer.fail("reach", path, { kind = "io", message = "AWS_ENDPOINT_URL must be like https://host:port" })
  elseif settings.aws_access_key_id then
    headers["x-amz-content-sha256"] = core.sha256(call.body or "")
    sign(call.method or "GET", url, headers, settings)
  end
  for name, value in pairs(headers) do
    lines[#lines + 1] = ("%s: %s"):format(name, value)
  end
  return { url = url, method = call.method, lines = lines, body = call.body, ca_file = settings.ca_bundle,
    is_literal = true, is_signed = headers.authorization ~= nil }
end

local ENTITIES = { amp = "&", lt = "<", gt = ">", quot = '"', apos = "'", ["#34"] = '"', ["#39"] = "'" }

---@param xml? string
---@param name string
---@return string? # The text of the first such element.
function aws.element(xml, name)
  local text = (xml or ""):match(("<%s>(.-)</%s>"):format(name, name))
  return text and (text:gsub("&(#?%w+);", ENTITIES))
end

---Only an error's code is shown, since the rest repeats the request. A copy can fail after its status of 200.
---@param reply rebatch.TransferReply
function aws.review(reply)
  local code = (aws.element(aws.element(reply.body, "Error"), "Code") or ""):match "^[%w.]+$"
  if not reply.status or reply.status < 300 and not code then
    return
  end
  local failure = reply.failure or { kind = "http", message = ("S3 answered with status %d"):format(reply.status) }
  local advice = ADVICE[code] or reply.status < 400 and reply.status >= 300 and ADVICE.PermanentRedirect
    or reply.status == 403 and (read_settings().aws_access_key_id and "check the credentials and their permissions"
      or "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in ~/.aws/credentials")
  reply.failure = { kind = KINDS[code] or failure.kind, code = code, status = reply.status,
    retry_after = failure.retry_after,
    message = failure.message .. (code and (" (%s)"):format(code) or "") .. (advice and "; " .. advice or "") }
end

---Whatever makes an object or a part is answered with its tag. A status of 200 may come before the work is done.
---@param reply rebatch.TransferReply
local function review_making(reply)
  aws.review(reply)
  if not (reply.failure or aws.element(reply.body, "ETag") or reply.headers.etag) then
    reply.failure =
      { kind = "unavailable", message = "the answer does not confirm it; if that lasts, check AWS_ENDPOINT_URL" }
  end
end

---@param path string
---@param call rebatch.AwsCall
---@return rebatch.TransferReply
function aws.ask(path, call)
  local is_making = call.method == "PUT" or call.method == "POST" and call.query.uploadId
  return transfer.ask(aws.request(path, call), is_making and review_making or aws.review)
end

return aws

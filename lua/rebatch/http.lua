-- rebatch.http: calls to services, through the optional module rebatch.curl.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local json = require "rebatch.json"
local text = require "rebatch.text"
local modules = require "rebatch.modules"
local waiting = require "rebatch.run.waiting"

---@class rebatch.Request
---@field url string
---@field method? string GET, or POST if there is a body.
---@field headers? table<string, string|number>
---@field body? string
---@field json? any Sent as the body.
---@field timeout? number Seconds for the whole request; 30.
---@field max_size? integer Bytes of the unpacked reply; 16 MiB.
---@field ca_file? string The authorities to trust, in place of the system's.

---@class rebatch.Reply
---@field status integer
---@field headers table<string, string> By their names in lower case.
---@field body string

local http = {}

local WHERE = "rebatch.http.request"
local OPTIONS = {
  url = "string", method = "string?", headers = "table?", body = "string?", json = "any?", timeout = "seconds?",
  max_size = "positive?", ca_file = "string?",
}
local DEFAULT_TIMEOUT, DEFAULT_MAX_SIZE, MOST_REDIRECTS = 30, 16 << 20, 10
local NOT_MODIFIED = 304
local TOKEN = "^[%w!#$%%&'*+.^_`|~-]+$"
local SENDS_BODY = { POST = true, PUT = true, PATCH = true }

-- Any other header may be a credential, as X-Api-Key is.
local HARMLESS = { accept = true, ["accept-language"] = true, ["user-agent"] = true, range = true }

local curl

local function load_curl()
  curl = modules.need("curl", "rebatch.http", "http")
  waiting.idle = curl.advance
end

---@param given? table
---@return table<string, string> # Each header's line, by its name in lower case.
local function header_lines(given)
  local lines = {}
  for name, value in pairs(given or {}) do
    if type(name) ~= "string" or not name:find(TOKEN) then
      check.fail(WHERE, '"headers" must have names as its keys, as in { Accept = "text/csv" }')
    end
    check.value(WHERE, name, value, "string|number")
    if tostring(value):find "[\0\r\n]" then
      errors.raise("http", ("the header %s holds a line end or a NUL; take that out"):format(name))
    end
    lines[name:lower()] = value == "" and name .. ";" or name .. ": " .. text.exact(value)
  end
  return lines
end

---A request on its way.
---@class rebatch.Hop
---@field url string
---@field method string
---@field lines table<string, string>
---@field body? string

---libcurl or the server takes such a part for a step within the path, however it is spelled.
---@param url string
---@return boolean
local function has_escaped_dots(url)
  local path = url:match "^[^?#]*" .. "/"
  return (path:find("/%2E/", 1, true) or path:find("/%2E%2E/", 1, true)) ~= nil
end

---@param options rebatch.Request
---@return rebatch.Hop
local function first_hop(options)
  local body, lines = options.body, header_lines(options.headers)
  if options.json ~= nil and body then
    check.fail(WHERE, 'give either "body" or "json"')
  elseif options.json ~= nil then
    body, lines["content-type"] = json.encode(options.json), lines["content-type"] or "Content-Type: application/json"
  end
  local method = (options.method or body and "POST" or "GET"):upper()
  if not method:find(TOKEN) then
    check.fail(WHERE, '"method" must be one word, such as "PUT"')
  elseif options.timeout == 0 then
    check.fail(WHERE, '"timeout" must be over 0; for none, give math.huge')
  elseif options.url:find "\0" then
    errors.raise("http", "the URL holds a NUL; pass the values in it through rebatch.http.escape")
  elseif has_escaped_dots(options.url) then
    errors.raise("http", 'a value in the URL\'s path is "." or "..", which would name another resource; filter it out')
  end
  return { url = options.url, method = method, lines = lines, body = body or SENDS_BODY[method] and "" or nil }
end

---@param head string
---@return table<string, string>
local function parse_headers(head)
  local values = {}
  for name, value in head:gsub("\r?\n[ \t]+", " "):gmatch "\n([^:%s]+):[ \t]*([^\r\n]*)" do
    name = name:lower()
    values[name] = values[name] or {}
    table.insert(values[name], value:match "^.*%S" or "")
  end
  for name, list in pairs(values) do
    values[name] = table.concat(list, ", ")
  end
  return values
end

---@param hop rebatch.Hop
---@param options rebatch.Request
---@param seconds number
---@return table # As csrc/binding/curl.c gives it.
local function ask(hop, options, seconds)
  local lines = {}
  for _, line in pairs(hop.lines) do
    lines[#lines + 1] = line
  end
  local exchange <close> = curl.start(hop.url, hop.method, lines, hop.body, math.max(seconds, 0.001),
    options.max_size or DEFAULT_MAX_SIZE, options.ca_file)
  waiting.await(exchange)
  local reply, failure = exchange:conclude(true)
  reply.headers = reply.head and parse_headers(reply.head)
  if failure then
    failure.status, failure.headers, failure.body = reply.status, reply.headers, reply.body
    errors.raise(failure.kind, failure.message, failure)
  end
  return reply
end

---@param hop rebatch.Hop
---@param reply table
local function follow(hop, reply)
  local keeps_method = reply.status == 307 or reply.status == 308
  if reply.status == 303 and hop.method ~= "HEAD" then
    hop.method, hop.body, hop.lines["content-type"] = "GET", nil, nil
  elseif hop.method ~= "GET" and hop.method ~= "HEAD" and not keeps_method or hop.body and not reply.stays then
    -- A GET in its place would pass for a write that never happened, and a body may hold credentials.
    errors.raise("http", ("%s redirects a %s with status %d, which is not followed; send it to the new address")
      :format(reply.site, hop.method, reply.status), { status = reply.status, headers = reply.headers })
  end
  for name, line in pairs(hop.lines) do
    hop.lines[name] = (reply.stays or HARMLESS[name]) and line or nil
  end
  hop.url = reply.redirect
end

---Makes a request. It raises kind "unavailable" where another try may help, and otherwise "http".
---@param options rebatch.Request
---@return rebatch.Reply
function http.request(options)
  check.options(WHERE, options, OPTIONS)
  if not curl then
    load_curl()
  end
  local hop, deadline = first_hop(options), core.monotonic() + (options.timeout or DEFAULT_TIMEOUT)
  local reply, redirects = ask(hop, options, deadline - core.monotonic()), 0
  while reply.redirect do
    if redirects == MOST_REDIRECTS then
      errors.raise("http", ("%s redirects more than %d times in a row; check the URL"):format(reply.site, redirects))
    end
    follow(hop, reply)
    reply, redirects = ask(hop, options, deadline - core.monotonic()), redirects + 1
  end
  local result = { status = reply.status, headers = reply.headers, body = reply.body }
  if reply.status // 100 ~= 2 and reply.status ~= NOT_MODIFIED then
    errors.raise("http", ("%s answered with status %d, and named no address to go to; check the URL")
      :format(reply.site, reply.status), result)
  end
  return result
end

---Spells a value so that it stays one part of a URL's path or query.
---@param value string|number|rebatch.Decimal
---@return string
function http.escape(value)
  if not core.is_decimal(value) then
    check.value("rebatch.http.escape", "value", value, "string|number")
  end
  return (value == "." or value == "..") and ("%2E"):rep(#value) or text.percent_encoded(text.exact(value))
end

return http

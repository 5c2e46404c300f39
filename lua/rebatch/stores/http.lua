-- A web server, as a store that can only be read. It has no folders to list, so a pattern is one URL.

local ranges = require "rebatch.stores.ranges"
local stores = require "rebatch.stores"
local transfer = require "rebatch.stores.transfer"

local http = {}

local MOST_REDIRECTS = 10
local ADVICE = { [401] = "; put the login in ~/.netrc", [404] = "; check the URL", [410] = "; check the URL" }

---@param path string
---@return string
function http.absolute(path)
  local site, rest = path:match "^(%w+://[^/]*)(.*)$"
  return site:lower() .. rest
end

---Each request starts at the user's URL, since where that redirects to may have expired.
---@type rebatch.Fetch
function http.fetch(path, from, to, version)
  local url = stores.reveal(path)
  if not url then
    return nil, { kind = "io", message = "its query was left out, since it may be secret; give the whole URL again" }
  end
  local function request_with(lines) return { url = url:gsub(" ", "%%20"), lines = lines, netrc = transfer.netrc() } end
  for _ = 0, MOST_REDIRECTS do
    local flow, reply = ranges.begin(request_with, from, to, version)
    if flow then
      return flow
    elseif reply.failure then
      reply.failure.message = reply.failure.message .. (ADVICE[reply.status] or "")
      return nil, reply.failure
    end
    url = reply.redirect --[[@as string]]
  end
  return nil, { kind = "http", message = ("it redirects more than %d times in a row"):format(MOST_REDIRECTS) }
end

---It asks for one byte, since a signed URL may be good for GET alone.
---@param path string
---@return string?, number, boolean
function http.stat(path)
  local failures = 0
  while true do
    local flow, failure = http.fetch(path, 0, 1)
    failures = failures + 1
    if flow then
      local _ <close> = flow.transfer
      return transfer.stamp(assert(stores.reveal(path)), flow.size, flow.version), math.huge, flow.version ~= nil
    elseif assert(failure).status == 404 or assert(failure).status == 410 then
      return nil, 0, false
    elseif not transfer.pause_after(assert(failure), failures) then
      transfer.fail("read", path, assert(failure))
    end
  end
end

---@param path string
---@return string?
function http.kind(path)
  return path:find "/%.$" and "folder" or http.stat(path) and "file" or nil
end

---@param pattern string
---@return string[]
function http.glob(pattern)
  return { http.stat(pattern) and pattern or nil }
end

return http

-- A web service on loopback, for the specs, the manual and the benchmark. It prints its URL, and ends when it has
-- been idle for five minutes.
--
--   /play/NAME?acts=429,hang   does the next act each time that NAME is asked for; after the last, answers NAME
--   /log                       "seconds NAME" for each of those requests
--   /peak                      the most answers that were waiting at once
--   /echo                      the request as it came
--   /go?status=302&to=URL      a redirect
--   /files/TRAITS/NAME         a file of the working folder, as files.lua describes
--   /products/SKU, /orders     the shop of the manual
--
-- `ms` delays any answer. `after` is the Retry-After of a failure.

local socket = require "socket"

local IDLE_SECONDS = 300

local listener = assert(socket.bind("127.0.0.1", 0, 1024))
local clients, delayed, log, plays, peak = {}, {}, {}, {}, 0

local function reply(status, body, ...)
  local lines = { ("HTTP/1.1 %d Status"):format(status), "Content-Length: " .. #body, ... }
  return table.concat(lines, "\r\n") .. "\r\n\r\n" .. body
end

-- Each route gives the bytes to send, if any, and whether to hang up then.
local routes = {}

function routes.play(name, query)
  local acts = {}
  for act in (query.acts or ""):gmatch "[^,]+" do
    acts[#acts + 1] = act
  end
  plays[name] = (plays[name] or 0) + 1
  log[#log + 1] = ("%.4f %s\n"):format(socket.gettime(), name)
  local act = acts[plays[name]]
  if act == "hang" then
    return nil
  elseif act == "cut" or act == "cut_head" or act == "drop" then
    return reply(200, name):sub(1, ({ cut = -2, cut_head = 25, drop = 0 })[act]), true
  end
  return reply(tonumber(act) or 200, name, act and query.after and "Retry-After: " .. query.after)
end

function routes.log() return reply(200, table.concat(log)) end
function routes.peak() return reply(200, tostring(peak)) end
function routes.echo(_, _, request) return reply(200, request, "X-Twice: a", "x-twice:  b ") end
function routes.go(_, query) return reply(tonumber(query.status or 302), "", "Location: " .. query.to) end
function routes.circle() return reply(302, "", "Location: /circle") end
function routes.bytes(count) return reply(200, ("x"):rep(tonumber(count))) end

function routes.raw(_, query) return query.bytes, true end

function routes.packed(count, query)
  local gzip <close> = assert(io.popen(("head -c %d /dev/zero | gzip"):format(count)))
  return reply(200, gzip:read "a":rep(query.members or 1):sub(1, -1 - (query.cut or 0)), "Content-Encoding: gzip")
end

routes.files = dofile(arg[0]:match "^(.-)[^/]*$" .. "files.lua")

local PRICES = { TEA = "3.50", CUP = "7.00", POT = "24.90" }

function routes.products(sku)
  plays[sku] = (plays[sku] or 0) + 1
  if sku == "CUP" and plays[sku] == 1 then
    return reply(503, "")
  end
  return PRICES[sku] and reply(200, ('{"sku":"%s","price":%s}'):format(sku, PRICES[sku])) or reply(404, "")
end

function routes.orders(_, query)
  local first, orders = tonumber(query.after or 0) + 1, {}
  for id = first, math.min(first + 1, 5) do
    orders[#orders + 1] = ('{"id":%d,"total":%d.50}'):format(id, id * 10)
  end
  local following = first < 4 and ('"%d"'):format(first + 1) or "null"
  return reply(200, ('{"orders":[%s],"next":%s}'):format(table.concat(orders, ","), following))
end

local function hang_up(client)
  clients[client] = nil
  client:close()
end

local function answer(client, request)
  local route, name, rest = request:match "^%S+ /([^/? ]*)/?([^? ]*)(%S*)"
  local query = {}
  for key, value in rest:gmatch "[?&]([^=]+)=([^&]*)" do
    query[key] = require("socket.url").unescape(value)
  end
  local bytes, is_last = (routes[route] or function() return reply(404, "") end)(name, query, request)
  if bytes then
    local due = socket.gettime() + tonumber(query.ms or 0) / 1000
    delayed[#delayed + 1] = { client = client, bytes = bytes, is_last = is_last, due = due }
    peak = math.max(peak, #delayed)
  end
end

local function receive(client)
  client:settimeout(0)
  local whole, problem, part = client:receive(1 << 20)
  local text = clients[client] .. (whole or part)
  local head = text:match "^.-\r\n\r\n"
  clients[client] = text
  if problem and problem ~= "timeout" then
    hang_up(client)
  elseif head and #text >= #head + tonumber(head:match "\nContent%-Length: (%d+)" or 0) then
    clients[client] = ""
    answer(client, text)
  end
end

-- Returns the seconds until the next answer is due.
local function send_what_is_due()
  local later, soonest = {}, math.huge
  for _, each in ipairs(delayed) do
    if each.due > socket.gettime() then
      later[#later + 1], soonest = each, math.min(soonest, each.due)
    else
      each.client:settimeout(5)
      if not each.client:send(each.bytes) or each.is_last then
        hang_up(each.client)
      end
    end
  end
  delayed = later
  return math.max(soonest - socket.gettime(), 0)
end

print("http://127.0.0.1:" .. select(2, listener:getsockname()))
io.stdout:flush()
listener:settimeout(0)
repeat
  local wait, watched = math.min(send_what_is_due(), IDLE_SECONDS), { listener }
  for client in pairs(clients) do
    watched[#watched + 1] = client
  end
  local ready = socket.select(watched, nil, wait)
  for _, each in ipairs(ready) do
    if each == listener then
      for client in function() return listener:accept() end do
        clients[client] = ""
      end
    else
      receive(each)
    end
  end
until #ready == 0 and wait == IDLE_SECONDS

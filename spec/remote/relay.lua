-- relay.lua PORT ACT DIRECTION BYTES: passes connections on to a port of loopback, and prints its own.
--
-- Once BYTES have gone "up" or "down" it prints "now", and does ACT once: "cut" closes that connection, and "hold"
-- passes no more of it. It prints the total of that direction whenever the last connection has closed.

local socket = require "socket"

local IDLE_SECONDS = 20

local port, act, direction, limit = arg[1], arg[2], arg[3], tonumber(arg[4])
local listener = assert(socket.bind("127.0.0.1", 0))
local peers, directions, held, total = {}, {}, {}, 0

local function say(text)
  print(text)
  io.stdout:flush()
end

local function part(one)
  local other = peers[one]
  peers[one], peers[other] = nil, nil
  one:close()
  other:close()
  local _ = next(peers) or say(total)
end

local function pass(from)
  from:settimeout(0)
  local whole, problem, some = from:receive(1 << 16)
  local bytes = whole or some
  total = total + (directions[from] == direction and #bytes or 0)
  if limit and total > limit then
    limit, held[from], problem = nil, true, act == "cut" and "cut" or problem
    say "now"
  end
  peers[from]:settimeout(10)
  if not (held[from] or peers[from]:send(bytes)) or problem and problem ~= "timeout" then
    part(from)
  end
end

say((select(2, listener:getsockname())))
repeat
  local watched = { listener }
  for each in pairs(peers) do
    watched[#watched + 1] = each
  end
  local ready = socket.select(watched, nil, IDLE_SECONDS)
  for _, each in ipairs(ready) do
    if each == listener then
      local client, server = assert(listener:accept()), assert(socket.connect("127.0.0.1", port))
      client:setoption("tcp-nodelay", true)
      server:setoption("tcp-nodelay", true)
      peers[client], peers[server], directions[client], directions[server] = server, client, "up", "down"
    elseif peers[each] then
      pass(each)
    end
  end
until #ready == 0

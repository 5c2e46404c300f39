-- A loopback proxy that fails a client at one COMMIT.
--
--   proxy.lua SERVER_PORT PORT_FILE N before|after|stall|windows
--
-- It hangs up before the Nth COMMIT reaches the server, or after that but before the answer reaches
-- the client. Or it stalls there, as a lost host would, and then makes the file "stalled".
-- With "windows" it fails no COMMIT, but spoils the setting that a server on Windows refuses.

local socket = require "socket"

local server_port, port_file, commits_left, when = arg[1], arg[2], tonumber(arg[3]), arg[4]
local listener = assert(socket.bind("127.0.0.1", 0))
local peers, doomed = {}, {}

local function hang_up(one)
  local other = peers[one]
  peers[one], peers[other] = nil, nil
  one:close()
  other:close()
end

local function relay(from)
  from:settimeout(0)
  local whole, trouble, part = from:receive(65536)
  from:settimeout(nil)
  local bytes, to = whole or part, peers[from]
  if when == "windows" then
    bytes = bytes:gsub("(client_connection_check_interval = )100", "%1-10")
  elseif bytes:find("; COMMIT\0", 1, true) or bytes:find("\3COMMIT", 1, true) then -- PostgreSQL's, or MySQL's
    commits_left = commits_left - 1
    if commits_left == 0 and when == "before" then
      return hang_up(from)
    elseif commits_left == 0 and when == "stall" then
      return assert(io.open("stalled", "w")):close()
    end
    doomed[to] = commits_left == 0
  end
  if doomed[from] or not to:send(bytes) or trouble == "closed" then
    hang_up(from)
  end
end

local announcement = assert(io.open(port_file .. ".new", "w"))
announcement:write((select(2, listener:getsockname()))):close()
os.rename(port_file .. ".new", port_file)

while true do
  local watched = { listener }
  for connection in pairs(peers) do
    watched[#watched + 1] = connection
  end
  for _, ready in ipairs((socket.select(watched, nil))) do
    if ready == listener then
      local client, server = listener:accept(), assert(socket.connect("127.0.0.1", server_port))
      client:setoption("tcp-nodelay", true)
      server:setoption("tcp-nodelay", true)
      peers[client], peers[server] = server, client
    elseif peers[ready] then
      relay(ready)
    end
  end
end

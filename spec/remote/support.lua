-- What the specs of remote files share.

local busted = require "busted"
local rebatch = require "rebatch"
local support = require "spec.support"

local remote = {}

-- A CSV file of so many rows, with about 50 bytes in each.
function remote.csv(count, word)
  local lines = { "id,text\n" }
  for id = 1, count do
    lines[id + 1] = ("%d,%s\n"):format(id, (word or "abcd"):rep(11))
  end
  return table.concat(lines)
end

-- Runs a job that writes back the rows of `reader` as text. It fails at the id `bad`, once. Returns a function that
-- makes one attempt, and gives all that is committed and the error if any.
function remote.copying(reader, bad)
  local job = rebatch.job { name = "copy", steps = {
    { name = "schema", tasklet = rebatch.tasklets.sql "CREATE TABLE seen (line)" },
    { name = "copy", chunk = 1000, reader = reader, writer = rebatch.writers.table { name = "seen" },
      processor = function(row)
        if tonumber(row.id) == bad then
          bad = nil
          error "not yet"
        end
        return { line = ("%s,%s"):format(row.id, row.text) }
      end },
  } }
  return function()
    local repo <close> = assert(rebatch.open "repo.db")
    local _, err = repo:run(job)
    return "id,text\n" .. support.run { "sqlite3", "repo.db", "SELECT line FROM seen" }.out,
      err and (err.execution and err.execution.error or err)
  end
end

-- Runs a job of one step.
function remote.run(step, options)
  local repo <close> = assert(rebatch.open "repo.db")
  step.name = "step"
  return repo:run(rebatch.job { name = "job", steps = { step } }, nil, options)
end

-- Shortens the waits between tries, in this process.
function remote.hurry()
  local delays
  busted.setup(function()
    local transfer = require "rebatch.stores.transfer"
    delays, transfer.delays = transfer.delays, { 0, 0, 0 }
  end)
  busted.teardown(function() require("rebatch.stores.transfer").delays = delays end)
end

-- Starts relay.lua before a server. Returns { port, read_line(), total_above(bytes) }, which ends with the spec or as
-- a <close> variable.
function remote.relay(port, act, direction, bytes)
  local process = support.spawn { "lua5.4", support.root .. "/spec/remote/relay.lua", port, act, direction, bytes }
  local relay = { port = process.read_line() or error(process.wait().err), read_line = process.read_line }
  function relay.total_above(least)
    local total = tonumber(assert(relay.read_line())) or 0
    return total > least and total or relay.total_above(least)
  end
  return setmetatable(relay, { __close = function()
    process.signal "KILL"
    process.wait()
  end })
end

local KINDS = {}

-- Files are put and fetched by the curl command, so that no fault of rebatch's can hide another.
function KINDS.s3(name)
  local endpoint = os.getenv "REBATCH_TEST_S3"
  assert(endpoint == os.getenv "AWS_ENDPOINT_URL" and not os.getenv "AWS_ENDPOINT_URL_S3")
  local place = { url = "s3://" .. name, port = endpoint:match "%d+$" }
  support.write("curlrc", ('user = "%s:%s"\naws-sigv4 = "aws:amz:us-east-1:s3"\nnoproxy = "*"\nsilent\nfail\n')
    :format(os.getenv "AWS_ACCESS_KEY_ID", os.getenv "AWS_SECRET_ACCESS_KEY"))
  function place.ask(rest, ...)
    local escaped = rest:find "^%?" and rest or require("rebatch.stores.transfer").escape(rest, true)
    local result = support.run { "curl", "-K", "curlrc", ("%s/%s/%s"):format(endpoint, name, escaped), ... }
    return result.status == 0 and result.out or nil
  end
  function place.put(file, text)
    assert(place.ask(file, "-X", "PUT", "--data-binary", "@" .. support.write("body", text), "-H",
      "x-amz-content-sha256: " .. require("rebatch.core").sha256(text)))
  end
  place.get = place.ask
  function place.names()
    local names = {}
    for key in place.ask "?list-type=2":gmatch "<Key>(.-)</Key>" do
      names[#names + 1] = key
    end
    return names
  end
  function place.unfinished()
    return select(2, place.ask "?uploads=":gsub("<Upload>", ""))
  end
  function place.through(relay)
    return place.url, "AWS_ENDPOINT_URL=http://127.0.0.1:" .. relay.port
  end
  assert(place.ask("", "-X", "PUT"))
  return place
end

function KINDS.sftp(name)
  local url = os.getenv "REBATCH_TEST_SFTP" .. "/" .. name
  local port, folder = url:match ":(%d+)(/.*)$"
  local place = { url = url, port = port, folder = folder }
  local hour = 0
  function place.put(file, text)
    local path = folder .. "/" .. file
    support.run { "mkdir", "-p", path:match "^.*/" }
    hour = hour + 1
    assert(require("lfs").touch(support.write(path, text), 1e9 + hour * 3600))
  end
  function place.get(file)
    return support.exists(folder .. "/" .. file) and support.read(folder .. "/" .. file) or nil
  end
  function place.names()
    local names = {}
    for file in support.run { "find", folder, "-type", "f", "-not", "-name", "*.upload", "-printf", "%P\n" }.out
      :gmatch "[^\n]+" do
      names[#names + 1] = file
    end
    table.sort(names)
    return names
  end
  function place.unfinished()
    return select(2, support.run { "find", folder, "-name", "*.upload" }.out:gsub("\n", ""))
  end
  function place.through(relay)
    support.write("known_hosts", (support.read(os.getenv "REBATCH_SSH_KNOWN_HOSTS"):gsub(":%d+", ":" .. relay.port, 1)))
    return url:gsub(":%d+/", ":" .. relay.port .. "/", 1), "REBATCH_SSH_KNOWN_HOSTS=known_hosts"
  end
  assert(require("lfs").mkdir(folder))
  return place
end

-- Calls `define(place)` in a block for each kind of server, or for those listed. Each spec has an empty `place.url`.
--   put(file, text), get(file), names()   the files there
--   unfinished()                          how many uploads are neither done nor removed
--   through(relay)                        the URL, and a setting of the environment, that lead through a relay
function remote.each(title, define, kinds)
  for _, kind in ipairs(kinds or { "s3", "sftp" }) do
    busted.describe(("%s, on #remote #%s"):format(title, kind), function()
      if not os.getenv("REBATCH_TEST_" .. kind:upper()) then
        return busted.pending "needs the servers of `make test-servers`"
      end
      local place = { kind = kind }
      support.in_scratch_folder()
      remote.hurry()
      busted.before_each(function()
        setmetatable(place, { __index = KINDS[kind](("spec-%x-%x"):format(os.time(), math.random(1 << 40))) })
      end)
      define(place)
    end)
  end
end

return remote

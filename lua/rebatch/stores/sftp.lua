-- An SFTP server, as a store. A path is absolute, or after "/~/" below the user's home folder.

local core = require "rebatch.core"
local transfer = require "rebatch.stores.transfer"
local walk = require "rebatch.stores.walk"

local sftp = {}

-- A file's time has whole seconds, or pairs of them.
local SECONDS_OF_DOUBT = 2
local KINDS = { ["-"] = "file", d = "folder" }

local must, variable = transfer.must, transfer.variable

---@param path string
---@return string site
---@return string place It starts with a slash.
local function split(path)
  local site, place = path:match "^%w+(://[^/]*)/?(.*)$"
  return "sftp" .. site, "/" .. place
end

---@return string?
local function usual_user()
  return variable "USER" or variable "LOGNAME"
end

---@param path string
---@return string
function sftp.absolute(path)
  local site, place = split(path)
  local parts, user, host = {}, site:match "^sftp://(.-)@?([^@]*)$"
  user = user ~= "" and user or usual_user()
  for part in place:gmatch "[^/]+" do
    if part == ".." and #parts > 0 and parts[#parts] ~= "~" and parts[#parts] ~= ".." then
      parts[#parts] = nil
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  return ("sftp://%s%s/%s"):format(user and user .. "@" or "", host:lower():gsub(":22$", ""), table.concat(parts, "/"))
end

---@return string?
local function find_key()
  for _, name in ipairs { "id_ed25519", "id_ecdsa", "id_rsa" } do
    local path = transfer.settings_file("REBATCH_SSH_KEY", ".ssh/" .. name)
    if core.file_type(path) then
      return path
    end
  end
end

---@param path string
---@param request table
---@return rebatch.TransferRequest
local function request_for(path, request)
  local site, place = split(path)
  local user, host = site:match "://(.*)@(.*)$"
  request.url = (host and "sftp://" .. transfer.escape(user):gsub("%%25", "%%") .. "@" .. host or site)
    .. transfer.escape(place, true)
  request.user = not user and usual_user() or nil
  request.known_hosts = transfer.settings_file("REBATCH_SSH_KNOWN_HOSTS", ".ssh/known_hosts")
  request.key_file, request.uses_agent, request.netrc = find_key(), variable "SSH_AUTH_SOCK", transfer.netrc()
  return request
end

---When a session is lost, libssh2 1.10 repeats its last refusal, such as "no such file", and libcurl takes a size
---that never came for none. So either counts only if its connection still answers.
---@param path string
---@param reply rebatch.TransferReply
---@param needs_size? boolean
---@return boolean
local function is_doubtful(path, reply, needs_size)
  if not (reply.status and (reply.failure or needs_size and not reply.length)) then
    return false
  end
  local probe = transfer.ask(request_for(split(path) .. "/", { method = "HEAD", most_tries = 1 }))
  return not (probe.time and probe.port and probe.port == reply.port)
end

---@param path string
---@param request table
---@return rebatch.TransferReply
local function ask(path, request)
  local reply = transfer.ask(request_for(path, request))
  request.is_fresh = is_doubtful(path, reply, request.method == "HEAD" and not request.lines)
  return request.is_fresh and transfer.ask(request) or reply
end

---@param verb string
---@param ... string Paths on one server.
---@return rebatch.TransferReply
local function command(verb, ...)
  local words = { verb }
  for index, path in ipairs { ... } do
    words[index + 1] = ('"%s"'):format((select(2, split(path)):gsub("^/~/", ""):gsub('["\\]', "\\%0")))
  end
  return ask(split(...) .. "/", { method = "HEAD", lines = { table.concat(words, " ") } })
end

---@param path string
---@return rebatch.TransferReply? # None if nothing is there. A folder may pass for a file.
local function look(path)
  local reply = ask(path, { method = "HEAD" })
  return reply.status ~= 404 and must("look at", path, reply) or nil
end

---@param path string
---@param size? integer
---@param time? integer
---@return string stamp
---@return number age
---@return boolean is_reliable
local function stamp_of(path, size, time)
  local age = time and os.time() - time or math.huge
  return transfer.stamp(sftp.absolute(path), size or 0, time), math.abs(age),
    time ~= nil and math.abs(age) > SECONDS_OF_DOUBT
end

---@param path string
---@return string?, number, boolean
function sftp.stat(path)
  local reply = look(path)
  if not reply then
    return nil, 0, false
  end
  return stamp_of(path, reply.length, reply.time)
end

---@param path string
---@param from integer
---@param is_fresh? boolean
---@return rebatch.Flow?, table?
local function fetch(path, from, is_fresh)
  local each = transfer.start(request_for(path, { is_streamed = true, offset = from, is_fresh = is_fresh }))
  local first = each:wait(true)
  local reply = first and each:glance() or each:conclude()
  if reply.failure then
    each:close()
    if not is_fresh and is_doubtful(path, reply) then
      return fetch(path, from, true)
    end
    (reply.failure --[[@as table]]).status = reply.status
    return nil, reply.failure
  end
  local size = from + (reply.length or 0)
  local stamp, _, is_reliable = stamp_of(path, size, reply.time)
  return { transfer = each, first = first, from = from, to = size, size = size, has_ranges = true,
    version = is_reliable and stamp or nil, is_current = function() return sftp.stat(path) == stamp end }
end

---@type rebatch.Fetch
function sftp.fetch(path, from)
  return fetch(path, from)
end

---Only a folder can be listed. Some servers fail at a file in the way that a lost connection does.
---@param path string
---@return string?
function sftp.kind(path)
  path = path:gsub("/%.?$", "")
  local listing = ask(path .. "/", { names_only = true, most_tries = 2 })
  if listing.status == 200 or listing.status == 403 and not ask(path, { method = "HEAD" }).length then
    return "folder"
  end
  return look(path) and "file" or nil
end

---The long listing tells the folders and links, but only the short one has exact names.
---@type rebatch.Lister
local function list(folder)
  local short = ask(folder, { names_only = true })
  if short.status == 404 then
    return {}
  end
  local entries, kinds = {}, {}
  for line in must("list", folder, ask(folder, {})).body:gmatch "[^\n]+" do
    kinds[line:match("^" .. ("%S+ +"):rep(7) .. "%S+ (.*)$") or ""] = KINDS[line:sub(1, 1)]
  end
  for name in must("list", folder, short).body:gmatch "[^\n]+" do
    local kind = name ~= "." and name ~= ".." and (kinds[name] or sftp.kind(folder .. name))
    entries[#entries + 1] = kind and { name = name, is_folder = kind == "folder" } or nil
  end
  return entries
end

---@param pattern string
---@return string[]
function sftp.glob(pattern)
  return walk(pattern, list, function(path) return sftp.kind(path) == "file" end)
end

---@param target string
function sftp.check_target(target)
  if sftp.kind(target:match "^.*/") ~= "folder" then
    transfer.fail("write", target, { kind = "io", message = "its folder does not exist; create it first" })
  elseif sftp.kind(target) == "folder" then
    transfer.fail("write", target, { kind = "io", message = "it is a folder; name another `path`" })
  end
end

---@param path string Of a file.
local function make_folders(path)
  local folder = path:match "^(%w+://[^/]*/.*[^/])/[^/]*$"
  if folder and not folder:find "/~$" and command("mkdir", folder).failure and not sftp.kind(folder) then
    make_folders(folder)
    local reply = command("mkdir", folder)
    local _ = sftp.kind(folder) or must("make", folder, reply)
  end
end

---@param staged string
---@param path string
local function send(staged, path)
  local file <close> = assert(io.open(staged, "rb"))
  must("write", path, ask(path, { upload = staged }))
  if ((look(path) or {}).length or 0) ~= file:seek "end" then
    transfer.fail("write", path, { kind = "io", message = "the server has not kept all of it; check its free space" })
  end
end

---@param path string
---@param text string
function sftp.write(path, text)
  local staged = os.tmpname()
  local _ <close> = setmetatable({}, { __close = function() os.remove(staged) end })
  assert(assert(assert(io.open(staged, "wb")):write(text)):close())
  make_folders(path)
  send(staged, path)
end

---@param target string
---@param journal rebatch.Journal It has the hidden names that attempts have used.
function sftp.cancel(target, journal)
  for _, name in ipairs(journal.lines) do
    command("rm", target:match "^.*/" .. name)
  end
end

---SFTP renames over no file, so an older one must go first. A rename may succeed though its answer is lost.
---@param staged string
---@param target string
---@param journal rebatch.Journal
function sftp.upload(staged, target, journal)
  sftp.cancel(target, journal)
  local name = (".rebatch-%s.upload"):format(core.sha256(staged .. core.now() .. #journal.lines):sub(1, 16))
  local hidden = target:match "^.*/" .. name
  journal:add(name)
  send(staged, hidden)
  local reply = command("rename", hidden, target)
  if reply.failure and look(hidden) and look(target) then
    reply = command("rm", target)
    local _ = look(target) and must("replace", target, reply)
    reply = command("rename", hidden, target)
  end
  if reply.failure and (look(hidden) or not look(target) or core.hash_file(target) ~= core.hash_file(staged)) then
    transfer.fail("write", target, reply.failure)
  end
end

---@param target string
---@return boolean
function sftp.is_taken(target)
  return look(target) ~= nil
end

---@param path string
---@param target string
---@return boolean
function sftp.move(path, target)
  make_folders(target)
  if look(target) then
    return false
  end
  local reply = command("rename", path, target)
  if reply.failure and look(path) and not look(target) then
    transfer.fail("move", path, reply.failure)
  end
  return not reply.failure
end

return sftp

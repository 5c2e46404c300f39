-- What most specs need: a scratch folder, files, and real processes.

local lfs = require "lfs"

local support = {}

support.root = lfs.currentdir()
support.build = os.getenv "REBATCH_BUILD" or support.root .. "/build"
support.lua = support.build .. "/bin/lua"
support.rebatch = support.build .. "/bin/rebatch"

function support.quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

-- A shell command from a list of words; a string passes as it is.
function support.command(words)
  if type(words) == "string" then
    return words
  end
  local quoted = {}
  for index, word in ipairs(words) do
    quoted[index] = support.quote(word)
  end
  return table.concat(quoted, " ")
end

function support.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

function support.write(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
  return path
end

function support.exists(path)
  return lfs.attributes(path) ~= nil
end

-- Runs a command to its end. Returns { status, out, err }; death by signal N is status 128 + N.
function support.run(words)
  local err_path = os.tmpname()
  local pipe = assert(io.popen(("{ %s\n} 2>%s </dev/null"):format(support.command(words), err_path)))
  local out = pipe:read "a"
  local _, how, status = pipe:close()
  local err = support.read(err_path)
  os.remove(err_path)
  return { status = how == "signal" and 128 + status or status, out = out, err = err }
end

-- Polls until `condition` returns a true value, and returns that.
function support.wait_for(what, condition, seconds)
  local system = require "system"
  local deadline = system.monotime() + (seconds or 30)
  repeat
    local result = condition()
    if result then
      return result
    end
    system.sleep(0.005)
  until system.monotime() > deadline
  error("timed out waiting for " .. what, 2)
end

-- Starts a command in the background. Returns { pid, signal(name), read_line(), wait() }; wait is
-- like `run`.
function support.spawn(words)
  local err_path = os.tmpname()
  local pipe = assert(io.popen(("echo $$; exec %s 2>%s </dev/null"):format(support.command(words), err_path)))
  local process = { pid = assert(math.tointeger(tonumber(pipe:read "l"))) }
  function process.signal(name)
    os.execute(("kill -%s %d"):format(name, process.pid))
  end
  function process.read_line()
    return pipe:read "l"
  end
  function process.wait()
    local out = pipe:read "a"
    local _, how, status = pipe:close()
    local err = support.read(err_path)
    os.remove(err_path)
    return { status = how == "signal" and 128 + status or status, out = out, err = err }
  end
  return process
end

-- Gives each spec of the enclosing block an empty working folder.
function support.in_scratch_folder()
  local busted = require "busted"
  local folder
  busted.before_each(function()
    folder = os.tmpname()
    os.remove(folder)
    assert(lfs.mkdir(folder))
    assert(lfs.chdir(folder))
  end)
  busted.after_each(function()
    assert(lfs.chdir(support.root))
    collectgarbage()
    os.execute(support.command { "rm", "-rf", folder })
  end)
end

-- Specs change folder, so modules must be found from any.
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(support.root, support.root, package.path)

return support

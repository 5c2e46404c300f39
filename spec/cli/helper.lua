-- Runs the `rebatch` command as a user does, through a shell or on a real pseudo-terminal.

local assert = require "luassert"
local json = require "dkjson"
local support = require "spec.support"

local cli = {}

-- Runs the command, and checks its exit status.
function cli.expect(status, ...)
  local result = support.run { "env", "-u", "REBATCH_REPO", support.rebatch, ... }
  assert.equal(status, result.status, result.out .. result.err)
  return result
end

function cli.json(status, ...)
  local words = { ... }
  words[#words + 1] = "--json"
  local value, _, problem = json.decode(cli.expect(status, table.unpack(words)).out)
  assert.is_nil(problem)
  return value
end

function cli.has(text, ...)
  for _, part in ipairs { ... } do
    assert.matches(part, text, 1, true)
  end
end

function cli.lacks(text, part)
  assert.is_nil(text:find(part, 1, true), text)
end

function cli.sql(database, statement)
  local result = support.run { "sqlite3", "-cmd", ".timeout 5000", database, statement }
  assert.equal(0, result.status, result.err)
  return (result.out:gsub("\n$", ""))
end

function cli.files()
  return support.run "find . -mindepth 1 -printf '%P\\n' | LC_ALL=C sort | xargs".out:sub(1, -2)
end

-- Writes job.lua: ten numbers into the table `numbers`, three to a chunk. At the seventh it fails
-- while the file "fail" exists, dies while "die" does, and waits while "hold" does.
function cli.write_job()
  support.write("job.lua", [[
    local rebatch = require "rebatch"
    local function exists(path) return os.rename(path, path) end
    return rebatch.job {
      name = "numbers",
      params = { tag = { type = "string", default = "a", help = "tells instances apart" } },
      steps = {
        { name = "schema", tasklet = rebatch.tasklets.sql "CREATE TABLE IF NOT EXISTS numbers(n)" },
        { name = "load", chunk = 3, start_limit = 5,
          reader = rebatch.readers.list { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 },
          processor = function(n)
            if n == 7 and exists "fail" then error(io.open "fail":read "a", 0) end
            if n == 7 and exists "die" then os.exit(9) end
            if n == 7 and exists "hold" then io.open("held", "w"):close() end
            while n == 7 and exists "hold" do require("system").sleep(0.005) end
            return { n = n }
          end,
          writer = rebatch.writers.table { name = "numbers" } },
      },
    }]])
end

-- Runs job.lua to its failure or death, and takes the cause away again.
function cli.run_until(mishap, message, ...)
  support.write(mishap, message or "")
  local result = cli.expect(mishap == "die" and 9 or 1, "run", "job.lua", ...)
  os.remove(mishap)
  return result
end

function cli.wait_until_held()
  support.wait_for("the job to reach its seventh item", function() return support.exists "held" end)
end

-- Starts a command on a terminal. Returns { type(keys), await(text), finish() -> status, screen };
-- `await` looks only past what it last found. Closing it ends the session.
function cli.on_terminal(words, columns)
  local command = ("stty rows 24 cols %d; exec %s"):format(columns or 100, support.command(words))
  support.write("screen", "")
  local keyboard = assert(io.popen("exec " .. support.command {
    "timeout", "60", "env", "--default-signal=INT", "-u", "NO_COLOR", "-u", "REBATCH_REPO", "TERM=xterm",
    "SHELL=/bin/sh", "script", "-qec", command, "/dev/null",
  } .. " >screen", "w"))
  local terminal, seen = {}, 0
  function terminal.type(keys)
    keyboard:write(keys):flush()
  end
  function terminal.await(text)
    local arrived, last = pcall(support.wait_for, text, function()
      return select(2, support.read "screen":find(text, seen + 1, true))
    end, 15)
    assert(arrived, ("%q is not on the screen:\n%s"):format(text, support.read "screen"))
    seen = last
  end
  function terminal.finish()
    local _, _, status = keyboard:close()
    return status, support.read "screen"
  end
  return setmetatable(terminal, {
    __close = function()
      os.remove "hold"
      return io.type(keyboard) == "file" and keyboard:close()
    end,
  })
end

return cli

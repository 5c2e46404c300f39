-- Results go to standard output and messages to standard error, with no secret in either.

local core = require "rebatch.core"
local errors = require "rebatch.errors"
local text = require "rebatch.text"

local output = {}

local STDOUT, STDERR = 1, 2
local COLOURS = { COMPLETED = 32, STARTED = 36, STOPPING = 33, STOPPED = 33, FAILED = 31 }

---@type { pattern: string, shown: string }[]
local stand_ins = {}
local has_printed, logs_json = false, false
local repo_option = ""

---Adds --repo to the commands that messages suggest from now on, so that they work when pasted.
---@param repo? string
function output.advise_on(repo)
  repo_option = repo and " --repo " .. text.shell_word(repo) or ""
end

---@param words string
---@return string
local function with_repo(words)
  return (words:gsub("(`rebatch %l[^`\n]*)`", function(command) return command .. repo_option .. "`" end))
end

---Shows other words for some text from now on.
---@param words string
---@param shown string
function output.rename(words, shown)
  stand_ins[#stand_ins + 1] = { pattern = words:gsub("%p", "%%%0"), shown = shown:gsub("%%", "%%%%") }
end

---Keeps a value out of all text for people from now on.
---@param secret string
function output.hide(secret)
  output.rename(text.percent_encoded(secret), "***")
  output.rename(secret, "***")
end

---@param words string
---@return string
local function without_secrets(words)
  for _, stand_in in ipairs(stand_ins) do
    words = words:gsub(stand_in.pattern, stand_in.shown)
  end
  return (words:gsub("(%a+://[^:/@%s]*):[^%s]*@", "%1:***@")
    :gsub("([?&]%a*password=)[^&%s']*", "%1***"):gsub("([?&]scram_%a+_key=)[^&%s']*", "%1***"))
end

output.masked = without_secrets

---@param descriptor integer
---@return boolean
function output.is_screen(descriptor)
  return core.is_terminal(descriptor) and os.getenv "TERM" ~= "dumb"
end

---@param words string
---@param descriptor integer
---@return string
local function for_people(words, descriptor)
  words = text.printable_lines(without_secrets(with_repo(words)))
  if not output.is_screen(descriptor) or (os.getenv "NO_COLOR" or "") ~= "" then
    return words
  end
  return (words:gsub("%f[%w_]%u+%f[^%w_]", function(word)
    return COLOURS[word] and ("\27[%dm%s\27[0m"):format(COLOURS[word], word)
  end))
end

---Writes bytes as they are. A full disk must not pass for success.
---@param bytes string
function output.write(bytes)
  has_printed = true
  local done, reason = io.stdout:write(bytes)
  if done then
    done, reason = io.stdout:flush()
  end
  if not done then
    error(errors.new("io", "cannot write to standard output: " .. reason))
  end
end

---Writes users' records: exactly to a file or pipe, and made harmless to a terminal.
---@param records string
function output.records(records)
  output.write(core.is_terminal(STDOUT) and text.printable_lines(records) or records)
end

---@param result string
function output.print(result)
  output.write(for_people(result, STDOUT) .. "\n")
end

---@param value any
function output.json(value)
  output.write(text.escape_unicode_controls(core.encode_json(value, 2)) .. "\n")
end

---Makes every message from now on a line of JSON.
function output.log_as_json()
  logs_json = true
end

---@param value any
---@return any
local function fit_for_log(value)
  if type(value) ~= "table" then
    return type(value) == "string" and text.printable_lines(without_secrets(value)) or value
  end
  local copy = {}
  for key, field in pairs(value) do
    copy[key] = fit_for_log(field)
  end
  return copy
end

---The line goes out in one write, since workers share standard error.
---@param entry table
function output.log(entry)
  entry.time, entry.message = entry.time or core.now(), entry.message and with_repo(entry.message)
  io.stderr:write(core.encode_json(fit_for_log(entry)) .. "\n")
end

---@param message string
function output.say(message)
  if logs_json then
    return output.log { level = "info", event = "message", message = message }
  end
  io.stderr:write(for_people(message, STDERR), "\n")
end

---@param message string
---@param execution? rebatch.Execution The one concerned.
function output.warn(message, execution)
  if logs_json then
    local about = execution or {}
    return output.log {
      level = "warning", event = "warning", message = message, job = about.job, execution_id = about.id,
    }
  end
  output.say("warning: " .. message)
end

---Says why the command ends badly. With --json the error is the result, unless there was one.
---@param err rebatch.Error
---@param as_json boolean?
---@param silently boolean?
function output.complain(err, as_json, silently)
  if logs_json and not silently then
    local about = err.execution or {}
    output.log {
      level = err.code == "stopped" and "warning" or "error", event = "error", code = err.code, kind = err.kind,
      message = err.message, job = about.job, execution_id = about.id,
    }
  elseif not silently then
    output.say("rebatch: " .. err.message)
  end
  if as_json and not has_printed then
    local fields = {}
    for key, value in pairs(err) do
      fields[key] = type(value) == "string" and without_secrets(value) or value
    end
    output.json(fields)
  end
end

return output

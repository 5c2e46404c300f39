-- One-step jobs and small files, for the specs of readers and writers.

local assert = require "luassert"
local busted = require "busted"
local component = require "rebatch.component"
local lfs = require "lfs"
local rebatch = require "rebatch"
local support = require "spec.support"

local files = {}

-- Gives each spec an empty folder, and `files.repo`.
function files.in_scratch_folder()
  support.in_scratch_folder()
  busted.before_each(function() files.reset() end)
  busted.after_each(function() files.repo:close() end)
end

function files.has_module(module)
  return not module or require("rebatch.modules").find(module) ~= nil
end

-- `it`, or `pending` without an optional module.
function files.it_with(module)
  return files.has_module(module) and busted.it or busted.pending
end

-- A `describe` in a scratch folder, which is pending without its optional module.
function files.describe_with(module, title, body)
  busted.describe(title, function()
    if not files.has_module(module) then
      return busted.pending(("the module rebatch.%s, which is not built"):format(module))
    end
    files.in_scratch_folder()
    body()
  end)
end

function files.reset()
  if files.repo then
    files.repo:close()
  end
  files.repo = assert(rebatch.open ":memory:")
end

function files.run(step, options)
  step.name = "copy"
  return files.repo:run(rebatch.job { name = "files", steps = { step } }, {}, options)
end

local function check_error(err, kind, ...)
  assert.equal(kind, err.kind, err.message)
  for _, words in ipairs { ... } do
    assert.matches(words, err.message, 1, true)
  end
  return err
end

-- Runs a step that must fail with this kind, and with these words in its message.
function files.fails(step, kind, ...)
  local execution, err = files.run(step)
  assert.is_nil(execution)
  return check_error(err.execution.error, kind, ...)
end

function files.items(reader)
  return (rebatch.preview(reader, math.maxinteger))
end

-- The items of a file that holds `text`.
function files.read(format, text, options)
  options = options or {}
  options.path = support.write("in." .. format, text)
  return files.items(rebatch.readers[format](options))
end

function files.refuses(format, text, options, kind, ...)
  local ok, err = pcall(files.read, format, text, options)
  assert.is_false(ok, text)
  return check_error(err, kind, ...)
end

-- The items that a step loads from a file that holds `text`, and its warnings.
function files.load(format, text, options)
  local writer, kept = files.collector()
  local reader = rebatch.readers[format](component.merge({ path = support.write("in", text) }, options or {}))
  files.reset()
  return kept, assert(files.run { reader = reader, writer = writer }).warnings
end

-- What a process with so many MiB for its data prints: the count of the items of `readers.<reader>`, or its error.
-- The sanitizers reserve more than any cap allows.
function files.read_capped(reader, mebibytes)
  local script = ([[local reader, count = require("rebatch").readers.%s, 0
    print(select(2, pcall(function()
      reader:open({}, {})
      while reader:read() do count = count + 1 end
      return count
    end)))]]):format(reader)
  local cap = os.getenv "REBATCH_SANITIZED" and "" or ("ulimit -d %d; "):format(mebibytes << 10)
  return support.run(cap .. support.command { support.lua, "-e", script }).out
end

-- A writer that keeps what is committed, and the list that it keeps it in.
function files.collector()
  local kept = {}
  return function(items) table.move(items, 1, #items, #kept + 1, kept) end, kept
end

-- A processor that fails once, on its nth call.
function files.fail_at(n, before_failing)
  local calls = 0
  return function(item)
    calls = calls + 1
    if calls == n then
      local _ = before_failing and before_failing()
      rebatch.raise("planted", "planted failure")
    end
    return item
  end
end

function files.numbered(count)
  local items = {}
  for id = 1, count do
    items[id] = { id = id, name = "né" .. id }
  end
  return items
end

function files.gzip(text)
  support.write("to-pack", text)
  return support.run("gzip -n < to-pack && rm to-pack").out
end

function files.gunzip(path)
  local result = support.run { "gzip", "-dc", path }
  assert.equal(0, result.status, result.err)
  return result.out
end

-- The contents of a folder's files by name, hidden ones too.
function files.contents(folder)
  local contents = {}
  for name in lfs.dir(folder) do
    local path = folder .. "/" .. name
    contents[name] = lfs.attributes(path, "mode") == "file" and support.read(path) or nil
  end
  return contents
end

return files

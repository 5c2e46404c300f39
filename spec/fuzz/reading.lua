-- What must hold of a reader on any bytes: it fails only with an error that names the file, and from a
-- saved position it goes on exactly as it would have.

local core = require "rebatch.core"
local errors = require "rebatch.errors"

local function is_fatal(err, path)
  assert(errors.is(err) and err.message:find(path, 1, true), err)
  return err.fatal
end

-- Returns each record's outcome as text, and the state after the first.
local function read_all(reader, path, state)
  local outcomes, saved = {}, nil
  local opened, problem = pcall(reader.open, reader, state, {})
  if not opened then
    is_fatal(problem, path)
    return outcomes
  end
  while true do
    local ok, item = pcall(reader.read, reader)
    if item == nil or not ok and is_fatal(item, path) then
      break
    end
    outcomes[#outcomes + 1] = reader:origin().line .. (ok and core.encode_json(item) or item.message)
    if not saved then
      saved = {}
      reader:update(saved)
    end
  end
  reader:close()
  return outcomes, saved
end

-- The input's length chooses among the sets of options. Without its `module`, a reader would refuse all, and pass.
return function(name, option_sets, module)
  local _ = module and require("rebatch.modules").need(module, name)
  local new = require("rebatch.readers." .. name)
  return function(bytes, path)
    local options = option_sets[#bytes % #option_sets + 1]
    options.path = path
    local whole, saved = read_all(new(options), path, {})
    -- How far a damaged stream gets before it fails depends on the size of the reads.
    if saved and not options.encoding and not bytes:find "^\x1F\x8B" then
      local rest = read_all(new(options), path, saved)
      assert(table.concat(rest, "\n") == table.concat(whole, "\n", 2), "the resumed reader differs")
    end
  end
end

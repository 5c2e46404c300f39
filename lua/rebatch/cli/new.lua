local arguments = require "rebatch.cli.arguments"
local describe = require "rebatch.history.describe"
local errors = require "rebatch.errors"
local output = require "rebatch.cli.output"

local STARTER = [[
local rebatch = require "rebatch"

return rebatch.job {
  name = "$NAME",
  strict = true, -- what may be a wrong reading is an error, not a warning

  -- The name and the parameters make an instance, which completes once.
  params = {
    count = { type = "integer", default = 1000, help = "how many numbers to square" },
  },

  steps = {
    { name = "load",
      chunk = 100, -- items to a transaction; a restart resumes after the last that committed

      -- For a file: rebatch.readers.csv { path = "input.csv" }
      reader = rebatch.readers.generator(function(state, ctx)
        for number = (state.last or 0) + 1, ctx.params.count do
          state.last = number -- state commits with each chunk
          coroutine.yield { number = number }
        end
      end),

      -- Return the item to write, or nil to filter it out.
      processor = function(item)
        item.square = item.number * item.number
        return item
      end,

      writer = rebatch.writers.table { name = "$TABLE", create = true } },
  },
}
]]

---@param path string
---@param source string
local function save(path, source)
  local file, reason = io.open(path, "w")
  if file then
    file:write(source)
    reason = select(2, file:close())
  end
  if reason then
    error(errors.new("io", "cannot write the job: " .. reason))
  end
end

---@type rebatch.cli.Command
return {
  summary = "Write a starter job, NAME.lua.",

  declare = function(command)
    command:argument("name", "The job's name, after a folder if you like."):argname "NAME"
  end,

  run = function(args)
    local stem = args.name:gsub("%.lua$", "")
    local name, path = stem:match "[^/]*$", stem .. ".lua"
    if not utf8.len(name) or not name:find "^[%w_\128-\255][%w_ .\128-\255-]*$" then
      arguments.refuse("make the name of letters, digits, '-' and '_', as in import-products, not '%s'", name)
    elseif name == "rebatch" then
      arguments.refuse "choose another name: Lua would take rebatch.lua for the library"
    elseif os.rename(path, path) then
      arguments.refuse("%s exists already, and is left as it is; choose another name", path)
    end
    -- Tables that start with "rebatch_" or "sqlite_" are reserved.
    local table_name = name:gsub("[ .-]", "_"):gsub("^rebatch_", "my_%0"):gsub("^sqlite_", "my_%0")
    save(path, (STARTER:gsub("%$(%u+)", { NAME = name, TABLE = table_name })))
    output.say(("wrote %s\nnext: %s"):format(path, describe.command(args.repo, "run", path)))
  end,
}

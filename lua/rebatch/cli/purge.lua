local arguments = require "rebatch.cli.arguments"
local output = require "rebatch.cli.output"
local text = require "rebatch.text"

---@type rebatch.cli.Command
return {
  summary = "Drop old history. Unfinished work stays, and completed work stays completed.",
  json = true,

  declare = function(command)
    command:option("--older-than", "Drop what finished more than this many days ago."):argname "DAYS":count(1)
      :convert(arguments.amount "--older-than")
  end,

  run = function(args)
    local repo <close> = arguments.repository(args)
    local dropped = assert(repo:purge { older_than_days = args.older_than })
    if args.json then
      output.json { dropped = dropped }
    else
      output.say("dropped " .. text.plural(dropped, "execution"))
    end
  end,
}

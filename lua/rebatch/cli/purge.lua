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
    command:flag("--dry-run", "Say how much would go, and drop nothing.")
  end,

  run = function(args)
    local repo <close> = arguments.repository(args)
    local dropped = assert(repo:purge { older_than_days = args.older_than, dry_run = args.dry_run })
    if args.json then
      output.json { dropped = dropped, dry_run = args.dry_run }
    else
      output.say(("%s %s from %s"):format(args.dry_run and "would drop" or "dropped", text.plural(dropped, "execution"),
        repo.location))
    end
  end,
}

local arguments = require "rebatch.cli.arguments"
local errors = require "rebatch.errors"
local interpreter = require "rebatch.run.interpreter"
local output = require "rebatch.cli.output"
local text = require "rebatch.text"

---@type rebatch.cli.Command
return {
  summary = "Start Lua's interactive interpreter, with `rebatch` and `repo` set.",

  run = function(args)
    do
      local repo <close> = arguments.repository(args, true)
      output.say(("rebatch and repo (%s) are set. Try rebatch.preview(rebatch.readers.csv { path = ... })"
        .. " or repo:query(sql)."):format(repo.location))
    end
    local words = interpreter.command 'rebatch = require "rebatch"; repo = assert(rebatch.open())'
    words[#words + 1] = "-i"
    local setting = args.repo and "REBATCH_REPO=" .. text.shell_word(args.repo) or ""
    -- While os.execute waits it ignores Ctrl-C, which thus reaches the interpreter alone.
    local done, how, number = os.execute(setting .. " exec " .. text.shell_command(words))
    if not done then
      error(errors.new("repl", ("the interpreter ended with %s %d"):format(how == "exit" and "status" or how,
        number)))
    end
  end,
}

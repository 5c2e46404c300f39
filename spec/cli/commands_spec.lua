local cli = require "spec.cli.helper"
local support = require "spec.support"

local ONCE_EACH = "SELECT count(*), count(DISTINCT n) FROM numbers"

describe("rebatch", function()
  support.in_scratch_folder()
  before_each(cli.write_job)

  describe("run", function()
    it("fails with 1, resumes with 0, and then refuses with 4", function()
      local failed = cli.run_until("fail", "no sevens")
      assert.equal("", failed.out)
      cli.has(failed.err, "no sevens", "FAILED")
      assert.equal(4, cli.json(0, "run", "job.lua").steps[1].read)
      assert.equal("10|10", cli.sql("rebatch.db", ONCE_EACH))
      assert.equal("already_complete", cli.json(4, "run", "job.lua").code)
      assert.equal("COMPLETED", cli.json(0, "run", "job.lua", "--next").status)
    end)

    it("prints the failed execution as JSON, whatever bytes its error holds", function()
      support.write("fail", "bad \255 \27")
      local execution = cli.json(1, "run", "job.lua")
      assert.same({ "FAILED", "lua" }, { execution.status, execution.error.kind })
    end)

    it("stops with 3 at a deadline", function()
      assert.equal("STOPPED", cli.json(3, "run", "job.lua", "--deadline", "0").status)
    end)

    it("says nothing with --quiet, but still warns of unfinished work, once", function()
      assert.same({ status = 0, out = "", err = "" }, cli.expect(0, "run", "job.lua", "-q"))
      cli.run_until("fail", "", "tag=b")
      assert.matches("^warning: [^\n]*\n$", cli.expect(0, "run", "job.lua", "tag=c", "-q").err)
    end)

    it("takes the repository from --repo, else from REBATCH_REPO", function()
      support.run { "env", "REBATCH_REPO=env.db", support.rebatch, "run", "job.lua", "tag=x=y" }
      support.run { "env", "REBATCH_REPO=env.db", support.rebatch, "run", "job.lua", "--repo", "my own.db" }
      assert.equal("x=y", cli.json(0, "list", "--repo", "env.db")[1].params.tag)
      assert.equal("a", cli.json(0, "list", "--repo", "my own.db")[1].params.tag)
    end)

    it("shows a sample in a dry run, and creates nothing", function()
      cli.has(cli.expect(0, "run", "job.lua", "--dry-run", "--limit", "7").out,
        "load: 7 read", "{ n = 1 }", "and 2 more", "passed over: schema")
      assert.equal("job.lua", cli.files())
    end)

    it("lists the job's parameters after --help", function()
      cli.has(cli.expect(0, "run", "job.lua", "--help").out, "--recover",
        'tells instances apart; default "a"')
    end)

    it("never prints a secret", function()
      support.write("secret.lua", [[return require("rebatch").job { name = "s",
        params = { token = { type = "string", secret = true, env = "TOKEN" } },
        steps = { { name = "call", tasklet = function(ctx) error("refused " .. ctx.params.token) end } } }]])
      for _, words in ipairs { "run secret.lua", "run secret.lua --json", "run secret.lua -h", "show 1" } do
        local result = support.run("TOKEN=s3cr3t.x " .. support.quote(support.rebatch) .. " " .. words)
        cli.has(result.out .. result.err, "call")
        cli.lacks(result.out .. result.err, "s3cr3t")
      end
    end)
  end)

  it("answers each mistake with 2 and a message, without a traceback", function()
    support.write("broken.lua", "return {")
    support.write("notes.txt", ("not a database\n"):rep(100))
    for words, message in pairs {
      ["rnu"] = "Did you mean 'run'",
      ["run"] = "missing argument",
      ["run absent.lua"] = "absent.lua",
      ["run broken.lua"] = "broken.lua:1",
      ["run job.lua tga=1"] = 'did you mean "tag"',
      ["run job.lua tag"] = "name=value",
      ["run job.lua tag=1 tag=2"] = "given twice",
      ["run job.lua --limit 3"] = "--dry-run",
      ["run job.lua --deadline soon"] = "--deadline must be a number",
      ["run job.lua --sbatch=--time=1"] = "--launcher slurm",
      ["run job.lua --repo notes.txt"] = "notes.txt",
      ["show 99"] = "99",
      ["show 99999999999999999999"] = "whole number",
      ["rejects 1 --raw --csv"] = "together",
      ["worker job.lua 1 load"] = "--part NAME or --index N",
      ["purge"] = "--older-than",
      ["show postgresql://ann:hunter2@db/shop"] = "postgresql://ann:***@db/shop",
    } do
      local result = support.run(support.quote(support.rebatch) .. " " .. words)
      assert.equal(2, result.status, words .. ": " .. result.err)
      cli.has(result.err, message)
      cli.lacks(result.err, "traceback")
    end
  end)

  it("creates nothing but to run new work", function()
    assert.equal("[]\n", cli.expect(0, "list", "--json").out)
    cli.expect(0, "report")
    cli.expect(0, "metrics")
    cli.expect(0, "purge", "--older-than", "1")
    for _, command in ipairs { "show", "rejects", "stop", "recover", "abandon" } do
      cli.expect(2, command, "1")
    end
    cli.expect(2, "restart", "job.lua", "1")
    assert.equal("job.lua", cli.files())
  end)

  it("fails when its output cannot be written", function()
    local result = support.run(support.quote(support.rebatch) .. " report >/dev/full")
    assert.equal(1, result.status)
    cli.has(result.err, "cannot write to standard output")
  end)

  it("restarts an execution with its own parameters", function()
    cli.run_until("fail", "", "tag=b")
    assert.equal("b", cli.json(0, "restart", "job.lua", "1").params.tag)
  end)

  it("refuses an abandoned instance with 7, and shows who gave it up", function()
    cli.run_until "fail"
    cli.has(cli.expect(0, "abandon", "1", "--reason", "wrong file").err, "ABANDONED")
    cli.expect(7, "run", "job.lua")
    cli.has(cli.expect(0, "show", "1").out, "abandon", "reason: wrong file")
  end)

  it("shows all about a dead worker, and commands that do recover and resume it", function()
    cli.run_until("die", "", "--repo", "it's.db")
    cli.expect(6, "run", "job.lua", "--repo", "it's.db")
    cli.has(cli.expect(0, "list", "--repo", "it's.db").out, "STARTED (orphaned)")
    local screen = cli.expect(0, "show", "1", "--repo", "it's.db").out
    cli.has(screen, "dead", "1 (4 left)", "Committed state")
    assert.matches("schema[^\n]*pass over\n +load +6 +6 [^\n]*resume", screen)
    local result = support.run(("PATH=%s/bin:$PATH; set -e\n%s"):format(support.quote(support.build),
      screen:match "\nNext\n(.*)"))
    assert.equal(0, result.status, result.err)
    assert.equal("10|10", cli.sql("it's.db", ONCE_EACH))
    cli.has(cli.expect(0, "show", "2", "--repo", "it's.db").out, "FAILED (recovered)", "proof: ")
  end)

  it("recovers and resumes in one go with --recover", function()
    cli.run_until "die"
    cli.expect(0, "run", "job.lua", "--recover")
    assert.equal("10|10", cli.sql("rebatch.db", ONCE_EACH))
  end)

  it("shows a live worker's progress, refuses to disturb it with 5, and stops it", function()
    support.write("hold", "")
    finally(function() os.remove "hold" end)
    local worker = support.spawn { support.rebatch, "run", "job.lua" }
    cli.wait_until_held()
    cli.has(cli.expect(0, "list").out, "STARTED (load 60%)")
    cli.has(cli.expect(0, "show", "1").out, ("pid %d"):format(worker.pid), "alive", "rebatch stop 1 --wait")
    cli.expect(5, "run", "job.lua")
    cli.expect(5, "recover", "1")
    assert.equal("STOPPING", cli.json(0, "stop", "1").status)
    local waiter = support.spawn { support.rebatch, "stop", "1", "--wait" }
    os.remove "hold"
    cli.has(waiter.wait().err, "is STOPPED")
    assert.equal(3, worker.wait().status)
    assert.equal("9|9", cli.sql("rebatch.db", ONCE_EACH))
  end)

  it("fits many parts on a screen, the failed one among them", function()
    support.write("parts.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "parts", steps = { { name = "each",
        partition = function() local parts = {}; for n = 1, 40 do parts[n] = { n = n } end; return parts end,
        reader = rebatch.readers.list { "item" },
        writer = function(_, ctx) assert(ctx.partition.n ~= 39, "unlucky") end } } }]])
    assert.matches("each:39 +FAILED[^\n]*\n  and 11 more\n", cli.expect(1, "run", "parts.lua").err)
    assert.matches("each:39 [^\n]*resume\n  and 11 more\n", cli.expect(0, "show", "1").out)
    assert.matches(" 39 +39\n$", cli.expect(0, "list").out)
  end)

  it("lists by job and status, and says when there is more", function()
    cli.run_until "fail"
    cli.expect(0, "run", "job.lua")
    assert.equal(1, cli.json(0, "list", "numbers", "--status", "FAILED")[1].id)
    assert.same({}, cli.json(0, "list", "letters"))
    local result = cli.expect(0, "list", "--limit", "1")
    assert.matches("^ID[^\n]*\n +2 +numbers +COMPLETED[^\n]*tag=a\n$", result.out)
    cli.has(result.err, "older ones")
  end)

  it("shows the execution as JSON, with what is known of its instance", function()
    cli.run_until "fail"
    local shown = cli.json(0, "show", "1")
    assert.same({ 1, "FAILED", "restart" }, { shown.id, shown.status, shown.instance.next_action })
  end)

  it("escapes the control characters in users' text", function()
    local nasty = "\27[2J\r\u{9B}\u{202E}"
    local printed = cli.run_until("fail", nasty, "tag=" .. nasty:gsub("\r", "")).err
    cli.expect(0, "abandon", "1", "--reason", nasty)
    printed = printed .. cli.expect(0, "show", "1").out .. cli.expect(0, "list").out
    cli.has(printed, [[\x1B[2J\r\u009B\u202E]])
    printed = printed .. cli.expect(0, "show", "1", "--json").out
    for _, control in ipairs { "\27", "\r", "\u{9B}", "\u{202E}" } do
      cli.lacks(printed, control)
    end
  end)

  it("purges finished history, keeps the rest, and still refuses completed work", function()
    cli.expect(0, "run", "job.lua", "tag=old")
    cli.expect(0, "run", "job.lua", "tag=newest")
    cli.run_until("fail", "", "tag=unfinished")
    assert.same({ dropped = 0 }, cli.json(0, "purge", "--older-than", "1"))
    assert.same({ dropped = 1 }, cli.json(0, "purge", "--older-than", "0"))
    cli.expect(4, "run", "job.lua", "tag=old")
    cli.expect(0, "run", "job.lua", "tag=unfinished")
  end)

  it("writes a starter job that runs, and never over another file", function()
    cli.expect(0, "new", "my-squares")
    cli.expect(0, "run", "my-squares.lua", "count=4")
    assert.equal("30", cli.sql("rebatch.db", "SELECT sum(square) FROM my_squares"))
    local before = support.read "job.lua"
    cli.expect(2, "new", "job")
    assert.equal(before, support.read "job.lua")
    cli.expect(2, "new", 'a"b')
    cli.has(cli.expect(1, "new", "absent/job").err, "absent/job.lua")
  end)

  it("prints a completion script that bash can use", function()
    support.write("completion", cli.expect(0, "completion", "bash").out)
    assert.equal("--recover\n", support.run { "bash", "-c",
      ". ./completion; COMP_WORDS=(rebatch run --rec); COMP_CWORD=2; _rebatch; echo $COMPREPLY" }.out)
  end)

  it("has every command and option in the reference", function()
    local function read(name) return support.read(("%s/docs/reference/%s.md"):format(support.root, name)) end
    local commands, OWN_PAGE = 0, { load = "load", export = "load" }
    for command in cli.expect(0, "--help").out:match "Commands:(.-)\n\n":gmatch "\n   (%l+)" do
      commands = commands + 1
      cli.has(read "commands", "rebatch " .. command)
      for option in cli.expect(0, command, "--help").out:gmatch "%s(%-%-%l[%l-]+)" do
        cli.has(read "commands" .. read(OWN_PAGE[command] or "commands"), option)
      end
    end
    assert.is_true(commands > 10)
  end)
end)

local core = require "rebatch.core"
local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

describe("pinned input", function()
  files.in_scratch_folder()

  local step, kept

  -- Commits the first two records of `text`, and fails on the third.
  local function interrupt(text, format)
    local writer
    writer, kept = files.collector()
    local reader = rebatch.readers[format or "lines"] { path = support.write("in", text) }
    step = { chunk = 2, reader = reader, processor = files.fail_at(3), writer = writer }
    return files.run(step)
  end

  local function saved()
    return files.repo:inspect(files.repo:executions({})[1].id).steps[1].state.reader
  end

  it("shows an operator where it stands", function()
    interrupt "12345\n678\r\nc\n"
    local state = saved()
    assert.same({ "in", 11, 3, 2 }, { state.path, state.offset, state.line, state.records })
    assert.equal(string.unpack("<I4", files.gzip "12345\n678\r\n", -8), state.checksum)
  end)

  it("lets later lines be mended or added, and the file be packed", function()
    interrupt "a\nb\nc\n"
    support.write("in", files.gzip "a\nb\nC\nd\n")
    assert(files.run(step))
    assert.same({ "a", "b", "C", "d" }, kept)
  end)

  it("refuses a change before the checkpoint, even of the same size, and names the ways out", function()
    interrupt "a\nb\nc\n"
    for _, text in ipairs { "a\nB\nc\n", "a\n", "", "x\na\nb\nc\n" } do
      support.write("in", text)
      files.fails(step, "input_changed", "in has changed before line 3", "--accept-changed-input", "abandon")
    end
    assert.same({ "a", "b" }, kept)
  end)

  it("resumes by record count when the change is accepted, but not in a file that is too short", function()
    interrupt('n,m\n1,"a\nb"\n2,b\n3,c\n', "csv")
    support.write("in", "m;n\na;1\n")
    assert.equal("input_changed", select(2, files.run(step, { accept_changed_input = true })).execution.error.kind)
    support.write("in", "m;n\na;1\n\nbad\nc;3\n")
    assert(files.run(step, { accept_changed_input = true }))
    assert.same({ { n = "1", m = "a\nb" }, { n = "2", m = "b" }, { n = "3", m = "c" } }, kept)
  end)

  it("pins nothing before a record is committed", function()
    local writer, rows = files.collector()
    step = { reader = rebatch.readers.csv { path = support.write("in", "a\n1,2\n") }, writer = writer }
    files.fails(step, "parse")
    support.write("in", "a,b\n1,2\n")
    assert(files.run(step))
    assert.same({ { a = "1", b = "2" } }, rows)
  end)

  it("tells a last line that was ended from one that grew", function()
    local function resume(before, after)
      local reader, state = rebatch.readers.lines { path = support.write("in", before) }, {}
      reader:open(state, {})
      reader:read()
      reader:update(state)
      support.write("in", after)
      local ok, err = pcall(reader.open, reader, state, {})
      return ok and reader:read() .. reader:origin().line or err.kind
    end
    assert.equal("b2", resume("a", "a\r\nb\n"))
    assert.equal("b2", resume("a\r", "a\r\nb\n"))
    assert.equal("input_changed", resume("a", "ab\nc\n"))
  end)

  it("counts each skipped line once, and keeps line numbers, across restarts", function()
    support.write("in", 'n,m\n1,"a\r\nb"\nbad\n2,"c\rd"\n3,e\nbad\n4,f\n')
    local writer, rows = files.collector()
    step = { chunk = 1, reader = rebatch.readers.csv { path = "in" }, processor = files.fail_at(3), writer = writer,
      skip = { on = { "parse" }, limit = 2 } }
    files.fails(step, "planted")
    local rejects = files.repo:rejects(assert(files.run(step)).id)
    assert.same({ 4, 2, 4, 8 }, { #rows, #rejects, rejects[1].line, rejects[2].line })
  end)

  it("resumes an untouched file without reading what is behind", function()
    local function bytes_read()
      return tonumber(support.read("/proc/self/io"):match "rchar: (%d+)")
    end
    local reader = rebatch.readers.lines { path = support.write("in", ("x"):rep(1999):rep(2000, "\n") .. "\nend") }
    local state = {}
    support.wait_for("the file to settle", function()
      reader:open(state, {})
      return state.stamp
    end)
    for _ = 1, 2000 do
      reader:read()
    end
    reader:update(state)
    local before = bytes_read()
    reader:open(state, {})
    assert.same({ "end", 2001 }, { reader:read(), reader:origin().line })
    assert.is_true(bytes_read() - before < 200000)
  end)

  describe("that changes during the run", function()
    local TEXT = (("x"):rep(99) .. "\n"):rep(3000)

    local function run_while(change)
      local reader = rebatch.readers.lines { path = support.write("in", TEXT) }
      local changed = false
      return files.run { reader = reader, skip = { on = function() return true end, limit = 9 }, writer = function()
        changed = changed or change() or true
      end }
    end

    for what, text in pairs { shrinks = TEXT:sub(1, 500), ["is rewritten"] = TEXT:upper() .. "more\n" } do
      it("fails if it " .. what, function()
        local _, err = run_while(function() support.write("in", text) end)
        assert.equal("input_changed", err.execution.error.kind)
      end)
    end

    it("may grow", function()
      local execution = assert(run_while(function() io.open("in", "a"):write("more\n"):close() end))
      assert.equal(3001, execution.steps[1].read)
    end)
  end)

  it("is read from a pipe, which says that it cannot resume", function()
    support.write("job.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "pipe", steps = { { name = "copy", chunk = 1,
        reader = rebatch.readers.jsonl { path = "/dev/stdin" }, writer = rebatch.writers.lines { path = "out" } } } }]])
    local function run(lines, option)
      local command = support.command { support.rebatch, "run", "job.lua", option }
      return support.run(("printf '%s' | %s"):format(lines, command))
    end
    assert.equal(1, run("1\\n2\\n{\\n").status)
    assert.matches("is a pipe, so it cannot resume", run("1\\n2\\n3\\n").err, 1, true)
    assert.equal(0, run("1\\n2\\n3\\n", "--accept-changed-input").status)
    assert.equal("1\n2\n3\n", support.read "out")
  end)

  it("is not touched again once all of it is committed", function()
    local footer = files.fail_at(1)
    step = { reader = rebatch.readers.lines { path = support.write("in", "a\n") },
      writer = rebatch.writers.lines { path = "out", footer = function() return footer "end" end } }
    files.fails(step, "planted")
    assert.is_nil(core.file_type "out")
    os.remove "in"
    assert(files.run(step))
    assert.equal("a\nend\n", support.read "out")
  end)
end)

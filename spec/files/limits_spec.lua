local files = require "spec.files.support"
local support = require "spec.support"

describe("input past a limit", function()
  files.in_scratch_folder()

  -- The sanitizers reserve more address space than any cap allows.
  local CAP = os.getenv "REBATCH_SANITIZED" and "" or "ulimit -v 262144;"

  -- Reads what a shell command prints, in a process with 256 MiB.
  local function refusal(feed, reader)
    local script = ([[local rebatch = require "rebatch"
      local _, err = pcall(rebatch.preview, rebatch.readers.%s)
      print(err.kind, err.message)]]):format(reader:gsub("{", '{ path = "/dev/stdin", ', 1))
    return support.run(("{ %s; } | { %s %s; }"):format(feed, CAP, support.command { support.lua, "-e", script })).out
  end

  local ENDLESS = "tr '\\0' x < /dev/zero"

  for _, reader in ipairs { "csv {}", "jsonl {}", "lines {}", "fixed { columns = { a = { 1, 2 } } }" } do
    it("is refused as an endless line, by readers." .. reader:match "%a+", function()
      assert.matches("^parse\t.*line 2: .*16777216 bytes.*`max_record_bytes`", refusal("echo 1; " .. ENDLESS, reader))
    end)
  end

  it("is refused as an endless header, an endless quote, and a gzip bomb", function()
    assert.matches("^parse\t.*line 1: .*`max_record_bytes`", refusal(ENDLESS, 'csv { columns = { "a" } }'))
    assert.matches("^parse\t.*line 2: .*never closes", refusal("echo a; printf '\"'; yes", "csv {}"))
    assert.matches("^parse\t.*`max_record_bytes`", refusal(ENDLESS .. " | gzip -1", "lines {}"))
  end)

  it("is refused as more than 10,000 columns", function()
    local wide = "seq -s ';' 10001"
    assert.matches("^parse\t.*line 1: .*10000 columns", refusal(wide, "csv {}"))
    assert.matches("^parse\t.*line 1: .*10000 columns", refusal(wide, 'csv { columns = { "7" } }'))
    assert.matches("^parse\t.*line 2: .*10000 columns", refusal("echo 'a;b'; " .. wide, "csv {}"))
    assert.matches("^parse\t.*line 3: .*10000 columns", refusal("echo a,b; echo 1,2; tr '\\0' , < /dev/zero", "csv {}"))
    assert.equal("x", files.read("csv", ("a,"):rep(9999) .. "a\n" .. ("x,"):rep(9999) .. "x")[1].a_10000)
  end)

  it("is refused as JSON nested more than 200 deep", function()
    assert.matches("^parse\t.*200 deep", refusal("head -c 9000000 /dev/zero | tr '\\0' '['", "jsonl {}"))
    files.refuses("jsonl", ("["):rep(201) .. ("]"):rep(201), {}, "parse", "200 deep")
    assert.equal(2, #files.read("jsonl", ("["):rep(200) .. ("]"):rep(200) .. '\n"\\"' .. ("["):rep(300) .. '"'))
  end)

  it("is refused as an endless value or endless nesting in JSON, within its array or outside", function()
    local BRACKETS = "tr '\\0' '[' < /dev/zero"
    assert.matches("^parse\t.*after record 1.*`max_record_bytes`", refusal("printf '[1,\"'; " .. ENDLESS, "json {}"))
    assert.matches("^parse\t.*`max_record_bytes`", refusal("printf '{\"a\":\"'; " .. ENDLESS, 'json { at = "b" }'))
    assert.matches("^parse\t.*200 deep", refusal(BRACKETS, "json {}"))
    assert.matches("^parse\t.*200 deep", refusal(BRACKETS, 'json { at = "b" }'))
  end)

  it("is read whole when the limit is raised", function()
    local field = ("x"):rep(17 << 20)
    assert.is_true(files.read("csv", "a\n" .. field, { max_record_bytes = #field })[1].a == field)
    files.refuses("lines", "abc\nabcd\n", { max_record_bytes = 3 }, "parse", "line 2")
  end)
end)

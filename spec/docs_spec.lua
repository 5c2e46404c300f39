-- Runs the manual. See "Code in the docs" in docs/contributing/development.md.

local cli = require "spec.cli.helper"
local support = require "spec.support"

local function fenced_blocks(page)
  local blocks, open, number = {}, nil, 0
  for line in io.lines(support.root .. "/" .. page) do
    number = number + 1
    local margin, info = line:match "^( *)```(.*)"
    if open and info == "" then
      blocks[#blocks + 1], open = open, nil
    elseif open then
      open.text = open.text .. line:sub(#open.margin + 1) .. "\n"
    elseif info then
      open = { info = info, file = info:match " file=(%S+)", margin = margin, line = number, text = "" }
    end
  end
  assert(not open, page .. " ends inside a fenced block")
  return blocks
end

local function save(path, text)
  support.run { "mkdir", "-p", path:match "^(.*)/" or "." }
  support.write(path, text)
end

-- One chunk for the page, so that blocks share their locals, with each line at its own number.
local function lua_program(blocks)
  local program, at_line = "", 1
  for _, block in ipairs(blocks) do
    local code
    if block.file then
      code = ("assert(os.execute %q); assert(io.open(%q, 'wb')):write(%s):close();"):format(
        support.command { "mkdir", "-p", block.file:match "^(.*)/" or "." }, block.file,
        ("%q"):format(block.text))
    elseif block.info == "lua" then
      local may_be_followed = load(block.text .. ";do end")
      code = (may_be_followed and "\n%s;" or "(function()\n%send)();"):format(block.text)
    end
    if code then
      program = program .. ("\n"):rep(block.line - at_line) .. code
      at_line = select(2, program:gsub("\n", "")) + 1
    end
  end
  return program
end

describe("the Lua in", function()
  support.in_scratch_folder()

  for page in support.run "find README.md docs examples -name '*.md' | sort".out:gmatch "[^\n]+" do
    local blocks, has_lua = fenced_blocks(page), false
    for _, block in ipairs(blocks) do
      has_lua = has_lua or block.info == "lua" or block.info:find "^lua file="
    end
    if has_lua then
      it(page .. " runs", function()
        for _, block in ipairs(blocks) do
          if block.info:find "^lua file=" then
            assert(load(block.text, "=" .. block.file))
          end
        end
        support.write(".page", lua_program(blocks))
        local result = support.run { "env", "-u", "REBATCH_REPO", support.lua, "-e",
          ('rebatch = require "rebatch"; assert(load(io.open ".page":read "a", %q))()'):format("=" .. page) }
        assert.equal(0, result.status, result.err)
      end)
    end
  end
end)

describe("the tutorial", function()
  support.in_scratch_folder()

  local function without_what_varies(text)
    return (text:gsub("[%d.]+ m?s\n", "TIME\n"):gsub("%d+%-%d+%-%d+ [%d:]+", "DATE"):gsub("%s+", " "))
  end

  it("prints what it says it does", function()
    local commands = 0
    for _, block in ipairs(fenced_blocks "docs/tutorial.md") do
      if block.file then
        save(block.file, block.text)
      end
      local transcript = block.info == "console" and block.text:gsub("%f[^\n%z]%$ ", "\0") or ""
      for command, shown in transcript:gmatch "%z([^\n]*)\n([^%z]*)" do
        local printed = support.run(("unset REBATCH_REPO; PATH=%s/bin:$PATH; { %s\n} 2>&1")
          :format(support.quote(support.build), command)).out
        for excerpt in shown:gsub("%f[^\n%z]%.%.%.\n", "\0"):gmatch "[^%z]+" do -- "..." leaves lines out
          cli.has(without_what_varies("\n" .. printed), without_what_varies("\n" .. excerpt))
        end
        commands = commands + 1
      end
    end
    assert.is_true(commands > 5)
  end)
end)

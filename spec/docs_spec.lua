-- Runs the manual. See "Code in the docs" in docs/contributing/development.md.

local http = require "spec.http.support"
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

-- Each part of a page's output follows a mark with the line of the code that printed it.
local function mark(line)
  return ("io.stdout:write '\\x00%d\\x00';"):format(line)
end

-- The commands of a console block, each with its line and what it is shown to print.
local function commands_of(block)
  local commands, line = {}, block.line
  for text in block.text:gmatch "[^\n]*\n" do
    line = line + 1
    if text:find "^%$ " then
      commands[#commands + 1] = { line = line, command = text:sub(3), shown = "" }
    else
      assert(commands[1], "a console block starts with a command")
      commands[#commands].shown = commands[#commands].shown .. text
    end
  end
  return commands
end

local function code_of(block)
  if block.file then
    return ("assert(os.execute %q); assert(io.open(%q, 'wb')):write(%q):close();"):format(
      support.command { "mkdir", "-p", block.file:match "^(.*)/" or "." }, block.file, block.text)
  elseif block.info == "lua" then
    local may_be_followed = load(block.text .. ";do end")
    return mark(block.line) .. (may_be_followed and "\n%s;" or "(function()\n%send)();"):format(block.text)
  end
  local code = ""
  for _, each in ipairs(block.info == "console" and commands_of(block) or {}) do
    code = code .. mark(each.line) .. ("os.execute %q;"):format("exec 2>&1; " .. each.command:sub(1, -2))
  end
  return code
end

-- One chunk for the page, so that blocks share their locals, with each line at its own number.
local function lua_program(blocks)
  local program = ""
  for _, block in ipairs(blocks) do
    local at_line = select(2, program:gsub("\n", "")) + 1
    program = program .. ("\n"):rep(block.line - at_line) .. code_of(block)
  end
  return program
end

local function needs_service(page)
  local path = support.root .. "/" .. page
  return support.exists(path) and support.read(path):find "SHOP_API"
end

local function run(page, blocks)
  support.write(".page", lua_program(blocks))
  local service <close> = needs_service(page) and http.start() or nil
  local result = support.run { "env", "-u", "REBATCH_REPO", ("PATH=%s/bin:%s"):format(support.build, os.getenv "PATH"),
    "SHOP_API=" .. (service and service.url or ""),
    support.lua, "-e", ('io.stdout:setvbuf "no"; rebatch = require "rebatch"; assert(load(io.open ".page":read "a",'
      .. " %q))()"):format("=" .. page) }
  assert.equal(0, result.status, result.err)
  local printed = {}
  for line, text in result.out:gmatch "%z(%d+)%z([^%z]*)" do
    printed[tonumber(line)] = text
  end
  return printed
end

local function without_what_varies(text)
  return (("\n" .. text .. "\n"):gsub("[%d.]+ m?s\n", "TIME\n"):gsub("%d+%-%d+%-%d+ [%d:]+", "DATE"):gsub("%s+", " "))
end

-- In what is shown, a line of "..." stands for any lines.
local function is_shown(printed, shown)
  local pattern = without_what_varies(shown:gsub("%f[^\n%z]%.%.%.\n", "\1\n")):gsub("%p", "%%%0"):gsub("\1 ", ".-")
  return without_what_varies(printed):find("^" .. pattern .. "$") ~= nil
end

local function differences(page, blocks, printed)
  local found = {}
  for index, block in ipairs(blocks) do
    local next_block, claims = blocks[index + 1] or {}, block.info == "console" and commands_of(block) or {}
    if block.info == "lua" and next_block.info == "text" then
      claims[1] = { line = block.line, shown = next_block.text }
    end
    for _, claim in ipairs(claims) do
      if not is_shown(printed[claim.line], claim.shown) then
        found[#found + 1] = ("%s:%d prints\n%sbut shows\n%s"):format(page, claim.line, printed[claim.line], claim.shown)
      end
    end
  end
  return found
end

describe("the code in", function()
  support.in_scratch_folder()

  for page in support.run "find README.md docs examples -name '*.md' | sort".out:gmatch "[^\n]+" do
    local blocks, has_code = fenced_blocks(page), false
    for _, block in ipairs(blocks) do
      has_code = has_code or block.info == "lua" or block.info == "console" or block.info:find "^lua file="
    end
    if has_code and needs_service(page) and not http.is_possible then
      pending(page .. " " .. http.NEEDS)
    elseif has_code then
      it(page .. " runs, and prints what the page shows", function()
        for _, block in ipairs(blocks) do
          if block.info:find "^lua file=" then
            assert(load(block.text, "=" .. block.file))
          end
        end
        local found = differences(page, blocks, run(page, blocks))
        assert(#found == 0, table.concat(found, "\n"))
      end)
    end
  end

  it("a page that shows something else is noticed", function()
    local blocks = {
      { info = "lua", line = 1, text = "print(1) print(2)\n" }, { info = "text", line = 4, text = "1\n" },
      { info = "console", line = 7, text = "$ seq 4\n1\n...\n4\n$ echo a\nb\n" },
    }
    assert.same({ "page:1 prints\n1\n2\nbut shows\n1\n", "page:12 prints\na\nbut shows\nb\n" },
      differences("page", blocks, run("page", blocks)))
  end)
end)

local core = require "rebatch.core"
local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local PIECES = { '"', '""', ",", ";", "|", "\t", "\n", "\r", "\r\n", " ", "\0", "\\", "é", "😀", "\u{FEFF}", "=", "a",
  "0123456789abcdefg" }

local function pick(list)
  return list[math.random(#list)]
end

local function random_text()
  local pieces = {}
  for index = 1, math.random(0, 5) do
    pieces[index] = pick(PIECES)
  end
  return table.concat(pieces)
end

local function random_value(depth)
  local kind = math.random(depth > 0 and 7 or 5)
  if kind <= 5 then
    return ({ random_text(), math.random(0), math.random() * 10.0 ^ math.random(-300, 300), true, rebatch.null })[kind]
  end
  local container = kind == 6 and setmetatable({}, core.array_metatable) or {}
  for index = 1, math.random(0, depth == 3 and 20 or 3) do
    container[kind == 6 and index or random_text():gsub("\0", "")] = random_value(depth - 1)
  end
  return container
end

-- A gzip file of members of a few bytes each, so that the reader's buffer ends everywhere.
local function in_small_pieces(path)
  local text, members = support.read(path), {}
  local file <close> = core.open_staging(core.absolute_path "member", "gzip", "member")
  local at = 1
  while at <= #text do
    local extent, size = {}, math.random(9)
    file:append(extent, text:sub(at, at + size - 1))
    file:seal(extent)
    members[#members + 1], at = support.read "member", at + size
  end
  return support.write("pieces.gz", table.concat(members))
end

describe("what is written reads back the same", function()
  files.in_scratch_folder()

  local function check(format, items, options)
    files.reset()
    options.path = pick { "out", "out.gz" }
    assert(files.run { chunk = math.random(#items), reader = rebatch.readers.list(items),
      writer = rebatch.writers[format](options) })
    local delimiter = options.delimiter == "||" and "||" or nil
    local function read(path)
      return files.items(rebatch.readers[format] { path = path, delimiter = delimiter })
    end
    assert.same(items, read(options.path))
    assert.equal(core.encode_json(items), core.encode_json(read(options.path)))
    if options.path == "out" and #items < 20 then
      assert.same(items, read(in_small_pieces "out"))
    end
  end

  it("in CSV, whatever the delimiter, chunks and buffer boundaries", function()
    for seed = 1, 30 do
      math.randomseed(seed)
      local names, items = { "a" .. random_text():gsub("\0", ""), "b;,", "c" }, {}
      for index = 1, seed == 1 and 6000 or math.random(12) do
        items[index] = { [names[1]] = random_text(), [names[2]] = random_text(), [names[3]] = random_text() }
      end
      check("csv", items, { delimiter = pick { ",", ";", "\t", "|", "||" }, line_end = pick { "\n", "\r\n" } })
    end
  end)

  it("in JSON Lines, whatever the chunks and buffer boundaries", function()
    for seed = 1, 20 do
      math.randomseed(seed)
      local items = {}
      for index = 1, seed == 1 and 1000 or math.random(4) do
        items[index] = random_value(3)
      end
      check("jsonl", items, {})
    end
  end)
end)

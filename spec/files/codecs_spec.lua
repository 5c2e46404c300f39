-- What must hold of every codec, and of a file that has none.

local core = require "rebatch.core"
local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

-- `pack` and `unpack` are the codec's own tools. With a `suffix`, the writers pack it too. An archive is
-- one whole: it cannot be joined to another, or come through a pipe.
local CODECS = {
  { name = "no codec", pack = "cat", unpack = "cat", suffix = "", is_plain = true },
  { name = "gzip", pack = "gzip -n", unpack = "gzip -d", suffix = ".gz" },
  { name = "zstd", pack = "zstd", unpack = "zstd -d", suffix = ".zst", module = "archive" },
  { name = "bzip2", pack = "bzip2 -1", module = "archive" },
  { name = "xz", pack = "xz -0", module = "archive" },
  { name = "zip", pack = "{ cat > member; zip -q -1 made.zip member; cat made.zip; rm made.zip; }", module = "archive",
    is_archive = true },
}

local CSV = 'id,name\r\n1,René\r\n2,"two\nlines"\r\n\r\n3,€\r\n4,last'
local ROWS = { { id = 1, name = "René" }, { id = 2, name = "two\nlines" }, { id = 3, name = "€" },
  { id = 4, name = "last" } }
local FORMATS = {
  csv = { CSV, ROWS, { columns = { id = "integer", name = "string" } } },
  jsonl = { '{"a":"é"}\n\n[1]\n2\n', { { a = "é" }, { 1 }, 2 }, {} },
  lines = { "é\n\nc\rd\n", { "é", "", "c", "d" }, {} },
  fixed = { "é1\nb2\nc3\n", { { n = 1 }, { n = 2 }, { n = 3 } }, { columns = { n = { 2, 2, "integer" } } } },
}

local function through(command, bytes)
  local result = support.run(command .. " < " .. support.write("piped", bytes))
  assert.equal(0, result.status, result.err)
  return result.out
end

local function reader_of(format, encoding)
  return rebatch.readers[format] { path = "in", encoding = encoding, columns = FORMATS[format][3].columns }
end

-- Takes each item from a new reader, which has only the state that the last one saved.
local function read_with_restarts(format, encoding)
  local items, state = {}, {}
  repeat
    local reader = reader_of(format, encoding)
    reader:open(state, {})
    local item = reader:read()
    items[#items + 1] = item
    reader:update(state)
    reader:close()
    state = core.decode_state(core.encode_state(state))
  until item == nil
  return items
end

-- Lines that hardly pack, so that the file takes many reads.
local function noise(count)
  math.randomseed(11)
  local lines = {}
  for index = 1, count do
    lines[index] = ("%016x%016x"):format(math.random(0), math.random(0))
  end
  return table.concat(lines, "\n") .. "\n", lines
end

local function flip(bytes, at)
  return bytes:sub(1, at - 1) .. string.char(bytes:byte(at) ~ 1) .. bytes:sub(at + 1)
end

-- Spoils a checksum, or the last bytes that one covers.
local function damage(packed)
  return flip(packed, (packed:find("PK\1\2", 1, true) or #packed) - 5)
end

local function bytes_read()
  return tonumber(support.read("/proc/self/io"):match "rchar: (%d+)")
end

for _, codec in ipairs(CODECS) do
  local function pack(text)
    return through(codec.pack, text)
  end

  files.describe_with(codec.module, "a file with " .. codec.name, function()
    local it_streams = codec.is_archive and function() end or it

    -- The formats do not know their codec, so gzip stands for all.
    local formats = codec.module and { csv = FORMATS.csv } or FORMATS

    for format, case in pairs(formats) do
      it(("gives its rows as %s, in any encoding, with a restart at every record"):format(format), function()
        for _, encoding in ipairs { "utf-8", "cp1252", "utf-16", "utf-32be" } do
          support.write("in", pack(through("iconv -f utf-8 -t " .. encoding, case[1])))
          assert.same(case[2], files.items(reader_of(format, encoding)))
          assert.same(case[2], read_with_restarts(format, encoding))
        end
      end)
    end

    it_streams("may be two files that were joined at any byte", function()
      for at = 0, #CSV, codec.module and 7 or 1 do
        support.write("in", pack(CSV:sub(1, at)) .. pack(CSV:sub(at + 1)))
        assert.same(ROWS, read_with_restarts "csv")
      end
    end)

    it("may be empty, or take many reads", function()
      assert.same({}, files.read("lines", pack ""))
      local text, lines = noise(9000)
      assert.same(lines, files.read("lines", pack(text)))
    end)

    it_streams("may come through a pipe, a byte at a time", function()
      support.write("in", pack "one\ntwo\n")
      local script = [[local rebatch = require "rebatch"
        print(table.concat(rebatch.preview(rebatch.readers.lines { path = "/dev/stdin" }, 9), " "))]]
      local result = support.run("dd if=in bs=1 status=none | " .. support.command { support.lua, "-e", script })
      assert.equal("one two\n", result.out, result.err)
    end)

    it("has a position that counts its text", function()
      support.write("in", pack "12345\n678\r\nc\n")
      local reader, state = reader_of "lines", {}
      reader:open(state, {})
      assert.same({ "12345", "678" }, { reader:read(), (reader:read()) })
      reader:update(state)
      assert.same({ 11, 3, 2, 0x9F00D173 }, { state.offset, state.line, state.records, state.checksum })
    end)

    if codec.suffix then
      it("is written whole, with a restart at every record", function()
        local path, failed = "out" .. codec.suffix, {}
        local step = { chunk = 1, reader = rebatch.readers.list { "a", "é", "", "d" },
          writer = rebatch.writers.lines { path = path },
          processor = function(item)
            if not failed[item] then
              failed[item] = true
              rebatch.raise("planted", "planted failure")
            end
            return item
          end }
        for _ = 1, 4 do
          files.fails(step, "planted")
        end
        assert(files.run(step))
        assert.equal("a\né\n\nd\n", through(codec.unpack, support.read(path)))
      end)
    end

    if codec.is_plain then
      return
    end

    local function step_for(format)
      local writer, kept = files.collector()
      return { chunk = 10, reader = reader_of(format), writer = writer,
        skip = { on = function() return true end, limit = 1000000 } }, kept
    end

    for format in pairs(formats) do
      it(("commits nothing as %s if its end is damaged or missing"):format(format), function()
        local good = pack(FORMATS[format][1] .. "\n" .. noise(9000))
        for word, bad in pairs { damaged = damage(good), truncated = good:sub(1, codec.is_archive and -30 or -2) } do
          support.write("in", bad)
          local step, kept = step_for(format)
          files.fails(step, "io", word, codec.name)
          assert.same({}, kept)
          assert.same({}, files.repo:rejects(files.repo:executions({ limit = 1 })[1].id))
        end
      end)
    end

    it_streams("commits nothing of a damaged part that is appended during the run", function()
      local text, lines = noise(9000)
      local more = pack(text:upper())
      support.write("in", pack(text))
      local step, kept = step_for "lines"
      step.processor = function(line)
        if line == lines[1] then
          io.open("in", "a"):write(damage(more)):close()
        end
        return line
      end
      files.fails(step, "io", "damaged")
      assert.is_true(#kept > 0 and #kept <= #lines)
    end)

    if codec.module and not codec.is_archive then
      return -- the rest is the window's work, and the same as for gzip
    end

    describe("that was left after its first record", function()
      local packed, lines, reader, state

      before_each(function()
        local text
        text, lines = noise(40000)
        packed, state = pack(text), {}
        support.write("in", packed)
        reader = reader_of "lines"
        support.wait_for("the file to settle", function()
          reader:open(state, {})
          return state.stamp
        end)
        reader:read()
        reader:update(state)
      end)

      local function cost_of_restart()
        local before = bytes_read()
        reader:open(state, {})
        assert.equal(lines[2], reader:read())
        reader:update(state)
        return (bytes_read() - before) / #packed
      end

      it("is not verified again while it is untouched", function()
        assert.is_true(cost_of_restart() < 0.5)
      end)

      it("is verified if the attempt before did not do that", function()
        state.verified = nil
        assert.is_true(cost_of_restart() > 1)
        assert.is_true(state.verified)
      end)

      it("is verified again once it is touched", function()
        support.write("in", damage(packed))
        local _, err = pcall(reader.open, reader, state, {})
        assert.matches("damaged", err.message)
      end)
    end)
  end)
end

-- What every reader of a file format must do. A format joins by an entry in formats.lua.

local cli = require "spec.cli.helper"
local component = require "rebatch.component"
local files = require "spec.files.support"
local FORMATS = require "spec.files.formats"
local rebatch = require "rebatch"
local support = require "spec.support"

local RECORDS = files.numbered(7)

local function in_cp1252(text)
  return (text:gsub("é", "\xE9"))
end

for name, format in pairs(FORMATS) do
  local function options(more)
    return component.merge({ path = "in" }, format.options, more or {})
  end

  local function items_of(records)
    local items = {}
    for index, record in ipairs(records) do
      items[index] = format.item and format.item(record) or record
    end
    return items
  end

  local ITEMS = items_of(RECORDS)

  -- A step on a file that holds `text`, and what it has committed.
  local function step_on(text, more, failing)
    local writer, kept = files.collector()
    support.write("in", text)
    files.reset()
    return { chunk = 2, reader = rebatch.readers[name](options(more)), processor = files.fail_at(failing),
      writer = writer }, kept
  end

  files.describe_with(format.module, "readers." .. name, function()
    local TEXT
    before_each(function() TEXT = TEXT or format.file(RECORDS) end)

    local function it_as_text(title, body)
      return not format.is_binary and it(title, body)
    end

    for saved, case in pairs {
      ["plain"] = function() return TEXT end,
      ["with CRLF and a byte order mark"] = function() return "\u{FEFF}" .. TEXT:gsub("\n", "\r\n") end,
      ["with no last line end"] = function() return (TEXT:gsub("\n$", "")) end,
      ["gzipped"] = function() return files.gzip(TEXT) end,
      ["in cp1252"] = function() return in_cp1252(TEXT), { encoding = "cp1252" } end,
    } do
      local define = saved == "plain" and it or it_as_text
      define(("reads a file that is %s without a warning, and resumes at each record"):format(saved), function()
        local text, more = case()
        for failing = 0, #RECORDS do
          local step, kept = step_on(text, more, failing)
          local _ = failing > 0 and files.fails(step, "planted")
          assert.same({}, assert(files.run(step)).warnings)
          assert.same(ITEMS, kept)
        end
      end)
    end

    it("refuses a change to what is committed, and takes one after it", function()
      local step, kept = step_on(TEXT, {}, 5)
      files.fails(step, "planted")
      support.write("in", format.file { { id = 1, name = "né9" }, table.unpack(RECORDS, 2) })
      files.fails(step, "input_changed")
      support.write("in", format.file(files.numbered(9)))
      assert(files.run(step))
      assert.same(items_of(files.numbered(9)), kept)
    end)

    it("does not go on from the position of another format", function()
      local step, kept = step_on(TEXT, {}, 5)
      local own = step.reader
      files.fails(step, "planted")
      for other, its in pairs(FORMATS) do
        step.reader = rebatch.readers[other](component.merge({ path = "in" }, its.options))
        local _ = other ~= name and files.fails(step, "reader_not_restartable", "readers." .. name, "put the reader")
      end
      step.reader = own
      assert(files.run(step))
      assert.same(ITEMS, kept)
    end)

    it_as_text("commits nothing of a damaged gzip file, unless verify = false", function()
      local records = files.numbered(20000)
      local packed = files.gzip(format.file(records))
      local damaged = packed:sub(1, -9) .. string.char(packed:byte(-8) ~ 1) .. packed:sub(-7)
      for verify, commits in pairs { [true] = false, [false] = true } do
        local step, kept = step_on(damaged, { verify = verify })
        step.chunk = 1000
        files.fails(step, "io", "damaged")
        assert.equal(commits, #kept > 0)
      end
    end)

    it_as_text("fails on cp1252 that is read as UTF-8", function()
      files.fails(step_on(in_cp1252(TEXT)), "encoding", "in, line", "`encoding`")
    end)

    it_as_text("doubts UTF-8 that is read as cp1252, wherever that begins, and resumes once it is settled", function()
      local records = files.numbered(20000)
      for index = 1, #records - 1 do
        records[index].name = "plain"
      end
      local step, kept = step_on(format.file(records), { encoding = "cp1252" })
      step.chunk = 1000
      local _, err = files.run(step, { strict = true })
      assert.matches("looks like UTF-8", err.message, 1, true)
      assert.is_true(#kept > 0)
      step.reader = rebatch.readers[name](options())
      assert(files.run(step, { strict = true }))
      assert.same({ #records, items_of(records)[#records] }, { #kept, kept[#kept] })
      assert.same({}, select(2, files.load(name, TEXT, options { encoding = "cp1252", doubt_encoding = false })))
      assert.same({ ITEMS, {} }, { files.load(name, TEXT, options { encoding = "UTF-8//IGNORE" }) })
    end)

    it("reads a file that is larger than the memory it has", function()
      local records, long = {}, ("x"):rep(10000)
      for id = 1, 3000 do
        records[id] = { id = id, name = long }
      end
      support.write("in", format.file(records))
      support.write("options.json", rebatch.json.encode(options()))
      local reader = name .. '(require("rebatch").json.decode(io.open("options.json"):read "a"))'
      assert.equal("3000\n", files.read_capped(reader, 24))
    end)

    if format.bad_id then
      it("skips a bad record, which loads from `rejects --raw` once it is mended", function()
        local records = files.numbered(3)
        records[2].id = format.bad_id
        local step, kept = step_on(format.file(records))
        step.skip = { on = { "parse" } }
        files.repo:close()
        files.repo = assert(rebatch.open "rebatch.db")
        assert(files.run(step))
        assert.same(items_of { records[1], records[3] }, kept)
        local mended = cli.expect(0, "rejects", "1", "--raw").out:gsub(format.bad_id, "22")
        assert.same(items_of { { id = 22, name = "né2" } }, (files.load(format.is_binary and "csv" or name, mended,
          options())))
      end)
    end
  end)
end

describe("the formats that are tried", function()
  it("are all that have a reader", function()
    for name in pairs(rebatch.readers) do
      local source = support.read(("%s/lua/rebatch/readers/%s.lua"):format(support.root, name))
      assert.equal(source:find "input%.class" ~= nil, FORMATS[name] ~= nil, name)
    end
  end)
end)

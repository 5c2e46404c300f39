-- A file that is not text, or not in its `encoding`, fails the step, whichever reader has it.

local component = require "rebatch.component"
local files = require "spec.files.support"
local FORMATS = require "spec.files.formats"
local rebatch = require "rebatch"
local support = require "spec.support"

local TEXT_FORMATS = {}
for name, format in pairs(FORMATS) do
  TEXT_FORMATS[name] = not format.is_binary and files.has_module(format.module) and format or nil
end

local function refused_by_all(bytes, encoding, kind, ...)
  support.write("in", bytes)
  for name, format in pairs(TEXT_FORMATS) do
    local writer, kept = files.collector()
    files.fails({ chunk = 1, writer = writer, skip = { on = function() return true end, limit = 1000 },
      reader = rebatch.readers[name](component.merge({ path = "in", encoding = encoding }, format.options)) },
      kind, ...)
    assert.same({}, kept)
  end
end

local function encode(text, encoding)
  return support.run { "iconv", "-f", "utf-8", "-t", encoding, support.write("text", text) }.out
end

local function unhex(digits)
  return (digits:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end))
end

describe("a file of another format", function()
  files.in_scratch_folder()

  local function zip(first_entry)
    return "PK\3\4" .. unhex "1400000000000000215d0000000000000000000000000500" .. "\0\0" .. first_entry
  end

  for _, case in ipairs {
    { "xlsx", "readers.xlsx", zip "[Content_Types].xml" },
    { "ods", "as CSV", zip "mimetypeapplication/vnd.oasis.opendocument.spreadsheet" },
    { "xls workbook", "as CSV", unhex "d0cf11e0a1b11ae10000000000000000" },
    { "Parquet", "export", "PAR1" .. unhex "1504151015144c15" },
    { "PDF", "as CSV", "%PDF-1.7\n1 0 obj\n" },
  } do
    it("is named if it is " .. case[1], function()
      refused_by_all(case[3], nil, "parse", "in is not text", case[1], case[2])
      refused_by_all(case[3], "latin1", "parse", case[1])
    end)
  end

  it("is named if it is a database", function()
    assert(rebatch.open "other.db"):close()
    refused_by_all(support.read "other.db", nil, "parse", "SQLite", "readers.sql")
  end)

  it("is named inside gzip", function()
    refused_by_all(support.run { "tar", "-czf", "-", support.write("t.csv", "a\n") }.out, nil, "parse", "tar archive")
    refused_by_all(files.gzip(files.gzip "a\n"), nil, "parse", "gzip file within")
  end)

  it("is not a text that starts with the same letters", function()
    for _, line in ipairs { "PK", "PK,name", "BZh", "BZh9,1", "PAR1,PAR2", "%PDF-1.7 is a format", "SQLite format 3",
      "Rar!", "7z", "Obj", "ARROW1", "P*M", ("x"):rep(257) .. "ustar  " } do
      assert.same({ line, "b" }, files.read("lines", line .. "\nb\n"))
    end
  end)
end)

describe("an encoding", function()
  files.in_scratch_folder()

  local BOM = "\u{FEFF}"
  local TEXTS = { { "id,name", "1,René" }, { "имя,город", "Анна,Москва" }, { "名前,住所", "山田,東京都上野" },
    { "一\u{3000}\u{3000}\u{3000}\u{3000}", "二\u{3000}\u{3000}\u{3000}\u{3000}" }, { "1", "2" } }

  for encoding, opposite in pairs { ["utf-16le"] = "utf-16be", ["utf-16be"] = "utf-16le", ["utf-32le"] = "utf-16le",
    ["utf-32be"] = "utf-32le" } do
    it(("is refused for a file in %s, with a mark or without, and the advice works"):format(encoding), function()
      for _, lines in ipairs(TEXTS) do
        for _, mark in ipairs { BOM, "" } do
          local bytes = encode(mark .. table.concat(lines, "\n") .. "\n", encoding)
          refused_by_all(bytes, nil, "encoding", ('set `encoding` to "%s"'):format(encoding))
          assert.same(lines, files.read("lines", bytes, { encoding = encoding }))
        end
      end
      for _, mark in ipairs { BOM, "" } do
        local bytes = encode(mark .. "id,name\r\n1,René\r\n", encoding)
        refused_by_all(bytes, "cp1252", "encoding", encoding)
        refused_by_all(bytes, opposite, "encoding", encoding)
        refused_by_all(files.gzip(bytes), nil, "encoding", encoding)
      end
      refused_by_all(encode("[1,2]", encoding), nil, "encoding", encoding)
    end)
  end

  it("is refused against the mark of UTF-8, but not for being another name of it", function()
    refused_by_all(BOM .. "id,name\n1,René\n", "cp1252", "encoding", "byte order mark", '"utf-8"')
    assert.same({ "é" }, files.read("lines", BOM .. "é\n", { encoding = "UTF-8//IGNORE" }))
  end)

  it("is refused if it is wide and the file is not", function()
    refused_by_all("id,name\n1,René\n", "utf-16", "encoding", "leave `encoding` out")
  end)

  it("may be EBCDIC", function()
    assert.same({ "id", "1" }, files.read("lines", "\x89\x84\x25\xF1\x25", { encoding = "IBM037" }))
  end)

  it("is not doubted for a few NULs", function()
    for _, lines in ipairs { { "a\0b" }, { "abcd\0", "efgh\0" }, { "ab\0\0\0", "c\0\0\0\0" }, { "abcd", "\0efg" },
      { "abc\0\0\0\0", "def\0\0\0\0" } } do
      assert.same(lines, files.read("lines", table.concat(lines, "\n") .. "\n"))
    end
  end)
end)

-- `rebatch load` and `export` choose each format, and each packing, by the file's name.

local cli = require "spec.cli.helper"
local files = require "spec.files.support"
local support = require "spec.support"

local function sh(command)
  local result = support.run(command)
  assert.equal(0, result.status, result.err)
  return result.out
end

describe("a table that is exported and loaded again", function()
  support.in_scratch_folder()

  before_each(function()
    sh { "sqlite3", "a.db", [[CREATE TABLE t (id INTEGER PRIMARY KEY, zip TEXT, day DATE, share REAL);
      INSERT INTO t VALUES (1, '007', '2026-03-04', 0.5), (2, '=é<', NULL, NULL)]] }
  end)

  local function loaded(path, ...)
    cli.expect(0, "load", path, "--into", "b.db", ...)
    return sh { "sqlite3", "b.db", "SELECT id, typeof(id), zip, quote(day), share FROM t" }
  end

  local ROWS = "1|integer|007|'2026-03-04'|0.5\n2|integer|=é<|NULL|\n"

  for _, case in ipairs {
    { "t.json", check = "jq -r '.[1].zip' t.json" },
    { "t.xml", module = "xml", check = "xmllint --xpath 'string(/rows/row[2]/zip)' t.xml" },
    { "t.xlsx", module = "xlsx",
      check = "unzip -p t.xlsx xl/worksheets/sheet1.xml | xmllint --xpath 'string(//*[@r=\"B3\"])' -" },
    { "t.jsonl.zst", module = "archive", check = "zstd -dc t.jsonl.zst | jq -r 'select(.id == 2).zip'" },
  } do
    files.it_with(case.module)(("is the same through %s, which another program reads"):format(case[1]), function()
      cli.expect(0, "export", "a.db", "--table", "t", "--to", case[1])
      assert.equal("=é<\n", sh(case.check))
      assert.equal(ROWS, loaded(case[1]))
    end)
  end

  files.it_with "archive"("is the same through bzip2, xz, and a member of a zip archive", function()
    cli.expect(0, "export", "a.db", "--table", "t", "--to", "t.json")
    sh "bzip2 -k t.json && xz -k t.json && zip -q t.zip t.json a.db"
    for _, words in ipairs { { "t.json.bz2" }, { "t.json.xz" }, { "t.zip", "--option", "member=*.json" } } do
      os.remove "b.db"
      assert.equal(ROWS, loaded(table.unpack(words)))
    end
  end)
end)

describe("a file of fixed width", function()
  support.in_scratch_folder()

  local TEXT = "007Zoë      1250\n008Bob       399\n009Al          5\n"
  local FIXED = { "--option", "format=fixed", "--option", "columns=code:1-3,name:4-11,cents:12-16" }

  it("is loaded and exported by the positions of its columns", function()
    cli.expect(0, "load", support.write("t.txt", TEXT), "--into", "b.db", table.unpack(FIXED))
    assert.equal("'007'|Zoë|1250\n", sh { "sqlite3", "b.db", "SELECT quote(code), name, quote(cents) FROM t LIMIT 1" })
    cli.expect(0, "export", "b.db", "--table", "t", "--to", "out.txt", table.unpack(FIXED))
    assert.equal(TEXT, support.read "out.txt")
  end)

  it("is refused without them, with what to give", function()
    support.write("t.txt", TEXT)
    for _, words in ipairs { {}, { "--option", "format=fixed" }, { "--option=format=fixed", "--option=columns=a" } } do
      local result = cli.expect(words[1] and 2 or 1, "load", "t.txt", "--into", "b.db", table.unpack(words))
      assert.matches("--option columns=id:1-4,name:5-20", result.err, 1, true)
    end
  end)
end)

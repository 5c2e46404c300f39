local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

describe("readers.csv", function()
  files.in_scratch_folder()

  local function csv(text, options)
    return files.read("csv", text, options)
  end

  local function typed(options)
    options = options or {}
    options.columns = { id = "integer", unit_name = "string" }
    return options
  end

  local TYPED_ROWS = { { id = 1, unit_name = "é" }, { id = 2, unit_name = "b" } }

  for form, text in pairs {
    ["CRLF"] = "id,unit_name\r\n1,é\r\n2,b\r\n",
    ["CR"] = "id,unit_name\r1,é\r2,b\r",
    ["mixed line ends, and none at the end"] = "id,unit_name\r\n1,é\r2,b",
    ["a byte order mark"] = '\xEF\xBB\xBF"id",unit_name\n1,é\n2,b\n',
    ["blank lines and bare separators"] = "\n,\nid,unit_name\n\n1,é\n  \n , ,\n2,b\n,\n\n",
    ["a trailing separator on every row"] = "id,unit_name,\n1,é,\n2,b,\n",
    ["a trailing separator on the records alone"] = "id,unit_name\n1,é,\n2,b,\n",
    ["a trailing separator on the header alone"] = "id,unit_name,\n1,é\n2,b\n",
    ["semicolons"] = "id;unit_name\n1;é\n2;b\n",
    ["tabs"] = 'id\tunit_name\n"1"\t"é"\n2\tb\n',
    ["bars"] = "id|unit_name\n1|é\n2|b\n",
    ["a sep= line"] = "sep=:\nid:unit_name\n1:é\n2:b\n",
    ["every field quoted"] = '"id","unit_name"\n"1","é"\n"2","b"',
  } do
    it("reads " .. form .. " as a clean file", function()
      assert.same({ { id = "1", unit_name = "é" }, { id = "2", unit_name = "b" } }, csv(text))
      assert.same(TYPED_ROWS, csv(text, typed()))
    end)
  end

  for form, text in pairs {
    ["in another order, among others"] = "unit_name,extra,id\né,x,1\nb,y,2\n",
    ["in another case and spacing"] = " ID ,Unit Name\n1,é\n2,b\n",
    ["below titles"] = '"Report, June\n# by; someone\n\nunits,\nid;unit_name\n1;é\n2;b\n',
    ["with spaces round values and quotes"] = 'id, unit_name\n 1 , "é" \n2,\tb \n',
    ["where another delimiter is in a heading"] = "id;unit_name;a,b\n1;é;x\n2;b;y\n",
  } do
    it("finds declared columns " .. form, function()
      assert.same(TYPED_ROWS, csv(text, typed()))
    end)
  end

  it("matches headings whatever the case of their accented letters", function()
    assert.same({ { s = "x" } }, csv("ÉTAT,n\nx,1\n", { columns = { s = { header = "état" } } }))
  end)

  it("keeps quotes, line breaks, spaces and NULs exactly", function()
    assert.same({ { a = 'x\r\n"y"', b = '5" disk' }, { a = " 007 ", b = "a\0b" }, { a = "", b = "" } },
      csv('a,b\n"x\r\n""y""",5" disk\n 007 ,a\0b\n"",\n'))
    assert.same({ { id = 1, unit_name = " a " } }, csv("id,unit_name\n1, a \n", typed { trim = false }))
  end)

  it("gives unnamed and repeated headings keys of their own", function()
    assert.same({ { column_1 = "1", a = "2", a_3 = "3", a_2 = "4", column_5 = "5" } },
      csv ",a,a,a_2,\n1,2,3,4,5\n")
    assert.same({ { a = "1" }, { a = "2", column_2 = "note" } }, csv "a,\n1,\n2,note\n")
  end)

  it("makes no key of a heading that holds a NUL", function()
    local text = "\nname\0a,name\0b\n1,2\n"
    files.refuses("csv", text, {}, "parse", "line 2", "NUL")
    assert.same({ { b = "2" } }, csv(text, { columns = { b = { header = "name\0b" } } }))
  end)

  it("asks for the delimiter where two fit, and reads one column where none does", function()
    files.refuses("csv", "a;b,c\n1;2,3\n", {}, "parse", "line 1", "`delimiter`")
    assert.same({ { a = "1", ["b,c"] = "2,3" } }, csv("a;b,c\n1;2,3\n", { delimiter = ";" }))
    assert.same({ { a = "1", ["b,c"] = "2" } }, csv 'a;"b,c"\n1;2\n')
    assert.same({ { name = "x;y" } }, csv "name\nx;y\n")
    assert.same({ { n = 1.5 } }, csv("n\n1,5\n", { columns = { n = "number" }, decimal = "," }))
    assert.same({ { a = "x|y", b = "z" } }, csv('a||b\nx|y||"z"\n', { delimiter = "||" }))
  end)

  it("passes over skip_lines and comments", function()
    local text = 'title,x\na,b\n# an "odd quote\n1,2\n'
    assert.same({ { a = "1", b = "2" } }, csv(text, { skip_lines = 1, comment = "#" }))
    files.refuses("csv", "title\na,b\n1,2\n", {}, "parse", "line 2", "`skip_lines`")
  end)

  it("asks before it takes a padded title for the header", function()
    local text = "Report,,\n,,\nid,name,état\n1,a,b\n"
    files.refuses("csv", text, {}, "parse", "line 3", '"Report"', "skip_lines = 2", "skip_lines = 0")
    assert.same({ { id = "1", name = "a", ["état"] = "b" } }, csv(text, { skip_lines = 2 }))
    assert.same({ Report = "id", column_2 = "name", column_3 = "état" }, csv(text, { skip_lines = 0 })[1])
    assert.same({ { a = "x", column_2 = "2", column_3 = "z" } }, csv "a,,\nx,2,z\n")
    assert.same({ { a = "x" } }, csv "a,,\nx,,\n")
  end)

  it("reads a file with no header", function()
    assert.same({ { column_1 = "1", column_2 = "é" } }, csv("1;é\n", { header = false }))
    assert.same(TYPED_ROWS, csv("é,1\nb,2\n", typed { header = { "unit_name", "id" } }))
    local columns = { { name = "id", type = "integer" }, "unit_name" }
    assert.same(TYPED_ROWS, csv("1,é\n2,b\n", { header = false, columns = columns }))
  end)

  it("gives nil for an empty cell or one in `null`, unless the column is required", function()
    assert.same({ { unit_name = "NA" }, { id = 2 } }, csv("id,unit_name\n,NA\n2,-\n", typed { null = "-" }))
    files.refuses("csv", "id,x\n,1\n", { columns = { id = { "integer", required = true } } }, "parse",
      'line 2: column "id"', "`required`")
  end)

  it("converts another encoding, and guesses none", function()
    local text = "id,unit_name\n1,\xE9\n2,b\n"
    local utf16 = text:gsub(".", "%0\0")
    assert.same(TYPED_ROWS, csv(text, typed { encoding = "cp1252" }))
    assert.same(TYPED_ROWS, csv("\xFF\xFE" .. utf16, typed { encoding = "utf-16" }))
    assert.equal(2, files.refuses("csv", text, {}, "encoding", "in.csv, line 2", "`encoding`").line)
    files.refuses("csv", "\xFF\xFE" .. utf16, {}, "encoding", "`encoding`")
    files.refuses("csv", "a\0,\0b\0\n\0", typed(), "encoding", "`encoding`")
    files.refuses("csv", "a\nb\n\x81\n", { encoding = "cp1252" }, "encoding", "line 3", "0x81")
    files.refuses("csv", utf16 .. "x", { encoding = "utf-16le" }, "encoding", "line 4")
    files.refuses("csv", text, { encoding = "klingon" }, "encoding", "klingon")
  end)

  it("rejects only the bad record, with its first line and raw text", function()
    support.write("in.csv", 'a,b\n"1\n1",x\n2\n3,x,y\n4,"stray\n5,"x"\n6,\xFF\n7,"open\n8,x\n')
    local writer, kept = files.collector()
    local execution = assert(files.run { reader = rebatch.readers.csv { path = "in.csv" }, writer = writer,
      skip = { on = { "parse", "encoding" }, limit = 9 } })
    assert.same({ { a = "1\n1", b = "x" }, { a = "5", b = "x" }, { a = "8", b = "x" } }, kept)
    local seen = {}
    for _, reject in ipairs(files.repo:rejects(execution.id)) do
      assert.same({ "in.csv", "a,b" }, { reject.file, reject.header })
      seen[reject.line] = reject.raw
    end
    assert.same({ [4] = "2", [5] = "3,x,y", [6] = '4,"stray', [8] = "6,\xFF", [9] = '7,"open' }, seen)
  end)

  it("takes an empty last field for one too many where the first record has none", function()
    files.refuses("csv", "a,b\n1,2\nSmith, J,\n", {}, "parse", "line 3", "expected 2 fields, found 3")
  end)

  it("fails at open on a missing or doubtful column, and on an empty or missing file", function()
    files.refuses("csv", "Title\nid,name\n1,a\n", typed(), "parse", '"unit_name"', 'are "id", "name"')
    files.refuses("csv", "ID,Id,unit_name\n1,2,a\n", typed(), "parse", "columns 1 and 2")
    files.refuses("csv", "\n", {}, "parse", "in.csv is empty")
    files.refuses("csv", "", typed(), "parse", "in.csv is empty")
    files.fails({ reader = rebatch.readers.csv { path = "gone.csv" }, writer = print }, "io", "gone.csv")
  end)

  it("completes on a header with no rows", function()
    local reader = rebatch.readers.csv { path = support.write("in.csv", "a,b\n") }
    assert.equal(0, assert(files.run { reader = reader, writer = error }).steps[1].read)
  end)

  it("loads a table with no column for a trailing separator", function()
    local reader = rebatch.readers.csv { path = support.write("in.csv", "b,a,\n1,2,\n3,4,\n5,6,\n") }
    assert(files.run { reader = reader, chunk = 1, writer = rebatch.writers.table { name = "t", create = true } })
    assert.same({ { b = "1", a = "2" }, { b = "3", a = "4" }, { b = "5", a = "6" } },
      files.repo:query "SELECT * FROM t")
    assert.same({ "b", "a" }, select(2, rebatch.preview(reader)))
  end)

  it("reads gzip, in several members too, and never takes a cut or damaged stream for the end", function()
    local packed = files.gzip "id,unit_name\n1,é\n2," .. files.gzip "b\n"
    assert.same(TYPED_ROWS, csv(packed .. "\0\0", typed()))
    local whole = files.gzip "id,unit_name\n1,é\n2,b\n"
    for length = 2, #whole - 1 do
      assert.is_true(files.refuses("csv", whole:sub(1, length), typed(), "io", "truncated").fatal)
    end
    assert.is_true(files.refuses("csv", whole:sub(1, -9) .. "12345678", typed(), "io", "damaged").fatal)
  end)

  it("refuses the repository as its input", function()
    local repo <close> = assert(rebatch.open "other.db")
    local _, err = pcall(files.items, rebatch.readers.csv { path = repo.location })
    assert.matches("readers.sql", err.message, 1, true)
  end)

  it("names a mistake in its options", function()
    for words, options in pairs {
      ['did you mean "integer"'] = { columns = { id = "intger" } },
      ['did you mean "delimiter"'] = { delimeter = ";" },
      ['"delimiter" must be'] = { delimiter = '"' },
      ['"thousands" must be'] = { decimal = ",", thousands = "," },
      ['"format" must give'] = { columns = { d = { "date", format = "%d/%m" } } },
      ["need an order"] = typed { header = false },
    } do
      options.path = "in.csv"
      assert.error_matches(function() rebatch.readers.csv(options) end, words, 1, true)
    end
  end)
end)

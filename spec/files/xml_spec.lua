-- What is particular to XML. conformance_spec.lua has what all formats share.

local core = require "rebatch.core"
local files = require "spec.files.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local function read(text, options)
  return files.read("xml", text, options)
end

local function refuses(text, options, ...)
  return files.refuses("xml", text, options, "parse", ...)
end

-- Takes each item from a new reader, which has only the state that the last one saved.
local function read_with_restarts(text, element)
  local items, lines, state = {}, {}, {}
  support.write("in", text)
  for _ = 1, 2 do -- the second time from the end
    repeat
      local reader = rebatch.readers.xml { path = "in", element = element }
      reader:open(state, {})
      local item = reader:read()
      items[#items + 1], lines[#lines + 1] = item, item and reader:origin().line
      reader:update(state)
      reader:close()
      state = core.decode_state(core.encode_state(state))
    until item == nil
  end
  return items, lines
end

files.describe_with("xml", "readers.xml", function()
  local TRADES = [=[<?xml version="1.0" encoding="UTF-8"?>
<t:book xmlns:t="urn:t" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <!-- <t:trade id="0"/> -->
  <t:trade id="007">
    <t:price currency="EUR">
      12.50
    </t:price>
    <t:party><t:FullName>A &amp; B<![CDATA[ <Ltd>]]></t:FullName></t:party>
    <t:day>2026-03-04</t:day>
  </t:trade>
  <t:trade id="8"><t:price xsi:nil="true"/><t:day/></t:trade>
</t:book>]=]

  it("gives every element and attribute as text, without `columns`", function()
    assert.same({
      { id = "007", price = "\n      12.50\n    ", price_currency = "EUR", party_FullName = "A & B <Ltd>",
        day = "2026-03-04" },
      { id = "8", day = "" },
    }, read(TRADES))
    assert.same({ { text = "a b c", i = "b", n = "1" } }, read "<all><p n='1'>a <i>b</i> c</p></all>")
  end)

  it("finds typed columns by their paths, or else by their names", function()
    local items = read(TRADES, { element = "trade", columns = {
      id = "integer", price = "decimal", currency = { path = "price/@currency" }, party_full_name = "string",
      exact = { path = "t:party/t:FullName" }, day = "date" } })
    assert.same({
      { id = 7, price = rebatch.decimal "12.50", currency = "EUR", party_full_name = "A & B <Ltd>",
        exact = "A & B <Ltd>", day = "2026-03-04" },
      { id = 8 },
    }, items)
    assert.same({ { link = "a", other = "b", all = "ab" } }, read("<x><i><link>a</link><m:link>b</m:link></i></x>",
      { columns = { link = "string", other = { path = "m:link" }, all = { path = "." } } }))
  end)

  it("resumes at any record, whatever lies round it", function()
    local text = '<!DOCTYPE a [\r\n<!ENTITY co "Acme">]>\r\n<a><sold><t>1</t>\r\n<t>&co;</t></sold>\r\n'
      .. '<bought n="1"><t>3</t></bought>\r\n<x><sold>\r\n<t>4</t></sold></x></a>\r\n<!-- end -->'
    local function texts(...)
      local items = { ... }
      for index, value in ipairs(items) do
        items[index] = { text = value }
      end
      return items
    end
    assert.same({ texts("1", "Acme", "3", "4"), { 3, 4, 5, 7 } }, { read_with_restarts(text, "t") })
    assert.same(texts("1", "Acme", "4"), (read_with_restarts(text, "sold/t")))
    assert.same(texts("1", "2"), (read_with_restarts "<a><t>1</t><t>2</t></a>"))
    assert.same({ texts("1", "2", "3"), { 1, 2, 2 } }, { read_with_restarts("<t>1</t>\n<t>2</t><t>3</t>\n", "t") })
  end)

  it("reads records that are longer than a block, up to the end", function()
    local long = ("x"):rep(300000)
    assert.same({ { a = long }, { a = long } }, read(('<t a="%s"/><t a="%s"/>'):format(long, long), { element = "t" }))
  end)

  it("takes the encoding that the file declares, unless `encoding` is given", function()
    local function declaring(encoding, name)
      return ('<?xml version="1.0" encoding="%s"?>\n<a><t>%s</t><t>b</t></a>'):format(encoding, name)
    end
    local wide = support.run { "iconv", "-t", "utf-16", "-f", "utf-8", support.write("w", declaring("UTF-16", "€")) }
    for _, text in ipairs { declaring("windows-1252", "\x80"), declaring("ISO-8859-15", "\xA4"), wide.out,
      declaring("utf-16", "€") } do
      assert.same({ { text = "€" }, { text = "b" } }, (read_with_restarts(text)))
    end
    local _, warnings = files.load("xml", declaring("ISO-8859-1", "é"))
    assert.matches('set encoding = "utf%-8"', warnings[1])
    assert.equal("é", read(declaring("ISO-8859-1", "é"), { encoding = "utf-8" })[1].text)
  end)

  it("makes a bad record of a field that repeats", function()
    local text = "<a>\n<t><n>1</n></t>\n<t><n>1</n><n>2</n></t></a>"
    assert.is_nil(refuses(text, {}, "line 3", '"n" more than once', "`element`").fatal)
    assert.is_nil(refuses(text, { columns = { n = "integer" } }, "line 3", 'column "n"', "`path`").fatal)
  end)

  it("does not complete on records that it has missed", function()
    refuses("<error>Access denied</error>", { element = "t" }, "text in its root")
    refuses("<error>Access denied</error>", {}, "no record", "text in its root")
    refuses("<a><head/>\n<t/></a>", {}, "line 2", "both <head> and <t>", "`element`")
    refuses("<a><head/><t/><t/></a>", { element = "T" }, "no element <T>, but has <head> <t>;")
    assert.same({}, read("<a><head/></a>", { element = "t", allow_empty = true }))
    assert.same({}, read("<a/>", { element = "t" }))
    local function warnings(column)
      return select(2, files.load("xml", "<a><t><m/></t></a>", { columns = { m = "string", n = column } }))
    end
    assert.matches('no record has "nn"; mend', warnings { path = "nn" }[1])
    assert.same({}, warnings { path = "nn", required = false })
  end)

  it("fails for good on bad markup, with its line", function()
    for text, words in pairs {
      ["<a>\n<t>1</t>\n<t>2</x></a>"] = "line 3: bad XML: mismatched tag",
      ["<a>\n<t>A & B</t></a>"] = "line 2: bad XML",
      ["<a>\n<t>1</t>\n"] = "cut short", ["<t>1</t><t>2"] = "cut short", [""] = "empty",
      ["<t>1</t>\nstray"] = "text outside",
    } do
      assert.is_true(refuses(text, { element = "t" }, words).fatal)
    end
  end)

  it("loads no external entity, and drops none in silence", function()
    support.write("secret", "hidden")
    support.write("names.dtd", '<!ENTITY e "hidden">')
    for _, doctype in ipairs { '[<!ENTITY e SYSTEM "secret">]', '[<!ENTITY % p SYSTEM "names.dtd"> %p;]' } do
      refuses(("<!DOCTYPE a %s><a><t>&e;</t></a>"):format(doctype), {}, "is external")
    end
    for _, record in ipairs { "<t>&e;</t>", '<t n="x&e;"/>' } do
      refuses(('<!DOCTYPE a SYSTEM "names.dtd"><a>%s</a>'):format(record), {}, "undefined entity", "no external DTD")
    end
    assert.same({ { text = "1" } }, read '<!DOCTYPE a SYSTEM "names.dtd"><a><t>1</t></a>')
  end)

  it("meets its limits under a cap on memory", function()
    local names = {}
    for index = 1, 400000 do
      names[index] = ("<n%d/>"):format(index)
    end
    local wide = ('<!DOCTYPE a [<!ENTITY e "%s">]>'):format(("x"):rep(50000))
    for words, text in pairs {
      ["nest over 200 deep"] = ("<a>"):rep(1000000),
      ["not plain text"] = '<!DOCTYPE a [<!ENTITY e "ha"><!ENTITY f "&e;&e;&e;">]><a>&f;</a>',
      ["10 times as long"] = wide .. "<a>" .. ("<t>&e;</t>"):rep(100000) .. "</a>",
      ["over 64 KiB"] = "<!DOCTYPE a [" .. ("<!ELEMENT a ANY>"):rep(5000) .. "]><a/>",
      ["takes more than 1000000 bytes"] = "<a><t>" .. ("<n/>"):rep(200000),
      ["longer than 1000000 bytes"] = "<a><!--" .. ("x"):rep(3000000),
      ["take more memory"] = "<a>" .. table.concat(names),
    } do
      support.write("in", text)
      assert.matches(words, files.read_capped('xml { path = "in", element = "t", max_record_bytes = 1000000 }', 64), 1,
        true)
    end
  end)

  it("does not go on with another `element`", function()
    local step = { chunk = 1, processor = files.fail_at(2), writer = function() end,
      reader = rebatch.readers.xml { path = support.write("in", "<a><t>1</t><t>2</t><u/></a>"), element = "t" } }
    files.fails(step, "planted")
    step.reader = rebatch.readers.xml { path = "in", element = "u" }
    files.fails(step, "reader_not_restartable", "element")
  end)

  it("refuses options that it cannot follow", function()
    for words, options in pairs { skip_lines = { skip_lines = 1 }, ['"element"'] = { element = "//t" },
      ["lead down"] = { columns = { n = { path = "../@id" } } } } do
      options.path = "in"
      assert.error_matches(function() rebatch.readers.xml(options) end, words)
    end
  end)
end)

describe("writers.xml", function()
  files.in_scratch_folder()

  local function write(items, options)
    options.path = "out.xml"
    return { reader = rebatch.readers.list(items), writer = rebatch.writers.xml(options) }
  end

  local function xpath(expression)
    local result = support.run { "xmllint", "--xpath", expression, "out.xml" }
    assert.equal("", result.err)
    return (result.out:gsub("\n$", ""))
  end

  it("writes an element for each item, between a header and a footer", function()
    assert(files.run(write({ { id = 1, price = rebatch.decimal "0.10", ["Unit €"] = true }, { id = 2, price = 1 } }, {
      root = "book", element = "trade", attributes = { "id" }, namespace = "urn:a&b", totals = { "price" },
      header_totals = true, header = function(part) return { count = part.count, sum = part.totals.price } end,
      footer = "<end/>" })))
    assert.equal([[
<?xml version="1.0" encoding="UTF-8"?>
<book xmlns="urn:a&amp;b">
  <header><count>2</count><sum>1.10</sum></header>
  <trade id="1"><Unit_x0020__x20AC_>true</Unit_x0020__x20AC_><price>0.10</price></trade>
  <trade id="2"><price>1</price></trade>
<end/>
</book>
]], support.read "out.xml")
  end)

  it("writes text that xmllint reads as it was, in any encoding", function()
    local text = " <a href=\"x\">&amp; ]]> 'é€'\r\n\t "
    for _, encoding in ipairs { "utf-8", "cp1252", "utf-16" } do
      files.reset()
      assert(files.run(write({ { a = text, ["1 b"] = text } }, { attributes = { "a" }, encoding = encoding })))
      assert.same({ text, text }, { xpath "string(/rows/row/@a)", xpath "string(/rows/row/_x0031__x0020_b)" })
    end
  end)

  it("writes a root for no items", function()
    assert(files.run(write({}, {})))
    assert.equal("rows 0", xpath "concat(name(/*), ' ', count(/*/*))")
  end)

  it("refuses what XML cannot hold", function()
    for words, value in pairs { ["a control character"] = "\27", ["not UTF-8"] = "\xE9", ["U+FFFF"] = "\u{FFFF}",
      ["a table"] = { 1 } } do
      files.reset()
      files.fails(write({ { a = value } }, {}), "encoding", 'column "a"', words)
    end
  end)
end)

files.describe_with("xml", "a declared column of readers.xml", function()
  local PARTS = "<all><r><sum><units>12</units><cents>50</cents></sum></r></all>"

  it("joins the texts of several elements only as a string with a `path`", function()
    refuses(PARTS, { columns = { sum = "string" } }, 'column "sum"', "holds other elements")
    refuses(PARTS, { columns = { sum = { "integer", path = "sum" } } }, "holds other elements")
    assert.same({ { sum = "1250" } }, read(PARTS, { columns = { sum = { path = "sum" } } }))
  end)

  it("finds the record's own text by the name that it has without `columns`", function()
    assert.same({ { text = 5 }, { text = 6 } },
      read("<all><r id='1'>5</r><r><text>6</text></r></all>", { columns = { text = "integer" } }))
  end)
end)

files.describe_with("xml", "a `zone` of readers.xml", function()
  it("is not the local time of the thread that writes, with #overlap", function()
    local records = {}
    for day = 1, 10000 do
      records[day] = os.date("!<r><at>%Y-%m-%d 12:00:00</at></r>", day * 86400)
    end
    support.write("in.xml", "<all>" .. table.concat(records) .. "</all>")
    support.run { "sqlite3", "t.db", "CREATE TABLE t (at, here DEFAULT (datetime(0, 'unixepoch', 'localtime')))" }
    assert(files.run {
      chunk = 500,
      overlap = true,
      database = "t.db",
      reader = rebatch.readers.xml { path = "in.xml", columns = { at = { "timestamp", zone = "Asia/Kathmandu" } } },
      writer = rebatch.writers.table { name = "t" },
    })
    local ran = support.run { "sqlite3", "t.db", "SELECT count(*), count(DISTINCT here) FROM t" }
    assert.equal("10000|1\n", ran.out)
  end)
end)

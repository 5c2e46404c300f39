-- `rebatch load` and `rebatch export`, as a user runs them.

local cli = require "spec.cli.helper"
local databases = require "spec.support.databases"
local support = require "spec.support"

local write = support.write

databases.each("rebatch load", function(world)
  local function load(status, ...)
    local words = { ... }
    local result = cli.expect(status, "load", "--into", world.location, table.unpack(words))
    return result.out .. result.err
  end

  local function exported(name, ending)
    local path = "out." .. (ending or "csv")
    cli.expect(0, "export", world.location, "--table", name, "--to", path)
    return support.read(path)
  end

  it("loads a file once, and again when its table is gone", function()
    local text = "id,zip,price,day,paid\n1,007,19.90,2026-03-04,true\n2,,5,,false\n"
    write("My Orders.csv", text)
    assert.equal("My Orders.csv: 2 read = 2 written + 0 filtered + 0 rejected\n", load(0, "My Orders.csv"))
    cli.has(load(0, "My Orders.csv"), "passed over")
    assert.same({ 3 }, world.column "SELECT CAST(sum(id) AS INTEGER) AS v FROM my_orders WHERE day IS NULL OR paid")
    assert.equal(text, exported "my_orders")
    world.exec "DROP TABLE my_orders"
    cli.has(load(0, "My Orders.csv"), "2 written")
    assert.equal(text, exported "my_orders")
  end)

  it("asks what changed content under a loaded name means", function()
    load(0, write("t.csv", "Item No,n\n1,a\n2,b\n"))
    cli.has(load(1, write("t.csv", "Item No,n\n2,c\n3,d\n")), "--key COLUMN", "--replace", "--option resent=load")
    cli.has(load(0, "t.csv", "--key", "Item No"), "unique index")
    assert.same({ "a", "c", "d" }, world.column "SELECT n AS v FROM t ORDER BY item_no")
  end)

  it("gives a new column a type that all files fit", function()
    write("a.csv", "n,m,day\n1,1,13/01/2026\n")
    write("b.csv", "m,N,day,more\n2.50,007,03/04/2026,1\n")
    write("c.jsonl", '{"m":3,"more":"x"}\n')
    cli.has(load(0, "[abc].*", "--table", "t"), "c.jsonl: 1 read", "--type day=date:%d/%m/%Y")
    assert.equal("n,m,day,more\n1,1,13/01/2026,\n007,2.50,03/04/2026,1\n,3,,x\n", exported "t")
  end)

  it("changes no value to fit a later file to the table, and names the flags that mend it", function()
    load(0, write("t.csv", "n,p,day\n1,1,13/01/2026\n"))
    local function later(status, text, ...) return load(status, write("later.csv", text), "--table", "t", ...) end
    cli.has(later(1, "n,day\n2,03/04/2026\n"), "--type day=date:%d/%m/%Y or --type day=date:%m/%d/%Y")
    cli.has(later(1, "n,p\n2,2\n3,2.50\n"), "line 3", "--type p=decimal --widen")
    cli.has(later(1, "n,p\n2,2\n007,3\n"), "--type n=string --widen", "--type n=integer", "--skip N")
    cli.has(later(1, "n,p\n2,2\n007,3\n", "--type", "n=string"), "--type n=string --widen")
    assert.equal("n,p,day\n1,1,2026-01-13\n", exported "t")
    later(0, "n,p,day\n007,2.50,14.01.2026\n", "--type", "n=string", "--type", "p=decimal", "--widen")
    assert.equal("n,p,day\n1,1,2026-01-13\n007,2.50,2026-01-14\n", exported "t")
  end)

  it("resumes with a larger --skip, and starts over once the table's types have changed", function()
    world.exec "CREATE TABLE t (n BIGINT); CREATE TABLE u (n BIGINT)"
    write("t.csv", "n\n" .. ((" "):rep(1000) .. "1\n"):rep(10000) .. "007\n")
    load(1, "t.csv")
    cli.has(load(0, "t.csv", "--skip", "1"), "10,001 read = 10,000 written")
    assert(world.column "SELECT read_count AS v FROM rebatch_step WHERE execution_id = 2 AND part <> ''"[1] < 10000)
    load(1, "t.csv", "--table", "u")
    world.exec "DROP TABLE u; CREATE TABLE u (n TEXT)"
    cli.has(load(0, "t.csv", "--table", "u"), "10,001 written")
  end)

  it("takes the names and types of a table that exists, and adds columns", function()
    world.exec [[CREATE TABLE t ("UnitPrice" TEXT, n INTEGER, day DATE, note VARCHAR(9) DEFAULT 'none')]]
    write("t.csv", "unit price;N;day;note;New\n1,50;1.234.567;13.01.2026;;x\n2;n/a;;;y\n2;007;;;y\n")
    cli.has(load(1, "t.csv", "--skip", "1"), "larger --skip")
    cli.has(load(0, "t.csv", "--skip", "2"), "3 read = 1 written + 0 filtered + 2 rejected", "rebatch rejects")
    assert.equal('UnitPrice,n,day,note,new\n"1,50",1234567,2026-01-13,,x\n', exported "t")
  end)

  it("replaces the table once, with all files, and then knows which it has", function()
    load(0, write("old.csv", "n\n1\n"), "--table", "t")
    write("a.csv", "n\n2\n")
    write("b.csv", "n\n3\nx,y\n")
    load(1, "[ab].csv", "--table", "t", "--replace")
    assert.equal("n\n1\n", exported "t")
    write("b.csv", "n\n3\n")
    load(0, "[ab].csv", "--table", "t", "--replace")
    cli.has(load(0, "a.csv", "--table", "t"), "passed over")
    load(0, "old.csv", "--table", "t")
    assert.same({ 1, 2, 3 }, world.column "SELECT n AS v FROM t ORDER BY n")
  end)

  it("gives nested JSON back", function()
    local text = '{"id":1,"tags":[1.50,"a"],"mixed":"1","none":null}\n{"id":2,"tags":null,"mixed":1,"none":null}\n'
    load(0, write("t.jsonl", text))
    assert.equal(text, (exported("t", "jsonl"):gsub(" ", "")))
  end)

  it("copies another database's table, and follows it with a cursor", function()
    local other = world.another()
    world.exec([[CREATE TABLE "Src" (id BIGINT, "A Note" TEXT, n BIGINT); INSERT INTO "Src" VALUES (1, '', NULL),
      (2, '007', 5)]], other)
    load(0, other, "--from", "Src")
    cli.has(load(0, other, "--from", "Src"), "passed over")
    assert.equal('id,a_note,n\n1,"",\n2,007,5\n', exported "src")
    local follow = { other, "--from", "Src", "--table", "t", "--key", "id", "--cursor", "id" }
    cli.has(load(0, table.unpack(follow)), "2 read")
    world.exec([[INSERT INTO "Src" VALUES (3, 'c', 6)]], other)
    cli.has(load(0, table.unpack(follow)), "1 read")
    world.exec "DROP TABLE t"
    cli.has(load(0, table.unpack(follow)), "3 read")
  end)

  it("copies a table once however it is spelled, and never into itself", function()
    local other = world.another()
    local function respelled(location)
      return location:find "://" and location:gsub("^postgresql", "postgres") or location:gsub("[^/]*$", "./%0", 1)
    end
    world.exec("CREATE TABLE w (id BIGINT); INSERT INTO w VALUES (1)", other)
    load(0, other, "--from", "w")
    cli.has(load(0, respelled(other), "--from", "w"), "passed over")
    cli.has(load(2, respelled(world.location), "--from", "w"), "into itself")
    assert.same({ 1 }, world.column "SELECT id AS v FROM w")
  end)

  it("follows a cursor by the source's primary key, and from the start after a --replace", function()
    local other = world.another()
    world.exec([[CREATE TABLE o (id BIGINT PRIMARY KEY, u BIGINT); INSERT INTO o VALUES (1, 1000), (2, 9000);
      CREATE TABLE log (u BIGINT)]], other)
    load(0, other, "--from", "o")
    load(0, other, "--from", "o", "--cursor", "u")
    assert.same({ 1, 2 }, world.column "SELECT id AS v FROM o ORDER BY id")
    load(0, write("o.csv", "id,u\n99,\n"), "--replace")
    load(0, other, "--from", "o", "--cursor", "u")
    assert.same({ 1, 2, 99 }, world.column "SELECT id AS v FROM o ORDER BY id")
    cli.has(load(1, other, "--from", "o", "--cursor", "id"), "rebatch ledger load-o --forget")
    cli.has(load(2, other, "--from", "log", "--cursor", "u"), "--key COLUMN")
  end)

  it("takes a --key as the source's table spells it", function()
    local other = world.another()
    world.exec([[CREATE TABLE o ("Order No" BIGINT); INSERT INTO o VALUES (1), (2)]], other)
    load(0, other, "--from", "o", "--key", "Order No")
    assert.equal("order_no\n1\n2\n", exported "o")
  end)

  it("keeps keys apart, and tells of those that are repeated or missing", function()
    write("t.csv", "id,n\n1.1,a\n1.10,b\n1.1,c\n,total\n")
    cli.has(load(1, "t.csv", "--key", "id"), "line 5", "--skip N")
    cli.has(load(0, "t.csv", "--key", "id", "--skip", "1"), "1 rejected", "1 record had the key of an earlier one")
    assert.equal("id,n\n1.1,c\n1.10,b\n", exported "t")
    cli.has(load(0, "t.csv", "--key", "id"), "but for 1 reject")
    write("a.csv", "id,n\n1,a\n2,b\n")
    write("b.csv", "id,n\n2,c\n")
    cli.lacks(load(0, "[ab].csv", "--table", "t", "--key", "id"), "earlier one")
    cli.has(load(0, "[ab].csv", "--table", "t", "--key", "id", "--replace"), "1 record had the key")
  end)

  it("tells how a file's columns differ from the table's", function()
    cli.has(load(0, write("t.csv", "name,xmin,later\nX,1,\n")), 'no value shows the type of "later"')
    local function later(status, name, text) return load(status, write(name, text), "--table", "t") end
    cli.has(later(1, "a.csv", "Ann,Berlin\nBob,Paris\n"), "none of the columns", "--option header=")
    cli.has(later(0, "a.csv", "name,x min,xmin\nY,1,2\n"), 'new to t: "x_min"; and it lacks "later"')
    cli.has(later(0, "b.jsonl", '{"later":{"a":1}}\n'), "json values are kept as text")
    assert.matches("^name,xmin_?,later,x_min\nX,1,,\nY,2,,1\n", exported "t")
  end)

  it("does not miss in a file the columns that `source` fills", function()
    load(0, write("t.csv", "id\n1\n"), "--option", "source.line=line")
    cli.lacks(load(0, write("u.csv", "id,more\n2,x\n"), "--table", "t", "--option", "source.line=line"), "lacks")
  end)

  it("refuses the same part of a file under another spelling", function()
    write("t.json", '{"a":[{"id":1}],"b":[{"id":2}]}')
    load(0, "t.json", "--option", "at=a")
    load(0, "t.json", "--option", "at=b")
    cli.has(load(1, "t.json", "--option", "json.at=a"), "has been loaded with --option 'at=a'", "duplicates=load")
    assert.equal("id\n1\n2\n", exported "t")
    load(0, "t.json", "--option", "json.at=a", "--option", "duplicates=load")
    assert.equal("id\n1\n2\n1\n", exported "t")
  end)

  it("mixes no local times with zoned ones", function()
    load(0, write("utc.csv", "at\n2026-01-01T10:00:00Z\n"))
    load(0, write("here.csv", "at\n2026-01-01 10:00\n"))
    cli.has(load(1, "here.csv", "--table", "utc"), "--option at.zone=")
    cli.lacks(load(1, "utc.csv", "--table", "here"), "To convert")
  end)

  it("gives back every value of a random table", function()
    local POOLS = {
      function() return tostring(math.random(0) >> math.random(0, 63)) end,
      function() return ("%d.%0" .. math.random(4, 6) .. "d"):format(math.random(1, 999), math.random(0, 99) * 10) end,
      function() return ("%d%018d"):format(math.random(9, 999), math.random(0) >> 6) end,
      function() return ("%04d-%02d-%02d"):format(math.random(1, 9999), math.random(12), math.random(28)) end,
      function() return ("2026-03-04T%02d:00:%02d"):format(math.random(0, 23), math.random(0, 59)) end,
      function() return ("2026-03-04T10:00:00+0%d:00"):format(math.random(0, 2)) end,
      function() return math.random(2) == 1 and "true" or "false" end,
      function() return "" end,
    }
    local ODD = {
      "007", "+49301234", "1e5", "-0", "-0.0", '" 1"', '"1 "', "NA", "NULL", "1.", "0x1F", "nan", "2026-02-30",
      "yes", "inf", '"a,""b"""', '"two\nlines"', "Zoë", "=1+1", "１２", "1_000", "03/04/2026", "\\N", "{}", "'1'",
    }
    for seed = 1, tonumber(os.getenv "REBATCH_ROUND_TRIPS") or os.getenv "REBATCH_SWEEP_ALL" and 100 or 2 do
      math.randomseed(seed)
      local rows = { { "id" } }
      for column = 2, 100 do
        local pools, odd = { POOLS[math.random(#POOLS)], POOLS[math.random(#POOLS)] }, math.random(30)
        rows[1][column] = "c" .. column
        for row = 2, 13 do
          rows[row] = rows[row] or { row }
          rows[row][column] = row == odd and ODD[math.random(#ODD)] or pools[math.random(8) == 1 and 2 or 1]()
        end
      end
      for index, row in ipairs(rows) do
        rows[index] = table.concat(row, ",") .. "\n"
      end
      load(0, write(("t%d.csv"):format(seed), table.concat(rows)))
      local back = exported("t" .. seed):gmatch "[^,]*"
      for cell in table.concat(rows):gmatch "[^,]*" do
        assert.equal(cell, back(), "seed " .. seed)
      end
      assert.is_nil(back())
    end
  end)
end)

describe("rebatch load", function()
  support.in_scratch_folder()

  local function shell(status, line)
    local result = support.run(("rebatch=%s; export TMPDIR=$PWD; %s"):format(support.quote(support.rebatch), line))
    assert.equal(status, result.status, result.out .. result.err)
    return result.out .. result.err
  end

  it("infers from all of standard input, once, and leaves no copy", function()
    write("in.csv", "n\n1\n007\n")
    cli.has(shell(0, "gzip <in.csv | $rebatch load - --into s.db --table t"), "standard input: 2 read")
    cli.has(shell(0, "gzip <in.csv | $rebatch load - --into s.db --table t"), "passed over")
    cli.has(shell(1, "printf 'n\\n1,2\\n' | $rebatch load - --into s.db --table t"), "standard input, line 2")
    shell(0, "printf 'n\\n3\\n' | $rebatch load - --into s.db --table t")
    assert.equal("1\n007\n3", cli.sql("s.db", "SELECT n FROM t"))
    assert.equal("0", cli.sql("s.db", "SELECT count(*) FROM sqlite_master WHERE name GLOB '_rebatch*'"))
    assert.equal("in.csv s.db s.db-lock", cli.files())
  end)

  it("loads a state that returns, with --key", function()
    shell(0, [[for v in 1 2 1; do printf "id,v\n1,$v\n" | $rebatch load - --into s.db --table t --key id; done]])
    for day, value in ipairs { 1, 2, 1 } do
      write(day .. ".csv", ("id,v\n1,%d\n"):format(value))
    end
    shell(0, "$rebatch load '?.csv' --into s.db --table u --key id")
    assert.equal("1\n1", cli.sql("s.db", "SELECT v FROM t; SELECT v FROM u"))
  end)

  it("keeps the files in order when the table is dropped after a failure", function()
    local line = "$rebatch load '?.csv' --into s.db --table t --key id"
    write("1.csv", "id,v\n1,old\n")
    write("2.csv", "id,v\n1,new,c\n")
    shell(1, line)
    cli.sql("s.db", "DROP TABLE t")
    write("2.csv", "id,v\n1,new\n")
    shell(0, line)
    assert.equal("new", cli.sql("s.db", "SELECT v FROM t"))
  end)

  it("remembers each part of a file, under any spelling of the table and with any --repo", function()
    write("j.json", '{"a":[{"n":1}],"b":[{"n":2}]}')
    local line = "$rebatch load j.json --into s.db --table "
    shell(0, line .. "t --option at=a --repo r.db")
    cli.has(shell(0, line .. "main.t --option at=a"), "passed over")
    cli.has(shell(0, line .. "t --option at=b"), "1 written")
    assert.equal("1\n2", cli.sql("s.db", "SELECT n FROM t"))
  end)

  it("keeps the text of a SQLite source when asked, and names a row that it refuses", function()
    cli.sql("s.db", [[CREATE TABLE m (id INTEGER PRIMARY KEY, at DATETIME, b DATE);
      INSERT INTO m VALUES (1, '2026-01-01 10:00:00+02:00', NULL), (7, '2026-01-01', 'soon')]])
    cli.has(shell(1, "$rebatch load s.db --from m --into x.db"), 'the row whose "id" is 7')
    cli.has(shell(0, "$rebatch load s.db --from m --into y.db --skip 1 && $rebatch rejects 1 --repo y.db"),
      '"id" is 7', "--type b=string")
    shell(0, "$rebatch load s.db --from m --into x.db --type at=string --type b=string")
    assert.equal(cli.sql("s.db", "SELECT * FROM m"), cli.sql("x.db", "SELECT * FROM m"))
    shell(0, "$rebatch export s.db --table m --to m.csv --option exact=false")
    assert.equal("id,at,b\n1,2026-01-01 10:00:00+02:00,\n7,2026-01-01,soon\n", support.read "m.csv")
  end)

  it("keeps a float that is no number as text, when asked", function()
    cli.sql("s.db", "CREATE TABLE t (f REAL); INSERT INTO t VALUES (-1e999), (1.5)")
    shell(0, "$rebatch load s.db --from t --into x.db --type f=string")
    assert.equal("-Infinity\n1.5", cli.sql("x.db", "SELECT f FROM t"))
  end)

  it("says when some rows are from a run that failed", function()
    cli.sql("s.db", [[CREATE TABLE o (id INTEGER PRIMARY KEY, pad TEXT, day DATE);
      INSERT INTO o SELECT value, hex(zeroblob(500)),
        iif(value = 12000, 'soon', NULL) FROM generate_series(1, 12000)]])
    shell(1, "$rebatch load s.db --from o --into x.db")
    cli.sql("s.db", "UPDATE o SET day = NULL")
    cli.has(shell(0, "$rebatch load s.db --from o --into x.db"), "as the source was then")
  end)

  it("widens nothing if a --type names no column", function()
    shell(0, "printf 'id\\n1\\n' >t.csv; $rebatch load t.csv --into s.db")
    cli.has(shell(1, "$rebatch load t.csv --into s.db --type di=string --type id=string --widen"), 'no column "di"')
    assert.equal("integer", cli.sql("s.db", "SELECT typeof(id) FROM t"))
  end)

  it("exports rows with NULL keys, and only columns that exist", function()
    cli.sql("s.db", "CREATE TABLE k (c TEXT PRIMARY KEY, v); INSERT INTO k VALUES (NULL, NULL), ('a', 2)")
    cli.has(shell(0, "$rebatch export s.db --table k --to o.csv"), "2 rows", "--option null=NULL")
    cli.has(shell(2, "$rebatch export s.db --table k --to o.csv --option columns=c,price"), '"price"')
  end)

  it("makes no database that is named like a file of records", function()
    cli.has(cli.expect(2, "load", write("t.csv", "a\n1\n"), "--into", "out.csv").err, "rebatch export")
  end)

  it("writes nothing in a dry run", function()
    write("a [1].csv", "Id,Price\n1,19.90\n")
    assert.equal("column  type     row 1\nid      integer  1\nprice   decimal  19.90\n",
      cli.expect(0, "load", "a [1].csv", "--into", "s.db", "--dry-run").out)
    assert.equal("a [1].csv", cli.files())
  end)

  it("prints a job that does the same, and shares its ledger", function()
    write("t.csv", "a,b\n1,2\n")
    write("job.lua", cli.expect(0, "load", "t.csv", "--into", "s.db", "--type", "b=string", "--print-job").out)
    cli.expect(0, "run", "job.lua", "--repo", "s.db")
    assert.equal("integer|text", cli.sql("s.db", "SELECT typeof(a), typeof(b) FROM t"))
    cli.has(cli.expect(0, "load", "t.csv", "--into", "s.db").out, "passed over")
    write("job.lua", cli.expect(0, "export", "s.db", "--table", "t", "--to", "o.tsv", "--print-job").out)
    cli.expect(0, "run", "job.lua")
    assert.equal("a\tb\n1\t2\n", support.read "o.tsv")
  end)

  it("prints no password", function()
    local job = cli.expect(0, "load", "t.csv", "--into", "postgresql://u:made-up@127.0.0.1:1/x", "--repo", "r.db",
      "--print-job").out
    cli.lacks(job, "made-up")
    cli.has(job, 'os.getenv "REBATCH_INTO"')
  end)

  it("keeps a table's indexes and triggers when it widens a column", function()
    cli.sql("s.db", [[CREATE TABLE t (a DECIMAL(10,2) CHECK (a IN (1, 2)), /* n, */ "n" integer NOT NULL, ok BOOLEAN);
      CREATE INDEX i ON t (n); CREATE TABLE log (n); INSERT INTO t VALUES (1, 5, 1);
      CREATE TRIGGER g AFTER INSERT ON t BEGIN INSERT INTO log VALUES (new.n); END]])
    cli.expect(0, "load", write("t.csv", "n,ok\n007,maybe\n"), "--into", "s.db", "--type", "n=string", "--type",
      "ok=string", "--widen")
    assert.equal("1|5|true\n|007|maybe\n007\ni", cli.sql("s.db",
      "SELECT * FROM t; SELECT * FROM log; SELECT name FROM pragma_index_list('t')"))
  end)

  it("gives no id out again after it widens a column, and keeps a check that names the table", function()
    cli.sql("s.db", [[CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, n INTEGER CHECK (t.n <> 0));
      INSERT INTO t VALUES (1, 5), (9, 5); DELETE FROM t WHERE id = 9]])
    cli.expect(0, "load", write("t.csv", "n\n007\n"), "--into", "s.db", "--type", "n=string", "--widen")
    assert.equal("1|5\n10|007", cli.sql("s.db", "SELECT * FROM t"))
  end)

  for _, case in ipairs {
    { "1,2026-03-04\n2,2026-03-05\n", "", 1, "--option header=false" },
    { "a\n\xE9\n", "", 1, "--option encoding" },
    { 'a, "b"\n1, "c"\n', "", 1, "--option trim=true" },
    { "a,b\n1\n", "", 1, "--skip N" },
    { "a;b\n25.000;x\n", "--type a=integer", 1, "--option a.thousands=." },
    { "a\n1\n", "--key b", 1, '--key "b" is no column' },
    { "a\n1\n", "--type b=string", 1, 'no column "b" for --type' },
    { "a\n1\n", "--type a=strin", 2, 'did you mean "string"' },
    { "a\n1\n", "--option encodin=x", 2, 'unknown --option "encodin"' },
    { "a\n", "--replace", 1, "--option allow_empty=true" },
    { "a\n1\n", "other.csv", 2, "in quotes" },
    { "a\n1\n", "--cursor a", 2, "--from" },
    { "a\n1\n", "--option a.decimal=,", 2, "--type a=decimal" },
    { "a\n1\n", "--option settle=5 --replace", 2, "does not go with --replace" },
    { "a\n1\n", "--table a --table b", 2, "--table" },
    { "a,b\n1,2\n", "--option header=a,b", 1, "--option skip_lines=1" },
    { "a;b\n1;1.200\n", "--type b=integer --option b.decimal=,", 1, "--option b.decimal=, --option b.thousands=." },
    { '{"a":1}\n', "--option format=json", 1, "--option format=jsonl" },
  } do
    it("refuses in its own terms, with " .. case[4], function()
      write("t.csv", case[1])
      local said = shell(case[3], "$rebatch load --into s.db t.csv " .. case[2])
      cli.has(said, case[4])
      assert.is_nil(said:find "`[%l_]+`" or said:find "%l = [\"{tf]" or said:find "ers%.%l", said)
    end)
  end

  it("exports a query, and leaves only its file", function()
    cli.sql("s.db", "CREATE TABLE t (a, b); INSERT INTO t VALUES (2, 'x'), (1, NULL)")
    cli.has(shell(2, "$rebatch export s.db --query 'SELECT * FROM t' --to o.csv"), "--key")
    cli.has(shell(1, "$rebatch export s.db --query 'SELECT c FROM t' --key c --to o.csv"), "no such column")
    assert.equal("o.csv.gz: 2 rows written\na,b\n1,\n2,x\n",
      shell(0, "$rebatch export s.db --query 'SELECT * FROM t' --key a --to o.csv.gz && gunzip <o.csv.gz"))
    assert.equal("o.csv.gz s.db", cli.files())
  end)
end)

-- `rebatch load` and `rebatch export`, out of MySQL and into it.

local cli = require "spec.cli.helper"
local mysql = require "spec.mysql.support"
local postgres = require "spec.postgres.support"
local support = require "spec.support"

mysql.describe("rebatch load", function()
  local home = mysql.in_scratch_database()

  local ORDERS = [[CREATE TABLE orders (id BIGINT UNSIGNED PRIMARY KEY, least BIGINT, most INT UNSIGNED,
      huge DECIMAL(65), amount DECIMAL(40, 20), rate DOUBLE, single FLOAT, day DATE, local DATETIME(6),
      at TIMESTAMP(6) NULL, span TIME(6), data BLOB, note TEXT, old VARCHAR(9) CHARSET latin1, size ENUM('s', 'l'),
      bits BIT(64), doc JSON);
    INSERT INTO orders VALUES (18446744073709551615, -9223372036854775808, 4294967295, repeat('9', 65),
      -12345678901234567890.12345678901234567890, 0.30000000000000004e0, 1.0000001, '1000-01-01',
      '9999-12-31 23:59:59.999999', '2038-01-19 03:14:07.000001', '-838:59:58.000001', x'00ff5c27', '😀 \N ''é', 'é€',
      'l', 18446744073709551614, '{"a": [1, "😀"]}');
    INSERT INTO orders (id, data, note) VALUES (0, '', '');]]
  local FULL = "18446744073709551615|-9223372036854775808|4294967295|" .. ("9"):rep(65)
    .. "|-12345678901234567890.12345678901234567890|0.30000000000000004|1.0000001|1000-01-01|9999-12-31 23:59:59.999999"
    .. "|2038-01-19 03:14:07.000001@|-838:59:58.000001|BLOB|😀 \\N 'é|é€|l|18446744073709551614|"
    .. '{"a": [1, "😀"]}'

  describe("into PostgreSQL", function()
    if not postgres.server_url then
      return pending "needs a PostgreSQL server, in $REBATCH_TEST_POSTGRES"
    end
    local target = postgres.in_scratch_schema()

    it("keeps every value, and takes a zero date for a bad record", function()
      home.sql(ORDERS .. "INSERT INTO orders (id, day) VALUES (7, '0000-00-00')")
      local into = target.url .. "%20-cTimeZone%3DAsia/Tokyo"
      cli.has(cli.expect(1, "load", home.url, "--from", "orders", "--into", into).err, "0000-00-00", "id = 7")
      cli.expect(0, "load", home.url, "--from", "orders", "--into", into, "--skip", 1)
      assert.equal("0|||||||||||\\x|||||\n" .. FULL:gsub("@", "+00"):gsub("BLOB", "\\x00ff5c27"),
        target.psql "SET TimeZone = 'UTC'; SELECT * FROM orders ORDER BY id")
      assert.equal("numeric|bigint|numeric|date|timestamp without time zone|timestamp with time zone|bytea|t|parse",
        target.psql [[SELECT pg_typeof(id), pg_typeof(least), pg_typeof(amount), pg_typeof(day), pg_typeof(local),
          pg_typeof(at), pg_typeof(data), note = '' AND old IS NULL, (SELECT kind FROM rebatch_reject)
          FROM orders WHERE id = 0]])
    end)
  end)

  it("copies invisible columns too", function()
    home.sql "CREATE TABLE t (id INT PRIMARY KEY, hidden INT INVISIBLE); INSERT INTO t (id, hidden) VALUES (1, 2)"
    cli.expect(0, "export", home.url, "--table", "t", "--to", "t.csv")
    assert.equal("id,hidden\n1,2\n", support.read "t.csv")
  end)

  it("fails for a key that the server cannot spell, and does not read it for ever", function()
    local rows = {}
    for id = 1, 1500 do
      rows[id] = ("(concat(_cp1250 x'81', %d))"):format(id)
    end
    home.sql("CREATE TABLE t (k VARCHAR(9) CHARSET cp1250 PRIMARY KEY); INSERT INTO t VALUES "
      .. table.concat(rows, ","))
    cli.has(cli.expect(1, "export", home.url, "--table", "t", "--to", "t.csv").err, "not read as it is stored")
  end)

  it("keeps every value from one MySQL database to another, and its history in rebatch.db", function()
    home.sql(ORDERS)
    local other = home.another()
    cli.expect(0, "load", home.url, "--from", "orders", "--into", other)
    assert.equal(FULL:gsub("@", ""):gsub("BLOB", "00FF5C27"), mysql.client(other, [[SELECT id, least, most, huge,
      amount, rate, single, day, local, at, span, hex(data), note, old, size, bits, doc FROM orders WHERE id > 0]]))
    cli.has(cli.expect(0, "list").out, "load-orders")
  end)

  it("knows a table however its server is spelled", function()
    home.sql "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE u (id INT)"
    local alias = home.url:gsub("^mysql", "mariadb"):gsub("127.0.0.1", "localhost")
    cli.has(cli.expect(2, "load", alias, "--from", "t", "--into", home.url).err, "into itself")
    cli.expect(0, "load", home.url, "--from", "t", "--into", home.url, "--table", "u")
    cli.has(cli.expect(0, "load", alias, "--from", "t", "--into", home.url, "--table", "u").out, "passed over")
    assert.equal("1", home.sql "SELECT count(*) FROM u")
  end)

  it("loads files once, upserts, widens and replaces, and `export` gives the rows back", function()
    local function load(text, ...)
      return cli.expect(0, "load", support.write("prices.csv", "id,paid,n\n" .. text), "--into", home.url, ...)
    end
    local function rows()
      return home.sql "SELECT group_concat(id, ':', paid, ':', n ORDER BY id) FROM prices"
    end
    load "1,true,5\n2,false,6\n"
    cli.has(load("1,true,5\n2,false,6\n").out, "passed over")
    load("2,true,7\n3,false,8\n", "--key", "id")
    assert.equal("1:1:5,2:1:7,3:0:8", rows())
    load("3,true,many\n4,true,007\n", "--key", "id", "--replace", "--type", "n=string", "--widen")
    assert.equal("3:1:many,4:1:007", rows())
    cli.expect(0, "export", home.url, "--table", "prices", "--key", "id", "--to", "out.csv")
    assert.equal("id,paid,n\n3,1,many\n4,1,007\n", support.read "out.csv")
  end)
end)

local postgres = require "spec.postgres.support"
local rebatch = require "rebatch"

postgres.describe("writers.table on PostgreSQL", function()
  local home = postgres.in_scratch_schema()

  local function load(items, options, step)
    step = step or {}
    step.name, step.reader, step.writer = "load", rebatch.readers.list(items), rebatch.writers.table(options)
    local repo <close> = assert(rebatch.open(home.url))
    local execution, err = repo:run(rebatch.job { name = postgres.unique_name(), steps = { step } })
    return execution, err and err.execution.error, execution and repo:rejects(execution.id)
  end

  local function numbered(count, fields)
    local items = {}
    for n = 1, count do
      items[n] = fields and fields(n) or {}
      items[n].n = n
    end
    return items
  end

  it("uses COPY for a plain table", function()
    home.psql "CREATE TABLE t(n integer, how text DEFAULT current_query())"
    assert(load(numbered(100), { name = "t" }))
    assert.equal("100", home.psql "SELECT count(DISTINCT n) FROM t WHERE how LIKE '%COPY%'")
  end)

  -- A column of a type that the driver does not know calls for COPY's text format.
  for how, way in pairs { ["binary COPY"] = { 1000, "text" }, ["text COPY"] = { 1000, "date" },
    INSERT = { 1, "text" } } do
    local chunk, other_type = table.unpack(way)

    it("stores every value exactly by " .. how, function()
      home.psql('CREATE TABLE t(n smallint, "a ""b""?" text, b bytea, f float8, i bigint, yes boolean, '
        .. "negative integer, other " .. other_type .. ")")
      local texts = { "\\N", "\\.", "a\tb\nc\r\n\\", "", " é😀 ", "\1\8\12", "NULL", '"', ("x"):rep(50000) }
      local floats = { 0.1, 1e300, -0.0, 5e-324, math.huge, 1 / 3, 19.99, 2.0 ^ 53, 0.1 + 0.2 }
      local items = numbered(#texts, function(n)
        return { ['a "b"?'] = texts[n], b = texts[n] .. "\0\xff", f = floats[n], i = math.mininteger + n - 1,
          yes = n % 2 == 0, negative = -n << 20 }
      end)
      items[#items + 1] = { n = #items + 1 }
      assert(load(items, { name = "t" }, { chunk = chunk }))
      local repo <close> = assert(rebatch.open(home.url))
      assert.same(items, repo:query "SELECT * FROM t ORDER BY n")
      assert.equal("5c4e|5c4e00ff",
        home.psql [[SELECT encode(convert_to("a ""b""?", 'UTF8'), 'hex'), encode(b, 'hex') FROM t WHERE n = 1]])
    end)

    it("rejects only the rows that do not fit, by " .. how, function()
      home.psql(("CREATE TABLE t(n integer, whole smallint CHECK (whole >= 0), s varchar(3), other %s)")
        :format(other_type))
      local items = numbered(20, function() return { whole = 3.0, s = "ok" } end)
      items[2].whole, items[5].whole, items[6].whole, items[9].whole = 2.5, "many", 1 << 20, -1
      items[11].s, items[12].s, items[20].s = "long", "a\0", "\xff"
      local _, _, rejects = load(items, { name = "t" },
        { chunk = chunk, skip = { on = { "constraint" }, limit = 7 } })
      assert.equal(7, #rejects)
      assert.matches("for the row n = 2,", rejects[1].message)
      assert.equal("{1,3,4,7,8,10,13,14,15,16,17,18,19}", home.psql "SELECT array_agg(n ORDER BY n) FROM t")
    end)
  end

  it("leaves the checking of binary values to the server, but lets no integer wrap round", function()
    home.psql "CREATE TABLE t(n integer, small smallint, f float8, s varchar(3))"
    for _, bad in ipairs { { s = "long" }, { s = "a\0" }, { s = "\xff" }, { small = 1 << 15 } } do
      local _, err = load(numbered(300, function(n) return n == 299 and bad end), { name = "t" })
      assert.equal("constraint", err.kind)
      assert.matches("for the row n = 299,", err.message)
    end
    assert(load(numbered(300, function(n) return { f = n } end), { name = "t" }))
    assert.equal("300", home.psql "SELECT count(*) FROM t WHERE f = n")
  end)

  it("says which value COPY refused", function()
    home.psql "CREATE TABLE t(n integer, d date)"
    local _, err = load(numbered(20, function(n) return { d = "2024-02-" .. n + 10 } end), { name = "t" })
    assert.equal("constraint", err.kind)
    assert.matches('range: "2024%-02%-30", for the row n = 20, d = ', err.message)
    assert.equal("", home.psql "TABLE t")
  end)

  it("gives a nil field its default, row by row and in order", function()
    home.psql [[CREATE TABLE t(id integer GENERATED ALWAYS AS IDENTITY, n integer, s text DEFAULT 'default',
      twice integer GENERATED ALWAYS AS (2 * n) STORED)]]
    assert(load(numbered(30, function(n) return { s = (n == 1 or n > 15) and "given" or nil } end),
      { name = "t" }))
    assert.equal("default|14\ngiven|16",
      home.psql "SELECT s, count(*) FROM t WHERE id = n AND twice = 2 * n GROUP BY s ORDER BY s")
  end)

  it("lets the later of two rows with one key win, however large the chunk", function()
    home.psql "CREATE TABLE t(k integer PRIMARY KEY, n integer)"
    assert(load(numbered(2500, function(n) return { k = n % 2 } end), { name = "t", key = "k" },
      { chunk = 2500 }))
    assert.equal("0|2500\n1|2499", home.psql "SELECT * FROM t ORDER BY k")
  end)

  it("obeys views and rules, which COPY would not", function()
    home.psql [[CREATE TABLE t(n integer); CREATE VIEW v AS TABLE t;
      CREATE TABLE front(n integer); CREATE RULE r AS ON INSERT TO front DO INSTEAD INSERT INTO t VALUES (NEW.n)]]
    assert(load(numbered(20), { name = "v" }))
    assert(load(numbered(20), { name = "front" }))
    assert.equal("40|0", home.psql "SELECT count(*), (SELECT count(*) FROM front) FROM t")
  end)

  it("skips the row that breaks a deferred foreign key", function()
    home.psql [[CREATE TABLE parent(n integer PRIMARY KEY); INSERT INTO parent SELECT generate_series(2, 20);
      CREATE TABLE t(n integer REFERENCES parent DEFERRABLE INITIALLY DEFERRED)]]
    assert(load(numbered(20), { name = "t" }, { skip = { on = { "constraint" }, limit = 1 } }))
    assert.equal("19|2", home.psql "SELECT count(*), min(n) FROM t")
  end)

  it("writes to a table in another schema", function()
    local _, schema = home.another()
    home.psql(("CREATE TABLE %s.t(n integer)"):format(schema))
    assert(load(numbered(20), { name = schema .. ".t" }))
    assert.equal("210", home.psql(("SELECT sum(n) FROM %s.t"):format(schema)))
  end)
end)

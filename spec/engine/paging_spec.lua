-- readers.sql gives each row once and in order, whatever its key. Pages are made tiny, so that most keys end one.

local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local Keyset = require "rebatch.db.keyset"
local rebatch = require "rebatch"
local support = require "spec.support"

local SEED = tonumber(os.getenv "SEED") or 12

local function words(text)
  local list = {}
  for word in text:gmatch "[^|\n]+" do
    list[#list + 1] = word:match "^%s*(.+)"
  end
  return list
end

local SQLITE_VALUES = words [[0|1|2|9|10|-1|1.5|0.1|0.30000000000000004|5e-324|1e999|-1e999|9007199254740992.0
  9007199254740993|9223372036854775807|-9223372036854775808|9223372036854775808.0|''|' '|'a'|'A'|'a '|'B'|'b'|'it''s'
  'é'|'É'|'1'|'01'|'1.0'|'10'|'9'|' 2'|'1e1'|char(97, 0, 98)|CAST(x'ff' AS TEXT)|x''|x'00'|x'31'|x'61'|x'ff']]

local TEXTS = [[''|' '|'a'|'A'|'a '|'B'|'b'|'it''s'|'é'|'É'|'10'|'9'|'a\b'|'?'|':x'|'%s'|'$1']]
local FLOATS = "0|0.1|0.3|0.30000000000000004|-1e30|1e-30|16777217|'NaN'|'Infinity'|'-Infinity'"
local TIMES = "'2026-10-25 00:30Z'|'2026-10-25 01:30Z'|'2026-10-25 01:30:00.000001Z'|'0044-03-15 BC'|'infinity'"
local POSTGRESQL_VALUES = {
  bigint = "0|9|10|-1|9007199254740992|9007199254740993|9223372036854775807", boolean = "true|false",
  numeric = "0|1.0|1.10|9|10|0.100000000000000000001|0.100000000000000000002|1e40|'NaN'",
  real = FLOATS, float8 = FLOATS, text = TEXTS, ["char(4)"] = TEXTS, ["text COLLATE natural_order"] = TEXTS,
  ["varchar(9) COLLATE caseless"] = TEXTS, name = TEXTS, timestamp = TIMES, timestamptz = TIMES, date = TIMES,
  bytea = [[''|'\x00'|'\x0000'|'\x27'|'\x5c'|'\x5c78'|'\xff'|'a']], mood = "'sad'|'fine'|'happy'",
  interval = "'1 day'|'25 hours'|'1 mon'|'-1 day 2 hours'|'0.000001 sec'", money = "1|9.99|-5|1000000",
  uuid = "md5('a')::uuid|md5('b')::uuid|md5('c')::uuid", inet = "'10.0.0.9'|'10.0.0.10'|'10.0.0.0/8'|'::1'",
  jsonb = [['null'|'1'|'"1"'|'[1]'|'{"a":"?"}'|'true']], ["int[]"] = "'{}'|'{9}'|'{10}'|'{9,1}'|'{NULL}'",
  ["bit(2)"] = "B'00'|B'01'|B'10'", positive = "1|9|10|100", int4range = "'empty'|'[1,2)'|'[1,9)'|'(,5)'",
}
local POSTGRESQL_TYPES = [[CREATE TYPE mood AS ENUM ('sad', 'fine', 'happy');
  CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
  DO $$ BEGIN
    CREATE COLLATION caseless (provider = icu, locale = 'und@colStrength=secondary', deterministic = false);
    CREATE COLLATION natural_order (provider = icu, locale = 'und');
  EXCEPTION WHEN feature_not_supported THEN -- a server without ICU
    CREATE COLLATION caseless FROM "C";
    CREATE COLLATION natural_order FROM "C";
  END $$]]

local MYSQL_TIMES = "'2026-10-25 00:30:00'|'2026-10-25 01:30:00'|'2026-10-25 01:30:00.000001'|'1970-01-01 00:00:01'"
local MYSQL_FLOATS = "0|0.1|0.3|0.30000000000000004e0|-1e30|1e-30|16777217|16777218|1.0000001"
local MYSQL_VALUES = {
  bigint = POSTGRESQL_VALUES.bigint, year = "0|1901|2155", float = MYSQL_FLOATS, double = MYSQL_FLOATS,
  ["bigint unsigned"] = "0|9|10|9223372036854775807|18446744073709551614|18446744073709551615",
  ["decimal(65, 21)"] = "0|1.10|9|10|-0.5|0.100000000000000000001|0.100000000000000000002|1e40",
  ["varchar(9) COLLATE utf8mb4_general_ci"] = TEXTS, ["varchar(9) COLLATE utf8mb4_unicode_ci"] = TEXTS,
  ["varchar(9) CHARSET latin1"] = TEXTS, ["varchar(9) COLLATE utf8mb4_bin"] = TEXTS, ["varchar(9)"] = TEXTS,
  ["char(4) COLLATE utf8mb4_general_ci"] = TEXTS, ["varbinary(4)"] = "''|x'00'|x'0000'|x'27'|x'5c'|x'ff'|'a'|'a '",
  ["datetime(6)"] = MYSQL_TIMES, ["timestamp(6)"] = MYSQL_TIMES, date = "'0999-01-01'|'2026-10-25'|'9999-12-31'",
  ["time(1)"] = "'-838:59:59'|'-00:00:00.5'|'09:00'|'10:00'|'100:00:00'", ["bit(9)"] = "0|1|9|10|256|511",
  ["bit(64)"] = "0|9|10|18446744073709551614|18446744073709551615",
  ["enum('sad', 'fine', 'happy', '1')"] = "'sad'|'fine'|'happy'|'1'", ["set('z', 'a')"] = "''|'z'|'a'|'z,a'",
}

local function pick(list)
  return list[math.random(#list)]
end

-- Each is { declaration, values as SQL }.
local function key_types(dialect)
  local types = {}
  if dialect ~= "sqlite" then
    for declaration, values in pairs(dialect == "mysql" and MYSQL_VALUES or POSTGRESQL_VALUES) do
      types[#types + 1] = { declaration, words(values) }
    end
    table.sort(types, function(a, b) return a[1] < b[1] end)
    return types
  end
  for _, affinity in ipairs { "INTEGER", "REAL", "NUMERIC", "TEXT", "BLOB" } do
    for _, collation in ipairs { "BINARY", "NOCASE", "RTRIM" } do
      types[#types + 1] = { affinity .. " COLLATE " .. collation, SQLITE_VALUES }
    end
  end
  return types
end

databases.all("paging by key", function(world)
  local types, sizes, tables = key_types(world.dialect), Keyset.sizes, 0

  before_each(function()
    math.randomseed(SEED)
    world.exec(world.dialect == "postgresql" and POSTGRESQL_TYPES or "SELECT 1")
  end)
  after_each(function() Keyset.sizes = sizes end)

  -- A table whose columns k1, k2... are a unique key, and whose `id` no other table's row has.
  local function make_table(key_columns, is_indexed)
    tables = tables + 1
    local name, key, declarations, rows = "t" .. tables, {}, {}, {}
    for index, column in ipairs(key_columns) do
      key[index], declarations[index] = "k" .. index, ("k%d %s"):format(index, column[1])
    end
    for row = 1, 40 do
      local cells = { tables * 100 + row }
      for index, column in ipairs(key_columns) do
        cells[index + 1] = pick(column[2])
      end
      rows[row] = ("INSERT INTO %s VALUES (%s) %s;"):format(name, table.concat(cells, ", "),
        world.dialect == "mysql" and "ON DUPLICATE KEY UPDATE id = id" or "ON CONFLICT DO NOTHING")
    end
    world.exec(("CREATE TABLE %s (id INTEGER, %s); CREATE UNIQUE INDEX %s_key ON %s (%s); %s %s"):format(name,
      table.concat(declarations, ", "), name, name, table.concat(key, ", "), table.concat(rows),
      is_indexed and "" or ("DROP INDEX %s_key %s"):format(name, world.dialect == "mysql" and "ON " .. name or "")))
    return "SELECT * FROM " .. name, key
  end

  -- Stops once, so that a key goes through the checkpoint too.
  local function read_ids(query, key)
    Keyset.sizes = { rows = math.random(3), growth = 1 }
    local ids, has_stopped = {}, false
    local job = jobs.copy({
      chunk = math.random(2, 20), reader = rebatch.readers.sql { query = query, key = key },
      writer = function(items, ctx)
        for _, item in ipairs(items) do
          ids[#ids + 1] = item.id
        end
        assert(#ids < 200, "it reads without end")
        if not has_stopped then
          has_stopped = true
          ctx:stop()
        end
      end,
    }, { name = "read" .. tables })
    local execution, err = world.repo:run(job)
    if err and err.code == "stopped" then
      execution, err = world.repo:run(job)
    end
    return execution and ids or tostring(err)
  end

  local function assert_each_once(query, key, about)
    local order = table.concat(key, ", ")
    local expected = world.column(("SELECT id AS v FROM (%s LIMIT 999) AS q ORDER BY %s"):format(query, order))
    local groups = world.column(("SELECT 1 AS v FROM (%s LIMIT 999) AS q GROUP BY %s"):format(query, order))
    about = ("%s (seed %d)"):format(about, SEED)
    if #groups == #expected then
      assert.same(expected, read_ids(query, key), about)
    else
      assert.matches("has a duplicate", tostring(read_ids(query, key)), 1, true, about)
    end
  end

  it("gives each row once, for every type and collation", function()
    for _, column in ipairs(types) do
      local query, key = make_table({ column }, math.random(3) > 1)
      assert_each_once(query, key, column[1])
    end
  end)

  it("gives each row once, for keys of several columns", function()
    for _ = 1, 10 do
      local first, second = pick(types), pick(types)
      local few = { first[1], { pick(first[2]), pick(first[2]), pick(first[2]) } }
      local query, key = make_table({ few, second, math.random(2) == 1 and few or nil }, math.random(3) > 1)
      assert_each_once(query, key, first[1] .. ", " .. second[1])
    end
  end)

  if world.dialect == "sqlite" then
    it("gives each row once, or names a duplicate, where the arms of a union differ in affinity", function()
      for _ = 1, 40 do
        local arms, about, collation = {}, "", pick { "BINARY", "NOCASE", "RTRIM" }
        for index = 1, 2 do
          local values = {}
          for count = 1, 6 do
            values[count] = pick(SQLITE_VALUES)
          end
          local declaration = pick(types)[1]:gsub("%u+$", collation)
          arms[index], about = make_table({ { declaration, values } }, math.random(4) > 1), about .. declaration .. "; "
        end
        assert_each_once(table.concat(arms, " UNION ALL "), { "k1" }, about)
      end
    end)
  end

  it("keeps both of two columns that have one name, or on MySQL names them", function()
    local reader = rebatch.readers.sql {
      database = world.database, query = "SELECT 5 AS id, 'child' AS name, 'parent' AS name", key = "id",
    }
    if world.dialect == "mysql" then
      return assert.matches("Duplicate column name 'name'", jobs.failure(world.repo:run(jobs.copy { reader = reader }))
        .message)
    end
    assert.same({ { id = 5, name = "child", ["name:1"] = "parent" } }, (rebatch.preview(reader)))
  end)

  describe("does work in line with the rows", function()
    local ROWS = 4000

    -- SQLite counts the steps of its machine, and a server the rows that it visits:
    -- PostgreSQL at the session's end.
    local function work_for_each_row(query, key)
      local is_sqlite, is_mysql, location = world.dialect == "sqlite", world.dialect == "mysql", world.another()
      world.exec(("CREATE TABLE big (a INTEGER, b INTEGER, c INTEGER); INSERT INTO big WITH RECURSIVE n(i) AS (SELECT 1"
        .. " UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT i / 2000, i, -i FROM n; CREATE INDEX by_b ON big (b);"
        .. " CREATE INDEX by_a_b ON big (a, b); ANALYZE %s big"):format(ROWS, is_mysql and "TABLE" or ""), location)
      Keyset.sizes = { rows = 20, growth = sizes.growth }
      local source <close> = assert(rebatch.open(is_mysql and ":memory:" or location))
      local reader, visits = rebatch.readers.sql { query = query, key = key }, 0
      assert.equal(ROWS, assert(source:run(jobs.copy { chunk = ROWS, reader = reader, database = location,
        writer = function(_, ctx)
          for _, count in ipairs(is_mysql and ctx.db:query "SHOW SESSION STATUS LIKE 'Handler_read%'" or {}) do
            visits = visits + count.Value
          end
        end })).totals.copy.read)
      if is_mysql then
        return visits / ROWS
      end
      if is_sqlite then
        return source:query("SELECT sum(nstep) AS n FROM sqlite_stmt WHERE sql LIKE '%FROM big%'")[1].n / 20 / ROWS
      end
      source:close()
      return support.wait_for("the statistics", function()
        visits = world.column("SELECT seq_tup_read + idx_tup_fetch AS v FROM pg_stat_user_tables"
          .. " WHERE relid = 'big'::regclass AND seq_scan + idx_scan > 5", location)[1]
        return visits and visits / ROWS
      end)
    end

    for name, case in pairs {
      ["where the query bounds the key"] = { "SELECT * FROM big WHERE b BETWEEN 1 AND 4000", "b" },
      ["where the key's first column repeats"] = { "SELECT * FROM big", { "a", "b" } },
      ["where no index gives the order"] = { "SELECT * FROM big", "c" },
    } do
      it(name, function()
        local work = work_for_each_row(case[1], case[2]) -- reading from the start for each page would make it 100
        assert.is_true(work > 0.1 and work < 12, tostring(work))
      end)
    end
  end)
end)

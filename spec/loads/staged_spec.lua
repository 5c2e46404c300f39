local databases = require "spec.support.databases"
local jobs = require "spec.support.jobs"
local loads = require "spec.loads.support"
local rebatch = require "rebatch"
local support = require "spec.support"

local NEXT = loads.NEXT
local ORDERS = "CREATE TABLE orders (id BIGINT PRIMARY KEY, name TEXT NOT NULL);"
local OLD = "INSERT INTO orders VALUES (1, 'old'), (9, 'old');"

local function new(...)
  local items = {}
  for index, id in ipairs { ... } do
    items[index] = { id = id, name = "new" }
  end
  return items
end

local function load(items, options, step)
  step, options.name = step or {}, "orders"
  step.chunk, step.reader = 2, step.reader or rebatch.readers.list(items)
  step.writer = step.writer or rebatch.writers.table(options)
  return jobs.copy(step)
end

local function fail_once_at(id)
  local fail = jobs.fail_once_at(id)
  return function(item) return fail(item.id) and item end
end

databases.all("a staged table", function(world)
  local function rows(columns, location)
    return loads.rows(world, columns or "id, name", location)
  end

  -- What tells one table's storage from another's.
  local function storage_of(name)
    return world.column((world.dialect == "sqlite" and "SELECT rootpage AS v FROM sqlite_master WHERE name = '%s'"
      or "SELECT relfilenode::bigint AS v FROM pg_class WHERE oid = to_regclass('%s')"):format(name))[1]
  end

  it("shows nothing until the step completes, and resumes where it was", function()
    world.exec(ORDERS .. OLD)
    local job = load(new(2, 3, 4, 5), { staged = true }, { processor = fail_once_at(5) })
    jobs.failure(world.repo:run(job))
    assert.same({ "1:old", "9:old" }, rows())
    assert.equal(2, assert(world.repo:run(job)).steps[1].read)
    assert.same({ "1:old", "2:new", "3:new", "4:new", "5:new", "9:old" }, rows())
    assert.same({}, loads.work_tables(world))
  end)

  for title, setup in pairs { ["a new table"] = "SELECT 1", ["an empty one, with its index"] = ORDERS
    .. "CREATE INDEX by_name ON orders (name)" } do
    it((world.dialect == "mysql" and "fills " or "copies no rows into ") .. title, function()
      world.exec(setup)
      local job = load(new(1, 2, 3), { staged = true, create = true, key = "id" }, { processor = fail_once_at(3) })
      jobs.failure(world.repo:run(job))
      local staged = world.dialect ~= "mysql" and assert(storage_of(loads.work_tables(world)[1]))
      assert(world.repo:run(job))
      if staged then
        assert.equal(staged, storage_of "orders")
        assert.equal(setup:find "by_name" ~= nil, storage_of "by_name" ~= nil)
      end
      assert.same({ "1:new", "2:new", "3:new" }, rows())
      assert.same({}, loads.work_tables(world))
    end)
  end

  it("replaces every row, and keeps indexes and views", function()
    world.exec(ORDERS .. "CREATE UNIQUE INDEX once ON orders (name, id); CREATE VIEW ids AS SELECT id FROM orders")
    assert(world.repo:run(load(new(1, 9), { replace = true })))
    assert(world.repo:run(load(new(1, 2, 3), { replace = true }), {}, NEXT))
    assert.same({ 1, 2, 3 }, world.column "SELECT id AS v FROM ids ORDER BY 1")
    world.exec("DROP INDEX once" .. (world.dialect == "mysql" and " ON orders" or ""))
  end)

  it("replaces only the rows that match, and refuses a row that does not", function()
    world.exec(ORDERS .. OLD .. "INSERT INTO orders VALUES (5, 'new')")
    assert(world.repo:run(load(new(2, 3), { replace = { name = function() return "new" end } })))
    assert.same({ "1:old", "2:new", "3:new", "9:old" }, rows())
    local err = jobs.failure(world.repo:run(load(new(4), { replace = { name = "old" } }), {}, NEXT))
    assert.matches('id = 4.*does not match replace = .*"old"', err.message)
    err = jobs.failure(world.repo:run(load(new(4), { replace = { name = function() end } })))
    assert.matches('no value for the column "name"', err.message)
    assert.same({ "1:old", "2:new", "3:new", "9:old" }, rows())
  end)

  it("with a key mirrors deletions, and updates in place what others refer to", function()
    world.exec(ORDERS .. OLD .. [[ALTER TABLE orders ADD note TEXT; UPDATE orders SET note = 'kept';
      CREATE TABLE items (id BIGINT, FOREIGN KEY (id) REFERENCES orders (id) ON DELETE CASCADE);
      INSERT INTO items VALUES (1), (9)]])
    assert.matches("foreign key of items", jobs.failure(world.repo:run(load(new(1), { replace = true }))).message)
    assert(world.repo:run(load(new(1, 2, 2), { replace = true, key = "id" })))
    assert.same({ "1:new:kept", "2:new:-" }, rows "id, name, note")
    assert.same({ 1 }, world.column "SELECT id AS v FROM items")
  end)

  it("upserts and makes up ids as a writer that is not staged does", function()
    local results, id = {}, ({ sqlite = "INTEGER PRIMARY KEY", postgresql = "SERIAL PRIMARY KEY",
      mysql = "BIGINT AUTO_INCREMENT, INDEX (id)" })[world.dialect]
    for _, staged in ipairs { false, true } do
      world.exec(([[DROP TABLE IF EXISTS orders; CREATE TABLE orders (id %s, name TEXT UNIQUE,
        note TEXT DEFAULT 'usual'); INSERT INTO orders (name, note) VALUES ('a', 'A'), ('b', 'B'), ('c', 'C')]])
        :format(id))
      assert(world.repo:run(load({
        { name = "a" }, { name = "d" }, { name = "b", note = "new" }, { name = "b" }, { name = "e" },
        { name = "c", note = rebatch.null },
      }, { staged = staged, key = "name" }), {}, NEXT))
      assert(world.repo:run(load({ { id = 50, name = "f" }, { id = 51, name = "g" }, { name = "h" } },
        { staged = staged }), {}, NEXT))
      results[staged] = { rows "name, note", world.column("SELECT name AS v FROM orders"
        .. " WHERE id IN (1, 2, 3, 50, 51) ORDER BY id") }
    end
    assert.same({ { "a:A", "b:new", "c:-", "d:usual", "e:usual", "f:usual", "g:usual", "h:usual" },
      { "a", "b", "c", "f", "g" } }, results[true])
    assert.same(results[false], results[true])
  end)

  if world.dialect == "postgresql" then
    it("never moves a sequence back", function()
      world.exec "CREATE TABLE orders (id SERIAL PRIMARY KEY, name TEXT); SELECT setval('orders_id_seq', 100, false)"
      assert(world.repo:run(load(new(1, 2), { staged = true })))
      world.exec "INSERT INTO orders (name) VALUES ('later')"
      assert.same({ true }, world.column "SELECT id >= 100 AS v FROM orders WHERE name = 'later'")
    end)
  elseif world.dialect == "sqlite" then
    it("makes a table that a view already names", function()
      world.exec "CREATE VIEW ids AS SELECT id FROM orders"
      assert(world.repo:run(load({ { id = 1 }, { id = 2, name = "b" } }, { staged = true, create = true, key = "id" })))
      assert.same({ 1, 2 }, world.column "SELECT id AS v FROM ids")
    end)
  end

  it("replaces nothing with no rows, or with rejects, unless that is allowed", function()
    world.exec(ORDERS .. OLD)
    local items, skip = { { id = 2, name = "new" }, { id = 3 } }, { on = { "constraint" } }
    assert.matches("allow_empty", jobs.failure(world.repo:run(load({}, { replace = true }))).message)
    local err = jobs.refused("failed", world.repo:run(load(items, { replace = true }, { skip = skip })))
    assert.matches("has 1 reject.*allow_rejects", err.message)
    assert.equal(1, #world.repo:rejects(err.execution.id))
    assert.same({ "1:old", "9:old" }, rows())
    local done = assert(world.repo:run(load(items, { replace = true, allow_rejects = true }, { skip = skip })))
    assert.same({ "2:new" }, rows())
    assert.same({ 1, 2 }, { #world.repo:rejects(done.id), done.totals.copy.read })
    assert(world.repo:run(load({}, { replace = true, allow_empty = true }), {}, NEXT))
    assert.same({}, rows())
  end)

  it("names the row that publication refuses, and then loads a mended input from the top", function()
    local target = world.another()
    world.exec(ORDERS .. OLD, target)
    local function run(text)
      support.write("in.csv", "id,name\n" .. text)
      return world.repo:run(load(nil, {}, {
        database = target, reader = rebatch.readers.csv { path = "in.csv" },
        processor = function(item, ctx)
          ctx.job_state.seen = (ctx.job_state.seen or 0) + 1
          return item
        end,
        writer = rebatch.writers.all {
          rebatch.writers.csv { path = "copy.csv" }, rebatch.writers.table { name = "orders", staged = true },
        },
      }))
    end
    local err = jobs.failure(run "2,a\n3,b\n9,twice\n4,c\n5,d\n")
    assert.equal("constraint", err.kind)
    assert.matches('orders refuses the row .*"twice".*Nothing is published', err.message)
    assert.same({ "1:old", "9:old" }, rows(nil, target))
    assert.is_false(support.exists "copy.csv")
    local done = assert(run "7,a\n8,b\n")
    assert.same({ "1:old", "7:a", "8:b", "9:old" }, rows(nil, target))
    assert.same({ 2, 2 }, { done.job_state.seen, done.totals.copy.written })
    assert.equal("id,name\n7,a\n8,b\n", support.read "copy.csv")
    assert.equal("", support.run "ls -A | grep staging".out)
  end)

  it("checks foreign keys at publication", function()
    world.exec(([[CREATE TABLE names (name TEXT PRIMARY KEY); INSERT INTO names VALUES ('new');
      CREATE TABLE orders (id BIGINT, name TEXT %s)]]):format(world.dialect == "mysql"
      and ", FOREIGN KEY (name) REFERENCES names (name)" or "REFERENCES names (name) ON DELETE CASCADE NOT NULL"))
    local err = jobs.failure(world.repo:run(load({ new(1)[1], { id = 2, name = "stray" } }, { staged = true })))
    assert.matches('refuses the row .*"stray"', err.message)
    assert(world.repo:run(load(new(1), { staged = true })))
    assert.same({ "1:new" }, rows())
  end)

  for _, staged in ipairs { false, true } do
    it(("adds a column%s, and records that in the audit trail"):format(staged and " at publication" or ""), function()
      world.exec(ORDERS .. OLD)
      local items = new(2, 3, 4)
      items[1].size = 7
      local job = load(items, { staged = staged, new_columns = "add" }, { processor = fail_once_at(4) })
      local failed = jobs.refused("failed", world.repo:run(job)).execution
      assert.equal(staged and 0 or 1, #world.repo:audit(failed.id))
      local audit = world.repo:audit(assert(world.repo:run(job)).id)
      assert.same({ 1, "add_column", 'the column "size" of orders' }, { #audit, audit[1].action, audit[1].reason })
      assert.same({ "1:-", "2:7", "3:-", "4:-", "9:-" }, rows "id, size")
    end)
  end

  for _, layout in ipairs { "the repository", "another database" } do
    it("is replaced once for all parts, in " .. layout, function()
      local target = layout ~= "the repository" and world.another() or nil
      world.exec(ORDERS .. OLD, target)
      local function run(count, processor)
        return world.repo:run(load(nil, { replace = true }, {
          database = target, partition = rebatch.partitions.range { from = 1, to = count, parts = 2 },
          reader = rebatch.readers.list { "from", "to" },
          processor = function(which, ctx) return (processor or assert)(new(ctx.partition[which])[1]) end,
        }))
      end
      assert.matches("allow_empty", jobs.failure(run(0)).message)
      assert.matches("allow_empty", jobs.failure(run(4, function() return nil end)).message)
      jobs.failure(run(4, fail_once_at(4)))
      assert.same({ "1:old", "9:old" }, rows(nil, target))
      assert.equal(4, assert(run(4)).totals.copy.read)
      assert.same({ "1:new", "2:new", "3:new", "4:new" }, rows(nil, target))
      assert.same({}, loads.work_tables(world, target))
    end)

    it("is dropped by abandon, with staging files and waiting entries, in " .. layout, function()
      local target = layout ~= "the repository" and world.another() or nil
      world.exec(ORDERS .. OLD, target)
      local fail = fail_once_at(4)
      local job = load(new(2, 3, 4), {}, {
        database = target,
        processor = function(item, ctx)
          ctx:ledger "seen":put(item.id, true)
          return fail(item)
        end,
        writer = rebatch.writers.all {
          rebatch.writers.table { name = "orders", replace = true }, rebatch.writers.csv { path = "copy.csv" },
        },
      })
      local failed = jobs.refused("failed", world.repo:run(job)).execution
      assert.is_not_nil(loads.work_tables(world, target)[1])
      assert.matches("staging", support.run "ls -A".out)
      assert(world.repo:abandon(failed.id))
      assert.same({}, loads.work_tables(world, target))
      assert.not_matches("staging", support.run "ls -A".out)
      assert.same({ 0 }, world.column("SELECT count(*) AS v FROM rebatch_pending", target))
      assert.same({ "1:old", "9:old" }, rows(nil, target))
    end)
  end

  it("refuses parts or writers that would delete each other's rows", function()
    world.exec(ORDERS .. OLD)
    local function into(replace) return rebatch.writers.table { name = "orders", replace = replace } end
    local function routed(first, second)
      return load({ { id = 1, name = "a" }, { id = 2, name = "b" } }, {}, { writer = rebatch.writers.route {
        by = function(item) return item.name end, to = { a = into(first), b = into(second) },
      } })
    end
    for _, second in ipairs { true, false, { name = "b" } } do
      assert.matches("delete the other's rows", jobs.failure(world.repo:run(routed(true, second))).message)
    end
    world.exec "DELETE FROM orders WHERE id = 1"
    assert(world.repo:run(routed({ name = "a" }, { name = "b" })))
    local parts = load(new(3), { replace = { name = "new" } },
      { partition = rebatch.partitions.range { from = 1, to = 2, parts = 2 } })
    assert.matches('parts "1" and "2" would both replace', jobs.failure(world.repo:run(parts, {}, NEXT)).message)
    assert.same({ "1:a", "2:b", "9:old" }, rows())
  end)

  it("fires the triggers of an empty table, and keeps its grants", function()
    world.exec(ORDERS .. "CREATE TABLE log (id BIGINT);" .. (world.dialect == "sqlite"
      and "CREATE TRIGGER logs AFTER INSERT ON orders BEGIN INSERT INTO log VALUES (new.id); END"
      or world.dialect == "mysql"
      and "CREATE TRIGGER logs AFTER INSERT ON orders FOR EACH ROW INSERT INTO log VALUES (new.id)"
      or [[CREATE FUNCTION logs() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO log VALUES (new.id);
        RETURN new; END$$; CREATE TRIGGER logs AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION logs()]]))
    assert(world.repo:run(load(new(1, 2), { replace = true })))
    assert.same({ 1, 2 }, world.column "SELECT id AS v FROM log ORDER BY 1")
    if world.dialect == "postgresql" then
      world.exec("DROP TABLE orders;" .. ORDERS .. "GRANT SELECT ON orders TO PUBLIC")
      assert(world.repo:run(load(new(1), { replace = true }), {}, NEXT))
      assert.same({ true }, world.column "SELECT has_table_privilege('public', 'orders', 'SELECT') AS v")
    end
  end)

  it("takes tables of every make, empty or not", function()
    local makes = {
      'CREATE TABLE orders (id BIGINT CHECK (orders.id > 0), name TEXT, "odd ""("" one" TEXT DEFAULT \'REFERENCES x\')',
      "CREATE TABLE orders (id BIGINT, name TEXT, twice BIGINT GENERATED ALWAYS AS (id * 2) STORED)",
      "CREATE TABLE orders (id BIGINT, name TEXT); CREATE UNIQUE INDEX some_ids ON orders (id) WHERE orders.id > 1",
      world.dialect == "sqlite" and "CREATE TABLE Orders (id INT PRIMARY KEY, name TEXT) STRICT, WITHOUT ROWID"
        or "CREATE TABLE orders (id BIGINT, name TEXT) PARTITION BY HASH (id);"
        .. " CREATE TABLE every PARTITION OF orders FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
      world.dialect == "sqlite" and "CREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT)"
        or "CREATE TABLE orders (id BIGINT GENERATED BY DEFAULT AS IDENTITY, name TEXT)",
    }
    if world.dialect == "mysql" then
      makes[3] = "CREATE TABLE orders (id BIGINT, name TEXT, UNIQUE (id, name(2)))"
      makes[4] = "CREATE TABLE orders (id BIGINT, name TEXT) PARTITION BY HASH (id) PARTITIONS 2"
      makes[5] = "CREATE TABLE orders (id SERIAL PRIMARY KEY, name TEXT)"
    end
    for _, make in ipairs(makes) do
      world.exec("DROP TABLE IF EXISTS orders;" .. make)
      for _, ids in ipairs { { 1, 2 }, { 2, 3 } } do
        assert(world.repo:run(load(new(table.unpack(ids)), { replace = true }), {}, NEXT))
        assert.same(ids, world.column "SELECT id AS v FROM orders ORDER BY 1", make)
      end
    end
  end)

  it("starts over if another has made the table meanwhile, with other types", function()
    local job = load(new(1, 2, 3), { staged = true, create = true }, { processor = fail_once_at(3) })
    jobs.failure(world.repo:run(job))
    world.exec "CREATE TABLE orders (id TEXT, name TEXT)"
    assert.equal(3, assert(world.repo:run(job)).totals.copy.written)
    assert.same({ "1:new", "2:new", "3:new" }, rows())
  end)

  it("refuses to resume without its work table, or as a writer that is not staged", function()
    world.exec(ORDERS)
    jobs.failure(world.repo:run(load(new(1, 2, 3), { staged = true }, { processor = fail_once_at(3) })))
    assert.matches("was staged then", jobs.failure(world.repo:run(load(new(1, 2, 3), {}))).message)
    world.exec("DROP TABLE " .. loads.work_tables(world)[1])
    assert.matches("_rebatch_orders_%x+ is gone",
      jobs.failure(world.repo:run(load(new(1, 2, 3), { staged = true }))).message)
  end)
end)

it("writers.table refuses options of `replace` that mean nothing", function()
  for message, options in pairs {
    ["drop staged = false"] = { replace = true, staged = false }, ["there is no"] = { allow_empty = true },
    ["has no column"] = { replace = {} }, ["a column in replace"] = { replace = { "id" } },
  } do
    options.name = "orders"
    assert.error_matches(function() rebatch.writers.table(options) end, message)
  end
end)

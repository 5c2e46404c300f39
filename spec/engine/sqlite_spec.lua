local jobs = require "spec.support.jobs"
local rebatch = require "rebatch"
local support = require "spec.support"

describe("SQLite", function()
  support.in_scratch_folder()
  local repo, count = nil, 0

  before_each(function() repo = assert(rebatch.open "shop.db") end)
  after_each(function() repo:close() end)

  local function run(step)
    count, step.name = count + 1, "only"
    return repo:run(rebatch.job { name = "job" .. count, strict = true, steps = { step } })
  end
  local function script(sql) return run { tasklet = rebatch.tasklets.sql(sql) } end

  describe("rebuilding a table that others refer to", function()
    local function rebuild(condition)
      return ([[CREATE TABLE fresh (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
        INSERT INTO fresh SELECT * FROM customers WHERE %s;
        DROP TABLE IF EXISTS main."Customers"; ALTER TABLE fresh RENAME TO customers;]]):format(condition)
    end
    local function orders() return repo:query("SELECT count(*) AS n FROM orders")[1].n end

    before_each(function()
      assert(script [[CREATE TABLE customers (id INTEGER PRIMARY KEY, name);
        CREATE TABLE orders (customer REFERENCES customers ON DELETE CASCADE);
        INSERT INTO customers VALUES (1, 'a'), (2, 'b'); INSERT INTO orders VALUES (1), (2), (2)]])
    end)

    for how, form in pairs {
      ["with the pragmas"] = "PRAGMA foreign_keys = OFF; %s PRAGMA foreign_keys = ON", ["without them"] = "%s",
    } do
      it("keeps their rows, and enforces the keys afterwards, " .. how, function()
        assert(script(form:format(rebuild "true")))
        assert.equal(3, orders())
        assert.equal("constraint", jobs.failure(script "INSERT INTO orders VALUES (9)").kind)
      end)

      it("commits nothing if a row has lost its parent, " .. how, function()
        assert.matches("2 row%(s%) lost their parent", jobs.failure(script(form:format(rebuild "id = 1"))).message)
        assert.equal(3, orders())
        assert(script "DELETE FROM customers WHERE id = 2")
        assert.equal(1, orders())
      end)
    end
  end)

  it("keeps the places that a DECIMAL(10,2) column has no room for, so there is nothing to doubt", function()
    assert(script "CREATE TABLE t (id INTEGER, amount DECIMAL(10,2))")
    local items = { { id = 1, amount = rebatch.decimal "1.005" }, { id = 2, amount = rebatch.decimal "1.5" } }
    assert(run { reader = rebatch.readers.list(items), writer = rebatch.writers.table { name = "t" } })
    local rows = rebatch.preview(rebatch.readers.sql {
      database = "shop.db", query = "SELECT * FROM t", key = "id", exact = true,
    })
    assert.same({ "1.005", "1.50" }, { tostring(rows[1].amount), tostring(rows[2].amount) })
  end)

  describe("where the system differs", function()
    local function list_with(source)
      support.write("shim.c", source)
      assert.equal(0, support.run "env -u LD_PRELOAD cc -shared -fPIC shim.c -o shim.so".status)
      local preload = ("LD_PRELOAD=%s ./shim.so"):format(os.getenv "LD_PRELOAD" or "")
      return support.run { "env", preload, support.rebatch, "list", "--repo", "shop.db" }
    end

    it("refuses a library older than 3.37", function()
      local result = list_with "int sqlite3_libversion_number(void) { return 3036000; }"
      assert.equal(2, result.status)
      assert.matches("needs SQLite 3.37 or later", result.err)
    end)

    it("refuses a folder that a virtual machine shares by 9p", function()
      local result = list_with [[#include <sys/vfs.h>
        int statfs(const char *path, struct statfs *status) { status->f_type = 0x01021997; return 0; }]]
      assert.equal(2, result.status)
      assert.matches("9p", result.err)
    end)
  end)
end)

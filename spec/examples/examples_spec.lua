local cli = require "spec.cli.helper"
local support = require "spec.support"

local function enter(example)
  assert.equal(0, support.run { "cp", "-R", ("%s/examples/%s/."):format(support.root, example), "." }.status)
end

-- Every commit point is tried in CI. Elsewhere a sample keeps the specs quick.
local function crashtest(...)
  local kills = os.getenv "CI" and 1000 or 12
  return cli.expect(0, "crashtest", "job.lua", "--fixture", ".", "--kills", kills, ...).out
end

describe("the example", function()
  support.in_scratch_folder()

  describe("import-products", function()
    it("fails and resumes in the demo, which can be played twice", function()
      local script = support.root .. "/examples/import-products/demo"
      for _ = 1, 2 do
        local demo = support.run { script, support.build .. "/bin", "d" }
        assert.equal(0, demo.status, demo.out .. demo.err)
        cli.has(demo.err, "ask us")
      end
      local resumed = cli.json(0, "show", "2", "--repo", "d/rebatch.db").steps
      assert.same({ "unpack", "load", 1000 }, { resumed[1].name, resumed[2].name, resumed[2].read })
      assert.equal("200000|200000",
        cli.sql("d/rebatch.db", "SELECT count(*), count(DISTINCT id) FROM products"))
      assert.is_false(support.exists "d/work/products.csv")
    end)

    it("passes the crash test", function()
      enter "import-products"
      support.write("products.csv", support.run { support.lua, "generate.lua", "1100" }.out)
      support.run "zip -qm june.zip products.csv"
      cli.has(crashtest "archive=june.zip", "table products")
    end)
  end)

  describe("drop-folder", function()
    before_each(function() enter "drop-folder" end)

    it("loads the two good files, and quarantines the broken one", function()
      cli.has(cli.expect(0, "run", "job.lua", "--next").err, "2026-03-03.csv is quarantined")
      assert.equal("4|12", cli.sql("rebatch.db", "SELECT count(*), sum(id) FROM orders"))
      cli.has(cli.expect(0, "ledger").out, "duplicate")
    end)

    it("passes the crash test", function()
      cli.has(crashtest(), "file bad/2026-03-03.csv.why", "file done/2026-03-04.csv", "table orders")
    end)
  end)

  describe("folder-reader", function()
    before_each(function() enter "folder-reader" end)

    it("resumes at the chunk of a bad file, unless earlier files have moved", function()
      support.write("notes/tuesday.txt", "\255")
      cli.has(cli.expect(1, "run", "job.lua", "folder=notes").err, "tuesday.txt")
      support.write("notes/tuesday.txt", "two words")
      support.write("notes/august.txt", "")
      cli.has(cli.expect(1, "run", "job.lua", "folder=notes").err, "no longer monday.txt")
      os.remove "notes/august.txt"
      assert.equal(3, cli.json(0, "run", "job.lua", "folder=notes").steps[1].read)
      assert.equal("5|29", cli.sql("rebatch.db", "SELECT count(*), sum(words) FROM word_counts"))
    end)

    it("passes the crash test", function()
      cli.has(crashtest "folder=notes", "table word_counts")
    end)
  end)

  describe("backfill", function()
    before_each(function()
      enter "backfill"
      cli.sql("app.db", ".read seed.sql")
    end)

    it("stops at its deadline, then fills the rest and leaves filled rows alone", function()
      cli.expect(3, "run", "job.lua", "database=app.db", "--deadline", "0.1")
      assert.equal(4500, cli.json(0, "run", "job.lua", "database=app.db").totals.fill.written)
      assert.equal("4500|500", cli.sql("app.db",
        "SELECT sum(domain = 'shop' || (id % 7) || '.example'), sum(domain = 'kept.example') FROM users"))
    end)

    it("passes the crash test", function()
      cli.sql("app.db", "DELETE FROM users WHERE id > 700")
      cli.has(crashtest "database=app.db", "table users in app.db")
    end)
  end)

  describe("ledger-export", function()
    before_each(function()
      enter "ledger-export"
      cli.sql("ledger.db", ".read seed.sql")
    end)

    it("publishes only whole parts, each with the totals of its entries, across a restart", function()
      local june = "SELECT * FROM entries WHERE booked_on >= '2026-06-01' ORDER BY id"
      local bad_entry = (" WHERE id = (SELECT id FROM (%s) LIMIT 1 OFFSET 4200)"):format(june)
      cli.sql("ledger.db", "UPDATE entries SET debit = 'lost'" .. bad_entry)
      cli.has(cli.expect(1, "run", "job.lua", "ledger=ledger.db", "month=2026-06").err, '"lost" is no number')
      assert.equal("2026-06-1.csv.gz\n", support.run "ls out".out)
      cli.sql("ledger.db", "UPDATE entries SET debit = 1" .. bad_entry)
      cli.expect(0, "run", "job.lua", "ledger=ledger.db", "month=2026-06")
      assert.equal("2026-06-1.csv.gz\n2026-06-2.csv.gz\n2026-06-3.csv.gz\n", support.run "ls -A out".out)
      for part = 1, 3 do
        local expected = cli.sql("ledger.db", ([[
          WITH part AS (%s LIMIT 2500 OFFSET %d),
            cents AS (SELECT sum(CAST(round(debit * 100) AS INTEGER)) AS debit,
              sum(CAST(round(credit * 100) AS INTEGER)) AS credit, count(*) AS entries FROM part)
          SELECT 'id,booked_on,account,memo,debit,credit'
          UNION ALL SELECT printf('%%d,%%s,%%s,"%%s",%%s,%%s', id, booked_on, account, memo,
            iif(debit IS NULL, '', printf('%%.2f', debit)), iif(credit IS NULL, '', printf('%%.2f', credit))) FROM part
          UNION ALL SELECT printf('TRAILER,,,part %d has %%d entries,%%d.%%02d,%%d.%%02d', entries,
            debit / 100, debit %% 100, credit / 100, credit %% 100) FROM cents
          ]]):format(june, (part - 1) * 2500, part))
        assert.equal(expected .. "\n", support.run { "gzip", "-dc", ("out/2026-06-%d.csv.gz"):format(part) }.out)
      end
    end)

    it("passes the crash test", function()
      cli.sql("ledger.db", "DELETE FROM entries WHERE booked_on NOT BETWEEN '2026-06-01' AND '2026-06-16'")
      cli.has(crashtest("ledger=ledger.db", "month=2026-06"), "out/2026-06-2.csv.gz")
    end)
  end)

  describe("sync-orders", function()
    before_each(function()
      enter "sync-orders"
      cli.sql("services.db", ".read seed.sql")
    end)

    it("pulls only what is new, and has each order shipped once despite lost replies", function()
      local first = cli.json(0, "run", "job.lua", "--next").totals
      assert.equal(45, first.pull.read)
      assert.is_true(first.push.rollbacks > 0)
      assert.equal(0, cli.json(0, "run", "job.lua", "--next").totals.pull.read)
      cli.sql("services.db", "UPDATE orders SET status = 'paid', updated_at = datetime() WHERE id = 10")
      assert.equal(1, cli.json(0, "run", "job.lua", "--next").totals.pull.read)
      assert.equal("42|42",
        cli.sql("services.db", "SELECT count(*), count(DISTINCT order_id) FROM shipments"))
    end)

    it("passes the crash test, shipments included", function()
      cli.sql("services.db", "DELETE FROM orders WHERE id > 26")
      cli.has(crashtest("--ignore-column", "request_key"), "table shipments in services.db")
    end)
  end)
end)

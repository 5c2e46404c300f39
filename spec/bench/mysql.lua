-- Workload W into MariaDB, beside the server's own LOAD DATA.

local mysql = require "spec.mysql.support"
local workload = require "spec.bench.workload"

local YARDSTICK = "LOAD DATA"

local function sql(text)
  return mysql.client(mysql.server_url, text)
end

local function fresh_table(more)
  return function()
    sql(("DROP DATABASE rebatch; CREATE DATABASE rebatch CHARSET utf8mb4; USE rebatch; CREATE TABLE products (%s%s)")
      :format(workload.COLUMNS:format "DOUBLE", more))
  end
end

local function holds(query, ...)
  local expected = table.concat({ ... }, "|")
  return function()
    local found = sql(query)
    assert(found == expected, ("wrong output: expected %s, found %s"):format(expected, found))
  end
end

-- `w` gives the command that runs W with some variables.
return function(w)
  return function(input)
    local data = input(1)
    local function into_server(name, variables, target)
      return {
        name = name, prepare = fresh_table ", total DOUBLE", against = YARDSTICK, target = target,
        command = w(data, ("TARGET=%s %s"):format(mysql.server_url:gsub(":%x+@", "@"), variables)),
        check = holds([[SELECT count(*), sum(id), sum(CAST(round(total * 100) AS SIGNED)) FROM products
          WHERE category = BINARY upper(category)]], data.kept.rows, data.kept.ids, data.kept.cents),
      }
    end
    return {
      { name = YARDSTICK, prepare = fresh_table "",
        check = holds("SELECT count(*), sum(id) FROM products", data.all.rows, data.all.ids),
        command = mysql.command(mysql.server_url, ([[LOAD DATA LOCAL INFILE '%s' INTO TABLE products
          FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' LINES TERMINATED BY x'0a' IGNORE 1 LINES]])
          :format(data.path)) },
      into_server("W into MariaDB", "", 1.3),
      into_server("W into MariaDB, fields, auto", "FIELDS=1 CHUNK=auto", 1.3),
    }
  end
end

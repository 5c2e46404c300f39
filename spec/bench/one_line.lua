-- `rebatch load` of W's file into a new database, with its hash and its inference. cases.lua says what a case is.

local support = require "spec.support"

---@param yardstick fun(name: string, data: table): table
return function(yardstick)
  return function(input)
    local data = input(1)
    local import = yardstick("sqlite3 .import", data)
    local function load(name, rows, against, target)
      return {
        name = name, against = against, target = target,
        command = { support.rebatch, "load", rows.path, "--into", "bench.db", "--table", "products", "-q" },
        check = function()
          local found = support.run { "sqlite3", "bench.db", [[SELECT count(*), sum(id) FROM products;
            SELECT group_concat(type) FROM pragma_table_info('products')]] }.out
          assert(found == ("%d|%d\nINTEGER,TEXT,TEXT,TEXT,DECIMAL TEXT,INTEGER,DATE TEXT\n")
            :format(rows.all.rows, rows.all.ids), found)
        end,
      }
    end
    return {
      import, load("rebatch load", data, import.name, 0.8),
      load("rebatch load, ten times the rows", input(10), "rebatch load", 11),
    }
  end
end

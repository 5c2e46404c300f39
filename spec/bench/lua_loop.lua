-- Workload W by hand, on LuaDBI, with patterns that know this one file.

local db = assert(require("DBI").Connect("SQLite3", arg[2]))
db:autocommit(true)
local function run(sql)
  local statement = assert(db:prepare(sql))
  assert(statement:execute())
  statement:close()
end
run "PRAGMA synchronous = FULL"
run "CREATE TABLE checkpoint (n)"
run "INSERT INTO checkpoint VALUES (0)"
local insert = assert(db:prepare "INSERT INTO products VALUES (?, ?, ?, ?, ?, ?, ?, ?)")

local file <close> = assert(io.open(arg[1]))
assert(file:read "l")
local count = 0
run "BEGIN"
for line in file:lines() do
  local id, sku, name, category, price, qty, updated = line:match '^(%d+),([^,]*),"([^"]*)",([^,]*),([^,]*),(%d+),(.*)'
  if not id then
    id, sku, name, category, price, qty, updated = line:match "^(%d+),([^,]*),([^,]*),([^,]*),([^,]*),(%d+),(.*)"
  end
  price, qty, count = tonumber(price), tonumber(qty), count + 1
  if qty > 0 then
    assert(insert:execute(tonumber(id), sku, name, category:upper(), price, qty, updated, price * qty))
  end
  if count % 1000 == 0 then
    run("UPDATE checkpoint SET n = " .. count)
    run "COMMIT"
    run "BEGIN"
  end
end
run "COMMIT"
insert:close()
db:close()

-- A stand-in for a remote warehouse. Its data is in services.db, reached through the sqlite3
-- command, and so outside the job's transactions, as a real service's would be.

local services = {}

local function execute(sql)
  local command = "sqlite3 -init /dev/null -bail -list -noheader services.db '%s'"
  local sqlite = assert(io.popen(command:format((sql:gsub("'", [['\'']])))))
  sqlite:read "a"
  assert(sqlite:close(), "the services are not set up; run: sqlite3 services.db < seed.sql")
end

local requests = 0

-- Tells the warehouse to ship. It acts once on each key. Of every three requests, it loses the
-- first, and acts on the second but loses the reply; the caller cannot tell which.
function services.ship(orders, key)
  requests = requests + 1
  if requests % 3 ~= 1 then
    local ids = {}
    for index, order in ipairs(orders) do
      ids[index] = ("%d"):format(order.id)
    end
    local quoted = "'" .. key:gsub("'", "''") .. "'"
    execute(([[INSERT INTO shipments SELECT id, %s FROM orders WHERE id IN (%s)
      AND NOT EXISTS (SELECT 1 FROM shipments WHERE request_key = %s)]])
      :format(quoted, table.concat(ids, ","), quoted))
  end
  return requests % 3 == 0
end

return services

-- Stand-ins for two remote services. Their data is in services.db, reached through the sqlite3
-- command, and so outside the job's transactions, as a real service's would be.

local services = {}

local PAGE_SIZE = 20

local function ask(sql)
  local command = "sqlite3 -init /dev/null -bail -list -noheader services.db '%s'"
  local sqlite = assert(io.popen(command:format((sql:gsub("'", [['\'']])))))
  local answer = sqlite:read "a"
  assert(sqlite:close(), "the services are not set up; run: sqlite3 services.db < seed.sql")
  return answer
end

-- A page of the shop's orders, and whether more may follow.
function services.orders_after(id)
  local orders = {}
  local page = ask(("SELECT id, item FROM orders WHERE id > %d ORDER BY id LIMIT %d"):format(id, PAGE_SIZE))
  for order_id, item in page:gmatch "(%d+)|([^\n]*)" do
    orders[#orders + 1] = { id = tonumber(order_id), item = item }
  end
  return orders, #orders == PAGE_SIZE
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
    ask(([[INSERT INTO shipments SELECT id, %s FROM orders WHERE id IN (%s)
      AND NOT EXISTS (SELECT 1 FROM shipments WHERE request_key = %s)]])
      :format(quoted, table.concat(ids, ","), quoted))
  end
  return requests % 3 == 0
end

return services

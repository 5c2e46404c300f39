-- Prints a CSV of products: generate.lua ROWS [BAD_ID]. The price of BAD_ID is not a number.

local rows, bad_id = tonumber(arg[1] or ""), tonumber(arg[2] or "")
assert(rows, "usage: generate.lua ROWS [BAD_ID]")

local THINGS = { "Anvil", "Bolt", "Clamp", "Drill", "Easel", "Funnel", "Gasket" }

io.write "id,name,price\n"
for id = 1, rows do
  local price = id == bad_id and "ask us" or ("%d.%02d"):format(id % 97 + 1, id % 100)
  io.write(('%d,"%s, size %d",%s\n'):format(id, THINGS[id % #THINGS + 1], id % 40, price))
end

-- Workload W's input, and what must come of it.

local workload = {}

local CATEGORIES = { "garden", "kitchen", "office", "outdoor", "toys", "tools", "books", "sports" }
local ADJECTIVES = { "small", "large", "folding", "classic", "modern", "sturdy", "light", "deluxe" }
local NOUNS = { "lamp", "chair", "kettle", "shelf", "basket", "hammer", "blanket", "planter" }

workload.COLUMNS = "id INTEGER PRIMARY KEY, sku TEXT, name TEXT, category TEXT, price %s, qty INTEGER, updated TEXT"

local function pick(list)
  return list[math.random(#list)]
end

-- Returns the count and the sum of ids of all rows, and of those that the processor keeps, with
-- the sum of their totals in cents.
function workload.generate(path, rows)
  math.randomseed(2026)
  local file <close> = assert(io.open(path, "w"))
  file:write "id,sku,name,category,price,qty,updated\n"
  local all, kept = { rows = rows, ids = rows * (rows + 1) // 2 }, { rows = 0, ids = 0, cents = 0 }
  for id = 1, rows do
    local cents, qty = math.random(100, 99999), math.random(0, 49)
    local name = (id % 10 == 0 and '"%s, %s %d"' or "%s %s %d"):format(pick(ADJECTIVES), pick(NOUNS), id % 1000)
    file:write(("%d,SKU-%08d,%s,%s,%d.%02d,%d,2026-%02d-%02d\n"):format(id, math.random(99999999), name,
      pick(CATEGORIES), cents // 100, cents % 100, qty, math.random(12), math.random(28)))
    if qty > 0 then
      kept.rows, kept.ids, kept.cents = kept.rows + 1, kept.ids + id, kept.cents + cents * qty
    end
  end
  return { path = path, all = all, kept = kept }
end

return workload

-- A source table `src`, and a job that copies its changes into `got`, which has no key to hide a repeat.

local rebatch = require "rebatch"

local cursors = {}

cursors.NEXT = { next = true }

-- A stamp so many seconds after 10:00 on a day long past.
function cursors.at(seconds)
  return os.date("!'%Y-%m-%d %H:%M:%S'", 1583316000 + seconds)
end

function cursors.create(world, stamp_type)
  world.exec(("CREATE TABLE src (id BIGINT PRIMARY KEY, name TEXT, at %s); CREATE INDEX src_at ON src (at);"
    .. " CREATE TABLE got (id BIGINT, name TEXT, at TEXT)"):format(stamp_type or "TIMESTAMP"))
end

-- Each row is an id, a name and a stamp, which is seconds or SQL.
function cursors.put(world, ...)
  local values = {}
  for index, row in ipairs { ... } do
    values[index] = ("(%d, '%s', %s)"):format(row[1], row[2], math.type(row[3]) and cursors.at(row[3]) or row[3])
  end
  world.exec(("INSERT INTO src (id, name, at) VALUES %s ON CONFLICT (id) DO UPDATE SET name = excluded.name,"
    .. " at = excluded.at"):format(table.concat(values, ", ")))
end

-- `changes` has `cursor`, `reader`, `step` and `job`, each with fields that replace the usual ones.
function cursors.job(changes)
  local function with(usual, name)
    for key, value in pairs((changes or {})[name] or {}) do
      usual[key] = value or nil
    end
    return usual
  end
  local cursor = with({ column = "at", lag = 60 }, "cursor")
  return rebatch.job(with({ name = "sync", strict = true, steps = { with({
    name = "copy", chunk = 2,
    reader = rebatch.readers.sql(with({ query = "SELECT * FROM src", key = "id", cursor = cursor }, "reader")),
    writer = rebatch.writers.table { name = "got", new_columns = "add" },
  }, "step") } }, "job"))
end

-- The names that were given since the last call, in order.
function cursors.given(world)
  local names = table.concat(world.column "SELECT name AS v FROM got WHERE at <> 'seen' ORDER BY name", " ")
  world.exec "UPDATE got SET at = 'seen'"
  return names
end

function cursors.night(world, changes, params)
  local execution = assert(world.repo:run(cursors.job(changes), params, cursors.NEXT))
  for _, warning in ipairs(execution.warnings) do
    assert(warning:find "^another instance", warning)
  end
  return cursors.given(world)
end

function cursors.mark(world)
  local entry = assert(world.repo:ledger())[1]
  return entry and entry.value.mark
end

-- A processor that fails at the row with that name.
function cursors.fail_at(name)
  return function(row)
    return row.name == name and error("not this one", 0) or row
  end
end

return cursors

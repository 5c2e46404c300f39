-- The model of an edit between attempts: each item ends up once in every target, or the restart is refused.

local files = require "spec.files.support"
local rebatch = require "rebatch"
local steps = require "spec.support.steps"
local support = require "spec.support"

local readers, writers = rebatch.readers, rebatch.writers
local COUNT = 9

-- Every reader gives these, though not all in this order.
local function items()
  local list = {}
  for id = 1, COUNT do
    list[id] = { id = id, v = 100 - id }
  end
  return list
end

local function file_of(path, head, format)
  for _, item in ipairs(items()) do
    head = head .. format:format(item.id, item.v)
  end
  return support.exists(path) and path or support.write(path, head)
end

local function csv_with(columns)
  return readers.csv { path = file_of("in.csv", "id,v\n", "%d,%d\n"), columns = columns }
end

local function query_by(key)
  return function() return readers.sql { query = "SELECT * FROM source", key = key } end
end

local READERS = {
  list = function() return readers.list(items()) end,
  pages = function()
    return readers.pages(function(at) return { items()[at or 1] }, at ~= COUNT and (at or 1) + 1 or nil end)
  end,
  generator = function()
    return readers.generator(function(state)
      for id = (state.id or 0) + 1, COUNT do
        state.id = id
        coroutine.yield(items()[id])
      end
    end)
  end,
  csv = function() return csv_with { { name = "id", type = "integer" }, { name = "v", type = "integer" } } end,
  ["csv, with other columns"] = function() return csv_with { "v", { name = "id", type = "integer" } } end,
  fixed = function()
    return readers.fixed { path = file_of("in.txt", "", "%d%d\n"),
      columns = { id = { 1, 1, "integer" }, v = { 2, 3 } } }
  end,
  jsonl = function() return readers.jsonl { path = file_of("in.jsonl", "", '{"id":%d,"v":%d}\n') } end,
  files = function()
    return readers.files { glob = file_of("in.csv", "id,v\n", "%d,%d\n"),
      reader = function() return csv_with { id = "integer", v = "integer" } end }
  end,
  ["sql by id"] = query_by "id", ["sql by v"] = query_by "v",
  ["sql by id and v"] = query_by { "id", "v" }, ["sql by v and id"] = query_by { "v", "id" },
}

local function into(name, key) return writers.table { name = name, key = key } end
local function to_csv(path, ...) return writers.csv { path = path, columns = { ... } } end
local function route(to, by) return writers.route { to = to, by = by or function() return "a" end } end
local function insert_into(name)
  return function(list, ctx)
    for _, item in ipairs(list) do
      ctx.db:exec(("INSERT INTO %s VALUES (:id, :v)"):format(name), item)
    end
  end
end
local function last_apart(item) return item.id == COUNT and "b" or "a" end

-- Each has its targets: every item belongs once in each, or in one of several that are joined by +.
local WRITERS = {
  table = { "t", function() return into "t" end },
  ["another table"] = { "u", function() return into "u" end },
  ["a table with other rows"] = { "stocked", function() return into "stocked" end },
  ["a function"] = { "t", function() return insert_into "t" end },
  upsert = { "keyed", function() return into("keyed", "id") end },
  ["upsert by v"] = { "keyed", function() return into("keyed", "v") end },
  sql = { "t", function() return writers.sql "INSERT INTO t VALUES (:id, :v)" end },
  csv = { "out.csv", function() return to_csv("out.csv", "id", "v") end },
  ["csv, in another order"] = { "out.csv", function() return to_csv("out.csv", "v", "id") end },
  jsonl = { "out.jsonl", function() return writers.jsonl { path = "out.jsonl" } end },
  all = { "t out.csv", function() return writers.all { into "t", to_csv("out.csv", "id", "v") } end },
  ["all, in another order"] = { "t out.csv", function()
    return writers.all { to_csv("out.csv", "id", "v"), into "t" }
  end },
  ["all, with one more"] = { "t out.csv u", function()
    return writers.all { into "t", to_csv("out.csv", "id", "v"), into "u" }
  end },
  ["all, of a table"] = { "t", function() return writers.all { into "t" } end },
  ["all, with a function more"] = { "t u", function() return writers.all { into "t", insert_into "u" } end },
  ["all, of two tables"] = { "t stocked", function() return writers.all { into "t", into "stocked" } end },
  ["route, to a table"] = { "stocked", function() return route { a = into "stocked" } end },
  route = { "out.csv", function() return route { a = to_csv("out.csv", "id", "v") } end },
  ["route, with one more"] = { "out.csv+u", function()
    return route({ a = to_csv("out.csv", "id", "v"), b = into "u" }, last_apart)
  end },
}

local REFUSALS = { reader_not_restartable = true, input_changed = true, output_changed = true, target_behind = true }

steps.each("an edit between attempts", function(world)
  local EXPECTED = { "1|99", "2|98", "3|97", "4|96", "5|95", "6|94", "7|93", "8|92", "9|91" }

  before_each(function()
    world.sql [[CREATE TABLE source (id BIGINT, v BIGINT); CREATE TABLE keyed (id BIGINT UNIQUE, v BIGINT UNIQUE);
      INSERT INTO source VALUES (1, 99), (2, 98), (3, 97), (4, 96), (5, 95), (6, 94), (7, 93), (8, 92), (9, 91);
      CREATE TABLE t (id BIGINT, v BIGINT); CREATE TABLE u (id BIGINT, v BIGINT);
      CREATE TABLE stocked AS SELECT -id AS id, v FROM source]]
  end)

  local function rows_in(target)
    local rows = {}
    for name in target:gmatch "[^+]+" do
      local format = name:match "%.(%a+)$"
      local found = not format and world.rows({ "id", "v" }, name .. " WHERE id > 0") or {}
      local read = format and support.exists(name) and rebatch.preview(readers[format] { path = name }, 99)
      for index, item in ipairs(read or {}) do
        found[index] = item.id .. "|" .. item.v
      end
      table.move(found, 1, #found, #rows + 1, rows)
    end
    table.sort(rows)
    return rows
  end

  local function step_of(reader, writer, processor)
    return { chunk = 2, reader = READERS[reader](), writer = WRITERS[writer][2](), processor = processor }
  end

  local function fail_partway(reader, writer)
    world.sql "DELETE FROM t; DELETE FROM u; DELETE FROM keyed; DELETE FROM stocked WHERE id > 0"
    os.remove "out.csv"
    os.remove "out.jsonl"
    steps.failed(world.run(step_of(reader, writer, files.fail_at(math.random(3, 8)))), "planted")
  end

  -- After a refusal, putting the job back as it was must work. Returns what is wrong, and whether it resumed.
  local function try(reader, writer, new_reader, new_writer)
    fail_partway(reader, writer)
    local title = ("from %s and %s to %s and %s"):format(reader, writer, new_reader, new_writer)
    local execution = world.again(step_of(new_reader, new_writer))
    local has_resumed = not execution.error
    if not has_resumed and REFUSALS[execution.error.kind] then
      execution = world.again(step_of(reader, writer))
    end
    for target in WRITERS[has_resumed and new_writer or writer][1]:gmatch "%S+" do
      local found = execution.error and execution.error.message or table.concat(rows_in(target), " ")
      if found ~= table.concat(EXPECTED, " ") then
        return ("%s, %s: %s"):format(title, has_resumed and target or "put back", found)
      end
    end
    return nil, has_resumed
  end

  local function try_all_pairs(kinds, try_pair)
    local names, problems = require("pl.tablex").keys(kinds), {}
    table.sort(names)
    math.randomseed(#names)
    for first, before in ipairs(names) do
      for second, after in ipairs(names) do
        if world.pick(true, (first + second) % 2 == 1) then
          local problem, has_resumed = try_pair(before, after)
          problems[#problems + 1] = problem or before == after and not has_resumed and before .. " is refused" or nil
        end
      end
    end
    assert.equal("", table.concat(problems, "\n"))
  end

  it("to the reader resumes rightly or is refused", function()
    try_all_pairs(READERS, function(before, after) return try(before, "table", after, "table") end)
  end)

  it("to the writer resumes rightly or is refused", function()
    try_all_pairs(WRITERS, function(before, after) return try("csv", before, "csv", after) end)
  end)

  it("resumes when a route is added, a key gains a column, or a reader's columns change", function()
    assert.same({ nil, true }, { try("csv", "route", "csv", "route, with one more") })
    assert.same({ nil, true }, { try("sql by v", "table", "sql by v and id", "table") })
    assert.same({ nil, true }, { try("csv", "csv", "csv, with other columns", "csv") })
  end)

  it("between writers.table and a statement or function resumes once that is accepted, with a warning", function()
    for _, edit in ipairs { { "table", "sql" }, { "sql", "table" }, { "table", "a function" } } do
      fail_partway("csv", edit[1])
      steps.failed(world.again(step_of("csv", edit[2])), "target_behind", "--accept-changed-input")
      steps.warned(world.again(step_of("csv", edit[2]), nil, { accept_changed_input = true }), "not written again")
      assert.same(EXPECTED, rows_in "t")
    end
  end)

  it("that renames the table and the writer's `name` resumes once that is accepted", function()
    fail_partway("csv", "table")
    world.sql "DROP TABLE u; ALTER TABLE t RENAME TO u"
    local step = step_of("csv", "another table")
    steps.failed(world.again(step), "target_behind", "the table was t then, and is u now")
    steps.warned(world.again(step, nil, { accept_changed_input = true }), "is u now")
    assert.same(EXPECTED, rows_in "u")
  end)

  it("that empties, drops or recreates the table is refused", function()
    for _, writer in ipairs { "table", "upsert", "all" } do
      for _, edit in ipairs {
        "DELETE FROM @", "DROP TABLE @", "DROP TABLE @; CREATE TABLE @ (id BIGINT UNIQUE, v BIGINT)",
      } do
        local name = WRITERS[writer][1]:match "%a+"
        fail_partway("csv", writer)
        world.sql((edit:gsub("@", name)))
        steps.failed(world.again(step_of("csv", writer)), "target_behind", "table " .. name)
        world.fresh("id BIGINT UNIQUE, v BIGINT", name)
      end
    end
    fail_partway("csv", "table")
    world.sql "DELETE FROM t WHERE id = 1"
    steps.failed(world.again(step_of("csv", "table")), "target_behind", "--accept-changed-input")
    steps.clean(world.again(step_of("csv", "table"), nil, { accept_changed_input = true }))
    assert.same({ table.unpack(EXPECTED, 2) }, rows_in "t")
  end)

  it("that takes a bad file away resumes with the next one, once that is accepted", function()
    for number, text in ipairs { "id,v\n1,99\n", "id,v\n2\n", "id,v\n3,97\n" } do
      support.write(number .. ".in", text)
    end
    local step = { chunk = 1, writer = into "t",
      reader = readers.files { glob = "*.in", reader = function(path) return readers.csv { path = path } end } }
    steps.failed(world.run(step), "parse", "2.in")
    os.remove "2.in"
    steps.failed(world.again(step), "io", "2.in", "--accept-changed-input")
    steps.warned(world.again(step, nil, { accept_changed_input = true }), "2.in")
    assert.same({ "1|99", "3|97" }, rows_in "t")
  end)
end)

-- One-step jobs on each database, for the specs of the row path.

local assert = require "luassert"
local databases = require "spec.support.databases"
local rebatch = require "rebatch"
local support = require "spec.support"

local steps = {}

function steps.csv(text, columns, options)
  options = options or {}
  options.path, options.columns = support.write("in.csv", text), columns
  return rebatch.readers.csv(options)
end

function steps.jsonl(text, options)
  options = options or {}
  options.path = support.write("in.jsonl", text)
  return rebatch.readers.jsonl(options)
end

-- A writer of the table `t`.
function steps.table(options)
  options = options or {}
  options.name = options.name or "t"
  return rebatch.writers.table(options)
end

function steps.pass(item)
  return item
end

function steps.has(text, ...)
  for _, words in ipairs { ... } do
    assert.matches(words, text, 1, true)
  end
end

-- Checks that an execution has completed, with no warning.
function steps.clean(execution)
  assert.same({ "COMPLETED", {} }, { execution.status, execution.warnings },
    execution.error and execution.error.message)
  return execution
end

-- Checks that an execution has failed with this kind, and with these words in its message.
function steps.failed(execution, kind, ...)
  assert.equal("FAILED", execution.status)
  assert.equal(kind, execution.error.kind, execution.error.message)
  steps.has(execution.error.message, ...)
  return execution
end

-- Checks that an execution has completed with one warning, which has these words.
function steps.warned(execution, ...)
  assert.equal("COMPLETED", execution.status, execution.error and execution.error.message)
  assert.equal(1, #execution.warnings, table.concat(execution.warnings, "\n"))
  steps.has(execution.warnings[1], ...)
  return execution
end

-- Like databases.each, in memory. Its world also has:
--   world.sql(script)                  runs it in the repository's database
--   world.fresh(columns [, name])      makes the table `t` anew; without columns, it only drops it
--   world.run(step [, job, options])   starts a new job of that step, "s", and returns its execution however it ends
--   world.again(step [, job, options]) launches the same job once more
--   world.rows(expressions [, from])   as the database spells them, sorted: "1|a", with ~ for NULL
--   world.pick(for_sqlite, for_postgresql [, for_mysql])
function steps.each(title, define, on)
  (on or databases.each)(title, function(world)
    local scripts, jobs = 0, 0

    function world.pick(for_sqlite, for_postgresql, for_mysql)
      if world.dialect == "sqlite" then
        return for_sqlite
      elseif world.dialect == "mysql" and for_mysql ~= nil then
        return for_mysql
      end
      return for_postgresql
    end

    function world.sql(script)
      if world.dialect == "mysql" then
        return world.exec(script)
      end
      scripts = scripts + 1
      assert(world.repo:run(rebatch.job {
        name = "script" .. scripts, steps = { { name = "sql", tasklet = rebatch.tasklets.sql(script) } },
      }))
    end

    function world.fresh(columns, name)
      world.sql((("DROP TABLE IF EXISTS @" .. (columns and "; CREATE TABLE @ (" .. columns .. ")" or ""))
        :gsub("@", name or "t")))
    end

    function world.again(step, job, options)
      job = job or {}
      step.name, job.name, job.steps = "s", "job" .. jobs, { step }
      local execution, err = world.repo:run(rebatch.job(job), {}, options)
      return execution or err.execution or error(tostring(err))
    end

    function world.run(step, job, options)
      jobs = jobs + 1
      return world.again(step, job, options)
    end

    function world.rows(expressions, from)
      local cells, rows = {}, {}
      for index, expression in ipairs(expressions) do
        cells[index] = ("coalesce(CAST(%s AS TEXT), '~')"):format(expression)
      end
      local sql = ("SELECT %s AS v FROM %s"):format(table.concat(cells, " || '|' || "), from or "t")
      for index, row in ipairs(world.repo:query(sql)) do
        rows[index] = row.v
      end
      table.sort(rows)
      return rows
    end

    world.BLOB = world.pick("BLOB", "BYTEA", "BLOB")

    -- A blob's bytes in hex. Text in its place shows as "text".
    function world.hex(column)
      return (world.pick("CASE typeof(@) WHEN 'blob' THEN lower(hex(@)) WHEN 'text' THEN 'text' END",
        "encode(@, 'hex')", "lower(hex(@))"):gsub("@", column))
    end

    function world.blob(hex)
      return world.pick("x'%s'", "decode('%s', 'hex')", "x'%s'"):format(hex)
    end

    define(world)
  end, true)
end

-- The same, like databases.all.
function steps.all(title, define)
  steps.each(title, define, databases.all)
end

return steps

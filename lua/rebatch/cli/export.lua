local arguments = require "rebatch.cli.arguments"
local attempt = require "rebatch.cli.transfer.attempt"
local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local database = require "rebatch.db"
local formats = require "rebatch.files.formats"
local options = require "rebatch.cli.transfer.options"
local outbox = require "rebatch.stores.outbox"
local output = require "rebatch.cli.output"
local quote = require("rebatch.db.names").quote
local rebatch = require "rebatch"
local source = require "rebatch.cli.transfer.source"
local stores = require "rebatch.stores"
local tables = require "rebatch.cli.transfer.tables"
local text = require "rebatch.text"

---@param args table
---@return table reader
---@return string? warning
local function reader_for(args)
  local key = options.list(args.key)
  if args.query and args.table then
    arguments.refuse "give either --table or --query, not both"
  elseif args.query and not key then
    arguments.refuse "--query needs --key: a column of its result that is unique and never NULL. Rows come in its order"
  elseif not database.scheme(args.database) and not tables.is_database(args.database) then
    arguments.refuse("%s is no SQLite database; check the path", args.database)
  elseif key and args.query then
    return { query = args.query, key = key[2] and key or key[1] }
  end
  return tables.reading(args.database, args.table, "--table", { key = key, insists = true })
end

---@param reader table
---@return string[]
local function columns_of(reader)
  local columns = select(2, attempt.define(rebatch.preview, rebatch.readers.sql(reader), 0))
  return table.move(columns, 1, #columns, 1, {})
end

---@param listed any
---@param reader table
local function check_columns(listed, reader)
  local known = {}
  for _, name in ipairs(type(listed) == "table" and listed[1] and columns_of(reader) or {}) do
    known[name] = true
  end
  for _, name in ipairs(next(known) and listed or {}) do
    if not known[name] then
      arguments.refuse('--option columns has "%s", which is no column; %s', name, check.suggest(name, known))
    end
  end
end

---A line with nothing but delimiters is no record to many readers, so the CSV writer puts "" in its first field.
---@param reader table
---@param listed? string[]
---@return string? warning
local function warn_of_null_rows(reader, listed)
  local tests = {}
  for index, name in ipairs((listed or reader.hide_key) and (listed or columns_of(reader)) or {}) do
    tests[index] = quote(name) .. " IS NULL"
  end
  local db <close> = tests[1] and tables.connect(reader.database) or nil
  return db and db:value(("SELECT 1 FROM (%s\n) AS q WHERE CASE WHEN NOT %s THEN 0 ELSE 1 END = 1 LIMIT 1")
      :format(reader.query:gsub("[%s;]+$", ""), table.concat(tests, " THEN 0 WHEN NOT ")))
    and 'a row that has only NULLs starts with "", like one with empty text, since it would else be a blank line;'
      .. " --option null=NULL tells them apart" or nil
end

---@param args table
---@param reader table
---@return table
---@return string? warning
local function writer_for(args, reader)
  local writer = component.merge(options.parse(args.option), { path = args.to })
  local placed = writer.format == "fixed" and options.positions(writer.columns)
  for index, column in ipairs(placed or {}) do
    writer.columns[index] = column.name
  end
  check_columns(writer.columns, reader)
  writer.columns = placed or writer.columns
  local format = formats.named(args.to, writer)
  if not format then
    arguments.refuse("%s names no format; end its name in one, or give --option format=NAME. The formats are %s",
      args.to, table.concat(formats.names "writers", ", "))
  elseif (format.component or format.name) == "csv" then
    writer.null = writer.null or "" -- which tells empty text from NULL
    return writer, writer.null == "" and warn_of_null_rows(reader, writer.columns) or nil
  elseif format.name:find "^json" then
    writer.columns = writer.columns or columns_of(reader) -- which keeps their order
    writer.nulls = writer.nulls ~= false
  end
  return writer
end

---@param args table
---@param environment table<string, string>
---@return string code
---@return string[] warnings
local function write_job(args, environment)
  local reader, warning = reader_for(args)
  local writer, other = writer_for(args, component.merge({ database = args.database }, reader))
  local warnings, exact = { warning }, options.take(writer, "exact").exact ~= false
  warnings[#warnings + 1] = other
  attempt.define(rebatch.writers.file, writer)
  reader.database, reader.exact = source.location(args.database, "REBATCH_FROM", environment), exact
  writer.path = source.code 'rebatch.param "to"'
  local step = {
    name = "export", chunk = "auto", reader = source.call("rebatch.readers.sql", reader),
    writer = source.call("rebatch.writers.file", writer),
  }
  return source.job({
    ("Exports %s of %s. To run it:"):format(args.table or "a query", source.without_password(args.database)),
    "  rebatch run JOB.lua --recover --next",
  }, {
    name = "export", strict = true, params = { to = { type = "string", default = args.to } },
    steps = { step },
  }), warnings
end

---The source may be one that cannot be written, so the checkpoints lie beside the staged output until it is whole.
---@param to string
---@return string
local function own_repository(to)
  local folder, name = to:match "^(.-)([^/]*)$"
  if stores.is_remote(to) then
    folder, name = outbox.folder(), ("%016x"):format(core.hash(stores.absolute(to)))
  elseif core.file_type(folder .. ".") ~= "folder" then
    arguments.refuse("there is no folder %s; make it, or give another --to", folder)
  end
  return ("%s.%s.rebatch"):format(folder, name:sub(-200))
end

---@param args table
---@param job rebatch.Job
---@param code string
---@param warnings string[]
---@return rebatch.Execution
local function run(args, job, code, warnings)
  local own = not args.repo and own_repository(args.to)
  local repo <close> = arguments.repository({ repo = args.repo or own }, true)
  local resuming = attempt.note_of_resuming(repo, job)
  local execution, err, is_resumed = attempt.run(repo, job, code, args)
  warnings[#warnings + 1] = is_resumed and resuming and resuming .. "; the same command exports them anew" or nil
  local is_worthless = err and err.code == "failed" and execution and (execution.totals.export or {}).written == 0
  if is_worthless then
    attempt.drop(repo, execution --[[@as rebatch.Execution]])
  end
  if own and (is_worthless or not err) then
    repo:close()
    for _, ending in ipairs { "", "-wal", "-shm", "-lock" } do
      os.remove(own .. ending)
    end
  end
  return err and attempt.fail(err) or execution --[[@as rebatch.Execution]]
end

---@type rebatch.cli.Command
return {
  summary = "Write a table or a query to a file.",
  json = true,
  repo_help = "Where to keep the checkpoints. By default in a hidden file beside the output, until that is whole.",

  declare = function(command)
    command:argument("database", "A SQLite file, or the URL of a database."):argname "DATABASE"
    command:option("--to", "A file or URL. The end of its name gives the format, as in orders.csv.gz.")
      :argname "FILE":count(1):overwrite(false)
    command:option("--table", "The table to write."):argname "NAME":overwrite(false)
    command:option("--query", "A SELECT to write instead, with no ORDER BY. It needs --key."):argname "SQL"
    command:option("--key", "The unique column, or columns, to order the rows by."):argname "COLUMN":count "*"
    attempt.declare(command)
  end,

  run = function(args)
    args.to = stores.admit(args.to)
    stores.writable(args.to)
    if args.to == "-" or core.file_type(args.to) == "other" then
      arguments.refuse "an export appears whole or not at all, so --to must name a file, not a pipe or a device"
    elseif not database.scheme(args.to) and core.absolute_path(args.to) == core.absolute_path(args.database) then
      arguments.refuse "--to names the database itself; give another file"
    end
    local environment = {}
    local code, warnings = write_job(args, environment)
    local job = attempt.job(code, environment)
    if args.print_job then
      return output.write(code)
    elseif args.dry_run then
      local repo <close> = assert(rebatch.open ":memory:")
      return attempt.dry_run(repo, job, args.json)
    end
    local execution = run(args, job, code, warnings)
    attempt.collect_warnings(execution, warnings)
    for _, each in ipairs(warnings) do
      output.warn(each)
    end
    local counts = execution.totals.export
    if args.json then
      output.json { file = args.to, read = counts.read, written = counts.written }
    elseif not args.quiet then
      output.print(("%s: %s written"):format(args.to, text.plural(counts.written, "row")))
    end
  end,
}

local alter = require "rebatch.cli.transfer.alter"
local arguments = require "rebatch.cli.arguments"
local attempt = require "rebatch.cli.transfer.attempt"
local check = require "rebatch.define.check"
local core = require "rebatch.core"
local database = require "rebatch.db"
local errors = require "rebatch.errors"
local formats = require "rebatch.files.formats"
local load_job = require "rebatch.cli.transfer.load_job"
local memory = require "rebatch.cli.transfer.memory"
local names = require "rebatch.infer.names"
local options = require "rebatch.cli.transfer.options"
local output = require "rebatch.cli.output"
local paths = require "rebatch.files.paths"
local portion = require "rebatch.cli.transfer.portion"
local rebatch = require "rebatch"
local receipt = require "rebatch.cli.transfer.receipt"
local source = require "rebatch.cli.transfer.source"
local Spool = require "rebatch.cli.transfer.spool"
local stores = require "rebatch.stores"
local tables = require "rebatch.cli.transfer.tables"
local Target = require "rebatch.writers.table.target"
local workers = require "rebatch.run.workers"

---@param word string
---@return boolean
local function is_pipe(word)
  return word == "-" or word == "/dev/stdin" or core.file_type(word) == "other"
end

---@param word string
---@return boolean
local function is_pattern(word)
  return stores.has_patterns(word) and word:find "[*?[]" ~= nil
end

---@param args table
local function check_flags(args)
  local word = args.source[1]
  if args.source[2] then
    arguments.refuse("load takes one file or one pattern, not %d files. Put the pattern in quotes, as in 'in/*.csv',"
      .. " so that the shell leaves it alone", #args.source)
  elseif args.cursor and not args.from then
    arguments.refuse "--cursor is for a database's table; name that with --from"
  elseif args.cursor and args.replace then
    arguments.refuse "--cursor reads only what has changed, so --replace would delete the rest; give --key instead"
  elseif args.from and not tables.is_database(word) then
    arguments.refuse("--from names a table, but %s is no database", source.without_password(word))
  elseif not args.from and tables.is_database(word) then
    tables.reading(word, nil, "--from")
  elseif args.into == "" or args.into == ":memory:" or args.table == "" then
    arguments.refuse "--into and --table must name a database and a table that last"
  elseif not database.scheme(args.into) and not tables.is_database(args.into) and formats.named(args.into, {}) then
    arguments.refuse("--into takes a database, and %s is none; `rebatch export` writes files", args.into)
  elseif args.widen and not args.type[1] then
    arguments.refuse "--widen needs --type, which names the column and its new type"
  elseif args.print_job and is_pipe(word) then
    arguments.refuse "--print-job needs a file or a pattern, since a job must be able to read its input twice"
  end
end

---@param word string A file or a pattern.
---@return string glob
---@return string[] files
local function find_files(word)
  local kind = stores.kind(word)
  if kind == "folder" then
    arguments.refuse("%s is a folder; give a pattern for its files, in quotes, as in '%s/*.csv'", word,
      word:gsub("/$", ""))
  end
  local glob = kind and stores.has_patterns(word) and word:gsub("[*?[\\]", "\\%0") or word
  return glob, paths.matching(glob)
end

---@param args table
---@return string
local function table_for(args)
  local word = args.source[1]
  if args.table or args.from then
    return args.table or names.simple(args.from:match "[^.]*$")
  elseif is_pipe(word) or is_pattern(word) and not stores.kind(word) then
    arguments.refuse("%s gives the table no name; give --table NAME", is_pipe(word) and "a pipe" or "a pattern")
  end
  return names.simple(formats.stem(word))
end

---A key may be given as the file spells it.
---@param request rebatch.cli.Load
local function settle_key(request)
  local db <close> = request.key and tables.connect(request.into) or nil
  local target, existing, known = db and Target.named(db, request.table), {}, {}
  for index, column in ipairs(target and target.columns or {}) do
    existing[index], known[column.name] = column.name, true
  end
  local assigned = names.assign(request.key or {}, existing, true, target and target.driver.reserved)
  for index, name in ipairs(request.key or {}) do
    request.key[index] = assigned[name]
  end
  for _, name in ipairs(existing[1] and request.key or {}) do
    if not known[name] then
      arguments.refuse('--key "%s" is no column of %s; %s', name, request.table, check.suggest(name, known))
    end
  end
end

---@param request rebatch.cli.Load
local function settle_source(request)
  local name = request.source_table --[[@as string]]
  local origin, server = tables.identify(request.from, name)
  local target, target_server = tables.identify(request.into, request.table)
  if origin and origin == target and server == target_server then
    arguments.refuse("%s would be loaded into itself; give another --table", name)
  elseif origin and request.args.cursor and not request.key then
    request.key = tables.primary_key(request.from, name) or arguments.refuse("--cursor gives a row again when it"
      .. " changes, and %s has no primary key to find the old one by; give --key COLUMN", name)
  end
  request.origin = origin
end

---What an unfinished run must share with this one to be resumed. An inbox watches its own files.
---@param request rebatch.cli.Load
---@param code string
---@return string
local function basis_of(request, code)
  local parts = { (code:gsub("\n *skip = [^\n]*", "")) }
  for _, path in ipairs(request.args.replace and request.files or {}) do
    parts[#parts + 1] = path .. (request.label and "" or stores.stat(path) or "")
  end
  return table.concat(parts, "\0")
end

---@param request rebatch.cli.Load
---@param job rebatch.Job
---@param into? string
---@return rebatch.Job # Which reads only the first file.
local function for_dry_run(request, job, into)
  job.database = into
  job.steps[1].partition = request.files and function()
    return { [workers.name_for_file(request.files[1]:match "[^/]*$")] = { path = request.files[1] } }
  end
  return job
end

---Nobody will give the same input again, once other input has followed it.
---@param repo rebatch.Repository
---@param job rebatch.Job
---@param request rebatch.cli.Load
local function drop_earlier_pipes(repo, job, request)
  local folder = request.from:match "^.*/"
  for _, execution in ipairs(assert(repo:unfinished(job))) do
    local from = execution.params.from or ""
    if from ~= request.from and from:sub(1, #folder) == folder and not execution.alive then
      attempt.drop(repo, execution)
      os.remove(from)
    end
  end
end

---A copy that was begun under another spelling of its source would never be finished.
---@param repo rebatch.Repository
---@param job rebatch.Job
---@param request rebatch.cli.Load
local function drop_other_spellings(repo, job, request)
  local own = repo:last(job) or {}
  for _, execution in ipairs(assert(repo:unfinished(job))) do
    if execution.params.origin == request.origin and execution.id ~= own.id and not execution.alive
      and execution.params.into == request.into_param then
      attempt.drop(repo, execution)
    end
  end
end

---A column stays widened, so a --type that names no column is refused before that.
---@param db rebatch.Database
---@param request rebatch.cli.Load
local function check_names_of_types(db, request)
  local is_known, unknown, environment = {}, {}, {}
  for _, column in ipairs(Target.named(db, request.table).columns) do
    is_known[names.simple(column.name)] = true
  end
  for name in pairs(options.types(request.args.type)) do
    unknown[#unknown + 1] = not is_known[names.simple(name)] and name or nil
  end
  if unknown[1] then
    local job = attempt.job(load_job.write(request, environment), environment)
    local repo <close> = assert(rebatch.open ":memory:")
    local _, err = repo:run(for_dry_run(request, job, request.into), {}, { dry_run = true, limit = 1, next = true })
    if err and err.message:find "has no column .* for `types`" then
      attempt.fail(err)
    end
  end
end

---@param request rebatch.cli.Load
---@param job rebatch.Job
---@param code string
---@param notes string[]
local function run(request, job, code, notes)
  local args, executions, lines = request.args, {}, {}
  local repo <close> = arguments.repository({ repo = args.repo or request.into }, true)
  local db <close> = database.connect(request.into, true)
  if request.origin and not (request.key or args.replace) and memory.has_copy(repo, db, request) then
    return receipt.show(request, { { source = request.source_table, outcome = "passed over",
      why = "the table has it already; give --key or --replace to bring that up to date" } }, {})
  elseif request.label then
    drop_earlier_pipes(repo, job, request)
  elseif request.origin then
    drop_other_spellings(repo, job, request)
  end
  memory.update(repo, db, request)
  if request.label and request.key then -- later input may have changed its rows
    memory.forget(db, request, request.files[1])
  end
  if not (request.key or args.replace or select(3, load_job.options(request)).duplicates == "load") then
    portion.refuse_respelling(db, request)
  end
  if args.widen then
    check_names_of_types(db, request)
  end
  alter.widen(db, request, options.types(args.widen and args.type or {}), notes)
  alter.index_key(db, request, notes)
  local resuming = request.source_table and attempt.note_of_resuming(repo, job)
  local err, is_resumed
  repeat -- a resumed run keeps to its plan, and further files may have come since
    executions[#executions + 1], err, is_resumed = attempt.run(repo, job, basis_of(request, code), args)
    attempt.collect_warnings(executions[#executions], notes, "was loaded with other content")
  until err or not is_resumed or args.replace or not request.files
  notes[#notes + 1] = is_resumed and not err and resuming
    and resuming .. (args.cursor and "" or "; --key or --replace brings them up to date") or nil
  if args.replace and not err then
    memory.update(repo, db, request)
  end
  local left = {}
  for index, path in ipairs(executions[1] and request.files or {}) do
    lines[index] = receipt.of_file(db, request, path, executions)
    left[#left + 1] = lines[index].outcome == "left" and path or nil
  end
  lines[1] = lines[1] or executions[1] and request.source_table
    and receipt.of_step(request.source_table, executions[1], "load") or nil
  if not err or #lines > 1 and not args.json then
    receipt.show(request, lines, notes)
  else
    for _, note in ipairs(notes) do
      output.say("note: " .. note)
    end
  end
  if err and request.spool then
    request.spool.is_shared = err.code == "already_running"
  end
  if err then
    attempt.fail(err, true)
  elseif left[1] then
    errors.raise("input_changed", ("%s has changed since it was loaded. Give --key COLUMN to update its rows,"
      .. " --replace to replace the table, or --option resent=load to add all its rows again"):format(left[1]))
  end
end

---@param request rebatch.cli.Load
---@param job rebatch.Job
local function dry_run(request, job)
  local exists = database.scheme(request.into) or core.file_type(request.into)
  local repo <close> = assert(rebatch.open ":memory:")
  local into = exists and not request.args.widen and request.into or nil
  attempt.dry_run(repo, for_dry_run(request, job, into), request.args.json)
end

---@type rebatch.cli.Command
return {
  summary = "Load files, or another database's table, into a table.",
  json = true,
  repo_help = "Where to keep the history of loads. By default in the database of --into; for MySQL, in"
    .. " $REBATCH_REPO, else rebatch.db.",

  declare = function(command)
    command:argument("source", "A file or URL, a pattern in quotes, - for standard input, or a database.")
      :argname "SOURCE":args "+"
    command:option("--into", "A SQLite file, or the URL of a database."):argname "DATABASE":count(1):overwrite(false)
    command:option("--table", "The table to fill. By default it is named for the file."):argname "NAME"
      :overwrite(false)
    command:option("--from", "The table to read, if SOURCE is a database."):argname "NAME":overwrite(false)
    command:option("--key", "Update the rows that have the same value in this column. May be repeated.")
      :argname "COLUMN":count "*"
    command:flag("--replace", "Delete the rows that this load does not write.")
    command:option("--cursor", "With --from, read only the rows that have changed, going by this column.")
      :argname "COLUMN":overwrite(false)
    command:option("--type", "A column's type, as in zip=string or day=date:%d/%m/%Y. May be repeated.")
      :argname "COLUMN=TYPE":count "*"
    command:flag("--widen", "Let --type change a column that the table has to decimal or string.")
    command:option("--skip", "Set up to this many bad records aside."):argname "N"
      :convert(arguments.whole_number("--skip", 0))
    attempt.declare(command)
  end,

  run = function(args)
    args.source[1] = stores.admit(args.source[1])
    check_flags(args)
    if not args.repo and not database.can_be_repository(args.into) then
      args.repo = (os.getenv "REBATCH_REPO" or ""):match ".+" or "rebatch.db"
    end
    local word, environment = args.source[1], {}
    ---@type rebatch.cli.Load
    local request = {
      args = args, from = word, source_table = args.from, into = args.into, table = table_for(args),
      key = options.list(args.key), portion = portion.of(args.option),
      into_param = args.repo and source.without_password(args.into),
    }
    if request.table:lower():find "^_?rebatch_" then
      arguments.refuse("tables whose names start with rebatch_ are rebatch's own; give another --table")
    elseif args.from then
      settle_source(request)
    end
    settle_key(request)
    local target = ("%s\0%s"):format(database.scheme(args.into) and source.without_password(args.into)
      or core.absolute_path(args.into), request.table)
    local spool <close> = is_pipe(word) and Spool.new(target) or nil
    if not args.from then
      request.from, request.files = find_files(spool and spool:fill(word) or word)
    end
    if spool then
      request.spool, request.label = spool, word == "-" and "standard input" or word
      output.rename(spool.path, request.label)
    end
    local code, warning = load_job.write(request, environment)
    local job = attempt.job(code, environment)
    if args.print_job then
      return output.write(code)
    elseif request.files and not request.files[1] then
      errors.raise("io", (is_pattern(word) and "no file matches %s" or "there is no file %s"):format(word)
        .. "; check the name and the working folder")
    elseif request.files then
      local reader = load_job.options(request)
      reader.path = request.files[1]
      attempt.define(rebatch.readers.file, reader)
    end
    if args.dry_run then
      return dry_run(request, job)
    end
    run(request, job, code, { warning })
  end,
}

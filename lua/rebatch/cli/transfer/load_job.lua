-- The job that a `rebatch load` stands for.

local arguments = require "rebatch.cli.arguments"
local component = require "rebatch.component"
local database = require "rebatch.db"
local names = require "rebatch.infer.names"
local options = require "rebatch.cli.transfer.options"
local source = require "rebatch.cli.transfer.source"
local tables = require "rebatch.cli.transfer.tables"
local text = require "rebatch.text"

---What the command line asks for, with its defaults settled.
---@class rebatch.cli.Load
---@field from string A glob, or the location of a database.
---@field source_table? string
---@field origin? string Tells that table from others, however it is spelled.
---@field portion? string The options that choose a part of each file, such as a member.
---@field into string
---@field into_param? string The job's parameter `into`, which it has only if its repository is elsewhere.
---@field table string
---@field key? string[]
---@field args table
---@field files? string[] Those that `from` matches.
---@field label? string What to call the one file, if not by its path.
---@field spool? rebatch.cli.Spool

local load_job = {}

local FROM = source.code 'rebatch.param "from"'
local OF_INBOX = "resent duplicates done bad settle"

---Jobs that fill one table share a name, and so a ledger.
---@param request rebatch.cli.Load
---@param verb "load"|"replace"
---@return string
function load_job.name(request, verb)
  local name = database.scheme(request.into) and request.table:gsub("^public%.", "")
    or request.table:lower():gsub("^main%.", "")
  return ("%s-%s"):format(verb, name)
end

---@param request rebatch.cli.Load
---@return table reader Without what says where it reads.
---@return table writer
---@return table others For the inbox or the cursor.
function load_job.options(request)
  local args = request.args
  local types = options.types(args.type)
  local reader = options.parse(args.option, types)
  local writer = options.take(reader, "new_columns defaults allow_empty allow_rejects")
  local others = options.take(reader, args.cursor and "lag" or OF_INBOX)
  if next(others) and not args.cursor and (args.replace or request.source_table) then
    arguments.refuse("--option %s is for files that are added one by one, so it does not go with %s", next(others),
      args.replace and "--replace" or "--from")
  end
  for name, column in pairs(types) do
    types[name] = next(column, next(column)) and column or column[1]
  end
  local placed = reader.format == "fixed" and options.positions(reader.columns)
  if reader.columns and not placed or reader.infer or reader.path then
    arguments.refuse "load chooses the `path` and `columns` itself; give a column its type with --type"
  end
  reader.columns = placed or "infer"
  reader.infer = {
    table = request.table, simple_names = true, types = next(types) and types or nil,
    key = not writer.defaults and request.key or nil,
  }
  return reader, component.merge({
    name = request.table, create = true, new_columns = "add", defaults = false, replace = args.replace,
    key = request.key and (request.key[2] and request.key or request.key[1]),
    warn_of_repeats = request.key and true,
  }, writer), others
end

---@param request rebatch.cli.Load
---@param reader table
---@param inbox table
---@return table step
local function read_files(request, reader, inbox)
  reader.path, reader.infer.glob = source.code "function(ctx) return ctx.partition.path end", FROM
  return {
    reader = source.call("rebatch.readers.file", reader),
    partition = request.args.replace and source.call("rebatch.partitions.files", { glob = FROM })
      or source.call("rebatch.partitions.inbox",
        component.merge({
          glob = FROM, scope = { request.portion and "portion" }, resent = request.key and "load",
        }, inbox)),
  }
end

---@param request rebatch.cli.Load
---@param reader table
---@param cursor table
---@param environment table<string, string>
---@return table step
---@return string? warning
local function read_table(request, reader, cursor, environment)
  local is_text = {}
  for name, type in pairs(reader.infer.types or {}) do
    is_text[names.simple(name)] = type == "string" and name ~= request.args.cursor or nil
  end
  local reading, warning = tables.reading(request.from, request.source_table, "--from",
    { key = request.key, is_text = is_text })
  reader.database = source.location(request.from, "REBATCH_FROM", environment, FROM)
  reader.cursor = request.args.cursor
    and component.merge({ column = request.args.cursor, scope = { "from", "source" } }, cursor)
  return { reader = source.call("rebatch.readers.sql", component.merge(reader, reading)) }, warning
end

---@param request rebatch.cli.Load
---@param environment table<string, string> It gains the variables that the job reads.
---@return string code
---@return string? warning
function load_job.write(request, environment)
  local args, from = request.args, source.without_password(request.from)
  local reader, writer, others = load_job.options(request)
  local step, warning = (request.source_table and read_table or read_files)(request, reader, others, environment)
  writer.staged = request.source_table and not args.replace or nil
  step.name, step.chunk, step.writer = "load", "auto", source.call("rebatch.writers.table", writer)
  step.skip = (args.skip or 0) > 0 and { limit = args.skip, on = { "parse", "encoding", "constraint" } } or nil
  local function param(default) return default and { type = "string", default = default } end
  return source.job({
    ("Loads %s into the table %s. To run it:"):format(request.source_table or from, request.table),
    ("  rebatch run JOB.lua --repo %s --recover --next")
      :format(text.shell_word(source.without_password(args.repo or request.into))),
  }, {
    name = load_job.name(request, args.replace and "replace" or "load"), strict = true, steps = { step },
    params = {
      from = param(from), source = param(request.source_table), into = param(request.into_param),
      portion = param(request.portion),
      origin = request.origin and { type = "string", default = request.origin, identifying = false },
    },
    database = args.repo
      and source.location(request.into, "REBATCH_INTO", environment, source.code 'rebatch.param "into"'),
  }), warning
end

return load_job

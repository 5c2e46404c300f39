-- A look at the whole of one input, through a reader that gives its values as they are.

local component = require "rebatch.component"
local core = require "rebatch.core"
local paths = require "rebatch.files.paths"
local protocol = require "rebatch.component.protocol"
local titles = require "rebatch.infer.titles"
local types = require "rebatch.infer.types"

---A kind of reader whose columns can be inferred.
---@class rebatch.Inferable
---@field name string In rebatch.readers.
---@field make fun(options: table): rebatch.Reader

---@class rebatch.InputSurvey
---@field kind rebatch.Inferable
---@field options table For a reader of the input as it is.
---@field ctx rebatch.Context
---@field label string
---@field table? string That it is for.
---@field found? table The options that pass over its titles.
---@field spelling rebatch.Spelling
---@field columns rebatch.Column[] Without those of `source`.
---@field source table<string, string> The reader's option.
---@field tallies table<string, rebatch.Tally>
local Survey = {}
Survey.__index = Survey

---Raised if the job is asked to stop.
Survey.STOPPED = {}

local RECORDS_AT_ONCE = 5000
local FAMILIES = { integer = "numbers", decimal = "numbers", number = "numbers", date = "times", timestamp = "times" }

---@param reader rebatch.Reader
---@param census any
---@param ctx rebatch.Context
local function read_all(reader, census, ctx)
  for source, owner in function() return protocol.find_reader(reader, ctx) end do
    while not census:take(source, RECORDS_AT_ONCE) do
      if protocol.attempt(ctx):report("inferring types", protocol.call(reader, "progress")) then
        error(Survey.STOPPED)
      end
    end
    protocol.call(owner, "advance", ctx)
  end
end

---@param is_needed fun(schema: rebatch.Column[]): boolean Whether to read the records.
---@param insists? { field: string, family: string }
---@return rebatch.Tally[]
---@return rebatch.Column[]
function Survey:_count(is_needed, insists)
  local reader, ctx = self.kind.make(component.merge({}, self.options, self.found or {})), self.ctx
  component.call(reader, "open", {}, ctx)
  local _ <close> = setmetatable({}, { __close = function() component.call(reader, "close", false, ctx) end })
  local census <close> = core.census(self.spelling.notations, types.FORMS)
  if insists then
    census:insist(insists.field, insists.family == "times")
  end
  self.spelling.has_commas = protocol.call(reader, "delimiter") == ","
  if is_needed(protocol.call(reader, "schema") or {}) then
    read_all(reader, census, ctx)
  end
  return census:tallies(), protocol.call(reader, "schema") or {}
end

---Whether the source has given a column its type.
---@param column rebatch.Column
---@return boolean
function Survey:is_settled(column)
  return column.type ~= nil and (column.type ~= "string" or self.spelling.is_stored == true)
end

---A census gives a field up at its first misfit. If its type is settled, it takes another to hear the other values.
---@param field string
---@param type rebatch.ColumnType
---@return rebatch.Tally?
function Survey:tally_as(field, type)
  local tally, family = self.tallies[field], FAMILIES[type]
  if tally and family and tally[family].has_misfit then
    return self:_count(function() return true end, { field = field, family = family })[1]
  end
  return tally
end

---@param kind rebatch.Inferable
---@param options table With a `path` that is text, unless it reads a database.
---@param ctx rebatch.Context
---@param has_type fun(name: string): boolean Whether a column of a database needs no look at its values.
---@return rebatch.InputSurvey
function Survey.take(kind, options, ctx, has_type)
  local path, is_stored = options.path, kind.name == "sql"
  if path and core.file_type(path) == "other" then
    paths.fail("io", path, " is a pipe, and inference must read its input twice; save it to a file, or declare"
      .. " the `columns`")
  end
  local self = setmetatable({
    kind = kind, options = component.merge({}, options), ctx = ctx, label = path or "the query", tallies = {},
    columns = {}, found = kind.name == "csv" and titles(path, options) or nil,
    spelling = {
      notations = types.notations(options), has_thousands = options.thousands ~= nil, is_stored = is_stored,
      is_json = kind.name:find "^json" ~= nil,
    },
  }, Survey)
  self.source, self.options.source, self.options.cursor = self.options.source or {}, nil, nil
  local tallies, schema = self:_count(function(declared)
    for _, column in ipairs(declared) do
      if not column.type and not has_type(column.name) then
        return true
      end
    end
    return not is_stored
  end)
  local is_listed = {}
  for index, column in ipairs(schema) do
    self.columns[index], is_listed[column.name] = column, true
  end
  for _, tally in ipairs(tallies) do
    self.tallies[tally.name] = tally
    -- What a schema leaves out and is always empty, a trailing separator has made.
    local is_column = not is_listed[tally.name] and (not schema[1] or next(tally.kinds))
    self.columns[#self.columns + 1] = is_column and { name = tally.name } or nil
  end
  return self
end

return Survey

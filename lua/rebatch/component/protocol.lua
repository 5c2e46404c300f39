-- The wider protocol, which a component follows once `rebatch.component` has marked it.
-- docs/reference/components.md describes it.

local core = require "rebatch.core"
local errors = require "rebatch.errors"

---@class rebatch.Column
---@field name string
---@field type? rebatch.ColumnType
---@field precision? integer A decimal's digits in all, with its `scale`.
---@field scale? integer
---@field zoned? boolean A timestamp that names an instant.
---@field is_inferred? boolean A table that is made for it should tell the next load its type.
---@field verbatim? boolean JSON that is stored as it was spelled.
---@field is_ordinal? boolean Text that its database sorts by a number, as an ENUM.
---@field partial? boolean Only some of the reader's inputs have it.

---@class rebatch.Origin
---@field path? string
---@field line? integer
---@field raw? string The record as the file has it.
---@field header? string
---@field encoding? string
---@field [string] any From attempt:origin(), it also has the record's types.

---@class rebatch.FieldSurvey It has `true` under each kind of value that the field has in some row.
---@field present? boolean It is not always nil.
---@field blank? boolean In some row the source had the field, with no value.
---@field absent? boolean
---@field [string] any

---Some of a chunk's items, which need not exist as Lua values.
---@class rebatch.Rows
---@field items fun(self: rebatch.Rows): any[]
---@field slice fun(self: rebatch.Rows, first: integer, last: integer): rebatch.Rows
---@field survey fun(self: rebatch.Rows, names: any[]?): table<any, rebatch.FieldSurvey>
---@field sum fun(self: rebatch.Rows, field: string, total: any, sum: any): any, any
---@operator len: integer

local protocol = {}

-- Tables as keys collide with no field, and are inherited through __index as any other.
local MARK, ATTEMPT = {}, {}
protocol.ATTEMPT = ATTEMPT

---A component that is driven by hand, with a `ctx` that no step made, is on a first attempt.
---@param ctx? rebatch.Context
---@return rebatch.Attempt
function protocol.attempt(ctx)
  return ctx and ctx[ATTEMPT] or require("rebatch.run.attempt").new {}
end

---A field of the wider protocol, which means nothing in a component that is not marked.
---@param component any
---@param name string
---@return any
function protocol.field(component, name)
  return type(component) == "table" and component[MARK] and component[name] or nil
end

---Passes on a callback's results, but raises the error in `nil, err` or `false, err`.
---@param result any
---@param err any
---@return any result
---@return any second
function protocol.raise_failure(result, err)
  if not result and err ~= nil then
    error(err, 0)
  end
  return result, err
end

---Calls a method of the wider protocol, if the component has it.
---@param component any
---@param name string
---@param ... any
---@return any
function protocol.call(component, name, ...)
  local method = protocol.field(component, name)
  return method and (protocol.raise_failure(method(component, ...)))
end

-- Readers that stand for others

---Whether a reader only stands for others, and nobody has replaced its `read`.
---@param reader any
---@return boolean
local function has_sources(reader)
  return type(reader) == "table" and reader.read == protocol.read
end

---The reader that is to give the next item, and the one that stands for it.
---@param reader rebatch.Reader
---@param ctx rebatch.Context
---@return any? inner None at the end of the input.
---@return rebatch.Reader? owner
local function find_source(reader, ctx)
  while true do
    local inner, owner = protocol.raise_failure(reader:source(ctx)), reader ---@type any, any
    if not has_sources(inner) then
      return inner, inner and owner
    end
    inner, owner = find_source(inner, ctx)
    if inner then
      return inner, owner
    end
    protocol.call(reader, "advance", ctx)
  end
end

---As `find_source`, for a reader that may do its own reading.
---@param reader rebatch.Reader
---@param ctx rebatch.Context
---@return any? inner
---@return rebatch.Reader? owner
function protocol.find_reader(reader, ctx)
  if has_sources(reader) then
    return find_source(reader, ctx)
  end
  return reader
end

---The `read` of a reader that has `source`.
---@param self rebatch.Reader
---@param ctx rebatch.Context
---@return any
function protocol.read(self, ctx)
  while true do
    local inner, owner = find_source(self, ctx)
    local item = inner and protocol.raise_failure(inner:read(ctx))
    if item ~= nil or not inner then
      return item
    end
    protocol.call(owner, "advance", ctx)
  end
end

-- Writers that stand for others

---@param writer any
---@return boolean
function protocol.has_sink(writer)
  return type(writer) == "table" and writer.write == protocol.write
end

---The `write` of a writer that has `sink`.
---@param self rebatch.Writer
---@param items any[]
---@param ctx rebatch.Context
function protocol.write(self, items, ctx)
  local rows <close> = core.rows_of(items)
  protocol.attempt(ctx).delivery:forward(self, rows, ctx)
end

---What a writer says of itself, or one that is made of writers says of each.
---@class rebatch.Staging
---@field is_staged? boolean It shows its work when the step or part completes.
---@field is_staged_in_inbox? boolean
---@field shows_pieces? boolean Though it is staged, some of its work may show earlier.
---@field is_table? boolean
---@field is_ordered? boolean What one part publishes can change what another has.
---@field has_key? boolean
---@field replaces? boolean
---@field table_name? string If that is fixed.
---@field creates? boolean It makes the table if that is missing.
---@field has_rows? boolean It is open, and has been given some.
---@field replaced? fun(ctx: rebatch.Context): string Which rows those are, unless the parts share its work.
---@field publish_parts? fun(attempt: rebatch.Attempt, states: table[], rejected: integer, ctx: rebatch.Context)
---Its parts share one work table, which their manager publishes with this.

---@class rebatch.StagingSummary
---@field any boolean
---@field wholly boolean Nothing shows before the publication, so the work can be given up.
---@field has_table boolean A staged one.
---@field is_ordered boolean
---@field replaces boolean
---@field has_key boolean
---@field each rebatch.Staging[]
---@field shared rebatch.Staging[] Those with `publish_parts`.

---@param writer any
---@return rebatch.Staging[]
function protocol.staging(writer)
  return protocol.call(writer, "staging") or { {} }
end

---@param writer any
---@param is_in_inbox boolean
---@return rebatch.StagingSummary
function protocol.summarize_staging(writer, is_in_inbox)
  local all = {
    any = false, wholly = true, has_table = false, is_ordered = false, replaces = false, has_key = false, shared = {},
    each = protocol.staging(writer),
  }
  for _, one in ipairs(all.each) do
    local is_staged = one.is_staged or is_in_inbox and one.is_staged_in_inbox or false
    all.any, all.wholly = all.any or is_staged, all.wholly and is_staged and not one.shows_pieces
    all.has_table = all.has_table or is_staged and one.is_table == true
    all.is_ordered, all.replaces = all.is_ordered or one.is_ordered == true, all.replaces or one.replaces == true
    all.has_key = all.has_key or one.has_key == true
    all.shared[#all.shared + 1] = one.publish_parts and one or nil
  end
  return all
end

-- Marking

---Marks a table as following the wider protocol, and returns it.
---@generic T
---@param methods T
---@return T
function protocol.mark(methods)
  if type(methods) ~= "table" then
    error("rebatch.component takes a table of methods", 2)
  end
  methods[MARK] = true
  return protocol.complete(methods)
end

---Gives a marked component the main method that its `source` or `sink` stands for.
---@param component table
---@return table
function protocol.complete(component)
  if protocol.field(component, "source") and not component.read then
    component.read = protocol.read
  end
  if protocol.field(component, "sink") and not component.write then
    component.write = protocol.write
  end
  return component
end

---@param name string
function protocol.refuse_unopened(name)
  errors.raise("lua", ("%s is used before its `open`, or after its `close`; a component that holds it must forward"
    .. " those and `update`, as rebatch.wrap does"):format(name), { fatal = true })
end

return protocol

-- Choosing a column's type, and how to read its text, from the census of its values.

local component = require "rebatch.component"
local set_of = require("rebatch.define.check").set_of

---The readings that a field's values leave: each has its `index`, and `true` under the shapes of csrc/rows/shape.h.
---@alias rebatch.Readings { has_misfit: boolean, disagree: boolean, [integer]: table }

---@class rebatch.Tally
---@field name string
---@field kinds table<string, true> The types that its values have in the source.
---@field numbers rebatch.Readings
---@field times rebatch.Readings
---@field is_text? boolean The source has only text.
---@field is_boolean? boolean
---@field is_padded? boolean
---@field is_fine? boolean A float cannot hold some number.
---@field placeholder? string

---@class rebatch.Choice: rebatch.ColumnOptions
---@field zoned? boolean
---@field is_fine? boolean
---@field is_from_json? boolean
---@field is_empty? boolean No value speaks for the type.
---@field hint? rebatch.Hint

---Why a column that looks like something else stays text.
---@class rebatch.Hint
---@field why string
---@field type? rebatch.Choice An entry for `types` that would convert it.
---@field other? rebatch.Choice Another, if the values leave two readings.
---@field option? table Or an option of the reader's.

local types = {}

types.NO_VALUES = { kinds = {}, numbers = {}, times = {} }

local DAYS = {
  "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y",
  "%b %d, %Y",
}
local CLOCKS = { "", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p" }

-- The first is ISO 8601. A year of two digits is found only to say that it needs a century.
types.FORMS = { {} }
for _, day in ipairs(DAYS) do
  for _, clock in ipairs(CLOCKS) do
    table.insert(types.FORMS, { format = day .. clock, has_clock = clock ~= "" })
  end
end
for _, day in ipairs { "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y" } do
  table.insert(types.FORMS, { format = day, lacks_century = true })
end

---The notations of numbers that a reader's options leave open.
---@param options { decimal: string?, thousands: string? }
---@return { decimal: string, thousands: string? }[]
function types.notations(options)
  local list = {}
  for _, decimal in ipairs(options.decimal and { options.decimal } or { ".", "," }) do
    for _, thousands in ipairs(options.thousands and { options.thousands } or { ",", ".", " ", "'" }) do
      list[#list + 1] = decimal ~= thousands and { decimal = decimal, thousands = thousands } or nil
    end
  end
  return list
end

---What a source's options and format say about its text.
---@class rebatch.Spelling
---@field notations table[]
---@field has_thousands? boolean An option names the mark.
---@field has_commas? boolean Commas part the fields, so 1.234 is no German thousand.
---@field is_json? boolean
---@field is_stored? boolean It is a database, whose text is text.

---The different numbers that a field's text may be.
---@param tally rebatch.Tally
---@param spelling rebatch.Spelling
---@return rebatch.Choice[]
local function as_numbers(tally, spelling)
  local choices, is_listed = {}, {}
  for _, shape in ipairs(tally.numbers) do
    local notation = spelling.notations[shape.index]
    local choice = {
      type = shape.vast and not shape.fine and "number"
        or (shape.point or shape.huge or shape.exponent) and "decimal" or "integer",
      decimal = shape.point and notation.decimal or nil, thousands = shape.grouped and notation.thousands or nil,
      is_fine = shape.fine,
    }
    local sizes = (shape.short and 1 or 0) + (shape.thousands and 1 or 0) + (shape.millions and 1 or 0)
    if shape.exponent and not shape.fraction then
      choice.hint = { why = "a number with an exponent may be a code" }
    elseif shape.grouped and not (shape.point or spelling.has_thousands or notation.thousands == ",") and sizes < 2 then
      choice.hint = { why = "its groups of digits may be a code" }
    end
    local key = ("%s/%s"):format(choice.decimal, choice.thousands)
    local is_unlikely = spelling.has_commas and choices[1] and choice.thousands == "."
    choices[#choices + 1], is_listed[key] = not (is_listed[key] or is_unlikely) and choice or nil, true
  end
  return choices
end

---@param tally rebatch.Tally
---@return rebatch.Choice[]
local function as_times(tally)
  local choices = {}
  for index, shape in ipairs(tally.times) do
    local form = types.FORMS[shape.index]
    local zoned = shape.utc or shape.offset
    local is_timestamp = form.has_clock or not form.format and (zoned or shape["local"])
    local why = form.lacks_century and "its years have two digits"
      or is_timestamp and shape.day and "only some of its dates have a time"
      or zoned and shape["local"] and "only some of its times have an offset"
      or shape.offset and "its times would become UTC, and lose their offsets"
      or shape.fine and "its times are finer than a microsecond"
    choices[index] = {
      type = is_timestamp and "timestamp" or "date", format = form.format, zoned = zoned, hint = why and { why = why },
    }
  end
  return choices
end

---@param tally rebatch.Tally
---@param spelling rebatch.Spelling
---@return rebatch.Choice
local function choose_for_text(tally, spelling)
  local choices = tally.is_text and tally.is_boolean and { { type = "boolean" } }
    or tally.is_text and not tally.numbers.has_misfit and as_numbers(tally, spelling)
    or not tally.times.has_misfit and as_times(tally) or {}
  local choice = choices[1]
  if not choice then
    return { type = "string" }
  end
  local hint = choices[2] and { why = "it can be read in two ways", other = choices[2] } or choice.hint
  if hint then
    hint.type, choice.hint, (hint.other or {}).hint = choice, nil, nil
  elseif tally.placeholder then
    hint = { why = ('it has "%s" among its values'):format(tally.placeholder), option = { null = tally.placeholder } }
  elseif tally.is_padded then
    hint = { why = "its values have spaces round them", option = { trim = true } }
  end
  return hint and { type = "string", hint = (tally.is_text or hint.type) and hint or nil } or choice
end

local NUMERIC = { integer = true, decimal = true, number = true }
types.NUMERIC = NUMERIC
local TEXTUAL = { string = true, date = true, timestamp = true }

---The narrowest type that holds the values of two others. JSON tells 1 from "1", so its mixed values stay JSON.
---@param a rebatch.Choice
---@param b rebatch.Choice
---@return rebatch.Choice
function types.join(a, b)
  if a.is_empty or b.is_empty then
    return a.is_empty and b or a
  end
  local joined = { is_from_json = a.is_from_json and b.is_from_json, is_fine = a.is_fine or b.is_fine }
  if NUMERIC[a.type] and NUMERIC[b.type] then
    local is_float = (a.type == "number" or b.type == "number") and not joined.is_fine
    joined.type = is_float and "number" or a.type == "integer" and b.type == "integer" and "integer" or "decimal"
  elseif a.type == b.type and a.zoned == b.zoned then
    joined.type, joined.zoned, joined.hint = a.type, a.zoned, a.hint or b.hint
  elseif joined.is_from_json and not (TEXTUAL[a.type] and TEXTUAL[b.type]) then
    joined.type = "json"
  else
    joined.type, joined.hint = "string", a.hint or b.hint
  end
  return joined
end

---Whether a table's column can be given another type, and keep its values.
---@param was string
---@param type string
---@return boolean
function types.can_widen(was, type)
  return was == "integer" and type == "decimal" or type == "string" and (NUMERIC[was] or was == "boolean"
    or was == "date" or was == "timestamp") == true
end

---The narrowest type that loses nothing of a field.
---@param tally rebatch.Tally
---@param spelling rebatch.Spelling
---@return rebatch.Choice
function types.choose(tally, spelling)
  local choice = { type = "string", is_empty = true }
  for _, kind in ipairs { "integer", "decimal", "number", "boolean", "blob", "json", "string" } do
    if tally.kinds[kind] then
      local own = kind == "string" and not spelling.is_stored and choose_for_text(tally, spelling)
        or { type = kind, is_fine = tally.is_fine or nil }
      own.is_from_json = spelling.is_json
      choice = types.join(choice, own)
    end
  end
  return choice
end

---How to read a field whose type is settled. Values that fit no reading have no say.
---@param type rebatch.ColumnType
---@param tally rebatch.Tally
---@param spelling rebatch.Spelling
---@return rebatch.Choice[] # More than one if its values leave that open.
---@return boolean disagree Some of its values need one reading, and some another.
function types.readings(type, tally, spelling)
  local is_time, list = type == "date" or type == "timestamp", {}
  for _, choice in ipairs(is_time and as_times(tally) or NUMERIC[type] and as_numbers(tally, spelling) or {}) do
    local lacks_century = (choice.format or ""):find "%%y"
    local fits = not lacks_century and not (type == "date" and choice.type == "timestamp" and choice.format)
    list[#list + 1] = fits and
      { type = type, format = choice.format, decimal = choice.decimal, thousands = choice.thousands } or nil
  end
  return list, is_time and tally.times.disagree or NUMERIC[type] and tally.numbers.disagree or false
end

local WHOLE = set_of "numeral grouped short thousands millions"
local FLOAT = component.merge(set_of "point fraction exponent huge vast", WHOLE)
local SHAPES = {
  integer = component.merge(set_of "fine", WHOLE), number = FLOAT, decimal = component.merge(set_of "fine", FLOAT),
  date = set_of "day",
}

---The shapes of the text that a column takes without changing it.
---@param column { type: string, format: string?, zoned: boolean?, keeps_fine: boolean?, is_numeric: boolean? }
---@return table<string, true>?
function types.shapes(column)
  if column.type == "timestamp" then
    return set_of((column.zoned and "utc offset" or "day local") .. (column.keeps_fine and " fine" or ""))
  end
  return column.type == "date" and column.format and set_of "local"
    or column.is_numeric and WHOLE or SHAPES[column.type]
end

return types

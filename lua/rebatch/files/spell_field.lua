-- A value as the text of a field in a record of fixed width. Nothing is cut or rounded unasked.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local errors = require "rebatch.errors"
local positions = require "rebatch.files.positions"

---@param column table
---@param value any
---@param format string
---@param ... any
local function refuse(column, value, format, ...)
  local shown = check.show(type(value) == "string" and #value > 60 and value:sub(1, 60) .. "..." or value)
  shown = utf8.len(shown) and shown or "the text"
  errors.raise("encoding", ('column "%s": %s %s'):format(column.name, shown, format:format(...)))
end

---@param column table
---@param value any
---@param is_margin boolean?
---@return string
local function spell_number(column, value, is_margin)
  local places = column.implied or column.scale or column.type == "integer" and 0
  if math.type(value) == "integer" and (places or 0) == 0 then
    return tostring(value)
  end
  local ok, number = pcall(core.decimal, value)
  if not ok then
    refuse(column, value, "is no number")
  elseif column.round then
    local rounded = number:round(column.scale, column.round)
    if is_margin and rounded ~= number then
      refuse(column, value, "has more than %d decimal places, and a header or footer is never rounded; round the"
        .. " items, or else this value itself", column.scale)
    end
    number = rounded
  end
  local fitted = places and number:round(places, "down") or number
  if fitted ~= number then
    refuse(column, value, "has more than %d decimal places; round it in the processor%s", places,
      column.type == "decimal" and ", or set `scale` and `round`" or "")
  elseif column.implied then
    return (tostring(fitted):gsub("%.", ""):gsub("^(%-?)0+(%d)", "%1%2"))
  end
  return (tostring(fitted):gsub("%.", column.decimal))
end

---@param column table
---@param value any
---@return string
local function spell_time(column, value)
  local year, month, day, rest = tostring(value):match "^(%d%d%d%d)%-(%d%d)%-(%d%d)(.*)$"
  local hour, minute, second = (rest or ""):match "^[T ](%d%d):(%d%d):(%d%d)$"
  local first_year = column.first_year or 1969
  if not year or column.type == "date" and rest ~= "" then
    refuse(column, value, "is no %s in ISO form", column.type)
  elseif column.type == "timestamp" and not hour then
    refuse(column, value, "is no local time in whole seconds, which is all that `format` can spell")
  elseif column.format:find "%%y" and (tonumber(year) - first_year) // 100 ~= 0 then
    refuse(column, value, "is not within a century from %d, which %%y stands for; set `first_year`", first_year)
  end
  return (column.format:gsub("%%(.)",
    { Y = year, y = year:sub(3), m = month, d = day, H = hour or "00", M = minute or "00", S = second or "00" }))
end

---@param column table
---@param value any
---@param is_margin boolean?
---@return string text
---@return boolean is_number
local function spell(column, value, is_margin)
  if positions.NUMERIC[column.type] or column.type == "string" and (math.type(value) or core.is_decimal(value)) then
    return spell_number(column, value, is_margin), true
  elseif column.format then
    return spell_time(column, value), false
  elseif type(value) == "boolean" then
    return tostring(value), false
  elseif type(value) ~= "string" then
    refuse(column, value, "cannot be a field; turn it into text in the processor")
  elseif value:find "[\r\n]" or not utf8.len(value) then
    refuse(column, value, utf8.len(value) and "holds a line end" or "is not UTF-8")
  end
  return value, false
end

---@param column table As writers.fixed has checked it.
---@param value any
---@param measure fun(text: string): integer
---@param is_margin boolean? It is in a header or footer.
---@return string # Of the column's width. No value is spaces, so that it is not read as 0.
return function(column, value, measure, is_margin)
  local width = column.to - column.from + 1
  if value == nil or value == core.null or value == "" then
    local _ = column.required and refuse(column, nil, "is no value, and the column is `required`")
    return (" "):rep(width)
  end
  local text, is_number = spell(column, value, is_margin)
  local room, pad = width - measure(text), column.pad or " "
  if room < 0 then
    refuse(column, value, "needs a width of %d, but has %d; widen the column, or shorten the value in the processor",
      width - room, width)
  elseif column.align == "left" and is_number and pad:find "%d" then
    refuse(column, value, "would be changed by digits to its right; leave `align` out")
  elseif is_number and room > 0 and pad:find "[1-9-]" then
    refuse(column, value, "would be changed by its `pad`; pad a number with zeros or spaces")
  elseif column.align == "left" or not (column.align or is_number or pad == "0") then
    return text .. pad:rep(room)
  elseif is_number and pad == "0" and text:byte() == ("-"):byte() then
    return "-" .. pad:rep(room) .. text:sub(2)
  end
  return pad:rep(room) .. text
end

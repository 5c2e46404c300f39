-- HTML built so that text is escaped unless it is known to be markup.

local text = require "rebatch.text"

local html = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---@class rebatch.cli.Markup
---@field source string
local Markup = {}

---@param value any Text, markup, or a list of either.
---@return string
function html.render(value)
  if getmetatable(value) == Markup then
    return value.source
  elseif type(value) ~= "table" then
    return value and (text.printable_lines(value):gsub("[&<>\"']", ENTITIES)) or ""
  end
  local pieces = {}
  for index, item in ipairs(value) do
    pieces[index] = html.render(item)
  end
  return table.concat(pieces)
end

---Markup from a template, in which each %s takes a value. `false` gives nothing.
---@param template string
---@param ... any
---@return rebatch.cli.Markup
function html.fill(template, ...)
  local values, used = { ... }, 0
  local source = template:gsub("%%s", function()
    used = used + 1
    return html.render(values[used])
  end)
  return setmetatable({ source = source }, Markup)
end

return html

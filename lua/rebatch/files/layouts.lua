-- Files with several kinds of record, each of which starts with the name of its layout.

local check = require "rebatch.define.check"

local layouts = {}

---Checks the option `layouts`.
---@param where string
---@param options table
---@param declare fun(where: string, columns: table): table[] Checks one layout's columns, and lists them.
---@return table[] columns Of all layouts, one after another.
---@return { name: string, width: integer }[] kinds The longest name first, since another may start it.
function layouts.declare(where, options, declare)
  local all, kinds, names = {}, {}, check.sorted_keys(options.layouts)
  if options.columns or #names == 0 then
    check.fail(where, #names == 0 and '"layouts" is empty; name one' or 'give "columns" or "layouts", not both')
  end
  for _, name in ipairs(names) do
    if type(name) ~= "string" or name == "" or not utf8.len(name) then
      check.fail(where, 'a key of "layouts" is the text that starts its records, such as "H" or ["01"]; not %s',
        check.show(name))
    end
  end
  table.sort(names, function(a, b) return #a > #b or #a == #b and a < b end)
  for index, name in ipairs(names) do
    local place = ('%s: layouts["%s"]'):format(where, name)
    check.value(place, "its columns", options.layouts[name], "table")
    local list = declare(place, options.layouts[name])
    kinds[index] = { name = name, width = #list }
    table.move(list, 1, #list, #all + 1, all)
  end
  for _, name in pairs(options.source or {}) do
    local _ = name == "layout" and check.fail(where, 'the field "layout" is taken; choose another name in `source`')
  end
  for _, column in ipairs(all) do
    local _ = column.name == "layout" and check.fail(where, 'the field "layout" is taken; rename that column')
  end
  return all, kinds
end

return layouts

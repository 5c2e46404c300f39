-- The columns of a file whose writer was given none.

local check = require "rebatch.define.check"

---The fields that the rows have: the reader's in its order, then the others by name. A field of the
---reader's that none of them has was either empty so far, or dropped by the processor.
---@param rows? rebatch.Rows
---@param attempt rebatch.Attempt
---@return (string|integer)[]
return function(rows, attempt)
  local survey, present, names = rows and rows:survey() or {}, {}, {}
  for name, seen in pairs(survey) do
    present[name] = seen.present
  end
  for _, column in ipairs(not present[1] and attempt:schema(rows) or {}) do
    local seen = survey[column.name] or {}
    if seen.present or seen.blank and not seen.absent or not rows or not attempt.has_processor then
      names[#names + 1], present[column.name] = column.name, nil
    end
  end
  while present[#names + 1] do
    names[#names + 1], present[#names + 1] = #names + 1, nil
  end
  local others = check.sorted_keys(present)
  return table.move(others, 1, #others, #names + 1, names)
end

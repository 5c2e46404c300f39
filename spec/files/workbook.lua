-- Makes the parts of a workbook, with cells as a spec or a fuzzer spells them.

local workbook = {}

local RELATION = '<Relationship Id="%s" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/%s"'
  .. ' Target="%s"/>'

-- A number or a boolean is a cell of its type, and a string is one of text, unless it is the XML of a cell.
local function cell(value)
  if type(value) == "string" then
    return value:find "^<c" and value or '<c t="inlineStr"><is><t>' .. value .. "</t></is></c>"
  elseif type(value) == "boolean" then
    return ('<c t="b"><v>%d</v></c>'):format(value and 1 or 0)
  end
  return ("<c><v>%s</v></c>"):format(value)
end

local function sheet_of(rows)
  local lines = {}
  for index, row in ipairs(rows) do
    local cells = {}
    for column, value in ipairs(row) do
      cells[column] = cell(value)
    end
    lines[index] = "<row>" .. table.concat(cells) .. "</row>"
  end
  return table.concat(lines)
end

-- `book` lists its sheets, which are named S1, S2 and so on. Each is a list of rows, or their XML, and may be `hidden`.
-- The book may have `formats`, the number formats of the styles from 1, and the XML of `strings` and `properties`.
function workbook.parts(book)
  local parts, sheets = {}, ""
  local relations = RELATION:format("a", "styles", "styles.xml") .. RELATION:format("b", "sharedStrings", "texts.xml")
  for index, rows in ipairs(book) do
    parts[("xl/worksheets/%d.xml"):format(index)] = "<worksheet><sheetData>"
      .. (type(rows) == "string" and rows or sheet_of(rows)) .. "</sheetData></worksheet>"
    sheets = sheets .. ('<sheet name="S%d" r:id="%d" state="%s"/>'):format(index, index,
      rows.hidden and "hidden" or "visible")
    relations = relations .. RELATION:format(index, "worksheet", ("worksheets/%d.xml"):format(index))
  end
  local codes, styles = "", '<xf numFmtId="0"/>'
  for index, format in ipairs(book.formats or {}) do
    local id = math.type(format) and format or 200 + index
    codes = codes .. (id == format and "" or ("<numFmt numFmtId='%d' formatCode='%s'/>"):format(id, format))
    styles = styles .. ('<xf numFmtId="%d"/>'):format(id)
  end
  parts["_rels/.rels"] = "<Relationships>" .. RELATION:format("a", "officeDocument", "xl/workbook.xml")
    .. "</Relationships>"
  parts["xl/workbook.xml"] = ("<workbook>%s<sheets>%s</sheets></workbook>"):format(book.properties or "", sheets)
  parts["xl/_rels/workbook.xml.rels"] = "<Relationships>" .. relations .. "</Relationships>"
  parts["xl/styles.xml"] = ("<styleSheet><numFmts>%s</numFmts><cellXfs>%s</cellXfs></styleSheet>"):format(codes, styles)
  parts["xl/texts.xml"] = "<sst>" .. (book.strings or "") .. "</sst>"
  return parts
end

-- The bytes of a file with those parts. The shared strings come after the sheets.
function workbook.zip(parts)
  local support = require "spec.support"
  support.run "mkdir -p parts/_rels parts/xl/_rels parts/xl/worksheets"
  for name, text in pairs(parts) do
    support.write("parts/" .. name, text)
  end
  local result = support.run [[cd parts && zip -qrD -1 ../parts.zip _rels xl/worksheets xl && cd .. && cat parts.zip &&
    rm -r parts parts.zip]]
  assert(result.status == 0, result.err)
  return result.out
end

function workbook.file(book)
  return workbook.zip(workbook.parts(book))
end

return workbook

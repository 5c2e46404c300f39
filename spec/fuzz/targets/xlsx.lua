-- The input goes into one place of a sound workbook, since random bytes would never pass for a zip archive.

local reading = require "spec.fuzz.reading"
local stored_zip = require "spec.fuzz.stored_zip"
local workbook = require "spec.files.workbook"

local read = reading("xlsx", {
  {}, { header = false, sheet = 1 }, { skip_lines = 1, null = "#N/A" }, { columns = { a = "decimal" } },
  { columns = { a = "date", b = "timestamp" } },
}, "xlsx")

local ROWS = '<row><c t="s"><v>0</v></c><c t="str"><v>b</v></c></row><row><c s="1"><v>2</v></c></row>'

-- Each gives a part's name, the text to replace there, and what stands round the input.
local PLACES = {
  { "xl/worksheets/1.xml", "</sheetData>", "%s</sheetData>" },
  { "xl/worksheets/1.xml", "</sheetData>", "<row>%s</row></sheetData>" },
  { "xl/worksheets/1.xml", "</sheetData>", "<row><c><v>%s</v></c></row></sheetData>" },
  { "xl/worksheets/1.xml", "<v>2</v>", "<v>%s</v>" },
  { "xl/texts.xml", "<t>a</t>", "<t>%s</t>" },
  { "xl/styles.xml", "yyyy", "%s" },
  { "xl/workbook.xml", "<sheets>", "<sheets>%s" },
  { "xl/_rels/workbook.xml.rels", "<Relationships>", "<Relationships>%s" },
}

return function(bytes, path)
  local parts = workbook.parts { ROWS, strings = "<si><t>a</t></si>", formats = { "yyyy" } }
  local name, old, new = table.unpack(PLACES[(bytes:byte() or 0) % #PLACES + 1])
  parts[name] = parts[name]:gsub(old, { [old] = new:gsub("%%s", { ["%s"] = bytes:sub(2) }) }, 1)
  local file = stored_zip(parts)
  assert(assert(io.open(path, "wb")):write(file)):close()
  read(file, path)
end

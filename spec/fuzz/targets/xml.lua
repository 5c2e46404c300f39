-- The input is the whole file, or lies within a sound one, as its first byte chooses.

local reading = require "spec.fuzz.reading"

local read = reading("xml", {
  {}, { element = "a" }, { element = "b/a", max_record_bytes = 40 }, { element = "a", encoding = "cp1252" },
  { element = "a", columns = { a = "decimal", b = { path = "b/@a" }, c = { path = "." } }, trim = true },
}, "xml")

local ROUND = { { "", "" }, { "<b><a>1</a>", "<a>2</a></b>" }, { "<b><a/><a>", "</a></b>" }, { "", "<b><a/><a/></b>" } }

return function(bytes, path)
  local before, after = table.unpack(ROUND[(bytes:byte() or 0) % #ROUND + 1])
  local file = before .. bytes:sub(2) .. after
  assert(assert(io.open(path, "wb")):write(file)):close()
  read(file, path)
end

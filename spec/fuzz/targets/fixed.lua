local reading = require "spec.fuzz.reading"

return reading("fixed", {
  { columns = { n = { 1, 40, "number" } }, thousands = "," },
  { columns = { i = { 1, 40, "integer" } }, thousands = "." },
  { columns = { d = { 1, 40, "date" } } },
  { columns = { s = { 1, 3 }, n = { 4, 7, "decimal", implied = 2 } }, record_length = 8 },
  { layouts = { a = { n = { 2, 5, "integer" } }, ["a,"] = { s = { 1, 9 }, t = { 4, 5 } } }, source = { line = "at" } },
  { columns = { s = { 1, 3 }, t = { 4, 7 } }, record_length = 7, unit = "bytes" },
  { columns = { d = { 1, 40, "date", format = "%d %B %y %H:%M" } } },
  { columns = { { name = "late", 5, 9 }, { name = "early", 1, 6 }, { name = "b", 7, 11, "boolean" } } },
})

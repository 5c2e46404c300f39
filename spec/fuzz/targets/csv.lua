local reading = require "spec.fuzz.reading"

local TYPED = { i = "integer", n = "number", d = "date", b = "boolean", s = "string" }

return reading("csv", {
  {},
  { columns = TYPED, null = { "NA" } },
  { columns = { n = "number", i = "integer" }, header = { "n", "i" }, decimal = ",", thousands = " " },
  { delimiter = "||", comment = "#", trim = true, skip_lines = 1, max_record_bytes = 100 },
  { header = false, encoding = "utf-16le" },
})

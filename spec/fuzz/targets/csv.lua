local reading = require "spec.fuzz.reading"

local TYPED = { i = "integer", n = "number", d = "date", b = "boolean", s = "string" }

return reading("csv", {
  {},
  { columns = TYPED, null = { "NA" } },
  { columns = { n = "number", i = "integer" }, header = { "n", "i" }, decimal = ",", thousands = " " },
  { delimiter = "||", comment = "#", trim = true, skip_lines = 1, max_record_bytes = 100 },
  { quote = "'", escape = "\\", null = "NA", quoted_null = false },
  { delimiter = "\t", quote = false, require_line_end = true },
  { header = false, encoding = "utf-16le" },
  { layouts = { i = { "a" }, ["1"] = { "a", { name = "n", type = "decimal" }, "d" } }, null = "x" },
})

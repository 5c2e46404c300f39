local reading = require "spec.fuzz.reading"

return reading("json", {
  {}, { at = "a" }, { at = "a.a", max_record_bytes = 20 }, { exact = true, encoding = "cp1252" },
  { columns = { a = "decimal", b = { "string", path = "a.a" } } }, { columns = { a = "json", b = "date" } },
})

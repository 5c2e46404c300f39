local reading = require "spec.fuzz.reading"

return reading("jsonl", { {}, { comment = "//", max_record_bytes = 100 }, { encoding = "shift_jis" } })

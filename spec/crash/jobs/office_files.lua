-- Each file of an optional module is written, and then read by the next step.

local common = require "spec.crash.jobs.common"
local rebatch = require "rebatch"

local steps, reader = {}, common.reader()
for index, path in ipairs { "out.xml.zst", "out.xlsx", "out.csv" } do
  steps[index] = { name = "to-" .. index, chunk = 3, reader = reader, writer = rebatch.writers.file { path = path } }
  reader = rebatch.readers.file { path = path, columns = { id = "integer", name = "string", amount = "integer" } }
end

return common.job("office-files", steps)

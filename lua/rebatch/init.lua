-- Restartable batch jobs. This table is the public API; docs/reference/api.md describes it.

local core = require "rebatch.core"
local job = require "rebatch.define.job"
local protocol = require "rebatch.component.protocol"
local with_inference = require "rebatch.infer"

---Immutable. Lua makes `d == 0` false, since the types differ: use `d:sign() == 0`.
---@class rebatch.Decimal
---@field round fun(self: rebatch.Decimal, scale: integer, mode: rebatch.Rounding?): rebatch.Decimal
---@field div fun(self: rebatch.Decimal, by: any, scale: integer, mode: rebatch.Rounding?): rebatch.Decimal
---@field sign fun(self: rebatch.Decimal): -1|0|1
---@field tonumber fun(self: rebatch.Decimal): number
---@operator add(any): rebatch.Decimal
---@operator sub(any): rebatch.Decimal
---@operator mul(any): rebatch.Decimal
---@operator unm: rebatch.Decimal
---@operator concat(any): string

---@alias rebatch.Rounding "half_up"|"half_even"|"down"

local rebatch = {
  version = "1.1.0",
  job = job.new,
  load = job.load,
  param = require("rebatch.define.params").reference,
  open = require("rebatch.history.repository").open,
  preview = require "rebatch.run.preview",
  raise = require("rebatch.errors").raise,
  component = protocol.mark,
  wrap = require "rebatch.component.wrap",
  attempt = protocol.attempt,
  ---An exact decimal, from text such as "12.50" or from a number.
  ---@type fun(value: string|number|rebatch.Decimal): rebatch.Decimal
  decimal = core.decimal,
  flow = require("rebatch.define.flow").endings,
  partitions = require "rebatch.define.partitions",
  ---What a tasklet returns to commit and be called again.
  CONTINUE = require("rebatch.component").CONTINUE,
  ---What a `transform` returns if it answers for the item itself.
  ---@type lightuserdata
  HELD = core.HELD,
  http = require "rebatch.http",
  json = require "rebatch.json",
  ---JSON's null, which binds as SQL NULL.
  ---@type userdata
  null = core.null,
}

rebatch.readers = {
  chain = require "rebatch.readers.chain",
  csv = with_inference("csv", require "rebatch.readers.csv"),
  file = require "rebatch.readers.file",
  files = require "rebatch.readers.files",
  fixed = with_inference("fixed", require "rebatch.readers.fixed"),
  generator = require "rebatch.readers.generator",
  json = with_inference("json", require "rebatch.readers.json"),
  jsonl = with_inference("jsonl", require "rebatch.readers.jsonl"),
  lines = require "rebatch.readers.lines",
  list = require "rebatch.readers.list",
  pages = require "rebatch.readers.pages",
  sql = with_inference("sql", require "rebatch.readers.sql"),
  xlsx = with_inference("xlsx", require "rebatch.readers.xlsx"),
  xml = with_inference("xml", require "rebatch.readers.xml"),
}

rebatch.processors = {
  concurrent = require "rebatch.processors.concurrent",
  expand = require "rebatch.processors.expand",
  group = require "rebatch.processors.group",
}

rebatch.writers = {
  all = require "rebatch.writers.all",
  csv = require "rebatch.writers.csv",
  each = require "rebatch.writers.each",
  file = require "rebatch.writers.file",
  fixed = require "rebatch.writers.fixed",
  json = require "rebatch.writers.json",
  jsonl = require "rebatch.writers.jsonl",
  lines = require "rebatch.writers.lines",
  route = require "rebatch.writers.route",
  sql = require "rebatch.writers.sql",
  table = require "rebatch.writers.table",
  xlsx = require "rebatch.writers.xlsx",
  xml = require "rebatch.writers.xml",
}

rebatch.tasklets = {
  command = require "rebatch.tasklets.command",
  sql = require "rebatch.tasklets.sql",
}

return rebatch

-- Three of W's columns, written in the way that $WAY names. It notes how long it took from the end of the
-- input to the step's completion, which is as long as a publication holds its locks.

local core = require "rebatch.core"
local rebatch = require "rebatch"

local way, input = os.getenv "WAY", rebatch.param "input"
local finished_at

local writer = rebatch.writers.table {
  name = "products", create = true, staged = way ~= "direct", replace = way == "replace" or way == "mirror",
  key = way == "mirror" and "id" or nil,
}

return rebatch.job { name = "w", params = { input = { type = "string", identifying = false } }, steps = { {
  name = "load",
  partition = way == "inbox" and rebatch.partitions.inbox { glob = input } or nil,
  reader = rebatch.readers.csv {
    path = way == "inbox" and function(ctx) return ctx.partition.path end or input,
    columns = { id = "integer", price = "number", qty = "integer" },
  },
  writer = rebatch.wrap(writer, { finish = function() finished_at = core.monotonic() end }),
  listeners = { { after_step = function()
    if finished_at then
      assert(io.open("publication.txt", "w")):write(core.monotonic() - finished_at):close()
      finished_at = nil
    end
  end } },
} } }

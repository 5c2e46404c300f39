-- Progress on standard error: a bar on a terminal, and now and then a plain line elsewhere.

local core = require "rebatch.core"
local output = require "rebatch.cli.output"
local text = require "rebatch.text"

local progress = {}

local REDRAW_SECONDS, LINE_SECONDS = 0.1, 10
local BAR_WIDTH = 20

---@class rebatch.cli.Progress
---@field package on_screen boolean
---@field package due number When the next update may be shown.
---@field package drawn integer The width of what stands on the terminal's last line.
---@field package columns? integer
local Progress = {}
Progress.__index = Progress

---@return integer
local function terminal_columns()
  local stty <close> = assert(io.popen "stty size <&2 2>/dev/null")
  return math.tointeger(tonumber(stty:read "a":match " ([1-9]%d*)" or "")) or 80
end

---@param update table
---@param with_bar boolean
---@return string
local function line_for(update, with_bar)
  local fields = { text.shorten(text.printable(update.step), 24) }
  if update.fraction then
    local filled = math.floor(update.fraction * BAR_WIDTH)
    local bar = with_bar and ("[%s%s] "):format(("#"):rep(filled), ("-"):rep(BAR_WIDTH - filled)) or ""
    fields[#fields + 1] = ("%s%d%%"):format(bar, math.floor(update.fraction * 100))
  end
  if update.read and not update.is_opening then
    fields[#fields + 1] = text.plural(update.read, "item")
  end
  if update.rate and not update.is_opening then
    fields[#fields + 1] = text.count(update.rate) .. "/s"
  end
  if update.seconds_left then
    fields[#fields + 1] = text.duration(update.seconds_left) .. " left"
  end
  return table.concat(fields, "  ")
end

---@param update table A rebatch.Progress, or some of one.
function Progress:show(update)
  local now = core.monotonic()
  if now < self.due then
    return
  end
  self.due = now + (self.on_screen and REDRAW_SECONDS or LINE_SECONDS)
  if not self.on_screen then
    return output.say(line_for(update, false))
  end
  self.columns = self.columns or terminal_columns()
  local line = line_for(update, true)
  if text.width(line) >= self.columns then
    line = text.shorten(line_for(update, false), self.columns - 1)
  end
  io.stderr:write("\r" .. line .. (" "):rep(self.drawn - text.width(line)))
  self.drawn = text.width(line)
end

function Progress:clear()
  if self.drawn > 0 then
    io.stderr:write("\r" .. (" "):rep(math.min(self.drawn + #"^C", self.columns - 1)) .. "\r")
    self.drawn = 0
  end
end

Progress.__close = Progress.clear

---@return rebatch.cli.Progress
function progress.new()
  local on_screen = output.is_screen(2)
  local due = core.monotonic() + (on_screen and 0 or LINE_SECONDS)
  return setmetatable({ on_screen = on_screen, due = due, drawn = 0 }, Progress)
end

return progress

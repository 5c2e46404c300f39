-- Starts service.lua for specs, which are pending without it or the curl module.

local rebatch = require "rebatch"
local support = require "spec.support"

local http = {}

http.is_possible = package.searchpath("rebatch.curl", package.cpath) and package.searchpath("socket", package.path)
http.NEEDS = "needs libcurl's headers and LuaSocket"

-- Returns { url, stop(), get(path), asked() }. It stops as a <close> variable too.
function http.start()
  local process = support.spawn { "lua5.4", support.root .. "/spec/http/service.lua" }
  local service = { url = process.read_line() or error(process.wait().err) }
  function service.stop()
    process.signal "KILL"
    process.wait()
  end
  function service.get(path)
    return rebatch.http.request { url = service.url .. path }.body
  end
  -- The times at which each name was asked for, and all the times in order.
  function service.asked()
    local by_name, all = {}, {}
    for seconds, name in service.get "/log":gmatch "(%S+) (%S+)" do
      by_name[name], all[#all + 1] = by_name[name] or {}, tonumber(seconds)
      table.insert(by_name[name], tonumber(seconds))
    end
    return by_name, all
  end
  return setmetatable(service, { __close = service.stop })
end

-- Gives each spec of the block an empty folder and a new service.
function http.describe(title, define)
  local busted = require "busted"
  busted.describe(title, function()
    if not http.is_possible then
      return busted.pending(http.NEEDS)
    end
    local service = {}
    support.in_scratch_folder()
    busted.before_each(function() setmetatable(service, { __index = http.start() }) end)
    busted.after_each(function() service.stop() end)
    define(service)
  end)
end

return http

-- Writes a file in the format that its name calls for.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local formats = require "rebatch.files.formats"
local paths = require "rebatch.files.paths"
local protocol = require "rebatch.component.protocol"

local WHERE = "writers.file"
local UNWRITTEN_PACKINGS = { bz2 = true, xz = true, zip = true }

local File = component.class(WHERE)
File.overlaps = true

---@param options table
---@param path string
---@return rebatch.Writer
local function writer_for(options, path)
  local format = formats.named(path, options)
  if not (format and formats.maker(format, "writers")) then
    check.fail(WHERE, '"%s" %s; end its name in a format\'s, or set `format` to one of %s', path,
      format and ("would be %s, which rebatch cannot write"):format(format.title) or "names no format",
      table.concat(formats.names "writers", ", "))
  elseif UNWRITTEN_PACKINGS[path:lower():match "%.(%w+)$"] then
    check.fail(WHERE, '"%s" names a packing that rebatch cannot write; end it in .gz or .zst', path)
  end
  ---@cast format rebatch.Format
  return formats.make(format, "writers", options, path)
end

---The first attempt fixes the path, and so the format.
---@param state table
---@param ctx rebatch.Context
function File:open(state, ctx)
  self._inner = writer_for(self._options, state.path or paths.resolve(self._options.path, ctx))
  component.call(self._inner, "open", state, ctx)
end

---@param ... any
---@return any
function File:sink(...)
  return protocol.call(self._inner or protocol.refuse_unopened(WHERE), "sink", ...)
end

---@return function[]
function File:outputs()
  return { self._options.path }
end

---@return rebatch.Staging[]
function File:staging()
  return { { is_staged = true, shows_pieces = self._options.max_items ~= nil } }
end

for _, method in ipairs { "update", "rollback", "close", "committed", "finish" } do
  File[method] = function(self, ...) return component.call(self._inner, method, ...) end
end

---Writes each item to a file of any format, exactly once.
---@param options rebatch.AnyFileOptions
---@return rebatch.Writer
return function(options)
  formats.check_options("writers", options)
  local path = options.path
  return type(path) == "string" and writer_for(options, path) or component.new(File, nil, options)
end

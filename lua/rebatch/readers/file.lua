-- Reads a file in the format that its name and first bytes call for.

local component = require "rebatch.component"
local formats = require "rebatch.files.formats"
local paths = require "rebatch.files.paths"
local protocol = require "rebatch.component.protocol"

---@class rebatch.AnyFileOptions
---@field path string|fun(ctx: rebatch.Context): string
---@field format? string Such as "csv", in place of the choice.
---@field [string] any The options of the format's own component. A table under a format's name is for that one alone.

local WHERE = "readers.file"

local File = component.class(WHERE)

---The format's reader has the whole state, so either can go on where the other stopped.
---@param state table
---@param ctx rebatch.Context
function File:open(state, ctx)
  self._inner, self._has_ended = nil, protocol.attempt(ctx).exhausted
  if not self._has_ended then
    local path = paths.resolve(self._options.path, ctx)
    self._inner = formats.make(formats.of_input(path, self._options), "readers", self._options, path)
    component.call(self._inner, "open", state, ctx)
  end
end

---@return rebatch.Reader?
function File:source()
  return not self._has_ended and (self._inner or protocol.refuse_unopened(WHERE)) or nil
end

function File:advance()
  self._has_ended = true
end

---@param ctx rebatch.Context
---@return string[]
function File:inputs(ctx)
  return { paths.resolve(self._options.path, ctx) }
end

for _, method in ipairs { "update", "close" } do
  File[method] = function(self, ...) return self._inner and component.call(self._inner, method, ...) end
end

for _, method in ipairs { "schema", "origin", "progress", "committed" } do
  File[method] = function(self, ...) return protocol.call(self._inner, method, ...) end
end

---Reads the records of a file of any format.
---@param options rebatch.AnyFileOptions
---@return rebatch.Reader
return function(options)
  formats.check_options("readers", options)
  local label = type(options.path) == "string" and options.path --[[@as string]] or nil
  local expected = formats.named(label, options)
  if expected and formats.maker(expected, "readers") then
    formats.make(expected, "readers", options, label or "") -- to find a mistake in the options before the job runs
  end
  return component.new(File, label, options)
end

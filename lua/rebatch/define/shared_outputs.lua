-- Parts and branches know nothing of each other, so two that wrote one file would each replace it whole.
-- These checks refuse that before any of them starts.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local protocol = require "rebatch.component.protocol"

local shared_outputs = {}

---@param step rebatch.StepDefinition
---@return (string|function)[]
local function path_options(step)
  return protocol.call(step.source.writer, "outputs") or {}
end

---A path that cannot be worked out before its part has started is given the benefit of the doubt.
---@param step rebatch.StepDefinition
---@param parts table What the step's `partition` returned.
---@param ctx rebatch.Context The manager's.
function shared_outputs.check_parts(step, parts, ctx)
  local options, owners = path_options(step), {}
  for _, name in ipairs(options[1] and check.sorted_keys(parts) or {}) do
    local part_ctx = setmetatable({ partition = parts[name] }, { __index = ctx })
    for _, option in ipairs(options) do
      local ok, path = pcall(component.resolve, option, part_ctx)
      if ok and type(path) == "string" then
        owners[path] = owners[path] or name
        if owners[path] ~= name then
          check.fail(step.where, 'the parts "%s" and "%s" would both write %s; make `path` a function that gives'
            .. " each its own, from ctx.partition", owners[path], name, path)
        end
      end
    end
  end
end

---@param steps rebatch.StepDefinition[]
---@param found table<string, rebatch.StepDefinition>
---@return table<string, rebatch.StepDefinition> found The step that writes each constant path.
local function constant_paths(steps, found)
  for _, step in ipairs(steps) do
    for _, option in ipairs(path_options(step)) do
      found[option] = type(option) == "string" and step or nil
    end
    for _, branch in ipairs(step.branches) do
      constant_paths(branch, found)
    end
  end
  return found
end

---@param split rebatch.StepDefinition
function shared_outputs.check_branches(split)
  local owners = {}
  for _, branch in ipairs(split.branches) do
    for path, step in pairs(constant_paths(branch, {})) do
      if owners[path] then
        check.fail(step.where, 'the step "%s" of another branch writes %s too; give each its own `path`',
          owners[path].name, path)
      end
      owners[path] = step
    end
  end
end

return shared_outputs

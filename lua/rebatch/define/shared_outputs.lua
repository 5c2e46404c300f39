-- Parts and branches know nothing of each other, so one could replace a file that another writes or reads, or
-- another's rows. These checks refuse that before any of them starts.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local params = require "rebatch.define.params"
local protocol = require "rebatch.component.protocol"
local stores = require "rebatch.stores"

local shared_outputs = {}

---A file that a part or a branch reads or writes.
---@class rebatch.FileUse
---@field owner string|integer The part or the branch.
---@field step rebatch.StepDefinition
---@field path string As it was given.
---@field real string
---@field writes boolean

---@param steps rebatch.StepDefinition[]
---@param visit fun(step: rebatch.StepDefinition)
local function each_step(steps, visit)
  for _, step in ipairs(steps) do
    visit(step)
    for _, branch in ipairs(step.branches) do
      each_step(branch, visit)
    end
  end
end

-- Of a job that has not started, only the parameters are known.
local UNSTARTED = {
  __index = function(_, name) return type(name) == "string" and error(name .. " is unknown") or nil end,
}

---@param step rebatch.StepDefinition One that nests a job.
---@param ctx rebatch.Context
---@param known table<any, rebatch.Definition> By job or path, so that each is loaded once.
---@return rebatch.Definition
---@return rebatch.Context
local function foresee_nested(step, ctx, known)
  local job_module, job, given = require "rebatch.define.job", component.resolve(step.source.job, ctx), {}
  known[job] = known[job] or job_module.definition(type(job) == "string" and job_module.load(job) or job)
  for name, source in pairs(component.resolve(step.source.params, ctx) or {}) do
    given[name] = component.resolve(source, ctx)
  end
  return known[job], setmetatable({ params = assert(params.resolve(known[job].declared, given)).all }, UNSTARTED)
end

---A path that cannot be worked out before its step has started is given the benefit of the doubt.
---@param uses rebatch.FileUse[]
---@param owner string|integer
---@param step rebatch.StepDefinition
---@param ctx rebatch.Context? Without it, only the constant outputs are known.
---@param writes boolean
---@param nesting { known: table, within: table<string, boolean?> } The jobs that were met, and those round the step.
local function add_uses(uses, owner, step, ctx, writes, nesting)
  if step.nests_job and ctx then
    local is_known, nested, nested_ctx = pcall(foresee_nested, step, ctx, nesting.known)
    if is_known and not nesting.within[nested.name] then
      nesting.within[nested.name] = true
      each_step(nested.steps, function(inner) add_uses(uses, owner, inner, nested_ctx, writes, nesting) end)
      nesting.within[nested.name] = nil
    end
    return
  end
  local ok, options = pcall(protocol.call, step.source[writes and "writer" or "reader"],
    writes and "outputs" or "inputs", ctx)
  for _, option in ipairs(ok and options or {}) do
    local is_known, path = pcall(component.resolve, (ctx or type(option) == "string") and option, ctx)
    if is_known and type(path) == "string" then
      uses[#uses + 1] =
        { owner = owner, step = step, path = stores.shown(path), real = stores.absolute(path), writes = writes }
    end
  end
end

---Calls `visit` with what comes before and after each number that a file's name can be read as having.
---@param path string
---@param visit fun(before: string, after: string)
local function each_number(path, visit)
  for first = path:match "^.*/()", #path do
    for last = first, first - 1 + #(path:match("^[1-9]%d*", first) or "") do
      visit(path:sub(1, first - 1), path:sub(last + 1))
    end
  end
end

---The keys under which `use` finds each output that could have one of its names. How many files a "{part}"
---will stand for is not known, so it stands for any number.
---@param use rebatch.FileUse
---@return string[]
local function keys_of(use)
  local first = use.writes and use.real:gsub("{part}", "1") or use.real
  local keys = { use.real, first }
  each_number(first, function(before, after) keys[#keys + 1] = before .. "{part}" .. after end)
  if first ~= use.real then -- "3-{part}" meets "{part}-2"
    each_number((use.real:gsub("{part}", "\0")), function(before, after)
      keys[#keys + 1] = before .. "{part}" .. after
    end)
  end
  return keys
end

---@param uses rebatch.FileUse[]
---@return rebatch.FileUse? writer
---@return rebatch.FileUse? other Of another owner, which could have the same file.
local function find_clash(uses)
  local writers = {}
  local function note(key, use)
    local known = writers[key] or {}
    if #known < 2 and (known[1] or {}).owner ~= use.owner then -- of two owners, one is always another
      known[#known + 1], writers[key] = use, known
    end
  end
  for _, use in ipairs(uses) do
    if use.writes then
      note(use.real, use)
      each_number(use.real:find "{part}" and use.real or "/", function(before, after)
        note(before .. "\0" .. after, use)
      end)
    end
  end
  for index = #uses, 1, -1 do
    for _, key in ipairs(keys_of(uses[index])) do
      for _, writer in ipairs(writers[key] or {}) do
        if writer.owner ~= uses[index].owner then
          return writer, uses[index]
        end
      end
    end
  end
end

---@param writer rebatch.FileUse
---@param other rebatch.FileUse
---@return string
local function describe(writer, other)
  local can_meet = writer.real ~= other.real and writer.real:find "{part}"
  return can_meet and ("%s, which its number can make the same file as %s"):format(writer.path, other.path)
    or writer.path
end

---@param ctx rebatch.Context The manager's.
---@param fields table
---@return rebatch.Context
local function context_with(ctx, fields)
  return setmetatable(fields, { __index = ctx })
end

---In an inbox, a later file may well replace an earlier one's rows.
---@param step rebatch.StepDefinition
---@param parts table
---@param names any[]
---@param ctx rebatch.Context
local function check_replaced_rows(step, parts, names, ctx)
  local owners = {}
  for _, staging in ipairs(step.inbox and {} or step.staged.each) do
    for _, name in ipairs(staging.replaced and names or {}) do
      local is_known, rows = pcall(staging.replaced, context_with(ctx, { partition = parts[name] }))
      if is_known and (owners[rows] or name) ~= name then
        check.fail(step.where, 'the parts "%s" and "%s" would both replace the rows of %s, and so one would delete the'
          .. " other's; add a column to `replace` that tells them apart, from ctx.partition", owners[rows], name, rows)
      elseif is_known then
        owners[rows] = name
      end
    end
  end
end

---@param step rebatch.StepDefinition
---@param parts table What the step's `partition` returned.
---@param ctx rebatch.Context The manager's.
function shared_outputs.check_parts(step, parts, ctx)
  local uses, names, nesting = {}, check.sorted_keys(parts), { known = {}, within = {} }
  check_replaced_rows(step, parts, names, ctx)
  for _, writes in ipairs { true, false } do
    for _, name in ipairs((writes or uses[1]) and names or {}) do
      add_uses(uses, name, step, context_with(ctx, { partition = parts[name] }), writes, nesting)
    end
  end
  local writer, other = find_clash(uses)
  if writer and other and other.writes then
    check.fail(step.where, 'the parts "%s" and "%s" would both write %s; make `path` a function that gives each its'
      .. ' own, from ctx.partition, with a mark such as "-" beside any "{part}"', writer.owner, other.owner,
      describe(writer, other))
  elseif writer and other then
    check.fail(step.where, 'the part "%s" would replace an input of the part "%s" by writing %s; give the writer'
      .. " another `path`", writer.owner, other.owner, describe(writer, other))
  end
end

---@param split rebatch.StepDefinition
---@param ctx rebatch.Context?
local function compare_branches(split, ctx)
  local uses, nesting = {}, { known = {}, within = {} }
  for _, writes in ipairs { true, false } do
    for index, branch in ipairs((writes or ctx and uses[1]) and split.branches or {}) do
      each_step(branch, function(step)
        add_uses(uses, index, step, ctx and context_with(ctx, { step = step.name }), writes, nesting)
      end)
    end
  end
  local writer, other = find_clash(uses)
  if writer and other then
    check.fail(other.step.where, 'the step "%s" of another branch writes %s%s', writer.step.name,
      describe(writer, other), other.writes and ", and so does this one; give each its own `path`"
      or ", and this one reads it; give the writer another `path`, or run the two in turn")
  end
end

---Compares the constant paths at once, and the others whenever the split begins.
---@param split rebatch.StepDefinition
function shared_outputs.check_branches(split)
  if split.branches[2] then
    compare_branches(split)
    table.insert(split.listeners, { before_step = function(_, ctx) compare_branches(split, ctx) end })
  end
end

return shared_outputs

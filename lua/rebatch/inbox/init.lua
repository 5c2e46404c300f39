-- partitions.inbox: one part for each file that the ledger lacks.

local check = require "rebatch.define.check"
local core = require "rebatch.core"
local edits = require "rebatch.inbox.edits"
local params = require "rebatch.define.params"
local protocol = require "rebatch.component.protocol"
local Survey = require "rebatch.inbox.survey"
local workers = require "rebatch.run.workers"

---@class rebatch.InboxOptions
---@field glob string|fun(ctx: rebatch.Context): string
---@field done? string|fun(ctx: rebatch.Context): string The folder that loaded files move to.
---@field bad? string|fun(ctx: rebatch.Context): string The one for files with a fault in their data.
---@field settle? number|fun(ctx: rebatch.Context): number Seconds for which a file must not have changed.
---@field resent? "load"|"leave" For a loaded name with other content.
---@field duplicates? "load"|"pass" For a new name with content that was loaded.
---@field scope? string[] The parameters that tell one stream of files from another.

---@class rebatch.Inbox
---@field options rebatch.InboxOptions
local Inbox = {}
Inbox.__index = Inbox

local WHERE = "partitions.inbox"

---@type table<function, rebatch.Inbox>
local by_partition = setmetatable({}, { __mode = "k" })

---@param partition? function A step's.
---@return rebatch.Inbox?
function Inbox.of(partition)
  return by_partition[partition]
end

---@param step rebatch.StepDefinition
---@param declared table<string, rebatch.Param>
function Inbox:check(step, declared)
  params.check_scope(step.where, self.options.scope, declared, "inbox")
  if step.staged.shared[1] then
    check.fail(step.where, "with an inbox, replace = true would leave only the latest files' rows; match each file's"
      .. " own, as in replace = { src_file = function(ctx) return ctx.partition.file end }")
  elseif self.options.bad and not step.staged.wholly then
    check.fail(step.where, "the inbox's `bad` needs staged writers, so that a faulty file leaves nothing behind; use"
      .. " only writers.table, and file writers without max_items")
  end
end

---@param scope rebatch.Scope A manager's.
---@return table<string, table> parts
function Inbox.plan(_, scope)
  local survey, parts = Survey.take(scope), {}
  local site, store = survey.site, scope.books:open()
  if store then
    edits.check_step_name(site, store, scope.session.definition.by_name)
    edits.check_tables(site, store)
    for _, seen in ipairs(site.staged.has_key and {} or survey.new) do
      edits.check_file_name(site, seen)
    end
  end
  for _, warning in ipairs(survey.warnings) do
    core.warn(warning)
  end
  if not scope.session.options.dry_run then
    survey:record()
  end
  for index, seen in ipairs(survey.new) do
    if index > workers.MOST_PARTS then
      core.warn(("the inbox has %d further files, which are left for the next run"):format(#survey.new - index + 1))
      break
    end
    parts[workers.name_for_file(seen.file)] =
      { path = seen.path, file = seen.file, sha256 = seen.sha256, stamp = seen.is_reliable and seen.stamp or nil }
  end
  scope.survey = not survey.new[1] and survey or nil
  return parts
end

---Once all parts have completed: records the repeats of their files, and makes the moves that are still due.
---@param scope rebatch.Scope
function Inbox.conclude(_, scope)
  local survey = scope.survey or Survey.take(scope)
  survey:record()
  survey:put_away()
end

---One part for each file that the job has not loaded, with its `path`, `file` and `sha256`.
---@param options rebatch.InboxOptions
---@return function
function Inbox.new(options)
  check.options(WHERE, options, {
    glob = "name|function", done = "name|function?", bad = "name|function?", settle = "seconds|function?",
    resent = "string?", duplicates = "string?", scope = "list?",
  })
  check.choice(WHERE, "resent", options.resent, { "load", "leave" })
  check.choice(WHERE, "duplicates", options.duplicates, { "load", "pass" })
  local function partition(ctx)
    check.fail(WHERE, 'it follows each part to its end, so it cannot be called; make it the `partition` of the'
      .. ' step "%s"', protocol.attempt(ctx).step)
  end
  by_partition[partition] = setmetatable({ options = options }, Inbox)
  return partition
end

return Inbox

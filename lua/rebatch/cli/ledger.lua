local arguments = require "rebatch.cli.arguments"
local core = require "rebatch.core"
local operate = require "rebatch.cli.operate"
local output = require "rebatch.cli.output"
local text = require "rebatch.text"

---@param key any
---@return string
local function show_key(key)
  return type(key) == "string" and text.printable(key) or core.encode_state(key)
end

local VALUES = {
  headings = { "key", "value", "changed" },
  row = function(entry) return { show_key(entry.key), text.value(entry.value), text.time(entry.changed_at) } end,
}

local FILES = {
  headings = { "file", "outcome", ">read", ">written", ">filtered", ">rejected", "sha256" },
  row = function(entry)
    local file = entry.value
    local row = { show_key(entry.key), file.outcome, [7] = file.sha256 }
    for index, count in ipairs { "read", "written", "filtered", "rejected" } do
      row[2 + index] = file[count] and text.count(file[count]) or "-"
    end
    return row
  end,
}

local MARKS = {
  headings = { "step", "column", "mark", ">lag", "changed" },
  row = function(entry)
    local mark = entry.value
    local named = mark.column and mark or mark.pass.next
    return { show_key(entry.key), text.printable(named.column), tostring(mark.mark or "-"), tostring(named.lag),
      text.time(entry.changed_at) .. (mark.pass and ("; instance %d is under way"):format(mark.pass.instance) or "") }
  end,
}

---@param entries rebatch.LedgerEntry[] Those of one ledger are together.
---@return string
local function tables_of(entries)
  local tables, rows = {}, {}
  for index, entry in ipairs(entries) do
    local form = entry.ledger:find "^inbox:" and FILES or entry.ledger:find "^cursor:" and MARKS or VALUES
    local following = entries[index + 1] or {}
    rows[#rows + 1] = form.row(entry)
    if following.ledger ~= entry.ledger or following.job ~= entry.job then
      table.sort(rows, function(a, b) return a[1] < b[1] end)
      tables[#tables + 1] = ("%s\n%s"):format(text.printable(("%s, ledger %s"):format(entry.job, entry.ledger)),
        text.table(form.headings, rows))
      rows = {}
    end
  end
  return table.concat(tables, "\n\n")
end

---A word is the key's text, or else the key as the list spells it.
---@param repo rebatch.Repository
---@param args table
---@return rebatch.LedgerEntry
local function forget(repo, args)
  local options = { name = args.name, reason = args.reason }
  local entry, err = repo:forget(args.job, args.forget, options)
  local is_value, key = pcall(core.decode_state, args.forget)
  if err and err.code == "not_found" and is_value then
    entry = repo:forget(args.job, key, options)
  end
  return (assert(entry, err))
end

---@param repo rebatch.Repository
---@param args table
local function forget_all(repo, args)
  local count = assert(repo:forget_all(args.job, args.name, { reason = args.reason }))
  if args.json then
    output.json { job = args.job, ledger = args.name, forgotten = count }
  else
    output.say(("%s has forgotten the ledger %s. What it wrote stays."):format(args.job, args.name))
  end
end

---@type rebatch.cli.Command
return {
  summary = "List what jobs remember across instances, such as the files they have loaded.",
  json = true,

  declare = function(command)
    command:argument("job", "Only the job with this name."):argname "JOB":args "?"
    command:option("--name", "Only the ledger with this name."):argname "LEDGER"
    command:option("--forget", "Drop the entry with this key, so that a file loads again."):argname "KEY"
    command:flag("--forget-all", "Drop every entry of the ledger that --name gives.")
    operate.declare_reason(command)
  end,

  run = function(args)
    if args.forget and not args.job then
      arguments.refuse "--forget needs the job's name, as in `rebatch ledger JOB --forget KEY`"
    elseif args.forget_all and (args.forget or not args.job or not args.name) then
      arguments.refuse "--forget-all needs a job and a ledger, as in `rebatch ledger JOB --forget-all --name LEDGER`"
    end
    local repo <close> = arguments.repository(args)
    if args.forget_all then
      return forget_all(repo, args)
    end
    local result = args.forget and forget(repo, args) or assert(repo:ledger { job = args.job, name = args.name })
    if args.json then
      output.json(result)
    elseif args.forget then
      local is_correction = result.ledger:find "^inbox:" and result.value.outcome == "quarantined"
        and result.value.loaded_sha256
      output.say(("%s has forgotten %s%s, of the ledger %s. What it wrote stays.")
        :format(result.job, is_correction and "the quarantined correction of " or "", show_key(result.key),
          result.ledger))
    elseif result[1] then
      output.print(tables_of(result))
    else
      output.say(("no ledger entries%s in %s"):format(args.job and (' of a job named "%s"'):format(args.job) or "",
        repo.location))
    end
  end,
}

local arguments = require "rebatch.cli.arguments"
local core = require "rebatch.core"
local describe = require "rebatch.history.describe"
local json_records = require "rebatch.files.json_records"
local output = require "rebatch.cli.output"
local terms = require "rebatch.cli.transfer.terms"
local text = require "rebatch.text"

local CSV_COLUMNS = { "step", "phase", "kind", "message", "file", "line", "raw", "item" }

---@param rejects rebatch.Reject[]
local function print_table(rejects)
  local rows = {}
  for index, reject in ipairs(rejects) do
    local origin, cause = describe.origin(reject), reject.message
    local place = ("%s, line %s: "):format(reject.file, reject.line) -- it has a column of its own
    cause = cause:sub(1, #place) == place and cause:sub(#place + 1) or cause
    if origin == "" and reject.item ~= nil then
      origin = text.shorten(text.value(reject.item), 60)
    end
    rows[index] = {
      text.printable(reject.step), reject.phase, origin, text.printable(reject.kind),
      text.shorten(text.printable(cause), 300),
    }
  end
  output.print(text.table({ "STEP", "PHASE", "RECORD", "KIND", "CAUSE" }, rows))
end

---@param rejects rebatch.Reject[]
local function print_csv(rejects)
  local rows = { core.encode_csv_row(CSV_COLUMNS) }
  for _, reject in ipairs(rejects) do
    rows[#rows + 1] = core.encode_csv_row({
      reject.step, reject.phase, reject.kind, reject.message, reject.file or "", reject.line or "",
      reject.raw or "", reject.item == nil and "" or core.encode_json(reject.item),
    }, { spreadsheet = true })
  end
  output.records(table.concat(rows))
end

---@param record string
---@return string
local function with_line_end(record)
  return record:find "[\r\n]$" and record or record .. "\n"
end

---A header starts with what the reader passes over: a blank line for each of its `skip_lines`, and a "sep=".
---@param reject rebatch.Reject
---@return string
local function headings_of(reject)
  return ((reject.header or ""):gsub("^\n*", ""):gsub("^sep=.\n", ""))
end

---Several items that a processor made of one record may each be a reject.
---@param rejects rebatch.Reject[]
---@param execution rebatch.Execution
---@return rebatch.Reject[]
local function one_for_each_record(rejects, execution)
  local kept, seen = {}, {}
  for _, reject in ipairs(rejects) do
    local totals = execution.totals[reject.step] or execution.totals[reject.step:match "^[^:]*"] or {}
    local is_one_of_several = reject.raw and reject.phase ~= "read" and (totals.added or 0) > 0
    local record = is_one_of_several and core.encode_item { reject.step, reject.file, reject.line, reject.raw }
    kept[#kept + 1] = not seen[record] and reject or nil
    if record then
      seen[record] = true
    end
  end
  if #kept < #rejects then
    output.warn("the step makes several items of a record, so each record is printed once, and its other items may"
      .. " be written already; --json has the items that are not")
  end
  return kept
end

---@param execution rebatch.Execution
local function point_to_nested(execution)
  for _, step in ipairs(execution.steps) do
    local nested, skips = step.nested, 0
    for _, totals in pairs(nested and nested.totals or {}) do
      skips = skips + describe.skips(totals)
    end
    if nested and skips > 0 then
      output.warn(("the nested job %s has %s of its own; see `rebatch rejects %d`")
        :format(text.printable(nested.job), text.plural(skips, "reject"), nested.id))
    end
    if nested then
      point_to_nested(nested)
    end
  end
end

---@param rejects rebatch.Reject[]
local function print_raw(rejects)
  local records, first, header = {}, nil, ""
  for _, reject in ipairs(rejects) do
    if reject.raw then
      first = first or reject
      if headings_of(reject) ~= headings_of(first) or reject.encoding ~= first.encoding then
        arguments.refuse("%s and %s differ in header or encoding, so their records make no one file; choose with"
          .. " --step or --file", describe.origin(first), describe.origin(reject))
      end
      header = #(reject.header or "") > #header and reject.header or header
      records[#records + 1] = with_line_end(reject.raw)
    end
  end
  local file = json_records.enclose(header, records)
    or (header ~= "" and with_line_end(header) or "") .. table.concat(records)
  output.records(first and first.encoding and core.from_utf8(file, first.encoding) or file)
  if #records < #rejects then
    output.warn(("left out %s with no original record; --json has the items")
      :format(text.plural(#rejects - #records, "reject")))
  end
end

---@type rebatch.cli.Command
return {
  summary = "List the items that an execution's instance skipped.",

  declare = function(command)
    arguments.declare_id(command)
    command:option("--step", "Only those of this step, or of one part as STEP:PART."):argname "NAME"
    command:option("--file", "Only those from this input file."):argname "PATH"
    command:mutex(
      command:flag("--raw", "Print the header and the original records, to be mended and loaded."),
      command:flag("--csv", "Print CSV for a spreadsheet."),
      command:flag("--json", "Print the result as JSON."))
  end,

  run = function(args)
    local repo <close> = arguments.repository(args)
    local all, rejects = assert(repo:rejects(args.id)), describe.as_rows {}
    local execution = assert(repo:execution(args.id))
    local is_of_load = terms.is_load(execution)
    for _, reject in ipairs(all) do
      reject.message = is_of_load and terms.translate(reject.message) or reject.message
      local in_step = not args.step or (reject.step .. ":"):sub(1, #args.step + 1) == args.step .. ":"
      if in_step and (not args.file or reject.file == args.file) then
        rejects[#rejects + 1] = reject
      end
    end
    if args.json then
      output.json(rejects)
    elseif args.csv then
      print_csv(rejects)
    elseif #rejects == 0 then
      output.say(#all == 0 and "no rejects" or ("none of the %s matches; leave out --step and --file to see"
        .. " their steps and files"):format(text.plural(#all, "reject")))
    elseif args.raw then
      print_raw(one_for_each_record(rejects, execution))
    else
      print_table(rejects)
    end
    point_to_nested(execution)
  end,
}

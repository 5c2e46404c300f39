-- The library's messages advise a job's author. This puts that advice in the terms of `load` and `export`.

local set_of = require("rebatch.define.check").set_of
local text = require "rebatch.text"

local terms = {}

local OPTIONS = set_of [[allow_empty allow_rejects at bad comment decimal defaults delimiter done doubt_encoding
  duplicates element encoding escape format header lag max_items max_record_bytes member new_columns null quote
  quoted_null record_length repeated_header require_line_end resent root settle sheet skip_lines thousands trim
  verify]]
local FLAGS = {
  key = "--key", replace = "--replace", skip = "--skip N", table = "--table", types = "--type", cursor = "--cursor",
  path = "--to", query = "--query", columns = "--type",
}

-- Whole phrases, where the advice itself differs.
local PHRASES = {
  { '^step "[^\n]-": ', "" },
  { "^job:%d+: ", "" },
  { "^[rw][a-z]+ers%.%l+: ", "" },
  { "^infer%.types: columns%[(.-)%]", "--type %1" },
  { "^partitions%.inbox: ", "" },
  { "the items have no named fields%. .*", "the records have no named fields; each must be a JSON object" },
  { "alter the table's column and set (types = %b{})", "set %1 --widen" },
  { 'the `key` (".-") is no field of the items', "`key` %1 is no column of the input" },
  { "there is readers%.(%l+)", "give --option format=%1" },
  { "use readers%.fixed", "give --option format=fixed and its positions, as in --option columns=id:1-4,name:5-20" },
  { "use readers%.(%l+)", "give --option format=%1" },
  { "`decimal` and `thousands` to its marks, as in .*thousands = \"%.\"",
    "its marks, as in --option COLUMN.decimal=, --option COLUMN.thousands=." },
  { "choose another name in `source`", "give --option source.file, .path or .line another name" },
  { "add a column to the `key`", "add a further --key" },
  { "^another instance of %S+, with the parameters {from=(.-)[,}].* is unfinished: execution (%d+) is .*",
    "the load of %1 is unfinished; give its command again, or drop its staged rows with `rebatch abandon %2`" },
  { "; mend the input, or raise the limit", "" },
  { "give writers%.table ", "set " },
  { "give the inbox a longer `settle`, and restart", "wait until it is whole, or set `settle`" },
  { "round it first, or give the column a type that holds it", "to round it, give --type COLUMN=decimal --option"
    .. " COLUMN.scale=PLACES --option COLUMN.round=half_up, or give the column a type that holds it" },
  { "make a float of it first", "to accept that, give --type COLUMN=number" },
  { "cut the rest off first, or give", "mend the input, or give" },
  { "trim it first", "set trim = true" },
  { "filter such items out, or give the column a default", "mend the record, or choose another --key" },
  { "make it nil or text in the processor", "give --type COLUMN=string" },
  { "declare the column as a string", "give --type COLUMN=string" },
  { "declare the column as a number", "give --type COLUMN=number" },
  { "give the column a `format`, such as (\"[^\"]*\")",
    "give its form, as in --type COLUMN=TYPE:FORM with a FORM like %1" },
  { "the column's `format`", "the form that --type gives" },
  { "the column's `scale`; raise that, or set `round`", "--option COLUMN.scale allows; raise that, or give --option"
    .. " COLUMN.round=half_up" },
  { "set the column's `ambiguous` to", "set --option COLUMN.ambiguous to" },
  { "its `zone`", "its time zone" },
  { ",? or declare `columns`", "" },
  { "list the `columns` to replace",
    "give every record all the fields, or use --print-job and list the writer's columns" },
  { "list it in `null`", "name it with `null`" },
  { "give it a `key`", "give --key" },
  { 'add a unique column to "key"', "add a unique column to --key" },
  { "mend the input and restart", "mend the input" },
  { "Add one and restart, or set", "Add one, or set" },
  { "start over with `skip_lines`", "set `skip_lines`" },
  { "put the input back as it was, or abandon this instance", "try again once it has stopped changing" },
  { "give the field one type, in the reader's `columns` or the processor,", "give it one type with --type," },
}

---@param flag string
---@param name string
---@param value any
---@return string
local function spell(flag, name, value)
  local word = ("%s=%s"):format(name, tostring(value):gsub("\t", "\\t"))
  return ("%s %s"):format(flag, word:find "^[%w_.,:/=%%-]*$" and word or text.shell_word(word))
end

---@param literal string
---@return any
local function evaluate(literal)
  local chunk = load("return " .. literal, "", "t", {})
  return chunk and select(2, pcall(chunk))
end

---@param literal string A table with one column's type.
---@return string?
local function type_flags(literal)
  local types = evaluate(literal)
  local name, column = next(type(types) == "table" and types or {})
  column = type(column) == "string" and { column } or column
  if not (name and column) then
    return nil
  end
  local words = { spell("--type", name, column[1] .. (column.format and ":" .. column.format or "")) }
  for _, key in ipairs { "decimal", "thousands", "zone" } do
    words[#words + 1] = column[key] and spell("--option", name .. "." .. key, column[key])
  end
  return table.concat(words, " ")
end

---@param name string
---@param literal string
---@return string?
local function assignment(name, literal)
  local value = evaluate(literal)
  return OPTIONS[name] and value ~= nil and spell("--option", name, value) or nil
end

---@param message string
---@param job? string The name of the job that it is about.
---@return string
function terms.translate(message, job)
  message = message:gsub("(rebatch ledger )JOB", function(command) return job and command .. text.shell_word(job) end)
  for _, phrase in ipairs(PHRASES) do
    message = message:gsub(phrase[1], phrase[2])
  end
  message = message:gsub("types = (%b{})", type_flags)
  for _, literal in ipairs { '"[^"]*"', "'[^']*'", "%w+" } do
    message = message:gsub("%f[%w_]([%l_]+) = (" .. literal .. ")", assignment)
  end
  message = message:gsub("`([%l_]+)`( ?t?o? ?)", function(name, after)
    local flag = FLAGS[name] or OPTIONS[name] and (after == " to " and "--option %s" or "--option %s=..."):format(name)
    return flag and flag .. after or nil
  end)
  message = message:gsub("([Ss])et (%-%-[%a-]+ ?[^ ]*)", function(letter, flag)
    return not flag:find "^%-%-option [^=]*$" and (letter == "S" and "Give " or "give ") .. flag or nil
  end)
  return (message:gsub("COLUMN", message:match 'column "([%w_]+)"' or "COLUMN"))
end

---Whether `rebatch load` ran it, and not someone's script.
---@param execution rebatch.Execution
---@return boolean
function terms.is_load(execution)
  return (execution.job:find "^load%-" or execution.job:find "^replace%-") ~= nil
    and execution.params.from ~= nil and not execution.job_file
end

return terms

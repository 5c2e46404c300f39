-- The table of file formats, and the choice among them by a file's name and first bytes.

local check = require "rebatch.define.check"
local component = require "rebatch.component"
local core = require "rebatch.core"
local paths = require "rebatch.files.paths"
local stores = require "rebatch.stores"

---@class rebatch.Format
---@field name string The value of the option `format`.
---@field title string What a message calls such a file.
---@field endings string Of its files' names, parted by spaces.
---@field text? string[] Patterns for a start of the text that no other format has.
---@field bytes? string[] The same for the bytes as they are stored.
---@field resembles? string A format whose patterns its files may fit too.
---@field component? string Its name in rebatch.readers and rebatch.writers, where that is not `name`.
---@field advice? string What to do with one that rebatch cannot read.
---@field writing? table Options that its writer gets by default.

local formats = {}

local JSON_LINES = { '^%s*{%s*"[^\r\n]*}[ \t]*[\r\n]%s*{' }
local JSON = { '^%s*%[%s*{%s*["}]', '^%s*{%s*"[^"\r\n]*"%s*:', "^%s*%[%s*%]%s*$" }
local HTML = { "^%s*<![Dd][Oo][Cc][Tt][Yy][Pp][Ee] [Hh][Tt][Mm][Ll]", "^%s*<[Hh][Tt][Mm][Ll][%s>]" }
local XML = { "^%s*<%?xml%s", "^%s*<[%a_][^<>]*>%s*<[%a_!].-</", "^%s*<[%a_][^<>]*>%s*<[%a_!].-/>" }
local XLSX = { "^PK\3\4.-xl/workbook%.xml", "^PK\3\4.-xl/worksheets/", "^PK\3\4.-xl/_rels/" }

local CONVERT = "save it as xlsx or as CSV, as `soffice --convert-to xlsx FILE` does"

---The first that fits is taken. One that has no reader or no writer is refused by its title.
---@type rebatch.Format[]
local FORMATS = {
  { name = "csv", title = "CSV", endings = "csv" },
  { name = "tsv", title = "CSV with tabs", endings = "tsv tab", component = "csv", writing = { delimiter = "\t" } },
  { name = "jsonl", title = "JSON Lines", endings = "jsonl ndjson", text = JSON_LINES, resembles = "json" },
  { name = "json", title = "JSON", endings = "json", text = JSON },
  { name = "html", title = "an HTML page", endings = "html htm", text = HTML },
  { name = "xml", title = "XML", endings = "xml", text = XML },
  { name = "xlsx", title = "an Excel workbook", endings = "xlsx xlsm", bytes = XLSX },
  { name = "fixed", title = "text of fixed width", endings = "" },
  { name = "lines", title = "plain text", endings = "" },
  { name = "xls", title = "an old Excel workbook (xls)", endings = "xls", advice = CONVERT },
  { name = "ods", title = "an ods spreadsheet", endings = "ods", advice = CONVERT },
  { name = "parquet", title = "a Parquet file", endings = "parquet" },
  { name = "yaml", title = "YAML", endings = "yaml yml" },
}

local PACKED = { gz = true, zst = true, bz2 = true, xz = true, zip = true }
local HEAD_BYTES = 4096

local by_name, by_ending = {}, {}
for _, format in ipairs(FORMATS) do
  by_name[format.name] = format
  for ending in format.endings:gmatch "%S+" do
    by_ending[ending] = format
  end
end

---@param format rebatch.Format
---@param side "readers"|"writers"
---@return function? # What makes its reader or writer.
function formats.maker(format, side)
  return require("rebatch")[side][format.component or format.name]
end

---@param side "readers"|"writers"
---@return string[]
function formats.names(side)
  local names = {}
  for _, format in ipairs(FORMATS) do
    names[#names + 1] = formats.maker(format, side) and format.name or nil
  end
  return names
end

---The format that the option `format` names, or else the end of the file's name, less that of a packing.
---@param path string?
---@param options table
---@return rebatch.Format?
function formats.named(path, options)
  local stem, ending = stores.without_query(path or ""):lower():match "^(.*)%.(%w+)$"
  return by_name[options.format] or by_ending[PACKED[ending] and stem:match "%.(%w+)$" or ending]
end

---A file's name without its folders, its ending, and that of a packing.
---@param path string
---@return string
function formats.stem(path)
  local name = stores.without_query(path):match "[^/]*$"
  local stem, ending = name:match "^(.+)%.(%w+)$"
  return stem and PACKED[ending:lower()] and stem:match "^(.+)%.%w+$" or stem or name
end

---@param key "text"|"bytes"
---@param head string
---@return rebatch.Format? # The format that a file which starts so must have.
function formats.shown_by(key, head)
  head = head:sub(1, HEAD_BYTES)
  for _, format in ipairs(FORMATS) do
    for _, pattern in ipairs(format[key] or {}) do
      if head:find(pattern) then
        return format
      end
    end
  end
end

---A pipe cannot be looked into, and closing a database's file would drop its locks. Whatever keeps a file from
---being read is for its reader to report.
---@param path string
---@param options table
---@return rebatch.Format?
local function look_into(path, options)
  if not stores.is_remote(path) and (core.file_type(path) ~= "file" or paths.is_open_database(path)) then
    return nil
  end
  local format = formats.shown_by("bytes", stores.head(path, HEAD_BYTES))
  if format then
    return format
  end
  local is_text, opened = pcall(core.open_parser, path,
    { format = "lines", encoding = options.encoding, member = options.member })
  local parser <close> = is_text and opened or nil
  return parser and formats.shown_by("text", parser:glance())
end

---The format to read a file in. First bytes that leave no doubt count for more than its name.
---@param path string
---@param options table Those of readers.file.
---@return rebatch.Format
function formats.of_input(path, options)
  local named, shown = formats.named(path, options), not options.format and look_into(path, options) or nil
  local format = shown and not (named and named.resembles == shown.name) and shown or named or by_name.csv
  if not formats.maker(format, "readers") then
    paths.fail("parse", path, " is %s, which rebatch cannot read; %s, or set `format` if it is one of %s",
      format.title, format.advice or "save its data as CSV", table.concat(formats.names "readers", ", "))
  end
  return format
end

---Checks what readers.file and writers.file take for themselves. The format checks the rest.
---@param side "readers"|"writers"
---@param options any
function formats.check_options(side, options)
  local where = side .. ".file"
  check.value(where, "options", options, "table")
  check.value(where, "path", options.path, "string|function")
  check.choice(where, "format", options.format, formats.names(side))
  for name in pairs(by_name) do
    check.value(where, name, options[name], "table?")
  end
end

---Makes a format's reader or writer, with the options for all formats and those under its own name.
---@param format rebatch.Format
---@param side "readers"|"writers"
---@param options table
---@param path string
---@return table
function formats.make(format, side, options, path)
  local own = component.merge({}, side == "writers" and format.writing or {}, options, options[format.name] or {})
  own.path, own.format = path, nil
  for name in pairs(by_name) do
    own[name] = nil
  end
  return assert(formats.maker(format, side))(own)
end

return formats

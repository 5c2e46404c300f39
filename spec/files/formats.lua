-- The formats that conformance_spec.lua and first_bytes_spec.lua try, by the name of their reader.
--
--   options    what the reader needs beside `path`
--   file       makes a file of some records, each of which is { id = integer, name = text }
--   item       what the reader gives for a record, if that is not the record
--   bad_id     an id with which `file` makes a bad record, if the format has those
--   module     the optional one that it needs
--   is_binary  whether it is no text, and so has no line ends, encoding or packing

local workbook = require "spec.files.workbook"

local function lines_of(head, format)
  return function(records)
    local lines = { head }
    for _, record in ipairs(records) do
      lines[#lines + 1] = format:format(record.id, record.name)
    end
    return table.concat(lines)
  end
end

return {
  csv = { options = { columns = { id = "integer", name = "string" } }, file = lines_of("id,name\n", "%s,%s\n"),
    bad_id = "xx" },
  fixed = { options = { columns = { id = { 1, 6, "integer" }, name = { 7, 20 } } }, file = lines_of("", "%6s%s\n"),
    bad_id = "xx" },
  json = { options = { at = "data.items" }, bad_id = "99999999999999999999", file = function(records)
    local elements = lines_of("", '{"id":%s,\n "name":"%s"},\n')(records):gsub(",\n$", "")
    return '{"data":{"other":[0],\n"items":[\n' .. elements .. '\n],"more":{"items":[1]}}}\n'
  end },
  jsonl = { options = {}, file = lines_of("", '{"id":%s,"name":"%s"}\n'), bad_id = "xx" },
  lines = { options = {}, file = lines_of("", "%s %s\n"),
    item = function(record) return record.id .. " " .. record.name end },
  xlsx = { options = { columns = { id = "integer", name = "string" } }, bad_id = "xx", module = "xlsx",
    is_binary = true, file = function(records)
      local rows = { { "id", "name" } }
      for index, record in ipairs(records) do
        rows[index + 1] = { record.id, record.name }
      end
      return workbook.file { rows }
    end },
  xml = { options = { element = "r", columns = { id = "integer", name = "string" } }, bad_id = "xx", module = "xml",
    file = function(records)
      return '<?xml version="1.0"?>\n<!DOCTYPE all>\n<all>\n<title>x</title><some>\n'
        .. lines_of("", '<r id="%s">\n <name>%s</name>\n</r>\n')(records) .. "</some></all>\n"
    end },
}

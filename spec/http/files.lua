-- The route /files/TRAITS/NAME of service.lua: a file of the working folder, as web servers of all kinds send it.
--
-- TRAITS has any of "ranges", "tags", "chunked" and "unframed", and of these faults:
--
--   strict     refuses a range that ends beyond the file
--   unmarked   sends a part with the status 200
--   dated      gives every file the same time
--   weak       has weak tags
--   brotli     claims that encoding
--
-- A query "file=NAME" chooses another file. The file "acts" has a word for each coming request:
-- "whole", "cut" (half of the body), a status, or "swap" (the file "other" takes its place first). Each reply adds
-- "FIRST_BYTE LENGTH" to the file "served", and the request to "asked".

local function read(path)
  local file <close> = io.open(path, "rb")
  return file and file:read "a"
end

local function write(path, mode, text)
  local file <close> = assert(io.open(path, mode))
  file:write(text)
end

local function tag_of(text)
  local sum = 0
  for at = 1, #text - 7, 8 do
    sum = sum * 31 + string.unpack("i8", text, at)
  end
  return ('"%x-%d"'):format(sum, #text)
end

local function head(status, lines)
  return ("HTTP/1.1 %d Status\r\n%s\r\n\r\n"):format(status, table.concat(lines, "\r\n"))
end

return function(place, query, request)
  local traits, name = place:match "^([^/]*)/(.*)$"
  local act, later = (read "acts" or ""):match "^%s*(%S*)(.*)$"
  write("acts", "w", later)
  write("asked", "a", request)
  local _ = act == "swap" and os.rename("other", name)
  local text, lines = read(query.file or name), { "Server: spec" }
  local tag, wanted = text and traits:find "tags" and tag_of(text), request:match "If%-Match: ([^\r]*)"
  local first, last = request:match(traits:find "ranges" and "Range: bytes=(%d+)%-(%d*)" or "^$")
  local refusal = tonumber(act) or not text and 404 or wanted and wanted ~= tag and 412
    or first and tonumber(traits:find "strict" and last ~= "" and last or first) >= #text and 416
  if refusal then
    return head(refusal, { "Content-Length: 4" }) .. "oops"
  end
  local from, to = tonumber(first) or 0, math.min(tonumber(last) or #text, #text - 1)
  local body = text:sub(from + 1, to + 1)
  write("served", "a", ("%d %d\n"):format(from, #body))
  lines[#lines + 1] = tag and (traits:find "weak" and "ETag: W/" or "ETag: ") .. tag or nil
  lines[#lines + 1] = traits:find "dated" and "Last-Modified: Sun, 09 Sep 2001 01:46:40 GMT" or nil
  lines[#lines + 1] = traits:find "brotli" and "Content-Encoding: br" or nil
  lines[#lines + 1] = first and ("Content-Range: bytes %d-%d/%d"):format(from, to, #text)
  if traits:find "chunked" then
    lines[#lines + 1] = "Transfer-Encoding: chunked"
    body = (body == "" and "" or ("%x\r\n%s\r\n"):format(#body, body)) .. "0\r\n\r\n"
  elseif not traits:find "unframed" then
    lines[#lines + 1] = "Content-Length: " .. #body
  end
  local status = first and not traits:find "unmarked" and 206 or 200
  return head(status, lines) .. (act == "cut" and body:sub(1, #body // 2) or body),
    act == "cut" or traits:find "unframed"
end

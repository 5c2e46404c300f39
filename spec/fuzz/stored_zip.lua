-- Makes a zip archive of some files, with nothing packed, and with no other program.

local STEPS = {}
for byte = 0, 255 do
  local sum = byte
  for _ = 1, 8 do
    sum = sum >> 1 ~ (sum & 1) * 0xEDB88320
  end
  STEPS[byte] = sum
end

local sums = {}

local function crc32(text)
  local sum = 0xFFFFFFFF
  for at = 1, #text do
    sum = sum >> 8 ~ STEPS[(sum ~ text:byte(at)) & 0xFF]
  end
  return sum ~ 0xFFFFFFFF
end

return function(files)
  local names, entries, directory = {}, "", ""
  for name in pairs(files) do
    names[#names + 1] = name
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local text = files[name]
    if not sums[name] or sums[name].text ~= text then
      sums[name] = { text = text, crc32(text) }
    end
    local fields = ("<I2 I8 I4 I4 I4 I2 I2"):pack(10, 0, sums[name][1], #text, #text, #name, 0)
    directory = directory .. "PK\1\2\10\0" .. fields .. ("<I10 I4"):pack(0, #entries) .. name
    entries = entries .. "PK\3\4" .. fields .. name .. text
  end
  return entries .. directory .. "PK\5\6" .. ("<I4 I2 I2 I4 I4 I2"):pack(0, #names, #names, #directory, #entries, 0)
end

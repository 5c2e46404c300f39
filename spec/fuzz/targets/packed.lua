-- The input's first byte chooses a sound file, its second a place there, and the rest is written over that place.

local reading = require "spec.fuzz.reading"
local stored_zip = require "spec.fuzz.stored_zip"

local read = reading("lines", { {}, { member = "*.csv" }, { max_expansion = 1 } }, "archive")

local SOUND = { stored_zip { ["a.csv"] = "a\nb\n" }, stored_zip { ["a.csv"] = "a\nb\n", b = "c" } }
for _, program in ipairs { "gzip -n", "zstd", "bzip2 -1", "xz -0" } do
  local pipe <close> = assert(io.popen("seq 20 | " .. program))
  SOUND[#SOUND + 1] = pipe:read "a"
  assert(SOUND[#SOUND] ~= "", program .. " is missing")
end

return function(bytes, path)
  local sound = SOUND[(bytes:byte(1) or 0) % #SOUND + 1]
  local at, patch = (bytes:byte(2) or 0) % (#sound + 1), bytes:sub(3)
  local file = sound:sub(1, at) .. patch .. sound:sub(at + #patch + 1)
  assert(assert(io.open(path, "wb")):write(file)):close()
  read(file, path)
end

std = "lua54"
max_line_length = 120
self = false -- a component's methods take self whether or not they need it
exclude_files = { "build" }
files["spec"] = { std = "+busted" }
files["rockspec"] = { allow_defined_top = true, ignore = { "131" } } -- LuaRocks reads these globals

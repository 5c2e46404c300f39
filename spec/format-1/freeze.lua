-- Made the dumps in this folder, other than repository.sql. Only release 1.0.0 can, from an empty folder:
--
--   spec/postgres/server with RELEASE/build/bin/lua spec/format-1/freeze.lua
--
-- Every later release must resume them as they are. @FOLDER@ stands for the jobs' folder.

local lfs = require "lfs"
local rebatch = require "rebatch"

local HERE = assert(arg[0]:match "^/.*/", "give the script's absolute path")
local SERVER = assert(os.getenv "REBATCH_TEST_POSTGRES")

local function output_of(format, ...)
  local pipe = assert(io.popen(format:format(...)))
  local text = pipe:read "a"
  assert(pipe:close())
  return text
end

local function replace(text, old, new)
  return (text:gsub(old:gsub("%p", "%%%0"), new))
end

local function save(name, dump)
  assert(dump:find "'format', ?'1'", "this is not format 1")
  local file <close> = assert(io.open(HERE .. name .. ".sql", "wb"))
  file:write("-- Made by freeze.lua with release 1.0.0. Never make it anew.\n",
    replace(replace(dump, lfs.currentdir(), "@FOLDER@"), HERE, ""))
end

local function fail_partway(location, jobs)
  local repo <close> = assert(rebatch.open(location))
  for _, job in require("pl.tablex").sort(jobs) do
    assert(select(2, repo:run(job, { fail = true })).message:find "failed on purpose")
  end
end

local components = dofile(HERE .. "components.lua")
components.write_input()
fail_partway("rebatch.db", components.jobs)
output_of [[sqlite3 rebatch.db "CREATE TABLE frozen_file AS SELECT name, coalesce(data, x'') AS data FROM fsdir('.')
  WHERE name <> '.' AND name NOT LIKE './rebatch.db%%' ORDER BY name"]]
save("components", output_of "sqlite3 rebatch.db .dump")

local own_database = dofile(HERE .. "own_database.lua")
fail_partway("repository.db", { own_database "target.db" })
local function schema(name)
  return ("%s%soptions=-csearch_path%%3D%s"):format(SERVER, SERVER:find "?" and "&" or "?", name)
end
output_of("psql '%s' -c 'CREATE SCHEMA repository; CREATE SCHEMA target'", SERVER)
fail_partway(schema "repository", { own_database(schema "target") })

for _, name in ipairs { "repository", "target" } do
  save("sqlite-" .. name, output_of("sqlite3 %s.db .dump", name))
  -- Without its schema's name and its settings, it loads into any schema of any server.
  save("postgresql-" .. name, replace(output_of([[pg_dump '%s' --inserts --no-owner -n %s |
    grep -Ev '^(--|SET |SELECT pg_catalog.set_config|CREATE SCHEMA|\\|$)']], SERVER, name), name .. ".", ""))
end

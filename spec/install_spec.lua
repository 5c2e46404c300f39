local cli = require "spec.cli.helper"
local lfs = require "lfs"
local support = require "spec.support"

local VERSION = require("rebatch").version
local ROCKSPEC = ("rebatch-%s-1.rockspec"):format(VERSION)

-- Runs a script that knows nothing of the checkout's paths or of the make that started the specs.
local function sh(script)
  local result = support.run { "env", "-i", "PATH=" .. os.getenv "PATH", "HOME=" .. lfs.currentdir(),
    "sh", "-ec", script }
  assert.equal(0, result.status, result.out .. result.err)
  return result.out
end

local function luarocks(words)
  return sh([[export LUAROCKS_CONFIG="$PWD/source/rockspec/system-argparse.lua"
    luarocks --lua-version 5.4 --only-server "$PWD/no-rocks" --tree "$PWD/tree" ]] .. words)
end

-- With the sources gone, a job runs in worker processes, and survives its crash test.
local function check_installation()
  sh "rm -rf source; mkdir elsewhere"
  support.write("elsewhere/job.lua", [[
    local rebatch = require "rebatch"
    return rebatch.job { name = "installed", steps = { { name = "parts", workers = 2,
      partition = function() return { a = {}, b = {} } end,
      reader = rebatch.readers.list { { n = 1 } },
      writer = rebatch.writers.table { name = "t", create = true } } } }]])
  sh [[cd elsewhere
    ../tree/bin/rebatch crashtest job.lua --fixture . --kills 1
    ../tree/bin/rebatch run job.lua]]
  assert.equal("2", cli.sql("elsewhere/rebatch.db", "SELECT count(*) FROM t"))
  cli.has(support.read "tree/share/lua/5.4/rebatch/component/init.lua", "---@class rebatch.Reader")
  assert.equal("luaopen_rebatch_core\n", sh "nm -Dj --defined-only tree/lib/lua/5.4/rebatch/core.so")
end

describe("the rock", function()
  if os.getenv "REBATCH_SANITIZED" then
    return pending "is built without sanitizers"
  end
  support.in_scratch_folder()

  -- Unoptimized and in parallel, since it is built more than once.
  local QUICKLY = [[CFLAGS=-O0 MAKE="make -j$(nproc)"]]

  before_each(function()
    sh(("mkdir source no-rocks; cd %s; cp -Rp .ci csrc docs examples lua rockspec LICENSE Makefile *.md %s/source")
      :format(support.quote(support.root), support.quote(lfs.currentdir())))
  end)

  it("installs from a packed source rock", function()
    sh "make -C source rock"
    luarocks(("install source/build/rebatch-%s-1.src.rock %s"):format(VERSION, QUICKLY))
    check_installation()
  end)

  it("installs from a git URL", function()
    sh "cd source; git init -q; git add .; git -c user.name=spec -c user.email=spec@localhost commit -qm rock"
    local url = ('url = "git+file://%s/source"'):format(lfs.currentdir())
    support.write(ROCKSPEC, (support.read("source/rockspec/" .. ROCKSPEC):gsub('url = "[^"]*"', url)))
    luarocks(("install %s %s"):format(ROCKSPEC, QUICKLY))
    check_installation()
  end)

  it("names the right line when LuaRocks has chosen another Lua", function()
    sh "mkdir old; echo '#define LUA_VERSION_NUM 501' >old/lua.h"
    local result = support.run { "make", "-C", "source", "rock-module", "LUA_INCDIR=../old", "PACKAGES=no" }
    assert.equal(2, result.status)
    cli.has(result.err, "luarocks --lua-version 5.4 make")
  end)

  it("installs with make install, from a path with a space", function()
    -- Objects that are already compiled save a third build.
    sh(([[mkdir -p source/build/rock; cp -R %s/obj source/build/rock/; mv source "my source"
      make -C "my source" install TREE="$PWD/tree"; rm -rf "my source"]])
      :format(support.quote(support.build)))
    check_installation()
  end)
end)

describe("a missing system package", function()
  support.in_scratch_folder()

  it("is named where there is no apt-get", function()
    sh 'mkdir bin; ln -s "$(command -v id)" bin/'
    local result = support.run { "env", "PATH=bin", support.root .. "/.ci/packages", "demo" }
    assert.equal(1, result.status)
    cli.has(result.err, "sqlite3 zip unzip")
  end)
end)

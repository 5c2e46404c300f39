local lfs = require "lfs"
local postgres = require "spec.postgres.support"
local support = require "spec.support"

postgres.describe("the rock rebatch-postgres", function()
  if os.getenv "REBATCH_SANITIZED" then
    return pending "installing the rock, which builds without sanitizers"
  end
  local home = postgres.in_scratch_schema()

  -- The script knows nothing of the checkout's paths, or of the make that started the specs.
  local function sh(script)
    return support.run { "env", "-i", "PATH=" .. os.getenv "PATH", "HOME=" .. lfs.currentdir(),
      "REBATCH_REPO=" .. home.url, "sh", "-ec", script }
  end

  local function must(script)
    local result = sh(script)
    assert.equal(0, result.status, result.out .. result.err)
    return result.out
  end

  local function install(rock)
    must(([[LUAROCKS_CONFIG="$PWD/source/rockspec/system-argparse.lua" luarocks --lua-version 5.4 \
      --only-server "$PWD/no-rocks" --tree "$PWD/tree" install source/build/%s-%s-1.src.rock \
      CFLAGS=-O0 MAKE="make -j$(nproc)"]]):format(rock, require("rebatch").version))
  end

  it("adds PostgreSQL to a base rock that needs no libpq", function()
    must(([[mkdir source no-rocks; here=$PWD; cd %s
      cp -Rp .ci csrc docs examples lua rockspec LICENSE Makefile README.md "$here/source"
      make -C "$here/source" rock PACKAGES=no]]):format(support.quote(support.root)))
    support.write("job.lua", [[local rebatch = require "rebatch"
      return rebatch.job { name = "installed", steps = { { name = "load",
        reader = rebatch.readers.list { { n = 7 } },
        writer = rebatch.writers.table { name = "t", create = true } } } }]])

    install "rebatch"
    assert.not_matches("libpq", must "ldd tree/lib/lua/5.4/rebatch/core.so")
    assert.matches("needs the rock rebatch%-postgres", sh "tree/bin/rebatch run job.lua".err)

    install "rebatch-postgres"
    must "rm -rf source; tree/bin/rebatch run job.lua"
    assert.equal("7", home.psql "TABLE t")
    assert.equal("luaopen_rebatch_postgres\n", must "nm -Dj --defined-only tree/lib/lua/5.4/rebatch/postgres.so")
  end)
end)

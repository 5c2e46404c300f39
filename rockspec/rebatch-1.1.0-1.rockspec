rockspec_format = "3.0"
package = "rebatch"
version = "1.1.0-1"

-- `make rock` makes this archive and packs it.
source = { url = "rebatch-1.1.0.tar.gz" }

description = {
  summary = "Restartable batch jobs: no row lost or written twice",
  detailed = [[
    Jobs are steps that read, process and write in chunks. Each chunk commits together with its
    checkpoint, so a job that fails or is killed resumes where it left off.
  ]],
  license = "MIT",
}

supported_platforms = { "linux" }

-- It needs Lua 5.4. The build checks that, since unlike LuaRocks it can say how to choose that version.
dependencies = { "argparse >= 0.7" }

external_dependencies = {
  SQLITE = { header = "sqlite3.h", library = "sqlite3" },
  ZLIB = { header = "zlib.h", library = "z" },
  YAJL = { header = "yajl/yajl_parse.h", library = "yajl" },
  NETTLE = { header = "nettle/sha2.h", library = "nettle" },
}

build = {
  type = "make",
  variables = { BUILD = "build/rock", PACKAGES = "no" },
  build_target = "rock-module",
  build_variables = {
    CFLAGS = "$(CFLAGS)",
    LIBFLAG = "$(LIBFLAG)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    CPPFLAGS = "-I$(SQLITE_INCDIR) -I$(ZLIB_INCDIR) -I$(YAJL_INCDIR) -I$(NETTLE_INCDIR)",
    LDFLAGS = "-L$(SQLITE_LIBDIR) -L$(ZLIB_LIBDIR) -L$(YAJL_LIBDIR) -L$(NETTLE_LIBDIR)",
  },
  install_target = "install-files",
  install_variables = { LIBDIR = "$(LIBDIR)", LUADIR = "$(LUADIR)", BINDIR = "$(BINDIR)" },
  copy_directories = { "docs", "examples" },
}

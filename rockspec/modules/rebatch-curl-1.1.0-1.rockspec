rockspec_format = "3.0"
package = "rebatch-curl"
version = "1.1.0-1"

-- `make rock` makes this archive and packs it.
source = { url = "rebatch-1.1.0.tar.gz" }

description = {
  summary = "HTTP, S3 and SFTP for rebatch",
  detailed = [[
    Lets rebatch.http call services, and a path be a URL, through libcurl 7.86 or later.
  ]],
  license = "MIT",
}

supported_platforms = { "linux" }

-- It serves Lua code in rebatch, so they must come from one release.
dependencies = { "lua >= 5.4, < 5.5", "rebatch == 1.1.0" }

-- Debian keeps the header in a folder for each architecture, where only the compiler looks.
external_dependencies = {
  CURL = { library = "curl" },
  ZLIB = { header = "zlib.h", library = "z" },
}

build = {
  type = "make",
  variables = { BUILD = "build/rock", PACKAGES = "no" },
  build_target = "curl-module",
  build_variables = {
    CFLAGS = "$(CFLAGS)",
    LIBFLAG = "$(LIBFLAG)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    CPPFLAGS = "-I$(CURL_INCDIR) -I$(ZLIB_INCDIR)",
    LDFLAGS = "-L$(CURL_LIBDIR) -L$(ZLIB_LIBDIR)",
  },
  install_target = "install-curl-files",
  install_variables = { LIBDIR = "$(LIBDIR)" },
}

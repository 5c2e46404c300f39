rockspec_format = "3.0"
package = "rebatch-archive"
version = "1.1.0-1"

-- `make rock` makes this archive and packs it.
source = { url = "rebatch-1.1.0.tar.gz" }

description = {
  summary = "zip, zstd, bzip2 and xz for rebatch",
  detailed = [[
    Lets the file readers unpack these, and the file writers pack zstd.
  ]],
  license = "MIT",
}

supported_platforms = { "linux" }

-- The two share C structures, so they must come from one release.
dependencies = { "lua >= 5.4, < 5.5", "rebatch == 1.1.0" }

external_dependencies = {
  ARCHIVE = { header = "archive.h", library = "archive" },
  BZIP2 = { header = "bzlib.h", library = "bz2" },
  LZMA = { header = "lzma.h", library = "lzma" },
  ZSTD = { header = "zstd.h", library = "zstd" },
  ZLIB = { header = "zlib.h", library = "z" },
}

build = {
  type = "make",
  variables = { BUILD = "build/rock", PACKAGES = "no" },
  build_target = "archive-module",
  build_variables = {
    CFLAGS = "$(CFLAGS)",
    LIBFLAG = "$(LIBFLAG)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    CPPFLAGS = "-I$(ARCHIVE_INCDIR) -I$(BZIP2_INCDIR) -I$(LZMA_INCDIR) -I$(ZSTD_INCDIR) -I$(ZLIB_INCDIR)",
    LDFLAGS = "-L$(ARCHIVE_LIBDIR) -L$(BZIP2_LIBDIR) -L$(LZMA_LIBDIR) -L$(ZSTD_LIBDIR) -L$(ZLIB_LIBDIR)",
  },
  install_target = "install-archive-files",
  install_variables = { LIBDIR = "$(LIBDIR)" },
}

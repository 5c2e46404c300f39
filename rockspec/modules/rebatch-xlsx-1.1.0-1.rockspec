rockspec_format = "3.0"
package = "rebatch-xlsx"
version = "1.1.0-1"

-- `make rock` makes this archive and packs it.
source = { url = "rebatch-1.1.0.tar.gz" }

description = {
  summary = "Excel workbooks for rebatch",
  detailed = [[
    Lets readers.xlsx and writers.xlsx read and write workbooks.
  ]],
  license = "MIT",
}

supported_platforms = { "linux" }

-- The two share C structures, so they must come from one release.
dependencies = { "lua >= 5.4, < 5.5", "rebatch == 1.1.0" }

external_dependencies = {
  ARCHIVE = { header = "archive.h", library = "archive" },
  EXPAT = { header = "expat.h", library = "expat" },
  XLSXWRITER = { header = "xlsxwriter.h", library = "xlsxwriter" },
  YAJL = { header = "yajl/yajl_parse.h", library = "yajl" },
  ZLIB = { header = "zlib.h", library = "z" },
}

build = {
  type = "make",
  variables = { BUILD = "build/rock", PACKAGES = "no" },
  build_target = "xlsx-module",
  build_variables = {
    CFLAGS = "$(CFLAGS)",
    LIBFLAG = "$(LIBFLAG)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    CPPFLAGS = "-I$(ARCHIVE_INCDIR) -I$(EXPAT_INCDIR) -I$(XLSXWRITER_INCDIR) -I$(YAJL_INCDIR) -I$(ZLIB_INCDIR)",
    LDFLAGS = "-L$(ARCHIVE_LIBDIR) -L$(EXPAT_LIBDIR) -L$(XLSXWRITER_LIBDIR) -L$(YAJL_LIBDIR) -L$(ZLIB_LIBDIR)",
  },
  install_target = "install-xlsx-files",
  install_variables = { LIBDIR = "$(LIBDIR)" },
}

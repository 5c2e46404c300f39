rockspec_format = "3.0"
package = "rebatch-xml"
version = "1.1.0-1"

-- `make rock` makes this archive and packs it.
source = { url = "rebatch-1.1.0.tar.gz" }

description = {
  summary = "XML for rebatch",
  detailed = [[
    Lets readers.xml read the elements of an XML file.
  ]],
  license = "MIT",
}

supported_platforms = { "linux" }

-- The two share C structures, so they must come from one release.
dependencies = { "lua >= 5.4, < 5.5", "rebatch == 1.1.0" }

external_dependencies = {
  EXPAT = { header = "expat.h", library = "expat" },
  YAJL = { header = "yajl/yajl_parse.h", library = "yajl" },
  ZLIB = { header = "zlib.h", library = "z" },
}

build = {
  type = "make",
  variables = { BUILD = "build/rock", PACKAGES = "no" },
  build_target = "xml-module",
  build_variables = {
    CFLAGS = "$(CFLAGS)",
    LIBFLAG = "$(LIBFLAG)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    CPPFLAGS = "-I$(EXPAT_INCDIR) -I$(YAJL_INCDIR) -I$(ZLIB_INCDIR)",
    LDFLAGS = "-L$(EXPAT_LIBDIR) -L$(YAJL_LIBDIR) -L$(ZLIB_LIBDIR)",
  },
  install_target = "install-xml-files",
  install_variables = { LIBDIR = "$(LIBDIR)" },
}

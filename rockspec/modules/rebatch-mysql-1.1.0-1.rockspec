rockspec_format = "3.0"
package = "rebatch-mysql"
version = "1.1.0-1"

-- `make rock` makes this archive and packs it.
source = { url = "rebatch-1.1.0.tar.gz" }

description = {
  summary = "MySQL and MariaDB for rebatch",
  detailed = [[
    Lets a mysql:// URL name a step's database or the source of readers.sql.
  ]],
  license = "MIT",
}

supported_platforms = { "linux" }

-- The two share C structures, so they must come from one release.
dependencies = { "lua >= 5.4, < 5.5", "rebatch == 1.1.0" }

-- Systems differ on where the header goes, so the Makefile asks mariadb_config as well.
external_dependencies = {
  LIBMARIADB = { library = "mariadb" },
}

build = {
  type = "make",
  variables = { BUILD = "build/rock", PACKAGES = "no" },
  build_target = "mysql-module",
  build_variables = {
    CFLAGS = "$(CFLAGS)",
    LIBFLAG = "$(LIBFLAG)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    CPPFLAGS = "-I$(LIBMARIADB_INCDIR)",
    LDFLAGS = "-L$(LIBMARIADB_LIBDIR)",
  },
  install_target = "install-mysql-files",
  install_variables = { LIBDIR = "$(LIBDIR)" },
}

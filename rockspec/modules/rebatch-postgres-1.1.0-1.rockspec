rockspec_format = "3.0"
package = "rebatch-postgres"
version = "1.1.0-1"

-- `make rock` makes this archive and packs it.
source = { url = "rebatch-1.1.0.tar.gz" }

description = {
  summary = "PostgreSQL for rebatch",
  detailed = [[
    Lets a postgresql:// URL name a repository, a step's database or the source of readers.sql.
  ]],
  license = "MIT",
}

supported_platforms = { "linux" }

-- The two share C structures, so they must come from one release.
dependencies = { "lua >= 5.4, < 5.5", "rebatch == 1.1.0" }

-- Systems differ on where the header goes, so the Makefile asks pg_config as well.
external_dependencies = {
  LIBPQ = { library = "pq" },
}

build = {
  type = "make",
  variables = { BUILD = "build/rock", PACKAGES = "no" },
  build_target = "postgres-module",
  build_variables = {
    CFLAGS = "$(CFLAGS)",
    LIBFLAG = "$(LIBFLAG)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    CPPFLAGS = "-I$(LIBPQ_INCDIR)",
    LDFLAGS = "-L$(LIBPQ_LIBDIR)",
  },
  install_target = "install-postgres-files",
  install_variables = { LIBDIR = "$(LIBDIR)" },
}

/* rebatch.postgres: hands the PostgreSQL driver to the core, which need not link with libpq. */
#include "db/postgres/postgres.h"

#include <lauxlib.h>

__attribute__((visibility("default"))) int luaopen_rebatch_postgres(lua_State *L);

int luaopen_rebatch_postgres(lua_State *L) {
  static rb_driver_module module = {RB_DRIVER_INTERFACE, rb_pg_connect};
  luaL_checkversion(L);
  lua_pushlightuserdata(L, &module);
  return 1;
}

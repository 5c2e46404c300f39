/* rebatch.mysql: hands the MySQL driver to the core, which need not link with its library. */
#include "db/mysql/driver.h"

#include <lauxlib.h>

__attribute__((visibility("default"))) int luaopen_rebatch_mysql(lua_State *L);

int luaopen_rebatch_mysql(lua_State *L) {
  static rb_driver_module module = {RB_DRIVER_INTERFACE, rb_my_connect};
  luaL_checkversion(L);
  lua_pushlightuserdata(L, &module);
  return 1;
}

/* rebatch.core: all that the Lua library needs from C. It is private to the library. */
#include "binding/files.h"
#include "binding/values.h"

__attribute__((visibility("default"))) int luaopen_rebatch_core(lua_State *L);

int luaopen_rebatch_core(lua_State *L) {
  luaL_checkversion(L);
  lua_newtable(L);
  rb_lua_add_values(L);
  rb_lua_add_files(L);
  return 1;
}

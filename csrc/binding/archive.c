/* rebatch.archive: hands the core those codecs whose libraries it need not link with. */
#include "binding/parts.h"
#include "streams/archive/codecs.h"

__attribute__((visibility("default"))) int luaopen_rebatch_archive(lua_State *L);

int luaopen_rebatch_archive(lua_State *L) {
  rb_lua_new_module(L);
  rb_lua_add_part(L, "bzip2", &rb_bzip2);
  rb_lua_add_part(L, "xz", &rb_xz);
  rb_lua_add_part(L, "zip", &rb_zip);
  rb_lua_add_part(L, "zstd", &rb_zstd);
  return 1;
}

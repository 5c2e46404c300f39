/* rebatch.core: all that the Lua library needs from C. It is private to the library. */
#include "binding/module.h"

__attribute__((visibility("default"))) int luaopen_rebatch_core(lua_State *L);

int luaopen_rebatch_core(lua_State *L) {
  luaL_checkversion(L);
  lua_newtable(L);
  rb_lua_add_values(L);
  rb_lua_add_state(L);
  rb_lua_add_database(L);
  rb_lua_add_repository(L);
  rb_lua_add_ledger(L);
  rb_lua_add_decimal(L);
  rb_lua_add_time(L);
  rb_lua_add_rows(L);
  rb_lua_add_origins(L);
  rb_lua_add_referee(L);
  rb_lua_add_page(L);
  rb_lua_add_inference(L);
  rb_lua_add_sinks(L);
  rb_lua_add_run(L);
  rb_lua_add_system(L);
  rb_lua_add_parser(L);
  rb_lua_add_json(L);
  rb_lua_add_csv(L);
  rb_lua_add_xml_rows(L);
  rb_lua_add_xlsx_rows(L);
  rb_lua_add_folder(L);
  rb_lua_add_staging(L);
  rb_lua_add_file_names(L);
  rb_lua_add_encoding(L);
  return 1;
}

/* Each of these adds its functions to the module's table, which is on top of the stack. */
#ifndef REBATCH_BINDING_MODULE_H
#define REBATCH_BINDING_MODULE_H

#include "binding/values.h"

void rb_lua_add_state(lua_State *L);
void rb_lua_add_database(lua_State *L);
void rb_lua_add_repository(lua_State *L);
void rb_lua_add_ledger(lua_State *L);
void rb_lua_add_decimal(lua_State *L);
void rb_lua_add_time(lua_State *L);
void rb_lua_add_rows(lua_State *L);
void rb_lua_add_origins(lua_State *L);
void rb_lua_add_referee(lua_State *L);
void rb_lua_add_page(lua_State *L);
void rb_lua_add_inference(lua_State *L);
void rb_lua_add_sinks(lua_State *L);
void rb_lua_add_run(lua_State *L);
void rb_lua_add_system(lua_State *L);
void rb_lua_add_parser(lua_State *L);
void rb_lua_add_json(lua_State *L);
void rb_lua_add_csv(lua_State *L);
void rb_lua_add_xml_rows(lua_State *L);
void rb_lua_add_xlsx_rows(lua_State *L);
void rb_lua_add_folder(lua_State *L);
void rb_lua_add_staging(lua_State *L);
void rb_lua_add_file_names(lua_State *L);
void rb_lua_add_encoding(lua_State *L);

#endif

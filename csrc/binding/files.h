/* What the file readers and writers need from C. Each adds its functions to the table on top. */
#ifndef REBATCH_BINDING_FILES_H
#define REBATCH_BINDING_FILES_H

#include "binding/values.h"
#include "formats/text/cells.h"

void rb_lua_add_parser(lua_State *L);     /* open_parser */
void rb_lua_add_json(lua_State *L);       /* encode_json, decode_json and their kin */
void rb_lua_add_csv(lua_State *L);        /* encode_csv_row, encode_csv_rows */
void rb_lua_add_xml_rows(lua_State *L);   /* encode_xml_rows */
void rb_lua_add_xlsx_rows(lua_State *L);  /* encode_xlsx_rows */
void rb_lua_add_folder(lua_State *L);     /* look_at_file, hash_file, make_folders, move_file */
void rb_lua_add_staging(lua_State *L);    /* open_staging, publish */
void rb_lua_add_file_names(lua_State *L); /* glob, file_type, fold_case */
void rb_lua_add_encoding(lua_State *L);   /* from_utf8 */

/* From the keys `format`, `first_year`, `zone` and `ambiguous`. The caller frees the zone. */
void rb_lua_read_time_rule(lua_State *L, int index, rb_time_rule *rule);
/* From the column on top, whose strings it borrows. */
void rb_lua_read_cell_rule(lua_State *L, rb_cell_rule *rule);

static inline void rb_lua_add_files(lua_State *L) {
  rb_lua_add_parser(L);
  rb_lua_add_json(L);
  rb_lua_add_csv(L);
  rb_lua_add_xml_rows(L);
  rb_lua_add_xlsx_rows(L);
  rb_lua_add_folder(L);
  rb_lua_add_staging(L);
  rb_lua_add_file_names(L);
  rb_lua_add_encoding(L);
}

static inline void rb_lua_set_integer_field(lua_State *L, int index, const char *key,
                                            lua_Integer integer) {
  index = lua_absindex(L, index);
  lua_pushinteger(L, integer);
  lua_setfield(L, index, key);
}

/* A string argument that the system can take whole. */
static inline const char *rb_lua_check_path(lua_State *L, int index) {
  size_t length = 0;
  const char *path = luaL_checklstring(L, index, &length);
  luaL_argcheck(L, strlen(path) == length, index, "a path cannot hold a NUL");
  return path;
}

static inline const char *rb_lua_check_absolute_path(lua_State *L, int index) {
  const char *path = rb_lua_check_path(L, index);
  luaL_argcheck(L, path[0] == '/', index, "the path must be absolute");
  return path;
}

#endif

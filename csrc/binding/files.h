/* What the bindings for files share. */
#ifndef REBATCH_BINDING_FILES_H
#define REBATCH_BINDING_FILES_H

#include "binding/module.h"
#include "formats/text/cells.h"

/* From the keys `format`, `first_year`, `zone` and `ambiguous`. The caller frees the zone. */
void rb_lua_read_time_rule(lua_State *L, int index, rb_time_rule *rule);
/* From the column on top, whose strings it borrows. */
void rb_lua_read_cell_rule(lua_State *L, rb_cell_rule *rule);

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

/* Codecs and formats, as an optional module hands them to the core. */
#ifndef REBATCH_BINDING_PARTS_H
#define REBATCH_BINDING_PARTS_H

#include "base/loader.h"
#include "formats/format.h"

#include <lauxlib.h>

/* The two share structures, so they must agree on this. Raise the first number when one changes. */
#define RB_PARTS_INTERFACE ((lua_Integer)1 << 32 | (lua_Integer)sizeof(rb_file_reader))

#define RB_PARSER_TYPE "rebatch.parser"

/* For the core. It is valid during the C function that has `L`, and never raises. */
rb_loader rb_lua_loader(lua_State *L);

/* For a module: pushes its table, and adds a part to that. */
static inline void rb_lua_new_module(lua_State *L) {
  luaL_checkversion(L);
  lua_newtable(L);
  lua_pushinteger(L, RB_PARTS_INTERFACE);
  lua_setfield(L, -2, "interface");
}

static inline void rb_lua_add_part(lua_State *L, const char *name, const void *part) {
  lua_pushlightuserdata(L, (void *)part);
  lua_setfield(L, -2, name);
}

/* For a module's functions: an argument that must be an open parser of its format. */
static inline rb_file_reader *rb_lua_check_reader(lua_State *L, int index,
                                                  const rb_format *format) {
  rb_file_reader *reader = luaL_checkudata(L, index, RB_PARSER_TYPE);
  luaL_argcheck(L, reader->format == format, index, "an open parser of this format expected");
  return reader;
}

#endif

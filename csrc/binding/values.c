#include "binding/values.h"

#include "rows/decimal.h"

#define NULL_KEY "rebatch.null"
#define SCRATCH_TYPE "rebatch.scratch"

static int null_to_string(lua_State *L) {
  lua_pushliteral(L, "null");
  return 1;
}

void rb_lua_add_values(lua_State *L) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, NULL_KEY) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, null_to_string);
    lua_setfield(L, -2, "__tostring");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, NULL_KEY);
  }
  lua_setfield(L, -2, "null");
  luaL_newmetatable(L, RB_ERROR_TYPE);
  lua_setfield(L, -2, "error_metatable");
  luaL_newmetatable(L, RB_ARRAY_TYPE);
  lua_setfield(L, -2, "array_metatable");
}

void rb_lua_push_null(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, NULL_KEY);
}

bool rb_lua_is_null(lua_State *L, int index) {
  index = lua_absindex(L, index);
  rb_lua_push_null(L);
  bool same = lua_rawequal(L, index, -1);
  lua_pop(L, 1);
  return same;
}

bool rb_lua_is_array(lua_State *L) {
  if (!lua_getmetatable(L, -1)) return false;
  luaL_getmetatable(L, RB_ARRAY_TYPE);
  bool marked = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return marked;
}

void rb_lua_push_rare_value(lua_State *L, const rb_value *value) {
  switch (value->type) {
  case RB_BOOLEAN:
    lua_pushboolean(L, value->integer != 0);
    break;
  case RB_BLOB:
    lua_pushlstring(L, value->bytes, value->length);
    break;
  case RB_DECIMAL:
    rb_lua_push_decimal(L, value);
    break;
  case RB_DIGITS: {
    rb_value number = rb_decimal_to_number(value);
    number.type == RB_INTEGER ? lua_pushinteger(L, number.integer)
                              : lua_pushnumber(L, number.number);
    break;
  }
  case RB_JSON:
  case RB_NESTED:
    rb_lua_push_json(L, value);
    break;
  default:
    lua_pushnil(L);
  }
}

void rb_lua_push_rows(lua_State *L, const rb_rows *rows) {
  lua_createtable(L, (int)rows->count, 0);
  for (size_t index = 0; index < rows->count; index++) {
    const rb_value *row = rb_rows_at(rows, index);
    lua_createtable(L, 0, (int)rows->width);
    for (size_t column = 0; column < rows->width; column++) {
      rb_lua_push_value(L, &row[column]);
      lua_setfield(L, -2, rows->columns[column].name.bytes);
    }
    lua_rawseti(L, -2, (lua_Integer)index + 1);
  }
}

rb_value rb_field_bytes(lua_State *L, int index, const char *name) {
  rb_value value = {.type = RB_ABSENT};
  if (lua_getfield(L, index, name) == LUA_TSTRING) rb_lua_to_value(L, -1, &value);
  lua_pop(L, 1);
  return value;
}

const char *rb_field_text(lua_State *L, int index, const char *name) {
  return rb_field_bytes(L, index, name).bytes;
}

int64_t rb_field_integer(lua_State *L, int index, const char *name) {
  lua_getfield(L, index, name);
  int64_t integer = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return integer;
}

double rb_field_number(lua_State *L, int index, const char *name) {
  lua_getfield(L, index, name);
  double number = lua_tonumber(L, -1);
  lua_pop(L, 1);
  return number;
}

bool rb_field_flag(lua_State *L, int index, const char *name) {
  lua_getfield(L, index, name);
  bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

int rb_field_option(lua_State *L, int index, const char *name, const char *const words[],
                    int absent) {
  int option =
      lua_getfield(L, index, name) == LUA_TNIL ? absent : luaL_checkoption(L, -1, NULL, words);
  lua_pop(L, 1);
  return option;
}

void rb_set_field(lua_State *L, const char *name, rb_value value) {
  rb_lua_push_value(L, &value);
  lua_setfield(L, -2, name);
}

void rb_lua_push_error(lua_State *L, const rb_error *error) {
  lua_createtable(L, 0, 4);
  lua_pushstring(L, error->kind);
  lua_setfield(L, -2, "kind");
  lua_pushlstring(L, rb_buffer_text(&error->message), error->message.length);
  lua_setfield(L, -2, "message");
  if (error->traceback.length) {
    lua_pushlstring(L, error->traceback.data, error->traceback.length);
    lua_setfield(L, -2, "traceback");
  }
  if (error->fatal) {
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "fatal");
  }
  if (error->file.length) rb_set_field(L, "file", rb_text_of(&error->file));
  if (error->line) rb_set_field(L, "line", rb_integer(error->line));
  luaL_setmetatable(L, RB_ERROR_TYPE);
}

static int push_error_protected(lua_State *L) {
  rb_lua_push_error(L, lua_touserdata(L, 1));
  return 1;
}

int rb_lua_raise(lua_State *L, rb_error *error) {
  lua_pushcfunction(L, push_error_protected);
  lua_pushlightuserdata(L, error);
  lua_pcall(L, 1, 1, 0); /* leaves the object, or Lua's own complaint about memory */
  rb_error_free(error);
  return lua_error(L);
}

void rb_lua_raise_memory(lua_State *L) {
  rb_error error = {0};
  rb_fail_memory(&error);
  rb_lua_raise(L, &error);
  __builtin_unreachable();
}

void *rb_lua_new_handle(lua_State *L, size_t size, const char *type, const luaL_Reg *methods,
                        lua_CFunction release) {
  void *handle = memset(lua_newuserdatauv(L, size, 1), 0, size);
  if (luaL_newmetatable(L, type)) {
    const luaL_Reg finalizers[] = {{"__gc", release}, {"__close", release}, {NULL, NULL}};
    luaL_setfuncs(L, finalizers, 0);
    lua_newtable(L);
    lua_pushcfunction(L, release);
    lua_setfield(L, -2, "close");
    if (methods) luaL_setfuncs(L, methods, 0);
    lua_setfield(L, -2, "__index");
  }
  lua_setmetatable(L, -2);
  return handle;
}

static void free_scratch(rb_scratch *scratch) {
  rb_buffer_free(&scratch->buffer);
  rb_rows_free(&scratch->rows);
  rb_error_free(&scratch->error);
}

static int release_scratch(lua_State *L) {
  free_scratch(luaL_checkudata(L, 1, SCRATCH_TYPE));
  return 0;
}

rb_scratch *rb_lua_push_brief_scratch(lua_State *L) {
  return rb_lua_new_handle(L, sizeof(rb_scratch), SCRATCH_TYPE, NULL, release_scratch);
}

void rb_lua_pop_brief_scratch(lua_State *L) {
  free_scratch(lua_touserdata(L, -1));
  lua_pop(L, 1);
}

rb_scratch *rb_lua_push_scratch(lua_State *L) {
  rb_scratch *scratch = rb_lua_push_brief_scratch(L);
  lua_toclose(L, -1);
  return scratch;
}

int rb_lua_push_scratch_text(lua_State *L, rb_scratch *scratch) {
  if (!rb_check_buffer(&scratch->buffer, &scratch->error)) return rb_lua_raise(L, &scratch->error);
  lua_pushlstring(L, rb_buffer_text(&scratch->buffer), scratch->buffer.length);
  return 1;
}

void rb_lua_implement(lua_State *L, const char *interface) {
  lua_getmetatable(L, -1);
  rb_set_field(L, interface, rb_boolean(true));
  lua_pop(L, 1);
}

void *rb_lua_to_interface(lua_State *L, int index, const char *interface) {
  if (lua_type(L, index) != LUA_TUSERDATA) return NULL;
  if (luaL_getmetafield(L, index, interface) == LUA_TNIL) return NULL;
  lua_pop(L, 1);
  return lua_touserdata(L, index);
}

#include "binding/parts.h"

#include "binding/transport.h"
#include "binding/values.h"

typedef struct request {
  const char *module;
  const char *name;
  const char *path;
  const void *part;
  rb_error *error;
} request;

static int find_part(lua_State *L) {
  request *wanted = lua_touserdata(L, 1);
  lua_getglobal(L, "require");
  lua_pushliteral(L, "rebatch.modules");
  lua_call(L, 1, 1);
  lua_getfield(L, -1, "find");
  lua_pushstring(L, wanted->module);
  lua_call(L, 1, 2);
  if (lua_isnil(L, -2)) {
    rb_fail_fatal(wanted->error, "io", "%s is of the format %s, which %s", wanted->path,
                  wanted->name, lua_tostring(L, -1));
  } else if (rb_field_integer(L, -2, "interface") != RB_PARTS_INTERFACE ||
             lua_getfield(L, -2, wanted->name) != LUA_TLIGHTUSERDATA) {
    rb_fail_fatal(wanted->error, "io",
                  "%s needs the rock rebatch-%s, which is of another release; install it again",
                  wanted->path, wanted->module);
  } else {
    wanted->part = lua_touserdata(L, -1);
  }
  return 0;
}

static const void *load(void *context, const char *module, const char *name, const char *path,
                        rb_error *error) {
  lua_State *L = context;
  request wanted = {module, name, path, NULL, error};
  lua_pushcfunction(L, find_part);
  lua_pushlightuserdata(L, &wanted);
  if (lua_pcall(L, 1, 0, 0) == LUA_OK) return wanted.part;
  rb_fail_fatal(error, "io", "%s needs the rock rebatch-%s, which did not load: %s", path, module,
                lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error was raised");
  lua_pop(L, 1);
  return NULL;
}

rb_loader rb_lua_loader(lua_State *L) {
  return (rb_loader){load, rb_lua_open_transport, L};
}

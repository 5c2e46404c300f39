/* The one gateway from the engine into Lua. */
#include "binding/scope.h"

static _Thread_local rb_scope *current_scope;

rb_scope *rb_lua_current_scope(void) {
  return current_scope;
}

/* The value and the traceback stay apart, since the value may be anything. */
static int add_traceback(lua_State *L) {
  lua_createtable(L, 2, 0);
  lua_pushvalue(L, 1);
  lua_rawseti(L, -2, 1);
  luaL_traceback(L, L, NULL, 1);
  lua_rawseti(L, -2, 2);
  return 1;
}

static void copy_field(lua_State *L, const char *name, rb_buffer *to) {
  size_t length = 0;
  lua_getfield(L, -1, name);
  const char *bytes = lua_tolstring(L, -1, &length);
  rb_buffer_clear(to);
  rb_buffer_append(to, bytes, length);
  lua_pop(L, 1);
}

/* (rb_error, session, { value, traceback }) */
static int describe(lua_State *L) {
  rb_error *error = lua_touserdata(L, 1);
  lua_getfield(L, 2, "capture");
  lua_pushvalue(L, 2);
  lua_rawgeti(L, 3, 1);
  lua_rawgeti(L, 3, 2);
  lua_call(L, 3, 1);
  rb_fail(error, rb_field_text(L, -1, "kind"), "%s", "");
  copy_field(L, "message", &error->message);
  copy_field(L, "traceback", &error->traceback);
  copy_field(L, "file", &error->file);
  error->line = rb_field_integer(L, -1, "line");
  error->fatal = rb_field_flag(L, -1, "fatal");
  error->has_retry_after = rb_field_flag(L, -1, "retry_after");
  error->retry_after_seconds = rb_field_number(L, -1, "retry_after");
  error->value_id = rb_field_integer(L, -1, "id");
  return 0;
}

static void capture(const rb_host *host, int status, rb_error *error) {
  lua_State *L = host->L;
  if (status == LUA_ERRRUN && lua_istable(L, -1)) {
    lua_pushcfunction(L, describe);
    lua_pushlightuserdata(L, error);
    lua_rawgeti(L, LUA_REGISTRYINDEX, host->session);
    lua_pushvalue(L, -4);
    status = lua_pcall(L, 3, 0, 0);
  }
  rb_hide_secrets(host->secrets, &error->message);
  rb_hide_secrets(host->secrets, &error->traceback);
  if (status == LUA_ERRMEM) {
    rb_fail_memory(error);
  } else if (status != LUA_OK) {
    rb_fail_fatal(error, "lua", "a callback failed, and Lua had no stack left to say how");
  }
}

bool rb_protect(rb_scope *scope, lua_CFunction body, void *data, rb_error *error) {
  lua_State *L = scope->host->L;
  int top = lua_gettop(L);
  lua_pushcfunction(L, add_traceback);
  lua_pushcfunction(L, body);
  lua_pushlightuserdata(L, data);
  bool has_slots = scope->reference != LUA_NOREF;
  lua_rawgeti(L, LUA_REGISTRYINDEX, has_slots ? scope->reference : scope->host->session);
  rb_scope *outer = current_scope;
  current_scope = has_slots ? scope : NULL;
  int status = lua_pcall(L, 2, 0, top + 1);
  current_scope = outer;
  if (status != LUA_OK) capture(scope->host, status, error);
  lua_settop(L, top);
  return status == LUA_OK;
}

void rb_lua_push_slot(lua_State *L, const rb_scope *scope, int slot) {
  luaL_checkstack(L, 6, NULL);
  lua_rawgeti(L, LUA_REGISTRYINDEX, scope->reference);
  lua_rawgeti(L, -1, slot);
  lua_remove(L, -2);
}

void rb_lua_begin_call(lua_State *L, const char *name) {
  lua_rawgeti(L, RB_SLOTS, RB_CALLS);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
  lua_rawgeti(L, RB_SLOTS, RB_SCOPE);
}

void rb_push_failure(lua_State *L, const rb_error *failure) {
  rb_lua_begin_call(L, "recall");
  lua_pushinteger(L, failure->value_id);
  rb_lua_push_error(L, failure);
  lua_call(L, 3, 1);
}

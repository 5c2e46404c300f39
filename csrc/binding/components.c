/* Finding and calling the methods of readers, processors, writers and tasklets. */
#include "binding/rows.h"
#include "binding/scope.h"

int rb_lua_push_method(lua_State *L, int slot, const char *name, bool is_main) {
  int type = lua_rawgeti(L, RB_SLOTS, slot);
  if (type == LUA_TFUNCTION && is_main) return 0;
  if (type != LUA_TTABLE) {
    lua_pop(L, 1);
    return -1;
  }
  if (lua_getfield(L, -1, name) == LUA_TNIL && !is_main) {
    lua_pop(L, 2);
    return -1;
  }
  lua_insert(L, -2);
  return 1;
}

int rb_lua_finish_call(lua_State *L, int arguments) {
  int first = lua_gettop(L) - arguments;
  lua_rawgeti(L, RB_SLOTS, RB_CTX);
  lua_call(L, arguments + 1, LUA_MULTRET);
  int results = lua_gettop(L) - first + 1;
  if (results >= 2 && !lua_toboolean(L, first) && !lua_isnil(L, first + 1)) {
    lua_settop(L, first + 1);
    lua_error(L);
  }
  if (results != 1) lua_settop(L, first);
  return results;
}

typedef struct method_call {
  rb_slot role;
  rb_method method;
} method_call;

static int call_method(lua_State *L) {
  static const char *const names[] = {"open", "update", "update", "rollback", "close", "close"};
  static const char *const roles[] = {"reader", "processor", "writer", "tasklet"};
  const method_call *call = lua_touserdata(L, RB_DATA);
  if (rb_lua_push_method(L, (int)call->role + 1, names[call->method], false) < 0) return 0;
  if (call->method <= RB_FLUSH) {
    rb_lua_begin_call(L, "state_for");
    lua_pushstring(L, roles[call->role]);
    lua_pushboolean(L, call->method == RB_FLUSH);
    lua_call(L, 3, 1);
  } else if (call->method != RB_ROLLBACK) {
    lua_pushboolean(L, call->method == RB_CLOSE_COMPLETED);
  }
  rb_lua_finish_call(L, call->method == RB_ROLLBACK ? 1 : 2);
  return 0;
}

static bool call_component(rb_scope *scope, rb_slot role, rb_method method, rb_error *error) {
  return rb_protect(scope, call_method, &(method_call){role, method}, error);
}

typedef struct tasklet_call {
  const char *key;
  bool again;
} tasklet_call;

static int call_execute(lua_State *L) {
  tasklet_call *call = lua_touserdata(L, RB_DATA);
  rb_lua_begin_call(L, "begin_execute");
  lua_pushstring(L, call->key);
  lua_call(L, 2, 1); /* leaves rebatch.CONTINUE */
  lua_newtable(L);
  lua_rawseti(L, RB_SLOTS, RB_BLOBS);
  rb_lua_finish_call(L, rb_lua_push_method(L, RB_TASKLET + 1, "execute", true));
  call->again = lua_rawequal(L, -1, -2);
  return 0;
}

static bool execute_tasklet(rb_scope *scope, const char *key, bool *again, rb_error *error) {
  tasklet_call call = {.key = key};
  bool ok = rb_protect(scope, call_execute, &call, error);
  *again = call.again;
  return ok;
}

typedef struct encoding {
  rb_scope *scope;
  int64_t index;
  rb_buffer *text;
} encoding;

static int call_encode(lua_State *L) {
  const encoding *request = lua_touserdata(L, RB_DATA);
  rb_scope *scope = request->scope;
  /* A reject is stored with floats, but its record keeps the digits. */
  bool has_doubted = scope->has_doubted_digits;
  scope->has_doubted_digits = true;
  lua_pushcfunction(L, rb_lua_encode_item);
  if (request->index < 0) {
    if (lua_rawgeti(L, RB_SLOTS, RB_FAILED_ITEM) == LUA_TNIL) {
      lua_pop(L, 1);
      rb_lua_push_record(L, scope);
    }
  } else {
    rb_lua_begin_call(L, "rejected_item");
    rb_lua_push_batch(L, scope, scope->batch, (size_t)request->index, 1);
    lua_call(L, 2, 1);
  }
  scope->has_doubted_digits = has_doubted;
  lua_call(L, 1, 1);
  rb_buffer_set(request->text, lua_tostring(L, -1));
  return 0;
}

static bool encode_item(rb_scope *scope, int64_t index, rb_buffer *text, rb_error *error) {
  return rb_protect(scope, call_encode, &(encoding){scope, index, text}, error);
}

void rb_add_component_calls(rb_host_calls *calls) {
  calls->call = call_component;
  calls->execute = execute_tasklet;
  calls->encode_item = encode_item;
}

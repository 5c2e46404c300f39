/* Finding and calling the methods of readers, processors, writers and tasklets. */
#include "binding/scope.h"

typedef struct call {
  rb_scope *scope;
  rb_slot role;
  bool flag; /* an argument or the answer, as the body has it */
  const char *key;
  const rb_write *write;
} call;

/* Pushes what to call, and `self` for a method. Returns how many arguments that makes, or -1 with
 * nothing pushed if there is no such method. A plain function stands for the main method. */
static int push_method(lua_State *L, rb_slot role, const char *name, bool is_main) {
  int type = lua_rawgeti(L, RB_SCOPE, (lua_Integer)role + 1);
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

/* Adds ctx and calls. Leaves one result, and returns how many there were. `nil, err` raises. */
static int finish_call(lua_State *L, int arguments) {
  int first = lua_gettop(L) - arguments;
  lua_rawgeti(L, RB_SCOPE, RB_CTX);
  lua_call(L, arguments + 1, LUA_MULTRET);
  int results = lua_gettop(L) - first + 1;
  if (results >= 2 && !lua_toboolean(L, first) && !lua_isnil(L, first + 1)) {
    lua_settop(L, first + 1);
    lua_error(L);
  }
  if (results != 1) lua_settop(L, first);
  return results;
}

static int call_with_state(lua_State *L, const char *name) {
  const call *request = lua_touserdata(L, RB_DATA);
  if (push_method(L, request->role, name, false) < 0) return 0;
  lua_rawgeti(L, RB_SCOPE, RB_STATES);
  lua_rawgeti(L, -1, (lua_Integer)request->role + 1);
  lua_remove(L, -2);
  finish_call(L, 2);
  return 0;
}

static int call_open(lua_State *L) {
  return call_with_state(L, "open");
}

static int call_update(lua_State *L) {
  const call *request = lua_touserdata(L, RB_DATA);
  lua_getfield(L, RB_SCOPE, "link");
  lua_pushboolean(L, request->flag);
  lua_setfield(L, -2, "isolating");
  return call_with_state(L, "update");
}

static int call_rollback(lua_State *L) {
  if (push_method(L, RB_WRITER, "rollback", false) > 0) finish_call(L, 1);
  return 0;
}

static int call_close(lua_State *L) {
  const call *request = lua_touserdata(L, RB_DATA);
  if (push_method(L, request->role, "close", false) < 0) return 0;
  lua_pushboolean(L, request->flag);
  finish_call(L, 2);
  return 0;
}

static bool open_component(rb_scope *scope, rb_slot role, rb_error *error) {
  return rb_protect(scope, call_open, &(call){.role = role}, error);
}

static bool update_component(rb_scope *scope, rb_slot role, bool isolating, rb_error *error) {
  return rb_protect(scope, call_update, &(call){.role = role, .flag = isolating}, error);
}

static bool rollback_writer(rb_scope *scope, rb_error *error) {
  return rb_protect(scope, call_rollback, NULL, error);
}

static bool close_component(rb_scope *scope, rb_slot role, bool completed, rb_error *error) {
  return rb_protect(scope, call_close, &(call){.role = role, .flag = completed}, error);
}

/* Pushes a built-in component's handle, or nil if someone has replaced its main method. The scope
 * keeps the handle alive, for a commit in flight may still need it. */
static void push_shortcut(lua_State *L, rb_slot role, const char *method, const char *original,
                          const char *handle) {
  int component = lua_gettop(L) + 1;
  bool is_table = lua_rawgeti(L, RB_SCOPE, (lua_Integer)role + 1) == LUA_TTABLE;
  if (is_table && lua_getfield(L, component, original) == LUA_TFUNCTION &&
      lua_getfield(L, component, method) && lua_rawequal(L, -1, -2) &&
      lua_getfield(L, component, handle) == LUA_TUSERDATA) {
    lua_pushvalue(L, -1);
    lua_pushboolean(L, true);
    lua_rawset(L, RB_SCOPE);
  } else {
    lua_pushnil(L);
  }
}

static void prepare_record_keys(lua_State *L, const rb_records *records) {
  lua_createtable(L, (int)records->width, 0);
  for (size_t field = 0; field < records->width; field++) {
    rb_lua_push_value(L, &records->names[field]);
    lua_rawseti(L, -2, (lua_Integer)field + 1);
  }
  lua_rawseti(L, RB_SCOPE, RB_RECORD_KEYS);
}

static int find_shortcuts(lua_State *L) {
  rb_scope *scope = lua_touserdata(L, RB_DATA);
  lua_newtable(L);
  lua_rawseti(L, RB_SCOPE, RB_ITEMS);
  scope->kept = 0;
  scope->has_processor = lua_rawgeti(L, RB_SCOPE, RB_PROCESSOR + 1) != LUA_TNIL;

  push_shortcut(L, RB_READER, "read", "_read", "_records");
  rb_records *records = rb_lua_to_records(L, -1);
  push_shortcut(L, RB_WRITER, "write", "_write", "_plan");
  rb_table_plan *plan = scope->rows ? rb_lua_to_table_plan(L, -1) : NULL;
  if (records && records != scope->records) prepare_record_keys(L, records);
  if (records && plan && (records != scope->records || plan != scope->plan)) {
    rb_plan_match_records(plan, records);
  }
  scope->records = records;
  scope->plan = plan;
  return 0;
}

static bool begin_chunk(rb_scope *scope, rb_rows *rows, const rb_insert **insert, rb_error *error) {
  scope->rows = rows;
  if (!rb_protect(scope, find_shortcuts, scope, error)) return false;
  if (scope->plan) {
    *insert = &scope->plan->insert;
    rows->width = scope->plan->insert.width;
  }
  return true;
}

static int call_read(lua_State *L) {
  call *request = lua_touserdata(L, RB_DATA);
  finish_call(L, push_method(L, RB_READER, "read", true));
  request->flag = !lua_isnil(L, -1);
  lua_rawseti(L, RB_SCOPE, RB_ITEM);
  return 0;
}

static bool read_item(rb_scope *scope, bool *found, rb_error *error) {
  if (scope->records) {
    if (!scope->records->next(scope->records, &scope->record, error)) return false;
    *found = scope->record != NULL;
    return true;
  }
  call request = {0};
  bool ok = rb_protect(scope, call_read, &request, error);
  *found = request.flag;
  return ok;
}

/* A record becomes a Lua table only now, and only if someone is to look at it. */
static void push_item(lua_State *L, const rb_scope *scope) {
  if (!scope->records) {
    lua_rawgeti(L, RB_SCOPE, RB_ITEM);
    return;
  }
  size_t width = scope->records->width;
  lua_createtable(L, 0, (int)width);
  lua_rawgeti(L, RB_SCOPE, RB_RECORD_KEYS);
  for (size_t field = 0; field < width; field++) {
    lua_rawgeti(L, -1, (lua_Integer)field + 1);
    rb_lua_push_value(L, &scope->record[field]);
    lua_rawset(L, -4);
  }
  lua_pop(L, 1);
}

static int call_process(lua_State *L) {
  call *request = lua_touserdata(L, RB_DATA);
  rb_scope *scope = request->scope;
  int arguments = scope->has_processor ? push_method(L, RB_PROCESSOR, "process", true) : 0;
  push_item(L, scope);
  if (scope->has_processor) {
    if (finish_call(L, arguments + 1) == 0) {
      rb_error error = {0};
      rb_fail_fatal(&error, "lua",
                    "the processor returned no value; return the item, or nil to filter it out");
      return rb_lua_raise(L, &error);
    }
    if (!lua_toboolean(L, -1)) return 0;
  }
  if (scope->plan) {
    rb_plan_add_item(L, scope->plan, scope->rows);
  } else {
    lua_rawgeti(L, RB_SCOPE, RB_ITEMS);
    lua_insert(L, -2);
    lua_rawseti(L, -2, (lua_Integer)++scope->kept);
  }
  request->flag = true;
  return 0;
}

static bool process_item(rb_scope *scope, bool *kept, rb_error *error) {
  if (scope->records && scope->plan && !scope->has_processor) {
    *kept = true;
    return rb_plan_add_record(scope->plan, scope->records, scope->record, scope->rows, error);
  }
  call request = {.scope = scope};
  bool ok = rb_protect(scope, call_process, &request, error);
  *kept = request.flag;
  return ok;
}

static void set_position(lua_State *L, const char *key, size_t first, size_t count) {
  lua_getfield(L, RB_SCOPE, "begin_write");
  lua_pushvalue(L, RB_SCOPE);
  lua_pushstring(L, key);
  lua_pushinteger(L, (lua_Integer)first + 1);
  lua_pushinteger(L, (lua_Integer)first + (lua_Integer)count);
  lua_call(L, 4, 0);
}

/* The writer gets a list of its own, so whatever it does to that, a second try is the same. */
static int call_write(lua_State *L) {
  const rb_write *write = ((const call *)lua_touserdata(L, RB_DATA))->write;
  set_position(L, write->key, write->first, write->count);
  lua_rawgeti(L, RB_SCOPE, RB_ITEMS);
  int items = lua_gettop(L);
  int arguments = push_method(L, RB_WRITER, "write", true);
  lua_createtable(L, (int)write->count, 0);
  for (size_t index = 1; index <= write->count; index++) {
    lua_rawgeti(L, items, (lua_Integer)write->first + (lua_Integer)index);
    lua_rawseti(L, -2, (lua_Integer)index);
  }
  finish_call(L, arguments + 1);
  return 0;
}

static bool write_items(rb_scope *scope, const rb_write *write, rb_error *error) {
  return rb_protect(scope, call_write, &(call){.write = write}, error);
}

static int call_execute(lua_State *L) {
  call *request = lua_touserdata(L, RB_DATA);
  set_position(L, request->key, 0, 0);
  finish_call(L, push_method(L, RB_TASKLET, "execute", true));
  lua_getfield(L, RB_SCOPE, "CONTINUE");
  request->flag = lua_rawequal(L, -1, -2);
  return 0;
}

static bool execute_tasklet(rb_scope *scope, const char *key, bool *again, rb_error *error) {
  call request = {.key = key};
  bool ok = rb_protect(scope, call_execute, &request, error);
  *again = request.flag;
  return ok;
}

typedef struct encoding {
  const rb_scope *scope;
  int64_t index;
  rb_buffer *text;
} encoding;

static int call_encode(lua_State *L) {
  const encoding *request = lua_touserdata(L, RB_DATA);
  lua_rawgeti(L, RB_SCOPE, RB_ITEMS);
  lua_getfield(L, RB_SCOPE, "encode_item");
  lua_pushvalue(L, RB_SCOPE);
  if (request->index < 0) {
    push_item(L, request->scope);
  } else {
    lua_rawgeti(L, -3, request->index + 1);
  }
  lua_call(L, 2, 1);
  rb_buffer_set(request->text, lua_tostring(L, -1));
  return 0;
}

static bool encode_item(rb_scope *scope, int64_t index, rb_buffer *text, rb_error *error) {
  return rb_protect(scope, call_encode, &(encoding){scope, index, text}, error) &&
         rb_check_buffer(text, error);
}

void rb_add_component_calls(rb_host_calls *calls) {
  calls->open = open_component;
  calls->update = update_component;
  calls->rollback = rollback_writer;
  calls->close = close_component;
  calls->begin_chunk = begin_chunk;
  calls->read = read_item;
  calls->process = process_item;
  calls->write = write_items;
  calls->execute = execute_tasklet;
  calls->encode_item = encode_item;
}

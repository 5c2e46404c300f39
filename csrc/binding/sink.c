/* The step's writer as a sink. If it stands for native sinks alone, those are written directly.
 * Otherwise rebatch/run/delivery.lua hands the rows round. */
#include "binding/rows.h"
#include "binding/run.h"

typedef struct request {
  rb_scope *scope;
  const rb_write *write;
} request;

static void doubt_repeats(lua_State *L, const rb_scope *scope) {
  const rb_batch *batch = scope->batch;
  lua_rawgeti(L, RB_SLOTS, RB_ITEMS);
  lua_createtable(L, 0, (int)batch->count);
  for (size_t index = 0; index < batch->count; index++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, -2, (lua_Integer)index + 1) != LUA_TTABLE || !batch->items[index].is_held)
      continue;
    const void *address = lua_topointer(L, -1);
    bool is_repeat = lua_rawgetp(L, -2, address) != LUA_TNIL;
    lua_pushboolean(L, true);
    lua_rawsetp(L, -4, address);
    lua_pop(L, 1);
    if (!is_repeat) continue;
    rb_scratch *scratch = rb_lua_push_scratch(L);
    rb_buffer_append_text(&scratch->buffer, "one table is given twice as an item");
    rb_append_origin(&scratch->buffer, batch->items[index].record);
    rb_buffer_append_text(
        &scratch->buffer,
        ", and both are written as it is when the chunk ends; make a copy for each");
    if (!rb_run_doubt(rb_lua_current_run(), scope->step, "repeat", rb_buffer_text(&scratch->buffer),
                      &scratch->error))
      rb_lua_raise(L, &scratch->error);
    return;
  }
}

static int take_items(lua_State *L) {
  rb_scope *scope = lua_touserdata(L, RB_DATA);
  rb_lua_begin_call(L, "take");
  lua_call(L, 1, 0);
  if (scope->may_repeat) doubt_repeats(L, scope);
  if (!scope->takes_rows) return 0;
  rb_lua_push_batch(L, scope, scope->batch, 0, scope->batch->count);
  rb_lua_take_rows(L, lua_gettop(L), NULL);
  return 0;
}

static bool take(rb_sink *sink, rb_batch *batch, rb_error *error) {
  rb_scope *scope = RB_SCOPE_OF(sink, sink);
  scope->record = NULL;
  return !batch->count || rb_protect(scope, take_items, scope, error);
}

static int find_sinks(lua_State *L) {
  rb_scope *scope = lua_touserdata(L, RB_DATA);
  rb_lua_begin_call(L, "bind");
  rb_lua_push_batch(L, scope, scope->batch, 0, scope->batch->count);
  lua_call(L, 2, 1);
  if (!lua_istable(L, -1)) return 0;
  size_t count = lua_rawlen(L, -1);
  rb_sink **sinks = lua_newuserdatauv(L, count * sizeof(rb_sink *), 1);
  for (size_t index = 0; index < count; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, -2, (lua_Integer)index + 1);
    sinks[index] = rb_lua_to_interface(L, -1, "sink");
    if (!sinks[index]) return luaL_error(L, "a writer's `sink` must return writers, or a function");
  }
  lua_insert(L, -2);
  lua_setiuservalue(L, -2, 1);
  lua_rawseti(L, RB_SLOTS, RB_SINKS);
  scope->sinks = sinks;
  scope->sink_count = count;
  return 0;
}

static bool bind(rb_sink *sink, rb_batch *batch, bool *is_native, rb_error *error) {
  rb_scope *scope = RB_SCOPE_OF(sink, sink);
  scope->batch = batch;
  scope->sinks = NULL;
  bool ok = rb_protect(scope, find_sinks, scope, error);
  *is_native = scope->sinks != NULL;
  return ok;
}

static int deliver(lua_State *L) {
  const request *asked = lua_touserdata(L, RB_DATA);
  const rb_write *write = asked->write;
  rb_lua_begin_call(L, "write");
  rb_lua_push_batch(L, asked->scope, write->batch, write->first, write->count);
  lua_pushstring(L, write->key);
  lua_call(L, 3, 0);
  return 0;
}

static bool write_range(rb_sink *sink, const rb_write *write, rb_error *error) {
  rb_scope *scope = RB_SCOPE_OF(sink, sink);
  if (!scope->sinks) return rb_protect(scope, deliver, &(request){scope, write}, error);
  for (size_t index = 0; index < scope->sink_count; index++) {
    if (!scope->sinks[index]->write(scope->sinks[index], write, error)) return false;
  }
  return true;
}

void rb_lua_adapt_sink(lua_State *L, rb_scope *scope) {
  scope->sink = (rb_sink){take, bind, write_range};
  scope->takes_rows = rb_field_flag(L, -1, "takes_rows");
}

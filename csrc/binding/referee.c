/* The step's rules and counts, for a processor that answers for single items itself. */
#include "binding/module.h"
#include "binding/scope.h"

enum { FAILURE = 1, ORIGIN, CALLS, ITEM = CALLS };

static rb_scope *check_scope(lua_State *L) {
  rb_scope *scope = rb_lua_current_scope();
  if (!scope || !scope->is_emitting)
    luaL_error(L, "this works only in a processor's `transform`, `flush` or `finish`");
  return scope;
}

/* Pops a value into a slot. */
static void set_slot(lua_State *L, const rb_scope *scope, int slot) {
  lua_rawgeti(L, LUA_REGISTRYINDEX, scope->reference);
  lua_insert(L, -2);
  lua_rawseti(L, -2, slot);
  lua_pop(L, 1);
}

static int raise_failure(lua_State *L) {
  lua_rawgeti(L, RB_SLOTS, RB_FAILURE);
  return lua_error(L);
}

/* The failure goes through the gateway as any other does, which hides its secrets. */
static rb_error *take_failure(lua_State *L, rb_scope *scope) {
  rb_error *failure = &rb_lua_push_scratch(L)->error;
  lua_pushvalue(L, FAILURE);
  set_slot(L, scope, RB_FAILURE);
  rb_protect(scope, raise_failure, NULL, failure);
  return failure;
}

static const rb_record *find_record(lua_State *L, rb_scope *scope) {
  if (!lua_isnoneornil(L, ORIGIN)) return rb_lua_to_record(L, scope, ORIGIN);
  return scope->record ? scope->record : &rb_no_record;
}

/* judge(err, origin, calls) -> whether the step goes on, and the delay if the call is to be retried
 */
static int judge(lua_State *L) {
  rb_scope *scope = check_scope(L);
  rb_referee *referee = scope->stage.referee;
  int64_t calls = luaL_checkinteger(L, CALLS);
  const rb_record *record = find_record(L, scope);
  double delay_seconds = -1;
  lua_pushboolean(L,
                  referee->judge(referee, record, calls, &delay_seconds, take_failure(L, scope)));
  delay_seconds < 0 ? lua_pushnil(L) : lua_pushnumber(L, delay_seconds);
  return 2;
}

/* skip(err, origin, item) -> whether the step goes on */
static int skip(lua_State *L) {
  rb_scope *scope = check_scope(L);
  rb_referee *referee = scope->stage.referee;
  luaL_argcheck(L, !lua_isnoneornil(L, ITEM), ITEM, "expected the item to skip");
  const rb_record *record = find_record(L, scope);
  rb_error *failure = take_failure(L, scope);
  lua_pushvalue(L, ITEM);
  set_slot(L, scope, RB_FAILED_ITEM);
  lua_pushboolean(L, referee->skip(referee, record, failure));
  lua_pushnil(L);
  set_slot(L, scope, RB_FAILED_ITEM);
  return 1;
}

static int filter(lua_State *L) {
  rb_referee *referee = check_scope(L)->stage.referee;
  referee->filter(referee);
  return 0;
}

/* heed_stop() -> whether the chunk that is being filled has been given up for a request to stop */
static int heed_stop(lua_State *L) {
  const rb_scope *scope = rb_lua_current_scope();
  rb_referee *referee = scope ? scope->stage.referee : NULL;
  lua_pushboolean(L, referee && referee->heed_stop(referee));
  return 1;
}

void rb_lua_add_referee(lua_State *L) {
  const luaL_Reg functions[] = {
      {"judge", judge}, {"skip", skip}, {"filter", filter}, {"heed_stop", heed_stop}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
  lua_pushlightuserdata(L, &rb_lua_held);
  lua_setfield(L, -2, "HELD");
}

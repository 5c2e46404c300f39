/* Scalars, errors and handles between C and Lua. Every function here may raise. */
#ifndef REBATCH_BINDING_VALUES_H
#define REBATCH_BINDING_VALUES_H

#include "rows/rows.h"

#include <lauxlib.h>
#include <lua.h>

/* Registry names of metatables that the Lua library completes. */
#define RB_ERROR_TYPE "rebatch.error"
#define RB_ARRAY_TYPE "rebatch.array" /* marks a table as a JSON array, even when it is empty */

/* Adds `null`, `error_metatable` and `array_metatable` to the table on top. */
void rb_lua_add_values(lua_State *L);

void rb_lua_push_null(lua_State *L);
bool rb_lua_is_null(lua_State *L, int index);
/* Whether the value on top has the metatable RB_ARRAY_TYPE. */
bool rb_lua_is_array(lua_State *L);

/* decimal.c. The first is false, with nothing pushed, for text that is no number. */
bool rb_lua_push_decimal_text(lua_State *L, const char *text, size_t length);
void rb_lua_push_decimal(lua_State *L, const rb_value *decimal);
bool rb_lua_to_decimal(lua_State *L, int index, rb_value *decimal);

/* json.c. The first returns whether a number in it has become a float that cannot hold its digits.
 * The second encodes the value on top, and leaves it there; it returns NULL, or what it found that
 * JSON cannot hold. */
bool rb_lua_push_json(lua_State *L, const rb_value *json);
const char *rb_lua_append_json(lua_State *L, rb_buffer *out);

/* state.c: encode_item(value) -> text. It never refuses. */
int rb_lua_encode_item(lua_State *L);

void rb_lua_push_rare_value(lua_State *L, const rb_value *value);

/* RB_NULL becomes nil too. */
static inline void rb_lua_push_value(lua_State *L, const rb_value *value) {
  if (value->type == RB_TEXT) {
    lua_pushlstring(L, value->bytes, value->length);
  } else if (value->type == RB_INTEGER) {
    lua_pushinteger(L, value->integer);
  } else if (value->type == RB_FLOAT) {
    lua_pushnumber(L, value->number);
  } else {
    rb_lua_push_rare_value(L, value);
  }
}

/* False for a value that is no scalar. A string's bytes are borrowed. `type` is the value's. */
static inline bool rb_lua_to_typed_value(lua_State *L, int index, int type, rb_value *value) {
  switch (type) {
  case LUA_TSTRING:
    value->type = RB_TEXT;
    value->bytes = lua_tolstring(L, index, &value->length);
    return true;
  case LUA_TNUMBER:
    *value = lua_isinteger(L, index) ? rb_integer(lua_tointeger(L, index))
                                     : rb_float(lua_tonumber(L, index));
    return true;
  case LUA_TBOOLEAN:
    *value = rb_boolean(lua_toboolean(L, index));
    return true;
  case LUA_TNIL:
  case LUA_TNONE:
    *value = (rb_value){.type = RB_ABSENT};
    return true;
  default:
    *value = rb_null();
    return type == LUA_TUSERDATA &&
           (rb_lua_is_null(L, index) || rb_lua_to_decimal(L, index, value));
  }
}

static inline bool rb_lua_to_value(lua_State *L, int index, rb_value *value) {
  return rb_lua_to_typed_value(L, index, lua_type(L, index), value);
}

/* Pushes a list of tables, keyed by column name. */
void rb_lua_push_rows(lua_State *L, const rb_rows *rows);

/* Fields of the table at `index`. A string stays valid for as long as the table holds it; where
 * there is none, its bytes are NULL. */
rb_value rb_field_bytes(lua_State *L, int index, const char *name);
const char *rb_field_text(lua_State *L, int index, const char *name);
int64_t rb_field_integer(lua_State *L, int index, const char *name);
double rb_field_number(lua_State *L, int index, const char *name);
bool rb_field_flag(lua_State *L, int index, const char *name);
/* Which of some words a field is, or `absent` if it is nil. The list ends in NULL. */
int rb_field_option(lua_State *L, int index, const char *name, const char *const words[],
                    int absent);
/* Sets a field of the table on top. */
void rb_set_field(lua_State *L, const char *name, rb_value value);

/* Pushes an error object: { kind, message, traceback, fatal, file, line }. */
void rb_lua_push_error(lua_State *L, const rb_error *error);
/* Frees the error, and raises it as an error object. */
int rb_lua_raise(lua_State *L, rb_error *error);

void rb_lua_raise_memory(lua_State *L) __attribute__((noreturn));

/* Pushes a zeroed userdata, to acquire resources into. `release` serves as its `close`, `__close`
 * and `__gc`, so it must be idempotent. `methods` may be NULL. */
void *rb_lua_new_handle(lua_State *L, size_t size, const char *type, const luaL_Reg *methods,
                        lua_CFunction release);

/* Memory for the length of one C function, which a raised error cannot leak. */
typedef struct rb_scratch {
  rb_buffer buffer;
  rb_rows rows;
  rb_error error;
} rb_scratch;

/* Pushes a scratch handle, marked to be closed when Lua's call of the C function returns. Never pop
 * a marked slot: if closing it moves the stack, lua_settop of Lua 5.4.4 goes on in the freed one.
 */
rb_scratch *rb_lua_push_scratch(lua_State *L);
/* One that is to be popped. After an error the collector frees it. */
rb_scratch *rb_lua_push_brief_scratch(lua_State *L);
void rb_lua_pop_brief_scratch(lua_State *L);
/* Pushes its buffer as a string, unless that ran out of memory. Returns 1. */
int rb_lua_push_scratch_text(lua_State *L, rb_scratch *scratch);

/* Declares that userdata of the type of the one on top start with an interface, such as "source".
 */
void rb_lua_implement(lua_State *L, const char *interface);
/* NULL unless the value has that interface. */
void *rb_lua_to_interface(lua_State *L, int index, const char *interface);

#endif

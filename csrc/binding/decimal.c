/* rebatch.decimal. A value is a userdata that holds its text. There is one for each spelling, so a
 * decimal can be a table's key as a string can. */
#include "rows/decimal.h"

#include "binding/module.h"
#include "rows/numeral.h"

#define DECIMAL_TYPE "rebatch.decimal"

static const char known_decimals = 0; /* the registry's key for a weak table of them, by text */
static const char workspace_key = 0;

/* Buffers that an error cannot leak. */
typedef struct workspace {
  rb_buffer operands[2];
  rb_buffer result;
} workspace;

static int release_workspace(lua_State *L) {
  workspace *work = lua_touserdata(L, 1);
  rb_buffer_free(&work->operands[0]);
  rb_buffer_free(&work->operands[1]);
  rb_buffer_free(&work->result);
  return 0;
}

static workspace *get_workspace(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &workspace_key);
  workspace *work = lua_touserdata(L, -1);
  lua_pop(L, 1);
  rb_buffer_clear(&work->result);
  return work;
}

void rb_lua_push_decimal(lua_State *L, const rb_value *decimal) {
  luaL_checkstack(L, 5, NULL);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &known_decimals);
  const char *text = lua_pushlstring(L, decimal->bytes, decimal->length);
  lua_pushvalue(L, -1);
  if (lua_rawget(L, -3) == LUA_TNIL) {
    lua_pop(L, 1);
    memcpy(lua_newuserdatauv(L, decimal->length, 0), text, decimal->length);
    luaL_setmetatable(L, DECIMAL_TYPE);
    lua_pushvalue(L, -2);
    lua_pushvalue(L, -2);
    lua_rawset(L, -5);
  }
  lua_replace(L, -3);
  lua_pop(L, 1);
}

bool rb_lua_to_decimal(lua_State *L, int index, rb_value *decimal) {
  const char *text = luaL_testudata(L, index, DECIMAL_TYPE);
  if (text) *decimal = rb_bytes(RB_DECIMAL, text, lua_rawlen(L, index));
  return text != NULL;
}

static rb_value checked(lua_State *L, const rb_buffer *text) {
  rb_error error = {0};
  if (!rb_check_buffer(text, &error)) rb_lua_raise(L, &error);
  return rb_bytes_of(RB_DECIMAL, text);
}

static int push_result(lua_State *L, const workspace *work, bool fits) {
  if (!fits) {
    return luaL_error(L,
                      "decimal arithmetic holds %d digits, and this needs more; round the "
                      "operands first, as in d:round(10)",
                      RB_DECIMAL_DIGITS);
  }
  rb_value result = checked(L, &work->result);
  rb_lua_push_decimal(L, &result);
  return 1;
}

bool rb_lua_push_decimal_text(lua_State *L, const char *text, size_t length) {
  workspace *work = get_workspace(L);
  return !rb_read_decimal(text, length, RB_PLAIN_NOTATION, &work->result) &&
         push_result(L, work, true);
}

/* The first or second argument, which may be a number or text that spells one. */
static rb_value operand(lua_State *L, workspace *work, int index) {
  rb_value value;
  rb_buffer *text = &work->operands[index - 1];
  rb_buffer_clear(text);
  bool is_scalar = rb_lua_to_value(L, index, &value);
  if (is_scalar && value.type == RB_DECIMAL) return value;
  if (is_scalar &&
      (value.type == RB_TEXT ? !rb_read_decimal(value.bytes, value.length, RB_PLAIN_NOTATION, text)
                             : rb_decimal_from(text, &value))) {
    return checked(L, text);
  }
  const char *quote = value.type == RB_TEXT ? "\"" : "";
  luaL_error(L, "a decimal is made of a number, or of text such as \"12.50\", not of %s%s%s", quote,
             luaL_tolstring(L, index, NULL), quote);
  return rb_text("0");
}

static int make(lua_State *L) {
  rb_value decimal = operand(L, get_workspace(L), 1);
  rb_lua_push_decimal(L, &decimal);
  return 1;
}

static int calculate(lua_State *L) {
  char operation = (char)lua_tointeger(L, lua_upvalueindex(1));
  workspace *work = get_workspace(L);
  rb_value a = operand(L, work, 1);
  rb_value b = operand(L, work, 2);
  if (operation == '*') return push_result(L, work, rb_decimal_multiply(&work->result, &a, &b));
  if (operation == '+' || operation == '-')
    return push_result(L, work, rb_decimal_add(&work->result, &a, &b, operation == '-'));
  int order = rb_decimal_compare(&a, &b);
  lua_pushboolean(L, operation == '<' ? order < 0 : order <= 0);
  return 1;
}

static int equals(lua_State *L) {
  rb_value a;
  rb_value b;
  lua_pushboolean(L, rb_lua_to_decimal(L, 1, &a) && rb_lua_to_decimal(L, 2, &b) &&
                         rb_decimal_compare(&a, &b) == 0);
  return 1;
}

static rb_value self_of(lua_State *L) {
  rb_value self = rb_text("0");
  luaL_argexpected(L, rb_lua_to_decimal(L, 1, &self), 1, "decimal");
  return self;
}

static int sign_of(const rb_value *decimal) {
  return rb_decimal_compare(decimal, &(rb_value){.type = RB_DECIMAL, .length = 1, .bytes = "0"});
}

static int negate(lua_State *L) {
  rb_value self = self_of(L);
  workspace *work = get_workspace(L);
  size_t has_minus = sign_of(&self) < 0;
  if (sign_of(&self) > 0) rb_buffer_append_byte(&work->result, '-');
  rb_buffer_append(&work->result, self.bytes + has_minus, self.length - has_minus);
  return push_result(L, work, true);
}

static size_t check_places(lua_State *L, int index) {
  lua_Integer places = luaL_checkinteger(L, index);
  luaL_argcheck(L, places >= 0 && places <= RB_MOST_PLACES, index, "the scale must be 0 to 1000");
  return (size_t)places;
}

static rb_rounding check_rounding(lua_State *L, int index) {
  static const char *const names[] = {RB_ROUNDING_NAMES, NULL};
  return (rb_rounding)luaL_checkoption(L, index, names[RB_HALF_UP], names);
}

static int round_to(lua_State *L) {
  rb_value self = self_of(L);
  workspace *work = get_workspace(L);
  rb_decimal_round(&work->result, &self, check_places(L, 2), check_rounding(L, 3));
  return push_result(L, work, true);
}

static int divide(lua_State *L) {
  rb_value self = self_of(L);
  workspace *work = get_workspace(L);
  rb_value by = operand(L, work, 2);
  if (!sign_of(&by)) return luaL_error(L, "a decimal cannot be divided by zero");
  return push_result(
      L, work,
      rb_decimal_divide(&work->result, &self, &by, check_places(L, 3), check_rounding(L, 4)));
}

static int refuse_slash(lua_State *L) {
  return luaL_error(L,
                    "a quotient of decimals needs a number of places: use d:div(by, scale, mode)");
}

static int sign(lua_State *L) {
  rb_value self = self_of(L);
  int order = sign_of(&self);
  lua_pushinteger(L, (order > 0) - (order < 0));
  return 1;
}

static int to_number(lua_State *L) {
  rb_value self = self_of(L);
  rb_value number =
      rb_decimal_places(&self) ? rb_float(rb_decimal_to_float(&self)) : rb_decimal_to_number(&self);
  rb_lua_push_value(L, &number);
  return 1;
}

static int to_string(lua_State *L) {
  rb_value self = self_of(L);
  lua_pushlstring(L, self.bytes, self.length);
  return 1;
}

static int concatenate(lua_State *L) {
  for (int index = 1; index <= 2; index++) {
    luaL_testudata(L, index, DECIMAL_TYPE) ? (void)luaL_tolstring(L, index, NULL)
                                           : lua_pushvalue(L, index);
  }
  lua_concat(L, 2);
  return 1;
}

static int is_decimal(lua_State *L) {
  lua_pushboolean(L, luaL_testudata(L, 1, DECIMAL_TYPE) != NULL);
  return 1;
}

static void make_metatable(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"round", round_to}, {"div", divide}, {"sign", sign}, {"tonumber", to_number}, {NULL, NULL}};
  static const luaL_Reg metamethods[] = {{"__eq", equals},
                                         {"__unm", negate},
                                         {"__div", refuse_slash},
                                         {"__idiv", refuse_slash},
                                         {"__tostring", to_string},
                                         {"__concat", concatenate},
                                         {NULL, NULL}};
  static const char *const operations[] = {"+__add", "-__sub", "*__mul", "<__lt", "=__le"};
  luaL_setfuncs(L, metamethods, 0);
  for (size_t index = 0; index < RB_COUNT(operations); index++) {
    lua_pushinteger(L, *operations[index]);
    lua_pushcclosure(L, calculate, 1);
    lua_setfield(L, -2, operations[index] + 1);
  }
  luaL_newlib(L, methods);
  lua_setfield(L, -2, "__index");

  lua_newtable(L);
  lua_newtable(L);
  rb_set_field(L, "__mode", rb_text("v"));
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &known_decimals);
  rb_lua_new_handle(L, sizeof(workspace), "rebatch.decimal_workspace", NULL, release_workspace);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &workspace_key);
}

void rb_lua_add_decimal(lua_State *L) {
  static const luaL_Reg functions[] = {{"decimal", make}, {"is_decimal", is_decimal}, {NULL, NULL}};
  if (luaL_newmetatable(L, DECIMAL_TYPE)) make_metatable(L);
  lua_pop(L, 1);
  luaL_setfuncs(L, functions, 0);
}

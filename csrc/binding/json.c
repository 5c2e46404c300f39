/* Lua values to and from JSON text. */
#include "base/text.h"
#include "binding/files.h"
#include "binding/rows.h"
#include "formats/json/encode.h"
#include "rows/decimal.h"

#include <stdlib.h>

#define DECODER_TYPE "rebatch.json_decoder"
#define ENCODER_TYPE "rebatch.json_encoder"

typedef struct member {
  rb_value key;
  rb_value value; /* RB_ABSENT unless it is a scalar */
} member;

typedef struct encoder {
  rb_buffer out;
  rb_buffer members; /* a stack, with those of each object that is being written */
  rb_buffer printable;
  rb_error error;
  lua_Integer indent;
  bool lenient;
  const char *misfit; /* the first thing found that JSON cannot hold, unless it is lenient */
  int depth;
  const void *ancestors[RB_MAX_JSON_DEPTH];
} encoder;

static void free_encoder(encoder *self) {
  rb_buffer_free(&self->out);
  rb_buffer_free(&self->members);
  rb_buffer_free(&self->printable);
  rb_error_free(&self->error);
}

static int release(lua_State *L) {
  free_encoder(luaL_checkudata(L, 1, ENCODER_TYPE));
  return 0;
}

static encoder *push_encoder(lua_State *L) {
  encoder *self = rb_lua_new_handle(L, sizeof *self, ENCODER_TYPE, NULL, release);
  lua_toclose(L, -1);
  return self;
}

static int push_result(lua_State *L, encoder *self) {
  if (!rb_check_buffer(&self->out, &self->error)) return rb_lua_raise(L, &self->error);
  lua_pushlstring(L, rb_buffer_text(&self->out), self->out.length);
  return 1;
}

static inline void put(encoder *self, char byte) {
  rb_buffer *out = &self->out;
  if (out->capacity - out->length < 2 && !rb_buffer_reserve(out, 1)) return;
  out->data[out->length++] = byte;
}

static inline void new_line(encoder *self) {
  if (self->indent <= 0) return;
  put(self, '\n');
  for (lua_Integer spaces = self->indent * self->depth; spaces > 0; spaces--) put(self, ' ');
}

/* Notes the misfit, or if lenient writes the value on top as text. */
static void refuse(lua_State *L, encoder *self, const char *what) {
  if (!self->lenient) {
    if (!self->misfit) self->misfit = what;
    return;
  }
  rb_buffer_clear(&self->printable);
  size_t length = 0;
  const char *text = luaL_tolstring(L, -1, &length);
  rb_append_printable(&self->printable, text, length, SIZE_MAX);
  rb_value printable = rb_text_of(&self->printable);
  rb_json_append(&self->out, &printable);
  lua_pop(L, 1);
}

static inline void encode_scalar(lua_State *L, encoder *self, const rb_value *value) {
  if (rb_json_append(&self->out, value)) return;
  rb_lua_push_value(L, value);
  refuse(L, self,
         value->type == RB_FLOAT ? "a table with NaN or infinity in it"
                                 : "a table with bytes that are not UTF-8");
  lua_pop(L, 1);
}

static inline void encode_key(lua_State *L, encoder *self, const rb_value *key, bool is_first) {
  if (!is_first) put(self, ',');
  new_line(self);
  encode_scalar(L, self, key);
  put(self, ':');
  if (self->indent > 0) put(self, ' ');
}

static int compare_members(const void *a, const void *b) {
  return rb_compare_values(&((const member *)a)->key, &((const member *)b)->key);
}

/* Stacks the members of the table on top. False, with none stacked, if a key is no string. */
static bool stack_members(lua_State *L, encoder *self) {
  rb_buffer *stack = &self->members;
  size_t base = stack->length;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING) {
      lua_pop(L, 2);
      stack->length = base;
      return false;
    }
    if (!rb_buffer_reserve(stack, sizeof(member))) {
      rb_fail_memory(&self->error);
      rb_lua_raise(L, &self->error);
    }
    member *added = (member *)(stack->data + stack->length);
    stack->length += sizeof *added;
    added->key.type = RB_TEXT;
    added->key.bytes = lua_tolstring(L, -2, &added->key.length);
    if (!rb_lua_to_value(L, -1, &added->value)) added->value.type = RB_ABSENT;
  }
  return true;
}

static bool is_list(lua_State *L) {
  lua_Integer length = (lua_Integer)lua_rawlen(L, -1);
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), count++) {
    lua_Integer key = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (key >= 1 && key <= length) continue;
    lua_pop(L, 2);
    return false;
  }
  return count == length;
}

static void push_copy_with_text_keys(lua_State *L) {
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, -3);) {
    luaL_tolstring(L, -2, NULL);
    lua_insert(L, -2);
    lua_rawset(L, -4);
  }
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than RB_MAX_JSON_DEPTH */
static void encode(lua_State *L, encoder *self);

static void close_bracket(encoder *self, char bracket, bool is_empty) {
  self->depth--;
  if (!is_empty) new_line(self);
  put(self, bracket);
}

static void encode_list(lua_State *L, encoder *self) {
  lua_Integer length = (lua_Integer)lua_rawlen(L, -1);
  put(self, '[');
  self->depth++;
  for (lua_Integer index = 1; index <= length; index++, lua_pop(L, 1)) {
    if (index > 1) put(self, ',');
    new_line(self);
    lua_rawgeti(L, -1, index);
    encode(L, self);
  }
  close_bracket(self, ']', length == 0);
}

/* Writes and drops the members that are stacked above `base`. */
static void encode_object(lua_State *L, encoder *self, size_t base) {
  size_t count = (self->members.length - base) / sizeof(member);
  if (count) qsort(self->members.data + base, count, sizeof(member), compare_members);
  put(self, '{');
  self->depth++;
  for (size_t index = 0; index < count; index++) {
    const member *next = (member *)(self->members.data + base) + index; /* the stack may move */
    encode_key(L, self, &next->key, index == 0);
    if (next->value.type != RB_ABSENT) {
      encode_scalar(L, self, &next->value);
      continue;
    }
    rb_lua_push_value(L, &next->key);
    lua_rawget(L, -2);
    encode(L, self);
    lua_pop(L, 1);
  }
  close_bracket(self, '}', count == 0);
  self->members.length = base;
}

/* What a processor gets under `fields` is only a part of the item. */
static void refuse_view(lua_State *L) {
  if (luaL_callmeta(L, -1, "refuse_as_whole")) lua_pop(L, 1);
}

static void encode_table(lua_State *L, encoder *self) {
  if (!self->lenient) refuse_view(L);
  size_t base = self->members.length;
  if (stack_members(L, self)) {
    if (self->members.length == base && rb_lua_is_array(L))
      rb_buffer_append_text(&self->out, "[]");
    else
      encode_object(L, self, base);
  } else if (is_list(L)) {
    encode_list(L, self);
  } else if (self->lenient) {
    push_copy_with_text_keys(L);
    encode_table(L, self);
    lua_pop(L, 1);
  } else {
    refuse(L, self, "a table that is neither a list without holes nor keyed by strings");
  }
}

static bool is_ancestor(const encoder *self, const void *table) {
  for (int level = 0; level < self->depth; level++)
    if (self->ancestors[level] == table) return true;
  return false;
}

/* Writes the value on top, and leaves it there. */
static void encode(lua_State *L, encoder *self) {
  luaL_checkstack(L, 8, NULL);
  rb_value value;
  if (self->misfit) return;
  if (!lua_istable(L, -1)) {
    if (rb_lua_to_value(L, -1, &value))
      encode_scalar(L, self, &value);
    else
      refuse(L, self, "a table with a function, thread or userdata in it");
  } else if (is_ancestor(self, lua_topointer(L, -1))) {
    refuse(L, self, "a table that holds itself");
  } else if (self->depth == RB_MAX_JSON_DEPTH) {
    refuse(L, self, "tables nested more than 200 deep");
  } else {
    self->ancestors[self->depth] = lua_topointer(L, -1);
    encode_table(L, self);
  }
}
/* NOLINTEND(misc-no-recursion) */

const char *rb_lua_append_json(lua_State *L, rb_buffer *out) {
  luaL_checkstack(L, 6, NULL);
  /* Not marked to be closed, since it is popped: see rb_lua_push_scratch. */
  encoder *self = rb_lua_new_handle(L, sizeof *self, ENCODER_TYPE, NULL, release);
  lua_pushvalue(L, -2);
  encode(L, self);
  rb_buffer_append(out, self->out.data, self->out.length);
  out->failed = out->failed || self->out.failed;
  const char *misfit = self->misfit;
  free_encoder(self);
  lua_pop(L, 2);
  return misfit;
}

/* encode_json(value [, indent]) -> text, in which what JSON cannot hold has become a string.
 * `indent` is a number of spaces. */
static int encode_json(lua_State *L) {
  lua_settop(L, 2);
  encoder *self = push_encoder(L);
  self->indent = lua_tointeger(L, 2);
  self->lenient = true;
  lua_pushvalue(L, 1);
  encode(L, self);
  return push_result(L, self);
}

/* encode_json_lines(rows [, columns [, line_end [, with_blanks]]]) -> text */
static int encode_json_lines(lua_State *L) {
  enum { ROWS = 1, COLUMNS, LINE_END, WITH_BLANKS };
  lua_settop(L, WITH_BLANKS);
  const char *line_end = luaL_optstring(L, LINE_END, "\n");
  bool is_listed = lua_istable(L, COLUMNS);
  const rb_lua_rows *rows = rb_lua_take_rows(
      L, ROWS,
      &(rb_wish){.names = is_listed ? COLUMNS : 0, .only = is_listed, .keeps_lists = !is_listed});
  rb_picker *columns = is_listed ? rb_lua_push_picker(L, COLUMNS) : NULL;
  rb_scratch *scratch = rb_lua_push_scratch(L);
  if (!rb_json_append_lines(&scratch->buffer, rb_lua_items_of(rows), rows->count, columns, line_end,
                            lua_toboolean(L, WITH_BLANKS), &scratch->error))
    return rb_lua_raise(L, &scratch->error);
  return rb_lua_push_scratch_text(L, scratch);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than RB_MAX_JSON_DEPTH */
static bool push_tree(lua_State *L, const rb_json_node *node) {
  luaL_checkstack(L, 6, NULL);
  if (node->value.type != RB_NESTED) {
    node->value.type == RB_NULL ? rb_lua_push_null(L) : rb_lua_push_value(L, &node->value);
    return node->value.type == RB_DIGITS && !rb_float_holds(&node->value);
  }
  bool loses_digits = false;
  lua_createtable(L, node->is_array ? (int)node->count : 0, node->is_array ? 0 : (int)node->count);
  const rb_json_node *inner = node + 1;
  for (size_t index = 1; index <= node->count; index++, inner += inner->size) {
    node->is_array ? lua_pushinteger(L, (lua_Integer)index) : rb_lua_push_value(L, &inner->key);
    loses_digits = push_tree(L, inner) || loses_digits;
    lua_rawset(L, -3);
  }
  if (node->is_array) luaL_setmetatable(L, RB_ARRAY_TYPE);
  return loses_digits;
}

static int release_decoder(lua_State *L) {
  rb_json_decoder_free(luaL_checkudata(L, 1, DECODER_TYPE));
  return 0;
}

static bool push_decoded(lua_State *L, const rb_value *json, bool exact) {
  static const char shared_decoder = 0;
  luaL_checkstack(L, 6, NULL);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &shared_decoder) == LUA_TNIL) {
    lua_pop(L, 1);
    rb_lua_new_handle(L, sizeof(rb_json_decoder), DECODER_TYPE, NULL, release_decoder);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &shared_decoder);
  }
  rb_json_decoder *decoder = lua_touserdata(L, -1);
  lua_pop(L, 1);
  rb_error error = {0};
  if (!rb_json_decode(decoder, json, exact, &error)) rb_lua_raise(L, &error);
  return push_tree(L, decoder->nodes);
}

bool rb_lua_push_json(lua_State *L, const rb_value *json) {
  return push_decoded(L, json, json->type == RB_JSON);
}

/* decode_json(utf8, exact) -> the value, and whether a float in it has lost digits */
static int decode_json(lua_State *L) {
  rb_value text = {.type = RB_TEXT};
  text.bytes = luaL_checklstring(L, 1, &text.length);
  lua_pushboolean(L, push_decoded(L, &text, lua_toboolean(L, 2)));
  return 2;
}

/* encode_exact_json(value) -> text, or nil and what JSON cannot hold */
static int encode_exact_json(lua_State *L) {
  lua_settop(L, 1);
  encoder *self = push_encoder(L);
  lua_pushvalue(L, 1);
  encode(L, self);
  if (!self->misfit) return push_result(L, self);
  lua_pushnil(L);
  lua_pushstring(L, self->misfit);
  return 2;
}

void rb_lua_add_json(lua_State *L) {
  static const luaL_Reg functions[] = {{"encode_json", encode_json},
                                       {"decode_json", decode_json},
                                       {"encode_exact_json", encode_exact_json},
                                       {"encode_json_lines", encode_json_lines},
                                       {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}

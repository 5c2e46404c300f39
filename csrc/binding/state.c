/* State as text, exactly and canonically: equal tables give equal text, which is what makes an
 * instance's parameters its identity. It reads as a Lua table does, and is valid UTF-8:
 *
 *   {1,2.5,name="caf\xE9",["a b"]=true,empty=array{},missing=null,far=-inf,sum=decimal"1.50"}
 *
 * It is never run as Lua. */
#include "binding/module.h"

#include "base/number.h"
#include "rows/literal.h"

#include <errno.h>
#include <stdlib.h>

enum { DEEPEST = 200, MOST_REPEATED_BYTES = 16 << 20 };

/* The way from the root to a value. */
typedef struct trail {
  const struct trail *parent;
  const void *table; /* that holds the value */
  rb_value key;
  int depth;
} trail;

typedef struct encoder {
  lua_State *L;
  rb_scratch *scratch;
  const char *root; /* its name; NULL to write what cannot be kept as its type's name */
  int seen;         /* where the set of the tables that have been written is on the stack */
  size_t *repeated; /* how many bytes were spent on writing those again */
} encoder;

static void append_trail(rb_buffer *out, const trail *way) {
  if (!way) return;
  append_trail(out, way->parent);
  rb_append_key(out, &way->key, ".");
}

static void refuse(const encoder *writer, const trail *way, const char *what, const char *type) {
  rb_scratch *scratch = writer->scratch;
  if (!writer->root) {
    rb_buffer_format(&scratch->buffer, "\"<%s>\"", type);
    return;
  }
  rb_buffer_set(&scratch->buffer, writer->root);
  append_trail(&scratch->buffer, way);
  rb_fail_fatal(
      &scratch->error, "state",
      "%.300s %s %s, which cannot be stored; state keeps booleans, numbers, decimals, strings and "
      "plain tables of those",
      rb_buffer_text(&scratch->buffer), what, type);
  rb_lua_raise(writer->L, &scratch->error);
}

static int compare_keys(const void *left, const void *right) {
  return rb_compare_values(left, right);
}

/* Pushes a userdata with the sorted keys of the table on top, but for 1 to `listed`. */
static rb_value *push_keys(const encoder *writer, const trail *way, lua_Integer listed,
                           size_t *count) {
  lua_State *L = writer->L;
  size_t room = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) room++;
  room -= (size_t)listed;
  rb_value *keys = lua_newuserdatauv(L, room * sizeof *keys, 0);
  *count = 0;
  for (lua_pushnil(L); lua_next(L, -3); lua_pop(L, 1)) {
    rb_value key;
    if (!rb_lua_to_value(L, -2, &key) || key.type == RB_NULL) {
      if (writer->root) refuse(writer, way, "has a key that is a", luaL_typename(L, -2));
    } else if (*count < room &&
               (key.type != RB_INTEGER || key.integer < 1 || key.integer > listed)) {
      keys[(*count)++] = key;
    }
  }
  qsort(keys, *count, sizeof *keys, compare_keys);
  return keys;
}

static void encode_value(const encoder *writer, const trail *way);

static void encode_table(const encoder *writer, const trail *way) {
  lua_State *L = writer->L;
  rb_buffer *out = &writer->scratch->buffer;
  trail step = {.parent = way, .table = lua_topointer(L, -1), .depth = way ? way->depth + 1 : 1};
  luaL_checkstack(L, 8, NULL);
  rb_buffer_append_byte(out, '{');
  lua_Integer listed = 0;
  while (lua_rawgeti(L, -1, listed + 1) != LUA_TNIL) {
    if (listed++) rb_buffer_append_byte(out, ',');
    step.key = rb_integer(listed);
    encode_value(writer, &step);
  }
  lua_pop(L, 1);
  size_t count = 0;
  const rb_value *keys = push_keys(writer, way, listed, &count);
  for (size_t index = 0; index < count; index++) {
    if (listed || index) rb_buffer_append_byte(out, ',');
    step.key = keys[index];
    rb_append_key(out, &step.key, "");
    rb_buffer_append_byte(out, '=');
    rb_lua_push_value(L, &step.key);
    lua_rawget(L, -3);
    encode_value(writer, &step);
  }
  lua_pop(L, 1);
  rb_buffer_append_byte(out, '}');
}

static const char *fault_of_table(const encoder *writer, const trail *way, bool *is_array) {
  lua_State *L = writer->L;
  if (way && way->depth >= DEEPEST) return "table nested over 200 deep";
  for (; way; way = way->parent) {
    if (way->table == lua_topointer(L, -1)) return "table that contains itself";
  }
  if (*writer->repeated > MOST_REPEATED_BYTES)
    return "table in so many places that its copies pass 16 MiB";
  if (!lua_getmetatable(L, -1)) return NULL;
  lua_pop(L, 1);
  *is_array = rb_lua_is_array(L);
  return *is_array || !writer->root ? NULL : "table with a metatable";
}

/* A table that is reached by two ways is written twice, which can double at every level. */
static void encode_counting_repeats(const encoder *writer, const trail *way) {
  lua_State *L = writer->L;
  const void *table = lua_topointer(L, -1);
  bool is_repeat = lua_rawgetp(L, writer->seen, table) != LUA_TNIL;
  lua_pop(L, 1);
  lua_pushboolean(L, true);
  lua_rawsetp(L, writer->seen, table);
  size_t start = writer->scratch->buffer.length;
  size_t repeated = *writer->repeated;
  encode_table(writer, way);
  if (is_repeat) *writer->repeated = repeated + writer->scratch->buffer.length - start;
}

/* Pops the value on top. */
static void encode_value(const encoder *writer, const trail *way) {
  lua_State *L = writer->L;
  rb_value scalar;
  bool is_array = false;
  if (rb_lua_to_value(L, -1, &scalar)) {
    rb_append_literal(&writer->scratch->buffer, &scalar);
  } else {
    const char *fault =
        lua_istable(L, -1) ? fault_of_table(writer, way, &is_array) : luaL_typename(L, -1);
    if (is_array) rb_buffer_append_text(&writer->scratch->buffer, "array");
    if (fault) {
      refuse(writer, way, "is a", fault);
    } else {
      encode_counting_repeats(writer, way);
    }
  }
  lua_pop(L, 1);
}

static int encode(lua_State *L, const char *root) {
  luaL_checkany(L, 1);
  size_t repeated = 0;
  lua_newtable(L);
  int seen = lua_gettop(L);
  const encoder writer = {L, rb_lua_push_scratch(L), root, seen, &repeated};
  lua_pushvalue(L, 1);
  encode_value(&writer, NULL);
  return rb_lua_push_scratch_text(L, writer.scratch);
}

/* encode_state(value [, name]): raises for what would not come back exactly. */
static int encode_state(lua_State *L) {
  return encode(L, luaL_optstring(L, 2, "state"));
}

/* encode_item(value): never refuses. */
int rb_lua_encode_item(lua_State *L) {
  return encode(L, NULL);
}

typedef struct decoder {
  lua_State *L;
  const char *start;
  const char *at; /* the text ends in a NUL, which nothing matches */
} decoder;

static void fail_to_decode(const decoder *reader) {
  rb_error error = {0};
  rb_fail_fatal(&error, "state",
                "stored state is damaged at byte %td; restore the database from a backup",
                reader->at - reader->start + 1);
  rb_lua_raise(reader->L, &error);
}

static bool take(decoder *reader, const char *text) {
  size_t length = strlen(text);
  if (strncmp(reader->at, text, length) != 0) return false;
  reader->at += length;
  return true;
}

static void expect(decoder *reader, const char *text) {
  if (!take(reader, text)) fail_to_decode(reader);
}

static int take_hex_digit(decoder *reader) {
  static const char digits[] = "0123456789ABCDEF";
  const char *digit = memchr(digits, *reader->at, sizeof digits - 1);
  if (!digit) fail_to_decode(reader);
  reader->at++;
  return (int)(digit - digits);
}

static void decode_string(decoder *reader) {
  luaL_Buffer bytes;
  luaL_buffinit(reader->L, &bytes);
  while (!take(reader, "\"")) {
    size_t plain = strcspn(reader->at, "\"\\");
    if (plain) {
      luaL_addlstring(&bytes, reader->at, plain);
      reader->at += plain;
    } else if (take(reader, "\\\"") || take(reader, "\\\\")) {
      luaL_addchar(&bytes, reader->at[-1]);
    } else {
      expect(reader, "\\x");
      int high = take_hex_digit(reader);
      int low = take_hex_digit(reader);
      luaL_addchar(&bytes, (char)(high * 16 + low));
    }
  }
  luaL_pushresult(&bytes);
}

static void decode_number(decoder *reader) {
  size_t length = strspn(reader->at, "+-.0123456789einfa");
  char *end = NULL;
  errno = 0;
  if (strspn(reader->at, "-0123456789") == length) {
    long long integer = strtoll(reader->at, &end, 10);
    if (errno) fail_to_decode(reader);
    lua_pushinteger(reader->L, integer);
  } else {
    lua_pushnumber(reader->L, rb_parse_float(reader->at, &end));
  }
  if (!length || end != reader->at + length) fail_to_decode(reader);
  reader->at += length;
}

static void decode_value(decoder *reader, int depth);

static void decode_key(decoder *reader, lua_Integer *listed) {
  lua_State *L = reader->L;
  size_t length = rb_word_length(reader->at);
  if (length && reader->at[length] == '=') {
    lua_pushlstring(L, reader->at, length);
    reader->at += length + 1;
  } else if (take(reader, "[")) {
    decode_value(reader, DEEPEST);
    if (!lua_rawequal(L, -1, -1) || rb_lua_is_null(L, -1)) fail_to_decode(reader); /* NaN or null */
    expect(reader, "]=");
  } else {
    lua_pushinteger(L, ++*listed);
  }
}

static void decode_table(decoder *reader, int depth) {
  lua_State *L = reader->L;
  if (depth > DEEPEST) fail_to_decode(reader);
  luaL_checkstack(L, 8, NULL);
  lua_newtable(L);
  if (take(reader, "}")) return;
  lua_Integer listed = 0;
  do {
    decode_key(reader, &listed);
    decode_value(reader, depth);
    lua_rawset(L, -3);
  } while (take(reader, ","));
  expect(reader, "}");
}

static void decode_value(decoder *reader, int depth) {
  lua_State *L = reader->L;
  if (take(reader, "\"")) {
    decode_string(reader);
  } else if (take(reader, "{")) {
    decode_table(reader, depth + 1);
  } else if (take(reader, "array{")) {
    decode_table(reader, depth + 1);
    luaL_setmetatable(L, RB_ARRAY_TYPE);
  } else if (take(reader, "decimal\"")) {
    size_t length = strspn(reader->at, "-.0123456789");
    if (!rb_lua_push_decimal_text(L, reader->at, length)) fail_to_decode(reader);
    reader->at += length;
    expect(reader, "\"");
  } else if (take(reader, "null")) {
    rb_lua_push_null(L);
  } else if (take(reader, "true")) {
    lua_pushboolean(L, true);
  } else if (take(reader, "false")) {
    lua_pushboolean(L, false);
  } else {
    decode_number(reader);
  }
}

/* decode_state(text): no text at all stands for an empty table. */
static int decode_state(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_optlstring(L, 1, "", &length);
  decoder reader = {L, text, text};
  if (length == 0) {
    lua_newtable(L);
    return 1;
  }
  decode_value(&reader, 0);
  if (reader.at != text + length) fail_to_decode(&reader);
  return 1;
}

void rb_lua_add_state(lua_State *L) {
  const luaL_Reg functions[] = {{"encode_state", encode_state},
                                {"encode_item", rb_lua_encode_item},
                                {"decode_state", decode_state},
                                {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}

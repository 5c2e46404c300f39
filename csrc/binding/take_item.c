#include "binding/items.h"

#include "rows/decimal.h"

/* A longer string is not interned, so its address says nothing of a later one. */
enum { LONGEST_SHORT_STRING = 40, SPARE_COLUMNS = 64 };

static inline void *take_memory(lua_State *L, rb_batch *batch, size_t size) {
  void *memory = rb_arena_take(&batch->arena, size);
  if (!memory) rb_lua_raise_memory(L);
  return memory;
}

static void own(lua_State *L, rb_batch *batch, rb_value *value) {
  char *copy = take_memory(L, batch, value->length);
  memcpy(copy, value->bytes, value->length);
  copy[value->length] = '\0';
  value->bytes = copy;
}

/* Items with ever new fields must not widen every later row. */
static bool serves(const rb_taking *taking, const rb_schema *base) {
  const rb_taker *taker = taking->taker;
  return taker->generation == taking->batch->generation && taker->base == base &&
         taker->schema->width - taker->schema->read_width <= 4 * taker->last_count + SPARE_COLUMNS;
}

static void start_over(lua_State *L, const rb_taking *taking, const rb_schema *base) {
  rb_schema *schema = take_memory(L, taking->batch, sizeof *schema);
  *schema = base ? *base : (rb_schema){0};
  *taking->taker = (rb_taker){.base = base, .schema = schema, .capacity = schema->width};
  for (lua_pushnil(L); lua_next(L, taking->positions);) {
    lua_pop(L, 1);
    lua_pushvalue(L, -1);
    lua_pushnil(L);
    lua_rawset(L, taking->positions);
  }
  for (size_t position = 0; position < schema->width; position++) {
    rb_lua_push_value(L, &schema->columns[position].name);
    lua_pushinteger(L, (lua_Integer)position);
    lua_rawset(L, taking->positions);
  }
  taking->taker->generation = taking->batch->generation;
}

/* Earlier rows keep their schema, which shares the first of these columns. */
static size_t add_column(lua_State *L, const rb_taking *taking, int key) {
  rb_taker *taker = taking->taker;
  rb_schema *schema = take_memory(L, taking->batch, sizeof *schema);
  *schema = *taker->schema;
  if (schema->width == taker->capacity) {
    schema->columns = take_memory(L, taking->batch, (2 * schema->width + 4) * sizeof(rb_column));
    if (schema->width)
      memcpy(schema->columns, taker->schema->columns, schema->width * sizeof(rb_column));
    taker->capacity = 2 * schema->width + 4;
  }
  rb_value name;
  if (!rb_lua_to_value(L, key, &name)) name = rb_bytes(RB_UNFIT, "a table", strlen("a table"));
  taker->has_odd_keys |= name.type != RB_TEXT;
  if (rb_has_bytes(&name)) own(L, taking->batch, &name);
  schema->columns[schema->width] = (rb_column){.name = name};
  lua_pushvalue(L, key);
  lua_pushinteger(L, (lua_Integer)schema->width++);
  lua_rawset(L, taking->positions);
  taker->schema = schema;
  return schema->width - 1;
}

static size_t find_position(lua_State *L, const rb_taking *taking, int key) {
  lua_pushvalue(L, key);
  bool is_known = lua_rawget(L, taking->positions) != LUA_TNIL;
  size_t position = (size_t)lua_tointeger(L, -1);
  lua_pop(L, 1);
  if (!is_known) return add_column(L, taking, key);
  taking->taker->overwrites |=
      taking->hidden && position < taking->taker->schema->read_width && taking->hidden[position];
  return position;
}

/* The key lies under the value on top. */
static size_t learn_position(lua_State *L, const rb_taking *taking, size_t turn) {
  int key = lua_gettop(L) - 1;
  size_t position = find_position(L, taking, key);
  if (turn < RB_KEYS_PREDICTED) {
    bool is_interned =
        lua_type(L, key) == LUA_TSTRING && lua_rawlen(L, key) <= LONGEST_SHORT_STRING;
    taking->taker->order[turn].key = is_interned ? lua_topointer(L, key) : NULL;
    taking->taker->order[turn].position = position;
  }
  return position;
}

bool rb_is_unchanged(const rb_value *cell, const rb_value *value) {
  if (cell->type == RB_DIGITS) {
    rb_value number = rb_decimal_to_number(cell);
    return rb_compare_values(&number, value) == 0;
  }
  return (cell->type == RB_TEXT || cell->type == RB_BLOB) && value->type == RB_TEXT &&
         rb_same_bytes(cell, value);
}

/* A string in another field is a blob if the record had it as one, and not as text. A changed blob
 * stays one, unless it has become text, as by spelling it in hex. */
static bool is_blob(const rb_row *given, const rb_value *was, const rb_value *text) {
  if (was && was->type == RB_BLOB) {
    return memchr(text->bytes, '\0', text->length) ||
           rb_utf8_prefix(text->bytes, text->length) < text->length;
  }
  bool found = false;
  for (size_t position = 0; given->schema && position < given->schema->width; position++) {
    const rb_value *cell = &given->cells[position];
    if (cell->type == RB_BLOB && rb_same_bytes(cell, text)) found = text->length > 0;
  }
  for (size_t position = 0; found && position < given->schema->width; position++)
    found = given->cells[position].type != RB_TEXT || !rb_same_bytes(&given->cells[position], text);
  return found;
}

/* Whether stored JSON, once through Lua, would be spelled as `text` is. */
static bool means_the_same(lua_State *L, const rb_value *json, const rb_buffer *text) {
  const rb_value spelled = rb_text_of(text);
  if (rb_same_bytes(json, &spelled)) return true;
  rb_buffer *again = &rb_lua_push_brief_scratch(L)->buffer;
  rb_lua_push_json(L, json);
  rb_lua_append_json(L, again);
  bool same = again->length == text->length && memcmp(again->data, text->data, text->length) == 0;
  lua_pop(L, 1);
  rb_lua_pop_brief_scratch(L);
  return same;
}

static bool has_json(const rb_row *given) {
  for (size_t position = 0; given->schema && position < given->schema->width; position++) {
    if (given->cells[position].type == RB_JSON) return true;
  }
  return false;
}

static void take_as_json(lua_State *L, rb_batch *batch, const rb_row *given, const rb_value *was,
                         rb_value *cell) {
  bool is_table = lua_istable(L, -1);
  rb_scratch *scratch = rb_lua_push_brief_scratch(L);
  lua_pushvalue(L, -2);
  const char *misfit = rb_lua_append_json(L, &scratch->buffer);
  if (!rb_check_buffer(&scratch->buffer, &scratch->error)) rb_lua_raise(L, &scratch->error);
  if (!misfit && was && was->type >= RB_JSON && means_the_same(L, was, &scratch->buffer)) {
    *cell = *was;
  } else if (is_table && misfit) {
    *cell = rb_bytes(RB_UNFIT, misfit, strlen(misfit));
  } else if (is_table) {
    *cell = rb_bytes_of(has_json(given) ? RB_JSON : RB_NESTED, &scratch->buffer);
    own(L, batch, cell);
  }
  lua_pop(L, 1);
  rb_lua_pop_brief_scratch(L);
}

/* Takes the value on top. `was` is the record's cell of the same name, or NULL. False for a value
 * that is no scalar and is not `wanted`, which only gets a stand-in. */
static bool take_cell(lua_State *L, rb_batch *batch, const rb_row *given, const rb_value *was,
                      bool wanted, rb_value *cell) {
  int type = lua_type(L, -1);
  if (!rb_lua_to_typed_value(L, -1, type, cell)) {
    const char *what = type == LUA_TTABLE      ? "a table"
                       : type == LUA_TFUNCTION ? "a function"
                                               : "a thread or userdata";
    *cell = rb_bytes(RB_UNFIT, what, strlen(what));
    if (type == LUA_TTABLE && wanted) take_as_json(L, batch, given, was, cell);
    return wanted;
  }
  if (was && was->type >= RB_TEXT && rb_is_unchanged(was, cell)) {
    *cell = *was;
    return true;
  }
  if (cell->type == RB_TEXT && is_blob(given, was, cell)) cell->type = RB_BLOB;
  if (rb_has_bytes(cell)) own(L, batch, cell);
  if (was && was->type == RB_JSON) take_as_json(L, batch, given, was, cell);
  return true;
}

static void widen(lua_State *L, const rb_taking *taking, rb_row *row) {
  const rb_schema *schema = taking->taker->schema;
  rb_value *cells = take_memory(L, taking->batch, 2 * schema->width * sizeof *cells);
  memset(cells, 0, 2 * schema->width * sizeof *cells);
  memcpy(cells, row->cells, row->schema->width * sizeof *cells);
  *row = (rb_row){schema, cells};
}

/* A row that is being made, with room for so many cells. */
typedef struct draft {
  rb_row row;
  size_t room;
  const rb_row *given;
} draft;

static inline bool take_field(lua_State *L, const rb_taking *taking, draft *made, size_t position,
                              bool wanted) {
  if (position >= made->room) {
    widen(L, taking, &made->row);
    made->room = 2 * made->row.schema->width;
  }
  made->row.schema = taking->taker->schema;
  const rb_value *was =
      position < made->row.schema->read_width ? &made->given->cells[position] : NULL;
  return take_cell(L, taking->batch, made->given, was, wanted, &made->row.cells[position]);
}

static draft start_draft(lua_State *L, const rb_taking *taking, const rb_row *given) {
  const rb_schema *base = given->schema && !given->schema->is_whole ? given->schema : NULL;
  if (!serves(taking, base)) start_over(L, taking, base);
  const rb_schema *schema = taking->taker->schema;
  rb_value *cells = take_memory(L, taking->batch, schema->width * sizeof *cells);
  const rb_value *read = given->cells;
  const bool *hidden = taking->hidden;
  size_t width = schema->width;
  size_t read_width = schema->read_width;
  for (size_t position = 0; position < read_width; position++) {
    if (hidden && hidden[position]) {
      cells[position] = read[position];
    } else {
      cells[position].type = read[position].type == RB_BLANK ? RB_BLANK : RB_ABSENT;
    }
  }
  for (size_t position = read_width; position < width; position++) cells[position].type = RB_ABSENT;
  return (draft){{schema, cells}, schema->width, given};
}

/* These are asked for by name, so the item's __index is heard. */
static void take_wished(lua_State *L, const rb_taking *taking, draft *made, int table) {
  int key = table + 1;
  for (lua_Integer index = 1; lua_rawgeti(L, taking->wish->names, index) != LUA_TNIL; index++) {
    lua_pushvalue(L, key);
    if (lua_gettable(L, table) != LUA_TNIL)
      take_field(L, taking, made, find_position(L, taking, key), true);
    lua_pop(L, 2);
  }
  lua_pop(L, 1);
}

/* The usual field, in few instructions: a number, or a string that is as it was. */
static inline bool take_plain(lua_State *L, const rb_value *was, rb_value *cell) {
  if (was->type == RB_INTEGER && lua_isinteger(L, -1)) {
    *cell = rb_integer(lua_tointeger(L, -1));
    return true;
  }
  int type = lua_type(L, -1);
  if (type == LUA_TNUMBER && was->type < RB_TEXT) {
    *cell = lua_isinteger(L, -1) ? rb_integer(lua_tointeger(L, -1)) : rb_float(lua_tonumber(L, -1));
    return true;
  }
  if (type != LUA_TSTRING || was->type != RB_TEXT) return false;
  size_t length = 0;
  const char *bytes = lua_tolstring(L, -1, &length);
  *cell = *was;
  return length == was->length && memcmp(bytes, was->bytes, length) == 0;
}

static void take_fields(lua_State *L, const rb_taking *taking, rb_item *item) {
  static const rb_value added = {.type = RB_ABSENT};
  int table = lua_gettop(L);
  const rb_wish *wish = taking->wish;
  draft made = start_draft(L, taking, &item->record->row);
  size_t read_width = made.row.schema->read_width;
  size_t known_width = made.row.schema->width;
  bool is_whole = true;
  size_t turn = 0;
  const rb_taker *taker = taking->taker;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), turn++) {
    const void *key = turn < RB_KEYS_PREDICTED ? taker->order[turn].key : NULL;
    size_t position = key && key == lua_topointer(L, -2) ? taker->order[turn].position
                                                         : learn_position(L, taking, turn);
    const rb_value *was = position < read_width ? &made.given->cells[position] : &added;
    if (position >= known_width || !take_plain(L, was, &made.row.cells[position]))
      is_whole &= take_field(L, taking, &made, position, wish && !wish->only);
  }
  taking->taker->last_count = turn;
  bool inherits = !taking->hidden && lua_getmetatable(L, table);
  if (inherits) lua_settop(L, table);
  item->is_partial = !is_whole || inherits || (taking->hidden && taking->taker->has_odd_keys);
  if (item->is_partial && wish && wish->names) take_wished(L, taking, &made, table);
  item->row = made.row;
}

void rb_lua_empty_item(lua_State *L, const rb_taking *taking, int view, const rb_row *row) {
  for (size_t position = 0; position < row->schema->width; position++) {
    const rb_value *cell = &row->cells[position];
    bool is_read = position < row->schema->read_width;
    if (is_read ? !taking->hidden[position] || !taking->taker->overwrites : rb_is_nil(cell))
      continue;
    rb_lua_push_value(L, &row->schema->columns[position].name);
    lua_pushnil(L);
    lua_rawset(L, view);
  }
}

static bool is_empty_array(lua_State *L) {
  if (!lua_istable(L, -1) || !rb_lua_is_array(L)) return false;
  lua_pushnil(L);
  if (!lua_next(L, -2)) return true;
  lua_pop(L, 2);
  return false;
}

void rb_lua_take_item(lua_State *L, const rb_taking *taking, rb_item *item) {
  const rb_row *given = &item->record->row;
  bool keeps_lists = taking->wish && taking->wish->keeps_lists;
  bool was_whole = given->schema && given->schema->is_whole;
  bool was_list = was_whole && given->cells->type >= RB_JSON;
  if (lua_istable(L, -1) && !(keeps_lists && (was_list || is_empty_array(L)))) {
    take_fields(L, taking, item);
  } else {
    rb_value *cell = take_memory(L, taking->batch, sizeof *cell);
    take_cell(L, taking->batch, given, was_whole ? given->cells : NULL, true, cell);
    item->row = (rb_row){&rb_whole_schema, cell};
    item->is_partial = lua_istable(L, -1);
  }
}

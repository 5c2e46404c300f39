/* An open input file, as the handle that every file reader is built on. */
#include "binding/files.h"
#include "binding/items.h"
#include "binding/parts.h"
#include "formats/format.h"

#include <stdio.h>

/* Its user value is a table that keeps alive the strings which C borrows. */
typedef struct handle {
  rb_file_reader reader;
  rb_error error;
} handle;

static int release(lua_State *L) {
  handle *self = luaL_checkudata(L, 1, RB_PARSER_TYPE);
  rb_file_reader_close(&self->reader);
  rb_error_free(&self->error);
  return 0;
}

static handle *check_open(lua_State *L) {
  handle *self = luaL_checkudata(L, 1, RB_PARSER_TYPE);
  if (!self->reader.parser.window.input.path) luaL_error(L, "the reader is not open");
  return self;
}

static void keep_alive(lua_State *L, int handle_index, int value_index) {
  lua_getiuservalue(L, handle_index, 1);
  lua_pushvalue(L, value_index);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  lua_pop(L, 1);
}

static void push_error(lua_State *L, handle *self) {
  const rb_parser *parser = &self->reader.parser;
  rb_lua_push_error(L, &self->error);
  rb_error_free(&self->error);
  lua_pushstring(L, parser->window.input.path);
  lua_setfield(L, -2, "file");
  if (parser->line) rb_lua_set_integer_field(L, -1, "line", parser->line);
}

static int raise_error(lua_State *L, handle *self) {
  push_error(L, self);
  return lua_error(L);
}

static int push_raw(lua_State *L, const handle *self) {
  rb_lua_push_value(L, &self->reader.parser.raw);
  return 1;
}

/* parser:peek_line() -> the line ahead, or nil at the end */
static int peek_line(lua_State *L) {
  handle *self = check_open(L);
  if (!rb_parser_peek_line(&self->reader.parser, &self->error)) return raise_error(L, self);
  return push_raw(L, self);
}

/* parser:glance() -> some of the text ahead, as far as that is at hand */
static int glance(lua_State *L) {
  enum { MOST_BYTES = 16 << 10 };
  const rb_window *window = &check_open(L)->reader.parser.window;
  size_t available = rb_window_available(window);
  lua_pushlstring(L, rb_window_text(window), available < MOST_BYTES ? available : MOST_BYTES);
  return 1;
}

/* parser:find_line_ends() -> whether the records ahead have them */
static int find_line_ends(lua_State *L) {
  handle *self = check_open(L);
  if (!rb_parser_find_line_ends(&self->reader.parser, &self->error)) return raise_error(L, self);
  lua_pushboolean(L, !self->reader.parser.window.is_unbroken);
  return 1;
}

/* parser:find_array(keys) says where the records of a JSON text are */
static int find_array(lua_State *L) {
  handle *self = check_open(L);
  rb_value keys[RB_MAX_JSON_KEYS];
  size_t count = lua_rawlen(L, 2);
  luaL_argcheck(L, count <= RB_MAX_JSON_KEYS && !self->reader.array, 2, "too many keys");
  keep_alive(L, 1, 2);
  for (size_t index = 0; index < count; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, 2, (lua_Integer)index + 1);
    rb_lua_to_value(L, -1, &keys[index]);
  }
  self->reader.parser.window.is_unbroken = true;
  self->reader.array = rb_json_array_new(keys, count, &self->error);
  return self->reader.array ? 0 : raise_error(L, self);
}

static void set_dialect(lua_State *L, rb_dialect *dialect, rb_value delimiter, bool trim) {
  if (delimiter.length > sizeof dialect->delimiter) luaL_error(L, "the delimiter is too long");
  *dialect = (rb_dialect){.delimiter = "\n",
                          .delimiter_length = delimiter.length,
                          .trim = trim,
                          .quote = dialect->quote,
                          .escape = dialect->escape};
  if (delimiter.bytes) memcpy(dialect->delimiter, delimiter.bytes, delimiter.length);
}

/* parser:peek_fields(delimiter, trim) -> fields and raw text of the record ahead, or nil and why */
static int peek_fields(lua_State *L) {
  handle *self = check_open(L);
  rb_parser *parser = &self->reader.parser;
  set_dialect(L, &parser->dialect, rb_text(luaL_checkstring(L, 2)), lua_toboolean(L, 3));
  if (!rb_parser_peek_fields(parser, &self->error) || !rb_parser_check_utf8(parser, &self->error)) {
    if (self->error.fatal && !rb_error_is(&self->error, "parse")) return raise_error(L, self);
    lua_pushnil(L);
    push_error(L, self);
    return 2;
  }
  lua_createtable(L, (int)parser->split.count, 0);
  for (size_t index = 0; index < parser->split.count; index++) {
    lua_pushlstring(L, parser->split.fields[index].bytes, parser->split.fields[index].length);
    lua_rawseti(L, -2, (lua_Integer)index + 1);
  }
  return 1 + push_raw(L, self);
}

/* parser:pass() moves past what was last peeked at */
static int pass(lua_State *L) {
  rb_parser *parser = &check_open(L)->reader.parser;
  rb_parser_pass(parser);
  parser->raw = (rb_value){.type = RB_ABSENT};
  return 0;
}

void rb_lua_read_cell_rule(lua_State *L, rb_cell_rule *rule) {
  static const char *const types[] = {RB_COLUMN_TYPE_NAMES, NULL};
  static const char *const roundings[] = {RB_ROUNDING_NAMES, NULL};
  const char *decimal = rb_field_text(L, -1, "decimal");
  rule->column.name = rb_field_bytes(L, -1, "name");
  rule->column.type = (rb_column_type)rb_field_option(L, -1, "type", types, RB_COLUMN_STRING);
  rule->column.scale = (int)rb_field_integer(L, -1, "scale");
  rule->from = (size_t)rb_field_integer(L, -1, "from") - 1;
  rule->to = (size_t)rb_field_integer(L, -1, "to");
  rule->path = rb_field_text(L, -1, "path");
  rule->notation = (rb_notation){*(decimal ? decimal : "."), rb_field_text(L, -1, "thousands"),
                                 (int)rb_field_integer(L, -1, "implied")};
  rule->has_unsaid_marks = rb_field_flag(L, -1, "has_unsaid_marks");
  rule->quoted_is_text = rb_field_flag(L, -1, "quoted_is_text");
  rule->has_scale = rb_field_flag(L, -1, "scale");
  rule->rounds = rb_field_flag(L, -1, "round");
  rule->rounding = (rb_rounding)rb_field_option(L, -1, "round", roundings, RB_HALF_UP);
  rule->required = rb_field_flag(L, -1, "required");
  rule->empty_is_nil = rb_field_flag(L, -1, "empty_is_nil");
  rb_lua_read_time_rule(L, -1, &rule->time);
}

static void read_kinds(lua_State *L, handle *self, int layout) {
  rb_cells *cells = &self->reader.cells;
  if (lua_getfield(L, layout, "kinds") != LUA_TTABLE) return;
  if (!rb_cells_add_kinds(cells, lua_rawlen(L, -1), &self->error)) raise_error(L, self);
  for (size_t index = 0; index < cells->kind_count; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, (lua_Integer)index + 1);
    cells->kinds[index].name = rb_field_bytes(L, -1, "name");
    cells->kinds[index].width = (size_t)rb_field_integer(L, -1, "width");
  }
}

/* parser:lay_out(layout) says how to make the records of a format with columns. */
static int lay_out(lua_State *L) {
  enum { LAYOUT = 2, COLUMNS, NULLS };
  handle *self = check_open(L);
  rb_cells *cells = &self->reader.cells;
  luaL_argcheck(L, !cells->rules, 1, "already laid out");
  lua_settop(L, LAYOUT);
  keep_alive(L, 1, LAYOUT);
  lua_getfield(L, LAYOUT, "columns");
  lua_getfield(L, LAYOUT, "nulls");
  if (!rb_cells_lay_out(cells, lua_rawlen(L, COLUMNS), lua_rawlen(L, NULLS), &self->error))
    return raise_error(L, self);
  for (size_t index = 0; index < cells->width; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, COLUMNS, (lua_Integer)index + 1);
    rb_lua_read_cell_rule(L, &cells->rules[index]);
  }
  for (size_t index = 0; index < cells->null_count; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, NULLS, (lua_Integer)index + 1);
    rb_lua_to_value(L, -1, &cells->nulls[index]);
  }
  read_kinds(L, self, LAYOUT);
  cells->trim = rb_field_flag(L, LAYOUT, "trim");
  set_dialect(L, &self->reader.parser.dialect, rb_field_bytes(L, LAYOUT, "delimiter"), cells->trim);
  cells->header_fields = (size_t)rb_field_integer(L, LAYOUT, "header_fields");
  cells->fewest_fields = (size_t)rb_field_integer(L, LAYOUT, "fewest_fields");
  cells->most_fields = (size_t)rb_field_integer(L, LAYOUT, "most_fields");
  luaL_argcheck(L, cells->header_fields <= RB_MAX_COLUMNS, LAYOUT, "more than 10000 columns");
  cells->is_ragged = rb_field_flag(L, LAYOUT, "is_ragged");
  cells->last_column = (size_t)rb_field_integer(L, LAYOUT, "last_column");
  cells->heading = rb_field_bytes(L, LAYOUT, "heading");
  if (rb_field_flag(L, LAYOUT, "skips_heading")) self->reader.parser.passed_over = cells->heading;
  self->reader.exactness = RB_EXACT;
  lua_getfield(L, LAYOUT, "doubts");
  for (unsigned topic = 0; topic < RB_FILE_DOUBTS; topic++)
    self->reader.watched |= (unsigned)rb_field_flag(L, -1, rb_file_doubt_topics[topic]) << topic;
  return 0;
}

/* parser:set_header(text) says what must precede a record for this reader to read it again. */
static int set_header(lua_State *L) {
  handle *self = check_open(L);
  luaL_checktype(L, 2, LUA_TSTRING);
  keep_alive(L, 1, 2);
  rb_lua_to_value(L, 2, &self->reader.file.header);
  return 0;
}

/* parser:is_filled(n) -> whether any record so far had a value in the layout's nth column */
static int is_filled(lua_State *L) {
  const rb_cells *cells = &check_open(L)->reader.cells;
  size_t index = (size_t)luaL_checkinteger(L, 2) - 1;
  lua_pushboolean(L, index < cells->width && cells->rules[index].filled);
  return 1;
}

/* parser:save(state) stores the position */
static int save(lua_State *L) {
  rb_parser *parser = &check_open(L)->reader.parser;
  rb_position position = rb_window_position(&parser->window);
  rb_lua_set_integer_field(L, 2, "offset", position.offset);
  rb_lua_set_integer_field(L, 2, "line", position.line);
  rb_lua_set_integer_field(L, 2, "checksum", position.checksum);
  rb_lua_set_integer_field(L, 2, "records", parser->count);
  lua_pushstring(L, position.stamp.text[0] ? position.stamp.text : NULL);
  lua_setfield(L, 2, "stamp");
  position.verified ? lua_pushboolean(L, true) : lua_pushnil(L);
  lua_setfield(L, 2, "verified");
  parser->is_past_records ? lua_pushboolean(L, true) : lua_pushnil(L);
  lua_setfield(L, 2, "past_records");
  lua_pushstring(L, parser->context.length ? parser->context.data : NULL);
  lua_setfield(L, 2, "context");
  lua_pushboolean(L, true);
  if (!parser->window.input.is_pipe) lua_pushnil(L);
  lua_setfield(L, 2, "pipe");
  return 0;
}

/* parser:resume(state) -> whether the input is unchanged up to the stored position */
static int resume(lua_State *L) {
  handle *self = check_open(L);
  rb_parser *parser = &self->reader.parser;
  rb_position saved = {.offset = rb_field_integer(L, 2, "offset"),
                       .line = rb_field_integer(L, 2, "line"),
                       .checksum = (uint32_t)rb_field_integer(L, 2, "checksum")};
  saved.verified = rb_field_flag(L, 2, "verified");
  const char *stamp = rb_field_text(L, 2, "stamp");
  snprintf(saved.stamp.text, sizeof saved.stamp.text, "%s", stamp ? stamp : "");
  parser->count = rb_field_integer(L, 2, "records");
  parser->is_past_records = rb_field_flag(L, 2, "past_records");
  const char *context = rb_field_text(L, 2, "context");
  if (context) rb_buffer_set(&parser->context, context);
  if (!rb_check_buffer(&parser->context, &self->error)) return raise_error(L, self);
  parser->raw = (rb_value){.type = RB_ABSENT};
  bool same = false;
  if (!rb_window_resume(&parser->window, &saved, &same, &self->error)) return raise_error(L, self);
  lua_pushboolean(L, same);
  return 1;
}

/* parser:origin() -> the line and raw text of the last record */
static int origin(lua_State *L) {
  handle *self = check_open(L);
  lua_pushinteger(L, self->reader.parser.line);
  return 1 + push_raw(L, self);
}

/* parser:fraction() -> how much is behind, or nil for a pipe */
static int fraction(lua_State *L) {
  double part = rb_window_fraction(&check_open(L)->reader.parser.window);
  lua_pushnumber(L, part);
  if (part < 0) lua_pushnil(L);
  return 1;
}

static void read_origin_fields(lua_State *L, int options, rb_file_reader *reader) {
  static const char *const parts[] = {"path", "file", "line"};
  reader->folder_length = (size_t)rb_field_integer(L, options, "folder_length");
  bool is_wanted = lua_getfield(L, options, "source") == LUA_TTABLE;
  for (rb_origin_part part = 0; is_wanted && part < RB_COUNT(parts); part++) {
    reader->origin_fields[reader->origin_count].name = rb_field_bytes(L, -1, parts[part]);
    reader->origin_fields[reader->origin_count].part = part;
    reader->origin_count += reader->origin_fields[reader->origin_count].name.type == RB_TEXT;
  }
  lua_pop(L, 1);
}

static void read_cutting(lua_State *L, int options, rb_parser *parser) {
  const char *quote = rb_field_text(L, options, "quote");
  const char *escape = rb_field_text(L, options, "escape");
  parser->dialect.quote = *(quote ? quote : "");
  parser->dialect.escape = *(escape ? escape : "");
  parser->comment = rb_field_bytes(L, options, "comment");
  parser->max_record_bytes = (size_t)rb_field_integer(L, options, "max_record_bytes");
  parser->record_length = (size_t)rb_field_integer(L, options, "record_length");
  parser->requires_line_end = rb_field_flag(L, options, "require_line_end");
  parser->counts_rows = rb_field_flag(L, options, "counts_rows");
}

static void read_unpacking(lua_State *L, int options, rb_input *input) {
  input->loader = rb_lua_loader(L);
  input->unpacking =
      (rb_unpacking){.member = rb_field_text(L, options, "member"),
                     .max_expansion = rb_field_integer(L, options, "max_expansion"),
                     .max_held_bytes = (size_t)rb_field_integer(L, options, "max_held_bytes")};
}

static const rb_format *find_format(lua_State *L, int options, const char *path) {
  const char *name = rb_field_text(L, options, "format");
  const char *module = rb_field_text(L, options, "module");
  const rb_loader loader = rb_lua_loader(L);
  rb_error error = {0};
  const rb_format *format =
      module ? loader.load(loader.context, module, name, path, &error) : rb_find_format(name);
  if (!format && module) rb_lua_raise(L, &error);
  luaL_argcheck(L, format, options, "unknown format");
  return format;
}

/* open_parser(path, { format, module, encoding, has_encoding, verify, exact, source, counts_bytes,
 * doubt_encoding }), with the fields of read_cutting and read_unpacking */
static int open_parser(lua_State *L) {
  enum { PATH = 1, OPTIONS, SELF };
  static const luaL_Reg methods[] = {{"peek_line", peek_line},
                                     {"peek_fields", peek_fields},
                                     {"pass", pass},
                                     {"lay_out", lay_out},
                                     {"is_filled", is_filled},
                                     {"read", rb_lua_read_source},
                                     {"save", save},
                                     {"resume", resume},
                                     {"origin", origin},
                                     {"fraction", fraction},
                                     {"glance", glance},
                                     {"set_header", set_header},
                                     {"find_line_ends", find_line_ends},
                                     {"find_array", find_array},
                                     {NULL, NULL}};
  const char *path = rb_lua_check_path(L, PATH);
  lua_settop(L, OPTIONS);
  handle *self = rb_lua_new_handle(L, sizeof *self, RB_PARSER_TYPE, methods, release);
  rb_lua_implement(L, "source");
  lua_newtable(L);
  lua_setiuservalue(L, SELF, 1);
  keep_alive(L, SELF, PATH);
  keep_alive(L, SELF, OPTIONS);
  rb_parser *parser = &self->reader.parser;
  read_cutting(L, OPTIONS, parser);
  read_unpacking(L, OPTIONS, &parser->window.input);
  const char *encoding = rb_field_text(L, OPTIONS, "encoding");
  rb_file_reader_begin(&self->reader, find_format(L, OPTIONS, path));
  if (rb_field_flag(L, OPTIONS, "has_encoding")) parser->window.input.find_encoding = NULL;
  self->reader.file =
      (rb_file){.path = rb_text(path), .encoding = rb_field_bytes(L, OPTIONS, "encoding")};
  self->reader.exactness = rb_lua_read_exactness(L, OPTIONS);
  read_origin_fields(L, OPTIONS, &self->reader);
  bool verify = rb_field_flag(L, OPTIONS, "verify");
  bool counts_bytes = rb_field_flag(L, OPTIONS, "counts_bytes");
  if (!rb_window_open(&parser->window, path, encoding, verify, &self->error) ||
      (counts_bytes && !rb_ruler_count_bytes(&parser->ruler, encoding, &self->error))) {
    rb_file_reader_close(&self->reader);
    return rb_lua_raise(L, &self->error);
  }
  if (parser->window.input.encoding && rb_field_flag(L, OPTIONS, "doubt_encoding"))
    self->reader.watched = 1U << RB_DOUBT_ENCODING;
  return 1;
}

void rb_lua_add_parser(lua_State *L) {
  lua_pushcfunction(L, open_parser);
  lua_setfield(L, -2, "open_parser");
}

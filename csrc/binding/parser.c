/* An open input file, as the handle that every file reader is built on. */
#include "binding/files.h"
#include "formats/json/json.h"
#include "formats/text/table.h"

#include <stdio.h>

#define PARSER_TYPE "rebatch.parser"

/* Its user value is a table that keeps alive the strings which C borrows. */
typedef struct handle {
  rb_table table;
  json_t *json; /* held here while it is copied, since that may raise */
  rb_error error;
} handle;

static int release(lua_State *L) {
  handle *self = luaL_checkudata(L, 1, PARSER_TYPE);
  rb_table_close(&self->table);
  rb_error_free(&self->error);
  json_decref(self->json);
  self->json = NULL;
  return 0;
}

static handle *check_open(lua_State *L) {
  handle *self = luaL_checkudata(L, 1, PARSER_TYPE);
  if (!self->table.parser.window.input.path) luaL_error(L, "the reader is not open");
  return self;
}

static void keep_alive(lua_State *L, int handle_index, int value_index) {
  lua_getiuservalue(L, handle_index, 1);
  lua_pushvalue(L, value_index);
  lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  lua_pop(L, 1);
}

static void push_error(lua_State *L, handle *self) {
  const rb_parser *parser = &self->table.parser;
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
  rb_lua_push_value(L, &self->table.parser.raw);
  return 1;
}

/* parser:peek_line() -> the line ahead, or nil at the end */
static int peek_line(lua_State *L) {
  handle *self = check_open(L);
  if (!rb_parser_peek_line(&self->table.parser, &self->error)) return raise_error(L, self);
  return push_raw(L, self);
}

static void set_dialect(lua_State *L, rb_dialect *dialect, rb_value delimiter, bool trim) {
  if (delimiter.length > sizeof dialect->delimiter) luaL_error(L, "the delimiter is too long");
  *dialect = (rb_dialect){.delimiter = "\n", .delimiter_length = delimiter.length, .trim = trim};
  if (delimiter.bytes) memcpy(dialect->delimiter, delimiter.bytes, delimiter.length);
}

/* parser:peek_fields(delimiter, trim) -> fields and raw text of the record ahead, or nil and why */
static int peek_fields(lua_State *L) {
  handle *self = check_open(L);
  rb_parser *parser = &self->table.parser;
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
  rb_parser *parser = &check_open(L)->table.parser;
  rb_parser_pass(parser);
  parser->raw = (rb_value){.type = RB_ABSENT};
  return 0;
}

static void read_column(lua_State *L, rb_table *table, size_t index) {
  static const char *const types[] = {"string", "integer", "number", "boolean", "date", NULL};
  lua_getfield(L, -1, "type");
  rb_column_type type = (rb_column_type)luaL_checkoption(L, -1, "string", types);
  lua_pop(L, 1);
  table->names[index] = rb_field_bytes(L, -1, "name");
  table->columns[index] = (rb_column){
      .type = type,
      .from = (size_t)rb_field_integer(L, -1, "from") - 1,
      .to = (size_t)rb_field_integer(L, -1, "to"),
      .format = rb_field_text(L, -1, "format"),
      .required = rb_field_flag(L, -1, "required"),
      .empty_is_nil = rb_field_flag(L, -1, "empty_is_nil"),
  };
}

/* parser:lay_out(layout) says how to make records. Without a delimiter they are of fixed width. */
static int lay_out(lua_State *L) {
  enum { LAYOUT = 2, COLUMNS, NULLS };
  handle *self = check_open(L);
  rb_table *table = &self->table;
  luaL_argcheck(L, !table->names, 1, "already laid out");
  lua_settop(L, LAYOUT);
  keep_alive(L, 1, LAYOUT);
  lua_getfield(L, LAYOUT, "columns");
  lua_getfield(L, LAYOUT, "nulls");
  rb_value delimiter = rb_field_bytes(L, LAYOUT, "delimiter");
  if (!rb_table_lay_out(table, !delimiter.bytes, lua_rawlen(L, COLUMNS), lua_rawlen(L, NULLS),
                        &self->error))
    return raise_error(L, self);
  for (size_t index = 0; index < table->records.width; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, COLUMNS, (lua_Integer)index + 1);
    read_column(L, table, index);
  }
  for (size_t index = 0; index < table->null_count; index++, lua_pop(L, 1)) {
    lua_rawgeti(L, NULLS, (lua_Integer)index + 1);
    rb_lua_to_value(L, -1, &table->nulls[index]);
  }
  set_dialect(L, &table->parser.dialect, delimiter, rb_field_flag(L, LAYOUT, "trim"));
  const char *decimal = rb_field_text(L, LAYOUT, "decimal");
  table->notation.decimal = *(decimal ? decimal : ".");
  table->notation.thousands = rb_field_text(L, LAYOUT, "thousands");
  table->header_fields = (size_t)rb_field_integer(L, LAYOUT, "header_fields");
  table->fewest_fields = (size_t)rb_field_integer(L, LAYOUT, "fewest_fields");
  table->most_fields = (size_t)rb_field_integer(L, LAYOUT, "most_fields");
  luaL_argcheck(L, table->header_fields <= RB_MAX_COLUMNS, LAYOUT, "more than 10000 columns");
  return 0;
}

/* parser:is_filled(n) -> whether any record so far had a value in the layout's nth column */
static int is_filled(lua_State *L) {
  const rb_table *table = &check_open(L)->table;
  size_t index = (size_t)luaL_checkinteger(L, 2) - 1;
  lua_pushboolean(L, index < table->records.width && table->columns[index].filled);
  return 1;
}

/* parser:read_record() -> a table of fields, or nil at the end */
static int read_record(lua_State *L) {
  handle *self = check_open(L);
  rb_records *records = &self->table.records;
  luaL_argcheck(L, records->names, 1, "not laid out");
  const rb_value *values = NULL;
  if (!records->next(records, &values, &self->error)) return raise_error(L, self);
  if (!values) return push_raw(L, self);
  lua_createtable(L, 0, (int)records->width);
  for (size_t index = 0; index < records->width; index++) {
    if (values[index].type == RB_ABSENT) continue;
    rb_lua_push_value(L, &values[index]);
    lua_setfield(L, -2, records->names[index].bytes);
  }
  return 1;
}

/* parser:read_line() -> a line, or nil at the end */
static int read_line(lua_State *L) {
  handle *self = check_open(L);
  if (!rb_parser_next_line(&self->table.parser, true, &self->error)) return raise_error(L, self);
  return push_raw(L, self);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than RB_MAX_JSON_DEPTH */
static void push_json(lua_State *L, json_t *json) {
  luaL_checkstack(L, 3, NULL);
  if (json_is_object(json)) {
    lua_createtable(L, 0, (int)json_object_size(json));
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
      lua_pushstring(L, json_object_iter_key(at));
      push_json(L, json_object_iter_value(at));
      lua_rawset(L, -3);
    }
  } else if (json_is_array(json)) {
    lua_createtable(L, (int)json_array_size(json), 0);
    for (size_t index = 0; index < json_array_size(json); index++) {
      push_json(L, json_array_get(json, index));
      lua_rawseti(L, -2, (lua_Integer)index + 1);
    }
    luaL_setmetatable(L, RB_ARRAY_TYPE);
  } else if (json_is_string(json)) {
    lua_pushlstring(L, json_string_value(json), json_string_length(json));
  } else if (json_is_integer(json)) {
    lua_pushinteger(L, json_integer_value(json));
  } else if (json_is_real(json)) {
    lua_pushnumber(L, json_real_value(json));
  } else if (json_is_null(json)) {
    rb_lua_push_null(L);
  } else {
    lua_pushboolean(L, json_is_true(json));
  }
}

/* parser:read_json() -> the value on the next line that is not blank, or nil at the end */
static int read_json(lua_State *L) {
  handle *self = check_open(L);
  rb_parser *parser = &self->table.parser;
  if (!rb_parser_next_line(parser, false, &self->error)) return raise_error(L, self);
  if (parser->raw.type == RB_ABSENT) return push_raw(L, self);
  json_decref(self->json);
  self->json = rb_json_parse(parser, &self->error);
  if (!self->json) return raise_error(L, self);
  push_json(L, self->json);
  return 1;
}

/* parser:save(state) stores the position */
static int save(lua_State *L) {
  rb_parser *parser = &check_open(L)->table.parser;
  rb_position position = rb_window_position(&parser->window);
  rb_lua_set_integer_field(L, 2, "offset", position.offset);
  rb_lua_set_integer_field(L, 2, "line", position.line);
  rb_lua_set_integer_field(L, 2, "checksum", position.checksum);
  rb_lua_set_integer_field(L, 2, "records", parser->count);
  lua_pushstring(L, position.stamp.text[0] ? position.stamp.text : NULL);
  lua_setfield(L, 2, "stamp");
  position.verified ? lua_pushboolean(L, true) : lua_pushnil(L);
  lua_setfield(L, 2, "verified");
  lua_pushboolean(L, true);
  if (!parser->window.input.is_pipe) lua_pushnil(L);
  lua_setfield(L, 2, "pipe");
  return 0;
}

/* parser:resume(state) -> whether the input is unchanged up to the stored position */
static int resume(lua_State *L) {
  handle *self = check_open(L);
  rb_parser *parser = &self->table.parser;
  rb_position saved = {.offset = rb_field_integer(L, 2, "offset"),
                       .line = rb_field_integer(L, 2, "line"),
                       .checksum = (uint32_t)rb_field_integer(L, 2, "checksum")};
  saved.verified = rb_field_flag(L, 2, "verified");
  const char *stamp = rb_field_text(L, 2, "stamp");
  snprintf(saved.stamp.text, sizeof saved.stamp.text, "%s", stamp ? stamp : "");
  parser->count = rb_field_integer(L, 2, "records");
  parser->raw = (rb_value){.type = RB_ABSENT};
  bool same = false;
  if (!rb_window_resume(&parser->window, &saved, &same, &self->error)) return raise_error(L, self);
  lua_pushboolean(L, same);
  return 1;
}

/* parser:origin() -> the line and raw text of the last record */
static int origin(lua_State *L) {
  handle *self = check_open(L);
  lua_pushinteger(L, self->table.parser.line);
  return 1 + push_raw(L, self);
}

/* parser:fraction() -> how much is behind, or nil for a pipe */
static int fraction(lua_State *L) {
  double part = rb_window_fraction(&check_open(L)->table.parser.window);
  lua_pushnumber(L, part);
  if (part < 0) lua_pushnil(L);
  return 1;
}

/* open_parser(path, { encoding, comment, max_record_bytes }) -> parser */
static int open_parser(lua_State *L) {
  enum { PATH = 1, OPTIONS, SELF };
  static const luaL_Reg methods[] = {{"peek_line", peek_line},
                                     {"peek_fields", peek_fields},
                                     {"pass", pass},
                                     {"lay_out", lay_out},
                                     {"is_filled", is_filled},
                                     {"read_record", read_record},
                                     {"read_line", read_line},
                                     {"read_json", read_json},
                                     {"save", save},
                                     {"resume", resume},
                                     {"origin", origin},
                                     {"fraction", fraction},
                                     {NULL, NULL}};
  const char *path = rb_lua_check_path(L, PATH);
  lua_settop(L, OPTIONS);
  handle *self = rb_lua_new_handle(L, sizeof *self, PARSER_TYPE, methods, release);
  rb_lua_mark_records(L);
  lua_newtable(L);
  lua_setiuservalue(L, SELF, 1);
  keep_alive(L, SELF, PATH);
  keep_alive(L, SELF, OPTIONS);
  rb_parser *parser = &self->table.parser;
  parser->comment = rb_field_bytes(L, OPTIONS, "comment");
  parser->max_record_bytes = (size_t)rb_field_integer(L, OPTIONS, "max_record_bytes");
  const char *encoding = rb_field_text(L, OPTIONS, "encoding");
  if (rb_window_open(&parser->window, path, encoding, true, &self->error)) return 1;
  rb_table_close(&self->table);
  return rb_lua_raise(L, &self->error);
}

void rb_lua_add_parser(lua_State *L) {
  lua_pushcfunction(L, open_parser);
  lua_setfield(L, -2, "open_parser");
}

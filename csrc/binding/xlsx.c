/* rebatch.xlsx: reads and assembles workbooks, with libraries that the core need not link with. */
#include "binding/parts.h"
#include "formats/xlsx/assemble.h"
#include "formats/xlsx/read.h"

#include <stdio.h>

static const rb_dialect dialect = {.delimiter = ",", .delimiter_length = 1, .quote = '"'};

/* Frees the error, and gives nil, its message and its kind. */
static int push_failure(lua_State *L, rb_error *error) {
  char message[2048];
  snprintf(message, sizeof message, "%s", rb_buffer_text(&error->message));
  rb_error copy = *error;
  rb_error_free(error);
  lua_pushnil(L);
  lua_pushstring(L, message);
  lua_pushstring(L, copy.kind);
  return 3;
}

static void push_row(lua_State *L, const rb_split *split, int64_t line) {
  lua_createtable(L, (int)split->count, 2);
  lua_newtable(L);
  for (size_t index = 0; index < split->count; index++) {
    const rb_field *field = &split->fields[index];
    luaL_Buffer text;
    char *room = luaL_buffinitsize(L, &text, field->length);
    luaL_pushresultsize(&text, rb_unescape(field, &dialect, room));
    lua_rawseti(L, -3, (lua_Integer)index + 1);
    lua_pushboolean(L, field->length && !field->quoted);
    lua_rawseti(L, -2, (lua_Integer)index + 1);
  }
  lua_setfield(L, -2, "is_typed");
  lua_pushinteger(L, line);
  lua_setfield(L, -2, "line");
}

/* rows_ahead(parser, count) -> up to so many rows that are not empty, and the sheet's name. Each is
 * a list of texts, with its `line`, and `is_typed` for each cell. The parser stays where it is. */
static int rows_ahead(lua_State *L) {
  enum { FURTHEST = 4 << 20 };
  rb_window *window = &rb_lua_check_reader(L, 1, &rb_xlsx_format)->parser.window;
  lua_Integer wanted = luaL_checkinteger(L, 2);
  rb_split split = {.fields = lua_newuserdatauv(L, RB_MAX_COLUMNS * sizeof(rb_field), 0)};
  lua_newtable(L);
  lua_Integer count = 0;
  int64_t line = window->passed.line;
  for (size_t at = 0; count < wanted && (at < FURTHEST || !count);) {
    rb_error error = {0};
    if (at == rb_window_available(window)) { /* the window only ever holds whole rows */
      if (window->ended) break;
      if (!rb_window_fill(window, &error)) return push_failure(L, &error);
      continue;
    }
    if (rb_split_record(rb_window_text(window) + at, rb_window_available(window) - at, &dialect,
                        &split) != RB_SPLIT_DONE) {
      rb_fail(&error, "parse", "%s has more than %d columns, which is the limit",
              window->input.path, RB_MAX_COLUMNS);
      return push_failure(L, &error);
    }
    if (split.length) {
      push_row(L, &split, line);
      lua_rawseti(L, -2, ++count);
    }
    at += split.length + 1;
    line++;
  }
  lua_pushstring(L, window->input.unpacked->member);
  return 2;
}

/* assemble(top, spool, length, sheet, path) -> true, or nil and why */
static int assemble(lua_State *L) {
  rb_xlsx_order order = {.spool = luaL_checkstring(L, 2),
                         .length = luaL_checkinteger(L, 3),
                         .sheet = luaL_checkstring(L, 4),
                         .path = luaL_checkstring(L, 5)};
  order.top.bytes = luaL_checklstring(L, 1, &order.top.length);
  rb_error error = {0};
  if (!rb_xlsx_assemble(&order, &error)) return push_failure(L, &error);
  lua_pushboolean(L, true);
  return 1;
}

__attribute__((visibility("default"))) int luaopen_rebatch_xlsx(lua_State *L);

int luaopen_rebatch_xlsx(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"rows_ahead", rows_ahead}, {"assemble", assemble}, {NULL, NULL}};
  rb_lua_new_module(L);
  rb_lua_add_part(L, "xlsx", &rb_xlsx_format);
  luaL_setfuncs(L, functions, 0);
  return 1;
}

/* Lua tables as CSV rows. */
#include "binding/files.h"
#include "formats/csv/encode.h"

static rb_csv_style read_style(lua_State *L, int index) {
  rb_csv_style style = {.delimiter = ",", .line_end = "\n"};
  if (!lua_istable(L, index)) return style;
  const char *delimiter = rb_field_text(L, index, "delimiter");
  const char *line_end = rb_field_text(L, index, "line_end");
  if (delimiter) style.delimiter = delimiter;
  if (line_end) style.line_end = line_end;
  style.spreadsheet = rb_field_flag(L, index, "spreadsheet");
  style.is_header = rb_field_flag(L, index, "is_header");
  return style;
}

static rb_value *make_row(lua_State *L, rb_scratch *scratch, size_t width) {
  luaL_checkstack(L, (int)width + 8, "too many columns");
  scratch->rows.width = width;
  rb_value *row = rb_rows_add(&scratch->rows, &scratch->error);
  if (!row) rb_lua_raise(L, &scratch->error);
  return row;
}

static int refuse_value(lua_State *L, rb_scratch *scratch, const char *column) {
  rb_fail(&scratch->error, "encoding",
          "column \"%s\": CSV cannot hold a %s; turn it into text in the processor", column,
          luaL_typename(L, -1));
  return rb_lua_raise(L, &scratch->error);
}

static int push_text(lua_State *L, rb_scratch *scratch) {
  if (!rb_check_buffer(&scratch->buffer, &scratch->error)) return rb_lua_raise(L, &scratch->error);
  lua_pushlstring(L, rb_buffer_text(&scratch->buffer), scratch->buffer.length);
  return 1;
}

/* encode_csv_row(list [, style]) -> a line with its end. `list.n` may give the length. */
static int encode_csv_row(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  rb_csv_style style = read_style(L, 2);
  size_t width = (size_t)rb_field_integer(L, 1, "n");
  if (width == 0) width = lua_rawlen(L, 1);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  rb_value *row = make_row(L, scratch, width);
  for (size_t column = 0; column < width; column++) {
    lua_rawgeti(L, 1, (lua_Integer)column + 1);
    if (rb_lua_to_value(L, -1, &row[column])) continue;
    const char *position = lua_pushfstring(L, "%d", (int)column + 1);
    lua_insert(L, -2);
    return refuse_value(L, scratch, position);
  }
  rb_csv_append_row(&scratch->buffer, row, width, &style);
  return push_text(L, scratch);
}

static size_t count_fields(lua_State *L, int item) {
  size_t count = 0;
  for (lua_pushnil(L); lua_next(L, item); lua_pop(L, 1)) count++;
  return count;
}

/* encode_csv_rows(items, first, last, columns, style) -> text. With `style.complete`, an item that
 * has a field beyond the columns gives nil and that item instead. */
static int encode_csv_rows(lua_State *L) {
  enum { ITEMS = 1, FIRST, LAST, COLUMNS, STYLE, SCRATCH, ITEM };
  lua_settop(L, STYLE);
  rb_csv_style style = read_style(L, STYLE);
  bool complete = rb_field_flag(L, STYLE, "complete");
  size_t width = lua_rawlen(L, COLUMNS);
  lua_Integer last = luaL_checkinteger(L, LAST);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  rb_value *row = make_row(L, scratch, width);
  for (lua_Integer index = luaL_checkinteger(L, FIRST); index <= last; index++) {
    if (lua_geti(L, ITEMS, index) != LUA_TTABLE) {
      rb_fail(&scratch->error, "encoding", "a CSV row is made of a table, not of a %s",
              luaL_typename(L, ITEM));
      return rb_lua_raise(L, &scratch->error);
    }
    size_t present = 0;
    for (size_t column = 0; column < width; column++) {
      lua_rawgeti(L, COLUMNS, (lua_Integer)column + 1);
      present += lua_gettable(L, ITEM) != LUA_TNIL;
      if (rb_lua_to_value(L, -1, &row[column])) continue;
      lua_rawgeti(L, COLUMNS, (lua_Integer)column + 1);
      lua_insert(L, -2);
      return refuse_value(L, scratch, lua_tostring(L, -2));
    }
    if (complete && count_fields(L, ITEM) > present) {
      lua_pushnil(L);
      lua_pushvalue(L, ITEM);
      return 2;
    }
    rb_csv_append_row(&scratch->buffer, row, width, &style);
    lua_settop(L, SCRATCH);
  }
  return push_text(L, scratch);
}

void rb_lua_add_csv(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"encode_csv_row", encode_csv_row}, {"encode_csv_rows", encode_csv_rows}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}

/* Lua tables as CSV rows. */
#include "binding/files.h"
#include "binding/rows.h"
#include "formats/csv/encode.h"

static rb_csv_style read_style(lua_State *L, int index) {
  rb_csv_style style = {.delimiter = ",", .line_end = "\n"};
  if (!lua_istable(L, index)) return style;
  const char *delimiter = rb_field_text(L, index, "delimiter");
  const char *line_end = rb_field_text(L, index, "line_end");
  if (delimiter) style.delimiter = delimiter;
  if (line_end) style.line_end = line_end;
  style.null = rb_field_text(L, index, "null");
  style.spreadsheet = rb_field_flag(L, index, "spreadsheet");
  style.is_header = rb_field_flag(L, index, "is_header");
  return style;
}

/* encode_csv_row(list [, style]) -> a line with its end. `list.n` may give the length. */
static int encode_csv_row(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  rb_csv_style style = read_style(L, 2);
  size_t width = (size_t)rb_field_integer(L, 1, "n");
  if (width == 0) width = lua_rawlen(L, 1);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  rb_value *row = lua_newuserdatauv(L, width * sizeof *row, 0);
  for (size_t column = 0; column < width; column++, lua_pop(L, 1)) {
    lua_rawgeti(L, 1, (lua_Integer)column + 1);
    if (rb_lua_to_value(L, -1, &row[column])) continue;
    rb_fail(&scratch->error, "encoding", "column %zu: CSV cannot hold a %s; turn it into text",
            column + 1, luaL_typename(L, -1));
    return rb_lua_raise(L, &scratch->error);
  }
  rb_csv_append_row(&scratch->buffer, row, width, false, &style);
  return rb_lua_push_scratch_text(L, scratch);
}

/* encode_csv_rows(rows, columns, style) -> text. With `style.complete`, an item may have no field
 * beyond the columns. */
static int encode_csv_rows(lua_State *L) {
  enum { ROWS = 1, COLUMNS, STYLE };
  rb_csv_style style = read_style(L, STYLE);
  bool complete = rb_field_flag(L, STYLE, "complete");
  const rb_lua_rows *rows = rb_lua_take_rows(L, ROWS, &(rb_wish){.names = COLUMNS, .only = true});
  rb_picker *columns = rb_lua_push_picker(L, COLUMNS);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  if (!rb_csv_append_items(&scratch->buffer, rb_lua_items_of(rows), rows->count, columns, complete,
                           &style, &scratch->error)) {
    return rb_lua_raise(L, &scratch->error);
  }
  return rb_lua_push_scratch_text(L, scratch);
}

void rb_lua_add_csv(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"encode_csv_row", encode_csv_row}, {"encode_csv_rows", encode_csv_rows}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}

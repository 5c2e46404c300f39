/* What some rows hold, for a writer that has columns or types to choose. */
#include "binding/rows.h"
#include "rows/decimal.h"

static void raise_to(lua_State *L, const char *name, size_t least) {
  if (rb_field_integer(L, -1, name) < (int64_t)least)
    rb_set_field(L, name, rb_integer((int64_t)least));
}

/* The field's entry is on top. */
static void note(lua_State *L, const rb_value *cell) {
  static const char *const names[] = {"absent", "blank",  "null", "boolean", "integer",
                                      "number", "string", "blob", "decimal", "decimal",
                                      "json",   "other",  "other"};
  static const char utc[] = "+00:00";
  bool is_float = cell->type == RB_DIGITS && rb_float_holds(cell);
  rb_set_field(L, names[is_float ? RB_FLOAT : cell->type], rb_boolean(true));
  if (!rb_is_nil(cell)) rb_set_field(L, "present", rb_boolean(true));
  if (cell->type == RB_TEXT) {
    size_t length = sizeof utc - 1;
    bool is_zoned =
        cell->length > length && !memcmp(cell->bytes + cell->length - length, utc, length);
    rb_set_field(L, is_zoned ? "zoned" : "unzoned", rb_boolean(true));
    raise_to(L, "longest", cell->length - (is_zoned ? length : 0));
  } else if (rb_has_digits(cell)) {
    raise_to(L, "whole_digits", rb_decimal_whole_digits(cell));
    raise_to(L, "places", rb_decimal_places(cell));
  }
}

/* rows:survey([names]) -> a rebatch.FieldSurvey for each field, by name. An item's __index is asked
 * for the names in the list. */
int rb_lua_survey_rows(lua_State *L) {
  enum { ROWS = 1, NAMES, FIELDS };
  lua_settop(L, NAMES);
  bool is_listed = lua_istable(L, NAMES);
  const rb_lua_rows *rows =
      rb_lua_take_rows(L, ROWS, &(rb_wish){.names = is_listed ? NAMES : 0, .only = is_listed});
  lua_newtable(L);
  for (size_t index = 0; index < rows->count; index++) {
    const rb_row *row = &rb_lua_items_of(rows)[index].row;
    for (size_t position = 0; !row->schema->is_whole && position < row->schema->width; position++) {
      rb_lua_push_value(L, &row->schema->columns[position].name);
      if (lua_isnil(L, -1)) lua_pushliteral(L, "(a table)");
      lua_pushvalue(L, -1);
      if (lua_rawget(L, FIELDS) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        lua_rawset(L, FIELDS);
      }
      note(L, &row->cells[position]);
      lua_settop(L, FIELDS);
    }
  }
  return 1;
}

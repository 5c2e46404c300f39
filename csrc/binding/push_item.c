#include "binding/items.h"

#include "binding/run.h"
#include "binding/scope.h"
#include "rows/decimal.h"

static void doubt_digits(lua_State *L, const rb_row *row, size_t position,
                         const rb_record *record) {
  rb_scope *scope = rb_lua_current_scope();
  if (!scope || row->schema->exactness != RB_EXACT_UNSAID || scope->has_doubted_digits) return;
  rb_buffer message = {0};
  rb_buffer_append_text(&message, "a float cannot hold all the digits of ");
  rb_append_shown(&message, &row->cells[position]);
  if (!row->schema->is_whole)
    rb_buffer_format(&message, ", field \"%s\"",
                     rb_cell_text(&row->schema->columns[position].name));
  rb_append_origin(&message, record);
  rb_buffer_append_text(&message,
                        "; give the reader exact = true to get decimals, or exact = false");
  rb_error error = {0};
  scope->has_doubted_digits =
      rb_run_doubt(rb_lua_current_run(), scope->step, "exact", rb_buffer_text(&message), &error);
  rb_buffer_free(&message);
  if (!scope->has_doubted_digits) rb_lua_raise(L, &error);
}

void rb_lua_push_cell(lua_State *L, const rb_row *row, size_t position, const rb_record *record) {
  const rb_value *cell = &row->cells[position];
  if (cell->type == RB_NESTED) {
    if (rb_lua_push_json(L, cell)) doubt_digits(L, row, position, record);
  } else if (cell->type == RB_NULL) {
    rb_lua_push_null(L);
  } else {
    rb_lua_push_value(L, cell);
    if (cell->type == RB_DIGITS && !rb_float_holds(cell)) doubt_digits(L, row, position, record);
  }
}

void rb_lua_push_item(lua_State *L, const rb_row *row, const rb_record *record, int keys,
                      int room) {
  const rb_schema *schema = row->schema;
  if (schema->is_whole) {
    rb_lua_push_cell(L, row, 0, record);
    return;
  }
  bool has_blobs = false;
  lua_createtable(L, 0, (int)schema->width + room);
  for (size_t position = 0; position < schema->width; position++) {
    const rb_value *cell = &row->cells[position];
    if (rb_is_nil(cell)) continue;
    keys ? lua_pushvalue(L, keys + (int)position)
         : rb_lua_push_value(L, &schema->columns[position].name);
    if (cell->type > RB_NULL && cell->type <= RB_TEXT) {
      rb_lua_push_value(L, cell);
    } else {
      rb_lua_push_cell(L, row, position, record);
      has_blobs = has_blobs || cell->type == RB_BLOB;
    }
    lua_rawset(L, -3);
  }
  if (has_blobs) rb_lua_note_blobs(L, row->cells, schema->width);
}

rb_exactness rb_lua_read_exactness(lua_State *L, int options) {
  bool is_said = lua_getfield(L, options, "exact") != LUA_TNIL;
  rb_exactness exactness = !is_said               ? RB_EXACT_UNSAID
                           : lua_toboolean(L, -1) ? RB_EXACT
                                                  : RB_INEXACT;
  lua_pop(L, 1);
  return exactness;
}

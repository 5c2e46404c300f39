/* Items as the spool of a workbook. */
#include "binding/files.h"
#include "binding/rows.h"
#include "formats/xlsx/encode.h"

/* encode_xlsx_rows(rows, columns, { text_kinds, complete, rounds_floats }) -> bytes,
 * has_float_as_text, has_empty_row. The names are those of rb_xlsx_encoder. */
static int encode_xlsx_rows(lua_State *L) {
  enum { ROWS = 1, COLUMNS, OPTIONS };
  rb_xlsx_encoder encoder = {.text_kinds = rb_field_text(L, OPTIONS, "text_kinds"),
                             .complete = rb_field_flag(L, OPTIONS, "complete"),
                             .rounds_floats = rb_field_flag(L, OPTIONS, "rounds_floats")};
  const rb_lua_rows *rows = rb_lua_take_rows(L, ROWS, &(rb_wish){.names = COLUMNS, .only = true});
  encoder.columns = rb_lua_push_picker(L, COLUMNS);
  luaL_argcheck(L, encoder.text_kinds && strlen(encoder.text_kinds) == encoder.columns->count,
                OPTIONS, "a kind for each column expected");
  rb_scratch *scratch = rb_lua_push_scratch(L);
  if (!rb_xlsx_append_items(&scratch->buffer, rb_lua_items_of(rows), rows->count, &encoder,
                            &scratch->error))
    return rb_lua_raise(L, &scratch->error);
  rb_lua_push_scratch_text(L, scratch);
  lua_pushboolean(L, encoder.has_float_as_text);
  lua_pushboolean(L, encoder.has_empty_row);
  return 3;
}

void rb_lua_add_xlsx_rows(lua_State *L) {
  lua_pushcfunction(L, encode_xlsx_rows);
  lua_setfield(L, -2, "encode_xlsx_rows");
}

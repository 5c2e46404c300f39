/* Items as XML elements. */
#include "binding/files.h"
#include "binding/rows.h"
#include "formats/xml/encode.h"

/* encode_xml_rows(rows, columns, tags, attribute_count, element) -> text */
static int encode_xml_rows(lua_State *L) {
  enum { ROWS = 1, COLUMNS, TAGS, ATTRIBUTE_COUNT, ELEMENT };
  size_t attribute_count = (size_t)luaL_checkinteger(L, ATTRIBUTE_COUNT);
  const char *element = luaL_checkstring(L, ELEMENT);
  const rb_lua_rows *rows = rb_lua_take_rows(L, ROWS, &(rb_wish){.names = COLUMNS, .only = true});
  rb_picker *columns = rb_lua_push_picker(L, COLUMNS);
  const rb_picker *tags = rb_lua_push_picker(L, TAGS);
  luaL_argcheck(L, tags->count == columns->count && attribute_count <= tags->count, TAGS,
                "one for each column expected");
  rb_scratch *scratch = rb_lua_push_scratch(L);
  if (!rb_xml_append_items(&scratch->buffer, rb_lua_items_of(rows), rows->count, columns, element,
                           tags->names, attribute_count, &scratch->error))
    return rb_lua_raise(L, &scratch->error);
  return rb_lua_push_scratch_text(L, scratch);
}

void rb_lua_add_xml_rows(lua_State *L) {
  lua_pushcfunction(L, encode_xml_rows);
  lua_setfield(L, -2, "encode_xml_rows");
}

/* rebatch.xml: hands the XML format to the core, which need not link with expat. */
#include "binding/parts.h"
#include "formats/xml/read.h"

/* choose_records(parser, element, allow_empty). The caller keeps `element` alive. */
static int choose_records(lua_State *L) {
  rb_file_reader *reader = rb_lua_check_reader(L, 1, &rb_xml_format);
  luaL_argcheck(L, !reader->parser.state, 1, "its records are chosen");
  if (!rb_xml_choose_records(&reader->parser, luaL_optstring(L, 2, NULL), lua_toboolean(L, 3)))
    luaL_error(L, "not enough memory");
  return 0;
}

__attribute__((visibility("default"))) int luaopen_rebatch_xml(lua_State *L);

int luaopen_rebatch_xml(lua_State *L) {
  rb_lua_new_module(L);
  rb_lua_add_part(L, "xml", &rb_xml_format);
  lua_pushcfunction(L, choose_records);
  lua_setfield(L, -2, "choose_records");
  return 1;
}

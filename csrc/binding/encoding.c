/* Text on its way back to the encoding of the file that it came from. */
#include "binding/files.h"

#include <iconv.h>

/* from_utf8(text, encoding) -> bytes */
static int from_utf8(lua_State *L) {
  enum { MOST_BYTES_PER_BYTE = 8, ROOM_FOR_MARKS = 16 };
  size_t left = 0;
  char *from = (char *)luaL_checklstring(L, 1, &left);
  const char *encoding = luaL_checkstring(L, 2);
  size_t room = left * MOST_BYTES_PER_BYTE + ROOM_FOR_MARKS;
  luaL_Buffer result;
  char *start = luaL_buffinitsize(L, &result, room);
  char *to = start;
  iconv_t converter = iconv_open(encoding, "UTF-8");
  bool opened = (intptr_t)converter != -1;
  bool ok = opened && iconv(converter, &from, &left, &to, &room) != (size_t)-1 &&
            iconv(converter, NULL, NULL, &to, &room) != (size_t)-1;
  rb_error error = {0};
  if (!ok) rb_fail_errno(&error, "cannot convert the text to %s", encoding);
  if (opened) iconv_close(converter);
  if (!ok) return rb_lua_raise(L, &error);
  luaL_pushresultsize(&result, (size_t)(to - start));
  return 1;
}

void rb_lua_add_encoding(lua_State *L) {
  lua_pushcfunction(L, from_utf8);
  lua_setfield(L, -2, "from_utf8");
}

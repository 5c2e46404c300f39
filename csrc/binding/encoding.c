/* Text on its way to a file's encoding. */
#include "base/text.h"
#include "binding/files.h"

#include <errno.h>
#include <iconv.h>

static bool refuse(const char *at, size_t left, const char *encoding, rb_error *error) {
  size_t width = rb_utf8_width(at, left);
  if (!width)
    return rb_fail(error, "encoding", "byte 0x%02X is not UTF-8, so it cannot be written in %s",
                   (unsigned char)*at, encoding);
  return rb_fail(error, "encoding",
                 "%s has no \"%.*s\"; replace it in the processor, or choose another `encoding`",
                 encoding, (int)width, at);
}

/* With no text, it returns the converter to its first state. */
static bool convert(iconv_t converter, char **text, size_t *left, rb_buffer *out) {
  enum { ROOM_FOR_MARKS = 32 };
  while (rb_buffer_reserve(out, *left + ROOM_FOR_MARKS)) {
    char *to = out->data + out->length;
    size_t room = *left + ROOM_FOR_MARKS;
    bool is_done = iconv(converter, text, left, &to, &room) != (size_t)-1;
    out->length = (size_t)(to - out->data);
    if (is_done || errno != E2BIG) return is_done;
  }
  return true;
}

/* from_utf8(text, encoding) -> bytes. A character that it lacks is an error of kind "encoding". */
static int from_utf8(lua_State *L) {
  size_t left = 0;
  char *text = (char *)luaL_checklstring(L, 1, &left);
  const char *encoding = luaL_checkstring(L, 2);
  rb_scratch *scratch = rb_lua_push_scratch(L);
  rb_buffer *out = &scratch->buffer;
  iconv_t converter = iconv_open(encoding, "UTF-8");
  if ((intptr_t)converter == -1) {
    rb_fail_errno(&scratch->error, "cannot convert the text to %s", encoding);
    return rb_lua_raise(L, &scratch->error);
  }
  bool is_whole = convert(converter, &text, &left, out) && convert(converter, NULL, &left, out);
  iconv_close(converter);
  if (is_whole) return rb_lua_push_scratch_text(L, scratch);
  refuse(text, left, encoding, &scratch->error);
  return rb_lua_raise(L, &scratch->error);
}

void rb_lua_add_encoding(lua_State *L) {
  lua_pushcfunction(L, from_utf8);
  lua_setfield(L, -2, "from_utf8");
}

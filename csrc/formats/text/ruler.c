#include "formats/text/ruler.h"

static size_t encoded_width(const rb_ruler *ruler, const char *character, size_t length) {
  char bytes[32];
  char *from = (char *)character;
  char *to = bytes;
  size_t room = sizeof bytes;
  iconv(ruler->encoder, &from, &length, &to, &room);
  return to > bytes ? (size_t)(to - bytes) : ruler->ascii_width;
}

bool rb_ruler_count_bytes(rb_ruler *ruler, const char *encoding, rb_error *error) {
  ruler->unit = RB_UTF8_BYTES;
  if (!encoding) return true;
  ruler->encoder = iconv_open(encoding, "UTF-8");
  if ((intptr_t)ruler->encoder == -1) return rb_fail_errno(error, "cannot measure %s", encoding);
  ruler->unit = RB_ENCODED_BYTES;
  encoded_width(ruler, "0", 1); /* the first may come with a byte order mark */
  ruler->ascii_width = encoded_width(ruler, "0", 1);
  return true;
}

static size_t width_of(const rb_ruler *ruler, const char *character, size_t length) {
  if (ruler->unit != RB_ENCODED_BYTES) return ruler->unit == RB_CHARACTERS ? 1 : length;
  return length == 1 ? ruler->ascii_width : encoded_width(ruler, character, length);
}

void rb_ruler_move(const rb_ruler *ruler, const rb_value *text, size_t units, rb_place *at) {
  rb_place place = units < at->units ? (rb_place){0} : *at;
  while (place.units < units && place.byte < text->length) {
    size_t start = place.byte;
    do place.byte++;
    while (place.byte < text->length && (text->bytes[place.byte] & 0xC0) == 0x80);
    place.units += width_of(ruler, text->bytes + start, place.byte - start);
  }
  *at = place;
}

void rb_ruler_free(rb_ruler *ruler) {
  if (ruler->unit == RB_ENCODED_BYTES) iconv_close(ruler->encoder);
  *ruler = (rb_ruler){0};
}

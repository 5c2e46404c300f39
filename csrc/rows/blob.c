#include "rows/blob.h"

static const char HEX[] = "0123456789abcdef";
static const char BASE64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* False at a letter that is none of `digits`, or if a whole digit is left over. */
static bool unpack(const char *text, size_t length, const char *digits, unsigned width,
                   rb_buffer *out) {
  unsigned bits = 0;
  unsigned held = 0;
  for (size_t at = 0; at < length; at++) {
    bool folds = digits == HEX && text[at] >= 'A' && text[at] <= 'F';
    const char *digit = memchr(digits, folds ? text[at] | 0x20 : text[at], (size_t)1 << width);
    if (!digit) return false;
    bits = (bits << width | (unsigned)(digit - digits)) & 0xFFFF;
    held += width;
    if (held < 8) continue;
    held -= 8;
    rb_buffer_append_byte(out, (char)(bits >> held));
  }
  return held < width;
}

const char *rb_read_blob(const char *text, size_t length, const char *format, rb_buffer *out) {
  if (format && strcmp(format, "base64") == 0) {
    while (length && text[length - 1] == '=') length--;
    return unpack(text, length, BASE64, 6, out) ? NULL : "is not base64";
  }
  size_t mark =
      length >= 2 && text[1] == 'x' && (*text == '\\' || (format && *text == '0')) ? 2 : 0;
  if (format || mark)
    return unpack(text + mark, length - mark, HEX, 4, out) ? NULL : "is not pairs of hex digits";
  rb_buffer_append(out, text, length);
  return NULL;
}

void rb_append_hex(rb_buffer *out, const rb_value *blob) {
  for (size_t index = 0; index < blob->length; index++) {
    unsigned char byte = (unsigned char)blob->bytes[index];
    rb_buffer_append(out, (char[]){HEX[byte >> 4], HEX[byte & 0xF]}, 2);
  }
}

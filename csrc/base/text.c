#include "base/text.h"

size_t rb_utf8_width(const char *bytes, size_t available) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char *at = (const unsigned char *)bytes;
  if (available == 0) return 0;
  if (at[0] < 0x80) return 1;
  if (at[0] < 0xC0 || at[0] > 0xF4) return 0;
  size_t width = 2 + (size_t)(at[0] >= 0xE0) + (size_t)(at[0] >= 0xF0);
  if (width > available) return 0;
  uint32_t code = at[0] & (0x7FU >> width);
  for (size_t i = 1; i < width; i++) {
    if ((at[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3FU);
  }
  bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < smallest[width] || code > 0x10FFFF || surrogate ? 0 : width;
}

static inline bool is_ascii_word(const char *text) {
  uint64_t word = 0;
  memcpy(&word, text, sizeof word);
  return !(word & 0x8080808080808080U);
}

size_t rb_utf8_prefix(const char *text, size_t length) {
  size_t at = 0;
  while (at < length) {
    while (at + 8 <= length && is_ascii_word(text + at)) at += 8;
    if (at + 8 > length && length >= 8 && is_ascii_word(text + length - 8)) return length;
    size_t width = rb_utf8_width(text + at, length - at);
    if (width == 0) break;
    at += width;
  }
  return at;
}

void rb_append_printable(rb_buffer *out, const char *bytes, size_t length, size_t limit) {
  size_t at = 0;
  while (at < length && at < limit) {
    size_t width = bytes[at] ? rb_utf8_width(bytes + at, length - at) : 0;
    if (width) {
      rb_buffer_append(out, bytes + at, width);
      at += width;
    } else {
      rb_buffer_format(out, "\\x%02X", (unsigned char)bytes[at++]);
    }
  }
  if (at < length) rb_buffer_append_text(out, "...");
}

uint64_t rb_hash(const char *bytes, size_t length) {
  uint64_t hash = 0xCBF29CE484222325U;
  for (size_t i = 0; i < length; i++) hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001B3U;
  return hash;
}

#include "streams/encoding.h"

#include "base/text.h"
#include "streams/conversion.h"

#include <string.h>

/* A way of storing Unicode. */
typedef struct form {
  const char *name;
  const char *sample; /* its byte order mark, and then a line feed */
  size_t mark_length;
  size_t width; /* of a code unit */
  size_t low;   /* which byte of a unit holds an ASCII character */
} form;

/* UTF-32 is first, since its little-endian mark starts with that of UTF-16. */
static const form forms[] = {
    {"utf-32le", "\xFF\xFE\0\0\n\0\0\0", 4, 4, 0}, {"utf-32be", "\0\0\xFE\xFF\0\0\0\n", 4, 4, 3},
    {"utf-16le", "\xFF\xFE\n\0", 2, 2, 0},         {"utf-16be", "\xFE\xFF\0\n", 2, 2, 1},
    {"utf-8", "\xEF\xBB\xBF\n", 3, 1, 0},
};

static bool is_control(unsigned char byte) {
  return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
}

/* Whether over one byte in 16 is a control other than NUL or, if `as_utf8`, not UTF-8. */
static bool is_garbled(const char *head, size_t length, bool as_utf8) {
  size_t odd = 0;
  for (size_t at = 0; at < length;) {
    size_t width = as_utf8 ? rb_utf8_width(head + at, length - at) : 1;
    odd += head[at] && (width == 0 || is_control((unsigned char)head[at]));
    at += width ? width : 1;
  }
  return odd * 16 > length;
}

/* Text without a mark shows its form by its ASCII characters, which are padded with NULs. A few
 * NULs are not enough, for narrow text may hold some. */
static bool looks_like(const form *wide, const char *head, size_t length, const char *encoding) {
  size_t ascii = 0;
  size_t padded = 0;
  bool has_line_end = false;
  for (size_t at = 0; at + wide->width <= length; at += wide->width) {
    unsigned char byte = (unsigned char)head[at + wide->low];
    size_t nuls = 0;
    for (size_t i = 0; i < wide->width; i++) nuls += head[at + i] == 0;
    bool is_beyond_unicode = wide->width == 4 && head[at + 3 - wide->low];
    if (nuls == wide->width || is_beyond_unicode) return false;
    padded += nuls > 0;
    if (nuls != wide->width - 1 || byte > '~' || is_control(byte)) continue;
    ascii++;
    has_line_end |= byte == '\n' || byte == '\r';
  }
  if (ascii < 2) return false;
  size_t half = length / wide->width / 2;
  if (has_line_end) return padded > half || is_garbled(head, length, !encoding);
  /* Only a line end tells the two byte orders apart: U+3000 is "0" in the other one. */
  return ascii > half && !memchr(head, '\n', length) && rb_is_line_feed(encoding, "\n", 1);
}

static bool fail(const char *path, const char *evidence, const form *seen, const char *encoding,
                 rb_error *error) {
  return rb_fail_fatal(error, "encoding", "%s %s %s, but is read as %s; set `encoding` to \"%s\"",
                       path, evidence, seen->name, encoding ? encoding : "utf-8", seen->name);
}

bool rb_check_encoding(const char *path, const char *head, size_t length, const char *encoding,
                       rb_error *error) {
  const form *end = forms + RB_COUNT(forms);
  for (const form *seen = forms; seen < end; seen++) {
    if (length < seen->mark_length || memcmp(head, seen->sample, seen->mark_length) != 0) continue;
    return rb_is_line_feed(encoding, seen->sample, seen->mark_length + seen->width) ||
           fail(path, "starts with the byte order mark of", seen, encoding, error);
  }
  if (memchr(head, 0, length)) {
    for (const form *seen = forms; seen->width > 1; seen++) {
      if (!looks_like(seen, head, length, encoding)) continue;
      return rb_is_line_feed(encoding, seen->sample + seen->mark_length, seen->width) ||
             fail(path, "has NULs between its letters, like", seen, encoding, error);
    }
    return true;
  }
  if (!encoding || !memchr(head, '\n', length) || rb_is_line_feed(encoding, "\n", 1) ||
      is_garbled(head, length, true))
    return true;
  return rb_fail_fatal(error, "encoding",
                       "%s has lines of ASCII or UTF-8, but is read as %s; leave `encoding` out, or"
                       " set it to the one the file was saved in",
                       path, encoding);
}

#include "streams/conversion.h"

#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

typedef enum verdict { ONLY_ASCII, LIKE_UTF8, UNLIKE_UTF8 } verdict;

typedef struct conversion {
  rb_stream stream;
  rb_stream *source;
  const char *encoding;
  iconv_t converter;
  verdict verdict; /* on the first block that is not all ASCII */
} conversion;

/* The end of a block may cut a character. */
static verdict judge(const char *bytes, size_t length) {
  enum { LONGEST_STUMP = 3 };
  verdict so_far = ONLY_ASCII;
  for (size_t at = 0, width = 0; at < length; at += width) {
    width = bytes[at] & 0x80 ? rb_utf8_width(bytes + at, length - at) : 1;
    if (width == 0)
      return so_far == LIKE_UTF8 && length - at <= LONGEST_STUMP ? so_far : UNLIKE_UTF8;
    if (width > 1) so_far = LIKE_UTF8;
  }
  return so_far;
}

static bool read_converted(rb_stream *stream, rb_buffer *out, rb_error *error) {
  conversion *self = (conversion *)stream;
  rb_stream *source = self->source;
  for (bool at_end = false;;) {
    size_t left = rb_stream_held(source);
    size_t room = left * 4 + 64;
    if (!rb_buffer_reserve(out, room)) return rb_fail_memory(error);
    char *from = (char *)rb_stream_bytes(source);
    char *to = out->data + out->length;
    size_t result = iconv(self->converter, at_end ? NULL : &from, &left, &to, &room);
    bool is_invalid = result == (size_t)-1 && errno == EILSEQ;
    size_t taken = rb_stream_held(source) - left;
    /* Neither ASCII nor another name for UTF-8 changes the length. */
    if (self->verdict == ONLY_ASCII && out->data + out->length + taken != to)
      self->verdict = judge(rb_stream_bytes(source), taken);
    rb_stream_take(source, taken);
    if (to > out->data + out->length) {
      out->length = (size_t)(to - out->data);
      *to = '\0';
      return true;
    }
    if (is_invalid || (at_end && left))
      return rb_fail_fatal(error, "encoding",
                           "byte 0x%02X starts no character of %s; mend the file, or set `encoding`"
                           " to the one it was saved in",
                           (unsigned char)*rb_stream_bytes(source), self->encoding);
    if (at_end) return true;
    if (!rb_stream_peek(source, left + 1, error)) return false;
    at_end = rb_stream_held(source) == left;
  }
}

static void close_conversion(rb_stream *stream) {
  iconv_close(((conversion *)stream)->converter);
}

rb_stream *rb_conversion_open(rb_stream *source, const char *encoding, rb_error *error) {
  static const rb_stream_methods methods = {.read = read_converted, .close = close_conversion};
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1) {
    rb_fail_fatal(error, "encoding", "%s: unknown `encoding` \"%s\"; `iconv -l` lists them",
                  source->path, encoding);
    return NULL;
  }
  conversion *self = rb_stream_new(sizeof *self, &methods, source->path, error);
  if (self)
    *self = (conversion){self->stream, source, encoding, converter, ONLY_ASCII};
  else
    iconv_close(converter);
  return (rb_stream *)self;
}

bool rb_conversion_garbles_utf8(const rb_stream *stream) {
  return ((const conversion *)stream)->verdict == LIKE_UTF8;
}

bool rb_is_line_feed(const char *encoding, const char *bytes, size_t length) {
  iconv_t converter = iconv_open("UTF-8", encoding ? encoding : "UTF-8");
  if ((intptr_t)converter == -1) return false;
  char text[64] = "";
  char *from = (char *)bytes;
  char *to = text;
  size_t room = sizeof text - 1;
  iconv(converter, &from, &length, &to, &room);
  iconv(converter, NULL, NULL, &to, &room);
  iconv_close(converter);
  const char *start = strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
  return length == 0 && to == start + 1 && *start == '\n';
}

#include "formats/json/json.h"

#include "base/number.h"
#include "base/text.h"

#include <errno.h>
#include <math.h>

/* Checked before parsing, so that no tree is built of a line that will be refused. */
static bool is_too_deep(const char *text, size_t length) {
  if (length <= RB_MAX_JSON_DEPTH) return false;
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < length && depth <= RB_MAX_JSON_DEPTH; i++) {
    char byte = text[i];
    if (byte == '"') in_string = !in_string;
    if (in_string)
      i += byte == '\\';
    else
      depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
  }
  return depth > RB_MAX_JSON_DEPTH;
}

json_t *rb_json_parse(const rb_parser *parser, rb_error *error) {
  const rb_value *line = &parser->raw;
  if (is_too_deep(line->bytes, line->length)) {
    rb_parser_fail(parser, error, "parse",
                   "the JSON is nested more than %d deep, which is the limit", RB_MAX_JSON_DEPTH);
    return NULL;
  }
  json_error_t problem;
  errno = 0;
  json_t *value = json_loadb(line->bytes, line->length,
                             JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
  if (value) return value;
  if (errno == ENOMEM) { /* jansson reports most failed allocations as bad syntax, or not at all */
    rb_fail_memory(error);
    return NULL;
  }
  rb_parser_fail(parser, error, "parse", "column %d: ", problem.column);
  rb_append_printable(&error->message, problem.text, strlen(problem.text), sizeof problem.text);
  rb_buffer_append_text(&error->message, "; each line must hold one whole JSON value");
  return NULL;
}

static inline bool is_plain(unsigned char byte) {
  return byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
}

static void append_escape(rb_buffer *out, char byte) {
  static const char bytes[] = "\"\\\b\f\n\r\t";
  static const char letters[] = "\"\\bfnrt";
  const char *known = byte ? strchr(bytes, byte) : NULL;
  if (known)
    rb_buffer_append(out, (char[]){'\\', letters[known - bytes]}, 2);
  else
    rb_buffer_format(out, "\\u%04x", (unsigned)byte);
}

/* Goes on from the first byte that is not plain. */
static bool finish_string(rb_buffer *out, const char *at, const char *end) {
  const char *run = at;
  while (at < end) {
    unsigned char byte = (unsigned char)*at;
    if (is_plain(byte)) {
      at++;
    } else if (byte >= 0x80) {
      size_t width = rb_utf8_width(at, (size_t)(end - at));
      if (width == 0) return false;
      at += width;
    } else {
      rb_buffer_append(out, run, (size_t)(at - run));
      append_escape(out, *at);
      run = ++at;
    }
  }
  rb_buffer_append(out, run, (size_t)(end - run));
  rb_buffer_append_byte(out, '"');
  return true;
}

static bool append_string(rb_buffer *out, const char *text, size_t length) {
  if (!rb_buffer_reserve(out, length + 2)) return true;
  size_t before = out->length;
  char *copy = out->data + before;
  size_t plain = 0;
  *copy++ = '"';
  for (; plain < length && is_plain((unsigned char)text[plain]); plain++) copy[plain] = text[plain];
  if (plain == length) {
    copy[length] = '"';
    copy[length + 1] = '\0';
    out->length += length + 2;
    return true;
  }
  out->length += 1 + plain;
  if (finish_string(out, text + plain, text + length)) return true;
  rb_buffer_truncate(out, before);
  return false;
}

bool rb_json_append(rb_buffer *out, const rb_value *value) {
  switch (value->type) {
  case RB_TEXT:
  case RB_BLOB:
    return append_string(out, value->bytes, value->length);
  case RB_INTEGER:
    rb_append_integer(out, value->integer);
    return true;
  case RB_FLOAT:
    if (!isfinite(value->number)) return false;
    rb_append_float(out, value->number);
    return true;
  case RB_BOOLEAN:
    rb_buffer_append_text(out, value->integer ? "true" : "false");
    return true;
  default:
    rb_buffer_append_text(out, "null");
    return true;
  }
}

#include "rows/value.h"

#include "base/number.h"
#include "base/text.h"

enum { SHOWN_BYTES = 40 };

int rb_compare_values(const rb_value *a, const rb_value *b) {
  if (a->type != b->type) return a->type < b->type ? -1 : 1;
  if (a->type == RB_FLOAT) return (a->number > b->number) - (a->number < b->number);
  if (rb_is_nothing(a)) return 0;
  if (!rb_has_bytes(a)) return (a->integer > b->integer) - (a->integer < b->integer);
  int order = memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length);
  return order ? order : (a->length > b->length) - (a->length < b->length);
}

void rb_append_shown(rb_buffer *out, const rb_value *value) {
  if (rb_has_bytes(value)) {
    const char *quote = value->type == RB_TEXT || value->type == RB_BLOB ? "\"" : "";
    rb_buffer_append_text(out, quote);
    rb_append_printable(out, value->bytes, value->length, SHOWN_BYTES);
    rb_buffer_append_text(out, quote);
  } else if (value->type == RB_FLOAT) {
    rb_append_float(out, value->number);
  } else if (rb_is_nothing(value)) {
    rb_buffer_append_text(out, "NULL");
  } else if (value->type == RB_BOOLEAN) {
    rb_buffer_append_text(out, value->integer ? "true" : "false");
  } else {
    rb_append_integer(out, value->integer);
  }
}

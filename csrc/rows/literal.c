#include "rows/literal.h"

#include "base/number.h"
#include "base/text.h"
#include "rows/decimal.h"

size_t rb_word_length(const char *text) {
  static const char letters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return *text >= '0' && *text <= '9' ? 0 : strspn(text, letters);
}

static void append_string(rb_buffer *out, const char *bytes, size_t length) {
  rb_buffer_append_byte(out, '"');
  size_t plain = 0;
  for (size_t at = 0; at < length;) {
    unsigned char byte = (unsigned char)bytes[at];
    bool special = byte < ' ' || byte == '"' || byte == '\\' || byte == 0x7F;
    size_t width = special ? 0 : rb_utf8_width(bytes + at, length - at);
    if (width) {
      at += width;
      continue;
    }
    rb_buffer_append(out, bytes + plain, at - plain);
    if (byte == '"' || byte == '\\') {
      rb_buffer_append(out, (char[]){'\\', (char)byte}, 2);
    } else {
      rb_buffer_format(out, "\\x%02X", byte);
    }
    plain = ++at;
  }
  rb_buffer_append(out, bytes + plain, length - plain);
  rb_buffer_append_byte(out, '"');
}

void rb_append_literal(rb_buffer *out, const rb_value *scalar) {
  const rb_value plain = scalar->type == RB_DIGITS ? rb_decimal_to_number(scalar) : *scalar;
  const rb_value *value = &plain;
  switch (value->type) {
  case RB_DECIMAL:
    rb_buffer_append_text(out, "decimal");
    /* fall through */
  case RB_BLOB:
  case RB_TEXT:
    append_string(out, value->bytes, value->length);
    break;
  case RB_INTEGER:
    rb_append_integer(out, value->integer);
    break;
  case RB_FLOAT:
    rb_append_float(out, value->number);
    break;
  case RB_BOOLEAN:
    rb_buffer_append_text(out, value->integer ? "true" : "false");
    break;
  default:
    rb_buffer_append_text(out, "null");
  }
}

void rb_append_key(rb_buffer *out, const rb_value *key, const char *before_word) {
  if (key->type == RB_TEXT && key->length && rb_word_length(key->bytes) == key->length) {
    rb_buffer_append_text(out, before_word);
    rb_buffer_append(out, key->bytes, key->length);
    return;
  }
  rb_buffer_append_byte(out, '[');
  rb_append_literal(out, key);
  rb_buffer_append_byte(out, ']');
}

void rb_append_row_literal(rb_buffer *out, const rb_row *row) {
  if (row->schema->is_whole) {
    rb_append_literal(out, row->cells);
    return;
  }
  size_t start = out->length;
  rb_buffer_append_byte(out, '{');
  for (size_t index = 0; index < row->schema->width; index++) {
    if (rb_is_nil(&row->cells[index])) continue;
    if (out->length > start + 1) rb_buffer_append_byte(out, ',');
    rb_append_key(out, &row->schema->columns[index].name, "");
    rb_buffer_append_byte(out, '=');
    rb_append_literal(out, &row->cells[index]);
  }
  rb_buffer_append_byte(out, '}');
}

/* COPY's two formats. The binary one spares both ends all conversion, but takes only values that
 * are of their column's type already. The text one takes any. */
#include "db/postgres/connection.h"

#include "rows/blob.h"

#include <endian.h>

static void append_escaped(rb_buffer *out, const rb_value *value) {
  size_t plain = 0;
  for (size_t index = 0; index < value->length; index++) {
    unsigned char byte = (unsigned char)value->bytes[index];
    if (byte > '\r' && byte != '\\') continue;
    rb_buffer_append(out, value->bytes + plain, index - plain);
    rb_buffer_format(out, "\\%03o", byte);
    plain = index + 1;
  }
  rb_buffer_append(out, value->bytes + plain, value->length - plain);
}

void rb_pg_append_text_row(rb_buffer *out, const rb_value *row, const Oid *types, size_t width) {
  for (size_t at = 0; at < width; at++) {
    if (rb_is_nothing(&row[at])) {
      rb_buffer_append_text(out, "\\N");
    } else if (!rb_pg_has_bytes(&row[at])) {
      rb_pg_append_scalar(out, &row[at], types[at]);
    } else if (types[at] == RB_PG_BYTEA) {
      rb_buffer_append_text(out, "\\\\x");
      rb_append_hex(out, &row[at]);
    } else {
      append_escaped(out, &row[at]);
    }
    rb_buffer_append_byte(out, at + 1 < width ? '\t' : '\n');
  }
}

static bool is_integer_within(const rb_value *value, int64_t least, int64_t most) {
  return value->type == RB_INTEGER && value->integer >= least && value->integer <= most;
}

bool rb_pg_fits_binary(const rb_value *value, Oid type) {
  bool null = rb_is_nothing(value);
  switch (type) {
  case RB_PG_BOOL:
    return null || value->type == RB_BOOLEAN;
  case RB_PG_INT2:
    return null || is_integer_within(value, INT16_MIN, INT16_MAX);
  case RB_PG_INT4:
    return null || is_integer_within(value, INT32_MIN, INT32_MAX);
  case RB_PG_INT8:
    return null || value->type == RB_INTEGER;
  case RB_PG_FLOAT8:
    return null || value->type == RB_FLOAT || value->type == RB_INTEGER;
  case RB_PG_TEXT:
  case RB_PG_VARCHAR:
  case RB_PG_BYTEA:
    return null || (rb_pg_has_bytes(value) && value->length <= INT32_MAX);
  default:
    return false;
  }
}

/* The low `size` bytes, most significant first. */
static void append_bits(rb_buffer *out, uint64_t bits, size_t size) {
  uint64_t ordered = htobe64(bits);
  rb_buffer_append(out, (const char *)&ordered + sizeof ordered - size, size);
}

static void append_binary_field(rb_buffer *out, const rb_value *value, Oid type) {
  if (rb_is_nothing(value)) {
    append_bits(out, UINT32_MAX, 4);
  } else if (rb_pg_has_bytes(value)) {
    append_bits(out, value->length, 4);
    rb_buffer_append(out, value->bytes, value->length);
  } else {
    bool converts = type == RB_PG_FLOAT8 && value->type == RB_INTEGER;
    rb_value exact = converts ? rb_float((double)value->integer) : *value;
    size_t size = type == RB_PG_BOOL ? 1 : type == RB_PG_INT2 ? 2 : type == RB_PG_INT4 ? 4 : 8;
    append_bits(out, size, 4);
    append_bits(out, (uint64_t)exact.integer, size); /* a float's bits are there too */
  }
}

void rb_pg_append_binary_row(rb_buffer *out, const rb_value *row, const Oid *types, size_t width) {
  append_bits(out, width, 2);
  for (size_t at = 0; at < width; at++) append_binary_field(out, &row[at], types[at]);
}

void rb_pg_append_binary_header(rb_buffer *out) {
  static const char signature[] = "PGCOPY\n\377\r\n"; /* with its NUL */
  rb_buffer_append(out, signature, sizeof signature);
  append_bits(out, 0, 8); /* no flags and no extension */
}

void rb_pg_append_binary_trailer(rb_buffer *out) {
  append_bits(out, UINT16_MAX, 2);
}

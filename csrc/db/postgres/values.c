/* Values to and from the text that the server reads and writes. */
#include "db/postgres/connection.h"

#include "base/number.h"
#include "rows/decimal.h"

#include <math.h>
#include <stdlib.h>

Oid rb_pg_natural_type(const rb_value *value) {
  switch (value->type) {
  case RB_BOOLEAN:
    return RB_PG_BOOL;
  case RB_INTEGER:
    return RB_PG_INT8;
  case RB_FLOAT:
    return RB_PG_FLOAT8;
  case RB_DECIMAL:
  case RB_DIGITS:
    return RB_PG_NUMERIC;
  case RB_BLOB:
    return RB_PG_BYTEA;
  default:
    return RB_PG_UNKNOWN; /* as a quoted literal is: it may be a date, or bytes */
  }
}

bool rb_pg_is_integer_type(Oid type) {
  return type == RB_PG_INT8 || type == RB_PG_INT4 || type == RB_PG_INT2 || type == RB_PG_OID;
}

static bool is_float_type(Oid type) {
  return type == RB_PG_FLOAT8 || type == RB_PG_FLOAT4;
}

void rb_pg_append_scalar(rb_buffer *out, const rb_value *value, Oid type) {
  bool numeric = rb_pg_is_integer_type(type) || is_float_type(type) || type == RB_PG_NUMERIC;
  if (value->type == RB_BOOLEAN && !numeric) {
    rb_buffer_append_text(out, value->integer ? "true" : "false");
  } else if (rb_has_digits(value)) {
    size_t length = rb_pg_is_integer_type(type) ? rb_decimal_trim(value).length : value->length;
    rb_buffer_append(out, value->bytes, length);
  } else if (value->type != RB_FLOAT) {
    rb_append_integer(out, value->integer);
  } else if (rb_pg_is_integer_type(type) && value->number >= -0x1p63 && value->number < 0x1p63 &&
             value->number == trunc(value->number)) {
    rb_append_integer(out, (int64_t)value->number);
  } else {
    rb_append_float(out, value->number);
  }
}

/* Lays the arguments end to end in `bytes`, each with a NUL after it, and notes their lengths. */
static bool encode(const rb_pg_prepared *prepared, const rb_value *arguments, rb_buffer *bytes,
                   int *lengths, rb_error *error) {
  enum { LONGEST_VALUE = 1000 * 1000 * 1000 };
  for (size_t index = 0; index < prepared->width; index++) {
    const rb_value *value = &arguments[index];
    size_t start = bytes->length;
    if (rb_pg_has_bytes(value)) {
      if (value->length > LONGEST_VALUE) {
        return rb_fail(error, "constraint",
                       "argument %zu is longer than PostgreSQL's limit of 1 GB", index + 1);
      }
      if (prepared->types[index] != RB_PG_BYTEA && memchr(value->bytes, '\0', value->length)) {
        return rb_fail(error, "constraint",
                       "argument %zu holds a NUL byte, which PostgreSQL takes only as bytea",
                       index + 1);
      }
      rb_buffer_append(bytes, value->bytes, value->length);
    } else if (!rb_is_nothing(value)) {
      rb_pg_append_scalar(bytes, value, prepared->types[index]);
    }
    lengths[index] = (int)(bytes->length - start);
    rb_buffer_append_byte(bytes, '\0');
  }
  return rb_check_buffer(bytes, error);
}

bool rb_pg_send(rb_pg *pg, const rb_pg_prepared *prepared, const rb_value *arguments,
                rb_error *error) {
  size_t width = prepared->width;
  const char **starts = calloc(width + 1, sizeof *starts + 2 * sizeof(int));
  if (!starts) return rb_fail_memory(error);
  int *lengths = (int *)(starts + width);
  int *binary = lengths + width;
  rb_buffer bytes = {0};
  bool ok = encode(prepared, arguments, &bytes, lengths, error);
  for (size_t index = 0, offset = 0; ok && index < width; offset += (size_t)lengths[index++] + 1) {
    starts[index] = rb_is_nothing(&arguments[index]) ? NULL : bytes.data + offset;
    binary[index] = prepared->types[index] == RB_PG_BYTEA;
  }
  if (ok) {
    int sent = prepared->name[0] ? PQsendQueryPrepared(pg->session, prepared->name, (int)width,
                                                       starts, lengths, binary, 0)
                                 : PQsendQueryParams(pg->session, prepared->sql, (int)width,
                                                     prepared->types, starts, lengths, binary, 0);
    ok = sent || rb_pg_fail(pg, NULL, NULL, error);
  }
  rb_buffer_free(&bytes);
  free(starts);
  return ok;
}

static void read_type(Oid type, int modifier, rb_column *column) {
  enum { MODIFIER_OFFSET = 4 };
  if (rb_pg_is_integer_type(type)) column->type = RB_COLUMN_INTEGER;
  if (is_float_type(type)) column->type = RB_COLUMN_NUMBER;
  if (type == RB_PG_TEXT || type == RB_PG_VARCHAR) column->type = RB_COLUMN_STRING;
  if (type == RB_PG_BOOL) column->type = RB_COLUMN_BOOLEAN;
  if (type == RB_PG_BYTEA) column->type = RB_COLUMN_BLOB;
  if (type == RB_PG_DATE) column->type = RB_COLUMN_DATE;
  if (type == RB_PG_JSON || type == RB_PG_JSONB) column->type = RB_COLUMN_JSON;
  if (type == RB_PG_TIMESTAMP || type == RB_PG_TIMESTAMPTZ) column->type = RB_COLUMN_TIMESTAMP;
  column->verbatim = type == RB_PG_JSON;
  column->zoned = type == RB_PG_TIMESTAMPTZ;
  if (type != RB_PG_NUMERIC) return;
  column->type = RB_COLUMN_DECIMAL;
  /* A negative scale shows as a large one here, and then the bounds are left unsaid. */
  int size = modifier - MODIFIER_OFFSET;
  if (size < 0 || (size & 0xFFFF) > size >> 16) return;
  column->precision = size >> 16;
  column->scale = size & 0xFFFF;
}

static bool read_cell(const PGresult *result, int row, int column, rb_rows *rows, rb_value *cell,
                      rb_error *error) {
  const char *text = PQgetvalue(result, row, column);
  Oid type = PQftype(result, column);
  unsigned char *bytes = NULL;
  if (PQgetisnull(result, row, column)) {
    *cell = rb_null();
  } else if (rb_pg_is_integer_type(type)) {
    *cell = rb_integer(strtoll(text, NULL, 10));
  } else if (type == RB_PG_NUMERIC && !strpbrk(text, "NI")) { /* neither NaN nor Infinity */
    *cell = rb_bytes(RB_DIGITS, text, strlen(text));
  } else if (is_float_type(type) || type == RB_PG_NUMERIC) {
    *cell = rb_float(rb_parse_float(text, NULL));
  } else if (type == RB_PG_BOOL) {
    *cell = rb_boolean(*text == 't');
  } else if (type == RB_PG_BYTEA) {
    bytes = PQunescapeBytea((const unsigned char *)text, &cell->length);
    if (!bytes) return rb_fail_memory(error);
    cell->type = RB_BLOB;
    cell->bytes = (const char *)bytes;
  } else {
    *cell = rb_text(text);
  }
  bool ok = rb_rows_own(rows, cell, error);
  PQfreemem(bytes);
  return ok;
}

bool rb_pg_read_rows(const PGresult *result, rb_rows *rows, rb_error *error) {
  int width = PQnfields(result);
  rb_rows_clear(rows);
  rows->width = (size_t)width;
  for (int column = 0; column < width; column++) {
    if (!rb_rows_name_column(rows, (size_t)column, PQfname(result, column), error)) return false;
    read_type(PQftype(result, column), PQfmod(result, column), &rows->columns[column]);
  }
  for (int row = 0; row < PQntuples(result); row++) {
    rb_value *cells = rb_rows_add(rows, error);
    if (!cells) return false;
    for (int column = 0; column < width; column++) {
      if (!read_cell(result, row, column, rows, &cells[column], error)) return false;
    }
  }
  return true;
}

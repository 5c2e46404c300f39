/* Values to and from the text that the server reads and writes. */
#include "db/postgres/connection.h"

#include "base/number.h"

#include <errno.h>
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
  case RB_BLOB:
    return RB_PG_BYTEA;
  default:
    return RB_PG_UNKNOWN; /* as a quoted literal is: it may be a date, or bytes */
  }
}

static bool is_integer_type(Oid type) {
  return type == RB_PG_INT8 || type == RB_PG_INT4 || type == RB_PG_INT2 || type == RB_PG_OID;
}

static bool is_float_type(Oid type) {
  return type == RB_PG_FLOAT8 || type == RB_PG_FLOAT4;
}

static void append_integer(rb_buffer *out, int64_t integer) {
  char text[RB_INTEGER_TEXT_SIZE];
  rb_buffer_append(out, text, rb_format_integer(integer, text));
}

void rb_pg_append_scalar(rb_buffer *out, const rb_value *value, Oid type) {
  bool numeric = is_integer_type(type) || is_float_type(type) || type == RB_PG_NUMERIC;
  if (value->type == RB_BOOLEAN && !numeric) {
    rb_buffer_append_text(out, value->integer ? "true" : "false");
  } else if (value->type != RB_FLOAT) {
    append_integer(out, value->integer);
  } else if (is_integer_type(type) && value->number >= -0x1p63 && value->number < 0x1p63 &&
             value->number == trunc(value->number)) {
    append_integer(out, (int64_t)value->number);
  } else {
    char text[RB_FLOAT_TEXT_SIZE];
    rb_buffer_append(out, text, rb_format_float(value->number, text));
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
    } else if (!rb_pg_is_null(value)) {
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
    starts[index] = rb_pg_is_null(&arguments[index]) ? NULL : bytes.data + offset;
    binary[index] = prepared->types[index] == RB_PG_BYTEA;
  }
  ok = ok &&
       (PQsendQueryPrepared(pg->session, prepared->name, (int)width, starts, lengths, binary, 0) ||
        rb_pg_fail(pg, NULL, NULL, error));
  rb_buffer_free(&bytes);
  free(starts);
  return ok;
}

static rb_value read_numeric(const char *text) {
  char *end = NULL;
  errno = 0;
  int64_t whole = strtoll(text, &end, 10);
  if (*end == '.') end += 1 + strspn(end + 1, "0");
  return errno == 0 && *end == '\0' ? rb_integer(whole) : rb_float(rb_parse_float(text, NULL));
}

static bool read_cell(const PGresult *result, int row, int column, rb_rows *rows, rb_value *cell,
                      rb_error *error) {
  const char *text = PQgetvalue(result, row, column);
  Oid type = PQftype(result, column);
  unsigned char *bytes = NULL;
  if (PQgetisnull(result, row, column)) {
    *cell = rb_null();
  } else if (is_integer_type(type) || type == RB_PG_NUMERIC) {
    *cell = read_numeric(text);
  } else if (is_float_type(type)) {
    *cell = rb_float(rb_parse_float(text, NULL));
  } else if (type == RB_PG_BOOL) {
    *cell = (rb_value){.type = RB_BOOLEAN, .integer = *text == 't'};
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

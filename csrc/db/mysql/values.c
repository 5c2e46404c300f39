/* Values to and from the server's binary protocol. */
#include "db/mysql/connection.h"

#include "rows/decimal.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BINARY_CHARSET = 63, MOST_DIGITS = 65, MOST_PLACES = 30, UNSIGNED_DIGITS = 20 };
enum { BYTES_AROUND_VALUE = 16, BYTES_AROUND_REQUEST = 256, LONGEST_SCALAR = 64 };

/* The server would round a longer decimal, or clamp it, before any column saw it. */
static bool fits_decimal(const rb_value *value) {
  size_t places = rb_decimal_places(value);
  return places <= MOST_PLACES && rb_decimal_whole_digits(value) + places <= MOST_DIGITS;
}

bool rb_my_bind(const rb_value *value, MYSQL_BIND *bind, rb_error *error) {
  if (rb_is_nothing(value)) {
    bind->buffer_type = MYSQL_TYPE_NULL;
  } else if (rb_has_bytes(value)) {
    bind->buffer_type = value->type == RB_BLOB                        ? MYSQL_TYPE_LONG_BLOB
                        : rb_has_digits(value) && fits_decimal(value) ? MYSQL_TYPE_NEWDECIMAL
                                                                      : MYSQL_TYPE_STRING;
    bind->buffer = (void *)(value->length ? value->bytes : "");
    bind->buffer_length = value->length;
    bind->length = &bind->buffer_length;
  } else {
    bind->buffer_type = value->type == RB_FLOAT ? MYSQL_TYPE_DOUBLE : MYSQL_TYPE_LONGLONG;
    bind->buffer = (void *)&value->integer;
  }
  return value->type != RB_FLOAT || isfinite(value->number) ||
         rb_fail(error, "constraint", "MySQL has no NaN and no infinity");
}

bool rb_my_is_utc(const rb_value *value) {
  size_t offset = strlen(RB_MY_UTC);
  return value->type == RB_TEXT && value->length > offset &&
         memcmp(value->bytes + value->length - offset, RB_MY_UTC, offset) == 0;
}

size_t rb_my_size_of(const rb_value *values, size_t count) {
  size_t size = count * BYTES_AROUND_VALUE;
  for (size_t index = 0; index < count; index++)
    size += rb_has_bytes(&values[index]) ? values[index].length : 0;
  return size;
}

bool rb_my_check_size(const rb_my *my, const rb_value *values, size_t count, rb_error *error) {
  size_t size = rb_my_size_of(values, count) + BYTES_AROUND_REQUEST;
  return size <= my->largest_packet ||
         rb_fail(
             error, "constraint",
             "the values take %zu bytes, and the server's max_allowed_packet is %zu; raise that",
             size, my->largest_packet);
}

static bool is_json(const MYSQL_FIELD *field) {
  MARIADB_CONST_STRING format = {0};
  mariadb_field_attr(&format, field, MARIADB_FIELD_ATTR_FORMAT_NAME);
  return field->type == MYSQL_TYPE_JSON ||
         (format.length == strlen("json") && memcmp(format.str, "json", format.length) == 0);
}

static void describe_integer(bool may_overflow, rb_column *column) {
  column->type = may_overflow ? RB_COLUMN_DECIMAL : RB_COLUMN_INTEGER;
  column->precision = may_overflow ? UNSIGNED_DIGITS : 0;
}

static void describe(const MYSQL_FIELD *field, rb_column *column) {
  bool is_unsigned = field->flags & UNSIGNED_FLAG;
  switch (field->type) {
  case MYSQL_TYPE_TINY:
  case MYSQL_TYPE_SHORT:
  case MYSQL_TYPE_INT24:
  case MYSQL_TYPE_LONG:
  case MYSQL_TYPE_YEAR:
  case MYSQL_TYPE_LONGLONG:
    describe_integer(field->type == MYSQL_TYPE_LONGLONG && is_unsigned, column);
    break;
  case MYSQL_TYPE_BIT:
    describe_integer(field->length >= 64, column);
    break;
  case MYSQL_TYPE_FLOAT:
  case MYSQL_TYPE_DOUBLE:
    column->type = RB_COLUMN_NUMBER;
    break;
  case MYSQL_TYPE_DECIMAL:
  case MYSQL_TYPE_NEWDECIMAL: /* its length counts the point and the sign */
    column->type = RB_COLUMN_DECIMAL;
    column->precision = (int)field->length - (field->decimals > 0) - !is_unsigned;
    column->scale = (int)field->decimals;
    break;
  case MYSQL_TYPE_DATE:
  case MYSQL_TYPE_DATETIME:
  case MYSQL_TYPE_TIMESTAMP:
    column->type = field->type == MYSQL_TYPE_DATE ? RB_COLUMN_DATE : RB_COLUMN_TIMESTAMP;
    column->zoned = field->type == MYSQL_TYPE_TIMESTAMP;
    column->has_void_dates = true;
    break;
  case MYSQL_TYPE_NULL:
    break;
  default:
    column->type = is_json(field) ? RB_COLUMN_JSON
                   : field->charsetnr == BINARY_CHARSET && field->type != MYSQL_TYPE_TIME
                       ? RB_COLUMN_BLOB
                       : RB_COLUMN_STRING;
    column->verbatim = column->type == RB_COLUMN_JSON && field->type != MYSQL_TYPE_JSON;
    column->is_ordinal = field->flags & (ENUM_FLAG | SET_FLAG);
  }
}

static bool receive(const MYSQL_FIELD *field, const rb_column *column, MYSQL_BIND *bind,
                    rb_arena *arena, rb_error *error) {
  bool is_integer = field->type == MYSQL_TYPE_LONGLONG ||
                    (column->type == RB_COLUMN_INTEGER && field->type != MYSQL_TYPE_BIT);
  bind->buffer_type = is_integer                         ? MYSQL_TYPE_LONGLONG
                      : column->type == RB_COLUMN_NUMBER ? field->type
                                                         : MYSQL_TYPE_STRING;
  bind->is_unsigned = (my_bool)((field->flags & UNSIGNED_FLAG) != 0);
  bind->buffer_length = field->max_length + LONGEST_SCALAR;
  bind->buffer = rb_arena_take(arena, bind->buffer_length + strlen(RB_MY_UTC));
  bind->length = &bind->length_value;
  bind->is_null = &bind->is_null_value;
  return bind->buffer || rb_fail_memory(error);
}

/* A FLOAT that was given 0.1 gives 0.1, and not the noise that follows its last bit. */
static double widen(float number) {
  char text[LONGEST_SCALAR];
  for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, (double)number);
    if (strtof(text, NULL) == number) break;
  }
  return strtod(text, NULL);
}

static rb_value from_unsigned(uint64_t number, char *text) {
  if (number <= INT64_MAX) return rb_integer((int64_t)number);
  return rb_bytes(RB_DIGITS, text, (size_t)snprintf(text, LONGEST_SCALAR, "%" PRIu64, number));
}

static rb_value from_bytes(const MYSQL_FIELD *field, const rb_column *column, char *text,
                           size_t length) {
  if (field->type == MYSQL_TYPE_BIT) {
    uint64_t bits = 0;
    for (size_t index = 0; index < length; index++) bits = bits << 8 | (unsigned char)text[index];
    return from_unsigned(bits, text);
  }
  if (column->type == RB_COLUMN_DECIMAL) { /* ZEROFILL pads it */
    for (; length > 1 && text[0] == '0' && text[1] != '.'; length--) text++;
    return rb_bytes(RB_DIGITS, text, length);
  }
  if (column->zoned && text[0] != '0') {
    memcpy(text + length, RB_MY_UTC, sizeof RB_MY_UTC);
    length += strlen(RB_MY_UTC);
  }
  return rb_bytes(column->type == RB_COLUMN_BLOB ? RB_BLOB : RB_TEXT, text, length);
}

static rb_value cell_of(const MYSQL_FIELD *field, const rb_column *column, const MYSQL_BIND *bind) {
  if (bind->is_null_value) return rb_null();
  switch (bind->buffer_type) {
  case MYSQL_TYPE_LONGLONG:
    return bind->is_unsigned ? from_unsigned(*(uint64_t *)bind->buffer, bind->buffer)
                             : rb_integer(*(int64_t *)bind->buffer);
  case MYSQL_TYPE_FLOAT:
    return rb_float(widen(*(float *)bind->buffer));
  case MYSQL_TYPE_DOUBLE:
    return rb_float(*(double *)bind->buffer);
  default:
    return from_bytes(field, column, bind->buffer, bind->length_value);
  }
}

static bool fetch_all(MYSQL_STMT *statement, const MYSQL_FIELD *fields, MYSQL_BIND *binds,
                      rb_rows *rows, rb_error *error) {
  int status = mysql_stmt_bind_result(statement, binds) != 0;
  while (status == 0 && (status = mysql_stmt_fetch(statement)) == 0) {
    rb_value *cells = rb_rows_add(rows, error);
    if (!cells) return false;
    for (size_t index = 0; index < rows->width; index++) {
      cells[index] = cell_of(&fields[index], &rows->columns[index], &binds[index]);
      if (!rb_rows_own(rows, &cells[index], error)) return false;
    }
  }
  return status == MYSQL_NO_DATA ||
         rb_fail_fatal(error, "db", "cannot read a row of the result whole: %s",
                       mysql_stmt_error(statement));
}

bool rb_my_read_rows(MYSQL_STMT *statement, rb_rows *rows, rb_error *error) {
  const MYSQL_FIELD *fields = mariadb_stmt_fetch_fields(statement);
  rb_rows_clear(rows);
  rows->width = mysql_stmt_field_count(statement);
  MYSQL_BIND *binds = calloc(rows->width, sizeof *binds);
  if (!binds) return rb_fail_memory(error);
  rb_arena buffers = {0};
  bool ok = true;
  for (size_t index = 0; ok && index < rows->width; index++) {
    ok = rb_rows_name_column(rows, index, fields[index].name, error);
    if (ok) describe(&fields[index], &rows->columns[index]);
    ok = ok && receive(&fields[index], &rows->columns[index], &binds[index], &buffers, error);
  }
  ok = ok && fetch_all(statement, fields, binds, rows, error);
  rb_arena_free(&buffers);
  free(binds);
  return ok;
}

/* What a table would do to rows without a word, even in strict mode. */
#include "db/mysql/connection.h"

#include "base/number.h"
#include "rows/decimal.h"
#include "rows/numeral.h"
#include "rows/time.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

enum { COLUMN_NAME, COLUMN_TYPE, COLUMN_IS_NULLABLE };
enum { OTHER, INTEGER, YEAR, BITS, TEXT, CHOICE, JSON, TIME, REQUIRED_TIMESTAMP, SPAN };

static bool ends_with(const char *text, size_t length, const char *end) {
  return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

static int kind_of(const rb_value *row) {
  static const struct {
    const char *end;
    int kind;
  } kinds[] = {{"point", OTHER}, {"int", INTEGER}, {"year", YEAR},   {"bit", BITS},
               {"char", TEXT},   {"text", TEXT},   {"binary", TEXT}, {"blob", TEXT},
               {"json", JSON},   {"enum", CHOICE}, {"set", CHOICE},  {"datetime", TIME},
               {"date", TIME},   {"time", SPAN}};
  const char *type = row[COLUMN_TYPE].bytes;
  size_t length = strcspn(type, "( ");
  if (ends_with(type, length, "timestamp"))
    return strcmp(row[COLUMN_IS_NULLABLE].bytes, "NO") == 0 ? REQUIRED_TIMESTAMP : TIME;
  for (size_t index = 0; index < RB_COUNT(kinds); index++) {
    if (ends_with(type, length, kinds[index].end)) return kinds[index].kind;
  }
  return OTHER;
}

bool rb_my_study_table(rb_my *my, const rb_insert *insert, rb_buffer *notes, rb_error *error) {
  rb_rows rows = {0};
  rb_buffer sql = {0};
  rb_buffer_format(&sql, "SHOW COLUMNS FROM %s", insert->table);
  bool ok = rb_check_buffer(&sql, error) && rb_my_ask(my, &rows, sql.data, NULL, 0, error);
  for (size_t column = 0; ok && column < insert->width; column++) {
    const rb_value *found = NULL;
    for (size_t index = 0; index < rows.count; index++) {
      const rb_value *row = rb_rows_at(&rows, index);
      if (strcasecmp(row[COLUMN_NAME].bytes, insert->columns[column].name) == 0) found = row;
    }
    rb_buffer_append_byte(notes, (char)(found ? kind_of(found) : OTHER));
    rb_buffer_append_text(notes, found ? found[COLUMN_TYPE].bytes : "");
    rb_buffer_append_byte(notes, '\0');
  }
  rb_buffer_free(&sql);
  rb_rows_free(&rows);
  return ok && rb_check_buffer(notes, error);
}

rb_my_column rb_my_next_column(const char **notes, const char *name) {
  const rb_my_column column = {name, *notes + 1, (unsigned char)**notes};
  *notes = column.type + strlen(column.type) + 1;
  return column;
}

static rb_value without_spaces(rb_value text) {
  while (text.length && isspace((unsigned char)text.bytes[text.length - 1])) text.length--;
  while (text.length && isspace((unsigned char)*text.bytes)) text.bytes++, text.length--;
  return text;
}

static bool spell_whole_number(const rb_value *value, rb_buffer *out) {
  if (value->type == RB_FLOAT) {
    rb_buffer_format(out, "%.0f", value->number);
    return isfinite(value->number) && value->number == trunc(value->number);
  }
  if (!rb_has_bytes(value)) {
    rb_append_integer(out, value->integer);
    return true;
  }
  const rb_value text = without_spaces(*value);
  if (rb_read_decimal(text.bytes, text.length, RB_PLAIN_NOTATION, out) || out->failed) return false;
  rb_value number = rb_bytes_of(RB_DECIMAL, out);
  number = rb_decimal_trim(&number);
  rb_buffer_truncate(out, number.length);
  return !rb_decimal_places(&number);
}

static const char *respell_integer(int kind, const rb_value *value, rb_buffer *out) {
  if (!spell_whole_number(value, out)) return "is no whole number";
  const char *digits = rb_buffer_text(out);
  if (kind == BITS && *digits == '-') return "is negative";
  return kind == YEAR && out->length <= 2 && *digits != '0' ? "lacks its century" : NULL;
}

/* The server takes far more for a date than is safe, such as 01-02-03. */
static const char *respell_time(const rb_value *value, rb_buffer *out) {
  const rb_time_rule plain = {0};
  if (value->type != RB_TEXT) return "is no date or time";
  if (!rb_read_date(value->bytes, value->length, &plain, out)) return NULL;
  rb_buffer_clear(out);
  const char *problem = rb_read_timestamp(value->bytes, value->length, &plain, out);
  rb_buffer_truncate(out, strcspn(rb_buffer_text(out), "+"));
  return problem ? "is no day or time in the form 2026-03-04 10:00:00" : NULL;
}

/* The server reads 1030 as ten minutes and a half, and drops a day that comes before the time. */
static bool is_span(const rb_value *value) {
  if (value->type != RB_TEXT || !memchr(value->bytes, ':', value->length)) return false;
  return !memchr(value->bytes + 1, '-', value->length - 1) &&
         !memchr(value->bytes, 'T', value->length);
}

/* A number that is not among the choices would pick one by its place. */
static bool picks_by_place(const char *type, rb_value text) {
  text = without_spaces(text);
  int64_t number = 0;
  if (rb_read_integer(text.bytes, text.length, RB_PLAIN_NOTATION, &number)) return false;
  for (const char *at = strchr(type, '\''); at; at = strchr(at + 1, '\'')) {
    if (strncmp(at + 1, text.bytes, text.length) == 0 && at[1 + text.length] == '\'') return false;
  }
  return true;
}

/* MySQL's JSON keeps a number as an integer of 64 bits, or else as a float. */
static bool rounds_in_json(const char *text, size_t length) {
  rb_buffer digits = {0};
  bool rounds = false;
  if (!rb_read_decimal(text, length, RB_PLAIN_NOTATION, &digits) && !digits.failed) {
    const rb_value number = rb_bytes_of(RB_DECIMAL, &digits);
    rounds = !rb_float_holds(&number) &&
             (rb_decimal_places(&number) || rb_decimal_to_number(&number).type != RB_INTEGER);
  }
  rb_buffer_free(&digits);
  return rounds;
}

static bool has_number_that_rounds(const rb_value *json) {
  bool is_quoted = false;
  for (size_t at = 0, start = 0; at <= json->length; at++) {
    char byte = (char)(at < json->length ? json->bytes[at] : ' ');
    if (!is_quoted && byte && strchr("0123456789+-.eE", byte)) continue;
    if (at - start > RB_FLOAT_DIGITS && rounds_in_json(json->bytes + start, at - start))
      return true;
    is_quoted ^= byte == '"';
    at += byte == '\\';
    start = at + 1;
  }
  return false;
}

/* Leaves `text` empty if the value goes as it is. A number is spelled here, or the server would
 * round it to the width of a text column. */
static const char *respell(const rb_my_column *column, const rb_value *value, rb_buffer *text) {
  switch (column->kind) {
  case INTEGER:
  case YEAR:
  case BITS:
    return respell_integer(column->kind, value, text);
  case REQUIRED_TIMESTAMP: /* MariaDB would store the present time for a NULL */
  case TIME:
    return respell_time(value, text);
  case SPAN:
    return is_span(value) ? NULL : "is no time in the form 10:00:00";
  default:
    break;
  }
  if (value->type == RB_FLOAT) {
    rb_append_float(text, value->number);
  } else if (rb_has_digits(value)) {
    rb_buffer_append(text, value->bytes, value->length);
  } else if (!rb_has_bytes(value)) {
    rb_append_integer(text, value->integer);
  }
  const rb_value spelled = text->length ? rb_text_of(text) : *value;
  if (text->failed) return NULL;
  if (column->kind == CHOICE && picks_by_place(column->type, spelled))
    return "is none of its choices";
  return column->kind == JSON && has_number_that_rounds(&spelled)
             ? "has a number that MySQL's JSON would round; make the column LONGTEXT"
             : NULL;
}

static bool goes_as_it_is(int kind, const rb_value *value) {
  if (rb_is_nothing(value)) return kind != REQUIRED_TIMESTAMP;
  return kind == OTHER || (kind == INTEGER && value->type <= RB_INTEGER) ||
         (kind == BITS && value->type == RB_BLOB) ||
         (kind == TEXT && rb_has_bytes(value) && !rb_has_digits(value));
}

bool rb_my_adapt(const rb_my_column *column, rb_value *value, rb_arena *arena, rb_error *error) {
  const int kind = column->kind;
  if (goes_as_it_is(kind, value)) return true;
  rb_buffer text = {0};
  const char *problem = respell(column, value, &text);
  if (problem) {
    rb_fail(error, "constraint", "the column \"%s\" cannot hold ", column->name);
    rb_append_shown(&error->message, value);
    rb_buffer_format(&error->message, ", which %s", problem);
  } else if (text.length) {
    *value =
        rb_bytes_of(kind == INTEGER || kind == YEAR || kind == BITS ? RB_DIGITS : RB_TEXT, &text);
  }
  bool ok =
      !problem && rb_check_buffer(&text, error) && (!text.length || rb_own(arena, value, error));
  rb_buffer_free(&text);
  return ok;
}

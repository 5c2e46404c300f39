/* What a table would do to rows without a word, even in strict mode. */
#include "db/mysql/connection.h"

#include "base/number.h"
#include "rows/decimal.h"
#include "rows/numeral.h"
#include "rows/time.h"

#include <math.h>
#include <strings.h>

enum { COLUMN_NAME, COLUMN_TYPE };

static bool ends_with(const char *text, size_t length, const char *end) {
  return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

static rb_my_kind kind_of(const char *type) {
  static const struct {
    const char *end;
    rb_my_kind kind;
  } kinds[] = {{"point", RB_MY_OTHER}, {"int", RB_MY_INTEGER},   {"year", RB_MY_INTEGER},
               {"char", RB_MY_TEXT},   {"text", RB_MY_TEXT},     {"json", RB_MY_TEXT},
               {"enum", RB_MY_TEXT},   {"set", RB_MY_TEXT},      {"datetime", RB_MY_TIME},
               {"date", RB_MY_TIME},   {"timestamp", RB_MY_TIME}};
  for (size_t index = 0; index < RB_COUNT(kinds); index++) {
    if (ends_with(type, strcspn(type, "( "), kinds[index].end)) return kinds[index].kind;
  }
  return RB_MY_OTHER;
}

bool rb_my_study_table(rb_my *my, const rb_insert *insert, rb_buffer *kinds, rb_error *error) {
  rb_rows rows = {0};
  rb_buffer sql = {0};
  rb_buffer_format(&sql, "SHOW COLUMNS FROM %s", insert->table);
  bool ok = rb_check_buffer(&sql, error) && rb_my_ask(my, &rows, sql.data, NULL, 0, error);
  for (size_t column = 0; ok && column < insert->width; column++) {
    rb_my_kind kind = RB_MY_OTHER;
    for (size_t index = 0; index < rows.count; index++) {
      const rb_value *row = rb_rows_at(&rows, index);
      if (strcasecmp(row[COLUMN_NAME].bytes, insert->columns[column].name) == 0)
        kind = kind_of(row[COLUMN_TYPE].bytes);
    }
    rb_buffer_append_byte(kinds, (char)kind);
  }
  rb_buffer_free(&sql);
  rb_rows_free(&rows);
  return ok && rb_check_buffer(kinds, error);
}

static bool has_fraction(const rb_value *value, rb_buffer *scratch) {
  if (value->type == RB_FLOAT) return value->number != trunc(value->number);
  rb_value number = *value;
  while (number.length && number.bytes[number.length - 1] == ' ') number.length--;
  while (number.length && *number.bytes == ' ') number.bytes++, number.length--;
  if (rb_read_decimal(number.bytes, number.length, RB_PLAIN_NOTATION, scratch)) return false;
  number = rb_bytes_of(RB_DECIMAL, scratch);
  number = rb_decimal_trim(&number);
  return rb_decimal_places(&number) > 0;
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

/* Leaves `text` empty if the value goes as it is. A number is spelled here, or the server would
 * round it to the width of a text column. */
static const char *respell(rb_my_kind kind, const rb_value *value, rb_buffer *text) {
  if (kind == RB_MY_TIME) return respell_time(value, text);
  if (kind == RB_MY_INTEGER) {
    bool is_whole = !has_fraction(value, text);
    rb_buffer_clear(text);
    return is_whole ? NULL : "is no whole number";
  }
  if (value->type == RB_FLOAT) {
    rb_append_float(text, value->number);
  } else if (rb_has_digits(value)) {
    rb_buffer_append(text, value->bytes, value->length);
  } else {
    rb_append_integer(text, value->integer);
  }
  return NULL;
}

bool rb_my_adapt(rb_my_kind kind, const char *column, rb_value *value, rb_arena *arena,
                 rb_error *error) {
  if (kind == RB_MY_OTHER || rb_is_nothing(value) ||
      (kind == RB_MY_INTEGER && value->type <= RB_INTEGER) ||
      (kind == RB_MY_TEXT && rb_has_bytes(value) && !rb_has_digits(value)))
    return true;
  rb_buffer text = {0};
  const char *problem = respell(kind, value, &text);
  if (problem) {
    rb_fail(error, "constraint", "the column \"%s\" cannot hold ", column);
    rb_append_shown(&error->message, value);
    rb_buffer_format(&error->message, ", which %s", problem);
  } else if (text.length) {
    *value = rb_text_of(&text);
  }
  bool ok =
      !problem && rb_check_buffer(&text, error) && (!text.length || rb_own(arena, value, error));
  rb_buffer_free(&text);
  return ok;
}

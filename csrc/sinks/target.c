/* What a column would do to a value. */
#include "sinks/table.h"

#include "rows/decimal.h"
#include "rows/numeral.h"
#include "rows/time.h"

static bool is_plain_integer(const rb_value *decimal) {
  return !rb_decimal_places(decimal) && rb_decimal_to_number(decimal).type == RB_INTEGER;
}

static bool has_time_of_day(const rb_value *value) {
  const char *colon = value->type == RB_TEXT ? memchr(value->bytes, ':', value->length) : NULL;
  if (!colon || colon - value->bytes < 2) return false;
  const char *end = value->bytes + value->length;
  const char *at = colon - 2;
  while (at < end && *at && strchr(" T0:.", *at)) at++;
  return at < end && *at >= '1' && *at <= '9';
}

bool rb_target_rounds(const rb_target *target, const rb_value *value) {
  if (target->holds == RB_COLUMN_DATE && has_time_of_day(value))
    return !target->is_text && !target->keeps_misfits;
  if (!rb_has_digits(value)) return false;
  rb_value trimmed = rb_decimal_trim(value);
  if (target->places >= 0) return rb_decimal_places(&trimmed) > (size_t)target->places;
  if (!target->digits) return false;
  if (target->digits < RB_FLOAT_DIGITS)
    return rb_decimal_significant_digits(value) > (size_t)target->digits;
  return !rb_float_holds(value) && !(target->holds != RB_COLUMN_NUMBER && is_plain_integer(value));
}

static bool spells_number(rb_value text, rb_buffer *scratch) {
  while (text.length && (unsigned char)text.bytes[text.length - 1] <= ' ') text.length--;
  while (text.length && (unsigned char)*text.bytes <= ' ') text.bytes++, text.length--;
  const char *problem = rb_read_decimal(text.bytes, text.length, RB_PLAIN_NOTATION, scratch);
  return !problem || strstr(problem, "exponent");
}

static bool changes_number(const rb_target *target, const rb_value *value, rb_buffer *scratch) {
  switch (value->type) {
  case RB_BOOLEAN:
    return target->holds != RB_COLUMN_BOOLEAN;
  case RB_INTEGER:
    return target->holds == RB_COLUMN_NUMBER &&
           ((double)value->integer >= 0x1p63 || (int64_t)(double)value->integer != value->integer);
  case RB_FLOAT:
    if (target->places < 0 || !rb_decimal_from(scratch, value)) return false;
    rb_value spelled = rb_bytes_of(RB_DECIMAL, scratch);
    return rb_target_rounds(target, &spelled);
  case RB_DECIMAL:
  case RB_DIGITS:
    if (target->holds == RB_COLUMN_DECIMAL) return rb_target_rounds(target, value);
    return target->holds == RB_COLUMN_NUMBER ? !rb_float_holds(value) : !is_plain_integer(value);
  case RB_TEXT:
    return !target->keeps_misfits || spells_number(*value, scratch);
  default:
    return !target->keeps_misfits;
  }
}

static bool changes_timestamp(const rb_target *target, const rb_value *value, rb_buffer *scratch) {
  enum { LONGEST_LOCAL = sizeof "2026-03-04T10:00:00.123456" - 1 };
  if (value->type != RB_TEXT) return true;
  if (rb_read_timestamp(value->bytes, value->length, &(rb_time_rule){0}, scratch)) return false;
  size_t local_length = strcspn(rb_buffer_text(scratch), "+");
  return local_length > LONGEST_LOCAL || (local_length < scratch->length) != target->is_zoned;
}

bool rb_target_changes(const rb_target *target, const rb_value *value, rb_buffer *scratch) {
  if (rb_is_nothing(value)) return false;
  rb_buffer_clear(scratch);
  switch (target->holds) {
  case RB_COLUMN_STRING:
    return value->type != RB_TEXT && !(value->type == RB_BLOB && target->keeps_misfits);
  case RB_COLUMN_BOOLEAN:
    return target->keeps_misfits ? changes_number(target, value, scratch)
                                 : value->type != RB_BOOLEAN;
  case RB_COLUMN_INTEGER:
  case RB_COLUMN_NUMBER:
  case RB_COLUMN_DECIMAL:
    return changes_number(target, value, scratch);
  case RB_COLUMN_TIMESTAMP:
    return !target->is_text && changes_timestamp(target, value, scratch);
  case RB_COLUMN_BLOB:
    return !target->keeps_misfits && value->type != RB_BLOB && value->type != RB_TEXT;
  default:
    return false;
  }
}

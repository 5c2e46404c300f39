/* What a column would do to a value. */
#include "sinks/table.h"

#include "rows/decimal.h"
#include "rows/numeral.h"
#include "rows/time.h"

#include <math.h>

/* How far sums of floats stray from the number that is meant, as a part of it. */
static const double FLOAT_NOISE = 1e-14;

static bool is_plain_integer(const rb_value *decimal) {
  return !rb_decimal_places(decimal) && rb_decimal_to_number(decimal).type == RB_INTEGER;
}

static rb_value without_spaces(rb_value text) {
  while (text.length && (unsigned char)text.bytes[text.length - 1] <= ' ') text.length--;
  while (text.length && (unsigned char)*text.bytes <= ' ') text.bytes++, text.length--;
  return text;
}

static bool spell_decimal(const rb_value *value, rb_buffer *out) {
  rb_buffer_clear(out);
  if (value->type == RB_TEXT || value->type == RB_JSON) {
    const rb_value text = without_spaces(*value);
    return !rb_read_decimal(text.bytes, text.length, RB_PLAIN_NOTATION, out) && !out->failed;
  }
  return rb_decimal_from(out, value) && !out->failed;
}

static bool has_more_places(const rb_value *decimal, int places, bool is_float) {
  rb_value trimmed = rb_decimal_trim(decimal);
  size_t count = rb_decimal_places(&trimmed);
  if (places < 0) {
    size_t whole = rb_decimal_whole_digits(&trimmed);
    return count || (whole && whole - rb_decimal_significant_digits(&trimmed) < (size_t)-places);
  }
  if (count <= (size_t)places) return false;
  if (!is_float) return true;
  const double number = rb_decimal_to_float(decimal);
  rb_buffer rounded = {0};
  rb_decimal_round(&rounded, decimal, (size_t)places, RB_HALF_UP);
  const rb_value kept = rb_bytes_of(RB_DECIMAL, &rounded);
  bool differs =
      rounded.failed || fabs(rb_decimal_to_float(&kept) - number) > fabs(number) * FLOAT_NOISE;
  rb_buffer_free(&rounded);
  return differs;
}

static bool rounds_integer(const rb_target *target, int64_t integer) {
  double kept =
      target->digits && target->digits < RB_FLOAT_DIGITS ? (double)(float)integer : (double)integer;
  return kept >= 0x1p63 || (int64_t)kept != integer;
}

static bool rounds(const rb_target *target, const rb_value *value, rb_buffer *scratch) {
  if (target->has_places) {
    if (rb_has_digits(value)) return has_more_places(value, target->places, false);
    if ((value->type == RB_INTEGER && target->places >= 0) || !spell_decimal(value, scratch))
      return false;
    const rb_value decimal = rb_bytes_of(RB_DECIMAL, scratch);
    return has_more_places(&decimal, target->places, value->type == RB_FLOAT);
  }
  if (!target->digits) return false;
  if (value->type == RB_INTEGER) return rounds_integer(target, value->integer);
  rb_value number;
  if (value->type == RB_JSON) { /* SQLite makes a number of JSON that is one */
    if (!spell_decimal(value, scratch)) return false;
    number = rb_bytes_of(RB_DECIMAL, scratch);
    value = &number;
  }
  if (target->digits < RB_FLOAT_DIGITS)
    return rb_decimal_significant_digits(value) > (size_t)target->digits;
  return !rb_float_holds(value) && !(target->holds != RB_COLUMN_NUMBER && is_plain_integer(value));
}

static bool has_digit_over_0(const char *at, const char *end) {
  while (at < end && (*at < '1' || *at > '9')) at++;
  return at < end;
}

/* The server reads many forms. In all, the time of day has the first colon, and an offset follows
 * it. */
static bool cuts_time(const rb_target *target, const rb_value *text) {
  const char *end = text->bytes + text->length;
  const char *at = memchr(text->bytes, ':', text->length);
  if (!at) return false;
  const char *hours = at;
  while (hours > text->bytes && rb_is_digit(hours[-1])) hours--;
  while (at < end && (rb_is_digit(*at) || *at == ':')) at++;
  const char *fraction = at < end && *at == '.' ? ++at : at;
  while (at < end && rb_is_digit(*at)) at++;
  if (target->holds == RB_COLUMN_DATE) return has_digit_over_0(hours, at);
  if (at - fraction > target->places && has_digit_over_0(fraction + target->places, at))
    return true;
  while (at < end && *at != '+' && *at != '-') at++;
  return !target->is_zoned && has_digit_over_0(at, end);
}

/* Any other excess is an error. */
static bool cuts_spaces(const rb_target *target, const rb_value *text) {
  if (text->length <= target->longest || text->bytes[text->length - 1] != ' ') return false;
  size_t characters = 0;
  size_t to_last_word = 0;
  for (size_t index = 0; index < text->length; index++) {
    characters += (text->bytes[index] & 0xC0) != 0x80;
    if (text->bytes[index] != ' ') to_last_word = characters;
  }
  return characters > target->longest && to_last_word <= target->longest;
}

rb_table_doubt rb_target_loss(const rb_target *target, const rb_value *value, rb_buffer *scratch) {
  bool is_text = value->type == RB_TEXT;
  if (target->is_time || target->holds == RB_COLUMN_DATE)
    return is_text && !target->is_text && !target->keeps_misfits && cuts_time(target, value)
               ? RB_CUT_TIME
               : RB_TABLE_DOUBTS;
  if (target->longest) return is_text && cuts_spaces(target, value) ? RB_CUT_TEXT : RB_TABLE_DOUBTS;
  if (!rounds(target, value, scratch)) return RB_TABLE_DOUBTS;
  return target->has_places ? RB_ROUNDED : RB_FLOAT_ROUNDS;
}

static bool spells_number(rb_value text, rb_buffer *scratch) {
  text = without_spaces(text);
  const char *problem = rb_read_decimal(text.bytes, text.length, RB_PLAIN_NOTATION, scratch);
  return !problem || strstr(problem, "exponent");
}

static bool changes_number(const rb_target *target, const rb_value *value, rb_buffer *scratch) {
  switch (value->type) {
  case RB_BOOLEAN:
    return target->holds != RB_COLUMN_BOOLEAN;
  case RB_INTEGER:
    return target->holds == RB_COLUMN_NUMBER && rounds_integer(target, value->integer);
  case RB_FLOAT:
    if (!target->has_places || !rb_decimal_from(scratch, value)) return false;
    rb_value spelled = rb_bytes_of(RB_DECIMAL, scratch);
    return has_more_places(&spelled, target->places, false);
  case RB_DECIMAL:
  case RB_DIGITS:
    if (target->holds == RB_COLUMN_DECIMAL) return rounds(target, value, scratch);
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
  case RB_COLUMN_DATE:
    return value->type != RB_TEXT || cuts_time(target, value);
  case RB_COLUMN_TIMESTAMP:
    return !target->is_text && changes_timestamp(target, value, scratch);
  case RB_COLUMN_BLOB:
    return !target->keeps_misfits && value->type != RB_BLOB && value->type != RB_TEXT;
  default:
    return false;
  }
}

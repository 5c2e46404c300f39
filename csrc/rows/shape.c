#include "rows/shape.h"

#include "rows/decimal.h"
#include "rows/time.h"

enum {
  SHORTEST_DATE = 8,
  DATE_LENGTH = 10,
  MINUTE_END = 16,
  LONGEST_TIME = 64,
  MICROSECOND_END = 26
};

static inline const char *skip_digits(const char *at, const char *end) {
  while (at < end && rb_is_digit(*at)) at++;
  return at;
}

static bool starts_with(const char *at, const char *end, const char *mark) {
  return (size_t)(end - at) >= strlen(mark) && memcmp(at, mark, strlen(mark)) == 0;
}

static const char *skip_mark(const char *at, const char *end, const char *mark) {
  if (starts_with(at, end, mark)) return at + strlen(mark);
  if (*mark != ' ' || at == end || !(*at & 0x80)) return at;
  return at + (starts_with(at, end, "\u00A0") ? 2 : starts_with(at, end, "\u202F") ? 3 : 0);
}

/* The reader of decimals has the last word on groups, and on what fits. */
static unsigned judge_closely(const rb_value *text, const rb_notation *notation, unsigned shape,
                              rb_buffer *scratch) {
  rb_buffer_clear(scratch);
  if (rb_read_decimal(text->bytes, text->length, notation, scratch) || scratch->failed) return 0;
  rb_value decimal = rb_bytes_of(RB_DECIMAL, scratch);
  if (*text->bytes == '-' && *decimal.bytes != '-') return 0; /* a zero would lose its sign */
  if (decimal.length <= RB_FLOAT_DIGITS) return shape;
  if (shape & RB_SHAPE_EXPONENT && decimal.length > RB_DECIMAL_DIGITS) shape |= RB_SHAPE_VAST;
  rb_value whole = rb_bytes(RB_DECIMAL, decimal.bytes, strcspn(decimal.bytes, "."));
  if (rb_decimal_to_number(&whole).type != RB_INTEGER) shape |= RB_SHAPE_HUGE;
  bool is_held = shape & (RB_SHAPE_POINT | RB_SHAPE_EXPONENT) ? rb_float_holds(&decimal)
                                                              : rb_float_spells(&decimal);
  return is_held ? shape : shape | RB_SHAPE_FINE;
}

/* A program gives an exponent a sign, or the digits before it a point. 12E3 is somebody's code. */
static unsigned add_exponent(const char *at, const char *end, unsigned shape) {
  if (end - at < 2 || (*at | 0x20) != 'e' || shape & RB_SHAPE_GROUPED) return 0;
  if (rb_is_digit(at[1]) && !(shape & RB_SHAPE_POINT)) return 0;
  return shape | RB_SHAPE_EXPONENT | (at[1] == '-' ? RB_SHAPE_FRACTION : 0);
}

unsigned rb_numeral_shape(const rb_value *text, const rb_notation *notation, rb_buffer *scratch) {
  const char *end = text->bytes + text->length;
  const char *first = text->bytes + (text->length && *text->bytes == '-');
  const char *at = skip_digits(first, end);
  if (first == end || (at - first > 1 && *first == '0')) return 0;
  unsigned size = RB_SHAPE_SHORT;
  while (at < end && *at != notation->decimal && notation->thousands) {
    const char *group = skip_mark(at, end, notation->thousands);
    if (group == at) break;
    at = skip_digits(group, end);
    size = size == RB_SHAPE_SHORT ? RB_SHAPE_THOUSANDS : RB_SHAPE_MILLIONS;
  }
  unsigned shape = RB_SHAPE_NUMERAL | size | (size == RB_SHAPE_SHORT ? 0 : RB_SHAPE_GROUPED);
  if (at < end && *at == notation->decimal) {
    const char *places = at + 1;
    at = skip_digits(places, end);
    if (at == places) return 0;
    shape |= RB_SHAPE_POINT | (at == end ? RB_SHAPE_FRACTION : 0);
  }
  if (at < end) shape = add_exponent(at, end, shape);
  bool may_be_minus_zero = first > text->bytes && (*first == '0' || !rb_is_digit(*first));
  bool is_simple = at == end && size == RB_SHAPE_SHORT && end - first <= RB_FLOAT_DIGITS;
  return !shape || (is_simple && !may_be_minus_zero)
             ? shape
             : judge_closely(text, notation, shape, scratch);
}

static inline bool are_digits(const char *pair) {
  return rb_is_digit(pair[0]) && rb_is_digit(pair[1]);
}

static bool starts_with_iso_date(const rb_value *text) {
  const char *at = text->bytes;
  return text->length >= DATE_LENGTH && at[4] == '-' && at[7] == '-' && are_digits(at) &&
         are_digits(at + 2) && are_digits(at + 5) && are_digits(at + 8);
}

static bool is_in_every_calendar(const char *date) {
  int month = (date[5] - '0') * 10 + date[6] - '0';
  int day = (date[8] - '0') * 10 + date[9] - '0';
  return *date != '0' && month >= 1 && month <= 12 && day >= 1 && day <= 28;
}

unsigned rb_time_shape(const rb_value *text, const char *format, rb_buffer *scratch) {
  if (text->length < SHORTEST_DATE || text->length > LONGEST_TIME) return 0;
  if (!format && !starts_with_iso_date(text)) return 0;
  bool is_day = !format && text->length == DATE_LENGTH;
  if (is_day && is_in_every_calendar(text->bytes)) return RB_SHAPE_DAY;
  if (!format && !is_day && (text->length < MINUTE_END || text->bytes[13] != ':')) return 0;
  rb_buffer_clear(scratch);
  if (rb_read_timestamp(text->bytes, text->length, &(rb_time_rule){.format = format}, scratch) ||
      scratch->failed)
    return 0;
  if (is_day) return RB_SHAPE_DAY;
  size_t local_length = strcspn(scratch->data, "+");
  unsigned fine = local_length > MICROSECOND_END ? RB_SHAPE_FINE : 0;
  if (local_length == scratch->length) return RB_SHAPE_LOCAL | fine;
  size_t clock = DATE_LENGTH + 1;
  bool is_unmoved =
      !format && !memcmp(text->bytes + clock, scratch->data + clock, MINUTE_END - clock);
  return (is_unmoved ? RB_SHAPE_UTC : RB_SHAPE_OFFSET) | fine;
}

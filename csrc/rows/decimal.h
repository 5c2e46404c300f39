/* Exact decimals. One is its text: an optional minus, a whole part with no needless zero, and its
 * places, as in -0.50. Zero has no minus. Any length can be compared and rounded, and arithmetic
 * holds 38 digits. Results are appended to `out`, which may run out of memory. */
#ifndef REBATCH_ROWS_DECIMAL_H
#define REBATCH_ROWS_DECIMAL_H

#include "rows/value.h"

enum { RB_DECIMAL_DIGITS = 38, RB_FLOAT_DIGITS = 15, RB_MOST_PLACES = 1000 };

typedef enum rb_rounding { RB_HALF_UP, RB_HALF_EVEN, RB_DOWN } rb_rounding;
#define RB_ROUNDING_NAMES "half_up", "half_even", "down"

static inline size_t rb_decimal_places(const rb_value *decimal) {
  const char *point = memchr(decimal->bytes, '.', decimal->length);
  return point ? (size_t)(decimal->bytes + decimal->length - point - 1) : 0;
}

/* The same number without zeros at the end of its places. */
static inline rb_value rb_decimal_trim(const rb_value *decimal) {
  rb_value trimmed = *decimal;
  if (!rb_decimal_places(decimal)) return trimmed;
  while (trimmed.bytes[trimmed.length - 1] == '0') trimmed.length--;
  trimmed.length -= trimmed.bytes[trimmed.length - 1] == '.';
  return trimmed;
}

/* How many digits there are before the point; none for 0.5. */
size_t rb_decimal_whole_digits(const rb_value *decimal);
/* From the first digit that is not 0 to the last. */
size_t rb_decimal_significant_digits(const rb_value *decimal);
int rb_decimal_compare(const rb_value *a, const rb_value *b);
/* Gives it exactly so many places. */
void rb_decimal_round(rb_buffer *out, const rb_value *decimal, size_t places, rb_rounding rounding);

/* These are false if an operand or the result has too many digits. The divisor is not zero. */
bool rb_decimal_add(rb_buffer *out, const rb_value *a, const rb_value *b, bool subtract);
bool rb_decimal_multiply(rb_buffer *out, const rb_value *a, const rb_value *b);
bool rb_decimal_divide(rb_buffer *out, const rb_value *a, const rb_value *b, size_t places,
                       rb_rounding rounding);

/* An integer, a decimal, or a float as its shortest spelling. False for any other value, and for
 * NaN and infinity. */
bool rb_decimal_from(rb_buffer *out, const rb_value *number);
/* The nearest float. */
double rb_decimal_to_float(const rb_value *decimal);
/* An integer if it is whole and fits, and else the nearest float. */
rb_value rb_decimal_to_number(const rb_value *decimal);
/* Whether the shortest spelling of the nearest float is this very number. */
bool rb_float_spells(const rb_value *decimal);
/* Whether it is that, or how a program may print a float: to 16 or 17 digits. */
bool rb_float_holds(const rb_value *decimal);

#endif

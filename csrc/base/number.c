#include "base/number.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static locale_t c_locale;

static void make_c_locale(void) {
  c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static locale_t enter_c_locale(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_c_locale);
  return uselocale(c_locale);
}

static const uint64_t POWERS_OF_TEN[] = {1U,
                                         10U,
                                         100U,
                                         1000U,
                                         10000U,
                                         100000U,
                                         1000000U,
                                         10000000U,
                                         100000000U,
                                         1000000000U,
                                         10000000000U,
                                         100000000000U,
                                         1000000000000U,
                                         10000000000000U,
                                         100000000000000U,
                                         1000000000000000U,
                                         10000000000000000U,
                                         100000000000000000U,
                                         1000000000000000000U,
                                         10000000000000000000U};

static size_t count_digits(uint64_t number) {
  size_t estimate = (size_t)(64 - __builtin_clzll(number | 1)) * 1233 >> 12; /* bits * log10(2) */
  return estimate + ((number | 1) >= POWERS_OF_TEN[estimate]);
}

/* Writes the last `count` digits of `number`, and returns the rest of it. */
static uint64_t put_digits(char *text, size_t count, uint64_t number) {
  for (; count > 0; number /= 10) text[--count] = (char)('0' + number % 10);
  return number;
}

size_t rb_format_integer(int64_t integer, char text[RB_INTEGER_TEXT_SIZE]) {
  uint64_t size = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
  size_t sign = integer < 0;
  size_t count = count_digits(size);
  text[0] = '-';
  put_digits(text + sign, count, size);
  text[sign + count] = '\0';
  return sign + count;
}

/* Writes digits / 10^places, with at least one digit on each side of the point. */
static size_t put_decimal(char *text, bool negative, uint64_t digits, size_t places) {
  while (places > 4 && digits % 10000 == 0) digits /= 10000, places -= 4;
  while (places > 1 && digits % 10 == 0) digits /= 10, places--;
  if (places == 0) digits *= 10, places++;
  size_t count = count_digits(digits);
  size_t whole = count > places ? count - places : 1;
  text[0] = '-';
  char *point = text + negative + whole;
  put_digits(point - whole, whole, put_digits(point + 1, places, digits));
  *point = '.';
  point[1 + places] = '\0';
  return (size_t)(point - text) + 1 + places;
}

/* What the loop in rb_format_float gives, found with exact integers, for the floats that print with
 * no exponent. Returns 0 for any other. */
static size_t format_everyday_float(double number, char *text) {
  double size = fabs(number);
  if (size == 0) return put_decimal(text, signbit(number), 0, 1);
  __extension__ typedef unsigned __int128 wide;
  if (size < 1e-3 || size >= 1e15) return 0;
  uint64_t bits = 0;
  memcpy(&bits, &size, sizeof bits);
  const uint64_t top_bit = UINT64_C(1) << 52;
  uint64_t mantissa = bits % top_bit + top_bit;
  unsigned shift = 1075 - (unsigned)(bits >> 52); /* size = mantissa / 2^shift */
  uint64_t unit = UINT64_C(1) << shift;
  size_t places = 15 + (size_t)(size < 0.1) + (size_t)(size < 0.01); /* to give 15 digits */
  if (size >= 1) places -= count_digits(mantissa >> shift);
  for (size_t last = places + 2; places <= last; places++) {
    wide scaled = (wide)mantissa * POWERS_OF_TEN[places];
    uint64_t digits = (uint64_t)(scaled >> shift);
    uint64_t rest = (uint64_t)scaled & (unit - 1);
    bool round_up = rest > unit / 2 || (rest == unit / 2 && digits % 2);
    /* It reads back if it is nearer than halfway to the next float. Powers of two, whose lower
     * neighbour is closer, come out exactly in this range. */
    if ((round_up ? unit - rest : rest) * 2 < POWERS_OF_TEN[places])
      return put_decimal(text, number < 0, digits + round_up, places);
  }
  return 0;
}

size_t rb_format_float(double number, char text[RB_FLOAT_TEXT_SIZE]) {
  if (isnan(number)) return (size_t)snprintf(text, RB_FLOAT_TEXT_SIZE, "nan");
  size_t everyday_length = format_everyday_float(number, text);
  if (everyday_length) return everyday_length;
  locale_t previous = enter_c_locale();
  int length = 0;
  for (int digits = fpclassify(number) == FP_SUBNORMAL ? 1 : 15; digits <= 17; digits++) {
    length = snprintf(text, RB_FLOAT_TEXT_SIZE, "%.*g", digits, number);
    if (strtod(text, NULL) == number) break;
  }
  uselocale(previous);
  if (!strpbrk(text, ".ei")) length += snprintf(text + length, 3, ".0");
  return (size_t)length;
}

void rb_append_float(rb_buffer *out, double number) {
  if (rb_buffer_reserve(out, RB_FLOAT_TEXT_SIZE))
    out->length += rb_format_float(number, out->data + out->length);
}

void rb_append_integer(rb_buffer *out, int64_t integer) {
  if (rb_buffer_reserve(out, RB_INTEGER_TEXT_SIZE))
    out->length += rb_format_integer(integer, out->data + out->length);
}

double rb_parse_float(const char *text, char **end) {
  locale_t previous = enter_c_locale();
  double number = strtod(text, end);
  uselocale(previous);
  return number;
}

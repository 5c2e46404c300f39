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

size_t rb_format_float(double number, char text[RB_FLOAT_TEXT_SIZE]) {
  if (isnan(number)) return (size_t)snprintf(text, RB_FLOAT_TEXT_SIZE, "nan");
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

double rb_parse_float(const char *text, char **end) {
  locale_t previous = enter_c_locale();
  double number = strtod(text, end);
  uselocale(previous);
  return number;
}

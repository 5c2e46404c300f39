#include "rows/numeral.h"

#include "base/number.h"
#include "base/text.h"

#include <float.h>
#include <math.h>

enum {
  SAFE_DIGITS = 18,   /* this many always fit an int64_t */
  EXACT_DIGITS = 15,  /* and this many a double */
  MOST_ZEROS = 20000, /* that an exponent may add to a decimal */
};

static const int64_t HUGE_EXPONENT = INT64_C(1) << 40;

/* A well-formed numeral. Its value is the digits from `first` to `last`, whatever marks lie between
 * them, times ten to `exponent`. */
typedef struct numeral {
  bool negative;
  const char *first;
  const char *last;
  int64_t exponent;
} numeral;

static const char *skip_digits(const char *at, const char *end) {
  while (at < end && rb_is_digit(*at)) at++;
  return at;
}

static size_t match(const char *at, const char *end, const char *mark) {
  size_t length = strlen(mark);
  return (size_t)(end - at) >= length && memcmp(at, mark, length) == 0 ? length : 0;
}

static size_t match_thousands(const char *at, const char *end, const char *mark) {
  size_t length = match(at, end, mark);
  if (length || strcmp(mark, " ") != 0) return length;
  return match(at, end, "\u00A0") + match(at, end, "\u202F");
}

/* Passes the whole part. Groups must be of three digits, or of two before the last as in India, so
 * that 12,5 is never taken for 125. NULL if they are not. */
static const char *skip_groups(const char *first, const char *end, const char *thousands) {
  const char *at = skip_digits(first, end);
  size_t mark = thousands ? match_thousands(at, end, thousands) : 0;
  if (mark && (at == first || at - first > 3 || *first == '0')) return NULL;
  while (mark) {
    const char *group = at + mark;
    at = skip_digits(group, end);
    mark = match_thousands(at, end, thousands);
    if (at - group != 3 && !(mark && at - group == 2)) return NULL;
  }
  return at;
}

static bool scan_exponent(const char *at, const char *end, int64_t *exponent) {
  if (*at != 'e' && *at != 'E') return false;
  bool negative = ++at < end && *at == '-';
  if (at < end && (negative || *at == '+')) at++;
  if (at == end || skip_digits(at, end) != end) return false;
  int64_t size = 0;
  for (; at < end && size < HUGE_EXPONENT; at++) size = size * 10 + (*at - '0');
  *exponent += negative ? -size : size;
  return true;
}

static bool scan(const char *at, const char *end, const rb_notation *notation, numeral *found) {
  size_t minus = match(at, end, "-") + match(at, end, "\u2212");
  at += minus + match(at, end, "+");
  *found = (numeral){.negative = minus > 0, .first = at};
  at = skip_groups(at, end, notation->thousands);
  if (!at) return false;
  bool has_whole_part = at > found->first;
  if (notation->implied) {
    found->last = at;
    found->exponent = -notation->implied;
    return has_whole_part && at == end;
  }
  if (at < end && *at == notation->decimal) {
    const char *fraction = at + 1;
    at = skip_digits(fraction, end);
    found->exponent = fraction - at;
  }
  found->last = at;
  if (!has_whole_part && found->exponent == 0) return false;
  return at == end || scan_exponent(at, end, &found->exponent);
}

static const char *explain_malformed(const char *text, size_t length, const rb_notation *notation) {
  size_t digits = 0;
  size_t marks = 0;
  for (size_t i = 0; i < length; i++) {
    digits += rb_is_digit(text[i]);
    marks += (text[i] & 0x80) || (text[i] && strchr(i ? ".,' " : ".,+-", text[i]));
  }
  if (digits == 0) return "is not a number; if it stands for no value, list it in `null`";
  if (notation->implied) return "is not plain digits, as a column with `implied` places must be";
  if (digits + marks < length) return "is not a number; mend it, or declare the column as a string";
  return "is not a number as this reader spells them; if the file is right, set `decimal` and"
         " `thousands` to its marks, as in decimal = \",\", thousands = \".\"";
}

/* Adds digits to `sum` for as long as there are any. It may wrap, so callers count them. */
static inline const char *add_digits(const char *at, const char *end, uint64_t *sum) {
  uint64_t total = *sum;
  for (; at < end && rb_is_digit(*at); at++) total = total * 10 + (uint64_t)(*at - '0');
  *sum = total;
  return at;
}

static const char *to_integer(numeral found, int64_t *integer) {
  static const char too_large[] = "does not fit a 64-bit integer; declare the column as a string";
  while (found.exponent < 0 && found.last > found.first) {
    char dropped = *--found.last;
    if (rb_is_digit(dropped) && dropped != '0')
      return "is not a whole number; declare the column as a number, or set `thousands`";
    found.exponent += rb_is_digit(dropped);
  }
  int64_t sum = 0; /* kept negative, where there is room for one more */
  for (const char *at = found.first; at < found.last; at++)
    if (rb_is_digit(*at) &&
        (__builtin_mul_overflow(sum, 10, &sum) || __builtin_sub_overflow(sum, *at - '0', &sum)))
      return too_large;
  for (; sum != 0 && found.exponent > 0; found.exponent--)
    if (__builtin_mul_overflow(sum, 10, &sum)) return too_large;
  if (!found.negative && sum == INT64_MIN) return too_large;
  *integer = found.negative ? sum : -sum;
  return NULL;
}

const char *rb_read_integer(const char *text, size_t length, const rb_notation *notation,
                            int64_t *integer) {
  const char *end = text + length;
  const char *digits = text + (length && *text == '-');
  uint64_t sum = 0;
  if (digits < end && length <= SAFE_DIGITS && add_digits(digits, end, &sum) == end) {
    *integer = digits > text ? -(int64_t)sum : (int64_t)sum;
    return NULL;
  }
  numeral found;
  if (!scan(text, end, notation, &found)) return explain_malformed(text, length, notation);
  return to_integer(found, integer);
}

/* Both operands of the division are exact, so its one rounding is strtod's. */
static inline bool read_short_float(const char *text, const char *end, char decimal,
                                    double *number) {
  static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const char *digits = text + (text < end && *text == '-');
  if (FLT_EVAL_METHOD != 0 || end - digits > EXACT_DIGITS) return false;
  uint64_t sum = 0;
  const char *fraction = add_digits(digits, end, &sum);
  if (fraction == digits) return false;
  if (fraction < end && (*fraction++ != decimal || add_digits(fraction, end, &sum) != end))
    return false;
  double size = (double)(int64_t)sum / powers[end - fraction];
  *number = digits > text ? -size : size;
  return true;
}

const char *rb_read_float(const char *text, size_t length, const rb_notation *notation,
                          rb_buffer *scratch, double *number) {
  if (!notation->implied && read_short_float(text, text + length, notation->decimal, number))
    return NULL;
  numeral found;
  if (!scan(text, text + length, notation, &found))
    return explain_malformed(text, length, notation);
  rb_buffer_set(scratch, found.negative ? "-" : "");
  for (const char *at = found.first; at < found.last; at++) {
    const char *run_end = skip_digits(at, found.last);
    rb_buffer_append(scratch, at, (size_t)(run_end - at));
    at = run_end;
  }
  char exponent[RB_INTEGER_TEXT_SIZE + 1] = "e";
  rb_buffer_append(scratch, exponent, 1 + rb_format_integer(found.exponent, exponent + 1));
  if (scratch->failed) return "is too long";
  *number = rb_parse_float(scratch->data, NULL);
  return isinf(*number) ? "is too large for a number; declare the column as a string" : NULL;
}

static void append_zeros(rb_buffer *out, int64_t count) {
  for (; count > 0; count--) rb_buffer_append_byte(out, '0');
}

const char *rb_read_decimal(const char *text, size_t length, const rb_notation *notation,
                            rb_buffer *out) {
  numeral found;
  if (!scan(text, text + length, notation, &found))
    return explain_malformed(text, length, notation);
  while (found.first < found.last && (*found.first == '0' || !rb_is_digit(*found.first)))
    found.first++;
  int64_t count = 0;
  for (const char *at = found.first; at < found.last; at++) count += rb_is_digit(*at);
  int64_t whole = count + found.exponent; /* digits before the point */
  if (found.exponent > MOST_ZEROS || whole < -MOST_ZEROS)
    return "has too large an exponent to be a decimal; declare the column as a string";
  if (found.negative && count) rb_buffer_append_byte(out, '-');
  if (whole <= 0 || count == 0) rb_buffer_append_text(out, found.exponent < 0 ? "0." : "0");
  append_zeros(out, -whole);
  for (const char *at = found.first; at < found.last; at++) {
    if (!rb_is_digit(*at)) continue;
    rb_buffer_append_byte(out, *at);
    if (--whole == 0 && found.exponent < 0) rb_buffer_append_byte(out, '.');
  }
  if (count) append_zeros(out, found.exponent);
  return NULL;
}

#include "rows/decimal.h"

#include "base/number.h"
#include "rows/numeral.h"

#include <math.h>
#include <stdio.h>

__extension__ typedef unsigned __int128 wide;

enum { MOST_PRINTED_DIGITS = 17 };

static const wide LIMIT = (wide)10000000000000000000U * 10000000000000000000U; /* 10^38 */

static bool is_negative(const rb_value *decimal) {
  return decimal->bytes[0] == '-';
}

static rb_value size_of(const rb_value *decimal) {
  size_t sign = is_negative(decimal);
  return rb_bytes(RB_DECIMAL, decimal->bytes + sign, decimal->length - sign);
}

size_t rb_decimal_whole_digits(const rb_value *decimal) {
  rb_value size = size_of(decimal);
  size_t places = rb_decimal_places(decimal);
  return size.bytes[0] == '0' ? 0 : size.length - places - (places > 0);
}

size_t rb_decimal_significant_digits(const rb_value *decimal) {
  size_t seen = 0;
  size_t count = 0;
  for (const char *at = decimal->bytes; at < decimal->bytes + decimal->length; at++) {
    seen += *at > '0' || (*at == '0' && seen);
    if (*at > '0') count = seen;
  }
  return count;
}

int rb_decimal_compare(const rb_value *a, const rb_value *b) {
  if (is_negative(a) != is_negative(b)) return is_negative(a) ? -1 : 1;
  size_t a_whole = rb_decimal_whole_digits(a);
  size_t b_whole = rb_decimal_whole_digits(b);
  rb_value a_text = rb_decimal_trim(a);
  rb_value b_text = rb_decimal_trim(b);
  a_text = size_of(&a_text);
  b_text = size_of(&b_text);
  int order = a_whole == b_whole ? rb_compare_values(&a_text, &b_text) : a_whole < b_whole ? -1 : 1;
  return is_negative(a) ? -order : order;
}

static bool rounds_up(char last_kept, const char *dropped, const char *end, rb_rounding rounding) {
  if (dropped >= end || rounding == RB_DOWN || *dropped < '5') return false;
  if (*dropped > '5' || rounding == RB_HALF_UP) return true;
  while (++dropped < end) {
    if (*dropped != '0') return true;
  }
  return (last_kept - '0') % 2;
}

void rb_decimal_round(rb_buffer *out, const rb_value *decimal, size_t places,
                      rb_rounding rounding) {
  rb_value size = size_of(decimal);
  size_t has = rb_decimal_places(decimal);
  size_t dropped = has > places ? has - places : 0;
  size_t start = out->length;
  rb_buffer_append_text(out, "-0"); /* room for a sign and a carry */
  rb_buffer_append(out, size.bytes, size.length - dropped - (dropped && !places));
  if (!has && places) rb_buffer_append_byte(out, '.');
  for (; has < places; has++) rb_buffer_append_byte(out, '0');
  if (out->failed) return;

  const char *end = size.bytes + size.length;
  char *last = out->data + out->length - 1;
  for (bool carry = rounds_up(*last, end - dropped, end, rounding); carry; last--) {
    if (*last == '.') continue;
    carry = *last == '9';
    *last = (char)(carry ? '0' : *last + 1);
  }
  char *first = out->data + start + 1;
  first += *first == '0';
  if (is_negative(decimal) && first[strspn(first, "0.")]) *--first = '-';
  size_t length = strlen(first);
  memmove(out->data + start, first, length);
  rb_buffer_truncate(out, start + length);
}

/* A number whose value is `digits` / 10^places. */
typedef struct scaled {
  bool negative;
  wide digits;
  size_t places;
} scaled;

static bool shift(wide *digits, size_t count) {
  for (; count > 0 && *digits; count--) {
    if (*digits >= LIMIT / 10) return false;
    *digits *= 10;
  }
  return true;
}

static bool parse(const rb_value *decimal, scaled *number) {
  *number = (scaled){is_negative(decimal), 0, rb_decimal_places(decimal)};
  for (const char *at = decimal->bytes; at < decimal->bytes + decimal->length; at++) {
    if (*at < '0') continue;
    if (!shift(&number->digits, 1)) return false;
    number->digits += (unsigned)(*at - '0');
  }
  return true;
}

static void append_digits(rb_buffer *out, wide digits) {
  char text[RB_DECIMAL_DIGITS + 1];
  size_t at = sizeof text;
  do text[--at] = (char)('0' + (int)(digits % 10));
  while (digits /= 10);
  rb_buffer_append(out, text + at, sizeof text - at);
}

/* Spells the signed digits in `text`, times ten to `exponent`, and frees them. */
static void spell(rb_buffer *out, rb_buffer *text, int64_t exponent) {
  rb_buffer_append_byte(text, 'e');
  rb_append_integer(text, exponent);
  if (text->failed || rb_read_decimal(text->data, text->length, RB_PLAIN_NOTATION, out))
    out->failed = true;
  rb_buffer_free(text);
}

static bool append_scaled(rb_buffer *out, scaled number) {
  if (number.digits >= LIMIT || number.places > RB_MOST_PLACES) return false;
  rb_buffer text = {0};
  rb_buffer_set(&text, number.negative ? "-" : "");
  append_digits(&text, number.digits);
  spell(out, &text, -(int64_t)number.places);
  return true;
}

bool rb_decimal_add(rb_buffer *out, const rb_value *a, const rb_value *b, bool subtract) {
  scaled x;
  scaled y;
  if (!parse(a, &x) || !parse(b, &y)) return false;
  size_t places = x.places > y.places ? x.places : y.places;
  if (!shift(&x.digits, places - x.places) || !shift(&y.digits, places - y.places)) return false;
  y.negative = y.negative != subtract;
  scaled larger = x.digits >= y.digits ? x : y;
  wide smaller = x.digits >= y.digits ? y.digits : x.digits;
  larger.digits = x.negative == y.negative ? larger.digits + smaller : larger.digits - smaller;
  larger.places = places;
  return append_scaled(out, larger);
}

bool rb_decimal_multiply(rb_buffer *out, const rb_value *a, const rb_value *b) {
  scaled x;
  scaled y;
  if (!parse(a, &x) || !parse(b, &y) || (y.digits && x.digits > LIMIT / y.digits)) return false;
  return append_scaled(
      out, (scaled){x.negative != y.negative, x.digits * y.digits, x.places + y.places});
}

/* Ten times the remainder may not fit, so it is added up. */
static char next_digit(wide *remainder, wide divisor) {
  char digit = '0';
  wide sum = 0;
  for (int times = 0; times < 10; times++) {
    sum += *remainder;
    if (sum >= divisor) sum -= divisor, digit++;
  }
  *remainder = sum;
  return digit;
}

/* Long division to one place more than is wanted. A last 1 stands for any remainder. */
bool rb_decimal_divide(rb_buffer *out, const rb_value *a, const rb_value *b, size_t places,
                       rb_rounding rounding) {
  scaled x;
  scaled y;
  if (!parse(a, &x) || !parse(b, &y) || !y.digits || x.places + y.places > 2 * RB_MOST_PLACES)
    return false;
  rb_buffer text = {0};
  rb_buffer_set(&text, x.negative != y.negative ? "-" : "");
  append_digits(&text, x.digits / y.digits);
  wide remainder = x.digits % y.digits;
  int64_t reached = (int64_t)x.places - (int64_t)y.places;
  for (; reached <= (int64_t)places; reached++)
    rb_buffer_append_byte(&text, next_digit(&remainder, y.digits));
  rb_buffer_append_byte(&text, remainder ? '1' : '0');
  rb_buffer unrounded = {0};
  spell(&unrounded, &text, -reached - 1);

  size_t start = out->length;
  rb_value quotient = rb_bytes_of(RB_DECIMAL, &unrounded);
  out->failed = out->failed || unrounded.failed;
  if (!out->failed) rb_decimal_round(out, &quotient, places, rounding);
  rb_buffer_free(&unrounded);
  if (out->failed) return true;
  quotient = rb_bytes(RB_DECIMAL, out->data + start, out->length - start);
  return parse(&quotient, &x);
}

bool rb_decimal_from(rb_buffer *out, const rb_value *number) {
  char text[RB_FLOAT_TEXT_SIZE];
  if (rb_has_digits(number)) {
    rb_buffer_append(out, number->bytes, number->length);
  } else if (number->type == RB_INTEGER) {
    rb_append_integer(out, number->integer);
  } else if (number->type == RB_FLOAT && isfinite(number->number)) {
    size_t length = rb_format_float(number->number, text);
    if (strcmp(text + length - 2, ".0") == 0) length -= 2;
    rb_read_decimal(text, length, RB_PLAIN_NOTATION, out);
  } else {
    return false;
  }
  return true;
}

double rb_decimal_to_float(const rb_value *decimal) {
  rb_buffer scratch = {0};
  double number = NAN;
  rb_read_float(decimal->bytes, decimal->length, RB_PLAIN_NOTATION, &scratch, &number);
  rb_buffer_free(&scratch);
  return number;
}

rb_value rb_decimal_to_number(const rb_value *decimal) {
  int64_t integer = 0;
  return rb_read_integer(decimal->bytes, decimal->length, RB_PLAIN_NOTATION, &integer)
             ? rb_float(rb_decimal_to_float(decimal))
             : rb_integer(integer);
}

static bool equals_text(const rb_value *decimal, const char *text, char point) {
  rb_buffer spelled = {0};
  bool is_number = !rb_read_decimal(text, strlen(text), &(rb_notation){.decimal = point}, &spelled);
  rb_value other = rb_bytes_of(RB_DECIMAL, &spelled);
  bool same = is_number && !spelled.failed && rb_decimal_compare(decimal, &other) == 0;
  rb_buffer_free(&spelled);
  return same;
}

bool rb_float_spells(const rb_value *decimal) {
  if (decimal->length <= RB_FLOAT_DIGITS) return true;
  char text[RB_FLOAT_TEXT_SIZE];
  rb_format_float(rb_decimal_to_float(decimal), text);
  return equals_text(decimal, text, '.');
}

bool rb_float_holds(const rb_value *decimal) {
  if (rb_float_spells(decimal)) return true;
  size_t digits = rb_decimal_significant_digits(decimal);
  if (digits <= RB_FLOAT_DIGITS || digits > MOST_PRINTED_DIGITS) return false;
  char text[RB_FLOAT_TEXT_SIZE];
  snprintf(text, sizeof text, "%.*e", (int)digits - 1, rb_decimal_to_float(decimal));
  return equals_text(decimal, text, text[1 + is_negative(decimal)]); /* the locale's point */
}

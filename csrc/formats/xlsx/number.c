#include "formats/xlsx/number.h"

#include "base/number.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

enum { MOST_PADDING = 40, DAY_MS = 86400000, DAYS_1900_TO_1970 = 25569, DAYS_1900_TO_1904 = 1462 };

/* In a time's format, a smaller number is a sum of hours, and no day in the first years. */
enum { MOST_SUMMED_DAYS = 1000 };

static const char DIGITS[] = "0123456789";

/* Those from 27 on are East Asian and Thai, but for 45 to 47. */
uint8_t rb_xlsx_built_in_style(size_t id) {
  static const struct {
    size_t first, last;
    rb_xlsx_style style;
  } ranges[] = {
      {14, 17, RB_XLSX_DATE},      {18, 21, RB_XLSX_TIME},     {22, 22, RB_XLSX_TIMESTAMP},
      {27, 31, RB_XLSX_DATE},      {32, 33, RB_XLSX_TIME},     {34, 36, RB_XLSX_DATE},
      {45, 45, RB_XLSX_TIME},      {46, 46, RB_XLSX_DURATION}, {47, 47, RB_XLSX_TIME},
      {50, 58, RB_XLSX_DATE},      {71, 74, RB_XLSX_DATE},     {75, 76, RB_XLSX_TIME},
      {77, 77, RB_XLSX_TIMESTAMP}, {78, 78, RB_XLSX_TIME},     {79, 79, RB_XLSX_DURATION},
      {80, 80, RB_XLSX_TIME},      {81, 81, RB_XLSX_DATE},
  };
  for (size_t index = 0; index < RB_COUNT(ranges); index++)
    if (id >= ranges[index].first && id <= ranges[index].last) return (uint8_t)ranges[index].style;
  return RB_XLSX_NUMBER;
}

/* The last byte of the literal, colour or locale that starts at `at`; else `at` itself. */
static const char *end_of_literal(const char *at) {
  if (*at == '\\' || *at == '_' || *at == '*') return at[1] ? at + 1 : at;
  const char *end = *at == '"' || *at == '[' ? strchr(at + 1, *at == '"' ? '"' : ']') : at;
  return end ? end : at + strlen(at) - 1;
}

/* The digits of a format that has only zeros and literals, such as 000-00-0000; else 0. */
static size_t padding_of(const char *code) {
  size_t zeros = 0;
  for (const char *at = code; *at && *at != ';'; at = end_of_literal(at) + 1) {
    if (!strchr("0\\_*\"[ -()", *at)) return 0;
    zeros += *at == '0';
  }
  return zeros;
}

uint8_t rb_xlsx_style_of(const char *code) {
  size_t zeros = padding_of(code);
  if (zeros > 1 && zeros <= MOST_PADDING) return (uint8_t)(RB_XLSX_PADDED + zeros);
  if (strcasecmp(code, "Standard") == 0) return RB_XLSX_NUMBER; /* "General", in German */
  bool has_day = false, has_month = false, has_time = false, has_digit = false;
  for (const char *at = code; *at && *at != ';'; at = end_of_literal(at) + 1) {
    size_t units = *at == '[' ? strspn(at + 1, "hHmMsS") : 0;
    if (units && at[1 + units] == ']') return RB_XLSX_DURATION;
    has_day |= strchr("yYdD", *at) != NULL;
    has_month |= strchr("mM", *at) != NULL;
    has_digit |= !has_time && strchr("0#?", *at);
    has_time |= strchr("hHsS", *at) != NULL;
  }
  if (has_digit) return RB_XLSX_NUMBER;
  if (has_time) return has_day ? RB_XLSX_TIMESTAMP : RB_XLSX_TIME;
  return has_day || has_month ? RB_XLSX_DATE : RB_XLSX_NUMBER;
}

static void append_clock(rb_buffer *out, int64_t ms) {
  rb_buffer_format(out, "%02" PRId64 ":%02d:%02d", ms / 3600000, (int)(ms / 60000 % 60),
                   (int)(ms / 1000 % 60));
  if (ms % 1000 == 0) return;
  rb_buffer_format(out, ".%03d", (int)(ms % 1000));
  for (; ms % 10 == 0 && !out->failed; ms /= 10) rb_buffer_truncate(out, out->length - 1);
}

/* A style may hide a date's time, or a time's date, but neither is dropped. */
static bool append_time(rb_buffer *out, double serial, uint8_t style, rb_xlsx_epoch epoch) {
  if (fabs(serial) > 1e7) return false;
  int64_t ms = llround(serial * DAY_MS);
  if (style == RB_XLSX_DURATION || (style == RB_XLSX_TIME && serial < MOST_SUMMED_DAYS)) {
    if (ms < 0) rb_buffer_append_byte(out, '-');
    append_clock(out, ms < 0 ? -ms : ms);
    return true;
  }
  int64_t day = ms / DAY_MS - (ms % DAY_MS < 0);
  ms -= day * DAY_MS;
  if (epoch == RB_XLSX_1900 && (day == 0 || day == 60)) return false;
  if (epoch == RB_XLSX_1900 && day > 0 && day < 60) day++;
  if (epoch == RB_XLSX_1904) day += DAYS_1900_TO_1904;
  time_t seconds = (time_t)(day - DAYS_1900_TO_1970) * (DAY_MS / 1000);
  struct tm date;
  if (!gmtime_r(&seconds, &date) || date.tm_year + 1900 < 1 || date.tm_year + 1900 > 9999)
    return false;
  rb_buffer_format(out, "%04d-%02d-%02d", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
  if (style == RB_XLSX_DATE && ms == 0) return true;
  rb_buffer_append_byte(out, 'T');
  append_clock(out, ms);
  return true;
}

static void append_plain(rb_buffer *out, double number, uint8_t style) {
  if (number != floor(number) || fabs(number) >= 1e15)
    rb_append_float(out, number);
  else if (style > RB_XLSX_PADDED && number >= 0)
    rb_buffer_format(out, "\"%0*" PRId64 "\"", style - RB_XLSX_PADDED, (int64_t)number);
  else
    rb_append_integer(out, (int64_t)number);
}

void rb_xlsx_append_number(rb_buffer *out, const char *stored, uint8_t style, rb_xlsx_epoch epoch) {
  bool is_time = style != RB_XLSX_NUMBER && style < RB_XLSX_PADDED;
  const char *digits = stored + (*stored == '-');
  size_t count = strspn(digits, DIGITS);
  /* Some programs store an integer whole that a float cannot hold. */
  if (count && !digits[count] && *digits != '0' &&
      (style == RB_XLSX_NUMBER || (count > 15 && !is_time))) {
    rb_buffer_append_text(out, stored);
    return;
  }
  char *end = NULL;
  double number = rb_parse_float(stored, &end);
  if (end == stored || end[strspn(end, " \t\r\n")] || !isfinite(number))
    rb_buffer_append_text(out, "#NUM!");
  else if (!is_time)
    append_plain(out, number, style);
  else if (!append_time(out, number, style, epoch))
    rb_buffer_append_text(out, "#DATE!");
}

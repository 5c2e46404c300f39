#include "rows/time.h"

#include "base/buffer.h"

#include <string.h>

typedef struct date {
  int year, month, day;
} date;

typedef struct cursor {
  const char *at;
  const char *end;
} cursor;

static const char *const UNMISTAKABLE_FORMATS[] = {
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%Y%m%d",    "%Y-%b-%d", "%Y %b %d", "%d %b %Y",
    "%d-%b-%Y", "%d/%b/%Y", "%d. %b %Y", "%d %b, %Y", "%d%b%Y",   "%b %d %Y", "%b %d, %Y"};

static bool take_number(cursor *text, int fewest, int most, int *number) {
  int count = 0;
  *number = 0;
  for (; count < most && text->at < text->end && *text->at >= '0' && *text->at <= '9'; count++)
    *number = *number * 10 + (*text->at++ - '0');
  return count >= fewest;
}

/* An English month, or its first three letters or more. */
static bool take_month_name(cursor *text, int *month) {
  static const char *const names[] = {"january",   "february", "march",    "april",
                                      "may",       "june",     "july",     "august",
                                      "september", "october",  "november", "december"};
  for (*month = 1; *month <= 12; ++*month) {
    const char *name = names[*month - 1];
    const char *at = text->at;
    while (at < text->end && (*at | 0x20) == *name) at++, name++;
    if (at - text->at < 3) continue;
    text->at = at + (text->end - at > 1 && at[0] == '.' && at[1] == ' ');
    return true;
  }
  return false;
}

/* `fewest` is 2 where nothing parts a number from its neighbour, so that 2026111 is refused. */
static bool take_part(cursor *text, char part, int fewest, date *found) {
  int dropped = 0;
  switch (part) {
  case 'Y':
    return take_number(text, 4, 4, &found->year);
  case 'y':
    if (!take_number(text, 2, 2, &found->year)) return false;
    found->year += found->year < 69 ? 2000 : 1900; /* as POSIX has it */
    return true;
  case 'm':
    return take_number(text, fewest, 2, &found->month);
  case 'd':
    return take_number(text, fewest, 2, &found->day);
  case 'b':
  case 'B':
    return take_month_name(text, &found->month);
  default:
    return take_number(text, fewest, 2, &dropped);
  }
}

static bool matches(cursor text, const char *format, date *found) {
  bool after_part = false;
  for (; *format; format++) {
    bool is_part = format[0] == '%' && format[1];
    if (is_part) {
      format++;
      if (!take_part(&text, *format, after_part || format[1] == '%' ? 2 : 1, found)) return false;
    } else {
      if (text.at == text.end || *text.at++ != *format) return false;
      while (*format == ' ' && text.at < text.end && *text.at == ' ') text.at++;
    }
    after_part = is_part;
  }
  return text.at == text.end;
}

static bool matches_iso(const char *text, size_t length, date *found) {
  if (length != RB_DATE_LENGTH || text[4] != '-' || text[7] != '-') return false;
  return take_number(&(cursor){text, text + 4}, 4, 4, &found->year) &&
         take_number(&(cursor){text + 5, text + 7}, 2, 2, &found->month) &&
         take_number(&(cursor){text + 8, text + 10}, 2, 2, &found->day);
}

static bool exists(date found) {
  static const int days[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (found.year < 1 || found.month < 1 || found.month > 12 || found.day < 1) return false;
  if (found.month == 2 && found.day == 29)
    return found.year % 4 == 0 && (found.year % 100 != 0 || found.year % 400 == 0);
  return found.day <= days[found.month - 1];
}

static void put_digits(char *out, int count, int number) {
  for (; count > 0; number /= 10) out[--count] = (char)('0' + number % 10);
}

const char *rb_read_date(const char *text, size_t length, const char *format,
                         char iso[RB_DATE_LENGTH]) {
  date found = {0};
  if (!format && matches_iso(text, length, &found) && exists(found)) {
    memcpy(iso, text, RB_DATE_LENGTH);
    return NULL;
  }
  cursor whole = {text, text + length};
  bool matched = format && matches(whole, format, &found);
  if (format && !matched) return "does not fit the column's `format`";
  for (size_t i = 0; !matched && i < RB_COUNT(UNMISTAKABLE_FORMATS); i++)
    matched = matches(whole, UNMISTAKABLE_FORMATS[i], &found);
  if (!matched)
    return "is not a date that can be read without guessing; give the column a `format`, such as"
           " \"%d/%m/%Y\" or \"%m/%d/%Y\"";
  if (!exists(found)) return "is not a day of the calendar";
  put_digits(iso, 4, found.year);
  put_digits(iso + 5, 2, found.month);
  put_digits(iso + 8, 2, found.day);
  iso[4] = iso[7] = '-';
  return NULL;
}

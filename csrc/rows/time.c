#include "rows/time.h"

#include <string.h>
#include <strings.h>
#include <time.h>

enum { DATE_LENGTH = 10, POSIX_FIRST_YEAR = 1969 };

typedef struct cursor {
  const char *at;
  const char *end;
} cursor;

typedef struct moment {
  int first_year;
  int year, month, day, hour, minute, second;
  cursor fraction;
  char half; /* 'a' or 'p', after an hour of twelve */
  bool has_offset;
  int offset_seconds;
} moment;

static const char *const UNMISTAKABLE_FORMATS[] = {
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%Y%m%d",    "%Y-%b-%d", "%Y %b %d", "%d %b %Y",
    "%d-%b-%Y", "%d/%b/%Y", "%d. %b %Y", "%d %b, %Y", "%d%b%Y",   "%b %d %Y", "%b %d, %Y"};
/* What may follow one of those in a timestamp, before any offset. */
static const char *const UNMISTAKABLE_TIMES[] = {"T%H:%M:%S", " %H:%M:%S",    "T%H:%M",    " %H:%M",
                                                 "T%H%M%S",   " %I:%M:%S %p", " %I:%M %p", ""};

static bool is_digit_ahead(const cursor *text, ptrdiff_t distance) {
  return text->end - text->at > distance && text->at[distance] >= '0' && text->at[distance] <= '9';
}

static bool take_word(cursor *text, const char *word) {
  size_t length = strlen(word);
  if ((size_t)(text->end - text->at) < length || strncasecmp(text->at, word, length) != 0)
    return false;
  text->at += length;
  return true;
}

static bool take_number(cursor *text, int fewest, int most, int *number) {
  int count = 0;
  *number = 0;
  for (; count < most && is_digit_ahead(text, 0); count++)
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

static bool take_fraction(cursor *text, moment *found) {
  found->fraction.at = text->at;
  while (is_digit_ahead(text, 0)) text->at++;
  found->fraction.end = text->at;
  return text->at > found->fraction.at;
}

/* Z, UTC, or as in +01, +0100, +01:00 and +00:53:28. */
static bool take_offset(cursor *text, moment *found) {
  found->has_offset = true;
  if (take_word(text, "Z") || take_word(text, "UTC") || take_word(text, "GMT")) return true;
  int sign = take_word(text, "-") ? -1 : take_word(text, "+");
  int parts[3] = {0};
  if (!sign || !take_number(text, 2, 2, &parts[0])) return false;
  for (size_t index = 1; index < 3 && (take_word(text, ":") || is_digit_ahead(text, 0)); index++) {
    if (!take_number(text, 2, 2, &parts[index])) return false;
  }
  found->offset_seconds = sign * (parts[0] * 3600 + parts[1] * 60 + parts[2]);
  return parts[0] < 24 && parts[1] < 60 && parts[2] < 60;
}

/* `fewest` is 2 where nothing parts a number from its neighbour, so that 2026111 is refused. */
static bool take_part(cursor *text, const char *part, int fewest, moment *found) {
  switch (*part) {
  case 'Y':
    return take_number(text, 4, 4, &found->year);
  case 'y':
    if (!take_number(text, 2, 2, &found->year)) return false;
    found->year = found->first_year + (found->year + 100 - found->first_year % 100) % 100;
    return true;
  case 'm':
    return take_number(text, fewest, 2, &found->month);
  case 'd':
    return take_number(text, fewest, 2, &found->day);
  case 'b':
  case 'B':
    return take_month_name(text, &found->month);
  case 'H':
  case 'I':
    return take_number(text, fewest, 2, &found->hour);
  case 'p':
    found->half = (char)(take_word(text, "am") ? 'a' : take_word(text, "pm") ? 'p' : '\0');
    return found->half;
  case 'M':
    return take_number(text, fewest, 2, &found->minute);
  case 'S':
    if (!take_number(text, fewest, 2, &found->second)) return false;
    /* A fraction may follow, unless the format goes on with a mark of its own. */
    return (part[1] && strchr(".,", part[1])) || !is_digit_ahead(text, 1) ||
           !(take_word(text, ".") || take_word(text, ",")) || take_fraction(text, found);
  case 'f':
    return take_fraction(text, found);
  default:
    return take_offset(text, found);
  }
}

static bool take_format(cursor *text, const char *format, moment *found) {
  bool after_part = false;
  for (; *format; format++) {
    bool is_part = format[0] == '%' && format[1];
    if (is_part) {
      format++;
      if (!take_part(text, format, after_part || format[1] == '%' ? 2 : 1, found)) return false;
    } else {
      if (text->at == text->end || *text->at++ != *format) return false;
      while (*format == ' ' && text->at < text->end && *text->at == ' ') text->at++;
    }
    after_part = is_part;
  }
  return true;
}

static bool is_time_of_day(cursor text, moment *found) {
  for (size_t index = 0; index < RB_COUNT(UNMISTAKABLE_TIMES); index++) {
    cursor rest = text;
    moment tried = *found;
    if (!take_format(&rest, UNMISTAKABLE_TIMES[index], &tried)) continue;
    if (rest.at > text.at && rest.at < rest.end) {
      take_word(&rest, " ");
      if (!take_offset(&rest, &tried)) continue;
    }
    if (rest.at != rest.end) continue;
    *found = tried;
    return true;
  }
  return false;
}

static bool day_exists(const moment *found) {
  static const int days[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (found->year < 1 || found->year > 9999) return false;
  if (found->month < 1 || found->month > 12 || found->day < 1) return false;
  if (found->month == 2 && found->day == 29)
    return found->year % 4 == 0 && (found->year % 100 != 0 || found->year % 400 == 0);
  return found->day <= days[found->month - 1];
}

static const char *read_moment(cursor text, const rb_time_rule *rule, bool with_time,
                               moment *found) {
  *found = (moment){.first_year = rule->first_year ? rule->first_year : POSIX_FIRST_YEAR};
  bool matched = false;
  if (rule->format) {
    matched = take_format(&text, rule->format, found) && text.at == text.end;
    if (!matched) return "does not fit the column's `format`";
  }
  for (size_t index = 0; !matched && index < RB_COUNT(UNMISTAKABLE_FORMATS); index++) {
    cursor rest = text;
    matched = take_format(&rest, UNMISTAKABLE_FORMATS[index], found) &&
              (with_time ? is_time_of_day(rest, found) : rest.at == rest.end);
  }
  if (matched) return day_exists(found) ? NULL : "is not a day of the calendar";
  return with_time ? "is not a timestamp that can be read without guessing; give the column a "
                     "`format`, such as \"%d/%m/%Y %H:%M\""
                   : "is not a date that can be read without guessing; give the column a `format`, "
                     "such as \"%d/%m/%Y\" or \"%m/%d/%Y\"";
}

static void put_digits(char *out, int count, int number) {
  for (; count > 0; number /= 10) out[--count] = (char)('0' + number % 10);
}

static void append_moment(rb_buffer *out, const moment *found, bool with_time) {
  char iso[] = "YYYY-MM-DDTHH:MM:SS";
  put_digits(iso, 4, found->year);
  const int parts[] = {found->month, found->day, found->hour, found->minute, found->second};
  for (size_t index = 0; index < RB_COUNT(parts); index++)
    put_digits(iso + 5 + 3 * index, 2, parts[index]);
  rb_buffer_append(out, iso, with_time ? strlen(iso) : DATE_LENGTH);
}

const char *rb_read_date(const char *text, size_t length, const rb_time_rule *rule,
                         rb_buffer *out) {
  moment found;
  const char *problem = read_moment((cursor){text, text + length}, rule, false, &found);
  if (!problem) append_moment(out, &found, false);
  return problem;
}

static const char *move_to_utc(moment *found, const rb_time_rule *rule) {
  struct tm parts = {.tm_year = found->year - 1900,
                     .tm_mon = found->month - 1,
                     .tm_mday = found->day,
                     .tm_hour = found->hour,
                     .tm_min = found->minute,
                     .tm_sec = found->second};
  int64_t earlier = timegm(&parts) - found->offset_seconds;
  int64_t later = earlier;
  int count = found->has_offset ? 1 : rb_zone_instants(rule->zone, earlier, &earlier, &later);
  if (count == 0)
    return "is a time that the clocks of its `zone` skip; mend it, or check the `zone`";
  if (count > 1 && rule->ambiguity == RB_REFUSE_AMBIGUOUS)
    return "occurs twice in its `zone`, as the clocks go back; set the column's `ambiguous` to "
           "\"earlier\" or \"later\"";
  time_t instant = (time_t)(rule->ambiguity == RB_TAKE_LATER ? later : earlier);
  gmtime_r(&instant, &parts);
  found->year = parts.tm_year + 1900;
  found->month = parts.tm_mon + 1;
  found->day = parts.tm_mday;
  found->hour = parts.tm_hour;
  found->minute = parts.tm_min;
  found->second = parts.tm_sec;
  return day_exists(found) ? NULL : "is outside the years 1 to 9999 in UTC";
}

const char *rb_read_timestamp(const char *text, size_t length, const rb_time_rule *rule,
                              rb_buffer *out) {
  moment found;
  const char *problem = read_moment((cursor){text, text + length}, rule, true, &found);
  if (problem) return problem;
  bool hour_exists = found.half ? found.hour >= 1 && found.hour <= 12 : found.hour < 24;
  if (!hour_exists || found.minute > 59 || found.second > 59) return "is not a time of day";
  if (found.half) found.hour = found.hour % 12 + (found.half == 'p' ? 12 : 0);
  bool zoned = found.has_offset || rule->zone;
  problem = zoned ? move_to_utc(&found, rule) : NULL;
  if (problem) return problem;
  append_moment(out, &found, true);
  cursor fraction = found.fraction;
  while (fraction.end != fraction.at && fraction.end[-1] == '0') fraction.end--;
  if (fraction.end != fraction.at) {
    rb_buffer_append_byte(out, '.');
    rb_buffer_append(out, fraction.at, (size_t)(fraction.end - fraction.at));
  }
  if (zoned) rb_buffer_append_text(out, "+00:00");
  return NULL;
}

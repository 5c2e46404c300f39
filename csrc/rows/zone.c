/* The C library knows only the zone in $TZ, so that is borrowed for a moment. Its answers are
 * remembered by the day, or by the hour on a day when the clocks change. */
#include "rows/zone.h"

#include "base/buffer.h"
#include "base/helper.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { HOUR = 3600, DAY = 24 * HOUR, SPANS_REMEMBERED = 1 << 15 };

/* The offsets at the two ends of a span of time. */
typedef struct span {
  int64_t start;
  int32_t length; /* 0 while the slot is empty */
  int32_t offsets[2];
} span;

struct rb_zone {
  span spans[SPANS_REMEMBERED];
  char setting[PATH_MAX]; /* for $TZ */
  /* The core's. An optional module's copy of it would pause none of the core's threads. */
  void (*look_up)(const rb_zone *zone, span *asked);
};

static void look_up(const rb_zone *zone, span *asked) {
  rb_helpers_pause(); /* a database may be asking for the local time */
  const char *setting = getenv("TZ");
  char *before = setting ? strdup(setting) : NULL;
  setenv("TZ", zone->setting, true);
  tzset();
  for (size_t end = 0; end < RB_COUNT(asked->offsets); end++) {
    time_t instant = (time_t)(asked->start + (end ? asked->length - 1 : 0));
    struct tm local = {0};
    localtime_r(&instant, &local);
    asked->offsets[end] = (int32_t)local.tm_gmtoff;
  }
  before ? setenv("TZ", before, true) : unsetenv("TZ");
  tzset();
  free(before);
  rb_helpers_resume();
}

rb_zone *rb_zone_open(const char *name) {
  rb_zone *zone = *name == '/' || strstr(name, "..") ? NULL : calloc(1, sizeof *zone);
  if (!zone) return NULL;
  zone->look_up = look_up;
  const char *folder = getenv("TZDIR");
  snprintf(zone->setting, sizeof zone->setting, ":%s/%s",
           folder && *folder ? folder : "/usr/share/zoneinfo", name);
  /* To the C library, a name that it cannot find is UTC. */
  char magic[4] = "";
  FILE *file = fopen(zone->setting + 1, "rbe");
  bool found = file && fread(magic, sizeof magic, 1, file) && !memcmp(magic, "TZif", sizeof magic);
  if (file) fclose(file);
  if (found || strcmp(name, "UTC") == 0) return zone;
  free(zone);
  return NULL;
}

static int32_t offset_at(rb_zone *zone, int64_t instant) {
  static const int32_t lengths[] = {DAY, HOUR, 1};
  for (const int32_t *length = lengths;; length++) {
    int64_t number = instant / *length - (instant % *length < 0);
    span *known = &zone->spans[(uint64_t)number % SPANS_REMEMBERED];
    if (known->length != *length || known->start != number * *length) {
      *known = (span){.start = number * *length, .length = *length};
      zone->look_up(zone, known);
    }
    if (*length == 1 || known->offsets[0] == known->offsets[1]) return known->offsets[0];
  }
}

int rb_zone_instants(rb_zone *zone, int64_t local, int64_t *earlier, int64_t *later) {
  int count = 0;
  for (int64_t nearby = local - DAY; nearby <= local + DAY; nearby += DAY) {
    int32_t offset = offset_at(zone, nearby);
    int64_t instant = local - offset;
    if ((count && instant == *later) || offset_at(zone, instant) != offset) continue;
    if (!count++) *earlier = instant;
    *later = instant;
  }
  return count;
}

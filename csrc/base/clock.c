#include "base/clock.h"

#include <stdio.h>
#include <time.h>

double rb_monotonic_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int64_t rb_epoch_microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

rb_timestamp rb_timestamp_ago(double seconds) {
  double moment = (double)rb_epoch_microseconds() / 1e3 - seconds * 1e3;
  int64_t milliseconds = moment > 0 ? (int64_t)moment : 0;
  time_t whole = (time_t)(milliseconds / 1000);
  struct tm parts;
  rb_timestamp stamp;
  size_t length = strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&whole, &parts));
  snprintf(stamp.text + length, sizeof stamp.text - length, ".%03dZ", (int)(milliseconds % 1000));
  return stamp;
}

void rb_sleep(double seconds) {
  if (!(seconds > 0)) return;
  struct timespec span = {.tv_sec = (time_t)seconds};
  span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
  nanosleep(&span, NULL);
}

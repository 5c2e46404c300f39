#ifndef REBATCH_BASE_CLOCK_H
#define REBATCH_BASE_CLOCK_H

#include <stdint.h>

/* UTC as ISO text with milliseconds, which sorts as time does. */
typedef struct rb_timestamp {
  char text[40];
} rb_timestamp;

/* Seconds on a clock that never jumps. */
double rb_monotonic_seconds(void);
int64_t rb_epoch_microseconds(void);
rb_timestamp rb_timestamp_ago(double seconds);
/* A signal may cut the sleep short. */
void rb_sleep(double seconds);

static inline rb_timestamp rb_now(void) {
  return rb_timestamp_ago(0);
}

#endif

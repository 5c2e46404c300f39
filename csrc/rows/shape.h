/* Whether text is a value of some type that a conversion would leave whole, and what kind of one.
 * These are stricter than the readers of numbers and times: 007 and +5 have no shape. A shape is
 * a set of the bits below, or 0. `scratch` may run out of memory, which the caller checks. */
#ifndef REBATCH_ROWS_SHAPE_H
#define REBATCH_ROWS_SHAPE_H

#include "rows/numeral.h"

enum {
  RB_SHAPE_NUMERAL = 1 << 0,
  RB_SHAPE_POINT = 1 << 1, /* it has the decimal mark */
  RB_SHAPE_GROUPED = 1 << 2,
  RB_SHAPE_EXPONENT = 1 << 3,
  RB_SHAPE_FRACTION = 1 << 4, /* it has places and no exponent, or a negative exponent */
  RB_SHAPE_HUGE = 1 << 5,     /* its whole part is beyond 64 bits */
  RB_SHAPE_FINE = 1 << 6,     /* a float cannot hold its digits, or microseconds its fraction */
  RB_SHAPE_SHORT = 1 << 7,    /* it has no mark of thousands, one, or more */
  RB_SHAPE_THOUSANDS = 1 << 8,
  RB_SHAPE_MILLIONS = 1 << 9,
  RB_SHAPE_DAY = 1 << 10, /* an ISO date alone */
  RB_SHAPE_LOCAL = 1 << 11,
  RB_SHAPE_UTC = 1 << 12,
  RB_SHAPE_OFFSET = 1 << 13,
  RB_SHAPE_VAST = 1 << 14, /* its exponent stands for more digits than arithmetic holds */
};

#define RB_SHAPE_NAMES                                                                             \
  "numeral", "point", "grouped", "exponent", "fraction", "huge", "fine", "short", "thousands",     \
      "millions", "day", "local", "utc", "offset", "vast"

unsigned rb_numeral_shape(const rb_value *text, const rb_notation *notation, rb_buffer *scratch);
/* Without a format, only the extended form of ISO 8601 has a shape. */
unsigned rb_time_shape(const rb_value *text, const char *format, rb_buffer *scratch);

#endif

/* Numbers as files spell them. A function returns NULL, or what is wrong with the text: words that
 * follow it in a message. */
#ifndef REBATCH_ROWS_NUMERAL_H
#define REBATCH_ROWS_NUMERAL_H

#include "rows/value.h"

typedef struct rb_notation {
  char decimal;
  const char *thousands; /* NULL for none; a space also stands for the no-break spaces */
  int implied;           /* so many of the last digits are places, with no mark before them */
} rb_notation;

#define RB_PLAIN_NOTATION (&(const rb_notation){.decimal = '.'})

/* Exact: 1e3 and 12.0 are integers, and nothing is rounded to make one. */
const char *rb_read_integer(const char *text, size_t length, const rb_notation *notation,
                            int64_t *integer);
/* Gives the float that strtod would. `scratch` may run out of memory, which the caller checks. */
const char *rb_read_float(const char *text, size_t length, const rb_notation *notation,
                          rb_buffer *scratch, double *number);

/* Appends the number as rows/decimal.h spells one, with the places that it is written with. */
const char *rb_read_decimal(const char *text, size_t length, const rb_notation *notation,
                            rb_buffer *out);

#endif

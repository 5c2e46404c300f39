/* Numbers to and from text, whatever the process's locale. */
#ifndef REBATCH_BASE_NUMBER_H
#define REBATCH_BASE_NUMBER_H

#include "base/buffer.h"

#include <stdint.h>

enum { RB_FLOAT_TEXT_SIZE = 32, RB_INTEGER_TEXT_SIZE = 21 };

/* Writes the shortest text that reads back as the same float, and never as an integer: 1.0, 0.1,
 * 1e+300, inf, -inf or nan. Returns its length. */
size_t rb_format_float(double number, char text[RB_FLOAT_TEXT_SIZE]);
size_t rb_format_integer(int64_t integer, char text[RB_INTEGER_TEXT_SIZE]);
void rb_append_float(rb_buffer *out, double number);
void rb_append_integer(rb_buffer *out, int64_t integer);
/* strtod in the C locale. */
double rb_parse_float(const char *text, char **end);

#endif

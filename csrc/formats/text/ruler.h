/* Measures UTF-8 text in characters, or in the bytes that it had in its file. */
#ifndef REBATCH_FORMATS_TEXT_RULER_H
#define REBATCH_FORMATS_TEXT_RULER_H

#include "base/error.h"
#include "rows/value.h"

#include <iconv.h>

/* A zeroed ruler counts characters. */
typedef struct rb_ruler {
  enum { RB_CHARACTERS, RB_UTF8_BYTES, RB_ENCODED_BYTES } unit;
  iconv_t encoder;
  size_t ascii_width;
} rb_ruler;

typedef struct rb_place {
  size_t byte; /* in the UTF-8 */
  size_t units;
} rb_place;

/* `encoding` is NULL for UTF-8. */
bool rb_ruler_count_bytes(rb_ruler *ruler, const char *encoding, rb_error *error);
/* Moves by whole characters to a position, or to the text's end. So it may go past the position. */
void rb_ruler_move(const rb_ruler *ruler, const rb_value *text, size_t units, rb_place *at);
void rb_ruler_free(rb_ruler *ruler);

#endif

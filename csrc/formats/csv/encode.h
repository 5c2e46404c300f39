/* Values as the fields of a CSV row. */
#ifndef REBATCH_FORMATS_CSV_ENCODE_H
#define REBATCH_FORMATS_CSV_ENCODE_H

#include "rows/value.h"

typedef struct rb_csv_style {
  const char *delimiter;
  const char *line_end;
  bool spreadsheet; /* keep text from being taken for a formula */
  bool is_header;   /* quote whatever a reader could take for the delimiter */
} rb_csv_style;

/* Appends a line, quoted only where it would otherwise not read back the same. */
void rb_csv_append_row(rb_buffer *out, const rb_value *values, size_t count,
                       const rb_csv_style *style);

#endif

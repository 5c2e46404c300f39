/* Values as the fields of a CSV row. */
#ifndef REBATCH_FORMATS_CSV_ENCODE_H
#define REBATCH_FORMATS_CSV_ENCODE_H

#include "rows/picker.h"

typedef struct rb_csv_style {
  const char *delimiter;
  const char *line_end;
  const char *null; /* how no value is spelled, so that it differs from text; may be NULL */
  bool spreadsheet; /* keep text from being taken for a formula */
  bool is_header;   /* quote whatever a reader could take for the delimiter */
} rb_csv_style;

/* Appends a line, quoted only where it would otherwise not read back the same. If `exact`, a blob
 * is written in hex. */
void rb_csv_append_row(rb_buffer *out, const rb_value *values, size_t count, bool exact,
                       const rb_csv_style *style);
/* Appends the `columns` of each item. If `complete`, an item may have no further field. */
bool rb_csv_append_items(rb_buffer *out, const rb_item *items, size_t count, rb_picker *columns,
                         bool complete, const rb_csv_style *style, rb_error *error);

#endif
